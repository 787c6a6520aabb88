"""What the estimators that explore in action space share.

They learn from whole trajectories, which only an objective sees. So a `Learner` stands in for the rollout
and keeps the parameters in the run's state, and the search merely proposes those.
"""

from __future__ import annotations

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pgpeopt.base import Estimator
from pgpeopt.baselines.stochastic import ActionNoise, Trajectory
from pgpeopt.checks import check_positive, check_share
from pgpeopt.evaluation.objective import Description, Job, Objective, Outcome, State
from pgpeopt.search.base import Search, Task, Told

#: What Adam's two moments keep at each step (Kingma and Ba, 2015); the second little, as updates are few.
MOMENTUM, SIZE_MEMORY = 0.9, 0.99
#: Adam moves every parameter by about its rate, so the automatic rate gives the whole step this length.
#: Chosen on CartPole-v1, with a linear policy and a perceptron.
STEP_LENGTH = 0.3
#: Adam's rate for the logarithm of the actions' spread. At the weights' rate, exploration soon collapses.
SPREAD_RATE = 0.01
#: The actions' spread stays within this factor of its first value, so that its gradient stays finite.
MOST_SPREAD_CHANGE = 1e3


@dataclass(eq=False, repr=False, kw_only=True)
class ActionSpaceEstimator(Estimator):
    """Has ``fit(rollout)``, and no ``ask`` or ``tell``. One batch of episodes makes one update."""

    learning_rate: float | str = "auto"
    gamma: float = 0.99
    action_sigma: float = 0.5

    #: The episodes in one update under ``batch_size="auto"``.
    _episodes: ClassVar[int]

    @abstractmethod
    def _learner(self, rollout: Any) -> Learner:
        """Check the subclass's own parameters."""

    def make_search(self, task: Task) -> Search:
        """Return the search, which proposes the current parameters for each episode."""
        return Follower(task, max(self._episodes, task.width))

    def _objective(self, objective: Any) -> Objective:
        from pgpeopt.rl import Controller, RecurrentPolicy, Rollout

        name = type(self).__name__
        if not isinstance(objective, Rollout):
            raise TypeError(
                f"{name} learns from each step's action and reward, so it needs fit(Rollout(...)); a plain "
                "function gives only a score. Use PGPE, which needs no more than that."
            )
        if isinstance(objective.agent.policy, Controller):
            raise TypeError(
                f"{name} needs the gradient of an action's probability, which a Controller does not have. "
                "Use PGPE, which needs none, or a LinearPolicy, MLPPolicy or TorchPolicy."
            )
        if isinstance(objective.agent.policy, RecurrentPolicy):
            raise TypeError(f"{name} does not differentiate through a RecurrentPolicy's memory. Use PGPE.")
        if self.noise not in ("auto", True):
            raise ValueError(f"{name} draws its actions at random, so noise must be 'auto' or True.")
        if self.asynchronous:
            raise ValueError(f"{name} needs episodes of the current policy, so asynchronous must be False.")
        return self._learner(objective)


class Follower(Search):
    own_seeds = True

    def __init__(self, task: Task, batch_size: int) -> None:
        super().__init__(task)
        self.batch_size, self.mean, self.sigma = batch_size, task.domain.start, np.zeros(task.domain.dim)

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        return np.tile(self.mean, (n, 1)), np.zeros(n, dtype=int)

    def learn(self, told: Told) -> None:
        self.mean = self.task.state.get("actor", self.mean)


class Learner(Objective):
    """A rollout whose search episodes draw their actions. Reported scores are those of the mode."""

    noisy = True

    def __init__(self, rollout: Any, settings: ActionSpaceEstimator) -> None:
        self.rollout, self.network, self.heads = rollout, rollout.agent.network, rollout.agent.actions.heads
        self.gamma = check_share("gamma", settings.gamma)
        self.first_spread = np.full(
            rollout.agent.actions.size, check_positive("action_sigma", settings.action_sigma)
        )
        rate = self.automatic_rate() if settings.learning_rate == "auto" else settings.learning_rate
        self.rate = check_positive("learning_rate", rate)
        self.sign = -1.0 if settings.direction == "minimize" else 1.0

    @abstractmethod
    def step(self, episodes: list[Trajectory], state: State) -> tuple[np.ndarray, State]:
        """The change in a `Trajectory`'s columns, and what else has been learnt."""

    def automatic_rate(self) -> float:
        # A step much longer than the actions' spread can carry them out of bounds, where nothing is learnt.
        continuous = any(kind == "gaussian" for kind, _ in self.heads)
        return (
            STEP_LENGTH
            / math.sqrt(self.network.size)
            * (min(1.0, self.first_spread[0]) if continuous else 1.0)
        )

    def ascend(self, gradient: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        step, memory = adam(gradient, state, "actor")
        return step * np.repeat([self.rate, SPREAD_RATE], [self.network.size, len(self.first_spread)]), memory

    def discounts(self, episode: Trajectory) -> np.ndarray:
        return self.gamma ** np.arange(len(episode.rewards))

    @property
    def max_cost(self) -> int:
        return self.rollout.max_cost

    def describe(self) -> Description:
        return self.rollout.describe()

    def check(self, candidate: Any) -> None:
        self.rollout.check(candidate)

    def check_state(self, state: State) -> None:
        self.rollout.check_state(state)

    def policy_maker(self) -> Any:
        return self.rollout.policy_maker()

    def evaluate(self, job: Job) -> Iterator[Outcome]:
        if job.exact:
            yield from self.rollout.evaluate(job)
            return
        n = self.rollout.n_episodes
        seeds = [int(seed) + (i << 32) for seed in job.seeds for i in range(n)]
        spreads = np.tile(job.state.get("action_sigma", self.first_spread), (len(seeds), 1))
        each = job._replace(candidates=np.repeat(job.candidates, n, axis=0), seeds=seeds)
        played = iter(self.rollout.explore(each, ActionNoise(self.heads, seeds, spreads)))
        for candidate in job.candidates:
            parts = list(itertools.islice(played, n))
            reason, score = (
                next((part.reason for part in parts if part.reason), ""),
                np.mean([p.score for p in parts]),
            )
            report: Any = {"params": np.ravel(candidate), "episodes": [part.report for part in parts]}
            finished = bool(reason) or all(part.finished for part in parts)
            steps = sum(part.steps for part in parts)
            yield Outcome(float(score), reason, steps, finished, report if math.isfinite(score) else None)

    def merge(self, state: State, outcomes: Sequence[Outcome]) -> State:
        reports: list[Any] = [outcome.report for outcome in outcomes if outcome.report]
        if not reports:
            return state
        params, spread = reports[0]["params"], state.get("action_sigma", self.first_spread)
        played = [episode for report in reports for episode in report["episodes"]]
        seen = self.rollout.merge(state, [Outcome(float(e["rewards"].sum()), report=e) for e in played])
        if "count" in seen and "count" not in state:
            # The first statistics rescale the inputs, so a step found without them could be far too long.
            return seen
        signed = [episode | {"rewards": self.sign * episode["rewards"]} for episode in played]
        with np.errstate(all="ignore"):
            step, learnt = self.step(
                [Trajectory(self.network, self.heads, params, spread, e) for e in signed], state
            )
            spread = spread * np.exp(step[len(params) :])
        if not np.isfinite(step).all():
            raise FloatingPointError(
                "The gradient overflowed. Scale the rewards down, or use PGPE, which only ranks them."
            )
        spread = spread.clip(self.first_spread / MOST_SPREAD_CHANGE, self.first_spread * MOST_SPREAD_CHANGE)
        return seen | learnt | {"actor": params + step[: len(params)], "action_sigma": spread}


def adam(gradient: np.ndarray, state: State, name: str) -> tuple[np.ndarray, State]:
    """Adam's step for a rate of 1, and its memory, which is kept in a state under ``name``."""
    first, second, count = (state.get(f"{name}_{key}", np.zeros(())) for key in ("first", "second", "count"))
    first = MOMENTUM * first + (1 - MOMENTUM) * gradient
    second = SIZE_MEMORY * second + (1 - SIZE_MEMORY) * gradient * gradient
    count = np.array(count + 1)
    size = np.sqrt(second / (1 - SIZE_MEMORY**count)) * (1 - MOMENTUM**count)
    step = first / np.where(size > 0, size, 1.0)
    return step, {f"{name}_first": first, f"{name}_second": second, f"{name}_count": count}
