"""What a journal keeps of a search's settings: what was drawn at random, and what must not change."""

from __future__ import annotations

import contextlib
import json
import pickle
import re
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from scipy import sparse

from pgpeopt.checks import make_generator
from pgpeopt.search_cv.folds import Splits, Work

if TYPE_CHECKING:
    from pgpeopt.search_cv.estimator import PGPESearchCV


def draw_start(search: PGPESearchCV, splits: Splits) -> dict[str, Any]:
    """What is random about a search, and so must be kept for it to go on."""
    return {
        "seed": int(make_generator(search.random_state).integers(2**63)),
        "n_draws": int(search.n_iter),
        "splits": splits if _unseeded(search.cv) else None,
    }


def list_facts(search: PGPESearchCV, work: Work, splits: Splits, groups: Any) -> dict[str, str]:
    """What the scores depend on, as text that is the same in another process."""
    names = ["estimator", "param_distributions", "scoring", "return_train_score"]
    facts = {name: _describe(getattr(search, name)) for name in names}
    # Data may be an open file, hold code, or be a tensor that NumPy may not read.
    with contextlib.suppress(pickle.PicklingError, TypeError, RuntimeError):
        facts["hash of the data"] = str(joblib.hash([_contents(part) for part in (work.X, work.y, groups)]))
        metadata = [work.fit_params, *(scorer.params for scorer in work.scorers)]
        facts["hash of the parameters of fit"] = str(joblib.hash(_contents(metadata)))
    return facts | {"cv": _describe(search.cv) if _unseeded(search.cv) else f"folds {joblib.hash(splits)}"}


def _contents(data: Any) -> Any:
    """The values alone: containers also hold caches and layouts, which change with use."""
    if isinstance(data, Mapping):
        return {key: _contents(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        with contextlib.suppress(TypeError):  # joblib walks through plain values in Python, and so slowly.
            return json.dumps(data, sort_keys=True)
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
