"""Peak memory at a million evaluations and at a million parameters, over what history and population need.

Each case runs in a new process. The peak is the resident size's, less that after the imports. Needs Linux.
"""

from __future__ import annotations

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from pgpeopt import PGPE
from pgpeopt.run.history import FIELDS, MOST_KEPT_PARAMETERS

#: Parameters, evaluations, the loop, and PGPE's settings.
CASES = [
    (10, 10**6, "fit", {}),
    (10, 10**6, "ask and tell", {"surrogate": False, "restarts": 0}),
    (10**6, 140, "fit", {}),
    (10**6, 140, "fit with a checkpoint", {}),
]


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(dim: int, n: int, way: str, settings: dict[str, object]) -> tuple[int, int, int]:
    """The bytes used, the bytes needed, and the batches."""
    PGPE(x0=np.ones(3), max_evals=100).fit(lambda x: -x @ x)
    x0, before = np.ones(dim), peak()
    optimizer = PGPE(x0=x0, direction="minimize", random_state=0, **settings)
    if way == "ask and tell":
        # With no budget this goes on long after convergence.
        for _ in range(n // 10):
            batch = optimizer.ask(10)
            assert np.isfinite(batch).all()
            optimizer.tell(batch, np.einsum("ij,ij->i", batch, batch))
    else:
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = Path(folder, "run") if "checkpoint" in way else None
            optimizer.set_params(max_evals=n, checkpoint=checkpoint).fit(lambda x: x @ x)
    used = peak() - before
    population = np.bincount(optimizer.history_["iteration"]).max()
    needed = 8 * (n * (len(FIELDS) + dim * (dim <= MOST_KEPT_PARAMETERS)) + population * dim)
    return used, needed, optimizer.n_iter_


def main() -> None:
    rows = []
    for dim, n, way, settings in CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            used, needed, batches = process.submit(measure, dim, n, way, settings).result()
        sizes = [f"{used / 1e6:.0f}", f"{needed / 1e6:.0f}", f"{used / needed:.2f}"]
        rows.append([f"{dim:,}", f"{n:,}", f"{batches:,}", way, *sizes])
    print_table(["parameters", "evaluations", "batches", "loop", "peak, MB", "needed, MB", "ratio"], rows)


if __name__ == "__main__":
    main()
