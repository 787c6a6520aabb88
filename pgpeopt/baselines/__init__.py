"""The estimators that PGPE is compared with."""

from pgpeopt.baselines.classic import ClassicPGPE
from pgpeopt.baselines.evolution import EvolutionStrategy
from pgpeopt.baselines.spsa import SPSA

__all__ = ["SPSA", "ClassicPGPE", "EvolutionStrategy"]
