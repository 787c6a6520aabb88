"""PGPE as Sehnke et al. published it (Neural Networks, 2010)."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pgpeopt import gradients
from pgpeopt.baselines.stepping import GradientSearch
from pgpeopt.checks import check_option, check_population, check_rate, check_share, is_number
from pgpeopt.optimizer import Optimizer
from pgpeopt.search.base import Search, Task


@dataclass(eq=False, repr=False)
class ClassicPGPE(Optimizer):
    """The published update rules of PGPE, for study and comparison. To get a result, use `PGPE`.

    With ``eps ~ N(0, sigma**2)``, rewards ``r+`` and ``r-`` at ``mean + eps`` and ``mean - eps``, their mean
    ``r``, its moving average ``b`` and the greatest reward ``m``::

        mean  += learning_rate * eps * (r+ - r-) / 2 / (m - r)
        sigma += sigma_learning_rate * (eps**2 - sigma**2) / sigma * (r - b) / (m - b)

    One-sided sampling moves the mean by ``learning_rate * eps * (r - b) / (m - b)``.

    Parameters
    ----------
    sigma_init : float, array or dict, default=1.0
        The first standard deviation, as in `PGPE`.
    symmetric : bool, default=True
        Sample mirrored pairs.
    normalize : bool, default=True
        Divide by ``m - r`` and ``m - b``. Without it the steps are unbiased gradients times ``sigma**2``,
        and the learning rates must suit the size of the scores.
    max_reward : float, optional
        The best score there is; with ``direction="minimize"``, the least. ``m`` is the better of this
        and the best score so far.
    learning_rate, sigma_learning_rate : float, default=0.2 and 0.1
    baseline_decay : float, default=0.9
        ``b = baseline_decay * b + (1 - baseline_decay) * r`` after each update. It starts at the first ``r``.
    population_size : int or "auto", default="auto"
        The least number of evaluations that one update averages. Automatic: one pair, or one sample.

    Notes
    -----
    The other parameters, the methods and the attributes are those of `Optimizer`.

    The rules leave some cases open. A step whose divisor is 0 is not taken. An entry of sigma that would
    not stay positive is halved, and sigma stays within a factor of 1e30 of ``sigma_init``. A failed
    evaluation counts as the worst reward so far.

    Steps are not clipped. Where ``b`` comes close to ``m``, one poor sample makes a long step, and one-sided
    sampling can then run away.

    Examples
    --------
    >>> opt = ClassicPGPE(x0=[0.0], max_evals=400, random_state=0).fit(lambda x: -((x[0] - 3) ** 2))
    >>> opt.mean_.round(1)
    array([3.])
    """

    sigma_init: Any = 1.0
    _: KW_ONLY
    symmetric: bool = True
    normalize: bool = True
    max_reward: float | None = None
    learning_rate: float = 0.2
    sigma_learning_rate: float = 0.1
    baseline_decay: float = 0.9
    population_size: int | str = "auto"

    def make_search(self, task: Task) -> Search:
        """Check the rules' parameters, and return their search."""
        check_option("symmetric", self.symmetric, True, False)
        check_option("normalize", self.normalize, True, False)
        paired = bool(self.symmetric)
        population = check_population(self.population_size, paired) or 1 + paired
        ceiling = -math.inf
        if self.max_reward is not None:
            if not (is_number(self.max_reward) and math.isfinite(self.max_reward)):
                raise ValueError(f"max_reward must be a finite score or None; got {self.max_reward!r}.")
            ceiling = float(-self.max_reward if self.direction == "minimize" else self.max_reward)
        return ClassicSearch(task, self, population, ceiling)


class ClassicSearch(GradientSearch):
    def __init__(self, task: Task, settings: ClassicPGPE, population: int, ceiling: float) -> None:
        sigma = task.read_scale("sigma_init", settings.sigma_init)
        decay = check_share("baseline_decay", settings.baseline_decay)
        super().__init__(task, sigma, population, bool(settings.symmetric), decay)
        self.mean_rate = check_rate("learning_rate", settings.learning_rate)
        self.sigma_rate = check_rate("sigma_learning_rate", settings.sigma_learning_rate)
        self.normalize, self.ceiling = bool(settings.normalize), ceiling

    def directions(self, shape: tuple[int, int]) -> np.ndarray:
        return self.task.rng.standard_normal(shape)

    def step(self, directions: np.ndarray, odd: np.ndarray, level: np.ndarray, paired: np.ndarray) -> None:
        even = level - self.baseline
        if self.normalize:
            greatest = max(self.ceiling, -self.best_loss)
            odd = _ratio(odd, greatest - np.where(paired, level, self.baseline))
            even = _ratio(even, np.full(len(even), greatest - self.baseline))
        # In units of sigma, the gradient times sigma is the paper's gradient times sigma^2.
        grad_mean, grad_sigma = gradients.symmetric(directions, odd, -odd, 1.0, baseline=-even)
        sigma = self.sigma * (1 + self.sigma_rate * grad_sigma)
        self.move(
            self.mean + self.mean_rate * self.sigma * grad_mean, np.where(sigma > 0, sigma, self.sigma / 2)
        )


def _ratio(gain: np.ndarray, headroom: np.ndarray) -> np.ndarray:
    return np.divide(gain, headroom, out=np.zeros(len(gain)), where=headroom > 0)
