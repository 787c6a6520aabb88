"""The episodic natural actor-critic (Peters and Schaal, 2008)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt.baselines.action_space import ActionSpaceEstimator, Learner
from pgpeopt.baselines.stochastic import Trajectory
from pgpeopt.checks import check_positive
from pgpeopt.evaluation.objective import State

#: The automatic length of a step in the Fisher metric.
FISHER_STEP = 0.3


@dataclass(eq=False, repr=False, kw_only=True)
class NaturalActorCritic(ActionSpaceEstimator):
    """Steps along the natural gradient, found by a regression over episodes.

    The discounted returns are ridge-regressed on ``sum_t gamma**t * grad log pi(a_t | s_t)`` and a constant.
    The coefficients are the natural gradient. It is used like `REINFORCE`.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        The length of a step in the Fisher metric: about how much it changes an action's log-probability.
        Automatic: 0.3.
    gamma : float, default=0.99
        The discount.
    ridge : float, default=1.0
        The penalty, as a share of each regressor's sum of squares.
    action_sigma : float, default=0.5
        As in `REINFORCE`.
    batch_size : int or "auto", default="auto"
        The episodes in one update, at least 2. Automatic: 12.

    Notes
    -----
    The other parameters and the attributes are those of `Optimizer`.
    """

    ridge: float = 1.0

    _episodes = 12

    def _learner(self, rollout: Any) -> Learner:
        if self.batch_size == 1 and rollout.n_episodes == 1:
            raise ValueError("batch_size must be at least 2: a regression cannot learn from one episode.")
        return NaturalLearner(rollout, self)


class NaturalLearner(Learner):
    def __init__(self, rollout: Any, settings: NaturalActorCritic) -> None:
        super().__init__(rollout, settings)
        self.ridge = check_positive("ridge", settings.ridge)

    def automatic_rate(self) -> float:
        return FISHER_STEP

    def step(self, episodes: list[Trajectory], state: State) -> tuple[np.ndarray, State]:
        pairs = [(episode, self.discounts(episode)) for episode in episodes]
        regressors = np.array([episode.rmatvec(discounts) for episode, discounts in pairs])
        returns = np.array([discounts @ episode.rewards for episode, discounts in pairs])
        gradient = natural_gradient(regressors, returns, self.ridge)
        # The steps' gradients are uncorrelated, so this is the gradient's squared length for one step.
        length = math.sqrt(np.sum((regressors @ gradient) ** 2) / sum(d @ d for _, d in pairs))
        return self.rate * gradient / (length or 1.0), {}


def natural_gradient(regressors: np.ndarray, returns: np.ndarray, ridge: float) -> np.ndarray:
    """Ridge coefficients beside a free constant. The dual form's cost is linear in the parameters."""
    sizes = np.linalg.norm(regressors, axis=0)
    sizes[sizes == 0] = 1.0
    scaled = (regressors - regressors.mean(axis=0)) / sizes
    gains = returns - returns[0]  # Exactly 0 where all tie.
    return (
        np.linalg.solve(scaled @ scaled.T + ridge * np.eye(len(gains)), gains - gains.mean()) @ scaled / sizes
    )
