"""Checks of single settings, with messages that name the setting."""

from __future__ import annotations

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


def is_number(value: Any) -> bool:
    """Whether this is a real number, and not a flag."""
    return isinstance(value, Real) and not isinstance(value, bool)


def check_count(name: str, value: Any, minimum: int = 1, otherwise: str = "") -> int:
    """Return a whole number; ``1e6`` is one. ``otherwise`` lists what else the setting takes."""
    whole = is_number(value) and (isinstance(value, Integral) or float(value).is_integer())
    if not whole or value < minimum:
        other = f" or {otherwise}" if otherwise else ""
        raise ValueError(f"{name} must be a whole number of at least {minimum}{other}; got {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if not (is_number(value) and 0 < value < math.inf):
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def check_share(name: str, value: Any) -> float:
    if not (is_number(value) and 0 <= value <= 1):
        raise ValueError(f"{name} must be a number from 0 to 1; got {value!r}.")
    return float(value)


def check_rate(name: str, value: Any) -> float:
    if not (is_number(value) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be a finite number, 0 or more; got {value!r}.")
    return float(value)


def check_population(size: Any, paired: bool) -> int | None:
    """Return ``population_size``, or ``None`` for "auto"."""
    if isinstance(size, str) and size == "auto":
        return None
    population = check_count("population_size", size, 1 + paired, "'auto'")
    if paired and population % 2:
        raise ValueError(f"population_size must be even, as samples come in pairs; got {population}.")
    return population


def check_option(name: str, value: Any, *options: str | bool) -> None:
    if not (isinstance(value, str | int | np.bool_) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def make_generator(random_state: Any) -> np.random.Generator:
    """A generator of the run's own. One that the user hands in supplies only the seed."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        random_state = int.from_bytes(random_state.bytes(16), "little")
    elif random_state is not None:
        random_state = check_count("random_state", random_state, 0, "a NumPy Generator or RandomState")
    return np.random.Generator(np.random.SFC64(random_state))
