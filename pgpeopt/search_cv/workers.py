"""Run the fits of a round: here, on whatever back end joblib is set to, or against a timeout."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import sklearn
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from pgpeopt.evaluation.choose import choose_pool
from pgpeopt.evaluation.cluster import Cluster
from pgpeopt.evaluation.pool import Pool
from pgpeopt.evaluation.worker import CRASHED, configured
from pgpeopt.search_cv.folds import FoldResult, Splits, Work, fit_and_score
from pgpeopt.search_cv.trials import Evaluate, Fit


def workers(
    work: Work, splits: Splits, n_jobs: int | None, pre_dispatch: int | str, timeout: float | None
) -> contextlib.AbstractContextManager[Evaluate]:
    """A function from fits to their results. One that kills its worker, or times out, is a failed fit."""
    pool = choose_pool(n_jobs, timeout, None)
    # joblib cannot end one call. On Dask it sends the data again for each round, and waits for ever on a
    # fit that kills its workers.
    if pool is not None and (timeout is not None or (isinstance(pool, Cluster) and not _inside(pool))):
        return _pooled(work, splits, pool)
    if effective_n_jobs(n_jobs) != 1:
        return _through_joblib(work, splits, n_jobs, pre_dispatch)
    return contextlib.nullcontext(
        lambda fits: ((fit, fit_and_score(work, fit[0].params, *splits[fit[1]])) for fit in fits)
    )


def _inside(cluster: Cluster) -> bool:
    """Whether the search is itself a task of the cluster. joblib then frees its thread while it waits."""
    try:
        cluster.distributed.get_worker()
    except ValueError:
        return False
    return True


@contextlib.contextmanager
def _through_joblib(work: Work, splits: Splits, n_jobs: Any, pre_dispatch: Any) -> Iterator[Evaluate]:
    def submit(fits: dict[int, Fit]) -> Iterator[tuple[int, FoldResult]]:
        call = delayed(_numbered)
        return parallel([call(place, work, trial.params, *splits[k]) for place, (trial, k) in fits.items()])

    def evaluate(fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
        missing = dict(enumerate(fits))
        try:
            for place, result in submit(missing):
                yield missing.pop(place), result
        except BrokenExecutor:
            if work.raise_errors:
                raise
        # One dead worker fails the whole call. Run alone, each fit shows whether it was to blame.
        for place, fit in missing.items():
            try:
                [(_, result)] = submit({place: fit})
            except BrokenExecutor:
                result = FoldResult({}, {}, fit_error=CRASHED)
            yield fit, result

    # Rounds are short, so fits that joblib bundled would leave workers without any.
    settings = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "batch_size": 1}
    try:
        parallel = Parallel(return_as="generator_unordered", **settings)
    except ValueError:  # The multiprocessing back end gives results only at the end of a round.
        parallel = Parallel(**settings)
    with parallel:
        yield evaluate


def _numbered(place: int, *arguments: Any) -> tuple[int, FoldResult]:
    return place, fit_and_score(*arguments)


@contextlib.contextmanager
def _pooled(work: Work, splits: Splits, pool: Pool) -> Iterator[Evaluate]:
    def on_worker(job: tuple[dict[str, Any], int]) -> list[FoldResult]:
        return [fit_and_score(work, job[0], *splits[job[1]])]

    def evaluate(fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
        for fit, reply in pool.finish({(trial, fold): (trial.params, fold) for trial, fold in fits}):
            if reply.lost and work.raise_errors:
                raise RuntimeError(f"The fit of {fit[0].params} failed: {reply.lost}.")
            yield fit, FoldResult({}, {}, fit_error=reply.lost) if reply.lost else reply.outcomes[0]

    with contextlib.closing(pool):
        pool.open(functools.partial(configured, sklearn.get_config(), on_worker))
        yield evaluate
