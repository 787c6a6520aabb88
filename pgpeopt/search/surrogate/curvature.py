"""A BFGS model of the curvature, whose first guess can be revised, and which a measurement can replace."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

#: Directions not yet explored get at least the step that would gain this share of the last gain, and at
#: most this many times the softest curvature seen. Tuned on BBOB's instances 1 to 5.
UNEXPLORED_GAIN, MOST_BOLDNESS = 0.1, 1e6
#: The model's eigenvalues stay above this share of the largest.
LEAST_EIGENVALUE = 1e-15
#: Measured curvatures count as at least this share of the largest, and promise up to this many recent gains.
LEAST_MEASURED, MOST_PROMISE = 1e-8, 10.0


class Curvature:
    """The inverse Hessian is ``learnt + guess * unexplored``: BFGS is linear in its first matrix."""

    def __init__(self, size: int) -> None:
        self.learnt, self.unexplored = np.zeros((size, size)), np.eye(size)
        #: The greatest inverse curvature along any step so far; 0 before the first.
        self.softness = 0.0
        #: The inverse Hessian, its eigenvalues, and its eigenvectors as rows.
        self.inverse, self.values, self.axes = np.eye(size), np.ones(size), np.eye(size)

    def learn(self, step: np.ndarray, change: np.ndarray) -> None:
        """The gradient changed by ``change`` over ``step``."""
        curvature = float(step.dot(change))
        if not curvature > 0:
            return
        unit = step / curvature
        for matrix, new in ((self.learnt, curvature), (self.unexplored, 0.0)):
            # (I - s y^T / s.y) M (I - y s^T / s.y), plus s s^T / s.y for what is learnt.
            image = matrix.dot(change)
            half = np.outer(unit, 0.5 * (change.dot(image) + new) * unit - image)
            matrix += half
            matrix += half.T
        self.softness = max(self.softness, float(step.dot(unit)))

    def replace(self, directions: np.ndarray, hessian: np.ndarray, gradient: np.ndarray, gain: float) -> bool:
        """Take on a ``hessian`` that was measured in units of ``directions``. Returns whether it is usable.

        Only across the slope is it made convex by absolute values. Along the slope, the curvature depends on
        how the loss is scaled, and a step may promise only a few times ``gain``.
        """
        slopes = directions.dot(gradient)
        if not (np.isfinite(hessian).all() and np.isfinite(slopes).all() and slopes.any()):
            return False
        basis = np.linalg.qr(slopes[:, None], mode="complete")[0].T
        hessian, directions = basis.dot(hessian).dot(basis.T), basis.dot(directions)
        values, vectors = np.linalg.eigh(hessian[1:, 1:])
        if not values.any():
            return False
        scaled = (
            vectors.T / np.sqrt(np.maximum(np.abs(values), LEAST_MEASURED * np.abs(values).max()))[:, None]
        )
        across, coupling = scaled.dot(directions[1:]), scaled.dot(hessian[0, 1:])
        along = max(abs(hessian[0, 0] - coupling.dot(coupling)), slopes.dot(slopes) / (MOST_PROMISE * gain))
        root = np.vstack([(directions[0] - coupling.dot(across)) / math.sqrt(along), across])
        self.learnt, self.unexplored = root.T.dot(root), np.zeros_like(hessian)
        return True

    def revise(self, gradient: np.ndarray, gain: float, length: float) -> bool:
        """Choose the guess: from the last ``gain``, or before any curvature for a step of this ``length``.

        Returns whether that worked. If not, as after an overflow, the last model stays.
        """
        steepness = math.hypot(*gradient.tolist())
        if not self.softness:
            if not 0 < length / steepness < math.inf:
                return False
            self.values = np.full(len(gradient), length / steepness)
            self.inverse = np.diag(self.values)
            return True
        share = max(float((gradient / steepness).dot(self.unexplored).dot(gradient / steepness)), 1e-300)
        bold = min(UNEXPLORED_GAIN * gain / steepness / steepness / share, MOST_BOLDNESS * self.softness)
        inverse = self.learnt + max(self.softness, bold) * self.unexplored
        if not np.isfinite(inverse).all():
            return False
        values, vectors, _ = lapack.dsyevd(inverse)
        if not values[-1] > 0:
            return False
        self.inverse, self.axes = inverse, vectors.T
        self.values = np.maximum(values, LEAST_EIGENVALUE * values[-1])
        return True

    def root(self) -> np.ndarray:
        """Rows along which the model is a unit sphere."""
        return self.axes * np.sqrt(self.values)[:, None]

    def bend(self, offsets: np.ndarray) -> np.ndarray:
        """What the curvature adds to the loss at each offset."""
        return 0.5 * (offsets.dot(self.axes.T) ** 2).dot(1 / self.values)

    def directions(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's axes among the ``chosen`` coordinates, and its softness along each."""
        values, vectors, _ = lapack.dsyevd(self.inverse[np.ix_(chosen, chosen)])
        return vectors.T, np.abs(values)
