"""Fresh evaluations of one point, and the share of the budget that is kept for them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgpeopt.evaluation.objective import State

if TYPE_CHECKING:
    from pgpeopt.run.run import Run

#: The final scoring takes this share of the budget, within these counts; fewer where episodes are the cost.
FINAL_SHARE = 0.1
LEAST_FINAL, MOST_FINAL, MOST_FINAL_EPISODES = 3, 50, 15
#: The most of ``max_steps`` that is kept back. It binds where the budget holds only a few full episodes.
MOST_KEPT_STEPS = 0.4


class Result(NamedTuple):
    row: np.ndarray
    loss: float
    error: float
    n: int
    state: State


@dataclass(eq=False)
class Trial:
    """Fresh evaluations of one point: "screening", "confirming", "contending" or "final"."""

    number: int
    purpose: str
    row: np.ndarray
    state: State
    wanted: int
    #: The evaluations of the whole run when it began.
    begun: int
    asked: int = 0
    n_back: int = 0
    #: Of those that came back, the ones that did not fail.
    losses: list[float] = field(default_factory=list)

    def result(self) -> Result:
        n, losses = len(self.losses), np.array(self.losses)
        if n < 2 or losses.min() == losses.max():
            return Result(
                self.row, self.losses[0] if n else math.inf, 0.0 if n > 1 else math.nan, n, self.state
            )
        # Squares of very large or very small scores would leave the range of floats.
        size = float(np.abs(losses).max())
        losses /= size
        error = size * float(losses.std(ddof=1)) / math.sqrt(n)
        return Result(self.row, size * float(losses.mean()), error, n, self.state)


def _seconds_each(run: Run) -> float:
    """What a full evaluation takes, so far."""
    history = run.history
    return run.clock.elapsed / (history.steps / run.max_cost if history.steps else history.count)


def n_final(run: Run) -> int:
    """How many evaluations the final scoring takes."""
    limits = run.limits
    affordable = min(limits.evals, limits.steps / max(run.max_cost, 1))
    if limits.seconds < math.inf and run.history.count:
        affordable = min(affordable, limits.seconds / max(_seconds_each(run), 1e-12))
    most = MOST_FINAL_EPISODES if run.max_cost else MOST_FINAL
    return int(min(most, max(LEAST_FINAL, FINAL_SHARE * affordable), min(affordable, 2 * most) // 2))


def room(run: Run, reserve: int) -> float:
    """The evaluations that may still begin, if ``reserve`` more are to fit after them."""
    history, limits = run.history, run.limits
    left = limits.evals - reserve - history.count - run.pending.count
    if limits.steps < math.inf:
        # One more is kept back, since the last to begin may need more than is left ahead of the reserve.
        kept = min((reserve + 1) * run.max_cost, MOST_KEPT_STEPS * limits.steps)
        left = min(left, math.ceil((limits.steps - kept - history.steps) / run.max_cost) - run.pending.count)
    if limits.seconds < math.inf and history.count:
        spare = (limits.seconds - run.clock.elapsed) / max(_seconds_each(run), 1e-12)
        left = min(left, math.floor(spare - reserve))
    return left


def spare_episodes(run: Run) -> int:
    """The evaluations that fit in the steps that the final scoring has left over."""
    limits, history = run.limits, run.history
    if limits.steps == math.inf or run.ending:
        return 0
    fitting = (limits.steps - history.steps) / run.max_cost
    # Where not even the least scoring was sure to fit, episodes that end early still may.
    fitting = math.ceil(fitting) if n_final(run) < LEAST_FINAL else math.floor(fitting)
    return int(min(fitting, limits.evals - history.count)) if room(run, MOST_FINAL_EPISODES) <= 0 else 0
