"""The estimators that PGPE is compared with."""

from pgpeopt.baselines.actor_critic import ActorCritic
from pgpeopt.baselines.classic import ClassicPGPE
from pgpeopt.baselines.evolution import EvolutionStrategy
from pgpeopt.baselines.natural import NaturalActorCritic
from pgpeopt.baselines.reinforce import REINFORCE
from pgpeopt.baselines.spsa import SPSA

__all__ = ["REINFORCE", "SPSA", "ActorCritic", "ClassicPGPE", "EvolutionStrategy", "NaturalActorCritic"]
