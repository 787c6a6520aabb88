"""The search distribution of the choices that have no order."""

from __future__ import annotations

import numpy as np

from pgpeopt.space.domain import Domain

#: With every choice settled, this share of the samples still has them all right (as in CatCMA).
SETTLED_SHARE = 0.73
#: The share of the way that one update goes, and the share that a favourite found elsewhere starts with.
LEARNING_RATE, HEAD_START = 0.3, 0.6


class Categories:
    """A probability for each choice of each unordered parameter."""

    def __init__(self, domain: Domain, favourite: np.ndarray | None = None) -> None:
        self.columns = np.flatnonzero(domain.unordered).tolist()
        sizes = [round(domain.high[column] - domain.low[column]) for column in self.columns]
        self.probabilities = [np.full(size, 1 / size) for size in sizes]
        if favourite is not None:
            self.update(favourite[None], np.ones(1), HEAD_START)

    def fill(self, points: np.ndarray, rng: np.random.Generator) -> None:
        """Draw the choices of ``points``, in place."""
        for column, probabilities in zip(self.columns, self.probabilities, strict=True):
            points[:, column] = np.cumsum(probabilities)[:-1].searchsorted(rng.random(len(points)))

    def update(self, points: np.ndarray, weights: np.ndarray, rate: float = LEARNING_RATE) -> None:
        """The natural-gradient step: towards the weighted shares of the choices in ``points``."""
        for column, probabilities in zip(self.columns, self.probabilities, strict=True):
            size = len(probabilities)
            probabilities += rate * (
                np.bincount(points[:, column].astype(int), weights, size) - probabilities
            )
            floor = (1 - SETTLED_SHARE ** (1 / len(self.columns))) / max(1, size - 1)
            np.maximum(probabilities, floor, out=probabilities)
            probabilities /= probabilities.sum()

    def with_favourites(self, mean: np.ndarray) -> np.ndarray:
        """``mean``, with the likeliest index for each choice."""
        return self._replace(mean, [float(each.argmax()) for each in self.probabilities])

    def with_doubts(self, sigma: np.ndarray) -> np.ndarray:
        """``sigma``, with the chance of any other index for each choice."""
        return self._replace(sigma, [max(1e-3, 1 - each.max()) for each in self.probabilities])

    def _replace(self, numbers: np.ndarray, values: list[float]) -> np.ndarray:
        if values:
            numbers = numbers.copy()
            numbers[self.columns] = values
        return numbers
