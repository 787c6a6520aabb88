"""The evaluated points that the models learn from."""

from __future__ import annotations

import numpy as np


class Archive:
    """The newest evaluations, at least ``capacity`` of them once there are so many."""

    def __init__(self, dim: int, capacity: int) -> None:
        self.capacity = capacity
        self.table = np.zeros((0, dim + 1))
        self.count = 0

    def add(self, points: np.ndarray, losses: np.ndarray) -> None:
        if len(points) > self.capacity:
            # Of a flood, such as a whole earlier study, the best are the most useful.
            best = np.sort(losses.argsort(kind="stable")[: self.capacity])
            points, losses = points[best], losses[best]
        if self.count + len(points) > len(self.table):
            kept = self.table[max(0, self.count - self.capacity) : self.count]
            self.table = np.vstack([kept, np.zeros((len(points) + min(len(kept) + 32, 256), kept.shape[1]))])
            self.count = len(kept)
        new = self.table[self.count : self.count + len(points)]
        new[:, 0], new[:, 1:] = losses, points
        self.count += len(points)

    def newest(self) -> tuple[np.ndarray, np.ndarray]:
        """Points and losses, ``capacity`` of them at most."""
        rows = self.table[max(0, self.count - self.capacity) : self.count]
        return rows[:, 1:], rows[:, 0]
