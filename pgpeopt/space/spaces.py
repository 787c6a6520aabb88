"""Candidates as users see them (arrays or dicts), to rows of numbers and back."""

from __future__ import annotations

import functools
import graphlib
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgpeopt.space.bounds import read_array
from pgpeopt.space.choices import find_choice
from pgpeopt.space.domain import Condition, Domain
from pgpeopt.space.parameter import Parameter


class Space(ABC):
    """The parameters, in the order of their columns, and the `Domain` that they span."""

    named: bool

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = list(parameters)
        ends = np.cumsum([p.size for p in parameters]).tolist()
        self.columns = {p.name: slice(end - p.size, end) for p, end in zip(parameters, ends, strict=True)}
        self.domain = Domain(parameters, self._conditions())

    def _conditions(self) -> list[Condition]:
        by_name = {p.name: p for p in self.parameters}
        try:
            order = list(graphlib.TopologicalSorter({p.name: p.when for p in self.parameters}).static_order())
        except graphlib.CycleError as error:
            raise ValueError(f"The when= conditions form a circle: {' -> '.join(error.args[1])}.") from None
        conditions = []
        for child in (by_name[name] for name in order if name in by_name):
            for name, allowed in child.when.items():
                if name not in by_name or not by_name[name].discrete:
                    raise ValueError(
                        f"when= of {child.name} names {name!r}, which is no Integer or choice of the space."
                    )
                values = _listed(allowed, by_name[name])
                if not len(values):
                    raise ValueError(f"when= of {child.name} lists no value of {name!r}: it is never active.")
                numbers = [by_name[name].to_numbers(value) for value in values]
                for number in numbers:
                    by_name[name].check(number, f"when= of {child.name}")
                conditions.append(
                    Condition(self.columns[child.name], self.columns[name].start, np.ravel(numbers))
                )
        return conditions

    @abstractmethod
    def candidates(self, rows: np.ndarray) -> Any:
        """New objects for the user to keep or change: an array of candidates, or a list of dicts."""

    def view(self, rows: np.ndarray) -> Any:
        """`candidates` for reading only, which may spare a copy."""
        return self.candidates(rows)

    @abstractmethod
    def rows(self, candidates: Any) -> np.ndarray:
        """The reverse of `candidates`, perhaps a view. Checks the form, and leaves the values to `check`."""

    @abstractmethod
    def unpack(self, numbers: np.ndarray) -> Any:
        """One number for each column, laid out like a candidate."""

    def check(self, rows: np.ndarray, what: str) -> None:
        """Raise unless every row lies in the space."""
        domain = self.domain
        active = ~np.isnan(domain.deactivate(np.nan_to_num(rows)))
        nearest = np.where(domain.discrete, np.rint(rows), rows).clip(domain.row_low, domain.row_high)
        # All rows at once; only the wrong one is gone through, for its message.
        wrong = (active & ((nearest != rows) | np.isinf(rows))).any(axis=1)
        for row, flags in zip(rows[wrong], active[wrong], strict=True):
            for parameter in self.parameters:
                columns = self.columns[parameter.name]
                if flags[columns.start]:
                    parameter.check(row[columns], what)

    def read_scale(self, name: str, sigma: Any) -> np.ndarray:
        """Standard deviations in the user's units, as the search needs them. ``None`` is the default."""
        domain = self.domain
        if sigma is None:
            return domain.scale
        units = domain.units(domain.start)
        if isinstance(sigma, Mapping):
            given = domain.scale * units
            for key, value in sigma.items():
                if key not in self.columns:
                    raise ValueError(f"{name} names {key!r}; the parameters are {list(self.columns)}.")
                given[self.columns[key]] = self._spread(name, value, len(given[self.columns[key]]))
        elif self.named and np.shape(sigma) == (len(self.parameters),):
            given = np.repeat(read_array(name, sigma), [p.size for p in self.parameters])
        else:
            given = self._spread(name, sigma, domain.dim)
        if not np.all((given > 0) & np.isfinite(given)):
            raise ValueError(f"{name} must be positive and finite; got {reprlib.repr(sigma)}.")
        return np.where(domain.unordered, domain.scale, given / units)

    @staticmethod
    def _spread(name: str, value: Any, size: int) -> np.ndarray:
        numbers = read_array(name, value).ravel()
        if len(numbers) not in (1, size):
            raise ValueError(
                f"{name} must be one number, or one for each of {size} parameters; got {len(numbers)}."
            )
        return np.broadcast_to(numbers, size)

    def history_columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """A ``param_<name>`` column for each entry. Inactive ones are NaN."""
        columns = {}
        for parameter, labels in zip(self.parameters, self._labels, strict=True):
            for label, numbers in zip(labels, rows[:, self.columns[parameter.name]].T, strict=True):
                if parameter.choices is not None:
                    table = np.fromiter([*parameter.choices, np.nan], dtype=object)
                    numbers = table[np.nan_to_num(numbers, nan=-1).astype(int)]
                elif parameter.discrete and not parameter.when:
                    numbers = numbers.astype(np.int64)
                columns[label] = numbers
        return columns

    @functools.cached_property
    def _labels(self) -> list[list[str]]:
        return [[f"param_{p.label(entry)}" for entry in range(p.size)] for p in self.parameters]


def _listed(allowed: Any, parent: Parameter) -> Any:
    """The values of a condition. One value may stand alone, also a tuple that is itself a choice."""
    if isinstance(allowed, tuple) and parent.choices and find_choice(parent.choices, allowed) is not None:
        return [allowed]
    return allowed if isinstance(allowed, list | tuple | set | range | np.ndarray) else [allowed]


class VectorSpace(Space):
    """One array, which the objective gets as its argument."""

    named = False

    def __init__(self, parameter: Parameter) -> None:
        super().__init__([parameter])
        self.shape = parameter.shape or ()

    def candidates(self, rows: np.ndarray) -> np.ndarray:
        return self.view(rows).copy()

    def view(self, rows: np.ndarray) -> np.ndarray:
        return rows if len(self.shape) == 1 else rows.reshape(len(rows), *self.shape)

    def rows(self, candidates: Any) -> np.ndarray:
        as_asked = type(candidates) is np.ndarray and candidates.dtype == np.float64
        array = candidates if as_asked else read_array("candidates", candidates)
        if array.shape != (0,) and (not array.ndim or array.shape[1:] != self.shape):
            raise ValueError(
                f"candidates must have shape {('n', *self.shape)}, as from ask(); got {array.shape}. "
                "Put a single candidate in a list."
            )
        return array.reshape(len(array), self.domain.dim)

    def unpack(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.reshape(self.shape).copy()


class NamedSpace(Space):
    """Named parameters, which the objective gets as keywords."""

    named = True

    def candidates(self, rows: np.ndarray) -> list[dict[str, Any]]:
        layout = [(p.name, p.to_object, self.columns[p.name]) for p in self.parameters]
        return [
            {name: convert(row[columns]) for name, convert, columns in layout if not blank[columns.start]}
            for row, blank in zip(rows, np.isnan(rows).tolist(), strict=True)
        ]

    def rows(self, candidates: Any) -> np.ndarray:
        if not isinstance(candidates, Sequence | np.ndarray) or not all(
            isinstance(c, Mapping) for c in candidates
        ):
            raise ValueError(
                f"candidates must be a list of dicts, as from ask(); got {reprlib.repr(candidates)}. "
                "Put a single candidate in a list; for a DataFrame, use its to_dict('records')."
            )
        rows = np.full((len(candidates), self.domain.dim), np.nan)
        for row, candidate in zip(rows, candidates, strict=True):
            if unknown := candidate.keys() - self.columns.keys():
                raise ValueError(
                    f"A candidate has {sorted(unknown)}; the parameters are {list(self.columns)}."
                )
            unread = {}
            for parameter, (name, columns) in zip(self.parameters, self.columns.items(), strict=True):
                try:
                    if name not in candidate:
                        raise ValueError(f"A candidate lacks {name!r}: {reprlib.repr(candidate)}.")
                    value = candidate[name]
                    if type(value) in (float, int) and parameter.shape is None and parameter.choices is None:
                        row[columns.start] = value  # As from ask, and ten times quicker than the general way.
                    else:
                        row[columns] = parameter.to_numbers(value)
                except ValueError as error:
                    unread[columns.start] = error
            # Whatever stands for an inactive parameter is ignored: a table has NaN or None there.
            for column, problem in unread.items():
                if self._active(row, column):
                    raise problem
        return self.domain.deactivate(rows)

    def _active(self, row: np.ndarray, column: int) -> bool:
        return all(
            row[parent] in values and self._active(row, parent)
            for columns, parent, values in self.domain.conditions
            if columns.start == column
        )

    def unpack(self, numbers: np.ndarray) -> dict[str, Any]:
        parts = ((p, numbers[self.columns[p.name]]) for p in self.parameters)
        return {p.name: float(part[0]) if p.shape is None else part.reshape(p.shape) for p, part in parts}
