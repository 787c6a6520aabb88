"""The continuous optimizers under test, each run as its manual advises, and how they are scored."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from benchmarks.common import interval

TARGETS = np.logspace(2, -8, 26)
Function = Callable[[np.ndarray], float]
Start = Callable[[], np.ndarray]
Solver = Callable[[Function, Start, float, int, int], object]


class Finished(Exception):  # noqa: N818
    """The budget is spent or the last target is reached."""


class Tally:
    """Counts calls of a function whose optimum is 0, and notes when each target is first reached."""

    def __init__(self, function: Function, budget: int) -> None:
        self.function, self.budget = function, budget
        self.calls = self.reached = 0
        self.hits = np.full(len(TARGETS), np.inf)

    def __call__(self, x: np.ndarray) -> float:
        if self.calls >= self.budget or self.reached == len(TARGETS):
            raise Finished
        self.calls += 1
        value = self.function(np.asarray(x, dtype=float))
        while self.reached < len(TARGETS) and value <= TARGETS[self.reached]:
            self.hits[self.reached] = self.calls
            self.reached += 1
        return value

    def run(self, solver: Solver, start: Start, sigma: float, seed: int) -> np.ndarray:
        """Evaluations that ``solver`` takes to each target; infinite where it misses."""
        with contextlib.suppress(Finished), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            solver(self, start, sigma, self.budget, seed)
        return self.hits


def speed_up(peer: np.ndarray, ours: np.ndarray, dims: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """Geometric mean of the peer's evaluations over ours, with its interval; one row per run.

    A target counts if either reached it and one of the two took more than d evaluations.
    A miss counts as the budget.
    """
    counted = np.isfinite(np.minimum(peer, ours)) & (np.maximum(peer, ours) > dims[:, None])
    logs = np.log(np.minimum(peer, budgets[:, None]) / np.minimum(ours, budgets[:, None]))
    return np.exp(interval((logs * counted).sum(axis=1), counted.sum(axis=1)))


def pgpe(f: Function, start: Start, sigma: float, budget: int, seed: int, **options: object) -> None:
    from pgpeopt import PGPE

    settings = {"x0": start(), "direction": "minimize", "max_evals": budget, "random_state": seed}
    PGPE(sigma, **settings, **options, verbose=False).fit(f)


def pgpe_plain(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    pgpe(f, start, sigma, budget, seed, surrogate=False)


def _cma_options(budget: int, seed: int) -> dict[str, object]:
    return {"maxfevals": budget, "seed": seed + 1, "verbose": -9}


def pycma(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    import cma

    cma.fmin2(f, start, sigma, _cma_options(budget, seed), restarts=9)


def pycma_diagonal(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    import cma

    cma.fmin2(f, start, sigma, {**_cma_options(budget, seed), "CMA_diagonal": True}, restarts=9)


def pycma_bipop(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    import cma

    cma.fmin2(f, start, sigma, _cma_options(budget, seed), restarts=9, bipop=True)


def lq_cma(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    import cma

    cma.fmin_lq_surr2(f, start, sigma, _cma_options(budget, seed), restarts=9)


def slsqp(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    while True:  # Until `Finished`. The default tolerance would stop short of the last targets.
        minimize(f, start(), method="SLSQP", options={"ftol": 1e-11, "maxiter": budget})


def cobyqa(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
    options = {"initial_tr_radius": sigma, "final_tr_radius": 1e-9, "maxfev": budget, "maxiter": 10 * budget}
    while True:  # As above.
        minimize(f, start(), method="COBYQA", options=options)


SOLVERS: dict[str, Solver] = {
    "PGPE": pgpe,
    "PGPE-plain": pgpe_plain,
    "pycma": pycma,
    "lq-CMA-ES": lq_cma,
    "SLSQP": slsqp,
    "COBYQA": cobyqa,
    "pycma-diagonal": pycma_diagonal,
    "BIPOP": pycma_bipop,
}
