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
#: From this dimension on, a stock is used this many times, with its columns shuffled and their signs new.
#: That is as Gaussian and as orthogonal as a new one, and in 30 to 100 dimensions it searches as well.
LEAST_SHUFFLED, N_USES = 30, 8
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
        #: The populations taken since the stock was drawn, shuffled ones included.
        self.n_taken = 0

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        dim, stock = self.dim, self.stock
        if n * NEARLY_ORTHOGONAL < dim:
            return _from_table(n, dim, rng)
        if stock.shape[1] != n or self.n_taken >= len(stock) * (N_USES if dim >= LEAST_SHUFFLED else 1):
            stock, self.n_taken = _orthogonal(n, dim, rng), 0
        elif not self.n_taken % len(stock):
            stock = stock.take(rng.permutation(dim), axis=2)
            stock *= np.copysign(1, rng.random(dim) - 0.5)
        self.stock = stock
        self.n_taken += 1
        return stock[(self.n_taken - 1) % len(stock)]


def _orthogonal(n: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """Several populations of ``n`` directions."""
    populations = max(1, min(MOST_STOCKED, STOCK_NUMBERS // (n * dim)))
    width = min(n, dim)
    blocks = -(-n // width)
    normal = rng.standard_normal((populations * blocks, dim, width))
    basis, triangle = np.linalg.qr(normal)
    # The lengths of the original draws are chi-distributed; their signs undo the bias of QR.
    lengths = np.copysign(np.linalg.norm(normal, axis=1), np.diagonal(triangle, axis1=1, axis2=2))
    rows = (basis * lengths[:, None]).transpose(0, 2, 1)
    return rows.reshape(populations, -1, dim)[:, :n].copy()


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
