"""From ranked samples to the natural gradient, through PGPE's estimators."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgpeopt.gradients import whitened_sums
from pgpeopt.search.ranks import Rates, weigh
from pgpeopt.search.sampling import LARGE

#: A sample that the distribution did not draw counts as at most this much longer than a typical one.
LONGEST_EXCESS = 2.0
_SUM_AND_DIFFERENCE = np.array([[1.0, 1.0], [1.0, -1.0]])


class Gradient(NamedTuple):
    """The natural gradient of the expected rank weight, in whitened coordinates."""

    mean: np.ndarray
    #: For the variances along the axes, times their learning rate.
    variances: np.ndarray
    #: The size that each coordinate of ``mean`` would have under random ranks.
    chance: float
    #: The samples, and for each its weight in the step of the correlations.
    samples: np.ndarray
    weights: np.ndarray


class Samples(NamedTuple):
    """A population in whitened coordinates."""

    #: One row for each sample; where ``mirrored``, one for each pair.
    rows: np.ndarray
    mirrored: bool

    def gradient(self, losses: np.ndarray, rates: Rates) -> Gradient:
        """Where ``mirrored``, the losses are those at ``+rows[0]``, ``-rows[0]``, ``+rows[1]``, and so on."""
        return (_mirrored if self.mirrored else _unpaired)(self.rows, weigh(losses, rates.weights), rates)


def _gradient(
    samples: np.ndarray, odd: np.ndarray, even: np.ndarray, chance: float, rates: Rates
) -> Gradient:
    """``odd`` weighs the samples for the mean. ``even`` has their good and bad weights, for the shape."""
    # A bad sample counts as one of typical length, so that no long one can drive a variance below 0.
    bad = even[1]
    bad /= np.matmul(samples[:, None], samples[:, :, None]).ravel() + 1e-6
    mixed, dim = rates.mixture.dot(even), samples.shape[1]
    if dim <= LARGE:
        mean, variances = whitened_sums(samples, odd, mixed[0], rates.scale_total)
    else:
        mean, variances = both = np.empty((2, dim))
        odd, scales = np.array([odd, mixed[0]], dtype=samples.dtype)
        for first in range(0, dim, LARGE):
            columns = slice(first, first + LARGE)
            both[:, columns] = whitened_sums(samples[:, columns], odd, scales, rates.scale_total)
    return Gradient(mean, variances, chance, samples, mixed[1])


def _mirrored(directions: np.ndarray, weights: np.ndarray, rates: Rates) -> Gradient:
    """The symmetric estimator: the mean's gradient from a pair's difference, and sigma's from its sum."""
    pairs = _SUM_AND_DIFFERENCE.dot(weights.reshape(-1, 2).T).reshape(4, -1)
    difference = pairs[2]
    return _gradient(directions, difference, pairs[:2], math.sqrt(difference.dot(difference)), rates)


def _unpaired(samples: np.ndarray, weights: np.ndarray, rates: Rates) -> Gradient:
    """The one-sided estimator, from any samples: some of a population, stale ones, or a user's own."""
    dim, good = samples.shape[1], weights[0]
    lengths = np.linalg.norm(samples, axis=1)
    longest = math.sqrt(dim) + LONGEST_EXCESS
    samples = samples * (longest / np.maximum(lengths, longest))[:, None]
    # Mirror images cancel here too. They are found by one projection, whose size they share.
    marks = samples @ np.cos(np.arange(dim))
    _, pairs = np.unique(np.abs(marks).astype(np.float32), return_inverse=True)
    net = np.bincount(pairs, good * np.sign(marks))
    return _gradient(samples, good, weights, math.sqrt(net.dot(net)), rates)
