"""By simulation, the time to a target on 1 to 1,000 workers, and where the driver becomes the limit.

Evaluations take 0.1 to 1 s of a simulated clock, to which the driver's real CPU time is added.
"""

from __future__ import annotations

import argparse
import heapq
import itertools
import time

import numpy as np

from benchmarks.common import interval, print_table, show
from benchmarks.workers_race import SIGMA, bbob, duration, start
from pgpeopt import PGPE

TARGET = 1e-2
#: A run is given up after this many evaluations, and this many more for each worker.
LEAST_BUDGET, BUDGET_PER_WORKER = 10_000, 150


def simulate(function: int, instance: int, workers: int, asynchronous: bool) -> tuple[float, float, bool]:
    """The seconds to the target, the driver's seconds for each evaluation, and whether it was reached."""
    f, budget = bbob(function, instance), LEAST_BUDGET + BUDGET_PER_WORKER * workers
    settings = {
        "x0": start(function, instance),
        "bounds": (-5, 5),
        "direction": "minimize",
        "max_evals": budget,
    }
    optimizer = PGPE(SIGMA, **settings, batch_size=workers, random_state=instance)
    out: list[tuple[float, int, np.ndarray]] = []
    now, driver, order = 0.0, 0.0, itertools.count()
    back, values = [], []
    while True:
        began = time.process_time()
        if back:
            optimizer.tell(np.array(back), values)
        batch = optimizer.ask(workers - len(out))
        spent = time.process_time() - began
        now, driver = now + spent, driver + spent
        for x in batch:
            heapq.heappush(out, (now + duration(x), next(order), x))
        back, values = [], []
        # As in fit, all that has come back in the meantime is told at once.
        while out and (not back or not asynchronous or out[0][0] <= now):
            end, _, x = heapq.heappop(out)
            now = max(now, end)
            back.append(x)
            values.append(f(x))
            if values[-1] <= TARGET:
                return now, driver / (optimizer.n_evals_ + len(back)), True
        if not back:
            return now, driver / optimizer.n_evals_, False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 4, 16, 64, 256, 1000])
    parser.add_argument("--functions", type=int, nargs="+", default=[6, 8, 10, 14])
    parser.add_argument("--instances", type=int, nargs="+", default=[6])
    args = parser.parse_args()

    cases, rows, alone = list(itertools.product(args.functions, args.instances)), [], None
    for workers in args.workers:
        row: list[object] = [workers]
        for asynchronous in (False, True):
            seconds, driver, reached = np.transpose(
                [simulate(*case, workers, asynchronous) for case in cases]
            )
            alone = seconds if alone is None else alone
            speed_up = show(np.exp(interval(np.log(alone / seconds))), 1)
            row += [f"{np.exp(np.log(seconds).mean()):.1f}", speed_up, f"{reached.sum():.0f}/{len(cases)}"]
        rows.append([*row, f"{1e3 * driver.mean():.2f}", f"{workers * driver.mean():.3f}"])
    modes = [
        f"{mode}: {what}" for mode in ("batches", "asynchronous") for what in ("s", "speed-up", "reached")
    ]
    print_table(
        ["workers", *modes, "driver, ms per evaluation", "driver-bound below, s per evaluation"], rows
    )


if __name__ == "__main__":
    main()
