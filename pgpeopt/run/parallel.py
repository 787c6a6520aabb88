"""``fit`` on workers: batch by batch, or refilling each worker as it finishes."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgpeopt.evaluation.objective import Outcome
from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.worker import Reply
from pgpeopt.run.loop import Loop
from pgpeopt.run.pending import Batch
from pgpeopt.run.stopping import spent


class Piece(NamedTuple):
    """The candidates that one worker gets at once."""

    batch: Batch
    places: np.ndarray


@dataclass(eq=False, kw_only=True)
class ParallelLoop(Loop):
    """Evaluates each batch on a `Pool`, and learns from it when all of it is back."""

    pool: Pool
    waiting: deque[Piece] = field(default_factory=deque)
    #: The candidates that are with workers.
    n_flying: int = 0

    def _ask(self) -> Batch:
        run, width = self.run, self.run.task.width
        return run.ask(self.batch_size or (max(run.search.batch_size, width) if width > 1 else None), True)

    def _evaluate(self, batch: Batch) -> None:
        places = self._affordable(batch)
        if not self.objective.batched or self.pool.timeout:
            n_pieces = len(places)
        else:
            # Where the steps may run out, the outcomes depend on each other, so the batch stays whole.
            n_pieces = min(len(places), 1 if self._steps_bind(len(places)) else self.pool.width)
        if n_pieces:
            self.waiting.extend(Piece(batch, part) for part in np.array_split(places, n_pieces))
        self._launch(self.pool.capacity)
        while self.n_flying:
            self._collect()
            self._launch(self.pool.capacity)
            self.progress.update()

    def _launch(self, most: float) -> None:
        """Hand out waiting pieces while fewer than ``most`` are out, and the budget is sure to hold."""
        run, pool = self.run, self.pool
        if spent(run):
            self.waiting.clear()
            self.n_flying -= sum(len(piece.places) for piece in pool.withdraw())
        while self.waiting and pool.n_busy < most:
            piece = self.waiting[0]
            n = self.n_flying + len(piece.places)
            if self.n_flying and (self._steps_bind(n) or run.history.count + n > run.limits.evals):
                break
            pool.submit(self.waiting.popleft(), run.job(*piece, self.record_errors))
            self.n_flying = n

    def _collect(self) -> None:
        """Wait for a worker, and record all that has come back before any error is raised."""
        try:
            self.interrupts.expose()
            self.pool.wait()
        finally:
            self.interrupts.exposed = False
            errors = [self._take(piece, reply) for piece, reply in self.pool.replies()]
            self.run.clock.tick()
        for error in errors:
            if error is not None:
                raise error

    def _take(self, piece: Piece, reply: Reply) -> BaseException | None:
        batch, places = piece
        self.n_flying -= len(places)
        outcomes = reply.outcomes
        if reply.lost and len(places) > 1:
            # Which of them did it is found out one at a time.
            self.waiting.extend(Piece(batch, part) for part in np.split(places, len(places)))
        elif reply.lost:
            # Its steps are unknown, so it counts as the most that it could have taken.
            steps = int(min(self.run.max_cost, self.run.limits.steps - self.run.history.steps))
            outcomes = [Outcome(math.nan, reply.lost, steps)]
        if outcomes:
            self._record(batch, places[: len(outcomes)], outcomes)
        return reply.error


@dataclass(eq=False, kw_only=True)
class AsynchronousLoop(ParallelLoop):
    """Learns from each evaluation as it comes back, and refills the worker."""

    def _rounds(self) -> None:
        run = self.run
        for batch in run.pending.batches.values():
            self._queue(batch)
        while True:
            if run.unlearnt:
                self._learn()
            if run.stop_reason is None:
                self._refill()
            if self.n_flying:
                self._collect()
            elif run.stop_reason is None:
                self._drop_pending()
                self._note_empty()
            else:
                return self._drop_pending()

    def _queue(self, batch: Batch) -> None:
        self.waiting.extend(Piece(batch, place) for place in batch.open_places()[:, None])

    def _refill(self) -> None:
        run, pool = self.run, self.pool
        width = run.task.width = self.batch_size or pool.current_width()
        self._launch(min(width, pool.capacity))
        while not self.waiting and self.n_flying < width and run.stop_reason is None:
            batch = run.ask(width - self.n_flying, True)
            if not batch.n_open:
                break
            self._queue(batch)
            self._launch(min(width, pool.capacity))

    def _drop_pending(self) -> None:
        self.waiting.clear()
        for batch in list(self.run.pending.batches.values()):
            self.run.discard(batch, batch.open_places())
