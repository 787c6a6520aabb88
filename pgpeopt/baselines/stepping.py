"""What the comparison optimizers share: a centre that moves, and samples that may come back late."""

from __future__ import annotations

import math
from abc import abstractmethod

import numpy as np

from pgpeopt.search.base import Search, Task, Told

#: Spreads stay between this multiple of the first one and its inverse, so that their squares are finite.
MOST_GROWTH = 1e30
#: A centre this many first spreads from its start has run away.
RUNAWAY = 1e9


class SteppingSearch(Search):
    """Updates once ``population`` results are back. A subclass says how to `draw` and how to `update`."""

    def __init__(self, task: Task, sigma: np.ndarray, population: int) -> None:
        super().__init__(task)
        self.mean, self.sigma, self.first_sigma = task.domain.start, sigma, sigma
        domain, reach = task.domain, MOST_GROWTH * sigma
        self.lowest = np.maximum(domain.low, domain.start - reach)
        self.highest = np.minimum(domain.high, domain.start + reach)
        self.population = population
        self.batch_size = max(population, task.width)
        self.n_proposed = self.n_updates = 0
        self.best_loss = math.inf
        nowhere = np.empty((0, task.domain.dim))
        self.results = Told(nowhere, np.empty(0), nowhere, np.empty(0, dtype=int))

    @abstractmethod
    def draw(self, n: int) -> np.ndarray:
        """``n`` points, which get the tags from ``n_proposed`` on."""

    @abstractmethod
    def update(self) -> bool:
        """Use up ``results``, and say whether they made an update."""

    def jump(self, point: np.ndarray) -> None:
        """Go on from a point that was never asked for, and beats every other."""
        self.move(point, self.sigma)

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        points = self.draw(n)
        self.n_proposed += n
        return points, np.arange(self.n_proposed - n, self.n_proposed)

    def learn(self, told: Told) -> None:
        best = told.losses.argmin()
        if told.losses[best] < self.best_loss:
            self.best_loss = float(told.losses[best])
            if told.tags[best] < 0:
                self.jump(told.points[best])
        own = told.take(told.tags >= 0)
        self.results = Told.join([self.results, own]) if len(self.results.tags) else own
        if len(self.results.tags) >= self.population:
            self.n_updates += self.update()

    def seed_round(self, batch_number: int) -> int:
        return self.n_updates

    def move(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        """Take a new centre and spread, as far as the domain and floating point allow."""
        domain, first = self.task.domain, self.first_sigma
        mean = np.minimum(np.maximum(np.where(np.isnan(mean), self.mean, mean), self.lowest), self.highest)
        if domain.constraints is not None:
            mean = domain.evaluated(mean[None])[0]
        self.mean, self.sigma = mean, np.minimum(np.maximum(sigma, first / MOST_GROWTH), first * MOST_GROWTH)
        self.step_size = math.exp(np.log(self.sigma / first).sum() / domain.dim)
        self.diverged = bool((np.abs(mean - domain.start) > RUNAWAY * first).any())


class GradientSearch(SteppingSearch):
    """Perturbs the centre, in mirrored pairs or singly, and keeps a moving average of the rewards.

    A sample whose mirror image does not come back is used singly, against that average.
    """

    exact = True

    def __init__(self, task: Task, sigma: np.ndarray, population: int, mirrored: bool, decay: float) -> None:
        super().__init__(task, sigma, population)
        self.mirrored, self.decay = mirrored, decay
        self.batch_size += mirrored and self.batch_size % 2
        self.baseline = math.nan
        self.worst_reward = math.inf
        #: The mirror image of the last point, where that has not been handed out yet.
        self.spare = np.empty((0, task.domain.dim))
        #: How many samples may wait for their mirror image: as many as were ever asked for at once.
        self.patience = self.batch_size

    @abstractmethod
    def directions(self, shape: tuple[int, int]) -> np.ndarray:
        """Perturbations in units of sigma."""

    @abstractmethod
    def step(self, directions: np.ndarray, odd: np.ndarray, level: np.ndarray, paired: np.ndarray) -> None:
        """Move. Where ``paired``, ``odd`` is (r+ - r-) / 2 and ``level`` (r+ + r-) / 2; else r - b and r."""

    def draw(self, n: int) -> np.ndarray:
        dim = len(self.mean)
        if not self.mirrored:
            return self.mean + self.sigma * self.directions((n, dim))
        self.patience = max(self.patience, n)
        eps = self.sigma * self.directions(((n - len(self.spare) + 1) // 2, dim))
        pairs = np.concatenate([self.mean + eps, self.mean - eps], axis=1)
        points = np.concatenate([self.spare, pairs.reshape(-1, dim)])
        self.spare = points[n:]
        return points[:n]

    def update(self) -> bool:
        told = self.results.take(self.results.tags.argsort())
        tags = told.tags
        # The places of the first and of the second members of the pairs that are whole.
        plus = (self.mirrored & (tags[:-1] // 2 == tags[1:] // 2)).nonzero()[0]
        minus, alone = plus + 1, np.ones(len(tags), dtype=bool)
        alone[plus] = alone[minus] = False
        single = alone.nonzero()[0]
        n_overdue = max(0, len(single) - self.mirrored * self.patience)
        single, waiting = single[:n_overdue], single[n_overdue:]
        if 2 * len(plus) + len(single) < self.population:
            return False
        self.results = told.take(waiting)

        rewards = -told.losses
        self.worst_reward = rewards.min(where=rewards > -math.inf, initial=self.worst_reward)
        if self.worst_reward == math.inf:
            return True
        rewards = np.maximum(rewards, self.worst_reward)  # A failure counts as the worst reward so far.
        half_plus, half_minus = rewards[plus] / 2, rewards[minus] / 2
        level = np.concatenate([half_plus + half_minus, rewards[single]])
        if math.isnan(self.baseline):
            self.baseline = float(level.mean())
        odd = np.concatenate([half_plus - half_minus, rewards[single] - self.baseline])
        points = told.proposed
        eps = np.concatenate([(points[plus] - points[minus]) / 2, points[single] - self.mean])
        self.step(eps / self.sigma, odd, level, np.arange(len(odd)) < len(plus))
        self.baseline += (1 - self.decay) * float((level - self.baseline).sum() / len(level))
        return True
