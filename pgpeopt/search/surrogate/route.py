"""One scout's way to an optimum: a slope descent, and its detours."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task
from pgpeopt.search.convergence import negligible
from pgpeopt.search.surrogate.axes import AxisSearch
from pgpeopt.search.surrogate.region import RegionDescent
from pgpeopt.search.surrogate.slope import SlopeDescent
from pgpeopt.search.surrogate.trail import Trail
from pgpeopt.search.surrogate.walk import Walk

# The constants were tuned on BBOB's instances 1 to 5, and on smooth fits.
#: A trust region serves up to this many parameters. Past it, slopes take fewer evaluations on BBOB.
MOST_REGIONAL = 6
#: Detours set out after the first step; up to this many parameters, where slopes are cheap, after the second.
MOST_WITH_TWO_STEPS = 2
#: With fewer parameters than this, the two evaluations that test additivity wait until all else has ended.
LEAST_TESTED_EARLY = 5


class Route:
    """``walk`` is what is under way. The slope descent goes on from wherever a detour ends.

    Only the ``first`` route tests whether the parameters' effects add up.
    """

    def __init__(self, task: Task, start: np.ndarray, sigma: np.ndarray, budget: float, first: bool) -> None:
        self.task, self.sigma = task, sigma
        self.slope = SlopeDescent(task, start, sigma, budget)
        self.walk: Walk = self.slope
        #: Where it began, with the loss.
        self.origin = start, math.inf
        self.may_test = first and task.domain.constraints is None
        #: What a trust region would start from; ``None`` once there is to be none.
        self.trail = Trail() if self.slope.size <= MOST_REGIONAL else None

    @property
    def over(self) -> bool:
        return self.walk.stage == "over"

    def forgo_region(self) -> None:
        """A trust region offers one point at a time, which does not pay where others run beside it."""
        self.trail = None

    def advance(self, rival: float) -> None:
        """As `Walk.advance`."""
        slope, walk, n_steps = self.slope, self.walk, self.slope.n_steps
        if walk.stage == "probe":
            self.origin = walk.points[0], float(walk.losses[0])
        if self.trail is not None and walk.stage in ("line", "test"):
            self.trail.add(walk.points, walk.losses)
        walk.advance(rival)
        stepped, ended = slope.n_steps > n_steps, self.over
        if stepped and self.trail is not None:
            self.trail.add_step(slope)
        if ended and walk is not slope:
            self._return_from(walk, rival)
        if stepped or ended:
            self._take_detour()

    def _return_from(self, detour: Walk, rival: float) -> None:
        self.walk = self.slope
        if detour.n_steps:
            self.trail = None
            # With a far better rival, slopes need not finish what the detour has left.
            hopeless = negligible(detour.loss, rival) > negligible(detour.loss, detour.loss)
            self.slope.resume(detour.point, detour.loss, go_on=not hopeless)

    def _take_detour(self) -> None:
        """If one is due: the axes, or a trust region, either along the trail or where slopes have failed."""
        slope, trail = self.slope, self.trail
        due = slope.n_steps >= (2 if slope.size <= MOST_WITH_TWO_STEPS else 1)
        testable = self.may_test and np.count_nonzero(slope.point - self.origin[0]) > 1
        if testable and (self.over or (due and slope.size >= LEAST_TESTED_EARLY)):
            self.may_test = False
            self.walk = AxisSearch(self.task, self.sigma, self.origin, slope.point, slope.loss)
        elif trail is not None and (not slope.smooth if self.over else due) and slope.loss < math.inf:
            self.trail = None
            region = RegionDescent(slope, None if self.over else trail)
            if region.stage != "over":
                self.walk = region
