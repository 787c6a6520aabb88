"""The kinds of parameter that users put in a ``space``.

They only store. They are checked when a run starts, where an error can name the parameter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class Dimension:
    """What all kinds share: the condition under which the parameter is active."""

    when: Mapping[str, Any] | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        ordered = sorted(fields(self), key=lambda item: item.name == "when")
        given = [item.name for item in ordered if getattr(self, item.name) is not item.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"


@dataclass(frozen=True, eq=False, repr=False)
class Real(Dimension):
    """A real number from ``low`` to ``high``, both included.

    Parameters
    ----------
    low, high : float or None
        ``None`` or an infinity leaves that side open.
    log : bool, default=False
        Search the order of magnitude. Both ends must be positive and finite.
    when : dict, optional
        The values of other parameters under which this one is active, such as
        ``{"kernel": ["rbf", "poly"]}``. An inactive parameter is left out of the call.
    """

    low: float | None
    high: float | None
    log: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Integer(Dimension):
    """A whole number from ``low`` to ``high``, both included. The parameters are those of `Real`."""

    low: int | None
    high: int | None
    log: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Categorical(Dimension):
    """One of several objects, in no order. The objective gets the very object.

    Parameters
    ----------
    choices : sequence
    when : dict, optional
        As for `Real`.
    """

    choices: Sequence[Any]


@dataclass(frozen=True, eq=False, repr=False)
class Array(Dimension):
    """An array of real numbers.

    Parameters
    ----------
    init : array of any shape
        Where the search starts.
    bounds : optional
        As an optimizer's ``bounds``.
    when : dict, optional
        As for `Real`.
    """

    init: ArrayLike
    bounds: Any = None


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(Dimension):
    """Gives a ``when`` to what has none of its own: a list or a distribution."""

    values: Any
