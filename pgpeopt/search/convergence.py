"""When one descent is over. The rules use ranks and relative sizes, never an absolute score."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.gaussian import Gaussian

#: The spread counts as nothing below this share of the first one, or of the mean's own size.
SMALLEST_SHARE = 1e-12
RESOLUTION = 1e-15
#: A spread this many times the first is running away; the descent ends at the second figure.
SUSPECT_GROWTH, MOST_GROWTH = 1e9, 1e30
#: The updates with nothing but ties that end a descent, since its last improvement.
MOST_FLAT = 10
#: The sizes are looked at once in this many updates.
INTERVAL = 4


class Convergence:
    """Watches one descent."""

    def __init__(self, first_sigma: np.ndarray, movable: np.ndarray, population: int) -> None:
        self.first_sigma, self.movable = first_sigma, movable
        self.best = math.inf
        self.n_updates = self.last_gain = self.n_flat = 0
        self.growth = 1.0
        self.patience = 20 + math.ceil(30 * len(first_sigma) / population)
        self.medians: list[float] = []

    def note(self, least: float) -> None:
        """Take in the least of some real losses."""
        if least < self.best:
            self.best, self.last_gain, self.n_flat = least, self.n_updates, 0

    def over(self, gaussian: Gaussian, losses: list[float], noisy: bool) -> bool:
        """After an update from these sorted losses."""
        self.n_updates += 1
        self.n_flat += losses[0] == losses[-1]
        self.medians.append(losses[len(losses) // 2])
        if self.n_flat >= MOST_FLAT * (10 if noisy else 1):
            return True
        if self.n_updates % INTERVAL:
            return False
        relative = gaussian.sigma / self.first_sigma
        self.growth = float(relative.max())
        settled = (relative < SMALLEST_SHARE) | (gaussian.sigma < RESOLUTION * np.abs(gaussian.mean))
        if not self.growth < MOST_GROWTH or (self.movable.any() and settled[self.movable].all()):
            return True
        del self.medians[: -2 * self.patience]
        if noisy or self.n_updates - self.last_gain < self.patience or len(self.medians) < 2 * self.patience:
            return False
        # No new best for long is not enough: a lucky sample may stand while the population still gains.
        earlier, later = sorted(self.medians[: self.patience]), sorted(self.medians[self.patience :])
        return later[self.patience // 2] >= earlier[self.patience // 4]
