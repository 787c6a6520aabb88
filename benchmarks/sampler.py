"""PGPESampler inside Optuna, beside PGPE on its own and Optuna's TPE."""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import optuna

from benchmarks.common import interval, print_table, show
from benchmarks.tables import HELD_OUT, MARKS, TUNED_ON, curves, load_table
from pgpeopt.integrations import PGPESampler

FIRST_SEED = 100


def sampler_curve(sampler: Any, name: str) -> np.ndarray:
    """The table's score of the best so far after each trial."""
    table, study = load_table(name), optuna.create_study(sampler=sampler)
    distributions = table.distributions()
    for _ in range(MARKS[-1]):
        trial = study.ask(distributions)
        study.tell(trial, float(table.losses[table.index(trial.params)]))
    return np.minimum.accumulate([table.scores[table.index(trial.params)] for trial in study.trials])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    names, seeds = TUNED_ON + HELD_OUT, range(FIRST_SEED, FIRST_SEED + args.seeds)
    results = {"PGPESampler": [[sampler_curve(PGPESampler(seed), name) for seed in seeds] for name in names]}
    for method in ("PGPE", "TPE"):
        results[method] = [curves(method, name, args.seeds, 1, FIRST_SEED) for name in names]
    rows = [
        [method, *(show(interval(np.mean(result, axis=0)[:, mark - 1])) for mark in MARKS)]
        for method, result in results.items()
    ]
    print_table(["all 15 tables", *(f"{mark} trials" for mark in MARKS)], rows)


if __name__ == "__main__":
    main()
