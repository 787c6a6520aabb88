"""Standard Gaussian directions for mirrored pairs, orthogonal to each other."""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

#: Random directions are orthogonal enough by themselves with this many dimensions for each.
NEARLY_ORTHOGONAL = 40
#: Small populations are drawn ahead, up to this many numbers, which spreads the cost of the calls.
STOCK_NUMBERS = 4096
MOST_STOCKED = 64
#: Past this dimension a population takes tens of megabytes, so that no second one may stand beside it:
#: directions are kept in single precision, and are worked on this many columns at a time.
LARGE = 2**15
#: The table of noise holds this many numbers, or this many directions' worth. In 640 dimensions the first
#: searches as fresh numbers do, and a table of 8 directions within 5% of that.
LEAST_TABLE, TABLE_ROWS = 2**17, 8


class Directions:
    """Each row is N(0, I) by itself; rows are orthogonal in blocks of ``dim``."""

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self.stock = np.empty((0, 0, dim))

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if n * NEARLY_ORTHOGONAL < self.dim:
            return _from_table(n, self.dim, rng)
        if not len(self.stock) or self.stock.shape[1] != n:
            populations = max(1, min(MOST_STOCKED, STOCK_NUMBERS // (n * self.dim)))
            width = min(n, self.dim)
            blocks = -(-n // width)
            normal = rng.standard_normal((populations * blocks, self.dim, width))
            basis, triangle = np.linalg.qr(normal)
            # The lengths of the original draws are chi-distributed; their signs undo the bias of QR.
            lengths = np.copysign(np.linalg.norm(normal, axis=1), np.diagonal(triangle, axis1=1, axis2=2))
            rows = (basis * lengths[:, None]).transpose(0, 2, 1)
            self.stock = rows.reshape(populations, -1, self.dim)[:, :n].copy()
        directions, self.stock = self.stock[0], self.stock[1:]
        return directions


def _from_table(n: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """``n`` windows on a table of Gaussian numbers, at random places, with a random sign for each column.

    Drawing every number would cost more than all else in a round. The signs cancel what the table has of
    correlations between neighbours, so that no direction is favoured for good.
    """
    windows = _windows(dim)
    places = (rng.random(n + 1) * len(windows)).astype(int)
    directions = windows[places[:n]]
    directions *= np.copysign(1, windows[places[n]])
    return directions


@functools.lru_cache(maxsize=4)
def _windows(dim: int) -> np.ndarray:
    """Every stretch of ``dim`` numbers of one table. It is the same in all runs, so no file holds it."""
    size, kind = max(LEAST_TABLE, TABLE_ROWS * dim), np.float32 if dim > LARGE else np.float64
    table = np.random.default_rng(0).standard_normal(size + dim - 1, kind)
    # As a ring of mean square 1, it gives each column a variance of exactly 1. Else the scales would drift.
    table[size:] = table[: dim - 1]
    table /= math.sqrt(np.einsum("i,i", table[:size], table[:size], dtype=float) / size)
    return sliding_window_view(table, dim)
