"""``fit``: ask, evaluate and tell until the run stops."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pgpeopt.evaluation.objective import Objective, Outcome
from pgpeopt.run.pending import EVERY, Batch
from pgpeopt.run.progress import Progress
from pgpeopt.run.run import Run


class Loop:
    """Drives a `Run` with an `Objective`. Whatever ends it, finished evaluations are in the history."""

    def __init__(
        self, run: Run, objective: Objective, batch_size: int | None, record_errors: bool, progress: Progress
    ) -> None:
        self.run, self.objective, self.progress = run, objective, progress
        self.batch_size, self.record_errors = batch_size, record_errors

    def drive(self, should_stop: Callable[[], bool]) -> None:
        run = self.run
        run.clock.resume()
        try:
            while run.stop_reason is None:
                # What an interrupted run left open comes first.
                batch = next(iter(run.pending.batches.values()), None) or run.ask(
                    self.batch_size, capped=True
                )
                if not batch.n_open:
                    continue
                self._evaluate(batch)
                if run.unmerged:
                    run.state, run.unmerged = self.objective.merge(run.state, run.unmerged), []
                run.learn()
                self.progress.update()
                if should_stop() and run.stop_reason is None:
                    run.stop_reason = "callback"
        except BaseException:
            run.stop_reason = "interrupted"
            raise
        finally:
            run.clock.pause()
            self.progress.close()

    def _evaluate(self, batch: Batch) -> None:
        """Evaluate the open candidates in turn, until the time is up or the target is reached."""
        run, limits = self.run, self.run.limits
        room = limits.evals - run.history.count
        whole = batch.n_open == len(batch.rows) <= room
        places = np.flatnonzero(batch.open)[: int(min(room, batch.n_open))]
        job = run.job(batch, EVERY if whole else places, self.record_errors)
        lazy = not self.objective.batched
        watch = lazy and (
            limits.seconds < math.inf or limits.target > -math.inf or self.progress.bar is not None
        )
        outcomes: list[Outcome] = []
        try:
            for outcome in self.objective.evaluate(job):
                outcomes.append(outcome)
                if watch:
                    self.progress.update(len(outcomes))
                    reached = -math.inf < run.sign * outcome.score <= limits.target and not run.referee.noisy
                    if reached or run.clock.elapsed >= limits.seconds:
                        break
        finally:
            if outcomes:
                index = EVERY if len(outcomes) == len(batch.rows) else places[: len(outcomes)]
                run.record(batch, index, np.array([outcome.score for outcome in outcomes]), outcomes)
        if batch.n_open:
            run.discard(batch, np.flatnonzero(batch.open))
