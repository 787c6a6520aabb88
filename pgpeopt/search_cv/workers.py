"""Run the fits of a round: here, on whatever back end joblib is set to, or against a timeout."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import sklearn
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from pgpeopt.evaluation.choose import choose_pool
from pgpeopt.search_cv.folds import FoldResult, Splits, Work, fit_and_score
from pgpeopt.search_cv.trials import Evaluate, Fit

CRASHED = "the worker process crashed"


@contextlib.contextmanager
def workers(work: Work, splits: Splits, n_jobs: int | None, pre_dispatch: int | str) -> Iterator[Evaluate]:
    """A function from fits to their results. One that kills its worker is a failed fit."""
    if effective_n_jobs(n_jobs) == 1:
        yield lambda fits: ((fit, fit_and_score(work, fit[0].params, *splits[fit[1]])) for fit in fits)
        return
    rest = work._replace(X=None, y=None)
    deaths = (BrokenExecutor, getattr(sys.modules.get("distributed"), "KilledWorker", BrokenExecutor))

    def submit(fits: dict[int, Fit]) -> Iterator[tuple[int, FoldResult]]:
        return parallel(
            [
                delayed(_on_worker)(place, rest, work.X, work.y, trial.params, *splits[fold])
                for place, (trial, fold) in fits.items()
            ]
        )

    def evaluate(fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
        missing = dict(enumerate(fits))
        try:
            for place, result in submit(missing):
                yield missing.pop(place), result
        except deaths:
            if work.raise_errors:
                raise
        # One dead worker fails the whole call. Run alone, each fit shows whether it was to blame.
        for place, fit in missing.items():
            try:
                [(_, result)] = submit({place: fit})
            except deaths:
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


def _on_worker(place: int, rest: Work, X: Any, y: Any, *fit: Any) -> tuple[int, FoldResult]:
    """Dask scatters large data only where it is an argument of its own."""
    return place, fit_and_score(rest._replace(X=X, y=y), *fit)


@contextlib.contextmanager
def timed_workers(work: Work, splits: Splits, n_jobs: int | None, timeout: float) -> Iterator[Evaluate]:
    """The same in processes that can be ended one by one, which joblib's cannot."""
    pool, config = choose_pool(n_jobs, timeout, None), sklearn.get_config()
    assert pool is not None

    def on_worker(job: tuple[dict[str, Any], int]) -> list[FoldResult]:
        with sklearn.config_context(**config):
            return [fit_and_score(work, job[0], *splits[job[1]])]

    def evaluate(fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
        waiting = fits[::-1]
        while waiting or pool.n_busy:
            while waiting and pool.n_busy < pool.capacity:
                trial, fold = waiting.pop()
                pool.submit((trial, fold), (trial.params, fold))
            pool.wait()
            for fit, reply in pool.replies():
                if reply.error is not None:
                    raise reply.error
                if reply.lost and work.raise_errors:
                    raise RuntimeError(f"The fit of {fit[0].params} failed: {reply.lost}.")
                yield fit, FoldResult({}, {}, fit_error=reply.lost) if reply.lost else reply.outcomes[0]

    with contextlib.closing(pool):
        pool.open(on_worker)
        yield evaluate
