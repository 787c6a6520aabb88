"""From ranked samples to the natural gradient, through PGPE's estimators."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgpeopt import gradients
from pgpeopt.search.ranks import Rates, weigh
from pgpeopt.search.sampling import LARGE

#: A sample that the distribution did not draw counts as at most this much longer than a typical one.
LONGEST_EXCESS = 2.0
_BOTH = np.ones(2)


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


def _shape_weights(
    weights: np.ndarray, samples: np.ndarray, rates: Rates
) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights for the scales and for the correlations, and how far the first are off their usual sum."""
    # A bad sample counts as one of typical length, so that no long one can drive a variance below 0.
    weights[1] /= np.einsum("ij,ij->i", samples, samples) + 1e-6
    mixed = rates.mixture.dot(weights)
    return mixed[0], mixed[1], sum(mixed[0].tolist()) - rates.scale_total


def _mirrored(directions: np.ndarray, weights: np.ndarray, rates: Rates) -> Gradient:
    n = len(directions)
    totals, difference = weights.reshape(2, n, 2).dot(_BOTH), weights[0, ::2] - weights[0, 1::2]
    scales, correlations, excess = _shape_weights(totals, directions, rates)
    # The estimator reads the mean's gradient from a pair's difference and sigma's from its sum, so one
    # call serves both sets of weights.
    plus, minus, dim = n * (scales + difference), n * (scales - difference), directions.shape[1]
    if dim <= LARGE:
        mean, variances = gradients.symmetric(directions, plus, minus, 1.0)
    else:
        mean, variances = both = np.empty((2, dim))
        for first in range(0, dim, LARGE):
            columns = slice(first, first + LARGE)
            both[:, columns] = gradients.symmetric(directions[:, columns], plus, minus, 1.0)
    variances += excess
    return Gradient(mean, variances, math.sqrt(difference.dot(difference)), directions, correlations)


def _unpaired(samples: np.ndarray, weights: np.ndarray, rates: Rates) -> Gradient:
    """From any samples: some of a population, stale ones, or a user's own."""
    (n, dim), good = samples.shape, weights[0]
    lengths = np.linalg.norm(samples, axis=1)
    longest = math.sqrt(dim) + LONGEST_EXCESS
    samples = samples * (longest / np.maximum(lengths, longest))[:, None]
    scales, correlations, excess = _shape_weights(weights, samples, rates)
    mean, _ = gradients.one_sided(samples, n * good, 1.0)
    _, variances = gradients.one_sided(samples, n * scales, 1.0)
    # Mirror images cancel here too. They are found by one projection, whose size they share.
    marks = samples @ np.cos(np.arange(dim))
    _, pairs = np.unique(np.abs(marks).astype(np.float32), return_inverse=True)
    net = np.bincount(pairs, good * np.sign(marks))
    return Gradient(mean, variances + excess, math.sqrt(net.dot(net)), samples, correlations)
