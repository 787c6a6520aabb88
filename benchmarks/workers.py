"""The throughput of two workers, beside one, and beside two processes that share nothing.

Needs two idle cores. Starting the workers is left out of the rates, and shown apart.
"""

from __future__ import annotations

import argparse
import functools
import time
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import interval, print_table, show
from pgpeopt import PGPE

CALL_SECONDS = 0.05


def spin(x: np.ndarray, turns: int) -> float:
    """A fixed amount of work, so that a busy machine makes it slower."""
    total = 0
    for turn in range(turns):
        total += turn
    return -float(np.sum(np.abs(x) ** 1.5))


def calibrate() -> int:
    began = time.process_time()
    spin(np.zeros(1), 5_000_000)
    return int(5_000_000 * CALL_SECONDS / (time.process_time() - began))


def rate(
    task: Any, settings: dict[str, Any], n_jobs: int | None, seconds: float, seed: int
) -> tuple[float, float]:
    """Work per second after the first batch, and the seconds to the end of that batch."""
    marks: list[tuple[float, int]] = []

    def note(optimizer: PGPE) -> bool:
        marks.append((time.perf_counter(), optimizer.n_steps_ or optimizer.n_evals_))
        return marks[-1][0] - marks[0][0] >= seconds

    began = time.perf_counter()
    PGPE(**settings, n_jobs=n_jobs, random_state=seed).fit(task, callback=note)
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]), marks[0][0] - began


def main() -> None:
    from pgpeopt.rl import Rollout

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--env", default="HalfCheetah-v5")
    args = parser.parse_args()

    tasks = {
        "50 ms of Python": (
            functools.partial(spin, turns=calibrate()),
            {"x0": np.ones(10), "max_evals": 10**4},
        ),
        args.env: (Rollout(args.env), {"max_steps": 10**7}),
    }
    rows = []
    with Parallel(2) as pair:
        for name, (task, settings) in tasks.items():
            pair(delayed(rate)(task, settings, 1, 0.0001, 0) for _ in range(2))  # Imports.
            runs = []
            for seed in range(args.repeats):
                one, _ = rate(task, settings, None, args.seconds, seed)
                two, start = rate(task, settings, 2, args.seconds, seed)
                apart = pair(delayed(rate)(task, settings, 1, args.seconds, seed) for _ in range(2))
                both = apart[0][0] + apart[1][0]
                runs.append([two / one, both / one, two / both, start])
            rows.append([name, *(show(interval(column)) for column in np.transpose(runs))])
    header = ["two workers / one", "two independent / one", "two workers / two independent", "first batch, s"]
    print_table(["objective", *header], rows)


if __name__ == "__main__":
    main()
