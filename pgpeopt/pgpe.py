"""The default optimizer."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from pgpeopt.checks import check_count, check_option, check_population
from pgpeopt.optimizer import Optimizer
from pgpeopt.search.base import Search, Task
from pgpeopt.search.pgpe import MOST_SCOUTED, PGPESearch, Settings

#: "auto" learns correlations up to the first size. Past the second, their matrix is refused.
MOST_AUTO_FULL, MOST_FULL = 100, 5000


@dataclass(eq=False, repr=False)
class PGPE(Optimizer):
    """Policy gradients with parameter-based exploration, with nothing to tune.

    Mirrored samples of a Gaussian are ranked, and PGPE's symmetric estimator moves it. The step size and
    the correlations adapt as in CMA-ES, and a surrogate model saves most of the evaluations.

    Parameters
    ----------
    sigma_init : float, array or dict, optional
        The first standard deviation, for all parameters or for each, in the parameter's own units
        (decades on a log scale). Left out, it is a quarter of the bounds, else half the size of ``x0``.
    population_size : int or "auto", default="auto"
        The samples in one update, an even number. Automatic: about 4 + 3 ln d, and more after a restart
        or under noise.
    covariance : {"auto", "full", "diagonal"}, default="auto"
        Automatic: full up to 100 parameters.
    surrogate : bool or "auto", default="auto"
        Automatic: on up to 750 parameters, while it predicts well; its dearer models only for the first
        2,000 evaluations for each parameter. Without it, only the order of the scores matters.
    restarts : int, bool or "auto", default="auto"
        How often to start again after converging. Automatic: until a given budget is spent, and never
        without one.

    Notes
    -----
    The other parameters, the methods and the attributes are those of `Optimizer`.

    Examples
    --------
    >>> def f(a=0.0, b=0.0):
    ...     return -((a - 1) ** 2) - (b + 2) ** 2
    >>> best = PGPE(sigma_init=1.0, random_state=0).fit(f).best_params_
    >>> round(best["a"], 3), round(best["b"], 3)
    (1.0, -2.0)
    """

    sigma_init: Any = None
    _: KW_ONLY
    population_size: int | str = "auto"
    covariance: str = "auto"
    surrogate: bool | str = "auto"
    restarts: int | str = "auto"

    def make_search(self, task: Task) -> Search:
        """Check PGPE's own parameters, and return its search."""
        dim = task.domain.dim
        check_option("covariance", self.covariance, "auto", "full", "diagonal")
        check_option("surrogate", self.surrogate, "auto", True, False)
        surrogate = None if self.surrogate == "auto" else bool(self.surrogate)
        if self.covariance == "full" and dim > MOST_FULL:
            raise ValueError(
                f"covariance='full' takes up to {MOST_FULL} parameters, not {dim}. Use 'diagonal'."
            )
        if surrogate and dim > MOST_SCOUTED:
            raise ValueError(f"surrogate=True takes up to {MOST_SCOUTED} parameters, not {dim}. Use 'auto'.")
        population = check_population(self.population_size, paired=True)
        restarts: float | None = None
        if isinstance(self.restarts, bool):
            restarts = float("inf") if self.restarts else 0
        elif self.restarts != "auto":
            restarts = check_count("restarts", self.restarts, 0, "'auto'")
        full = self.covariance == "full" or (self.covariance == "auto" and dim <= MOST_AUTO_FULL)
        sigma = task.read_scale("sigma_init", self.sigma_init)
        return PGPESearch(task, Settings(sigma, population, full, surrogate, restarts))
