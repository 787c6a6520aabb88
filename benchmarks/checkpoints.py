"""What a checkpoint adds to a run of 10 ms evaluations, and whether its cost grows with the run."""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import interval, print_table, show
from pgpeopt import PGPE, load

CALL_SECONDS = 0.01
SETTINGS = {"x0": np.ones(10), "direction": "minimize", "random_state": 0}


def rastrigin(x: np.ndarray) -> float:
    return float(x @ x + 10 * (len(x) - np.cos(2 * np.pi * x).sum()))


def own_seconds(n: int, way: str, **settings: Any) -> tuple[float, float]:
    """Wall and CPU time outside the objective, which keeps the core busy for 10 ms."""
    inside = np.zeros(2)

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])

    def f(x: np.ndarray) -> float:
        began = clocks()
        while time.perf_counter() < began[0] + CALL_SECONDS:
            pass
        inside[:] += clocks() - began
        return rastrigin(x)

    optimizer, began = PGPE(**SETTINGS, max_evals=n, **settings), clocks()
    if way == "fit":
        optimizer.fit(f)
    while optimizer.stop_reason_ is None:
        batch = optimizer.ask()
        optimizer.tell(batch, list(map(f, batch)))
    return tuple(clocks() - began - inside)


def cpu_by_stretch(n: int, stretches: int, **settings: Any) -> np.ndarray:
    """CPU seconds per evaluation in each stretch of a run on an objective that takes microseconds."""
    marks, calls = [], iter(range(n))

    def f(x: np.ndarray) -> float:
        if next(calls) % (n // stretches) == 0:
            marks.append(time.process_time())
        return rastrigin(x)

    PGPE(**SETTINGS, max_evals=n, surrogate=False, **settings).fit(f)
    return np.diff([*marks[:stretches], time.process_time()]) / (n // stretches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=int, default=150)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--long", type=int, default=100_000)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        PGPE(**SETTINGS, max_evals=50, checkpoint=Path(folder, "imports")).fit(rastrigin)
        rows = []
        for way in ("fit", "ask and tell"):
            added = []
            for repeat in range(args.repeats):
                without = np.array(own_seconds(args.evals, way))
                kept = np.array(own_seconds(args.evals, way, checkpoint=Path(folder, f"{way}{repeat}")))
                added.append(100 * (kept - without) / (without + args.evals * CALL_SECONDS))
            rows.append([way, *(show(interval(column), 1) for column in np.transpose(added))])
        print_table(["loop", "added wall time, %", "added CPU time, %"], rows)

        path, stretches = Path(folder, "long"), 5
        added = cpu_by_stretch(args.long, stretches, checkpoint=path) - cpu_by_stretch(args.long, stretches)
        ends = [f"{args.long // stretches * (i + 1):,}" for i in range(stretches)]
        print_table(
            ["evaluations up to", *ends], [["added µs each", *(f"{1e6 * each:.0f}" for each in added)]]
        )
        began = time.process_time()
        load(path)
        seconds = time.process_time() - began
        print(f"\nThe file has {path.stat().st_size / 1e6:.1f} MB and loads in {seconds:.2f} s.")


if __name__ == "__main__":
    main()
