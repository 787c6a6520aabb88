"""Black-box optimization with policy gradients and parameter-based exploration."""

import importlib
from typing import TYPE_CHECKING, Any

from pgpeopt import gradients
from pgpeopt.optimizer import Optimizer
from pgpeopt.pgpe import PGPE
from pgpeopt.search.base import Search
from pgpeopt.space.dimensions import Array, Categorical, Integer, Real

if TYPE_CHECKING:
    from pgpeopt.baselines import (
        REINFORCE,
        SPSA,
        ActorCritic,
        ClassicPGPE,
        EvolutionStrategy,
        NaturalActorCritic,
    )
    from pgpeopt.comparison import compare
    from pgpeopt.search_cv import PGPESearchCV
    from pgpeopt.storage import load

__all__ = [
    "PGPE",
    "REINFORCE",
    "SPSA",
    "ActorCritic",
    "Array",
    "Categorical",
    "ClassicPGPE",
    "EvolutionStrategy",
    "Integer",
    "NaturalActorCritic",
    "Optimizer",
    "PGPESearchCV",
    "Real",
    "Search",
    "compare",
    "gradients",
    "load",
]

# These load on first use, so that importing the package costs little more than scikit-learn's base.
_SUBMODULES = ("integrations", "plot", "rl")
_HOMES = {"PGPESearchCV": "search_cv", "compare": "comparison", "load": "storage"}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'baselines')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
