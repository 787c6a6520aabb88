"""From losses to weights, through ranks alone, and the learning rates that go with the weights."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np


class Rates(NamedTuple):
    """The constants for one population size. The formulas are dd-CMA's (Akimoto and Hansen, 2020)."""

    #: By rank, best first. Row 0 moves the mean and sums to 1; rows 1 and 2 adapt the scales and the
    #: correlations, are negative for the worse half, and include their learning rates.
    weights: np.ndarray
    #: The sums of rows 1 and 2.
    scale_total: float
    correlation_total: float
    #: The effective number of parents, mu_eff.
    parents: float
    #: Of the paths for the step size, the scales and the correlations: what is kept, and what enters.
    path_decay: np.ndarray
    path_gain: np.ndarray
    #: The rank-one rates c_1 for the scales and the correlations.
    scale_rate: float
    correlation_rate: float
    #: c_sigma / d_sigma.
    step_size_rate: float
    #: The updates that share one decomposition of the correlations.
    interval: int


def default_population(dim: int) -> int:
    """About 4 + 3 ln d, even."""
    return 2 * max(3, round(2 + 1.5 * math.log(dim)))


@functools.lru_cache(maxsize=256)
def rates_for(size: int, dim: int) -> Rates:
    raw = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = np.maximum(raw, 0), np.maximum(-raw, 0)
    good, bad = good / good.sum(), bad / bad.sum()
    parents = 1 / float(good @ good)

    def covariance(free_entries: float) -> tuple[float, float, np.ndarray]:
        rank_one = 1 / (2 * (free_entries / dim + 1) * (dim + 1) ** 0.75 + parents / 2)
        rank_mu = min((parents + 1 / parents - 2 + size / (2 * size + 10)) * rank_one, 1 - rank_one)
        negative = min(1 + rank_one / rank_mu, 1 + 2 / float(bad @ bad) / (parents + 2))
        return rank_one, rank_mu, rank_mu * (good - negative * bad)

    scale_rate, _, scale_weights = covariance(dim)
    correlation_rate, rank_mu, correlation_weights = covariance(dim * (dim + 1) / 2)
    memory = (parents + 2) / (dim + parents + 5)
    damping = 1 + memory + 2 * max(0.0, math.sqrt((parents - 1) / (dim + 1)) - 1)
    paths = np.array(
        [[memory], *([math.sqrt(parents * rate) / 2] for rate in (scale_rate, correlation_rate))]
    )
    return Rates(
        weights=np.array([good, scale_weights, correlation_weights]),
        scale_total=float(scale_weights.sum()),
        correlation_total=float(correlation_weights.sum()),
        parents=parents,
        path_decay=1 - paths,
        path_gain=np.sqrt(paths * (2 - paths)),
        scale_rate=scale_rate,
        correlation_rate=correlation_rate,
        step_size_rate=memory / damping,
        interval=max(1, int(1.5 / (math.sqrt(dim) * 2 * (correlation_rate + rank_mu)))),
    )


def weigh(losses: np.ndarray, by_rank: np.ndarray) -> np.ndarray:
    """Give each loss the column of ``by_rank`` for its rank. Ties share the mean of theirs."""
    if len(set(losses.tolist())) == len(losses):
        return by_rank.take(losses.argsort().argsort(), axis=1)
    _, group, sizes = np.unique(losses, return_inverse=True, return_counts=True)
    return (np.add.reduceat(by_rank, np.cumsum(sizes) - sizes, axis=1) / sizes).take(group, axis=1)
