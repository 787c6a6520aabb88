"""Least-squares fits whose parameters differ in size by many decades, with no ``sigma_init``."""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np

from benchmarks.common import cached, print_table, show
from benchmarks.solvers import SOLVERS, Tally, speed_up

EVALS_PER_DIM = 250
#: Each model, its true parameters, and where it is observed.
MODELS: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], list[float], np.ndarray]] = {
    "saturation": (lambda p, t: p[0] * t / (p[1] + t), [2e4, 3e-3], np.geomspace(1e-4, 0.1, 30)),
    "decay": (lambda p, t: p[0] * np.exp(-p[1] * t) + p[2], [3e4, 8e-4, 150.0], np.linspace(0, 6000, 40)),
    "growth": (
        lambda p, t: p[0] / (1 + np.exp(-p[1] * (t - p[2]))),
        [7e6, 0.04, 130.0],
        np.linspace(0, 300, 40),
    ),
    "dose": (
        lambda p, t: p[0] + p[1] / (1 + np.abs(p[2] / t) ** p[3]),
        [0.05, 90.0, 2e-7, 1.4],
        np.geomspace(1e-9, 1e-4, 30),
    ),
    "two decays": (
        lambda p, t: p[0] * np.exp(-t / p[1]) + p[2] * np.exp(-t / p[3]),
        [500.0, 2e-3, 40.0, 0.05],
        np.geomspace(1e-4, 0.3, 50),
    ),
    "peak": (
        lambda p, t: p[0] * np.exp(-(((t - p[1]) / p[2]) ** 2)) + p[3] + p[4] * t,
        [1.2e3, 400.0, 250.0, 30.0, 0.02],
        np.linspace(0, 1500, 60),
    ),
    "polynomial": (
        lambda p, t: np.polyval(p, t),
        [2e-9, -3e-6, 1e-3, 0.4, -20.0, 900.0],
        np.linspace(0, 300, 40),
    ),
}


def fit_hits(solver: str, name: str, seed: int) -> np.ndarray:
    """The loss is the mean square of the residuals, in percent of the data's spread: 0 at the truth."""
    model, truth, times = MODELS[name]
    data, rng = model(np.array(truth), times), np.random.default_rng(seed)
    guess = truth * np.exp(rng.uniform(-0.7, 0.7, len(truth)))

    def loss(p: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            return float(
                np.nan_to_num(np.mean((100 * (model(p, times) - data) / data.std()) ** 2), nan=1e300)
            )

    if solver == "PGPE":
        return Tally(loss, EVALS_PER_DIM * len(guess)).run(SOLVERS[solver], lambda: guess, None, seed)
    # The peers' manuals advise scaling the parameters by their guesses. Restarts begin near the first.
    starts = iter([np.ones(len(guess)), *np.exp(rng.uniform(-0.7, 0.7, (5000, len(guess))))])
    return Tally(lambda x: loss(x * guess), EVALS_PER_DIM * len(guess)).run(
        SOLVERS[solver], starts.__next__, 0.3, seed
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()

    cases = [(name, args.first_seed + seed) for name in MODELS for seed in range(args.seeds)]
    dims = np.array([len(MODELS[name][1]) for name, _ in cases])
    ours, rows = np.array([fit_hits("PGPE", *case) for case in cases]), []
    for peer in ("pycma", "lq-CMA-ES", "SLSQP"):
        theirs = np.array([cached(fit_hits, peer, *case) for case in cases])
        shares = " / ".join(f"{np.isfinite(hits).mean():.3f}" for hits in (ours, theirs))
        rows.append([peer, show(speed_up(theirs, ours, dims, EVALS_PER_DIM * dims)), shares])
    print_table(["peer", "speed-up", "targets reached: PGPE / peer"], rows)


if __name__ == "__main__":
    main()
