"""From losses to weights, through ranks alone, and the learning rates that go with the weights."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

#: Correlations are decomposed again once their steps could have changed them by about this share.
STALENESS = 0.25


class Rates(NamedTuple):
    """The constants for one population size. The formulas are dd-CMA's (Akimoto and Hansen, 2020)."""

    #: The log-rank weights of the better half and of the worse half, best first. Each row sums to 1.
    weights: np.ndarray
    #: What the scales (row 0) and the correlations (row 1) take of those two: the rank-mu rate c_mu, and
    #: its negative share times the dimension.
    mixture: np.ndarray
    #: What each row's weights then sum to, for samples of typical length.
    scale_total: float
    correlation_total: float
    #: Three paths, for the step size, the scales and the correlations, from the old ones and a step.
    path_update: np.ndarray
    #: The share of its variance that the first path keeps.
    memory: float
    #: The rank-one rates c_1.
    scale_rate: float
    correlation_rate: float
    #: c_sigma / d_sigma.
    step_size_rate: float
    #: The updates that share one decomposition of the correlations.
    interval: int


def default_population(dim: int) -> int:
    """About 4 + 3 ln d, even."""
    return 2 * max(3, round(2 + 1.5 * math.log(dim)))


def log_rank_weights(size: int) -> np.ndarray:
    """ln((size + 1) / 2) - ln(rank): its positive part and its negative part, each scaled to sum to 1."""
    raw = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    weights = np.maximum([raw, -raw], 0)
    return weights / weights.sum(axis=1, keepdims=True)


@functools.lru_cache(maxsize=256)
def rates_for(size: int, dim: int) -> Rates:
    weights = log_rank_weights(size)
    parents, bad_parents = (1 / (weights**2).sum(axis=1)).tolist()

    # For the d scales, then for all d (d + 1) / 2 entries of a covariance.
    rank_one = 1 / (2 * (np.array([1, (dim + 1) / 2]) + 1) * (dim + 1) ** 0.75 + parents / 2)
    rank_mu = np.minimum((parents + 1 / parents - 2 + size / (2 * size + 10)) * rank_one, 1 - rank_one)
    negative = rank_mu * np.minimum(1 + rank_one / rank_mu, 1 + 2 * bad_parents / (parents + 2))

    fading = (parents + 2) / (dim + parents + 5)
    damping = 1 + fading + 2 * max(0.0, math.sqrt((parents - 1) / (dim + 1)) - 1)
    paths = np.array([fading, *np.sqrt(parents * rank_one) / 2])
    return Rates(
        weights,
        np.column_stack([rank_mu, -negative * dim]),
        float(rank_mu[0] - negative[0]),
        float(rank_mu[1] - negative[1]),
        np.column_stack([np.diag(1 - paths), np.sqrt(paths * (2 - paths))]),
        (1 - fading) ** 2,
        float(rank_one[0]),
        float(rank_one[1]),
        fading / damping,
        max(1, int(STALENESS * min(1.0, math.sqrt(10 / dim)) / (rank_one[1] + rank_mu[1]))),
    )


def weigh(losses: np.ndarray, by_rank: np.ndarray) -> np.ndarray:
    """Give each loss the column of ``by_rank`` for its rank. Ties share the mean of theirs."""
    if len(set(losses.tolist())) == len(losses):
        return by_rank.take(losses.argsort().argsort(), axis=1)
    _, group, sizes = np.unique(losses, return_inverse=True, return_counts=True)
    return (np.add.reduceat(by_rank, np.cumsum(sizes) - sizes, axis=1) / sizes).take(group, axis=1)
