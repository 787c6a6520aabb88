"""``fit`` in this process: ask, evaluate and tell until the run stops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgpeopt.evaluation.function import Function
from pgpeopt.evaluation.objective import Objective, Outcome
from pgpeopt.run.interrupts import Interrupts
from pgpeopt.run.pending import EVERY, Batch, Index
from pgpeopt.run.progress import Progress
from pgpeopt.run.run import Run
from pgpeopt.run.stopping import spent

#: An empty batch moves the run towards its end, so this many in a row mean that it is stuck.
MOST_EMPTY = 10


@dataclass(eq=False)
class Loop:
    """Drives a `Run` with an `Objective`. Whatever ends it, finished evaluations are in the history."""

    run: Run
    objective: Objective
    batch_size: int | None
    record_errors: bool
    progress: Progress
    #: Whether the user's callback stops the run.
    should_stop: Callable[[], bool] | None
    #: Brings the checkpoint up to date.
    commit: Callable[[], None] | None
    interrupts: Interrupts = field(default_factory=Interrupts)

    def __post_init__(self) -> None:
        limits, lazy = self.run.limits, not self.objective.batched
        self.merge = self.objective.merge if self.run.problem.traits.merges else None
        # A fixed batch is finished even past the target, as workers would finish it.
        self.target = limits.target if lazy and self.batch_size is None else -math.inf
        self.watch = lazy and (limits.seconds < math.inf or self.progress.bar is not None)
        self.one_by_one = self.commit is not None and (lazy or not isinstance(self.objective, Function))
        self.n_empty = 0

    def drive(self) -> None:
        run = self.run
        with self.interrupts:
            try:
                run.clock.tick()
                self._rounds()
            except BaseException:
                self.interrupts.exposed = False
                run.stop("interrupted")
                raise
            finally:
                run.clock.pause()
                self.progress.close()

    def _rounds(self) -> None:
        while self.run.stop_reason is None or self.run.unlearnt:
            self._round()

    def _round(self) -> None:
        """A call of its own, so that one population is freed before the next is drawn."""
        run = self.run
        # What an interrupted run left open comes first.
        if run.unlearnt:
            batch = run.unlearnt[-1].batch
        elif run.pending.count:
            batch = next(iter(run.pending.batches.values()))
        elif not (batch := self._ask()).n_open:
            return self._note_empty()
        if batch.n_open:
            self._evaluate(batch)
        if batch.n_open:
            run.discard(batch, batch.open_places())
        if run.unlearnt:
            self._learn()

    def _ask(self) -> Batch:
        return self.run.ask(self.batch_size, True)

    def _note_empty(self) -> None:
        self.n_empty += 1
        if self.n_empty >= MOST_EMPTY:
            self.run.stop("exhausted")

    def _learn(self) -> None:
        run, self.n_empty = self.run, 0
        run.learn(self.merge)
        self.progress.update()
        if self.should_stop is not None:
            if self.commit is not None:
                self.commit()
            self.interrupts.expose()
            stop = self.should_stop()
            self.interrupts.exposed = False
            if stop:
                run.stop("callback")
            run.clock.tick()

    def _affordable(self, batch: Batch) -> np.ndarray:
        """The open places that the budget still pays for."""
        run = self.run
        room = 0 if spent(run) else run.limits.evals - run.history.count
        return batch.open_places()[: int(min(room, batch.n_open))]

    def _steps_bind(self, n: int) -> bool:
        """Whether ``n`` evaluations could run into ``max_steps``."""
        run = self.run
        return run.history.steps + n * run.max_cost > run.limits.steps

    def _record(self, batch: Batch, index: Index, outcomes: Sequence[Outcome]) -> None:
        self.run.clock.tick()
        self.run.record(batch, index, np.array([each.score for each in outcomes], dtype=float), outcomes)
        if self.commit is not None:
            self.commit()

    def _evaluate(self, batch: Batch) -> None:
        """Evaluate the open candidates in turn, until the time is up or the target is reached."""
        run, interrupts = self.run, self.interrupts
        index: Index = EVERY
        if batch.flags is not None or run.history.count + batch.n_open > run.limits.evals or spent(run):
            index = self._affordable(batch)
            if not len(index) or any(self._reached(part.losses.min()) for part in run.unlearnt):
                return
        # Where the steps may run out, the outcomes depend on each other, and are kept all or none.
        one_by_one = self.one_by_one and not self._steps_bind(batch.n_open)
        outcomes: list[Outcome] = []
        n_recorded = 0

        job = run.job(batch, index, self.record_errors)
        try:
            interrupts.expose()
            for outcome in self.objective.evaluate(job):
                outcomes.append(outcome)
                if one_by_one and len(outcomes) < len(job.seeds):
                    interrupts.exposed = False
                    n_recorded += 1
                    self._record(batch, _places(index, n_recorded - 1, n_recorded), [outcome])
                    interrupts.expose()
                if self.watch:
                    run.clock.tick()
                    self.progress.update(len(outcomes) - n_recorded)
                    if run.clock.elapsed >= run.limits.seconds:
                        break
                if (loss := run.sign * outcome.score) <= self.target and self._reached(loss):
                    break
        finally:
            interrupts.exposed = False
            if not n_recorded and len(outcomes) == len(job.seeds):
                self._record(batch, index, outcomes)
            elif len(outcomes) > n_recorded:
                self._record(batch, _places(index, n_recorded, len(outcomes)), outcomes[n_recorded:])

    def _reached(self, loss: float) -> bool:
        """Whether this is the first score to reach the target. Later batches only check it."""
        referee = self.run.referee
        return -math.inf < loss <= self.target < referee.best_loss and not referee.noisy


def _places(index: Index, first: int, end: int) -> np.ndarray:
    return np.arange(first, end) if isinstance(index, slice) else index[first:end]


def stops(callback: Callable[[Any], Any], optimizer: Any) -> bool:
    """Call the user's callback. Only ``True`` stops a run, as a logging call may return anything."""
    try:
        answer = callback(optimizer)
    except StopIteration:
        return True
    return answer is True or answer is np.True_
