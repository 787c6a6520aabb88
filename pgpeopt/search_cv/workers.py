"""Run the fits of a round: here, or on whatever back end joblib is set to."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from pgpeopt.search_cv.folds import FoldResult, Work, fit_and_score
from pgpeopt.search_cv.trials import Fit

Evaluate = Callable[[list[Fit]], Iterator[FoldResult]]
Splits = Sequence[tuple[np.ndarray, np.ndarray]]
CRASHED = "The worker process died in this fit: a crash in compiled code, or too little memory."


@contextlib.contextmanager
def workers(work: Work, splits: Splits, n_jobs: int | None, pre_dispatch: int | str) -> Iterator[Evaluate]:
    """A function from fits to their results, in order."""
    if effective_n_jobs(n_jobs) == 1:
        yield lambda fits: (fit_and_score(work, trial.params, *splits[fold]) for trial, fold in fits)
        return
    rest = work._replace(X=None, y=None)

    def submit(fits: list[Fit]) -> Iterator[FoldResult]:
        return parallel(
            delayed(_on_worker)(rest, work.X, work.y, trial.params, *splits[fold]) for trial, fold in fits
        )

    def evaluate(fits: list[Fit]) -> Iterator[FoldResult]:
        n_done = 0
        try:
            for result in submit(fits):
                n_done += 1
                yield result
        except BrokenExecutor:
            if work.raise_errors:
                raise
            # One dead worker fails the whole call. Run alone, each fit shows whether it was to blame.
            for fit in fits[n_done:]:
                try:
                    yield from submit([fit])
                except BrokenExecutor:
                    yield FoldResult({}, {}, fit_error=CRASHED)

    # Rounds are short, so fits that joblib bundled would leave workers without any.
    settings = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch, "batch_size": 1}
    try:
        parallel = Parallel(return_as="generator", **settings)
    except ValueError:  # The multiprocessing back end gives results only at the end of a round.
        parallel = Parallel(**settings)
    with parallel:
        yield evaluate


def _on_worker(rest: Work, X: Any, y: Any, *fit: Any) -> FoldResult:
    """Dask scatters large data only where it is an argument of its own."""
    return fit_and_score(rest._replace(X=X, y=y), *fit)
