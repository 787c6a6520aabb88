"""How the search updates when one point can score differently twice.

While the losses keep falling, noise does no harm and the search runs as it does without. When they stop,
noise swamps the comparisons: the population grows to average it out, the spread widens to lift the signal
above it, and the recommendation becomes an average of the last means.

Episodes differ. Their luck lies mostly in the seed that an update shares, so more updates help and a larger
population does not. Their returns are rugged, so the spread stays near its first size and shape.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import rankdata

from pgpeopt.search.base import Task
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.ranks import rates_for
from pgpeopt.search.samples import Samples

# The constants were tuned on instances 1 and 2 of bbob-noisy, and on the tasks of benchmarks.control.
#: Progress is a trend over this many updates that stands this many standard errors clear of chance.
WINDOW, CLEAR_TREND = 10, 2.0
#: In an update with no trend the population's logarithm grows by this, and the spread's by a share of it.
GROWTH, WIDENING_SHARE = 0.05, 0.45
#: The factor that the population can grow by.
MOST_GROWTH = 64.0
#: The recommendation averages over this share of a stall. Clear progress cuts that span by the second.
AVERAGED_SHARE, FORGETTING = 0.3, 0.1
#: Returns are rugged, so an early collapse finds the nearest ripple. With episodes the overall spread
#: strays from the first by at most a factor of e in d max(d / 2, this) updates.
STRAYING_TIME = 15
#: Until a first update is not all ties, though, it may grow by a factor of e to this power.
MOST_SEEKING = 2.5
#: The share of its learnt shape that the spread forgets in each update, up to this dimension; above it, less.
#: Without that, the correlations grow ever stronger on pole balancing, and its final cost doubles.
RELAXING, RELAXING_DIM = 0.03, 5
#: The most that a step is lengthened for the stakes of its update.
MOST_STAKE = 1.5


class NoiseControl:
    """Takes over the updates of one descent once the task is noisy."""

    def __init__(self, task: Task, population: int, first_sigma: np.ndarray) -> None:
        #: The samples that it wants for the next update, an even number.
        self.population = self.least = population
        self.task, self.episodes = task, task.max_cost > 0
        self.first_sigma = first_sigma.copy()
        self.sought = 0.0
        #: The logarithm of the population over the least one.
        self.level = 0.0
        self.recent: list[np.ndarray] = []
        #: The recommendation, once there has been an update, and the earlier means that it spans.
        self.average: np.ndarray | None = None
        self.span = 0.0
        #: A fading mean of the variance of an update's losses.
        self.variance = 0.0
        self.n_updates = 0

    def step(self, gaussian: Gaussian, samples: Samples, losses: np.ndarray) -> None:
        """Update ``gaussian`` from a population whose losses do not all tie."""
        rates, before = rates_for(len(losses), gaussian.dim), _size(gaussian.sigma)
        gradient = samples.gradient(losses, rates)
        if self.episodes:
            weight = self._stake(losses) ** min(1.0, self.span)
            gradient = gradient._replace(mean=weight * gradient.mean, chance=weight * gradient.chance)
        gaussian.step(gradient, rates)
        # A large population would shrink the spread fast, down to where no signal is left.
        gaussian.rescale(math.exp((_size(gaussian.sigma) - before) * math.expm1(-self.level)))
        self.recent = [*self.recent[1 - WINDOW :], losses]
        if 2 * len(self.recent) >= WINDOW:
            self._adapt(gaussian)

    def follow(self, gaussian: Gaussian) -> None:
        """Call at the end of every update, however it moved ``gaussian``."""
        self.n_updates += 1
        if self.episodes:
            slack = self.n_updates / (gaussian.dim * max(gaussian.dim / 2, STRAYING_TIME))
            self._relax(gaussian)
            strayed = _size(gaussian.sigma) - _size(self.first_sigma)
            # Short episodes may tie because the reward comes later, which a wider spread does not mend.
            if not (self.recent or self.task.shortened):
                self.sought = min(strayed, MOST_SEEKING)
            gaussian.rescale(math.exp(min(max(strayed, -slack), self.sought + slack) - strayed))
        last = gaussian.mean if self.average is None else self.average
        self.average = last + (gaussian.mean - last) / (1 + self.level + self.span)

    def _relax(self, gaussian: Gaussian) -> None:
        """Move the correlations and the ratios of the scales towards their first values."""
        share = RELAXING * min(1.0, RELAXING_DIM / gaussian.dim)
        if gaussian.full:
            uncorrelated = gaussian.inverse_root.dot(gaussian.inverse_root)
            gaussian.reshape((1 - share) * np.eye(gaussian.dim) + share * uncorrelated)
        logs = np.log(gaussian.sigma / self.first_sigma)
        gaussian.sigma = gaussian.sigma * np.exp(share * (logs.mean() - logs))

    def _stake(self, losses: np.ndarray) -> float:
        """How much this update's losses differ, relative to earlier ones'.

        Ranks alone would trade a rare crash for a slight gain on most seeds. So in a stall, steps are
        weighed by what is at stake.
        """
        variance = float(losses.var())
        if not 0 < variance < math.inf:
            return 1.0
        self.variance += (variance - self.variance) / WINDOW if self.variance else variance
        return min(MOST_STAKE, math.sqrt(variance / self.variance))

    def _adapt(self, gaussian: Gaussian) -> None:
        # Where a shared seed shifts a whole update, progress shows only in the gaps within each.
        gaps = [np.abs(each - np.sort(each)[len(each) // 2]) for each in self.recent]
        stall = max(-1.0, 1 - max(_fall(self.recent), _fall(gaps)) / CLEAR_TREND)
        self.span += AVERAGED_SHARE * min(stall, 1.0) if stall > 0 else FORGETTING * stall * self.span
        if self.episodes:
            return
        self.level = min(max(0.0, self.level + GROWTH * stall), math.log(MOST_GROWTH))
        self.population = 2 * round(self.least * math.exp(self.level) / 2)
        if stall > 0:
            gaussian.rescale(math.exp(WIDENING_SHARE * GROWTH * stall))


def _size(sigma: np.ndarray) -> float:
    """The logarithm of the geometric mean."""
    return float(np.log(sigma).mean())


def _fall(groups: list[np.ndarray]) -> float:
    """By how many standard errors the values fall from group to group: Spearman's test."""
    values = np.concatenate(groups)
    ranks = rankdata(np.where(np.isnan(values), np.inf, values)) - (len(values) + 1) / 2
    times = np.arange(len(groups)).repeat(list(map(len, groups)))
    times = times - times.mean()
    return -ranks.dot(times) * math.sqrt(len(values) / (ranks.dot(ranks) * times.dot(times) or 1.0))
