"""Simultaneous perturbation stochastic approximation (Spall, 1992)."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgpeopt.baselines.stepping import GradientSearch
from pgpeopt.checks import check_option, check_positive, check_rate
from pgpeopt.optimizer import Optimizer
from pgpeopt.search.base import Search, Task

#: Spall's exponents for the step and the perturbation.
STEP_DECAY, PERTURBATION_DECAY = 0.602, 0.101
#: What the baseline for a sample without its mirror image keeps at each update, as in `ClassicPGPE`.
MEMORY = 0.9


@dataclass(eq=False, repr=False)
class SPSA(Optimizer):
    """Gradient ascent on one central difference along a random vector of signs.

    Update ``k``, from 0, evaluates ``mean +- c_k * delta``, where each entry of ``delta`` is 1 or -1, and
    moves by ``a_k * delta * (r+ - r-) / (2 * c_k)``. The gains are ``a_k = a / (k + 1 + A)**0.602`` and
    ``c_k = c / (k + 1)**0.101``.

    Parameters
    ----------
    sigma_init : float, array or dict, optional
        The first perturbation ``c``. Left out, it is chosen as in `PGPE`.
    learning_rate : float, default=0.2
        With ``normalize``, the size of the first step as a share of ``c``. Without, the gain ``a``.
    stability : float, default=50.0
        The constant ``A``: about a tenth of the updates.
    normalize : bool, default=True
        Set ``a`` from the mean size of ``r+ - r-`` so far, or its present size where that is greater, so that
        the size of the scores does not matter.

    Notes
    -----
    The other parameters, the methods and the attributes are those of `Optimizer`.

    Examples
    --------
    >>> opt = SPSA(x0=[0.0], max_evals=400, random_state=0).fit(lambda x: -((x[0] - 3) ** 2))
    >>> opt.mean_.round(1)
    array([3.])
    """

    sigma_init: Any = None
    _: KW_ONLY
    learning_rate: float = 0.2
    stability: float = 50.0
    normalize: bool = True

    def make_search(self, task: Task) -> Search:
        """Check SPSA's own parameters, and return its search."""
        check_option("normalize", self.normalize, True, False)
        return SPSASearch(task, self)


class SPSASearch(GradientSearch):
    def __init__(self, task: Task, settings: SPSA) -> None:
        super().__init__(task, task.read_scale("sigma_init", settings.sigma_init), 2, True, MEMORY)
        self.rate = check_positive("learning_rate", settings.learning_rate)
        self.stability = check_rate("stability", settings.stability)
        self.normalize = bool(settings.normalize)
        self.difference = 0.0

    def directions(self, shape: tuple[int, int]) -> np.ndarray:
        return 2.0 * self.task.rng.integers(2, size=shape) - 1

    def step(self, directions: np.ndarray, odd: np.ndarray, level: np.ndarray, paired: np.ndarray) -> None:
        k = self.n_updates
        step = self.rate / (k + 1 + self.stability) ** STEP_DECAY * (odd @ directions) / len(odd) / self.sigma
        if self.normalize:
            size = float(np.abs(odd).mean())
            self.difference += (size - self.difference) / (k + 1)
            step *= (1 + self.stability) ** STEP_DECAY * self.sigma**2 / (max(self.difference, size) or 1.0)
        self.move(self.mean + step, self.first_sigma / (k + 2) ** PERTURBATION_DECAY)
