"""Evaluations to 26 targets on the 24 BBOB functions, beside pycma, lq-CMA-ES, SLSQP and COBYQA."""

from __future__ import annotations

import argparse
import itertools

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import cached, print_table, show
from benchmarks.solvers import SOLVERS, Tally, speed_up
from benchmarks.suites import bbob_function

SIGMA = 2.0


def bbob_hits(solver: str, function: int, dim: int, instance: int, evals_per_dim: int) -> np.ndarray:
    seed = 10_000 * function + 100 * dim + instance
    rng = np.random.default_rng(seed)
    tally = Tally(bbob_function(function, dim, instance), evals_per_dim * dim)
    return tally.run(SOLVERS[solver], lambda: rng.uniform(-4, 4, dim), SIGMA, seed)


def hits(solver: str, *case: int) -> np.ndarray:
    ours = solver.startswith("PGPE")
    return bbob_hits(solver, *case) if ours else cached(bbob_hits, solver, *case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 5, 10, 20])
    parser.add_argument("--functions", type=int, nargs="+", default=range(1, 25))
    parser.add_argument("--instances", type=int, nargs="+", default=range(6, 16))
    parser.add_argument("--evals-per-dim", type=int, default=250)
    parser.add_argument("--ours", default="PGPE", choices=SOLVERS)
    parser.add_argument(
        "--peers", nargs="+", default=["pycma", "lq-CMA-ES", "SLSQP", "COBYQA"], choices=SOLVERS
    )
    parser.add_argument("--by-function", action="store_true")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    cases = list(itertools.product(args.functions, args.dims, args.instances, [args.evals_per_dim]))
    results = {
        solver: np.array(Parallel(args.jobs)(delayed(hits)(solver, *case) for case in cases))
        for solver in [args.ours, *args.peers]
    }
    functions, dims = np.array(cases)[:, :2].T
    budgets = dims * args.evals_per_dim

    def row(label: object, chosen: np.ndarray) -> list[object]:
        ours = results[args.ours][chosen]
        ratios = [speed_up(results[p][chosen], ours, dims[chosen], budgets[chosen]) for p in args.peers]
        shares = [f"{np.isfinite(result[chosen]).mean():.3f}" for result in results.values()]
        return [label, *map(show, ratios), " / ".join(shares)]

    header = [*(f"over {peer}" for peer in args.peers), "targets reached: " + " / ".join(results)]
    if args.by_function:
        print_table(["function", *header], [row(f, functions == f) for f in args.functions])
    print_table(["d", *header], [*(row(d, dims == d) for d in args.dims), row("all", dims > 0)])


if __name__ == "__main__":
    main()
