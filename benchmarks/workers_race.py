"""32 workers on objectives that sleep for 0.1 to 1 s: how busy they are, and who reaches a score first.

Each peer runs for a fixed time. We then run until we have matched both of their scores, for at most twice
that time. The ratio is the time at which the peer found its best over the time that we took to match it.
TPE's clock runs as if its sampler took no time, as that time would not matter with slower objectives.
"""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cma
import cocoex
import numpy as np
import optuna

from benchmarks.common import interval, print_table, show
from pgpeopt import PGPE

WORKERS, DIM, INSTANCE, SIGMA = 32, 10, 6, 2.0
SHORTEST, SPREAD = 0.1, 10
MEAN_SECONDS = SHORTEST * (SPREAD - 1) / math.log(SPREAD)
#: BBOB counts a function as solved this close to its optimum.
SOLVED = 1e-8


def duration(x: np.ndarray) -> float:
    """Log-uniform over a factor of ten, and unrelated to the score."""
    return SHORTEST * SPREAD ** (zlib.crc32(np.asarray(x, dtype=float).tobytes()) / 2**32)


def bbob(function: int, instance: int = INSTANCE) -> Callable[[np.ndarray], float]:
    problem = cocoex.BareProblem("bbob", function, DIM, instance)
    optimum = problem.best_value()
    return lambda x: problem(np.asarray(x, dtype=float)) - optimum


def start(function: int, instance: int = INSTANCE) -> np.ndarray:
    return np.random.default_rng([function, instance]).uniform(-4, 4, DIM)


class Sleeper:
    """The objective. It notes each call in a file."""

    def __init__(self, function: int, log: Path) -> None:
        self.function, self.log = function, log
        log.write_text("")

    def __call__(self, x: np.ndarray) -> float:
        began = time.time()
        time.sleep(duration(x))
        value = bbob(self.function)(x)
        with self.log.open("a") as log:
            log.write(f"{began} {time.time()} {max(value, SOLVED)}\n")
        return value

    def calls(self) -> np.ndarray:
        """Start, end and value of each call, in seconds from the first start."""
        calls = np.loadtxt(self.log)
        calls[:, :2] -= calls[:, 0].min()
        return calls[calls[:, 1].argsort()]


def run_pycma(f: Sleeper, seconds: float) -> None:
    options = {"popsize": WORKERS, "bounds": [-5, 5], "seed": f.function, "verbose": -9}
    strategy, end = cma.CMAEvolutionStrategy(start(f.function), SIGMA, options), time.time() + seconds
    with ThreadPoolExecutor(WORKERS) as threads:
        while time.time() < end:
            batch = strategy.ask()
            strategy.tell(batch, list(threads.map(f, batch)))


def run_tpe(f: Sleeper, seconds: float) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Optuna's manual advises the constant liar for parallel trials.
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=f.function, constant_liar=True))
    study.optimize(
        lambda trial: f(np.array([trial.suggest_float(f"x{i}", -5, 5) for i in range(DIM)])),
        n_trials=round(WORKERS * seconds / MEAN_SECONDS),
        n_jobs=WORKERS,
    )


def run_ours(f: Sleeper, goal: float, seconds: float) -> None:
    """At least a quarter of ``seconds``, for the busy share's sake."""
    settings = {
        "x0": start(f.function),
        "bounds": (-5, 5),
        "direction": "minimize",
        "random_state": f.function,
    }
    optimizer, began = PGPE(SIGMA, **settings, max_evals=10**5, n_jobs=WORKERS, asynchronous=True), []

    def done(optimizer: PGPE) -> bool:
        began.append(time.time())
        return began[-1] - began[0] >= (seconds / 4 if optimizer.best_score_ <= goal else 2 * seconds)

    with ThreadPoolExecutor(WORKERS) as threads:
        optimizer.fit(f, callback=done, executor=threads)


def busy_share(calls: np.ndarray) -> float:
    """Up to the start of the last call."""
    last = calls[:, 0].max()
    return float(np.diff(np.minimum(calls[:, :2], last)).sum() / (WORKERS * last))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, nargs="+", default=range(1, 25, 3))
    parser.add_argument("--seconds", type=float, default=20.0)
    args = parser.parse_args()

    rows, ratios, shares = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls")
        for function in args.functions:
            bests, busy = [], []
            for peer in (run_pycma, run_tpe):
                peer(f := Sleeper(function, log), args.seconds)
                calls = f.calls()
                busy.append(busy_share(calls))
                if peer is run_tpe:
                    slept = calls[:, 1] - calls[:, 0]
                    calls[:, 1] = [
                        np.clip(end - calls[:, 0], 0, slept).sum() / WORKERS for end in calls[:, 1].copy()
                    ]
                in_time = calls[calls[:, 1] <= args.seconds]
                bests.append(in_time[in_time[:, 2].argmin(), 1:])
            run_ours(f := Sleeper(function, log), min(value for _, value in bests), args.seconds)
            calls = f.calls()
            ours = [min(calls[calls[:, 2] <= value, 1], default=math.inf) for _, value in bests]
            ratios.append(
                [theirs / min(own, 2 * args.seconds) for (theirs, _), own in zip(bests, ours, strict=True)]
            )
            shares.append([busy_share(calls), *busy])
            times = [f"{theirs:.1f} / {own:.1f}" for (theirs, _), own in zip(bests, ours, strict=True)]
            print(function, *times, file=sys.stderr)
            rows.append([function, *times, " / ".join(f"{share:.2f}" for share in shares[-1])])
    overall = [show(np.exp(interval(np.log(column)))) for column in np.transpose(ratios)]
    rows.append(["all", *overall, " / ".join(show(interval(column)) for column in np.transpose(shares))])
    print_table(
        ["function", "seconds, pycma / ours", "seconds, TPE / ours", "busy: ours / pycma / TPE"], rows
    )


if __name__ == "__main__":
    main()
