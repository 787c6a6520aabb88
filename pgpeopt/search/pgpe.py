"""The default search: descents of a Gaussian by mirrored, ranked samples."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Search, Task, Told
from pgpeopt.search.convergence import SUSPECT_GROWTH, Convergence
from pgpeopt.search.gaussian import Gaussian, Samples
from pgpeopt.search.noise import NoiseControl
from pgpeopt.search.ranks import default_population, rates_for
from pgpeopt.search.sampling import Directions

WIDENING = 2.0
START = 0


class PGPESearch(Search):
    def __init__(
        self,
        task: Task,
        sigma: np.ndarray,
        population: int | None,
        full: bool,
        surrogate: bool | None,
        restarts: float | None,
    ) -> None:
        super().__init__(task)
        domain = task.domain
        self.first_sigma, self.full, self.restarts = sigma, full, restarts
        self.population = population or max(default_population(domain.dim), task.width + task.width % 2)
        self.fixed = population
        self.sampler = Directions(domain.dim)
        self.n_updates = 0
        self.next_tag = 1
        self.started = self.over = False
        self._begin(domain.start)

    def _begin(self, mean: np.ndarray) -> None:
        domain = self.task.domain
        self.gaussian = Gaussian(mean, self.first_sigma, self.full)
        self.convergence = Convergence(
            self.first_sigma, ~domain.discrete & (domain.low < domain.high), self.population
        )
        self.noise = NoiseControl(self.task, self.population, self.first_sigma)
        if self.task.noisy:
            self.population = self.fixed or max(self.noise.population, self.task.width + self.task.width % 2)
        self.over = False
        self._clear()

    def _clear(self) -> None:
        self.first_tag = self.next_tag
        self.drawn: list[np.ndarray] = []
        self.queue = np.empty((0, self.task.domain.dim))
        self.results: list[Told] = []
        self.n_results = 0

    @property
    def mean(self) -> np.ndarray:  # type: ignore[override]
        return self.gaussian.mean

    @property
    def sigma(self) -> np.ndarray:  # type: ignore[override]
        return self.gaussian.sigma

    @property
    def step_size(self) -> float:  # type: ignore[override]
        return self.gaussian.step_size

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return len(self.queue) or self.population + (not self.started)

    @property
    def finished(self) -> bool:  # type: ignore[override]
        if self.restarts is None:
            return self.n_converged > 0 and not self.task.persistent
        return self.n_converged > self.restarts

    def move_to(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        self._begin(mean)
        self.gaussian.set_sigma(sigma.copy())
        self.started = True

    def seed_round(self, batch_number: int) -> int:
        return self.n_updates

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        task = self.task
        if not self.started:
            self.started = True
            points, tags = self.propose(n - 1)
            return np.vstack([task.domain.start, points]), np.append(START, tags)
        if self.over:
            self.n_restarts += 1
            if not self.finished:
                self.population = min(2 * self.population, max(512, self.population))
            self._begin(task.domain.draw(task.rng.random(task.domain.dim)))
        if len(self.queue) < n:
            pairs = (max(n - len(self.queue), self.population * (not self.drawn)) + 1) // 2
            directions = self.sampler.draw(pairs, task.rng)
            self.drawn.append(directions)
            offsets = self.gaussian.color(directions)
            points = np.empty((2 * pairs, task.domain.dim))
            np.add(self.gaussian.mean, offsets, out=points[::2])
            np.subtract(self.gaussian.mean, offsets, out=points[1::2])
            self.queue = np.vstack([self.queue, points]) if len(self.queue) else points
        points, self.queue = self.queue[:n], self.queue[n:]
        self.next_tag += n
        return points, np.arange(self.next_tag - n, self.next_tag)

    def learn(self, told: Told) -> None:
        self.convergence.note(min(told.losses.tolist()))
        if START in told.tags.tolist():
            told = Told(*(part[told.tags != START] for part in told))
        self.results.append(told)
        self.n_results += len(told.tags)
        if self.n_results >= self.population and not self.over:
            self._update()

    def _update(self) -> None:
        gaussian, domain = self.gaussian, self.task.domain
        told = (
            self.results[0]
            if len(self.results) == 1
            else Told(*map(np.concatenate, zip(*self.results, strict=True)))
        )
        rates = rates_for(self.n_results, domain.dim)
        losses = sorted(told.losses.tolist())
        if losses[0] == losses[-1]:
            gaussian.rescale(WIDENING)
        else:
            if len(self.drawn) == 1 and told.tags.tolist() == list(
                range(self.first_tag, self.first_tag + 2 * len(self.drawn[0]))
            ):
                samples = Samples(self.drawn[0], True)
            else:
                samples = Samples(gaussian.whiten(told.proposed - gaussian.mean), False)
            if self.task.noisy:
                self.noise.step(gaussian, samples, told.losses)
                self.population = self.fixed or max(
                    self.noise.population, self.task.width + self.task.width % 2
                )
            else:
                gaussian.step(samples.gradient(told.losses, rates), rates)
        if domain.has_bounds or not domain.plain:
            floor = 0.25 * domain.spacing(gaussian.mean)
            ceiling = np.where(domain.low < domain.high, (domain.high - domain.low) / 2, self.first_sigma)
            gaussian.set_sigma(np.minimum(np.maximum(gaussian.sigma, floor), ceiling))
            gaussian.mean = np.clip(gaussian.mean, domain.low - gaussian.sigma, domain.high + gaussian.sigma)
        if domain.constraints is not None:
            gaussian.mean = domain.to_points(domain.repair(gaussian.mean[None]))[0]
        self.n_updates += 1
        self.over = self.convergence.over(gaussian, losses, self.task.noisy)
        self.n_converged += self.over
        self.diverged |= self.convergence.growth > SUSPECT_GROWTH and math.isfinite(losses[0])
        self._clear()
