"""Evaluations until the recommended point reaches each target on bbob-noisy, beside pycma's noise handler."""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import cocoex
import numpy as np

from benchmarks.common import cached, print_table, show
from benchmarks.solvers import TARGETS, Finished, Start, speed_up

SIGMA = 2.0
#: The recommendation is looked at whenever the evaluations have grown by this factor.
GROWTH = 1.03
#: For each three functions, the noiseless BBOB function with the same optimal value.
ORIGINALS = (1, 8, 1, 8, 7, 10, 14, 17, 19, 21)
NOISES = ("Gaussian", "uniform", "Cauchy")


class Trial:
    """One run on one problem: counts its evaluations, and scores its recommendations without noise."""

    def __init__(self, function: int, dim: int, instance: int, budget: int) -> None:
        group = (function - 101) // 3
        self.suite = cocoex.Suite("bbob-noisy", "", f"dimensions:{dim} instance_indices:{instance}")
        self.problem, self.twin = (
            self.suite.get_problem(function - 101),
            self.suite.get_problem(3 * group + 2),
        )
        optimum = cocoex.BareProblem("bbob", ORIGINALS[group], dim, instance).best_value()
        self.offset = optimum + (10 if group < 2 else 1000) + 1.01e-8
        self.budget, self.calls, self.due = budget, 0, 0.0
        self.hits = np.full(len(TARGETS), np.inf)

    def __call__(self, x: np.ndarray) -> float:
        if self.calls >= self.budget:
            raise Finished
        self.calls += 1
        return float(self.problem(x))

    def error(self, x: np.ndarray) -> float:
        """The twin with Cauchy noise mostly adds a constant, so a value that it gives twice is exact."""
        seen = set()
        while (value := float(self.twin(x))) not in seen and len(seen) < 100:
            seen.add(value)
        return value - self.offset

    def recommend(self, point: Callable[[], np.ndarray]) -> None:
        if self.calls >= self.due:
            self.due = GROWTH * self.calls
            reached = self.error(point()) <= TARGETS
            self.hits[reached] = np.minimum(self.hits[reached], self.calls)
            if reached.all():
                raise Finished


def pgpe(trial: Trial, start: Start, seed: int) -> None:
    from pgpeopt import PGPE

    optimizer = PGPE(SIGMA, x0=start(), direction="minimize", max_evals=trial.budget, random_state=seed)
    optimizer.fit(trial, callback=lambda o: trial.recommend(lambda: o.best_params_))


def pycma(trial: Trial, start: Start, seed: int, most_repeats: int = 1) -> None:
    import cma

    def look(strategy: Any) -> None:
        trial.recommend(lambda: strategy.result.xfavorite)

    handler = cma.NoiseHandler(trial.problem.dimension, maxevals=[1, 1, most_repeats])
    options = {"maxfevals": trial.budget, "seed": seed + 1, "verbose": -9}
    cma.fmin2(trial, start, SIGMA, options, restarts=9, noise_handler=handler, callback=look)


#: The handler's default only widens the search; its manual's example also repeats up to 30 times.
SOLVERS: dict[str, Callable[[Trial, Start, int], None]] = {
    "PGPE": pgpe,
    "pycma": pycma,
    "pycma-30": functools.partial(pycma, most_repeats=30),
}


def noisy_hits(solver: str, function: int, dim: int, instance: int, evals_per_dim: int) -> np.ndarray:
    seed = 10_000 * function + 100 * dim + instance
    rng, trial = np.random.default_rng(seed), Trial(function, dim, instance, evals_per_dim * dim)
    with contextlib.suppress(Finished), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        SOLVERS[solver](trial, lambda: rng.uniform(-4, 4, dim), seed)
    return trial.hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 5, 10])
    parser.add_argument("--instances", type=int, nargs="+", default=range(6, 16))
    parser.add_argument("--evals-per-dim", type=int, default=1000)
    args = parser.parse_args()

    cases = list(itertools.product(range(101, 131), args.dims, args.instances, [args.evals_per_dim]))
    ours = np.array([noisy_hits("PGPE", *case) for case in cases])
    peers = {
        name: np.array([cached(noisy_hits, name, *case) for case in cases]) for name in list(SOLVERS)[1:]
    }
    functions, dims = np.array(cases)[:, :2].T

    def row(label: str, chosen: np.ndarray) -> list[str]:
        budgets = dims[chosen] * args.evals_per_dim
        ratios = [speed_up(peer[chosen], ours[chosen], dims[chosen], budgets) for peer in peers.values()]
        shares = [f"{np.isfinite(hits[chosen]).mean():.2f}" for hits in (ours, *peers.values())]
        return [label, *map(show, ratios), " / ".join(shares)]

    severe = functions > 106
    rows = [row("moderate noise", ~severe)]
    rows += [row(f"severe {noise}", severe & ((functions - 101) % 3 == i)) for i, noise in enumerate(NOISES)]
    rows += [*(row(f"d = {dim}", dims == dim) for dim in args.dims), row("all", dims > 0)]
    print_table(["", *(f"over {name}" for name in peers), "targets reached: " + " / ".join(SOLVERS)], rows)


if __name__ == "__main__":
    main()
