"""Control: an environment and a policy make an objective."""

from pgpeopt.rl.envs import register
from pgpeopt.rl.evaluation import evaluate
from pgpeopt.rl.policies import Controller, LinearPolicy, MLPPolicy, RecurrentPolicy, TorchPolicy
from pgpeopt.rl.rollout import Rollout
from pgpeopt.rl.trained import TrainedPolicy, load_policy

__all__ = [
    "Controller",
    "LinearPolicy",
    "MLPPolicy",
    "RecurrentPolicy",
    "Rollout",
    "TorchPolicy",
    "TrainedPolicy",
    "evaluate",
    "load_policy",
]

register()
