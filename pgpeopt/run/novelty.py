"""Without noise, no point is paid for twice."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from pgpeopt.space.anchor import wander
from pgpeopt.space.domain import Domain

#: Spaces up to this size are listed in full once the search finds nothing new; larger ones are sampled.
MOST_LISTED = 200_000
#: A sampled space counts as exhausted after this many known rows in a row.
MOST_MISSES = 20_000
#: A step of the walk calls the constraints once, and a repaired draw about ten times.
STEPS_PER_DRAW = 10


class Novelty:
    """The losses of the candidates that could come up again; NaN for those that are still out."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.size = domain.count()
        self.losses: dict[bytes, float] = {}
        self.exhausted = False
        #: Random real numbers coincide only where rounding, bounds or constraints move them.
        self.needed = domain.confined
        self.first_ends = {domain.low.item(0), domain.high.item(0)}
        self._unlisted: np.ndarray | None = None

    def keys(self, rows: np.ndarray) -> dict[int, bytes]:
        """The keys of the rows that are worth remembering, by position."""
        domain = self.domain
        if not domain.plain or domain.constraints is not None:
            return {i: row_key(row) for i, row in enumerate(rows)}
        # One column rules out nearly every batch.
        if self.first_ends.isdisjoint(rows[:, 0].tolist()):
            return {}
        corners = ((rows == domain.low) | (rows == domain.high)).all(axis=1)
        return {i: row_key(rows[i]) for i in corners.nonzero()[0].tolist()}

    def claim(self, rows: np.ndarray) -> dict[int, float]:
        """Mark new rows as out, and return the losses of the others by position."""
        known = {}
        for i, key in self.keys(rows).items():
            if key in self.losses:
                known[i] = self.losses[key]
            else:
                self.losses[key] = math.nan
        self.exhausted |= len(self.losses) >= self.size
        return known

    def settle(self, rows: np.ndarray, losses: np.ndarray) -> None:
        for i, key in self.keys(rows).items():
            self.losses[key] = float(losses[i])
        self.exhausted |= len(self.losses) >= self.size

    def release(self, rows: np.ndarray) -> None:
        """These will not be scored, so they may be asked for again."""
        for key in self.keys(rows).values():
            if math.isnan(self.losses.get(key, 0.0)):
                del self.losses[key]
                self.exhausted, self._unlisted = False, None

    def unseen(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Claim up to ``n`` new, feasible rows at random."""
        found: list[np.ndarray] = []
        offers, misses = self._listed(rng) if self.size <= MOST_LISTED else self._drawn(rng), 0
        for rows in offers:
            misses += 1
            if not self.claim(rows):
                found.append(rows[0])
                misses = 0
            if len(found) == n or (self.size > MOST_LISTED and misses >= MOST_MISSES):
                break
        self.exhausted |= len(found) < n
        return np.reshape(found, (len(found), self.domain.dim))

    def _listed(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The feasible rows that have not been offered yet."""
        constraints = self.domain.constraints
        if self._unlisted is None:
            self._unlisted = rng.permutation(self.domain.all_rows())
        while len(self._unlisted):
            rows, self._unlisted = self._unlisted[:1], self._unlisted[1:]
            if constraints is None or constraints.excess(rows[0]) <= 0:
                yield rows

    def _drawn(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Feasible rows without end. Repaired draws land on the boundary, so a walk covers the inside."""
        domain, constraints = self.domain, self.domain.constraints
        walk = wander(constraints, constraints.anchor, rng) if constraints else iter(())
        while True:
            yield domain.repair(domain.draw(rng.random((1, domain.dim))))
            for point in itertools.islice(walk, STEPS_PER_DRAW):
                yield domain.to_rows(point[None])


def row_key(row: np.ndarray) -> bytes:
    """A few bytes that stand for a row of any length."""
    # Adding 0 turns -0.0 into 0.0.
    return hashlib.blake2b((row + 0.0).tobytes(), digest_size=12).digest()
