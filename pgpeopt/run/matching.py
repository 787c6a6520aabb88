"""Which pending candidate a told one stands for."""

from __future__ import annotations

import bisect
from collections.abc import Iterator

import numpy as np

from pgpeopt.run.pending import Batch, Pending
from pgpeopt.space.choices import ABSOLUTE_ROUNDING, RELATIVE_ROUNDING
from pgpeopt.space.domain import Domain

#: The absolute allowance stays below this share of a parameter's scale, which may itself be tiny.
LARGEST_SHARE = 1e-3
#: Of candidates that rounding cannot tell apart, this many on either side are compared.
MOST_COMPARED = 32
#: Up to this many numbers, comparing bytes is quicker than comparing arrays.
MOST_AS_BYTES = 4096

Match = tuple[Batch, int]


class Matcher:
    """Keeps the pending rows sorted by one projection, so that those never told slow nothing down."""

    def __init__(self, pending: Pending, domain: Domain) -> None:
        self.pending, self.domain = pending, domain
        #: Projection, batch number and place. Closed candidates stay until they are the majority.
        self.entries: list[tuple[float, int, int]] = []
        self.last_entered = 0
        self.weights: np.ndarray | None = None

    def whole_batch(self, rows: np.ndarray) -> Batch | None:
        """The usual case, found quickly: these are exactly the last candidates asked for."""
        batch = next(reversed(self.pending.batches.values()), None)
        if batch is None or not batch.n_open == len(batch.rows) == len(rows):
            return None
        if rows.size <= MOST_AS_BYTES:
            return batch if batch.rows.tobytes() == rows.tobytes() else None
        return batch if np.array_equal(batch.rows, rows) else None

    def match(self, rows: np.ndarray) -> list[Match | None]:
        """For each row, the open candidate that it stands for, if any. Exact matches go first."""
        matches: list[Match | None] = [None] * len(rows)
        if not self.pending.count:
            return matches
        taken: set[tuple[int, int]] = set()
        with np.errstate(all="ignore"):
            self._enter_new_batches()
            marks = self._project(rows)
            for exact in (True, False):
                for i in [i for i, match in enumerate(matches) if match is None]:
                    if found := self._nearest(rows[i], marks[i], exact, taken):
                        taken.add(found)
                        matches[i] = (self.pending.batches[found[0]], found[1])
        return matches

    def _project(self, rows: np.ndarray) -> list[float]:
        if self.weights is None:
            # Uneven weights keep permutations of whole numbers apart.
            self.weights = (1.5 + np.cos(np.arange(self.domain.dim))) / self.domain.row_scale
        terms = np.ascontiguousarray(rows * self.weights)
        return np.where(np.isfinite(terms), terms, 0.0).sum(axis=1).tolist()

    def _enter_new_batches(self) -> None:
        batches = self.pending.batches
        if len(self.entries) > 2 * self.pending.count + MOST_COMPARED:
            self.entries = [entry for entry in self.entries if self._is_open(*entry[1:])]
        for number in reversed(batches):
            if number <= self.last_entered:
                break
            for place, mark in enumerate(self._project(batches[number].rows)):
                bisect.insort(self.entries, (mark, number, place))
        self.last_entered = max(self.last_entered, next(reversed(batches), 0))

    def _is_open(self, number: int, place: int) -> bool:
        return number in self.pending.batches and self.pending.batches[number].is_open(place)

    def _nearest(
        self, row: np.ndarray, mark: float, exact: bool, taken: set[tuple[int, int]]
    ) -> tuple[int, int] | None:
        if exact:
            for number, place in self._around(mark, 0.0, taken):
                other = self.pending.batches[number].rows[place]
                if ((other == row) | (np.isnan(other) & np.isnan(row))).all():
                    return number, place
            return None
        allowed = RELATIVE_ROUNDING * np.abs(row) + np.minimum(
            ABSOLUTE_ROUNDING, LARGEST_SHARE * self.domain.row_scale
        )
        reach = 2 * self._project(allowed[None])[0]
        if not (near := list(self._around(mark, reach, taken))):
            return None
        allowed[self.domain.discrete] = 0.25
        others = np.array([self.pending.batches[number].rows[place] for number, place in near])
        gaps = np.where(np.isnan(others) & np.isnan(row), 0, np.abs(others - row) / allowed).max(axis=1)
        gaps[np.isnan(gaps)] = np.inf
        return near[gaps.argmin()] if gaps.min() <= 1 else None

    def _around(self, mark: float, reach: float, taken: set[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Open candidates whose projection is within ``reach``; of equal ones, the newest first."""
        middle = bisect.bisect_right(self.entries, (mark, np.inf))
        for positions in (range(middle - 1, -1, -1), range(middle, len(self.entries))):
            n_found = 0
            for position in positions:
                other, number, place = self.entries[position]
                if abs(other - mark) > reach or (reach and n_found >= MOST_COMPARED):
                    break
                if (number, place) not in taken and self._is_open(number, place):
                    n_found += 1
                    yield number, place
