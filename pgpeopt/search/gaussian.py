"""The search distribution, and the natural-gradient step that moves it."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from pgpeopt.search.ranks import Rates
from pgpeopt.search.samples import Gradient
from pgpeopt.search.sampling import LARGE

#: The correlations' eigenvalues stay above this share of the largest, where floats still resolve them.
LEAST_EIGENVALUE = 1e-14
#: One decomposition may shrink a direction's variance by at most this share.
MOST_SHRINKING = 0.75


class Gaussian:
    """``mean + sigma * (root @ z)``, with ``root`` the square root of a correlation matrix, if ``full``."""

    def __init__(self, mean: np.ndarray, sigma: np.ndarray, full: bool) -> None:
        self.dim = len(mean)
        self.mean, self.sigma = mean.copy(), sigma.copy()
        #: The factor that all of sigma has been scaled by.
        self.step_size = 1.0
        self.full = full and self.dim > 1
        size = self.dim if self.full else 0
        self.root, self.inverse_root = np.eye(size), np.eye(size)
        #: The square root of the correlations' condition number.
        self.elongation = 1.0
        #: The steps of the correlations since they were last decomposed: vectors, the weights of their
        #: outer products, and what they take off the identity.
        self.vectors: list[np.ndarray] = []
        self.weights: list[float] = []
        self.shrinking = 0.0
        #: Fading sums of the mean's whitened steps, for the step size, the scales and the correlations;
        #: then the last step, in units of what chance gives.
        self.paths = np.zeros((4, self.dim))
        #: The variance that a path would have by now under random ranks.
        self.path_variance = 0.0
        #: What a whitened step was last multiplied by as it entered the paths.
        self.chance, self.path_update = math.inf, np.zeros((3, 4))

    def color(self, whitened: np.ndarray) -> np.ndarray:
        """Offsets from the mean."""
        return (whitened.dot(self.root) if self.full else whitened) * self.sigma

    def whiten(self, offsets: np.ndarray) -> np.ndarray:
        scaled = offsets / self.sigma
        return scaled.dot(self.inverse_root) if self.full else scaled

    def mirror(self, directions: np.ndarray) -> np.ndarray:
        """The points at plus and minus each direction, in turn."""
        points = np.empty((2 * len(directions), self.dim))
        if self.dim > LARGE:
            for direction, pair in zip(directions, points.reshape(-1, 2, self.dim), strict=True):
                self._reflect(self.color(direction), *pair)
        else:
            self._reflect(self.color(directions), points[::2], points[1::2])
        return points

    def _reflect(self, offsets: np.ndarray, plus: np.ndarray, minus: np.ndarray) -> None:
        np.add(self.mean, offsets, plus)
        np.subtract(self.mean, offsets, minus)

    def rescale(self, factor: float) -> None:
        self.step_size *= factor
        self.sigma = self.sigma * factor

    def step(self, gradient: Gradient, rates: Rates) -> None:
        """One update of the mean, the scales, the correlations and the step size."""
        self.mean = self.mean + self.color(gradient.mean)
        # Mirrored pairs cancel, so a step is judged against what chance gives with the same weights.
        self.chance, self.path_update = (
            gradient.chance if gradient.chance > 1e-12 else math.inf,
            rates.path_update,
        )
        np.divide(gradient.mean, self.chance, self.paths[3])
        paths = self.paths[:3] = rates.path_update.dot(self.paths)
        self.path_variance += (1 - rates.memory) * (1 - self.path_variance)

        # The scales slow down as the correlations grow strong, which they would otherwise upset.
        pace = 0.5 / max(1.0, self.elongation - 1)
        growth = step_size_change(paths[0], self.path_variance, rates)
        change = paths[1] * paths[1]
        change *= rates.scale_rate
        change += gradient.variances
        change *= pace
        change += growth - pace * rates.scale_rate * self.path_variance
        self.sigma = self.sigma * np.exp(change, change)
        self.step_size *= math.exp(growth)
        if self.full:
            self.vectors += gradient.samples, paths[2:]
            self.weights += *gradient.weights.tolist(), rates.correlation_rate
            self.shrinking += rates.correlation_total + rates.correlation_rate * self.path_variance
            if len(self.vectors) >= 2 * rates.interval:
                self._decompose()

    def hold_back(self, mean: np.ndarray) -> None:
        """The last step may only go as far as ``mean``. The rest leaves the paths, or sigma would grow."""
        pull = mean - self.mean
        if not np.count_nonzero(pull):
            return
        pull = self.whiten(pull) / self.chance
        if (squared := pull.dot(pull)) > 0:
            share = min(1.0, max(0.0, -self.paths[3].dot(pull) / squared))
            self.paths[:3] += self.path_update[:, 3:] * (share * pull)
        self.mean = mean

    def _decompose(self) -> None:
        change = outer_sum(np.concatenate(self.vectors), np.array(self.weights), self.shrinking)
        if np.vdot(change, change) > MOST_SHRINKING**2:
            change *= MOST_SHRINKING / max(MOST_SHRINKING, -lapack.dsyev(change, compute_v=0)[0][0])
        change.ravel()[:: self.dim + 1] += 1
        self.reshape(change)
        self.vectors, self.weights, self.shrinking = [], [], 0.0

    def reshape(self, covariance: np.ndarray) -> None:
        """Take on a covariance that is given in whitened coordinates."""
        matrix = self.root.dot(covariance).dot(self.root) if self.full else covariance
        deviations = np.sqrt(matrix.diagonal())
        self.sigma = self.sigma * deviations
        if self.full:
            values, vectors, _ = lapack.dsyevd(matrix / (deviations * deviations[:, None]))
            lengths = np.sqrt(np.maximum(values, LEAST_EIGENVALUE * values[-1]))
            self.root, self.inverse_root = (
                (vectors * lengths).dot(vectors.T),
                (vectors / lengths).dot(vectors.T),
            )
            self.elongation = float(lengths[-1] / lengths[0])


def outer_sum(vectors: np.ndarray, weights: np.ndarray, total: float) -> np.ndarray:
    """The step of a full covariance: the weighted sum of z z^T, less ``total`` times the identity."""
    change = (vectors.T * weights).dot(vectors)
    change.ravel()[:: len(change) + 1] -= total
    return change


def step_size_change(path: np.ndarray, variance: float, rates: Rates) -> float:
    """Cumulative step-size adaptation, as a logarithm: grow where the path is longer than by chance."""
    dim = len(path)
    expected = math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim * dim))
    return min(1.0, rates.step_size_rate * (math.sqrt(path.dot(path)) / expected - math.sqrt(variance)))
