"""Pictures of a run, for optimizers and for `PGPESearchCV`. They need the ``plot`` extra."""

from pgpeopt.plot.effects import importance
from pgpeopt.plot.places import parameters
from pgpeopt.plot.scores import progress

__all__ = ["importance", "parameters", "progress"]
