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
        self.results = Told.join([self.results, told.take(told.tags >= 0)])
        if len(self.results.tags) >= self.population:
            self.n_updates += self.update()

    def seed_round(self, batch_number: int) -> int:
        return self.n_updates

    def move(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        """Take a new centre and spread, as far as the domain and floating point allow."""
        domain, first = self.task.domain, self.first_sigma
        reach = MOST_GROWTH * first
        mean = np.where(np.isnan(mean), self.mean, mean)
        mean = mean.clip(domain.start - reach, domain.start + reach).clip(domain.low, domain.high)
        if domain.constraints is not None:
            mean = domain.evaluated(mean[None])[0]
        self.mean, self.sigma = mean, sigma.clip(first / MOST_GROWTH, reach)
        self.step_size = math.exp(np.log(self.sigma / first).mean())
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
        points = np.vstack([self.spare, np.hstack([self.mean + eps, self.mean - eps]).reshape(-1, dim)])
        self.spare = points[n:]
        return points[:n]

    def update(self) -> bool:
        told = self.results.take(self.results.tags.argsort())
        tags = told.tags
        plus = np.flatnonzero(self.mirrored & (tags[:-1] % 2 == 0) & (tags[1:] == tags[:-1] + 1))
        single = np.delete(np.arange(len(tags)), np.append(plus, plus + 1))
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
        level = np.append(rewards[plus] / 2 + rewards[plus + 1] / 2, rewards[single])
        if math.isnan(self.baseline):
            self.baseline = float(level.mean())
        odd = np.append(rewards[plus] / 2 - rewards[plus + 1] / 2, rewards[single] - self.baseline)
        points = told.proposed
        eps = np.vstack([(points[plus] - points[plus + 1]) / 2, points[single] - self.mean])
        self.step(eps / self.sigma, odd, level, np.arange(len(odd)) < len(plus))
        self.baseline += (1 - self.decay) * float((level - self.baseline).mean())
        return True
