"""Time to each target where the objective takes microseconds: the BBOB functions, beside pycma."""

from __future__ import annotations

import argparse
import functools
import itertools
import time

import numpy as np

from benchmarks.common import interval, print_table, show
from benchmarks.solvers import SOLVERS, TARGETS, Finished, Function, Tally
from benchmarks.suites import bbob_function


class Stopwatch(Tally):
    """Also notes the seconds to each target, and ends the run once ``limit`` seconds have passed."""

    def __init__(self, function: Function, limit: float) -> None:
        super().__init__(function, 10**9)
        self.limit, self.begin = limit, time.process_time()
        self.seconds = np.full(len(TARGETS), np.inf)

    def __call__(self, x: np.ndarray) -> float:
        before, value = self.reached, super().__call__(x)
        if self.reached > before or self.calls % 32 == 0:
            elapsed = time.process_time() - self.begin
            if elapsed > self.limit:
                raise Finished
            self.seconds[before : self.reached] = elapsed
        return value


def race(solver: str, function: int, dim: int, instance: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """The seconds and the evaluations to each target."""
    seed = 10_000 * function + 100 * dim + instance
    watch = Stopwatch(bbob_function(function, dim, instance), limit)
    start = functools.partial(np.random.default_rng(seed).uniform, -4, 4, dim)
    return watch.seconds, watch.run(SOLVERS[solver], start, 2.0, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[2, 5, 10, 20])
    parser.add_argument("--instances", type=int, nargs="+", default=[6, 7])
    parser.add_argument("--seconds-per-dim", type=float, default=0.1)
    args = parser.parse_args()

    solvers, rows = ("PGPE", "pycma"), []
    for solver in solvers:
        race(solver, 8, 2, 1, 0.1)  # Imports are not what is timed.
    for dim in args.dims:
        limit, cases = args.seconds_per_dim * dim, list(itertools.product(range(1, 25), args.instances))
        results = np.array([[race(solver, f, dim, i, limit) for solver in solvers] for f, i in cases])
        (ours, theirs), hits = results[:, :, 0].swapaxes(0, 1), results[:, :, 1]
        counted = np.isfinite(np.minimum(ours, theirs)) & (hits.max(axis=1) > dim)
        logs = (np.log(np.minimum(theirs, limit) / np.minimum(ours, limit)) * counted).sum(axis=1)
        multimodal = np.array([f in (3, 4) or f > 14 for f, _ in cases])
        groups = (multimodal | True, ~multimodal, multimodal)
        ratios = [show(np.exp(interval(logs[group], counted[group].sum(axis=1)))) for group in groups]
        rows.append([dim, *ratios, f"{np.isfinite(ours).mean():.3f} / {np.isfinite(theirs).mean():.3f}"])
    print_table(["d", "pycma's time over PGPE's", "unimodal", "multimodal", "targets reached"], rows)


if __name__ == "__main__":
    main()
