"""A line search by parabolas, one evaluation at a time."""

from __future__ import annotations

import bisect
import math

#: How far past the best step so far the next may go, and how far short of the shortest failure.
MOST_GROWTH = 10.0
FIRST_CUT, LATER_CUT = 0.01, 0.1
#: The evaluations after which any gain is accepted, and after which the search gives up.
PATIENCE, MOST_STEPS = 8, 12


class LineSearch:
    """Minimises along a line, given the loss and its slope at step 0."""

    def __init__(self, loss: float, slope: float, tolerance: float) -> None:
        self.slope, self.tolerance = slope, tolerance
        self.steps, self.losses = [0.0], [loss]
        self.best = 0

    def next_step(self, step: float, loss: float) -> float | None:
        """Take in one evaluation. ``None`` once the gain still to be had is below the tolerance."""
        steps, losses = self.steps, self.losses
        place = bisect.bisect(steps, step)
        steps.insert(place, step)
        losses.insert(place, loss)
        best = self.best = losses.index(min(losses))
        if best and losses[best + 1 : best + 2] == [losses[best]]:
            return None
        if best == 0 or len(steps) == 2:
            curvature = (losses[1] - losses[0] - self.slope * steps[1]) / steps[1] / steps[1]
            vertex = -self.slope / (2 * curvature) if curvature > 0 else math.inf
        else:
            middle = min(best, len(steps) - 2)
            (a, b, c), (fa, fb, fc) = steps[middle - 1 : middle + 2], losses[middle - 1 : middle + 2]
            secant = (fb - fa) / (b - a)
            curvature = ((fc - fb) / (c - b) - secant) / (c - a)
            vertex = 0.5 * (a + b) - secant / (2 * curvature) if curvature > 0 else math.inf
        if best == 0:
            cut = FIRST_CUT if len(steps) == 2 and loss < math.inf else LATER_CUT
            step = min(max(vertex, cut * steps[1]), 0.5 * steps[1])
        else:
            gap = vertex - steps[best]
            remaining = curvature * gap * gap if curvature > 0 else math.inf
            if not remaining > self.tolerance * (losses[0] - losses[best]) or len(steps) > PATIENCE:
                return None
            if curvature == math.inf:  # Against a wall of failures there is no parabola to follow.
                return None
            step = min(vertex, MOST_GROWTH * steps[best])
        return step if step > 0 and step not in steps and len(steps) <= MOST_STEPS else None
