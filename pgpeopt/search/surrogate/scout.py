"""Hands out the points of a `SlopeDescent`, whose results may come late or never."""

from __future__ import annotations

import numpy as np

from pgpeopt.search.base import Told
from pgpeopt.search.surrogate.slope import SlopeDescent

#: A point is asked for again once this many rounds of later results have overtaken it,
PATIENCE = 3
#: and the descent is given up when that has happened this often for one step.
MOST_REPEATS = 2


class Scout:
    """One slope descent, and which of its points are out. Tags count up from ``first_tag``."""

    def __init__(self, descent: SlopeDescent, first_tag: int) -> None:
        self.descent, self.next_tag = descent, first_tag
        self._begin_step()

    def _begin_step(self) -> None:
        self.queue = list(range(len(self.descent.points)))
        #: The place among the descent's points for each tag that is out.
        self.out: dict[int, int] = {}
        self.overtaken = self.n_repeats = 0
        self.widest = 1

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to ``n`` points."""
        places, self.queue = self.queue[:n], self.queue[n:]
        tags = np.arange(self.next_tag, self.next_tag + len(places))
        self.out.update(zip(tags.tolist(), places, strict=True))
        self.next_tag += len(places)
        return self.descent.points[places], tags

    def learn(self, told: Told, rival: float) -> None:
        descent = self.descent
        for point, loss, tag in zip(told.points, told.losses.tolist(), told.tags.tolist(), strict=True):
            if (place := self.out.pop(tag, None)) is not None:
                descent.points[place], descent.losses[place] = point, loss
        if not (self.out or self.queue):
            descent.advance(rival)
            self._begin_step()

    def overtake(self, n: int, width: int) -> None:
        """``n`` other results have come in."""
        if self.queue:
            return
        self.overtaken += n
        self.widest = max(self.widest, n, width)
        if self.overtaken > PATIENCE * self.widest:
            self.queue, self.out = list(self.out.values()), {}
            self.overtaken, self.n_repeats = 0, self.n_repeats + 1
            if self.n_repeats > MOST_REPEATS:
                self.descent.outcome, self.queue = "rough", []
