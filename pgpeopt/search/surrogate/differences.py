"""Tiny perturbations of a point, and the slope and the curvature that their losses show.

These are PGPE's estimators as sigma goes to 0: with orthogonal samples and the loss at the mean for a
baseline, the one-sided estimate is a forward difference and the symmetric one a central difference.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from pgpeopt.search.surrogate.curvature import Curvature
from pgpeopt.space.domain import Domain

#: The first perturbation, in sigmas. Later ones lie within these factors of it, and are this share of
#: the length along which the model changes by the last gain. Central differences take longer ones.
PERTURBATION, PERTURBATION_RANGE, PERTURBATION_SHARE, CENTRAL_FACTOR = 1e-7, (0.01, 100.0), 1e-3, 30.0
#: Second differences are to be this share of the loss, well clear of its rounding, within these lengths.
BEND_SHARE, BEND_LENGTHS = 1e-9, (1e-6, 1e-2)


class Differences:
    """Perturbs along the axes of a `Curvature`, so that stiff directions spoil no others.

    Slopes and curvatures are in units of ``sigma``, over the parameters that are ``free`` to move.
    """

    def __init__(self, domain: Domain, sigma: np.ndarray, free: np.ndarray, curvature: Curvature) -> None:
        self.domain, self.sigma, self.free, self.curvature = domain, sigma, free, curvature
        self.central = False

    def widen(self, offsets: np.ndarray) -> np.ndarray:
        """From units of sigma over the free parameters to the domain's own."""
        if len(self.free) == self.domain.dim:
            return offsets * self.sigma
        wide = np.zeros((len(offsets), self.domain.dim))
        wide[:, self.free] = offsets * self.sigma[self.free]
        return wide

    def narrow(self, offsets: np.ndarray) -> np.ndarray:
        """The inverse of `widen`."""
        return (offsets / self.sigma)[..., self.free]

    def for_slope(self, point: np.ndarray, gain: float) -> np.ndarray:
        """The points that show the slope at ``point``, where the last step has gained ``gain``."""
        domain, curvature, size = self.domain, self.curvature, len(self.free)
        first = max(PERTURBATION, 1e-12 * float(np.abs(self.narrow(point)).max()))
        first *= CENTRAL_FACTOR if self.central else 1.0
        below, above = self.narrow(point - domain.low), self.narrow(domain.high - point)
        clear = np.minimum(below, above) > 2 * PERTURBATION_RANGE[1] * first
        basis, softness = curvature.axes, curvature.values
        if not clear.all():
            # Beside a bound, a parameter moves alone and inwards.
            basis, softness = np.diag(np.where(below > above, -1.0, 1.0)), curvature.inverse.diagonal().copy()
            if clear.any():
                basis[np.ix_(clear, clear)], softness[clear] = curvature.directions(clear)
        lengths = np.full(size, first)
        if curvature.softness:
            wanted = PERTURBATION_SHARE * np.sqrt(np.abs(softness) * gain)
            lengths = np.minimum(
                np.maximum(wanted, first * PERTURBATION_RANGE[0]), first * PERTURBATION_RANGE[1]
            )
        offsets = self.widen(basis * lengths[:, None])
        if domain.constraints is not None:
            offsets = domain.constraints.turn_inwards(point, offsets, self.sigma)
        if self.central:
            offsets = np.vstack([offsets, -offsets if domain.constraints is None else 2 * offsets])
            offsets[size:][~clear] = 2 * offsets[:size][~clear]
        return point + offsets

    def slope(self, offsets: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """The gradient, from the changes of the loss at one or two offsets along each direction."""
        size, offsets = len(self.free), self.narrow(offsets)
        if len(offsets) > size:
            # The second point of each direction cancels the curvature, on whichever side it lies.
            share = (offsets[:size] ** 2).sum(axis=1) / (offsets[size:] ** 2).sum(axis=1)
            offsets, changes = (
                offsets[:size] - share[:, None] * offsets[size:],
                changes[:size] - share * changes[size:],
            )
        elif self.curvature.softness:
            changes = changes - self.curvature.bend(offsets)
        _, _, gradient, singular = lapack.dgesv(offsets, changes)
        return gradient * math.nan if singular else gradient

    def for_curvature(self, point: np.ndarray, size: float) -> np.ndarray | None:
        """Mirrored pairs, then the sum of each two directions; ``size`` is that of the loss.

        ``None`` where the domain leaves no room for them, or rounding would swamp them.
        """
        lengths = np.sqrt(BEND_SHARE * size * self.curvature.values)
        if lengths.min() > BEND_LENGTHS[1]:
            return None
        offsets = self.widen(self.curvature.axes * np.clip(lengths, *BEND_LENGTHS)[:, None])
        domain, farthest = self.domain, point + np.vstack([2 * offsets, -2 * offsets])
        inside = ((domain.low <= farthest) & (farthest <= domain.high)).all()
        if not (inside and np.array_equal(domain.repair(farthest), domain.to_rows(farthest))):
            return None
        rows, columns = np.triu_indices(len(offsets), 1)
        return point + np.vstack([offsets, -offsets, offsets[rows] + offsets[columns]])

    def bends(self, changes: np.ndarray) -> np.ndarray:
        """The Hessian, in units of the directions, from the changes of the loss at those points."""
        size = len(self.free)
        plus, minus, both = np.split(changes, [size, 2 * size])
        rows, columns = np.triu_indices(size, 1)
        hessian = np.diag(plus + minus)
        hessian[rows, columns] = hessian[columns, rows] = both - plus[rows] - plus[columns]
        return hessian
