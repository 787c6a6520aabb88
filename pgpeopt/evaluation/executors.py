"""Threads, and the user's own `concurrent.futures.Executor`."""

from __future__ import annotations

import uuid
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import Any

from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.worker import Evaluate, Reply, pack, work, work_if_known

#: An executor that reports every job as running is taken to have at most this many workers.
MOST_GUESSED = 1024


class Borrowed(Pool):
    """An executor that is left running. Processes get the objective when they turn out to lack it."""

    def __init__(self, executor: Executor, width: int, width_is_known: bool) -> None:
        super().__init__(width)
        self.executor, self.width_is_known = executor, width_is_known
        self.key = uuid.uuid4().hex
        #: How many of the next jobs carry the objective.
        self.n_to_send = width
        self.broken = False

    def open(self, objective: Evaluate) -> None:
        self.objective = objective
        self.packed = None if isinstance(self.executor, ThreadPoolExecutor) else pack(objective)

    def _start(self, job: Any) -> Future:
        if self.packed is None:
            return self.executor.submit(work, self.objective, job)
        send, self.n_to_send = self.n_to_send > 0, max(self.n_to_send - 1, 0)
        return self.executor.submit(work_if_known, self.key, self.packed if send else None, job)

    def _read(self, future: Future) -> Reply | None:
        try:
            reply = future.result()
        except BrokenExecutor as error:
            if not self.broken:
                error.add_note(
                    "Finished evaluations are kept: warm_start=True goes on from them. With n_jobs and no "
                    "executor, a crashed worker costs only its own evaluation."
                )
            self.broken = True
            raise
        self.n_to_send += reply is None
        return reply

    def current_width(self) -> int:
        """Executors do not tell their size, so it is found out: while no job has to wait, there is room."""
        if not self.width_is_known and self.jobs and all(future.running() for future in self.jobs):
            self.width = min(max(self.width, self.n_busy + self.n_busy // 4 + 1), MOST_GUESSED)
        return self.width

    def withdraw(self) -> list[Any]:
        # Dask's executor never marks a job as running, and would cancel one in mid-call.
        if not any(future.running() for future in self.jobs):
            return []
        return [self.jobs.pop(future)[0] for future in list(self.jobs) if future.cancel()]

    def close(self) -> None:
        # Cancelling a future of a broken ProcessPoolExecutor can hang its shutdown in Python 3.11.
        if self.broken:
            self.jobs.clear()
        super().close()


class Threads(Borrowed):
    """For ``joblib.parallel_config(backend="threading")``."""

    def __init__(self, width: int) -> None:
        super().__init__(ThreadPoolExecutor(width), width, True)

    def close(self) -> None:
        super().close()
        self.executor.shutdown(wait=False)
