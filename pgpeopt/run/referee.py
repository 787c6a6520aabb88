"""The honest result: find out whether there is noise, and under noise score the recommendation afresh."""

from __future__ import annotations

import math
from bisect import bisect
from typing import TYPE_CHECKING

import numpy as np

from pgpeopt.evaluation.objective import State
from pgpeopt.run.novelty import row_key
from pgpeopt.run.trials import MOST_FINAL, Result, Trial, n_final, room, spare_episodes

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
#: A target is screened by a few evaluations, and then confirmed by new ones.
N_SCREENING, N_CONFIRMING = 3, 20
#: Their mean must clear it by this many standard errors, and by more each time that attempts double.
CONFIDENCE, CONFIDENCE_PER_DOUBLING = 2.0, 0.3
#: The share of all spending that screening for a target may take.
SCREENING_SHARE = 0.1
#: The evaluations that judge the recommendation of a search that is about to restart.
N_CONTENDING = 10
#: A policy can get worse again, so a share of the steps goes to judging it, by a few episodes each time.
WATCHING_SHARE, N_WATCHING = 0.04, 4
#: A trial is given up when this many other evaluations for each of its own, and each worker, overtake it.
PATIENCE = 20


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
        self.took_last_chance = False
        #: The losses that the repeats still out should equal, by their rows' keys.
        self.expected: dict[bytes, float] = {}
        self.recent_loss = math.nan
        self.trial: Trial | None = None
        self.n_trials = 0
        #: The best of the recommendations that were judged along the way, and whether a descent has ended.
        self.champion: Result | None = None
        self.restarted = False
        #: The recommendation of a descent that has ended, until it is judged.
        self.contender: tuple[np.ndarray, State] | None = None
        self.closing = False
        self.confirmed = False
        self.screening_cost = self.watched_at = 0.0
        self.n_attempts = 0
        #: The repeat that revealed the noise: one fresh evaluation, should there be no room for more.
        self.witness: tuple[np.ndarray, float] | None = None

    # Whether there is noise

    def note(self, rows: np.ndarray, losses: np.ndarray, shortened: bool = False) -> None:
        """Take in ordinary evaluations; failed ones are infinite. Shortened ones are never reported."""
        if shortened:
            self.best_row = rows[losses.argmin()].copy() if self.best_row is None else self.best_row
            return
        values = losses.tolist()
        if (least := min(values)) < self.best_loss:
            self.best_row, self.best_loss, self.best_repeats = rows[values.index(least)].copy(), least, 0
        if self.noisy and least < math.inf:
            finite = losses[losses < math.inf]
            self.recent_loss = float((finite / len(finite)).sum())

    def note_repeat(self, row: np.ndarray, loss: float) -> None:
        expected = self.expected.get(row_key(row), math.nan)
        self.repeats += 1
        self.best_repeats += expected == self.best_loss
        if loss < math.inf and abs(loss - expected) > ROUNDING * abs(expected):
            self.noisy, self.undecided, self.recent_loss = True, False, loss
            self.witness = row.copy(), loss

    def checks(self, run: Run) -> bool:
        return self.undecided and self.best_row is not None and run.limits.evals >= LEAST_BUDGET

    def repeat(self, run: Run, left: float) -> np.ndarray | None:
        """The row to repeat now, if one is due. ``left`` is the evaluations that may still be asked for."""
        checked = self.repeats >= len(REPEAT_AFTER) and self.last_repeat > REPEAT_AFTER[-1]
        if (checked and left > 1 and not run.ending) or not self.checks(run):
            return None
        assert self.best_row is not None
        used = run.history.count + run.pending.count
        # The last look that leaves enough evaluations for a final scoring.
        spare = run.limits.evals - used - run.search.batch_size
        last_chance = spare <= MOST_FINAL and spare <= n_final(run)
        due = bisect(REPEAT_AFTER, self.last_repeat) < bisect(REPEAT_AFTER, used)
        due |= last_chance and not self.took_last_chance and self.repeats < len(REPEAT_AFTER)
        self.took_last_chance = last_chance
        due |= left == 1 and not self.best_repeats
        if not (due or (run.ending and not self.satisfied(run))):
            return None
        self.last_repeat = used + 1
        self.expected[row_key(self.best_row)] = self.best_loss
        return self.best_row

    def satisfied(self, run: Run) -> bool:
        """Whether the result is known well enough for the run to end short of its budget."""
        if self.noisy:
            trial = self.trial
            return self.confirmed or bool(trial and trial.purpose == "final" and trial.n_back >= trial.wanted)
        return not self.checks(run) or (self.best_repeats > 0 and self.repeats >= LEAST_REPEATS)

    # Under noise

    def searching_room(self, run: Run) -> float:
        """The evaluations that the search may still take, ahead of the final scoring."""
        if self.closing or run.ending:
            return 0
        return room(run, n_final(run) + self._n_last_contest(run))

    def _n_last_contest(self, run: Run) -> int:
        return min(N_CONTENDING, (n_final(run) + 1) // 2) if self.champion else 0

    def next_trial(self, run: Run) -> Trial | None:
        """The trial that wants evaluations now, if any."""
        if not (self.confirmed or self.closing):
            left, trial = self.searching_room(run), self.trial
            if trial and trial.asked >= trial.wanted:
                overtaken = run.history.count - trial.begun > PATIENCE * (trial.wanted + run.task.width)
                if overtaken or left + run.pending.count <= 0:
                    self.trial = None
            if self.trial is None:
                self._choose(run, left)
        return self.trial if self.trial and self.trial.asked < self.trial.wanted else None

    def _choose(self, run: Run, left: float) -> None:
        history = run.history
        if left <= (N_CONTENDING if self.contender else 0):
            self.closing = True
            n_contending = self._n_last_contest(run)
            self._begin(run, "contending" if n_contending else "final", n_contending or n_final(run))
        elif self.contender:
            self._begin(run, "contending", N_CONTENDING)
            self.restarted = True
        elif left < N_SCREENING + N_CONFIRMING:
            return
        elif run.limits.target > -math.inf and self.screening_cost < SCREENING_SHARE * (
            history.steps or history.count
        ):
            self._begin(run, "screening", N_SCREENING)
        elif 0 < N_WATCHING * run.max_cost <= WATCHING_SHARE * (history.steps - self.watched_at):
            self.watched_at = history.steps
            self._begin(run, "contending", N_WATCHING)

    def contend(self, run: Run) -> None:
        """The search is about to leave its recommendation behind: judge it first."""
        self.contender = self.contender or (run.recommendation(), run.state)

    def _begin(self, run: Run, purpose: str, wanted: int, known: Result | None = None) -> None:
        if known:
            row, state = known.row, known.state
        else:
            (row, state), self.contender = self.contender or (run.recommendation(), run.state), None
        self.n_trials += 1
        self.trial = Trial(self.n_trials, purpose, row, state, max(wanted, 1), run.history.count)

    def note_fresh(self, run: Run, number: int, losses: np.ndarray, cost: float) -> None:
        trial, target = self.trial, run.limits.target
        if trial is None or trial.number != number:
            return
        trial.n_back += len(losses)
        trial.losses += losses[np.isfinite(losses)].tolist()
        if trial.purpose in ("screening", "confirming"):
            self.screening_cost += cost
        if trial.n_back < trial.wanted:
            return
        result = trial.result()
        if trial.purpose == "final":
            trial.wanted = max(trial.wanted, min(MOST_FINAL, trial.wanted + spare_episodes(run)))
            self.confirmed = trial.n_back == trial.wanted and self._clears(trial, target)
            return
        self.trial = None
        # After a restart, a trial may be of a descent that is over.
        if result.n and not self.restarted:
            self.recent_loss = result.loss
        if trial.purpose == "screening" and result.loss <= target:
            self.n_attempts += 1
            self._begin(run, "confirming", N_CONFIRMING, result)
        elif trial.purpose == "confirming" and self._clears(trial, target):
            self.trial, self.confirmed = trial, True
        elif trial.purpose == "contending":
            # The champion was picked for its score, luck included, so it must be clearly better to stay.
            old = self.champion
            margin = math.hypot(*np.nan_to_num([result.error, old.error])) if old else 0.0
            if result.n and (old is None or result.loss <= old.loss + margin):
                self.champion = result
            if self.closing:
                self._begin(run, "final", n_final(run), self.champion)

    def _clears(self, trial: Trial, target: float) -> bool:
        """Whether it shows that the target is reached. A point that sometimes fails does not."""
        result = trial.result()
        confidence = CONFIDENCE + CONFIDENCE_PER_DOUBLING * math.log2(max(self.n_attempts, 1))
        return result.n == trial.n_back >= N_CONTENDING and result.loss + confidence * result.error <= target

    def reopen(self) -> None:
        """The limits have changed, so the search goes on."""
        if self.closing or self.confirmed:
            self.trial, self.closing, self.confirmed = None, False, False

    def result(self, run: Run) -> Result | None:
        """``None`` until an evaluation has succeeded."""
        trial = self.trial if self.closing or self.confirmed else None
        if self.noisy and trial and trial.losses:
            return trial.result()
        if self.best_row is None:
            return None
        if not self.noisy:
            return Result(self.best_row, self.best_loss, 0.0, 1 + self.best_repeats, run.state)
        if self.witness and run.history.count >= run.limits.evals:
            return Result(*self.witness, math.nan, 1, run.state)
        if trial and trial.purpose == "final" and trial.n_back and not run.max_cost:
            # The recommendation failed every time, and a failed point is never the best.
            return self.champion or Result(self.best_row, self.best_loss, math.nan, 1, run.state)
        if self.champion and self.restarted and self.champion.loss < self.recent_loss:
            return self.champion
        return Result(run.recommendation(), self.recent_loss, math.nan, 0, run.state)
