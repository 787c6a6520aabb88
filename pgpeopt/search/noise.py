"""How the search updates when one point can score differently twice."""

from __future__ import annotations

import numpy as np

from pgpeopt.search.base import Task
from pgpeopt.search.gaussian import Gaussian, Samples
from pgpeopt.search.ranks import rates_for


class NoiseControl:
    """Takes over the updates of one descent once the task is noisy."""

    def __init__(self, task: Task, population: int, first_sigma: np.ndarray) -> None:
        #: The samples that it wants for the next update, an even number.
        self.population = population

    def step(self, gaussian: Gaussian, samples: Samples, losses: np.ndarray) -> None:
        """Update ``gaussian`` from a population whose losses do not all tie."""
        rates = rates_for(len(losses), gaussian.dim)
        gaussian.step(samples.gradient(losses, rates), rates)
