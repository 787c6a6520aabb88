"""The loss along one parameter, and where to look next for its least value."""

from __future__ import annotations

import bisect
import math

from pgpeopt.search.surrogate.line import MOST_GROWTH, parabola

# The constants were tuned on BBOB's instances 1 to 5.
#: Where bounds do not give the range, it reaches this many sigmas to each side of the best place. Its ends
#: count as seen from the second number of sigmas away.
REACH, SLACK = 2.0, 0.25
#: The looks further afield that end the search if they find no new dip: with one dip in sight, and with more.
PATIENCE, RUGGED_PATIENCE = 8, 100
#: It ends after this many looks of any kind.
MOST_PLACES = 250
#: Gaps are judged by how easily they could hide a loss this share of the typical one below the best.
DEPTH = 0.01
#: A dip is settled once its next place lies within this many sigmas of its best one.
FINEST = 1e-11


class Profile:
    """Parabolas refine each dip that could be the deepest. Between dips, gaps are halved as in STEP.

    Losses are measured above the least. An infinite one is a wall.
    """

    def __init__(self, place: float, sigma: float, bounds: tuple[float, float], spanned: bool) -> None:
        self.sigma, self.bounds, self.spanned = sigma, bounds, spanned
        self.places, self.losses = [place], [0.0]
        #: The places, also as they were asked for: a log scale or a rig's rounding moves them a little.
        self.tried = [place]
        self.n_fruitless, self.rugged = 0, False
        #: The most promising place, and what it should gain.
        self.vertex, self.promise = place, 0.0
        self._choose()

    def add(self, asked: float, place: float, loss: float) -> None:
        """``place`` was evaluated where ``asked`` was wanted."""
        self.tried += [asked] if asked == place else [asked, place]
        self.n_fruitless += asked != self.vertex
        if place not in self.places:
            self._insert(place, loss)
        self._choose()

    def _insert(self, place: float, loss: float) -> None:
        index = bisect.bisect(self.places, place)
        self.places.insert(index, place)
        self.losses.insert(index, loss)
        if loss < 0:
            if 0.0 not in self.losses[max(index - 1, 0) : index + 2]:
                self.n_fruitless = 0  # A new dip, not the old one's next step.
            self.losses = [each - loss for each in self.losses]

    def _choose(self) -> None:
        places, losses, n = self.places, self.losses, len(self.places)
        self.promise = 0.0
        if n < 3:
            best = losses.index(0.0)
            step = self.sigma if n == 1 else places[best] - places[1 - best]
            for share in (1, -1, -0.5):
                self._consider(places[best], share * step, math.inf)
        elif n < MOST_PLACES:
            dips = [i for i in range(1, n - 1) if losses[i - 1] > losses[i] <= losses[i + 1]]
            self.rugged = len(dips) > 1
            for i in dips:
                self._refine(i)
            for end, inner in ((0, 1), (n - 1, n - 2)):
                if losses[end] == 0 < losses[inner]:
                    self._extend(end, places[end] - places[inner])

    def _extend(self, end: int, away: float) -> None:
        """The best place is the outermost, and lies ``away`` from the next."""
        first = min(end, len(self.places) - 3)
        vertex, curvature = parabola(self.places[first : first + 3], self.losses[first : first + 3])
        if 0 < curvature < math.inf:
            step = away * min((vertex - self.places[end]) / away, MOST_GROWTH)
            self._consider(self.places[end], step, curvature * step * step)
        else:
            self._consider(self.places[end], 2 * away, math.inf)

    def _refine(self, i: int) -> None:
        places, losses = self.places, self.losses
        for wall, other in ((i - 1, i + 1), (i + 1, i - 1)):
            if losses[wall] == math.inf:
                step = 0.5 * (places[wall] - places[i])
                gain = (losses[other] - losses[i]) * step / (places[i] - places[other])
                self._consider(places[i], step, gain - losses[i])
        # The nearest places follow a dip best, if their vertex lies within it.
        triples = range(max(i - 2, 0), min(i + 1, len(places) - 2))
        for first in (min(triples, key=lambda j: places[j + 2] - places[j]), i - 1):
            vertex, curvature = parabola(places[first : first + 3], losses[first : first + 3])
            if places[i - 1] < vertex < places[i + 1] and curvature < math.inf:
                step = vertex - places[i]
                return self._consider(places[i], step, curvature * step * step - losses[i])

    def _consider(self, start: float, step: float, promise: float) -> None:
        place = min(max(start + step, self.bounds[0]), self.bounds[1])
        if promise > self.promise and abs(step) > FINEST * self.sigma and place not in self.tried:
            self.vertex, self.promise = place, promise

    def gap(self) -> float | None:
        """The place where a deeper dip could most easily hide; ``None`` once it has looked enough."""
        places, (low, high) = self.places, self.bounds
        if (
            self.n_fruitless >= (RUGGED_PATIENCE if self.rugged else PATIENCE)
            or not 1 < len(places) < MOST_PLACES
        ):
            return None
        if not self.spanned:
            best, reach = places[self.losses.index(0.0)], REACH * self.sigma
            low, high = max(low, best - reach), min(high, best + reach)
        if places[0] > low + SLACK * self.sigma and low not in self.tried:
            return low
        if places[-1] < high - SLACK * self.sigma and high not in self.tried:
            return high
        finite = sorted(each for each in self.losses if each < math.inf)
        depth = DEPTH * finite[3 * len(finite) // 4] or 1.0
        # A parabola that reaches that depth between two places has the curvature 1 / ease^2.
        roots = [math.sqrt(each + depth) for each in self.losses]
        ease = [(places[i + 1] - places[i]) / (roots[i] + roots[i + 1]) for i in range(len(places) - 1)]
        i = ease.index(max(ease))
        place = 0.5 * (places[i] + places[i + 1])
        return None if place in self.tried else place
