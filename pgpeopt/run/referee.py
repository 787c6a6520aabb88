"""The honest result: find out whether there is noise, and under noise score the recommendation afresh."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgpeopt.evaluation.objective import State

if TYPE_CHECKING:
    from pgpeopt.run.run import Run

#: The best point is repeated after this many evaluations, and at the end. One repeat would not do:
#: an unseeded tree ties with itself a third of the time.
REPEAT_AFTER = (30, 70, 200)
#: The repeats that must agree before a target or convergence ends a run.
LEAST_REPEATS = 3
#: Smaller budgets have no evaluation to spare.
LEAST_BUDGET = 6
#: Repeats that differ by no more than this share are rounding, such as that of a threaded sum.
ROUNDING = 1e-13
#: The final scoring takes this share of the budget, within these counts; fewer where episodes are the cost.
FINAL_SHARE = 0.1
LEAST_FINAL, MOST_FINAL, MOST_FINAL_EPISODES = 3, 50, 15
#: A target is screened by a few evaluations, and then confirmed by new ones, two standard errors clear.
N_SCREENING, N_CONFIRMING, CONFIDENCE = 3, 20, 2.0
#: The share of all spending that screening for a target may take.
SCREENING_SHARE = 0.1
#: The evaluations that judge the recommendation of a search that is about to restart.
N_CONTENDING = 10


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
    asked: int = 0
    n_back: int = 0
    losses: list[float] = field(default_factory=list)

    def result(self) -> Result:
        n = len(self.losses)
        error = float(np.std(self.losses, ddof=1)) / math.sqrt(n) if n > 1 else math.nan
        return Result(self.row, float(np.mean(self.losses)) if n else math.inf, error, n, self.state)


class Referee:
    """Decides which evaluations are spent on knowing the result rather than on improving it."""

    def __init__(self, noise: bool | None) -> None:
        self.noisy = bool(noise)
        self.undecided = noise is None
        #: The best single evaluation, and how often it was repeated.
        self.best_row: np.ndarray | None = None
        self.best_loss = math.inf
        self.best_repeats = 0
        self.repeats = 0
        self.last_repeat = 0
        #: The losses that the repeats still out should equal, by their rows' bytes.
        self.expected: dict[bytes, float] = {}
        self.recent_loss = math.nan
        self.trial: Trial | None = None
        self.n_trials = 0
        #: The best of the recommendations that were judged before a restart.
        self.champion: Result | None = None
        self.closing = False
        self.confirmed = False
        self.screening_cost = 0.0

    # Whether there is noise

    def note(self, rows: np.ndarray, losses: np.ndarray) -> None:
        """Take in ordinary evaluations; failed ones are infinite."""
        i = losses.argmin()
        if losses[i] < self.best_loss:
            self.best_row, self.best_loss, self.best_repeats = rows[i].copy(), float(losses[i]), 0
        if self.noisy and losses[i] < math.inf:
            self.recent_loss = float(np.mean(losses[np.isfinite(losses)]))

    def note_repeat(self, row: np.ndarray, loss: float) -> None:
        expected = self.expected.get(row.tobytes(), math.nan)
        self.repeats += 1
        self.best_repeats += expected == self.best_loss
        if loss < math.inf and abs(loss - expected) > ROUNDING * abs(expected):
            self.noisy, self.undecided, self.recent_loss = True, False, loss

    def checks(self, run: Run) -> bool:
        return self.undecided and self.best_row is not None and run.limits.evals >= LEAST_BUDGET

    def repeat(self, run: Run, room: float) -> np.ndarray | None:
        """The row to repeat now, if one is due. ``room`` is the evaluations that may still be asked for."""
        if not self.checks(run):
            return None
        assert self.best_row is not None
        used = run.history.count + run.pending.count
        # The last look that leaves enough evaluations for a final scoring.
        last_chance = run.limits.evals - self.n_final(run) - 1
        due = any(self.last_repeat < mark <= used for mark in REPEAT_AFTER)
        due |= self.last_repeat < last_chance <= used and self.repeats < len(REPEAT_AFTER)
        due |= room == 1 and not self.best_repeats
        if not (due or (run.ending and not self.satisfied(run))):
            return None
        self.last_repeat = used + 1
        self.expected[self.best_row.tobytes()] = self.best_loss
        return self.best_row

    def satisfied(self, run: Run) -> bool:
        """Whether the result is known well enough for the run to end short of its budget."""
        if self.noisy:
            trial = self.trial
            return self.confirmed or bool(trial and trial.purpose == "final" and trial.n_back >= trial.wanted)
        return not self.checks(run) or (self.best_repeats > 0 and self.repeats >= LEAST_REPEATS)

    # Under noise

    def n_final(self, run: Run) -> int:
        """How many evaluations the final scoring takes."""
        limits = run.limits
        most = MOST_FINAL_EPISODES if run.max_cost else MOST_FINAL
        affordable = min(limits.evals, limits.steps / max(run.max_cost, 1))
        if limits.seconds < math.inf and run.history.count:
            affordable = min(affordable, run.history.count * limits.seconds / max(run.clock.elapsed, 1e-9))
        return int(min(most, max(LEAST_FINAL, FINAL_SHARE * affordable), affordable // 2))

    def searching_room(self, run: Run) -> float:
        """The evaluations that the search may still take, ahead of the final scoring."""
        if self.closing or run.ending:
            return 0
        reserve = self.reserve(run)
        history, limits = run.history, run.limits
        if history.count and history.steps + reserve * run.max_cost >= limits.steps:
            return 0
        if history.count and run.clock.elapsed * (1 + reserve / history.count) >= limits.seconds:
            return 0
        return limits.evals - reserve - history.count - run.pending.count

    def reserve(self, run: Run) -> int:
        n_final = self.n_final(run)
        return n_final + (min(N_CONTENDING, n_final // 2) if self.champion else 0)

    def next_trial(self, run: Run) -> Trial | None:
        """The trial that wants evaluations now, if any."""
        if self.trial is None and not self.confirmed:
            spent = run.history.steps or run.history.count
            if self.searching_room(run) <= 0:
                self._close(run)
            elif run.limits.target > -math.inf and 0 < self.screening_cost + 1 <= SCREENING_SHARE * spent:
                self._begin("screening", run.recommendation(), run.state, N_SCREENING)
        return self.trial if self.trial and self.trial.asked < self.trial.wanted else None

    def contend(self, run: Run) -> None:
        """The search is about to leave its recommendation behind: judge it first."""
        if self.trial is None and self.searching_room(run) > 2 * N_CONTENDING:
            self._begin("contending", run.recommendation(), run.state, N_CONTENDING)

    def _close(self, run: Run) -> None:
        self.closing = True
        n_contending = self.reserve(run) - self.n_final(run)
        if n_contending:
            self._begin("contending", run.recommendation(), run.state, n_contending)
        else:
            self._begin("final", run.recommendation(), run.state, max(self.n_final(run), 1))

    def _begin(self, purpose: str, row: np.ndarray, state: State, wanted: int) -> None:
        self.n_trials += 1
        self.trial = Trial(self.n_trials, purpose, row, state, wanted)

    def note_fresh(self, run: Run, number: int, losses: np.ndarray, cost: float) -> None:
        trial = self.trial
        if trial is None or trial.number != number:
            return
        trial.n_back += len(losses)
        trial.losses += losses[np.isfinite(losses)].tolist()
        if trial.purpose in ("screening", "confirming"):
            self.screening_cost += cost
        if trial.n_back < trial.wanted or trial.purpose == "final":
            return
        result, self.trial = trial.result(), None
        if trial.purpose == "screening" and result.loss <= run.limits.target:
            if self.searching_room(run) > 0:
                self._begin("confirming", trial.row, trial.state, N_CONFIRMING)
        elif trial.purpose == "confirming" and result.loss + CONFIDENCE * result.error <= run.limits.target:
            self.trial, self.confirmed = trial, True
        elif trial.purpose == "contending":
            if self.champion is None or result.loss < self.champion.loss:
                self.champion = result
            if self.closing:
                self._begin("final", self.champion.row, self.champion.state, max(self.n_final(run), 1))

    def reopen(self) -> None:
        """The limits have changed, so the search goes on."""
        if self.closing or self.confirmed:
            self.trial, self.closing, self.confirmed = None, False, False

    def result(self, run: Run) -> Result | None:
        """``None`` until an evaluation has succeeded."""
        if (
            self.noisy
            and self.trial
            and self.trial.losses
            and (self.closing or self.trial.purpose == "confirming")
        ):
            return self.trial.result()
        if self.best_row is None:
            return None
        if not self.noisy:
            return Result(self.best_row, self.best_loss, 0.0, 1 + self.best_repeats, run.state)
        if self.champion and self.champion.loss < self.recent_loss:
            return self.champion
        return Result(run.recommendation(), self.recent_loss, math.nan, 0, run.state)
