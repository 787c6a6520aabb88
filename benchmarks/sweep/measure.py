"""A case of the sweep, and how its time and memory are taken."""

from __future__ import annotations

import cProfile
import gc
import pstats
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from benchmarks.common import print_table
from benchmarks.overhead import ratio

#: Does the work that is timed, and returns how many units it did.
Job = Callable[[], int]
#: Sets up a job of the given size, off the clock.
Maker = Callable[[int], Job]

FACTOR = 10
HEADER = [
    "n",
    "µs each at n, 10 n",
    "time grows",
    "MB at 10 n",
    "memory grows",
    "fastest peer",
    "peer over ours at 10 n",
]
IMPORT = "import time; began = time.process_time(); import {}; print(time.process_time() - began)"


class Case(NamedTuple):
    """``name`` says what ``n`` counts, and ``unit`` what a job does."""

    name: str
    unit: str
    n: int
    ours: Maker
    peers: Mapping[str, Maker] = {}


def timed(make: Maker, n: int) -> tuple[float, float]:
    """CPU seconds in all, and for each unit."""
    job = make(n)
    began = time.process_time()
    units = job()
    seconds = time.process_time() - began
    return seconds, seconds / units


def peak_bytes(make: Maker, n: int) -> int:
    """The most that Python and NumPy held at once for the job. Tracing is slow, so it runs apart."""
    job = make(n)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(case: Case, repeats: int) -> list[str]:
    """One row under `HEADER`. The fastest peer is the one that is so between the two sizes."""
    sizes = (case.n, FACTOR * case.n)
    for make in (case.ours, *case.peers.values()):
        timed(make, case.n)  # Imports and caches.
    # Else each collection would walk through all that the peers have imported.
    gc.collect()
    gc.freeze()
    peer = min(case.peers, key=lambda name: timed(case.peers[name], 3 * case.n)[1], default="")
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append([timed(case.ours, n) for n in sizes])
        if peer:
            theirs.append(timed(case.peers[peer], sizes[1])[1])
    seconds, each = np.median(ours, axis=0).T
    small, large = (peak_bytes(case.ours, n) for n in sizes)
    return [
        case.name,
        f"{case.n:,}",
        f"{_digits(1e6 * each[0])}, {_digits(1e6 * each[1])} per {case.unit}",
        f"{seconds[1] / seconds[0]:.1f}",
        _digits(large / 1e6),
        f"{large / small:.1f}",
        peer,
        ratio(theirs, np.array(ours)[:, 1, 1]) if peer else "",
    ]


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def profile(case: Case) -> None:
    timed(case.ours, case.n)
    profiler = cProfile.Profile()
    profiler.runcall(case.ours(FACTOR * case.n))
    print(f"\n{case.name}")
    pstats.Stats(profiler).sort_stats("cumulative").print_stats("pgpeopt", 30)


def print_imports(repeats: int) -> None:
    """Each in a new process."""
    names = ("pgpeopt", "sklearn.base", "cmaes", "cma", "optuna")
    ours, *others = np.transpose(
        [
            [float(subprocess.check_output([sys.executable, "-c", IMPORT.format(name)])) for name in names]
            for _ in range(repeats)
        ]
    )
    rows = [
        [f"`{name}`", f"{np.median(seconds):.2f}", ratio(seconds, ours) if seconds is not ours else ""]
        for name, seconds in zip(names, [ours, *others], strict=True)
    ]
    print_table(["import", "CPU seconds", "over ours"], rows)
