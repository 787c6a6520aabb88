"""What an objective returned, as a number."""

from __future__ import annotations

import reprlib
from numbers import Number
from typing import Any

import numpy as np

#: These can be iterated, and what comes out is not scores in order.
_NO_SEQUENCES = (str, bytes, dict, set, frozenset)


def brief(candidate: Any) -> str:
    """A candidate for a message."""
    if isinstance(candidate, dict):
        return "{" + ", ".join(f"{name!r}: {brief(value)}" for name, value in candidate.items()) + "}"
    if isinstance(candidate, np.ndarray):
        return np.array2string(candidate, threshold=20, separator=", ", floatmode="unique")
    return reprlib.repr(candidate)


def read_score(value: Any, candidate: Any) -> float:
    """Accept any one real number: a Python or NumPy scalar, or an array or tensor of one element."""
    if isinstance(value, float):
        return float(value)
    if np.ma.is_masked(value) and value.size == 1:
        return np.nan
    number = value
    try:
        if hasattr(value, "item"):
            number = value.item()
        elif isinstance(value, list | tuple) or hasattr(value, "__array__"):
            number = np.asarray(value).item()
        if isinstance(number, Number):
            return float(number)  # type: ignore[arg-type]
    except OverflowError:
        return np.inf if number > 0 else -np.inf
    except (TypeError, ValueError, RuntimeError):
        pass
    advice = "Is a `return` missing?" if value is None else "Reduce it to one number, such as a mean."
    raise TypeError(
        f"A score must be one real number, but got {reprlib.repr(value)} for {brief(candidate)}. {advice} "
        "For a failed evaluation, give float('nan')."
    )


def read_scores(values: Any, candidates: Any) -> np.ndarray:
    """One score for each candidate."""
    n = len(candidates)
    if type(values) is np.ndarray and values.shape == (n,) and values.dtype.kind in "fiu":
        return values.astype(float)
    try:
        items = None if isinstance(values, _NO_SEQUENCES) else list(values)
    except TypeError:
        items = None
    if items is None or len(items) != n:
        got = reprlib.repr(values) if items is None else len(items)
        raise ValueError(f"Expected a sequence of {n} scores, one for each candidate; got {got}.")
    return np.array(
        [v if isinstance(v, float) else read_score(v, candidates[i]) for i, v in enumerate(items)],
        dtype=float,
    )
