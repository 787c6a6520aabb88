"""The self-adaptive evolution strategy (Schwefel, 1995)."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgpeopt.baselines.stepping import SteppingSearch
from pgpeopt.checks import check_count
from pgpeopt.optimizer import Optimizer
from pgpeopt.search.base import Search, Task

#: The step sizes of offspring that are still out are remembered for this many generations.
GENERATIONS_KEPT = 8


@dataclass(eq=False, repr=False)
class EvolutionStrategy(Optimizer):
    """(mu, lambda) selection, with log-normal self-adaptation of each parameter's step size.

    Each offspring multiplies the step sizes by ``exp(N / sqrt(2 d) + N_i / sqrt(2 sqrt(d)))`` and mutates
    the centre with them. The best offspring, and their step sizes, are averaged into the next centre.

    Parameters
    ----------
    sigma_init : float, array or dict, optional
        The first step sizes, as in `PGPE`.
    population_size : int, default=20
        The offspring in one generation, lambda.
    n_parents : int or "auto", default="auto"
        How many of them are selected, mu. Automatic: a quarter.

    Notes
    -----
    The other parameters, the methods and the attributes are those of `Optimizer`.

    Examples
    --------
    >>> opt = EvolutionStrategy(x0=[0.0], max_evals=400, random_state=0).fit(lambda x: -((x[0] - 3) ** 2))
    >>> opt.mean_.round(1)
    array([3.])
    """

    sigma_init: Any = None
    _: KW_ONLY
    population_size: int = 20
    n_parents: int | str = "auto"

    def make_search(self, task: Task) -> Search:
        """Check the strategy's own parameters, and return its search."""
        population = check_count("population_size", self.population_size, 2)
        parents = max(1, population // 4)
        if self.n_parents != "auto":
            parents = check_count("n_parents", self.n_parents, 1, "'auto'")
        if parents >= population:
            raise ValueError(f"n_parents must be less than population_size, {population}; got {parents}.")
        return EvolutionSearch(task, task.read_scale("sigma_init", self.sigma_init), population, parents)


class EvolutionSearch(SteppingSearch):
    def __init__(self, task: Task, sigma: np.ndarray, population: int, parents: int) -> None:
        super().__init__(task, sigma, population)
        self.parents = parents
        #: The step sizes of the latest offspring, the last row for the last tag.
        self.sigmas: list[np.ndarray] = []

    def draw(self, n: int) -> np.ndarray:
        dim, normal = len(self.mean), self.task.rng.standard_normal
        factors = np.exp(
            normal((n, 1)) / math.sqrt(2 * dim) + normal((n, dim)) / math.sqrt(2 * math.sqrt(dim))
        )
        sigmas = self.sigma * factors
        self.sigmas = [*self.sigmas[-GENERATIONS_KEPT * self.batch_size :], *sigmas]
        return self.mean + sigmas * normal((n, dim))

    def update(self) -> bool:
        told, self.results = self.results, self.results.take(slice(0))
        n_parents = round(self.parents * len(told.tags) / self.population)
        chosen = told.take(np.lexsort((told.tags, told.losses))[:n_parents])
        if chosen.losses[0] < math.inf:
            chosen = chosen.take(chosen.losses < math.inf)
        rows = chosen.tags - (self.n_proposed - len(self.sigmas))
        sigmas = np.array([self.sigmas[row] if row >= 0 else self.sigma for row in rows.tolist()])
        domain = self.task.domain
        # Past a bound every step scores alike, so selection alone would not stop the step sizes growing.
        widest = np.where(domain.low < domain.high, domain.high - domain.low, self.first_sigma)
        self.move(chosen.proposed.mean(axis=0), np.minimum(sigmas.mean(axis=0), widest))
        return True
