"""From ``n_jobs``, ``eval_timeout``, ``executor`` and joblib's configuration to a `Pool`."""

from __future__ import annotations

import sys
from concurrent.futures import Executor
from numbers import Integral
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from pgpeopt.evaluation.cluster import Cluster
from pgpeopt.evaluation.executors import Borrowed, Threads
from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.processes import Processes


def count_workers(n_jobs: Any) -> int:
    """As in scikit-learn: -1 is every core, and ``None`` is 1 unless ``joblib.parallel_config`` says more."""
    if n_jobs is None:
        return joblib.effective_n_jobs(None)
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of workers, -1 for all cores, or None; got {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(joblib.cpu_count() + 1 + int(n_jobs), 1)


def choose_pool(n_jobs: Any, timeout: float | None, executor: Any) -> Pool | None:
    """``None`` evaluates in this process."""
    backend, _ = get_active_backend()
    if executor is None and _is_client(getattr(backend, "client", None)):
        executor = backend.client
    if executor is None:
        width = count_workers(n_jobs)
        if timeout is None and width == 1:
            return None
        threads = timeout is None and getattr(backend, "uses_threads", False)
        return Threads(width) if threads else Processes(width, timeout)
    if not (isinstance(executor, Executor) or _is_client(executor)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client; got {executor!r}. "
            "For local processes, give n_jobs."
        )
    if timeout is not None:
        raise ValueError(
            f"eval_timeout must end a call, which a {type(executor).__name__} cannot do. Use n_jobs "
            "without an executor, or let the objective give up by itself and return NaN."
        )
    if _is_client(executor):
        return Cluster(executor)
    return Borrowed(executor, count_workers(-1 if n_jobs is None else n_jobs), n_jobs is not None)


def _is_client(value: Any) -> bool:
    """Whoever has a Dask client has imported Dask, so there is no need to."""
    return "distributed" in sys.modules and isinstance(value, sys.modules["distributed"].Client)
