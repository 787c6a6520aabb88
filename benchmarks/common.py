"""What the benchmarks share: the cache of peers' results, intervals and tables."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")
CACHE = Path(__file__).parent / ".cache"


def cached(function: Callable[..., T], *arguments: Any) -> T:
    """Call ``function`` once per set of arguments. For peers' evaluation counts, never for times."""
    path = CACHE / function.__name__ / ("-".join(map(str, arguments)) + ".pickle")
    if not path.exists():
        result = function(*arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(result))
    return pickle.loads(path.read_bytes())


def interval(totals: ArrayLike, counts: ArrayLike | None = None) -> np.ndarray:
    """Mean and its 95% bootstrap interval. Runs are resampled whole: a total and a count each."""
    totals = np.asarray(totals, dtype=float)
    counts = np.ones_like(totals) if counts is None else np.asarray(counts, dtype=float)
    draws = np.random.default_rng(0).integers(len(totals), size=(2000, len(totals)))
    means = totals[draws].sum(axis=1) / np.maximum(counts[draws].sum(axis=1), 1)
    return np.array([totals.sum() / max(counts.sum(), 1), *np.quantile(means, [0.025, 0.975])])


def show(values: np.ndarray, digits: int = 2) -> str:
    """Format what `interval` returned."""
    return "{:.{n}f} ({:.{n}f} to {:.{n}f})".format(*values, n=digits)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
