"""Local worker processes that may crash or hang without harm to each other."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.worker import CRASHED, Evaluate, Reply, pack, start_locally, work_locally

#: What sets the size of the thread pools of OpenMP, the BLAS libraries, Numba and NumExpr.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
#: A worker that dies before it begins a call is replaced this often in a row.
MOST_FALSE_STARTS = 2


@dataclass(eq=False)
class Slot:
    """One process. It has an executor to itself, as a dead worker breaks all of its executor."""

    #: The worker makes this file as it begins a call.
    marker: Path
    executor: Any = None
    #: When the call was first seen to have begun.
    began: float | None = None
    false_starts: int = 0

    def end(self, kill: bool) -> None:
        executor, self.executor = self.executor, None
        if executor is not None:
            executor.shutdown(kill_workers=kill)


class Processes(Pool):
    """loky's processes. Each reads the objective once, from a temporary file."""

    def __init__(self, width: int, timeout: float | None) -> None:
        super().__init__(width)
        self.capacity, self.timeout = width, timeout
        self.idle: list[Slot] = []
        self.busy: dict[Future, Slot] = {}
        self.folder: tempfile.TemporaryDirectory[str] | None = None
        threads = str(max(joblib.cpu_count() // width, 1))
        self.environment = {name: os.environ.get(name, threads) for name in THREAD_VARIABLES}

    def open(self, objective: Evaluate) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="pgpeopt-")
        self.source = Path(self.folder.name, "objective")
        self.source.write_bytes(pack(objective))
        self.idle = [Slot(self.source.with_name(str(i))) for i in range(self.width)]

    def _start(self, job: Any) -> Future:
        slot = self.idle[-1]
        slot.marker.unlink(missing_ok=True)
        slot.began = None
        if slot.executor is None:
            home = (os.getpid(), str(self.source.parent))
            slot.executor = ProcessPoolExecutor(
                1, initializer=start_locally, initargs=home, env=self.environment
            )
        try:
            future = slot.executor.submit(work_locally, str(self.source), str(slot.marker), job)
        except BrokenProcessPool:  # It died while it was idle.
            slot.end(kill=True)
            return self._start(job)
        self.busy[future] = self.idle.pop()
        return future

    def _read(self, future: Future) -> Reply | None:
        slot = self.busy.pop(future)
        self.idle.append(slot)
        error = future.exception()
        began = not isinstance(error, BrokenProcessPool) or slot.marker.exists()
        slot.false_starts = 0 if began else slot.false_starts + 1
        if not isinstance(error, BrokenProcessPool):
            return future.result()
        slot.end(kill=True)
        if began:
            return Reply(lost=CRASHED)
        if slot.false_starts > MOST_FALSE_STARTS:
            raise RuntimeError(
                "Worker processes keep dying before they begin an evaluation. They may lack the memory to "
                "load the objective: lower n_jobs, or leave out n_jobs and eval_timeout."
            ) from error
        return None

    def replies(self) -> Iterator[tuple[Any, Reply]]:
        yield from super().replies()
        for future, slot in list(self.busy.items()) if self.timeout else ():
            now = time.monotonic()
            if slot.began is None:
                slot.began = now if slot.marker.exists() else None
            elif self.timeout and now - slot.began >= self.timeout and not future.done():
                label, _ = self.jobs.pop(future)
                slot.end(kill=True)
                self.idle.append(self.busy.pop(future))
                yield label, Reply(lost=f"timed out after eval_timeout={self.timeout:g} seconds")

    def close(self) -> None:
        try:
            for slot in self.busy.values():
                slot.end(kill=True)
            # Idle workers exit in good order, flushing their files. That takes a moment, so all at once.
            with ThreadPoolExecutor(self.width) as threads:
                list(threads.map(lambda slot: slot.end(kill=False), self.idle))
        finally:
            if self.folder is not None:
                self.folder.cleanup()
