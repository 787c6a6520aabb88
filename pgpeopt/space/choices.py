"""Lists of choices: read them, and find which of them a told value stands for."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pgpeopt.checks import is_number

#: Each choice is held as an object and compared in turn, so longer lists are refused.
MOST_CHOICES = 1_000_000
#: A told number may have been through float32, or a JSON writer that keeps ten decimals.
RELATIVE_ROUNDING, ABSOLUTE_ROUNDING = 2.0**-23, 1e-10
SEQUENCES = tuple | list | np.ndarray


def read_choices(name: str, choices: Any) -> list[Any]:
    """The choices, each once: a copy could not be told from its original, and would be paid for twice."""
    if isinstance(choices, str) or not isinstance(choices, Sequence | np.ndarray):
        raise ValueError(
            f"The choices for {name} must be a list, whose order is repeatable; got {choices!r}."
        )
    if not len(choices):
        raise ValueError(f"{name} has no choices. Give at least one.")
    if len(choices) > MOST_CHOICES:
        raise ValueError(f"{name} has over {MOST_CHOICES:,} choices. Give a Real or an Integer instead.")
    # Plain Python values, except for times, which tolist may turn into integers.
    if isinstance(choices, np.ndarray) and choices.ndim == 1 and choices.dtype.kind not in "mM":
        choices = choices.tolist()
    distinct: dict[Hashable, Any] = {}
    for choice in choices:
        distinct.setdefault(_key(choice), choice)
    return list(distinct.values())


def is_ladder(choices: list[Any]) -> bool:
    """Numbers listed in order, such as [8, 16, 32], are likely to score like their neighbours."""
    if len(choices) < 3 or not all(map(is_number, choices)):
        return False
    return choices in (sorted(choices), sorted(choices, reverse=True))


def find_choice(choices: list[Any], value: Any) -> int | None:
    """From strict to loose, so that True and 1 stay apart and a tuple survives a JSON file."""
    for index, choice in enumerate(choices):
        if choice is value:
            return index
    keys = list(map(_key, choices))
    if (key := _key(value)) in keys:
        return keys.index(key)
    gaps = [_gap(choice, value) for choice in choices]
    return gaps.index(min(gaps)) if min(gaps) <= 1 else None


def index_of_choice(name: str, choices: list[Any], value: Any) -> int:
    index = find_choice(choices, value)
    if index is None:
        raise ValueError(f"{value!r} is not among the choices for {name}: {reprlib.repr(choices)}.")
    return index


def _key(value: Any) -> Any:
    """Equal for plain data of the same types and values. Any other object equals only itself."""
    if isinstance(value, np.ndarray):
        return np.ndarray, _key(value.tolist())
    if isinstance(value, tuple | list):
        return type(value), tuple(map(_key, value))
    if isinstance(value, dict):
        return dict, frozenset(map(_key, value.items()))
    if isinstance(value, np.generic):
        value = value.item()
    return (type(value), repr(value)) if isinstance(value, str | int | float | None) else id(value)


def _gap(choice: Any, value: Any) -> float:
    """How far a value is from a choice: 0 if equal, and at most 1 if rounding explains it."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if is_number(choice) and is_number(value):
        choice, value = float(choice), float(value)
        if choice == value or (math.isnan(choice) and math.isnan(value)):
            return 0.0
        gap = abs(choice - value) / (RELATIVE_ROUNDING * abs(choice) + ABSOLUTE_ROUNDING)
        return math.inf if math.isnan(gap) else gap
    if isinstance(choice, dict) and isinstance(value, dict):
        # JSON turns keys into strings.
        choice, value = ({str(key): item for key, item in each.items()} for each in (choice, value))
        same = choice.keys() == value.keys()
        return _gap(list(choice.values()), [value[key] for key in choice]) if same else math.inf
    if isinstance(choice, SEQUENCES) and isinstance(value, SEQUENCES):
        return max(map(_gap, choice, value), default=0.0) if len(choice) == len(value) else math.inf
    if isinstance(choice, SEQUENCES) or isinstance(value, SEQUENCES):
        return math.inf
    equal = choice == value
    if not (isinstance(equal, bool | np.bool_) and equal):
        return math.inf
    # A flag equals 0 or 1, but a number that is listed too comes first.
    return float(is_number(choice) != is_number(value))
