"""One descent of the Gaussian, from a start until it converges."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task, Told
from pgpeopt.search.categories import Categories
from pgpeopt.search.confinement import confine
from pgpeopt.search.convergence import Convergence
from pgpeopt.search.gaussian import LONGEST_EXCESS, Gaussian, Samples
from pgpeopt.search.noise import NoiseControl
from pgpeopt.search.ranks import rates_for, weigh
from pgpeopt.search.sampling import Directions
from pgpeopt.search.surrogate.screen import Screen

#: On a plateau, sigma grows by this factor in each update.
WIDENING = 2.0


class Descent:
    """Draws mirrored populations, hands them out, and updates once enough results are in.

    With a `Screen`, only the most promising samples are handed out, and its model ranks them all.
    Tags count up from ``first_tag``.
    """

    def __init__(
        self,
        task: Task,
        gaussian: Gaussian,
        population: int,
        fixed: bool,
        screen: Screen | None,
        first_tag: int,
    ) -> None:
        domain = task.domain
        self.task, self.gaussian, self.screen = task, gaussian, screen
        self.base_population, self.fixed = population, fixed
        self.categories = Categories(domain)
        self.noise = NoiseControl(task, population, gaussian.sigma.copy())
        self.convergence = Convergence(gaussian.sigma.copy(), domain, population)
        self.sampler = Directions(domain.dim)
        self.confined = domain.has_bounds or not domain.plain or domain.constraints is not None
        self.next_tag = first_tag
        self.over = False
        self.clear()

    def clear(self) -> None:
        """Forget the population, because the distribution has moved."""
        self.first_tag = self.next_tag
        self.directions = self.points = self.queue = self.gaussian.mean[None][:0]
        self.results: list[Told] = []
        self.n_results = 0

    @property
    def population(self) -> int:
        """The evaluations in an update without the surrogate."""
        if self.fixed:
            return self.base_population
        width = self.task.width
        wanted = self.noise.population if self.task.noisy else self.base_population
        return wanted if width == 1 else _round_up(_round_up(wanted, width), 2)

    @property
    def screening(self) -> bool:
        return self.screen is not None and self.screen.trusted(self.task.noisy)

    @property
    def wanted(self) -> int:
        """The evaluations in this update."""
        if self.screen is not None and self.screening:
            return _round_up(self.screen.wanted(self.base_population), self.task.width)
        return self.population

    @property
    def batch_size(self) -> int:
        missing = self.wanted - (self.next_tag - self.first_tag)
        return missing if missing > 0 else max(1, self.wanted - self.n_results)

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        if self.screen is not None and self.screening:
            # The worse half is never worth evaluating.
            if len(self.queue) - n < max(0, len(self.points) // 2 - 2):
                first = not len(self.points)
                size = self.screen.size(self.base_population, max(n, self.wanted)) if first else 2 * n
                self.queue = self.screen.order(
                    np.vstack([self.queue, self._draw(size)]), self.task.domain, first
                )
        elif len(self.queue) < n:
            points = self._draw(max(n - len(self.queue), 0 if len(self.points) else self.population))
            self.queue = np.vstack([self.queue, points]) if len(self.queue) else points
        points, self.queue = self.queue[:n], self.queue[n:]
        self.next_tag += n
        return points, np.arange(self.next_tag - n, self.next_tag)

    def _draw(self, n: int) -> np.ndarray:
        gaussian = self.gaussian
        directions = self.sampler.draw((n + 1) // 2, self.task.rng)
        points = np.empty((2 * len(directions), gaussian.dim))
        gaussian.mirror(directions, out=points)
        self.categories.fill(points, self.task.rng)
        if 0 < len(self.points) < MOST_KEPT:
            self.directions, self.points = (
                np.vstack([self.directions, directions]),
                np.vstack([self.points, points]),
            )
        else:
            self.directions, self.points = directions, points
            self.first_tag = self.next_tag + len(self.queue)
        return points

    def learn(self, told: Told, rival: float) -> None:
        """``rival`` is the least loss that the whole search knows."""
        self.results.append(told)
        self.n_results += len(told.tags)
        if self.n_results >= self.wanted and not self.over:
            told = (
                told
                if len(self.results) == 1
                else Told(*map(np.concatenate, zip(*self.results, strict=True)))
            )
            self._update(told, rival)
            self.clear()

    def within_reach(self, points: np.ndarray) -> np.ndarray:
        """Which points the distribution could have drawn."""
        offsets = np.where(self.task.domain.discrete, 0.0, points - self.gaussian.mean)
        return (
            np.linalg.norm(self.gaussian.whiten(offsets), axis=1)
            < math.sqrt(self.gaussian.dim) + 2 * LONGEST_EXCESS
        )

    def _update(self, told: Told, rival: float) -> None:
        gaussian, task, screen = self.gaussian, self.task, self.screen
        real = sorted(told.losses.tolist())
        screened = self.screening
        if screen is not None:
            screen.refit(told, gaussian, task)
        self.convergence.note(real)
        flat = self.convergence.flat(screened)
        if flat:
            gaussian.rescale(WIDENING)
        elif screen is not None and screened:
            if screen.model.quality > -1 and len(self.points):
                points = task.domain.snap(self.points) if self.confined else self.points
                self._step(Samples(self.directions, True), screen.model.predict(points), points, noisy=False)
                screen.lead(gaussian)
        else:
            self._step(*self._samples(told), noisy=task.noisy)
        if self.confined:
            confine(gaussian, task.domain, self.population)
        self.over = self.convergence.over(gaussian, flat, task.noisy, None if screen is None else rival)

    def _samples(self, told: Told) -> tuple[Samples, np.ndarray, np.ndarray]:
        """The results as a population: with their losses, and their points."""
        tags, whole = told.tags.tolist(), list(range(self.first_tag, self.first_tag + len(self.points)))
        if tags == whole:
            return Samples(self.directions, True), told.losses, told.points
        if sorted(tags) == whole:
            order = told.tags.argsort()
            return Samples(self.directions, True), told.losses[order], told.points[order]
        offsets = told.proposed - self.gaussian.mean
        offsets[:, self.categories.columns] = 0.0
        return Samples(self.gaussian.whiten(offsets), False), told.losses, told.points

    def _step(self, samples: Samples, losses: np.ndarray, points: np.ndarray, noisy: bool) -> None:
        rates = rates_for(len(losses), self.gaussian.dim)
        if noisy:
            self.noise.step(self.gaussian, samples, losses)
        else:
            self.gaussian.step(samples.gradient(losses, rates), rates)
        if self.categories.columns:
            self.categories.update(points, weigh(losses, rates.weights)[0])


#: A user who asks on and on without telling does not make each ask slower: older draws are let go.
MOST_KEPT = 2048


def _round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple
