"""When one descent is over. The rules use ranks and relative sizes, never an absolute score."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.gaussian import Gaussian
from pgpeopt.space.domain import Domain

#: The spread counts as nothing below this share of the first one, or of the mean's own size.
SMALLEST_SHARE = 1e-12
RESOLUTION = 1e-15
#: A descent ends once its spread is this many times the first.
MOST_GROWTH = 1e30
#: The updates with nothing but ties that end a descent, since its last improvement.
MOST_FLAT = 12
#: The evaluations that show a plateau or a spread, where one update has fewer.
N_RECENT = 6
#: With the surrogate, which looks at sizes of losses anyway, a descent also ends when its losses differ
#: by less than floats resolve, or by less than this share of the way to a better point found elsewhere.
LOSS_RESOLUTION, HOPELESS_SHARE = 1e-14, 1e-3
#: Under noise a wide search lifts the signal, up to this many first sigmas.
NOISY_WIDTH = 10.0
#: The sizes are looked at once in this many updates.
INTERVAL = 8


def negligible(loss: float, rival: float) -> float:
    """The change of ``loss`` that is no longer worth a descent, where ``rival`` is the least loss known."""
    return max(LOSS_RESOLUTION * abs(loss), HOPELESS_SHARE * (loss - rival))


class Convergence:
    """Watches one descent."""

    def __init__(self, first_sigma: np.ndarray, domain: Domain, population: int) -> None:
        self.first_sigma = first_sigma
        self.movable = ~domain.discrete & (domain.low < domain.high)
        self.best = math.inf
        self.n_updates = self.last_gain = self.n_flat = 0
        self.patience = 10 + math.ceil(30 * domain.dim / population)
        self.recent: list[float] = []
        self.medians: list[float] = []

    def note(self, losses: list[float], screened: bool) -> bool:
        """Take in the sorted losses of an update, and return whether they show a plateau."""
        self.n_updates += 1
        if losses[0] < self.best:
            self.best, self.last_gain, self.n_flat = losses[0], self.n_updates, 0
        self.recent = losses if len(losses) >= N_RECENT else (self.recent + losses)[-N_RECENT:]
        self.medians.append(losses[len(losses) // 2])
        return min(self.recent) == max(self.recent) if screened else losses[0] == losses[-1]

    @property
    def stale(self) -> int:
        """The updates since the last new best."""
        return self.n_updates - self.last_gain

    def gaining(self, noisy: bool) -> bool:
        """Whether there has just been a new best."""
        return self.stale <= (N_RECENT if noisy else 0)

    def widest(self, noisy: bool) -> np.ndarray:
        """How far sigma may grow without a new best to show for it."""
        return NOISY_WIDTH * self.first_sigma if noisy else self.first_sigma

    def over(self, gaussian: Gaussian, flat: bool, noisy: bool, rival: float | None) -> bool:
        """After an update. ``rival`` is the least loss known, or ``None`` where only ranks may count."""
        self.n_flat += flat
        if self.n_flat >= MOST_FLAT * (10 if noisy else 1):
            return True
        if rival is not None and not (flat or noisy) and self.n_updates > N_RECENT:
            spread = sorted(self.recent)[3 * len(self.recent) // 4] - self.best
            if 0 < spread < negligible(self.best, rival):
                return True
        if self.n_updates % INTERVAL:
            return False
        relative = gaussian.sigma / self.first_sigma
        settled = (relative < SMALLEST_SHARE) | (gaussian.sigma < RESOLUTION * np.abs(gaussian.mean))
        if not relative.max() < MOST_GROWTH or (self.movable.any() and settled[self.movable].all()):
            return True
        patience = self.patience
        del self.medians[: -2 * patience]
        if noisy or self.stale < 2 * patience:
            return False
        # No new best for long is not enough: a lucky sample may stand while the population still gains.
        return (
            sorted(self.medians[patience:])[patience // 2] >= sorted(self.medians[:patience])[patience // 2]
        )
