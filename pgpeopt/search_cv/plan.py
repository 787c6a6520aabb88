"""From the settings of a `PGPESearchCV` to its `Trials`."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np

from pgpeopt.checks import check_count, check_option, check_positive, is_number, make_generator
from pgpeopt.evaluation.choose import count_workers
from pgpeopt.pgpe import PGPE
from pgpeopt.search_cv.distributions import Distributions
from pgpeopt.search_cv.scoring import guiding_metric
from pgpeopt.search_cv.trials import Trials

if TYPE_CHECKING:
    from pgpeopt.search_cv.estimator import PGPESearchCV

#: A round ends with its slowest fit. With this many fits for each worker, little time is spent waiting.
FITS_PER_WORKER = 4
#: The search learns only between batches, so an automatic batch is at most this share of all candidates.
LARGEST_BATCH = 0.25


def check_settings(search: PGPESearchCV) -> None:
    if isinstance(search.estimator, type) or not hasattr(search.estimator, "fit"):
        raise TypeError(
            f"estimator must be an object with a fit method, like SVC(); got {search.estimator!r}."
        )
    check_count("n_iter", search.n_iter)
    count_workers(search.n_jobs)
    for name in ("racing", "return_train_score", "warm_start"):
        check_option(name, getattr(search, name), True, False)
    if search.eval_timeout is not None:
        check_positive("eval_timeout", search.eval_timeout)
    if search.search_metric is not None and isinstance(search.scoring, str | None):
        raise ValueError("search_metric picks among several metrics, but scoring gives only one.")
    if not (isinstance(search.refit, bool | np.bool_ | str) or callable(search.refit)):
        raise ValueError(f"refit must be True, False, a metric's name or a callable; got {search.refit!r}.")
    if not (is_number(search.error_score) or search.error_score == "raise"):
        raise ValueError(f"error_score must be a number or 'raise'; got {search.error_score!r}.")
    if not isinstance(search.verbose, bool):
        check_count("verbose", search.verbose, 0)


def plan_trials(search: PGPESearchCV, start: dict[str, Any], n_folds: int, scorer: Any) -> Trials:
    n_iter, rng = int(search.n_iter), make_generator(start["seed"])
    distributions = Distributions(search.param_distributions, start["n_draws"], rng)
    n_workers = max(1, joblib.effective_n_jobs(search.n_jobs))  # A cluster may have none yet.
    batch_size = fits_per_round = 1
    if search.batch_size != "auto":
        batch_size = check_count("batch_size", search.batch_size, 1, "'auto'")
    elif n_workers > 1:
        fits_per_round = FITS_PER_WORKER * n_workers
        batch_size = math.ceil(
            min(fits_per_round / (1 if search.racing else n_folds), LARGEST_BATCH * n_iter)
        )
    # Like scikit-learn's searches, this takes a cross-validated score as it is, and never repeats one.
    optimizer = PGPE(
        space=distributions.space,
        max_evals=n_iter,
        batch_size=batch_size,
        noise=False,
        random_state=start["seed"],
    )
    optimizer.ask(0)  # This checks the space.
    return Trials(
        optimizer=optimizer,
        distributions=distributions,
        n_iter=n_iter,
        n_folds=n_folds,
        racing=search.racing,
        batch_size=batch_size,
        fits_per_round=fits_per_round,
        error_score=math.nan if isinstance(search.error_score, str) else search.error_score,
        choose_metric=functools.partial(
            guiding_metric, refit=search.refit, search_metric=search.search_metric
        ),
        metrics=list(scorer) if isinstance(scorer, dict) else None,
    )
