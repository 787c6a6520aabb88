"""REINFORCE (Williams, 1992)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt import gradients
from pgpeopt.baselines.action_space import ActionSpaceEstimator, Learner
from pgpeopt.baselines.stochastic import Trajectory
from pgpeopt.checks import is_number
from pgpeopt.evaluation.objective import State


@dataclass(eq=False, repr=False, kw_only=True)
class REINFORCE(ActionSpaceEstimator):
    """Policy gradients with random actions: Adam on `pgpeopt.gradients.reinforce`.

    It has ``fit(rollout)``, for a `LinearPolicy`, `MLPPolicy` or `TorchPolicy`, and no ``ask`` or ``tell``.
    ``history_`` shows the returns with random actions; ``best_policy_`` acts on the mode, and
    ``best_score_`` is its score.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        About how far each parameter moves in an update. Automatic: less, the more parameters there are.
    gamma : float, default=0.99
        The discount.
    baseline : {"mean", "optimal", None} or float, default="mean"
        As in `pgpeopt.gradients.reinforce`.
    action_sigma : float, default=0.5
        The first standard deviation of continuous actions, whose range counts as -1 to 1. It is learnt.
    batch_size : int or "auto", default="auto"
        The episodes in one update. Automatic: 8.

    Notes
    -----
    The other parameters and the attributes are those of `Optimizer`.

    Examples
    --------
    >>> from pgpeopt.rl import Rollout
    >>> REINFORCE(max_steps=20_000, random_state=0).fit(Rollout("CartPole-v1")).best_score_ > 100
    True
    """

    baseline: str | float | None = "mean"

    _episodes = 8

    def _learner(self, rollout: Any) -> Learner:
        baseline = self.baseline
        named = baseline is None or (isinstance(baseline, str) and baseline in ("mean", "optimal"))
        if not (named or (is_number(baseline) and math.isfinite(baseline))):  # type: ignore[arg-type]
            raise ValueError(f"baseline must be 'mean', 'optimal', None or a number; got {baseline!r}.")
        return ReinforceLearner(rollout, self)


class ReinforceLearner(Learner):
    def __init__(self, rollout: Any, settings: REINFORCE) -> None:
        super().__init__(rollout, settings)
        baseline: Any = settings.baseline
        self.baseline = self.sign * baseline if is_number(baseline) else baseline

    def step(self, episodes: list[Trajectory], state: State) -> tuple[np.ndarray, State]:
        rewards = [episode.rewards for episode in episodes]
        return self.ascend(gradients.reinforce(episodes, rewards, self.gamma, self.baseline), state)
