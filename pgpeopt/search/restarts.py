"""Where and how widely the search starts again."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task

#: Restarts double the population up to this size.
MOST_POPULATION = 512
#: A point this many first sigmas from the start looks like running away.
RUNAWAY = 1e12


class Restarts:
    """``allowed`` is their number, or ``None`` for as many as a given budget pays for."""

    def __init__(self, task: Task, sigma: np.ndarray, allowed: float | None) -> None:
        self.task, self.sigma, self.allowed = task, sigma, allowed
        #: The mean of the start and of the places where descents ended, and their number.
        self.centre, self.n_ends = task.domain.start, 1

    @property
    def limit(self) -> float:
        if self.allowed is None:
            return math.inf if self.task.persistent else 0
        return self.allowed

    def far(self, point: np.ndarray) -> np.ndarray:
        """The coordinates that look like running away."""
        domain = self.task.domain
        return (np.abs(point - domain.start) / RUNAWAY > self.sigma) & ~domain.closed

    def note_end(self, point: np.ndarray) -> None:
        if not self.far(point).any():
            self.n_ends += 1
            self.centre = self.centre + (point - self.centre) / self.n_ends

    def new_start(self) -> np.ndarray:
        """Anywhere within closed bounds; along open ones, around where descents have ended."""
        domain, rng = self.task.domain, self.task.rng
        near = self.centre + self.sigma * rng.standard_normal(domain.dim)
        point = np.where(domain.spanned_by(self.sigma), domain.draw(rng.random(domain.dim)), near)
        return domain.evaluated(point[None])[0]


def doubled(population: int) -> int:
    """A larger population sees past more of the local optima."""
    return max(population, min(2 * population, MOST_POPULATION))
