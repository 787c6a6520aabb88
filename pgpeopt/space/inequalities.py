"""Constraints in the forms that users write them, as numbers that are at most 0 where they hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgpeopt.space.spaces import Space

FORMS = "callables that are feasible where g <= 0, or SciPy's LinearConstraint and NonlinearConstraint"


def check_inequality(item: Any, space: Space) -> None:
    if callable(item):
        return
    if isinstance(item, Mapping) and "fun" in item:
        equality = item.get("type") != "ineq"
    elif hasattr(item, "lb") and (hasattr(item, "A") or hasattr(item, "fun")):
        equality = bool(np.any(np.equal(item.lb, item.ub)))
    else:
        raise ValueError(f"constraints must be {FORMS}; got {item!r}.")
    if equality:
        raise ValueError(
            "constraints takes inequalities only. Solve an equality for one of the parameters inside the "
            "objective, or allow a tolerance on both sides."
        )
    # In a row, a choice is its index and an inactive parameter is NaN.
    if names := [each.name for each in space.parameters if each.choices is not None or each.when]:
        raise ValueError(
            f"SciPy's constraints take a vector of numbers, but {names[0]} is a choice or has when=. Give a "
            "function that is called like the objective, and returns at most 0 where it is feasible."
        )
    if hasattr(item, "A") and item.A.shape[1] != space.domain.dim:
        raise ValueError(
            f"A LinearConstraint has {item.A.shape[1]} columns, but there are {space.domain.dim} parameters."
        )


def measure(item: Any, row: np.ndarray, space: Space, vectorized: bool) -> Any:
    """The values of one constraint."""
    if callable(item):
        return _numbers(_call(item, row, space, vectorized), "at most 0", "a - b")
    vector = row.copy() if space.named else space.unpack(row)
    if isinstance(item, Mapping):
        return -_numbers(item["fun"](vector, *item.get("args", ())), "at least 0", "b - a")
    value = np.ravel(item.A @ row if hasattr(item, "A") else item.fun(vector))
    low, high, value = np.broadcast_arrays(item.lb, item.ub, value)
    lower, upper = np.isfinite(low), np.isfinite(high)
    return np.concatenate([low[lower] - value[lower], value[upper] - high[upper]])


def _call(function: Any, row: np.ndarray, space: Space, vectorized: bool) -> Any:
    candidates = space.candidates(row[None])
    try:
        if space.named:
            return function(**{k: np.array([v]) if vectorized else v for k, v in candidates[0].items()})
        return function(candidates if vectorized else candidates[0])
    except Exception as error:
        error.add_note("A constraint raised this. It gets the same parameters as the objective, but no seed.")
        raise


def _numbers(value: Any, feasible: str, example: str) -> np.ndarray:
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "fiu":
        raise TypeError(
            f"A constraint returned {value!r}. It must return a number that is {feasible} where the "
            f"candidate is feasible: for a <= b, return {example}."
        )
    return numbers
