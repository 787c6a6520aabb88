"""From the settings of a `PGPESearchCV` to its `Trials`, and to what its journal holds about them."""

from __future__ import annotations

import contextlib
import functools
import math
import pickle
import re
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from scipy import sparse

from pgpeopt.checks import check_count, check_option, check_positive, is_number, make_generator
from pgpeopt.evaluation.choose import count_workers
from pgpeopt.pgpe import PGPE
from pgpeopt.search_cv.distributions import Distributions
from pgpeopt.search_cv.folds import Splits, Work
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


def draw_start(search: PGPESearchCV, splits: Splits) -> dict[str, Any]:
    """What is random about a search, and so must be kept for it to go on."""
    return {
        "seed": int(make_generator(search.random_state).integers(2**63)),
        "n_draws": int(search.n_iter),
        "splits": splits if _unseeded(search.cv) else None,
    }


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


def list_facts(search: PGPESearchCV, work: Work, splits: Splits, groups: Any) -> dict[str, str]:
    """What the scores depend on, as text that is the same in another process."""
    names = ["estimator", "param_distributions", "scoring", "return_train_score"]
    facts = {name: _describe(getattr(search, name)) for name in names}
    with contextlib.suppress(pickle.PicklingError, TypeError):  # Data may be an open file, or hold code.
        facts["hash of the data"] = str(joblib.hash(_contents([work.X, work.y, groups])))
        metadata = [work.fit_params, *(scorer.params for scorer in work.scorers)]
        facts["hash of the parameters of fit"] = str(joblib.hash(_contents(metadata)))
    return facts | {"cv": _describe(search.cv) if _unseeded(search.cv) else f"folds {joblib.hash(splits)}"}


def _contents(data: Any) -> Any:
    """The values alone: containers also hold caches and layouts, which change with use."""
    if isinstance(data, Mapping):
        return {key: _contents(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_contents(item) for item in data]
    if sparse.issparse(data):
        matrix = data.tocsr(copy=True)
        matrix.sum_duplicates()
        return [matrix.shape, matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)]
    if hasattr(data, "items") and hasattr(data, "columns"):
        return [(str(name), _contents(column)) for name, column in data.items()]
    if not hasattr(data, "__array__"):
        return data
    values = np.ascontiguousarray(data)
    return repr(values.tolist()) if values.dtype == object else values


def _unseeded(cv: Any) -> bool:
    """Whether a splitter gives other folds each time."""
    return getattr(cv, "shuffle", True) and not isinstance(getattr(cv, "random_state", 0), Integral)


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_describe(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if isinstance(value, np.ndarray | set):
        return _describe(sorted(value, key=_describe) if isinstance(value, set) else value.tolist())
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        return f"{value.dist.name}({_describe(value.args)}, {_describe(value.kwds)})"
    if hasattr(value, "get_params") and not isinstance(value, type):
        # These two do not change a score.
        params = {k: v for k, v in value.get_params(deep=False).items() if k not in ("n_jobs", "verbose")}
        return f"{type(value).__name__}({_describe(params)})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
