"""Workers as a run sees them: jobs go in, and replies come out, whatever happens to a worker."""

from __future__ import annotations

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

from pgpeopt.evaluation.worker import Evaluate, Reply

#: `wait` returns at least this often, so that time limits hold and new workers are seen.
POLL_SECONDS = 0.05


class Pool(ABC):
    """Keeps track of futures. Nothing is started before `open`."""

    #: The number of workers, and of the jobs that may be out at once.
    width: int
    capacity: float = math.inf
    #: Seconds after which a job is ended.
    timeout: float | None = None

    def __init__(self, width: int) -> None:
        self.width = width
        self.jobs: dict[Future, tuple[Any, Any]] = {}
        self.signals: SimpleQueue[None] = SimpleQueue()
        self.finished: SimpleQueue[Future] = SimpleQueue()

    @abstractmethod
    def open(self, objective: Evaluate) -> None:
        """Get ready to evaluate this objective."""

    @abstractmethod
    def _start(self, job: Any) -> Future:
        """Hand the job to a worker."""

    def _read(self, future: Future) -> Reply | None:
        """The reply of a finished future, or ``None`` to start its job again."""
        return future.result()

    @property
    def n_busy(self) -> int:
        return len(self.jobs)

    def current_width(self) -> int:
        """The number of workers, as it changes along a run."""
        return self.width

    def submit(self, label: Any, job: Any) -> None:
        """``label`` comes back with the reply."""
        future = self._start(job)
        self.jobs[future] = (label, job)
        future.add_done_callback(self._signal)

    def _signal(self, future: Future) -> None:
        self.finished.put(future)
        self.signals.put(None)

    def wait(self) -> None:
        """Block until there may be a reply. It takes none, so an interruption loses nothing."""
        with contextlib.suppress(Empty):
            self.signals.get(timeout=POLL_SECONDS)

    def replies(self) -> Iterator[tuple[Any, Reply]]:
        """The labels and replies of the jobs that are over."""
        for _ in range(self.finished.qsize()):
            future = self.finished.get()
            if future not in self.jobs:
                continue
            label, job = self.jobs.pop(future)
            try:
                reply = self._read(future)
                if reply is None:
                    self.submit(label, job)
                    continue
            except BaseException as error:
                reply = Reply(error=error)
            yield label, reply

    def finish(self, jobs: Mapping[Any, Any]) -> Iterator[tuple[Any, Reply]]:
        """Run jobs, given by their labels, and yield each reply as it comes. An error is raised."""
        waiting = list(jobs.items())[::-1]
        while waiting or self.n_busy:
            while waiting and self.n_busy < self.capacity:
                self.submit(*waiting.pop())
            self.wait()
            for label, reply in self.replies():
                if reply.error is not None:
                    raise reply.error
                yield label, reply

    def withdraw(self) -> list[Any]:
        """Take back the jobs that no worker has begun, and return their labels."""
        return []

    def close(self) -> None:
        """Let go of the workers, and of the jobs that are still out."""
        for future in self.jobs:
            future.cancel()
        self.jobs.clear()
