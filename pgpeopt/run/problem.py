"""What a run is about, and whether two runs are about the same."""

from __future__ import annotations

import enum
import functools
import hashlib
import inspect
import os
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from pgpeopt.evaluation.objective import Description
from pgpeopt.space.parameter import Parameter
from pgpeopt.space.spaces import Space

#: Longer arrays of bounds are compared by their hash.
MOST_SHOWN = 6
#: Quantiles of a distribution are compared to this many digits, as SciPy's last ones may change.
DIGITS = 9


class Traits(NamedTuple):
    """What a run knows of its objective, and keeps for when it goes on without one."""

    description: Description | None = None
    #: ``None`` where repeats must find out.
    noise: bool | None = None
    #: The most steps that an evaluation takes; 0 for an objective that counts none.
    max_cost: int = 0
    #: Whether the objective learns along the run.
    merges: bool = False


class Problem(NamedTuple):
    """The parameters, the direction and the kind of objective."""

    space: Space
    #: A loss is ``sign * score``.
    sign: float
    traits: Traits


def outline(problem: Problem) -> dict[str, str]:
    """What must stay the same along a run, as text that can be compared across processes.

    The start may change. A choice that is an object is compared by its name or type, and an estimator
    by its parameters too.
    """
    space = problem.space
    facts = {
        "direction": "minimize" if problem.sign > 0 else "maximize",
        "parameters": str([parameter.name for parameter in space.parameters]) if space.named else "a vector",
    }
    for parameter in space.parameters:
        facts |= {f"{label} of {parameter.name}": text for label, text in _facts(parameter).items()}
    return facts


def refuse_change(before: dict[str, str], now: dict[str, str], what: str) -> None:
    for label, text in before.items():
        if now.get(label, text) != text:
            raise ValueError(
                f"{what} cannot be continued: the {label} changed from {text} to {now[label]}. "
                "Undo that, or start a new run."
            )


def _facts(parameter: Parameter) -> dict[str, str]:
    kind = "a choice" if parameter.choices is not None else "whole" if parameter.discrete else "real"
    distribution = parameter.distribution
    return {
        "shape": str(tuple(map(int, parameter.shape or ()))),
        "kind": kind + " on a log scale" * bool(parameter.log),
        "choices": _text(parameter.choices),
        "bounds": f"({_numbers(parameter.low)}, {_numbers(parameter.high)})",
        "quartiles": ", ".join(f"{q:.{DIGITS}g}" for q in distribution.ppf([0.25, 0.5, 0.75]))
        if distribution
        else "none",
        "when=": _text(dict(parameter.when)),
    }


def _numbers(values: np.ndarray) -> str:
    values = np.asarray(values, dtype="<f8") + 0.0
    if (values == values[0]).all():
        return str(values.item(0))
    if len(values) <= MOST_SHOWN:
        return str(values.tolist())
    return f"numbers with the hash {hashlib.blake2b(values.tobytes(), digest_size=6).hexdigest()}"


def _text(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{_text(key)}: {_text(item)}" for key, item in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "[" + ", ".join(sorted(map(_text, value))) + "]"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(_text, value)) + "]"
    if isinstance(value, str | int | float | None):
        return repr(value)
    return _object_text(value)


def _object_text(value: Any) -> str:
    if isinstance(value, enum.Enum | os.PathLike):
        return str(value)
    if isinstance(value, functools.partial):
        return _text([value.func, value.args, value.keywords])
    name = getattr(value, "__name__", type(value).__name__)
    if not isinstance(value, BaseEstimator):
        return name
    # Defaults are left out, so that a release which adds a parameter changes nothing.
    defaults = {key: _text(each.default) for key, each in inspect.signature(type(value)).parameters.items()}
    given = {key: _text(each) for key, each in value.get_params(deep=False).items()}
    changed = ", ".join(f"{key}={text}" for key, text in given.items() if text != defaults.get(key))
    return f"{name}({changed})" if changed else name
