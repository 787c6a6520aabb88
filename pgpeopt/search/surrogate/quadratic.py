"""The least value of a quadratic model inside the domain."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from pgpeopt.space.domain import Domain


def trust_damping(slopes: np.ndarray, curvatures: np.ndarray, radius: float) -> float:
    """What to add to the ascending ``curvatures`` so that Newton's step is about ``radius`` long at most."""
    damping = (
        max(0.0, 0.5 * abs(slopes[0]) / radius - curvatures[0]) + 1e-12 * np.abs(curvatures).max() + 1e-300
    )
    for _ in range(12):
        step = slopes / (curvatures + damping)
        length = math.sqrt(step.dot(step))
        if not length > 1.05 * radius:
            break
        damping += (length / radius - 1) * length**2 / step.dot(step / (curvatures + damping))
    return damping


def least_point(domain: Domain, centre: np.ndarray, axes: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The point ``centre + u @ axes`` of the domain at which ``slopes @ u + u @ u / 2`` is least."""
    point = centre - slopes.dot(axes)
    if not domain.confined:
        return point
    size = math.sqrt(slopes.dot(slopes))
    if not 0 < size < math.inf or not np.isfinite(axes).all():
        return centre
    if domain.constraints is not None and not domain.constraints.allows(point):
        # In units of the free step, since the solver's tolerance is absolute.
        unit = slopes / size
        return domain.constraints.minimize(lambda u: (unit @ u + u @ u / 2, unit + u), centre, size * axes)
    point = _project(point, axes, domain.low, domain.high)
    if domain.discrete.any() and not domain.discrete.all():
        # The real numbers make up for the rounding of the others.
        rounded = domain.snap(point[None])[0]
        low, high = (np.where(domain.discrete, rounded, side) for side in (domain.low, domain.high))
        point = _project(point, axes, low, high)
    return point


def _project(point: np.ndarray, axes: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The point of the box that is nearest in the metric of ``axes``, by a primal-dual active set."""
    nearest = np.minimum(np.maximum(point, low), high)
    held = nearest != point
    covariance = axes.T.dot(axes)
    for _ in range(20):
        if not held.any():
            break
        _, _, forces, singular = lapack.dgesv(covariance[held][:, held], (nearest - point)[held])
        if singular:
            break
        moved = point + forces.dot(covariance[held])
        moved[held] = nearest[held]
        # A bound can push, and cannot pull.
        released = np.zeros_like(held)
        released[held] = (np.where(nearest[held] == low[held], forces, -forces) < 0) & (low < high)[held]
        nearest = np.minimum(np.maximum(moved, low), high)
        before, held = held, (held & ~released) | (nearest != moved)
        if (held == before).all():
            break
    return nearest
