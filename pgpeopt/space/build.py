"""From ``x0``, ``bounds`` and ``space`` to a `Space`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgpeopt.checks import is_number
from pgpeopt.space.bounds import read_bounds, refuse_lows_and_highs
from pgpeopt.space.dimensions import Array, Dimension, Integer, Real
from pgpeopt.space.parameter import from_array, read_parameter, with_range
from pgpeopt.space.spaces import NamedSpace, Space, VectorSpace


def gives_dimension(x0: Any, bounds: Any, space: Any) -> bool:
    """Whether these say how many parameters there are, without a look at the objective."""
    if x0 is not None or space is not None:
        return True
    return bool(read_bounds(bounds)[0].ndim or np.size(getattr(bounds, "lb", ())) == 1)


def build_space(x0: Any, bounds: Any, space: Any) -> Space:
    if space is None and isinstance(x0, Mapping):
        space = {name: dimension_of_start(name, value) for name, value in x0.items()}
    if space is not None:
        return _named(x0, bounds, space)
    refuse_lows_and_highs(bounds)
    if x0 is not None:
        parameter = from_array("x0", x0, bounds)
    else:
        low, high = np.atleast_1d(*read_bounds(bounds))
        parameter = with_range("x", low.ravel(), high.ravel(), shape=low.shape)
    parameter.name = "x"
    return VectorSpace(parameter)


def dimension_of_start(name: str, value: Any) -> Dimension:
    """The kind of parameter, where nothing but its entry in ``x0`` tells."""
    if is_number(value):
        return Real(None, None)
    if isinstance(value, str | bool | np.bool_ | None):
        raise ValueError(
            f"x0[{name!r}] is {value!r}, which is no number. List its choices in space, like "
            f"{{{name!r}: [{value!r}, ...]}}."
        )
    return Array(value)


def _named(x0: Any, bounds: Any, space: Any) -> NamedSpace:
    if not isinstance(space, Mapping) or not space or not all(isinstance(name, str) for name in space):
        raise ValueError(
            f"space must be a dict from names to ranges, like {{'a': Real(0, 1)}}; got {space!r}."
        )
    if x0 is not None and not isinstance(x0, Mapping):
        raise ValueError(f"With named parameters, x0 must be a dict with any of the keys {list(space)}.")
    start = dict(x0 or {})
    if unknown := start.keys() - space.keys():
        raise ValueError(f"x0 has {sorted(unknown)}, but the parameters are {list(space)}.")
    if bounds is not None:
        space = _apply_bounds(space, bounds)
    parameters = [read_parameter(name, dimension) for name, dimension in space.items()]
    for parameter in parameters:
        if parameter.name in start:
            parameter.start = parameter.to_numbers(start[parameter.name])
            parameter.check(parameter.start, "the start (x0, or the signature's defaults)")
    return NamedSpace(parameters)


def _apply_bounds(space: Mapping[str, Any], bounds: Any) -> dict[str, Any]:
    """One pair serves the named numbers that have no range of their own, such as a signature's."""
    low, high = read_bounds(bounds)
    bounded: dict[str, Any] = {}
    for name, dimension in space.items() if not low.ndim else ():
        if isinstance(dimension, Real | Integer) and dimension.low is None and dimension.high is None:
            ends: Any = (np.ceil(low), np.floor(high)) if isinstance(dimension, Integer) else (low, high)
            bounded[name] = dataclasses.replace(dimension, low=ends[0].item(), high=ends[1].item())
        elif isinstance(dimension, Array) and dimension.bounds is None:
            bounded[name] = dataclasses.replace(dimension, bounds=bounds)
    if not bounded:
        raise ValueError(
            "bounds is for a vector. Give named parameters their ranges in space, like {'a': Real(0, 1)}, "
            "and leave bounds out."
        )
    return {**space, **bounded}
