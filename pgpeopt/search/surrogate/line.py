"""A line search by parabolas."""

from __future__ import annotations

import bisect
import math

#: How far past the best step so far the next may go, and how far short of the shortest failure.
MOST_GROWTH = 10.0
FIRST_CUT, LATER_CUT = 0.01, 0.1
#: The rounds after which any gain is accepted, and after which the search gives up.
PATIENCE, MOST_STEPS = 8, 12
#: A wall rises this many times as much as a parabola would.
WALL = 100.0
#: Where the loss falls on past the parabola's vertex, the next step is this many times the longest.
FALLING_GROWTH = 4.0


def parabola(places: list[float], losses: list[float]) -> tuple[float, float]:
    """The vertex and the leading coefficient through three points; with no minimum, the first is inf."""
    (a, b, c), (fa, fb, fc) = places, losses
    secant = (fb - fa) / (b - a)
    curvature = ((fc - fb) / (c - b) - secant) / (c - a)
    return (0.5 * (a + b) - secant / (2 * curvature) if curvature > 0 else math.inf), curvature


class LineSearch:
    """Minimises along a line, given the loss and its slope at step 0."""

    def __init__(self, loss: float, slope: float, tolerance: float) -> None:
        self.slope, self.tolerance = slope, tolerance
        self.steps, self.losses = [0.0], [loss]
        self.best = self.n_rounds = 0
        #: Whether the last round brought no gain.
        self.missed = False

    def add(self, steps: list[float], losses: list[float]) -> None:
        for step, loss in zip(steps, losses, strict=True):
            place = bisect.bisect(self.steps, step)
            self.steps.insert(place, step)
            self.losses.insert(place, loss)
        self.best = self.losses.index(min(self.losses))
        self.missed = self.steps[self.best] not in steps
        self.n_rounds += 1

    @property
    def walled(self) -> bool:
        """Whether the step after the best ran into a failure or a penalty, far steeper than a parabola."""
        best, steps, losses = self.best, self.steps, self.losses
        if not 0 < best < len(steps) - 1:
            return False
        ratio = steps[best + 1] / steps[best]
        return losses[best + 1] - losses[0] > WALL * ratio * ratio * (losses[0] - losses[best])

    def next_step(self) -> float | None:
        """``None`` once the gain still to be had is below the tolerance."""
        steps, losses, best = self.steps, self.losses, self.best
        if best and losses[best + 1 : best + 2] == [losses[best]]:
            return None
        if self.missed and best == len(steps) - 1 and self.n_rounds < PATIENCE:
            return FALLING_GROWTH * steps[best]
        if best == 0 or len(steps) == 2:
            curvature = (losses[1] - losses[0] - self.slope * steps[1]) / steps[1] / steps[1]
            vertex = -self.slope / (2 * curvature) if curvature > 0 else math.inf
        else:
            first = min(best, len(steps) - 2) - 1
            vertex, curvature = parabola(steps[first : first + 3], losses[first : first + 3])
        if best == 0:
            cut = FIRST_CUT if self.n_rounds == 1 and losses[1] < math.inf else LATER_CUT
            step = min(max(vertex, cut * steps[1]), 0.5 * steps[1])
        else:
            gap = vertex - steps[best]
            remaining = curvature * gap * gap if curvature > 0 else math.inf
            if not remaining > self.tolerance * (losses[0] - losses[best]) or self.n_rounds >= PATIENCE:
                return None
            if curvature == math.inf:  # Against a wall of failures there is no parabola to follow.
                return None
            step = min(vertex, MOST_GROWTH * steps[best])
        return step if step > 0 and step not in steps and self.n_rounds < MOST_STEPS else None
