"""A Dask cluster. Dask itself starts a job again when its worker dies."""

from __future__ import annotations

import threading
import time
import uuid
from concurrent.futures import Future
from typing import Any

from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.worker import CRASHED, Evaluate, Reply, pack, unpack, work_remotely
from pgpeopt.extras import require

#: The scheduler is asked for its workers this often.
REFRESH_SECONDS = 1.0

#: On a worker: the objectives of the runs that use it, packed until their first job.
_objectives: dict[str, Evaluate | bytes] = {}
_loading = threading.Lock()


class Cluster(Pool):
    """Sends the objective as a worker plugin, which the scheduler also gives to workers that join later."""

    def __init__(self, client: Any) -> None:
        self.distributed = require("distributed", extra="dask")
        if client.asynchronous:
            raise ValueError("executor must be a blocking Dask Client. Make it without asynchronous=True.")
        self.client, self.name = client, f"pgpeopt-{uuid.uuid4().hex}"
        self.executor: Any = None
        self.counted = -float("inf")
        if not client.nthreads():
            # A waiting task is also what makes an adaptive cluster start a worker.
            client.submit(int, pure=False).result()
        super().__init__(1)
        self.current_width()

    def open(self, objective: Evaluate) -> None:
        class Delivery(self.distributed.WorkerPlugin):  # type: ignore[name-defined]
            def __init__(self, name: str, packed: bytes) -> None:
                self.name, self.packed = name, packed

            def setup(self, worker: Any) -> None:
                keep(self.name, self.packed)

            def teardown(self, worker: Any) -> None:
                # Workers that are threads of one process share the objective, and one may leave early.
                if worker.status == type(worker.status).running:
                    keep(self.name, None)

        self.client.register_plugin(Delivery(self.name, pack(objective)))
        self.executor = self.client.get_executor(pure=False)

    def current_width(self) -> int:
        if time.monotonic() - self.counted >= REFRESH_SECONDS:
            self.width = self.capacity = max(sum(self.client.nthreads().values()), 1)
            self.counted = time.monotonic()
        return self.width

    def _start(self, job: Any) -> Future:
        self.current_width()
        return self.executor.submit(work_on_cluster, self.name, Sealed(job))

    def _read(self, future: Future) -> Reply | None:
        if isinstance(future.exception(), self.distributed.KilledWorker):
            return Reply(lost=f"{CRASHED}, and so did those that tried it again")
        return future.result().content

    def close(self) -> None:
        super().close()
        if self.executor is not None and self.client.status == "running":
            self.executor.shutdown(wait=False)
            self.client.unregister_worker_plugin(self.name)


class Sealed:
    """Dask searches lists, tuples and dicts for tasks, and rebuilds them. It leaves this alone."""

    def __init__(self, content: Any) -> None:
        self.content = content


def keep(name: str, packed: bytes | None) -> None:
    if packed is None:
        _objectives.pop(name, None)
    else:
        _objectives.setdefault(name, packed)


def work_on_cluster(name: str, job: Sealed) -> Sealed:
    with _loading:
        objective = _objectives[name]
        if isinstance(objective, bytes):
            objective = _objectives[name] = unpack(objective)
    return Sealed(work_remotely(objective, job.content))
