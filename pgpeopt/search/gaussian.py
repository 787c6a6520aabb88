"""The search distribution, and the natural-gradient step that moves it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pgpeopt import gradients
from pgpeopt.search.ranks import Rates, weigh

#: The correlations' eigenvalues stay above this share of the largest, where floats still resolve them.
LEAST_EIGENVALUE = 1e-14
#: One decomposition may shrink a direction's variance by at most this share.
MOST_SHRINKING = 0.75
#: A sample that this distribution did not draw counts as at most this much longer than a typical one.
LONGEST_EXCESS = 2.0


class Gradient(NamedTuple):
    """The natural gradient of the expected rank weight, in whitened coordinates."""

    mean: np.ndarray
    #: For the variances along the axes, times their learning rate.
    variances: np.ndarray
    #: Of ``mean``, what it would be for random ranks, per coordinate.
    chance: float
    #: The samples, and for each its weight in the step of the correlations.
    samples: np.ndarray
    weights: np.ndarray


def _sample_weights(losses: np.ndarray, squared_lengths: np.ndarray, dim: int, rates: Rates) -> np.ndarray:
    weights = weigh(losses, rates.weights)
    # A bad sample counts as one of typical length, so that no long one can drive a variance below 0.
    np.multiply(weights, dim / squared_lengths, out=weights, where=weights < 0)
    return weights


def mirrored_gradient(directions: np.ndarray, losses: np.ndarray, rates: Rates) -> Gradient:
    """From complete pairs: ``losses`` are those at ``+directions[0]``, ``-directions[0]``, and so on."""
    n, dim = directions.shape
    weights = _sample_weights(losses, np.einsum("ij,ij->i", directions, directions).repeat(2), dim, rates)
    correction = sum(weights[1].tolist()) - rates.scale_total
    plus, minus = weights[:, ::2], weights[:, 1::2]
    difference, total = plus[0] - minus[0], plus + minus
    # The estimator reads the mean's gradient from a pair's difference and sigma's from its sum, so one
    # call serves both sets of weights.
    mean, variances = gradients.symmetric(
        directions, n * (total[1] + difference), n * (total[1] - difference), 1.0
    )
    return Gradient(mean, variances + correction, math.sqrt(difference.dot(difference)), directions, total[2])


def unpaired_gradient(samples: np.ndarray, losses: np.ndarray, rates: Rates) -> Gradient:
    """From any whitened samples: some of a population, stale ones, or a user's own."""
    n, dim = samples.shape
    lengths = np.sqrt(np.einsum("ij,ij->i", samples, samples)) + 1e-150
    longest = math.sqrt(dim) + LONGEST_EXCESS
    samples = samples * np.minimum(1.0, longest / lengths)[:, None]
    weights = _sample_weights(losses, np.clip(lengths, 1e-3, longest) ** 2, dim, rates)
    correction = sum(weights[1].tolist()) - rates.scale_total
    mean, _ = gradients.one_sided(samples, n * weights[0], 1.0)
    _, variances = gradients.one_sided(samples, n * weights[1], 1.0)
    # Mirror images cancel here too. They are found by one projection, whose size they share.
    marks = samples @ np.cos(np.arange(dim))
    _, pairs = np.unique(np.abs(marks).astype(np.float32), return_inverse=True)
    net = np.bincount(pairs, weights[0] * np.sign(marks))
    return Gradient(mean, variances + correction, math.sqrt(net.dot(net)), samples, weights[2])


class Samples(NamedTuple):
    """A population in whitened coordinates."""

    #: One row for each sample; where ``mirrored``, one for each pair.
    rows: np.ndarray
    mirrored: bool

    def gradient(self, losses: np.ndarray, rates: Rates) -> Gradient:
        return (mirrored_gradient if self.mirrored else unpaired_gradient)(self.rows, losses, rates)


class Gaussian:
    """``mean + step_size * scales * (root @ z)``, with ``root`` the square root of a correlation matrix."""

    def __init__(self, mean: np.ndarray, scales: np.ndarray, full: bool) -> None:
        self.dim = len(mean)
        self.mean, self.scales = mean.copy(), scales.copy()
        self.step_size = 1.0
        self.sigma = self.scales.copy()
        self.full = full and self.dim > 1
        size = self.dim if self.full else 0
        self.root, self.inverse_root = np.eye(size), np.eye(size)
        #: The steps of the correlations since they were last decomposed, and their number.
        self.change, self.n_changes = np.zeros((size, size)), 0
        #: What those steps take off the identity.
        self.shrinking = 0.0
        #: The square root of the correlations' condition number.
        self.elongation = 1.0
        #: Fading sums of the mean's whitened steps: for the step size, the scales and the correlations.
        self.paths = np.zeros((3, self.dim))
        #: The variance that the first path would have by now under random ranks.
        self.path_variance = 0.0
        #: The last whitened step, and what it was multiplied by as it entered the paths.
        self.last_step, self.last_gain = np.zeros(self.dim), np.zeros((3, 1))

    def color(self, whitened: np.ndarray) -> np.ndarray:
        """Offsets from the mean."""
        return (whitened.dot(self.root) if self.full else whitened) * self.sigma

    def mirror(self, directions: np.ndarray, out: np.ndarray) -> None:
        """Write the points at plus and minus each direction, in turn."""
        plus, minus = out[::2], out[1::2]
        np.multiply(directions.dot(self.root) if self.full else directions, self.sigma, out=plus)
        np.subtract(self.mean, plus, out=minus)
        plus += self.mean

    def whiten(self, offsets: np.ndarray) -> np.ndarray:
        scaled = offsets / self.sigma
        return scaled.dot(self.inverse_root) if self.full else scaled

    def rescale(self, factor: float) -> None:
        self.step_size *= factor
        self.sigma = self.step_size * self.scales

    def set_sigma(self, sigma: np.ndarray) -> None:
        self.sigma, self.scales = sigma, sigma / self.step_size

    def step(self, gradient: Gradient, rates: Rates) -> None:
        """One update of the mean, the scales, the correlations and the step size."""
        self.mean = self.mean + self.color(gradient.mean)
        paths = self.paths
        paths *= rates.path_decay
        # Mirrored pairs cancel, so a step is judged against what chance gives with the same weights.
        if gradient.chance > 1e-12:
            self.last_step, self.last_gain = gradient.mean, rates.path_gain / gradient.chance
            paths += self.last_gain * gradient.mean
        decay = rates.path_decay.item(0) ** 2
        self.path_variance = decay * self.path_variance + 1 - decay

        # The scales slow down as the correlations grow strong, which they would otherwise upset.
        change = gradient.variances + rates.scale_rate * (paths[1] * paths[1] - self.path_variance)
        self.scales *= np.exp(change * (0.5 / max(1.0, self.elongation - 1)))
        if self.full:
            self.change += correlation_step(gradient) + rates.correlation_rate * (
                paths[2, :, None] * paths[2]
            )
            self.shrinking += rates.correlation_total + rates.correlation_rate * self.path_variance
            self.n_changes += 1
            if self.n_changes >= rates.interval:
                self._decompose()
        self.rescale(step_size_factor(paths[0], self.path_variance, rates))

    def hold_back(self, mean: np.ndarray) -> None:
        """The last step may only go as far as ``mean``. The rest leaves the paths, or sigma would grow."""
        pull = self.whiten(mean - self.mean)
        if (squared := pull.dot(pull)) > 0:
            self.paths += self.last_gain * (pull * min(1.0, max(0.0, -self.last_step.dot(pull) / squared)))
        self.mean = mean

    def _decompose(self) -> None:
        change = self.change
        change.flat[:: self.dim + 1] -= self.shrinking
        if np.vdot(change, change) > MOST_SHRINKING**2:
            least = lapack.dsyev(change, compute_v=0)[0][0]
            change *= MOST_SHRINKING / max(MOST_SHRINKING, -least)
        change.flat[:: self.dim + 1] += 1
        self.reshape(change)
        self.change, self.n_changes, self.shrinking = np.zeros_like(change), 0, 0.0

    def reshape(self, covariance: np.ndarray) -> None:
        """Take on a covariance that is given in whitened coordinates."""
        if not self.full:
            self.set_sigma(self.sigma * np.sqrt(covariance.diagonal()))
            return
        matrix = self.root.dot(covariance).dot(self.root)
        deviations = np.sqrt(matrix.diagonal())
        values, vectors, _ = lapack.dsyevd(matrix / (deviations * deviations[:, None]))
        lengths = np.sqrt(np.maximum(values, LEAST_EIGENVALUE * values[-1]))
        self.root, self.inverse_root = (vectors * lengths).dot(vectors.T), (vectors / lengths).dot(vectors.T)
        self.elongation = float(lengths[-1] / lengths[0])
        self.scales *= deviations
        self.sigma = self.step_size * self.scales


def correlation_step(gradient: Gradient) -> np.ndarray:
    """The weighted sum of z z^T."""
    return (gradient.samples.T * gradient.weights).dot(gradient.samples)


def step_size_factor(path: np.ndarray, variance: float, rates: Rates) -> float:
    """Cumulative step-size adaptation: grow where the path is longer than chance makes it."""
    dim = len(path)
    expected = math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim * dim))
    return math.exp(
        min(1.0, rates.step_size_rate * (math.sqrt(path.dot(path)) / expected - math.sqrt(variance)))
    )
