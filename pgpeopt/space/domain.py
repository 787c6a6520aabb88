"""The real vectors that a search moves in, and how they become rows of the user's numbers.

A *row* holds a candidate in the user's units, a choice as its index and an inactive parameter as NaN.
A *point* holds it as the search sees it: a logarithm on a log scale, a quantile for a distribution.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pgpeopt.space.parameter import LARGEST_INTEGER, Parameter

if TYPE_CHECKING:
    from pgpeopt.space.constraints import Constraints

#: A distribution is searched between this quantile and its mirror image, so that values stay finite.
TAIL = 1e-9
#: The default sigma: two of them reach from the centre of the bounds to their ends.
SIGMA_PER_RANGE = 0.25
#: Without bounds, a start is taken to be right to within about this share of its size.
SIGMA_PER_START = 0.5
#: Bounds that are more sigmas apart than this are only a fence.
MOST_SIGMAS = 16.0
#: A bound this far out, such as the largest float, stands for an open side.
FARTHEST = 1e100
#: Bounds this many times wider than a given start (or than 1) say nothing of the scale.
FENCE = 1e5
#: An entry of the start below this share of the largest, such as cos(pi / 2), is a rounded 0.
ROUNDING = 1e-15
#: Past this many entries they are taken to be of one kind, such as weights, and share one size.
MOST_OWN_SIZES = 30


class Condition(NamedTuple):
    """The ``columns`` are active only while column ``parent`` holds one of the ``values``."""

    columns: slice
    parent: int
    values: np.ndarray


class Domain:
    """Where a search may look.

    Attributes
    ----------
    dim : int
    start, scale : arrays of shape (dim,)
        The first point, and the standard deviations to search with when the user gives none.
    low, high : arrays of shape (dim,)
        The box, with infinite sides where it is open. Each whole number owns a cell of it.
    discrete, unordered : boolean arrays of shape (dim,)
        Which coordinates take separate values, and which of those are choices in no order.
    """

    def __init__(self, parameters: Sequence[Parameter], conditions: Sequence[Condition] = ()) -> None:
        def spread(values: list[Any]) -> np.ndarray:
            return np.repeat(values, [parameter.size for parameter in parameters])

        self.conditions = list(conditions)
        self.constraints: Constraints | None = None
        self.discrete = spread([p.discrete for p in parameters])
        self.unordered = spread([not p.ordered for p in parameters])
        self.dim = len(self.discrete)
        self.row_low = np.concatenate([p.low for p in parameters])
        self.row_high = np.concatenate([p.high for p in parameters])
        self._logs = np.flatnonzero(spread([p.log for p in parameters]))
        self._integers = np.flatnonzero(self.discrete)
        firsts = np.cumsum([0, *(p.size for p in parameters)])
        self._distributions = [
            (int(first), p.distribution)
            for first, p in zip(firsts, parameters, strict=False)
            if p.distribution
        ]
        #: Whether a point and its row are the same numbers.
        self.plain = not (len(self._logs) or len(self._integers) or self._distributions or conditions)

        self.low, self.high = self.row_low, self.row_high
        if not self.plain:
            self.low, self.high = self.row_low - 0.5 * self.discrete, self.row_high + 0.5 * self.discrete
            for side, quantile in ((self.low, TAIL), (self.high, 1 - TAIL)):
                side[self._logs] = np.log10(side[self._logs])
                side[[column for column, _ in self._distributions]] = quantile
        self.has_bounds = bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())
        self.closed = (self.low > -FARTHEST) & (self.high < FARTHEST)
        #: Infinite unless ``closed``.
        self.extent = np.subtract(self.high, self.low, out=np.full(self.dim, np.inf), where=self.closed)

        given = np.concatenate([np.full(p.size, np.nan) if p.start is None else p.start for p in parameters])
        self._start_row = np.where(np.isnan(given), self._to_numbers(self._inside()[None])[0], given)
        self.start = self._to_coordinates(self._start_row[None])[0]
        self.scale = self._default_scale(~np.isnan(given))
        #: The points of the least and of the greatest values.
        self.outermost = (
            self._to_coordinates(self._to_numbers(np.array([self.low, self.high])))
            if len(self._integers)
            else np.empty(0)
        )
        #: The size below which a difference between rows no longer matters much.
        self.row_scale = self.scale * self.units(self.start)
        self.row_scale[self._logs] = self.row_low[self._logs]

    @property
    def confined(self) -> bool:
        """Whether a point may be evaluated elsewhere than it was proposed."""
        return self.has_bounds or not self.plain or self.constraints is not None

    def _inside(self) -> np.ndarray:
        """The centre of the box; where it is open, 0 or a place clear of the one side."""
        with np.errstate(all="ignore"):
            above = np.where(self.low < 0, 0.0, self.low + np.maximum(1.0, 0.5 * self.low))
            below = np.where(self.high > 0, above, self.high - np.maximum(1.0, -0.5 * self.high))
            return np.clip(
                np.where(self.closed, 0.5 * self.low + 0.5 * self.high, below), self.low, self.high
            )

    def _default_scale(self, started: np.ndarray) -> np.ndarray:
        size = np.abs(self.start)
        size[size < ROUNDING * size.max()] = 0.0
        ranged = self.closed & ~(started & (self.extent / FENCE > np.maximum(size, 1.0)))
        if np.count_nonzero(~ranged) > MOST_OWN_SIZES:
            size = np.full(self.dim, np.sqrt(np.mean(size[~ranged] ** 2)))
        scale = np.where(size > 0, SIGMA_PER_START * size, 1.0)
        scale[self._integers] = np.maximum(scale[self._integers], 1.0)
        return np.where(ranged & (self.extent > 0), SIGMA_PER_RANGE * self.extent, scale)

    def _to_numbers(self, points: np.ndarray) -> np.ndarray:
        rows = np.minimum(np.maximum(points, self.low), self.high)
        if len(self._logs):
            rows[:, self._logs] = 10.0 ** rows[:, self._logs]
        for column, distribution in self._distributions:
            rows[:, column] = distribution.ppf(rows[:, column])
        if len(self._integers):
            whole = np.rint(rows[:, self._integers])
            rows[:, self._integers] = np.minimum(np.maximum(whole, -LARGEST_INTEGER), LARGEST_INTEGER) + 0.0
        return np.minimum(np.maximum(rows, self.row_low), self.row_high)

    def _to_coordinates(self, rows: np.ndarray) -> np.ndarray:
        points = rows.copy()
        if len(self._logs):
            points[:, self._logs] = np.log10(rows[:, self._logs])
        for column, distribution in self._distributions:
            points[:, column] = distribution.cdf(rows[:, column])
            if self.discrete[column]:
                points[:, column] -= 0.5 * distribution.pmf(rows[:, column])
        return points

    def to_rows(self, points: np.ndarray) -> np.ndarray:
        """The nearest candidates inside the box."""
        if self.plain and self.has_bounds:
            rows = np.maximum(points, self.low)
            return np.minimum(rows, self.high, out=rows)
        if self.plain:
            return points
        # A start such as 0.001 must not come back from its logarithm one bit off.
        return self.deactivate(np.where(points == self.start, self._start_row, self._to_numbers(points)))

    def deactivate(self, rows: np.ndarray) -> np.ndarray:
        """Blank the parameters whose conditions do not hold, in place. Parents come first."""
        for columns, parent, values in self.conditions:
            rows[~(rows[:, parent, None] == values).any(axis=1), columns] = np.nan
        return rows

    def to_points(self, rows: np.ndarray) -> np.ndarray:
        """The points of these rows. An inactive parameter stands at its start."""
        if self.plain:
            return rows
        return self._to_coordinates(
            np.where(np.isnan(rows), self._start_row, rows) if self.conditions else rows
        )

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The points that stand for the same candidates as these, constraints aside."""
        return self.to_points(self.to_rows(points))

    def repair(self, points: np.ndarray) -> np.ndarray:
        """The rows that are evaluated for these points: inside the box, and feasible."""
        return self.to_rows(points) if self.constraints is None else self.constraints.repair(points)

    def evaluated(self, points: np.ndarray) -> np.ndarray:
        """The points of the rows that are evaluated for these."""
        return self.to_points(self.repair(points))

    def spacing(self, point: np.ndarray) -> np.ndarray:
        """The width of the cell around each coordinate: 0 for a real number."""
        widths = self.discrete.astype(float)
        if len(self._logs) or self._distributions:
            row = self._to_numbers(point[None])[0]
            logs = self._logs[self.discrete[self._logs]]
            widths[logs] = np.log10((row[logs] + 0.5) / (row[logs] - 0.5))
            for column, distribution in self._distributions:
                widths[column] = distribution.pmf(row[column]) if self.discrete[column] else 0.0
        return widths

    def units(self, point: np.ndarray) -> np.ndarray:
        """How many of the user's units (decades on a log scale) one unit of each coordinate is."""
        units = np.ones(self.dim)
        for column, distribution in self._distributions:
            low, high = np.clip(point[column] + np.array([-0.25, 0.25]), 0.01, 0.99)
            units[column] = (distribution.ppf(high) - distribution.ppf(low)) / (high - low) or 1.0
        return units

    def draw(self, unit: np.ndarray) -> np.ndarray:
        """Spread points of the unit cube over the box; along an open side, two scales from the start."""
        low = np.where(self.closed, self.low, np.maximum(self.low, self.start - 2 * self.scale))
        high = np.where(self.closed, self.high, np.minimum(self.high, self.start + 2 * self.scale))
        return low * (1 - unit) + high * unit

    def spanned_by(self, sigma: np.ndarray) -> np.ndarray:
        """The coordinates whose whole range is meant to be searched, rather than the start's surroundings."""
        return self.extent / MOST_SIGMAS <= sigma

    def count(self) -> float:
        """The number of combinations of values, conditions and constraints aside; often infinite."""
        if not np.all(self.discrete | (self.row_low == self.row_high)):
            return math.inf
        return math.prod((self.row_high - self.row_low + 1).tolist())

    def all_rows(self) -> np.ndarray:
        """Every combination of values, where `count` is small."""
        rows = np.empty((int(self.count()), self.dim))
        index = np.arange(len(rows))
        for column, (low, high) in enumerate(zip(self.row_low, self.row_high, strict=True)):
            index, level = np.divmod(index, int(high - low) + 1)
            rows[:, column] = low + level
        return self.deactivate(rows)
