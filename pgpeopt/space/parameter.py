"""One checked parameter: its range as numbers, and its values as the objective gets them."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgpeopt.checks import is_number
from pgpeopt.space.bounds import fit_bounds, read_array
from pgpeopt.space.choices import index_of_choice, is_ladder, read_choices
from pgpeopt.space.dimensions import Array, Categorical, Conditional, Integer, Real

#: Past this, floats cannot tell whole numbers apart.
LARGEST_INTEGER = 2**53


@dataclass(eq=False)
class Parameter:
    """A parameter takes ``size`` columns of a row of numbers; a choice stands there as its index."""

    name: str
    low: np.ndarray
    high: np.ndarray
    start: np.ndarray | None = None
    shape: tuple[int, ...] | None = None
    log: bool = False
    discrete: bool = False
    choices: list[Any] | None = None
    ordered: bool = True
    distribution: Any = None
    when: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.low)

    def label(self, entry: int) -> str:
        """How messages and column names call one entry."""
        if not self.shape:
            return self.name
        return f"{self.name}[{', '.join(map(str, np.unravel_index(entry, self.shape)))}]"

    def to_object(self, numbers: np.ndarray) -> Any:
        if self.shape is not None:
            return numbers.reshape(self.shape).copy()
        if self.choices is not None:
            return self.choices[int(numbers[0])]
        return int(numbers[0]) if self.discrete else float(numbers[0])

    def to_numbers(self, value: Any) -> np.ndarray:
        if self.choices is not None:
            return np.array([float(index_of_choice(self.name, self.choices, value))])
        numbers = read_array(self.name, value)
        if numbers.shape != (self.shape or ()):
            raise ValueError(f"{self.name} must have shape {self.shape or ()}; got {reprlib.repr(value)}.")
        return numbers.ravel()

    def check(self, numbers: np.ndarray, what: str) -> None:
        """Raise unless the parameter can take these numbers."""
        for wrong, rule in [
            (~np.isfinite(numbers), "must be a finite number"),
            ((numbers < self.low) | (numbers > self.high), "is outside its bounds, {low} to {high}"),
            (self.discrete & (numbers != np.rint(numbers)), "must be a whole number"),
        ]:
            if wrong.any():
                i = int(wrong.argmax())
                rule = rule.format(low=self.low[i], high=self.high[i])
                raise ValueError(f"In {what}, {self.label(i)} = {numbers[i]} {rule}.")


def read_parameter(name: str, dimension: Any) -> Parameter:
    """Check what the user wrote for one name."""
    if isinstance(dimension, Conditional):
        parameter = read_parameter(name, dimension.values)
    elif isinstance(dimension, range) and dimension and dimension.step == 1:
        parameter = _from_range(name, Integer(dimension[0], dimension[-1]))
    elif isinstance(dimension, Real | Integer):
        parameter = _from_range(name, dimension)
    elif isinstance(dimension, Categorical):
        parameter = _from_choices(name, dimension.choices)
    elif isinstance(dimension, Array):
        parameter = from_array(name, dimension.init, dimension.bounds)
    elif isinstance(dimension, list | range | np.ndarray | Set):
        parameter = _from_choices(name, dimension, may_be_ordered=True)
    elif hasattr(dimension, "ppf") and hasattr(dimension, "cdf"):
        parameter = _from_distribution(name, dimension)
    elif isinstance(dimension, tuple):
        items = ", ".join(map(repr, dimension))
        raise ValueError(
            f"space[{name!r}] is the tuple {dimension!r}, which could be a range or choices. "
            f"Say Real({items}) for a range, or [{items}] for choices."
        )
    else:
        raise ValueError(
            f"space[{name!r}] must be a Real, Integer, Categorical, Array, a list of choices or a frozen "
            f"scipy.stats distribution; got {dimension!r}. To fix a value, write [{dimension!r}]."
        )
    when = getattr(dimension, "when", None)
    if when is not None and not isinstance(when, Mapping):
        raise ValueError(f"when= of {name} must be a dict such as {{'kernel': ['rbf']}}; got {when!r}.")
    parameter.when = when or {}
    return parameter


def from_array(name: str, init: Any, bounds: Any) -> Parameter:
    start = read_array(name, init)
    if not start.size:
        raise ValueError(f"{name} is empty: there is nothing to optimize.")
    parameter = with_range(name, *fit_bounds(name, bounds, start.shape), shape=start.shape)
    parameter.check(start.ravel(), "the start")
    parameter.start = start.ravel()
    return parameter


def with_range(name: str, low: Any, high: Any, **details: Any) -> Parameter:
    parameter = Parameter(name, np.atleast_1d(low), np.atleast_1d(high), **details)
    wrong = ~((parameter.low <= parameter.high) & (parameter.low < np.inf) & (parameter.high > -np.inf))
    if wrong.any():
        i = int(wrong.argmax())
        raise ValueError(
            f"The bounds of {parameter.label(i)} hold no number: low is {parameter.low[i]} and high is "
            f"{parameter.high[i]}. Give low <= high, with None for an open side."
        )
    return parameter


def _from_range(name: str, dimension: Real | Integer) -> Parameter:
    low = -np.inf if dimension.low is None else dimension.low
    high = np.inf if dimension.high is None else dimension.high
    if not (is_number(low) and is_number(high)):
        raise ValueError(f"The ends of {name} must be numbers or None; got {dimension!r}.")
    if not isinstance(dimension.log, bool | np.bool_):
        raise ValueError(
            f"The third argument for {name} is log, which must be True or False; got {dimension!r}. For "
            "steps, give range(low, high, step) or a list; for a start, x0."
        )
    discrete = isinstance(dimension, Integer)
    parameter = with_range(name, float(low), float(high), log=bool(dimension.log), discrete=discrete)
    if dimension.log and not 0 < low <= high < np.inf:
        raise ValueError(
            f"{name} has a log scale, so both ends must be above 0 and finite; got {dimension!r}."
        )
    ends = [end for end in (low, high) if abs(end) < np.inf]
    if discrete and any(end != int(end) or abs(end) > LARGEST_INTEGER for end in ends):
        raise ValueError(f"The ends of {name} must be whole numbers within 2**53; got {dimension!r}.")
    return parameter


def _from_choices(name: str, choices: Any, may_be_ordered: bool = False) -> Parameter:
    items = read_choices(name, choices)
    ordered = may_be_ordered and is_ladder(items)
    return with_range(name, 0.0, len(items) - 1.0, discrete=True, choices=items, ordered=ordered)


def _from_distribution(name: str, distribution: Any) -> Parameter:
    try:
        low, high = map(float, distribution.support())
    except TypeError as error:
        raise ValueError(
            f"space[{name!r}] must be a frozen distribution of one number, such as loguniform(0.001, 1)."
        ) from error
    if not low <= high:
        raise ValueError(f"The distribution of {name} has parameters that scipy.stats does not allow.")
    source = getattr(distribution, "dist", distribution)
    if hasattr(source, "xk"):  # rv_discrete(values=...) takes any numbers, with gaps between them.
        values = source.xk[source.pk > 0] + (distribution.support()[0] - source.xk[0])
        return _from_choices(name, values, may_be_ordered=True)
    family = getattr(source, "name", None)
    if family == "uniform":
        return with_range(name, low, high)
    if family == "randint":
        return with_range(name, low, high, discrete=True)
    # A shifted one is not uniform in the logarithm, which its median shows.
    logarithmic = family in ("loguniform", "reciprocal") and low > 0
    if logarithmic and np.isclose(distribution.median(), np.sqrt(low) * np.sqrt(high), atol=0):
        return with_range(name, low, high, log=True)
    if not hasattr(distribution, "pmf"):
        return with_range(name, low, high, distribution=distribution)
    if low != np.floor(low):
        raise ValueError(f"The distribution of {name} has values that are not whole numbers. List them.")
    return with_range(name, low, high, distribution=distribution, discrete=True)
