"""Read ``x0`` and ``bounds`` in the forms that users write them."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from operator import length_hint
from typing import Any

import numpy as np

FORMS = "(low, high) for every entry, a list with one such pair for each entry, or scipy.optimize.Bounds"


def read_array(name: str, value: Any) -> np.ndarray:
    """A new array of floats."""
    try:
        if not np.iscomplexobj(value):
            return np.array(value, dtype=float, order="C")
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be an array of real numbers; got {reprlib.repr(value)}.")


def read_bounds(bounds: Any) -> tuple[np.ndarray, np.ndarray]:
    """Lows and highs: of shape () where one pair serves every entry."""
    if bounds is None:
        return np.array(-np.inf), np.array(np.inf)
    if hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        low, high = np.broadcast_arrays(_side(bounds.lb, -np.inf), _side(bounds.ub, np.inf))
        return (low.reshape(()), high.reshape(())) if low.size == 1 else (low, high)
    if isinstance(bounds, tuple) and len(bounds) == 2 and all(map(np.iterable, bounds)):
        raise ValueError(
            "bounds is a tuple of two sequences, which could be (lows, highs) or two (low, high) pairs. "
            "Write scipy.optimize.Bounds(lows, highs), or a list of pairs."
        )
    if isinstance(bounds, Mapping):
        raise ValueError("bounds is for a vector. Give ranges by name as space={'a': Real(0, 1), ...}.")
    try:
        pairs = np.array(bounds, dtype=object)
        if pairs.ndim and pairs.shape[-1] == 2:
            return _side(pairs[..., 0], -np.inf), _side(pairs[..., 1], np.inf)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"bounds must be {FORMS}; got {reprlib.repr(bounds)}.")


def refuse_lows_and_highs(bounds: Any) -> None:
    """``[[-5, -5], [5, 5]]``, read as pairs, would fix both parameters and leave nothing to search."""
    low, high = read_bounds(bounds if length_hint(bounds) == 2 else None)
    if low.shape == (2,) and low[0] == high[0] < low[1] == high[1]:
        raise ValueError(
            f"bounds is a list of (low, high) pairs, so {reprlib.repr(bounds)} would fix both parameters. "
            "For lows and highs, write scipy.optimize.Bounds(lows, highs)."
        )


def _side(ends: Any, open_end: float) -> np.ndarray:
    ends = np.asarray(ends)
    if ends.dtype == object:
        ends = np.where(np.equal(ends, np.array(None)), open_end, ends)
    return read_array("bounds", ends)


def fit_bounds(name: str, bounds: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Flat lows and highs for an array of this shape."""
    low, high = read_bounds(bounds)
    size = int(np.prod(shape))
    if low.shape not in ((), shape, (size,)):
        raise ValueError(f"bounds has {low.size} pairs, but {name} has shape {shape}. Give {FORMS}.")
    return np.broadcast_to(low.ravel(), size), np.broadcast_to(high.ravel(), size)
