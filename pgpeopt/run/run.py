"""The round that a candidate makes: search, space, evaluation, history, search."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgpeopt.evaluation.objective import Job, Outcome, State
from pgpeopt.run.asking import Part, choose, own
from pgpeopt.run.budget import Clock, Limits
from pgpeopt.run.history import UNFINISHED, History
from pgpeopt.run.learning import Recorded, absorb, in_order
from pgpeopt.run.matching import Matcher
from pgpeopt.run.novelty import Novelty
from pgpeopt.run.pending import EVERY, TOLD, Batch, Index, Pending
from pgpeopt.run.problem import Problem
from pgpeopt.run.referee import Referee, Result
from pgpeopt.run.stopping import update_stop
from pgpeopt.run.trials import n_final
from pgpeopt.search.base import Search, Task

#: Seeds stay below this prime, which every library accepts. The stride is MINSTD's multiplier.
SEED_RANGE, SEED_STRIDE = 2**31 - 1, 48_271

Merge = Callable[[State, Sequence[Outcome]], State]


class Run:
    """All the state of one run, in rows of numbers and losses: ``sign * score``, infinite for a failure.

    `record` and `learn` together are a `tell`. Evaluations are recorded as soon as they are known and
    learnt from when their batch is complete, so that neither an interruption nor the order in which
    workers finish changes the run.
    """

    def __init__(self, problem: Problem, search: Search, limits: Limits) -> None:
        self.problem, self.search, self.limits = problem, search, limits
        self.space, self.sign, self.max_cost = problem.space, problem.sign, problem.traits.max_cost
        self.task: Task = search.task
        self.history = History(self.space.domain.dim, limits.evals)
        self.pending = Pending()
        self.matcher = Matcher(self.pending, self.space.domain)
        self.novelty = Novelty(self.space.domain)
        self.referee = Referee(problem.traits.noise)
        self.clock = Clock()
        self.state: State = {}
        self.unlearnt: list[Recorded] = []
        self.unmerged: list[Outcome] = []
        self.n_batches = self.n_iter = self.n_seeds = 0
        #: The search's `seed_round` at its latest batch.
        self.round = -1
        self.first_seed = int(self.task.rng.integers(SEED_RANGE))
        #: Why the run is about to stop, once the referee is satisfied.
        self.ending: str | None = None
        self.stop_reason: str | None = None
        #: True while the search is at work. Found so later, it was interrupted, and cannot be trusted.
        self.torn = False
        #: The optimizer's own settings that the search was made with.
        self.made_with: dict[str, Any] = {}
        #: The result of the search that this one replaced, until this one has learnt something.
        self.inherited: Result | None = None
        #: What happened since a checkpoint last looked; ``None`` without one.
        self.events: list[dict[str, Any]] | None = None

    def _log(self, event: str, **facts: Any) -> None:
        assert self.events is not None
        self.events.append({"event": event, "seconds": self.clock.elapsed, **facts})

    def ask(self, n: int | None, capped: bool) -> Batch:
        """``n`` candidates, or as many as suit the search. ``capped`` says whether the limits bind."""
        self.torn = True
        with np.errstate(all="ignore"):
            batch = self._hand_out(*choose(self, n, capped))
            if not batch.n_open:
                update_stop(self)
        if self.events is not None:
            self._log("ask", n=n, capped=capped, batch=batch.number, rows=batch.rows)
        self.torn = False
        return batch

    def adopt(self, rows: np.ndarray) -> Batch:
        """A batch for candidates that were never asked for."""
        batch = self._hand_out([own(self, rows, TOLD)], None)
        if self.events is not None:
            self._log("adopt", batch=batch.number, rows=rows)
        return batch

    def _hand_out(self, parts: list[Part], trial: int | None) -> Batch:
        parts = parts or [own(self, np.empty((0, self.space.domain.dim)), TOLD)]
        rows, proposed, tags = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        n = len(rows)
        self.n_batches += n > 0
        if trial is None and n:
            self.round = self.search.seed_round(self.n_batches)
        if trial is None and not self.search.own_seeds:
            # The candidates of one update share their seed, so that luck cancels from their ranks.
            seeds = [self._seed(2 * self.round)] * n
        else:
            seeds = [self._seed(2 * (self.n_seeds + i) + 1) for i in range(n)]
            self.n_seeds += n
        state = self.referee.trial.state if trial is not None and self.referee.trial else self.state
        batch = Batch(self.n_batches, rows, proposed, tags, seeds, state, trial, n, self.history.count)
        self.pending.add(batch)
        return batch

    def _seed(self, number: int) -> int:
        """Distinct for distinct numbers. Shared seeds have the even ones."""
        return (self.first_seed + number * SEED_STRIDE) % SEED_RANGE

    def job(self, batch: Batch, index: Index, record_errors: bool) -> Job:
        rows, seeds = batch.rows, batch.seeds
        if not isinstance(index, slice):
            rows, seeds = rows[index], [seeds[place] for place in index.tolist()]
        steps = None if self.limits.steps == math.inf else int(self.limits.steps) - self.history.steps
        exact = batch.trial is not None or self.search.exact
        rescored = self.referee.noisy and n_final(self) > 0
        return Job(
            self.space.view(rows), seeds, batch.state, exact, steps, record_errors, self.sign, rescored
        )

    def record(
        self,
        batch: Batch,
        index: Index,
        scores: np.ndarray,
        outcomes: Sequence[Outcome] = (),
        evaluated: np.ndarray | None = None,
    ) -> None:
        """Enter evaluations in the history. ``evaluated`` are the rows, if not those asked for."""
        losses, reasons = (scores if self.sign > 0 else -scores), None
        if not math.isfinite(sum(scores.tolist())) or (
            self.max_cost and not all(o.finished for o in outcomes)
        ):
            scores, losses, reasons = _explain(scores, losses, outcomes)
        rows, tags = (batch.rows, batch.tags) if index is EVERY else (batch.rows[index], batch.tags[index])
        steps = [outcome.steps for outcome in outcomes] if self.max_cost else None
        progress = (self.n_iter, self.search.n_restarts, self.search.step_size)
        history, first = self.history, self.history.count
        history.append(rows if evaluated is None else evaluated, scores, steps, tags, progress, reasons)
        self.pending.close(batch, index)
        self.unlearnt.append(Recorded(batch, index, losses, outcomes, evaluated, not reasons))
        if self.events is not None:
            self._log(
                "record",
                batch=batch.number,
                places=None if isinstance(index, slice) else index.tolist(),
                table=history.table[first : history.count].copy(),
                reasons={first + offset: reason for offset, reason in (reasons or {}).items()},
                outcomes=[
                    list(each) for each in outcomes if self.max_cost or self.problem.traits.merges or reasons
                ],
                evaluated=evaluated,
            )

    def learn(self, merge: Merge | None = None) -> None:
        """Hand on the recorded evaluations, and see whether the run is over."""
        self.torn = True
        parts = in_order(self.unlearnt, self.history) if len(self.unlearnt) > 1 else self.unlearnt
        old_state, self.unlearnt, self.inherited = self.state, [], None
        with np.errstate(all="ignore"):
            self.n_iter += 1
            if merge:
                self.unmerged += [
                    each for part in parts if part.batch.trial is None for each in part.outcomes
                ]
                self._merge_if_due(merge)
            absorb(self, parts)
            if merge:
                self._merge_if_due(merge)
            update_stop(self)
        if self.events is not None:
            self._log("learn", merges=bool(merge), state=None if self.state is old_state else self.state)
        self.torn = False

    def _merge_if_due(self, merge: Merge) -> None:
        """The objective's state changes only between rounds, so that one update ranks like with like."""
        if self.unmerged and self.search.seed_round(self.n_batches + 1) != self.round:
            self.state = self.task.state = merge(self.state, self.unmerged)
            self.unmerged = []

    def discard(self, batch: Batch, places: np.ndarray) -> None:
        self.pending.close(batch, places)
        trial = self.referee.trial
        if trial and trial.number == batch.trial:
            trial.asked -= len(places)
        elif self.novelty.needed:
            self.novelty.release(batch.rows[places])
        if not self.unlearnt:
            update_stop(self)
        if self.events is not None:
            self._log("discard", batch=batch.number, places=places.tolist())

    def stop(self, reason: str) -> None:
        """Stop from outside, unless the run has a reason of its own."""
        self.stop_reason = self.stop_reason or reason
        if self.events is not None:
            self._log("stop", reason=reason)

    def recommendation(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.space.domain.repair(self.search.recommend()[None])[0].copy()

    def result(self) -> Result | None:
        """The referee's result; after an interruption, with the evaluations that it has not seen yet."""
        result = self.inherited or self.referee.result(self)
        noisy = self.referee.noisy
        for part in self.unlearnt if result is None or not noisy else ():
            losses = np.where(np.isnan(part.losses), np.inf, part.losses)
            i = losses.argmin()
            if losses[i] < (result.loss if result else math.inf):
                error, n = (math.nan, 0) if noisy else (0.0, 1)
                result = Result(part.rows[i], float(losses[i]), error, n, self.state)
        return result


def _explain(
    scores: np.ndarray, losses: np.ndarray, outcomes: Sequence[Outcome]
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """Scores and losses with the failures marked, and the reasons by position."""
    scores, losses, reasons = scores.copy(), losses.copy(), {}
    for i, score in enumerate(scores.tolist()):
        if outcomes and not outcomes[i].finished:
            scores[i], losses[i], reasons[i] = math.nan, math.nan, UNFINISHED
        elif not math.isfinite(score):
            losses[i], reasons[i] = math.inf, (outcomes and outcomes[i].reason) or f"the score was {score}"
    return scores, losses, reasons
