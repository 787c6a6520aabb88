"""Standard Gaussian directions for mirrored pairs, orthogonal to each other."""

from __future__ import annotations

import numpy as np

#: Random directions are orthogonal enough by themselves with this many dimensions for each.
NEARLY_ORTHOGONAL = 40
#: Small populations are drawn ahead, up to this many numbers, which spreads the cost of the calls.
STOCK_NUMBERS = 4096
MOST_STOCKED = 64
#: Past this dimension a population takes tens of megabytes, so that no second one may stand beside it:
#: directions are kept in single precision, and are worked on this many columns at a time.
LARGE = 2**15


class Directions:
    """Each row is N(0, I) by itself; rows are orthogonal in blocks of ``dim``."""

    def __init__(self, dim: int) -> None:
        self.dim = dim
        self.stock = np.empty((0, 0, dim))

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        if n * NEARLY_ORTHOGONAL < self.dim:
            return rng.standard_normal((n, self.dim), np.float32 if self.dim > LARGE else np.float64)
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
