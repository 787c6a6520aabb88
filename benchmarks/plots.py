"""The time that each plot takes for a large run, and that importing the package takes."""

from __future__ import annotations

import io
import subprocess
import sys
import time

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import interval, print_table, show
from pgpeopt import PGPE, plot

IMPORT = """
import time
start = time.process_time()
import sklearn.base
middle = time.process_time()
import pgpeopt
print((time.process_time() - start) / (middle - start))
"""


def plot_seconds(dim: int, n_evals: int) -> list[str]:
    weights = 1 / np.arange(1, dim + 1) ** 2
    opt = PGPE(x0=np.ones(dim), max_evals=n_evals, vectorized=True, surrogate=False, random_state=0)
    opt.fit(lambda x: -(x**2) @ weights)
    seconds = []
    for function in (plot.progress, plot.parameters, plot.importance):
        start = time.process_time()
        function(opt).figure.savefig(io.BytesIO())
        seconds.append(f"{time.process_time() - start:.1f}")
        plt.close()
    return seconds


def main() -> None:
    plt.switch_backend("agg")
    plot_seconds(2, 100)  # Loads the fonts and the modules.
    rows = [[dim, *plot_seconds(dim, 100_000)] for dim in (10, 1000)]
    print_table(["parameters, at 100,000 evaluations", "progress, s", "parameters, s", "importance, s"], rows)
    ratios = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5)]
    print(f"\nimport pgpeopt over import sklearn.base: {show(interval(ratios))}")


if __name__ == "__main__":
    main()
