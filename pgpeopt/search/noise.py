"""How the search updates when one point can score differently twice.

While the losses keep falling, noise does no harm and the search runs as it does without. When they stop,
noise swamps the comparisons: the population grows to average it out, the spread widens to lift the signal
above it, and the recommendation becomes an average of the last means.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import rankdata

from pgpeopt.search.base import Task
from pgpeopt.search.gaussian import Gaussian, Samples
from pgpeopt.search.ranks import rates_for

# The constants were tuned on instances 1 and 2 of bbob-noisy, and on the tasks of benchmarks.control.
#: Progress is a trend over this many updates that stands this many standard errors clear of chance.
WINDOW, CLEAR_TREND = 10, 2.0
#: The population's logarithm grows by this in an update with no trend, and the spread's by a share of it.
GROWTH, WIDENING_SHARE = 0.05, 0.45
#: The most that the population grows by.
MOST_GROWTH = 64.0
#: Episodes cost far more than an update, and their luck lies mostly in their seed, which cancels.
EPISODE_GROWTH, MOST_EPISODE_GROWTH = 0.01, 4.0
#: With episodes the step size stays within these multiples of the first, which fall and rise by the
#: third figure with each update: returns are rugged, and an early collapse finds the nearest ripple.
LEAST_STEP, MOST_STEP, LOOSENING = 1.0, 2.0, 0.1
EPISODE_AVERAGING = 0.0
EPISODE_SHAPE = 1.0
EPISODE_CSA = 1.0
SLOW = 0.0
POP = 1.0
TAIL = 0.0


class NoiseControl:
    """Takes over the updates of one descent once the task is noisy."""

    def __init__(self, task: Task, population: int, first_sigma: np.ndarray) -> None:
        #: The samples that it wants for the next update, an even number.
        self.population = self.least = population
        self.episodes = task.max_cost > 0
        self.first_sigma = first_sigma
        #: The logarithm of the population over the least one.
        self.level = self.span = 0.0
        self.recent: list[np.ndarray] = []
        #: The recommendation, once there has been an update.
        self.average: np.ndarray | None = None
        self.n_updates = 0

    def step(self, gaussian: Gaussian, samples: Samples, losses: np.ndarray) -> None:
        """Update ``gaussian`` from a population whose losses do not all tie."""
        rates = rates_for(len(losses), gaussian.dim)
        gradient = samples.gradient(losses, rates)
        if self.episodes:
            lr = math.exp(-SLOW * self.level)
            gradient = gradient._replace(mean=lr * gradient.mean, chance=lr * gradient.chance)
            k = EPISODE_SHAPE
            gradient = gradient._replace(variances=k * gradient.variances, weights=k * gradient.weights)
            rates = rates._replace(
                scale_rate=k * rates.scale_rate,
                correlation_rate=k * rates.correlation_rate,
                correlation_total=k * rates.correlation_total,
                step_size_rate=EPISODE_CSA * rates.step_size_rate,
            )
        gaussian.step(gradient, rates)
        self._adapt(gaussian, losses)

    def follow(self, gaussian: Gaussian) -> None:
        """Call at the end of every update, however it moved ``gaussian``."""
        self.n_updates += 1
        if self.episodes:
            slack = math.exp(min(100.0, LOOSENING * self.n_updates / gaussian.dim))
            size = math.exp(np.log(gaussian.sigma / self.first_sigma).mean())
            gaussian.rescale(min(max(size, LEAST_STEP / slack), MOST_STEP * slack) / size)
        last = gaussian.mean if self.average is None else self.average
        self.average = last + (gaussian.mean - last) / (
            1 + self.span + self.level + self.episodes * EPISODE_AVERAGING * min(1, self.n_updates / 50)
        )

    def _adapt(self, gaussian: Gaussian, losses: np.ndarray) -> None:
        self.recent = [*self.recent[1 - WINDOW :], losses]
        if 2 * len(self.recent) < WINDOW:
            return
        # Where a shared seed shifts a whole update, progress shows only in the gaps within each.
        gaps = [np.abs(each - np.sort(each)[len(each) // 2]) for each in self.recent]
        stall = max(-1.0, 1 - max(_fall(self.recent), _fall(gaps)) / CLEAR_TREND)
        rate, most = (EPISODE_GROWTH, MOST_EPISODE_GROWTH) if self.episodes else (GROWTH, MOST_GROWTH)
        self.level = min(max(0.0, self.level + rate * stall), math.log(most))
        self.population = 2 * round(self.least * math.exp(self.level * (POP if self.episodes else 1)) / 2)
        self.span = self.span + TAIL * min(stall, 1) if stall > 0 else self.span * (1 + stall * 0.1)
        if stall > 0 and not self.episodes:
            gaussian.rescale(math.exp(WIDENING_SHARE * rate * stall))


def _fall(groups: list[np.ndarray]) -> float:
    """By how many standard errors the values fall from group to group: Spearman's test."""
    values = np.concatenate(groups)
    ranks = rankdata(np.where(np.isnan(values), np.inf, values)) - (len(values) + 1) / 2
    times = np.arange(len(groups)).repeat(list(map(len, groups)))
    times = times - times.mean()
    return -ranks.dot(times) * math.sqrt(len(values) / (ranks.dot(ranks) * times.dot(times) or 1.0))
