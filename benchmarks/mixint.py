"""Evaluations to 26 targets on bbob-mixint, where four parameters in five are integers, beside CMAwM."""

from __future__ import annotations

import argparse
import itertools

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import cached, print_table, show
from benchmarks.solvers import Function, Start, Tally, speed_up
from benchmarks.suites import open_problem, suite_optimum


def mixint_hits(solver: str, function: int, dim: int, instance: int, evals_per_dim: int) -> np.ndarray:
    optimum = cached(suite_optimum, "bbob-mixint", function, dim, instance)
    _suite, problem = open_problem("bbob-mixint", function, dim, instance)
    low, high = np.array(problem.lower_bounds), np.array(problem.upper_bounds)
    whole = np.arange(dim) < problem.number_of_integer_variables
    seed = 10_000 * function + 100 * dim + instance
    rng = np.random.default_rng(seed)

    def start() -> np.ndarray:
        point = rng.uniform(low, high)
        return np.where(whole, np.rint(point), point)

    def pgpe(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
        from pgpeopt import PGPE, Integer, Real

        space = {f"x{i}": (Integer if whole[i] else Real)(low[i], high[i]) for i in range(dim)}
        settings = {"x0": dict(zip(space, start(), strict=True)), "max_evals": budget, "random_state": seed}
        PGPE(space=space, direction="minimize", verbose=False, **settings).fit(
            lambda **x: f(list(x.values()))
        )

    def cma_with_margin(f: Function, start: Start, sigma: float, budget: int, seed: int) -> None:
        from cmaes import CMAwM

        population = None
        for restart in itertools.count():  # With a doubled population, until the tally ends it.
            settings = {
                "cov": np.diag((high - low) ** 2),
                "population_size": population,
                "seed": seed + restart,
            }
            optimizer = CMAwM(start(), sigma, np.column_stack([low, high]), whole * 1.0, **settings)
            while not optimizer.should_stop():
                pairs = [optimizer.ask() for _ in range(optimizer.population_size)]
                optimizer.tell([(told, f(evaluated)) for evaluated, told in pairs])
            population = 2 * optimizer.population_size

    tally = Tally(lambda x: problem(x) - optimum, evals_per_dim * dim)
    return tally.run(pgpe if solver == "PGPE" else cma_with_margin, start, 0.2, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[5, 10, 20])
    parser.add_argument("--instances", type=int, nargs="+", default=range(6, 11))
    parser.add_argument("--evals-per-dim", type=int, default=250)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    cases = list(itertools.product(range(1, 25), args.dims, args.instances, [args.evals_per_dim]))
    ours = np.array(Parallel(args.jobs)(delayed(mixint_hits)("PGPE", *case) for case in cases))
    peer = np.array(Parallel(args.jobs)(delayed(cached)(mixint_hits, "CMAwM", *case) for case in cases))
    dims, rows = np.array(cases)[:, 1], []
    for label, chosen in [*((d, dims == d) for d in args.dims), ("all", dims > 0)]:
        ratio = speed_up(peer[chosen], ours[chosen], dims[chosen], dims[chosen] * args.evals_per_dim)
        rows.append(
            [label, show(ratio), " / ".join(f"{np.isfinite(r[chosen]).mean():.3f}" for r in (ours, peer))]
        )
    print_table(["d", "over CMAwM", "targets reached: PGPE / CMAwM"], rows)


if __name__ == "__main__":
    main()
