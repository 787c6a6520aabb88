"""The feasible region: pull candidates inside it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pgpeopt.space.anchor import find_anchor
from pgpeopt.space.inequalities import check_inequality, measure
from pgpeopt.space.spaces import Space

#: Newton steps to the nearest feasible point, for up to this many real parameters, each of which costs a
#: call. They aim this share of the violation inside, and take their slopes over this share of the scale.
N_PROJECTION_STEPS, MOST_PROJECTED, OVERSHOOT, SLOPE_STEP = 6, 50, 1e-4, 1e-7
#: Steps towards the boundary. Smooth constraints need about five; a jump needs one for each bit.
N_BOUNDARY_STEPS = 40
#: The pulls towards the anchor that are tried in turn, in lengths of the offset. Narrow corners need more.
TILTS = (0.0, 1.3, 5.0, 20.0, 100.0)
#: What stands for a constraint that gave NaN, and so cannot be said to hold.
UNDEFINED = 1e30


class Constraints:
    """The user's constraints on a space. They are taken to be cheap, and are called freely."""

    def __init__(self, given: list[Any], space: Space, vectorized: bool, rng: np.random.Generator) -> None:
        self.given, self.space, self.vectorized = given, space, vectorized
        for item in given:
            check_inequality(item, space)
        self.anchor = find_anchor(self, rng)

    def values(self, row: np.ndarray) -> np.ndarray:
        """All the inequalities' values: feasible where none is above 0."""
        parts = [np.ravel(measure(item, row, self.space, self.vectorized)) for item in self.given]
        values = np.concatenate(parts, dtype=float)
        return np.maximum(np.fmin(values, UNDEFINED), -UNDEFINED)

    def excess(self, row: np.ndarray) -> float:
        """The worst inequality's value."""
        return float(self.values(row).max(initial=-UNDEFINED))

    def at(self, point: np.ndarray) -> np.ndarray:
        """`values` at a point of the search."""
        return self.values(self.space.domain.to_rows(point[None])[0])

    def allows(self, point: np.ndarray) -> bool:
        return bool(self.at(point).max(initial=0) <= 0)

    def repair(self, points: np.ndarray) -> np.ndarray:
        """Feasible rows: an infeasible point moves to the nearest boundary, or else towards the anchor."""
        rows = self.space.domain.to_rows(points).copy()
        for point, row in zip(points, rows, strict=True):
            if (excess := self.excess(row)) > 0:
                nearest = self._project(point)
                row[:] = self._boundary(point, excess) if nearest is None else nearest
        return rows

    def _project(self, point: np.ndarray) -> np.ndarray | None:
        """The row of about the nearest feasible point, where the constraints have slopes to follow."""
        domain = self.space.domain
        point = np.clip(point, domain.low, domain.high)
        free = np.flatnonzero(~domain.discrete & (domain.extent > 0))
        values = self.at(point)
        aims = np.full(len(values), np.nan)
        for _ in range(N_PROJECTION_STEPS if len(free) <= MOST_PROJECTED else 0):
            aims = np.where(np.isnan(aims) & (values > 0), -OVERSHOOT * values, aims)
            held, slopes = ~np.isnan(aims), np.zeros((len(values), len(free)))
            for column, i in enumerate(free.tolist()):
                step = (
                    SLOPE_STEP if point[i] + SLOPE_STEP * domain.scale[i] <= domain.high[i] else -SLOPE_STEP
                )
                moved = point.copy()
                moved[i] += step * domain.scale[i]
                slopes[:, column] = (self.at(moved) - values) / step
            if not slopes[held].any():
                return None
            point[free] += (
                np.linalg.lstsq(slopes[held], (aims - values)[held], rcond=1e-8)[0] * domain.scale[free]
            )
            inside = np.clip(point, domain.low, domain.high)
            point, free, values = inside, free[inside[free] == point[free]], self.at(inside)
            if values.max() <= 0:
                return domain.to_rows(point[None])[0]
        return None

    def _boundary(self, point: np.ndarray, excess: float) -> np.ndarray:
        """Regula falsi (Illinois), which always holds a feasible end of its bracket."""
        domain = self.space.domain
        point = np.clip(point, domain.low, domain.high)
        best = domain.to_rows(self.anchor[None])[0]
        inner, outer, slack, last_inside = 0.0, 1.0, self.excess(best), None
        for step in range(N_BOUNDARY_STEPS if not domain.discrete.all() else N_BOUNDARY_STEPS // 4):
            secant = slack < 0 and step % 4 != 3 and not domain.discrete.all()
            share = inner + (outer - inner) * (slack / (slack - excess) if secant else 0.5)
            row = domain.to_rows((self.anchor + share * (point - self.anchor))[None])[0]
            value = self.excess(row)
            inside = value <= 0
            if inside:
                if secant and -value < 1e-14 * excess + 1e-300:
                    return row
                best, inner, slack, excess = row, share, value, excess * (0.5 if last_inside else 1)
            else:
                outer, excess, slack = share, value, slack * (0.5 if last_inside is False else 1)
            last_inside = inside
            if outer - inner < 1e-14:
                break
        return best

    def turn_inwards(self, point: np.ndarray, offsets: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Tilt tiny offsets from a feasible point towards the anchor, until twice each is feasible too."""
        inwards = self.anchor - point
        inwards = inwards / (np.linalg.norm(inwards / sigma) or 1.0)
        turned = offsets.copy()
        for offset, result in zip(offsets, turned, strict=True):
            pull = inwards * np.linalg.norm(offset / sigma)
            for share in TILTS:
                result[:] = offset + share * pull
                if self.allows(point + 2 * result):
                    break
        return turned

    def minimize(
        self,
        function: Callable[[np.ndarray], tuple[float, np.ndarray]],
        centre: np.ndarray,
        axes: np.ndarray,
        margin: float | np.ndarray = 0.0,
    ) -> np.ndarray:
        """The feasible ``centre + u @ axes`` with the least ``function(u)``, which gives its gradient too."""
        from scipy.optimize import minimize

        domain = self.space.domain

        def slack(u: np.ndarray) -> np.ndarray:
            point = centre + u @ axes
            inside = np.clip(point, domain.low, domain.high)
            return -self.at(inside) - margin

        def box(u: np.ndarray) -> np.ndarray:
            point = centre + u @ axes
            return np.concatenate([point - domain.low, domain.high - point])[finite]

        finite = np.isfinite(np.concatenate([domain.low, domain.high]))
        rules = [{"type": "ineq", "fun": slack}]
        if finite.any():
            rules.append({"type": "ineq", "fun": box, "jac": lambda _: np.vstack([axes.T, -axes.T])[finite]})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            options = {"maxiter": 30, "ftol": 1e-12}
            found = minimize(function, np.zeros(len(axes)), jac=True, constraints=rules, options=options).x
        return np.clip(centre + np.nan_to_num(found) @ axes, domain.low, domain.high)
