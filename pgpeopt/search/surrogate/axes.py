"""Where the parameters' effects add up, each is searched alone, and all over its range."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task
from pgpeopt.search.convergence import negligible
from pgpeopt.search.surrogate.profile import Profile
from pgpeopt.search.surrogate.walk import Walk

#: Two effects add up if their sum misses their joint effect by less than this share of the lesser, which
#: leaves room for a loss in single precision.
INTERACTION = 1e-5
#: Moves must gain together what they gained alone, within this share; the second is for the losses' rounding.
MISMATCH, ROUNDING = 0.3, 1e-13
#: Moves of one parameter at a time check nothing, so after this many the test is repeated.
MOST_UNCHECKED = 4
#: A parameter waits while it promises less than this share of what the most promising one does.
FOCUS = 1e-2
#: A loss is a penalty, and counts as a failure, if it rises by this many times all that has been gained.
PENALTY = 1e6


class AxisSearch(Walk):
    """Moves one parameter in each evaluation, then joins the moves that gained.

    To test that effects add up, it splits the way from an ``origin`` in two. It ends as soon as they do not.
    Its ``stage`` is "test", "apart" or "together".
    """

    def __init__(
        self, task: Task, sigma: np.ndarray, origin: tuple[np.ndarray, float], start: np.ndarray, loss: float
    ) -> None:
        super().__init__(start, loss)
        self.task, self.sigma, (self.origin, self.origin_loss) = task, sigma, origin
        self.profiles: dict[int, Profile] = {}
        #: The parameters that were last moved, with their places, and what the moves should gain together.
        self.moves: dict[int, float] = {}
        self.expected, self.n_unchecked = 0.0, 0
        #: The best of those moves alone, and its loss.
        self.fallback = start, loss
        self._split(task.rng.permutation(np.flatnonzero(self.origin != start))[::2])

    def advance(self, rival: float) -> None:
        if self.stage == "test":
            self._test()
        elif self.stage == "apart":
            self._join()
        else:
            gain = self.loss - self.losses.item()
            self._move(*min(self.fallback, (self.points[0], self.losses.item()), key=lambda pair: pair[1]))
            if abs(gain - self.expected) <= MISMATCH * self.expected + self._rounding():
                self._probe()
            else:
                self._end()

    def _rounding(self) -> float:
        return ROUNDING * len(self.point) * max(abs(self.origin_loss), abs(self.loss))

    def _split(self, part: np.ndarray | int) -> None:
        """Offer the two points that have only these parameters, or only the others, as at the origin."""
        chosen, self.n_unchecked = np.zeros(len(self.point), dtype=bool), 0
        chosen[part] = True
        self._offer("test", np.where([chosen, ~chosen], self.origin, self.point))

    def _test(self) -> None:
        domain, effects = self.task.domain, self.losses - self.loss
        allowed = INTERACTION * np.abs(effects).min() + (self._rounding() if self.profiles else 0.0)
        if not abs(self.origin_loss - self.loss - effects.sum()) < allowed:
            return self._end()
        if not self.profiles:
            spanned = domain.spanned_by(self.sigma).tolist()
            for i in np.flatnonzero(domain.low < domain.high).tolist():
                bounds = domain.low.item(i), domain.high.item(i)
                self.profiles[i] = Profile(self.point.item(i), self.sigma.item(i), bounds, spanned[i])
        self._probe()

    def _probe(self) -> None:
        """Refine the parameters that promise most. Look afield once none does, or any has two dips."""
        profiles = self.profiles
        most = max((each.promise for each in profiles.values() if each.promise < math.inf), default=0.0)
        least = max(negligible(self.loss, self.loss), FOCUS * most)
        places = {i: each.vertex for i, each in profiles.items() if each.promise > least}
        if not places or any(each.rugged for each in profiles.values()):
            gaps = {i: each.gap() for i, each in profiles.items() if i not in places}
            places |= {i: place for i, place in gaps.items() if place is not None}
        if not places:
            return self._end()
        self.moves = places
        points = np.tile(self.point, (len(places), 1))
        points[range(len(places)), list(places)] = list(places.values())
        self._offer("apart", points)

    def _join(self) -> None:
        changes, joined = self.losses - self.loss, self.point.copy()
        changes[changes > PENALTY * abs(self.origin_loss - self.loss)] = math.inf
        for (i, asked), point, change in zip(self.moves.items(), self.points, changes.tolist(), strict=True):
            self.profiles[i].add(asked, point.item(i), change)
            if change < 0:
                joined[i] = point[i]
        best, gaining = changes.argmin(), changes[changes < 0]
        self.fallback = self.points[best].copy(), float(self.losses[best])
        if len(gaining) > 1:
            self.expected = -float(gaining.sum())
            return self._offer("together", joined[None])
        if len(gaining):
            self._move(*self.fallback)
            self.n_unchecked += 1
            if self.n_unchecked >= MOST_UNCHECKED:
                return self._split(list(self.moves)[best])
        self._probe()
