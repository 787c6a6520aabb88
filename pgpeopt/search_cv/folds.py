"""Fit one candidate on one fold, and score it. This is what runs on a worker."""

from __future__ import annotations

import time
import traceback
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags, indexable

from pgpeopt.search_cv.scoring import Scorer

Scores = dict[str, float]
Splits = Sequence[tuple[np.ndarray, np.ndarray]]


class FoldResult(NamedTuple):
    """Scores by metric. A metric that is missing has failed, and stands as ``error_score``."""

    test: Scores
    train: Scores
    fit_time: float = 0.0
    score_time: float = 0.0
    fit_error: str = ""
    score_error: str = ""
    #: Whether the scorers gave a dict.
    named: bool = False


class Work(NamedTuple):
    """All that the fits of a search have in common."""

    estimator: Any
    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    scorers: list[Scorer]
    with_train: bool
    raise_errors: bool


def configure(estimator: Any, params: Mapping[str, Any]) -> Any:
    """A new estimator. The values are cloned too, since they may be the user's own estimators."""
    return clone(estimator).set_params(**clone(dict(params), safe=False))


def arguments(X: Any, y: Any) -> tuple[Any, ...]:
    """An unsupervised estimator or scorer need not take ``y`` at all."""
    return (X,) if y is None else (X, y)


def fit_and_score(work: Work, params: Mapping[str, Any], train: np.ndarray, test: np.ndarray) -> FoldResult:
    model = configure(work.estimator, params)
    start = time.perf_counter()
    columns = train if get_tags(model).input_tags.pairwise else None
    train_data, test_data = _subset(work, train, columns), _subset(work, test, columns)
    try:
        model.fit(*train_data, **_subset_params(work.fit_params, work.X, train))
    except Exception as error:
        if work.raise_errors:
            error.add_note(f"The fit raised this for {dict(params)}.")
            raise
        return FoldResult({}, {}, time.perf_counter() - start, fit_error=traceback.format_exc())
    fitted = time.perf_counter()
    errors: list[str] = []
    test_scores, named = _score(work, model, test_data, test, errors)
    scored = time.perf_counter()
    train_scores = _score(work, model, train_data, train, errors)[0] if work.with_train else {}
    return FoldResult(test_scores, train_scores, fitted - start, scored - fitted, "", "".join(errors), named)


def _score(
    work: Work, model: Any, data: tuple[Any, ...], rows: np.ndarray, errors: list[str]
) -> tuple[Scores, bool]:
    scores, named = {}, False
    for name, function, params in work.scorers:
        try:
            answer = function(model, *data, **_subset_params(params, work.X, rows))
        except Exception:
            if work.raise_errors:
                raise
            errors.append(traceback.format_exc())
            continue
        named = isinstance(answer, dict)
        for metric, value in answer.items() if named else [(name, answer)]:
            if named and isinstance(value, str) and not work.raise_errors:
                errors.append(value)  # This is how check_scoring's scorers report an exception.
            elif isinstance(value, Real) or (hasattr(value, "item") and np.prod(np.shape(value)) == 1):
                scores[metric] = float(value.item() if hasattr(value, "item") else value)
            else:
                raise ValueError(f"scoring must return a number; for {metric!r} it returned {value!r}.")
    return scores, named


def _subset(work: Work, rows: np.ndarray, columns: np.ndarray | None) -> tuple[Any, ...]:
    """Some samples. A precomputed kernel keeps only the ``columns`` of the training samples."""
    y = None if work.y is None else _take(work.y, rows)
    if columns is None:
        return arguments(_take(work.X, rows), y)
    shape: tuple[int, ...] = getattr(work.X, "shape", ())
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            "The estimator takes a precomputed kernel or distances, so X should be a square kernel matrix: "
            f"an array or a sparse matrix. Got {type(work.X).__name__} of shape {shape}."
        )
    kernel = work.X if sparse.issparse(work.X) else np.asarray(work.X)
    return arguments(kernel[np.ix_(rows, columns)], y)


def _subset_params(params: Mapping[str, Any], X: Any, rows: np.ndarray) -> dict[str, Any]:
    """Metadata with one entry for each sample is split like the samples."""
    return {
        name: _take(indexable(value)[0], rows) if _length(value) == _length(X) else value
        for name, value in params.items()
    }


def _length(data: Any) -> int | None:
    if hasattr(data, "shape"):
        return data.shape[0] if len(data.shape) else None
    if hasattr(data, "__len__"):
        return None if isinstance(data, str | Mapping) else len(data)
    return len(np.asarray(data)) if hasattr(data, "__array__") else None


def _take(data: Any, rows: np.ndarray) -> Any:
    """Rows by position. scikit-learn has no public function for this."""
    if hasattr(data, "iloc") or hasattr(data, "to_pylist"):  # pandas, PyArrow
        return data.take(rows)
    return data[rows] if hasattr(data, "shape") else [data[row] for row in rows]
