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
#: The updates with nothing but ties that end a descent, since its last improvement; and under noise.
MOST_FLAT, MOST_FLAT_NOISY = 12, 120
#: The evaluations that show a plateau or a spread, where one update has fewer.
N_RECENT = 6
#: With the surrogate, which looks at sizes of losses anyway, a descent also ends when its losses differ
#: by less than floats resolve, or by less than this share of the way to a better point found elsewhere.
LOSS_RESOLUTION, HOPELESS_SHARE = 1e-14, 1e-3
#: Ties after a spread of less than this share of a descent's whole gain are rounding, not a plateau.
ROUNDED_SHARE = 1e-6
#: Under noise a wide search lifts the signal, up to this many first sigmas.
NOISY_WIDTH = 10.0
#: A descent may go without a new best for twice this many updates, and this many samples for each parameter.
PATIENCE_UPDATES, PATIENCE_SAMPLES = 10, 30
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
        self.patience = PATIENCE_UPDATES + math.ceil(PATIENCE_SAMPLES * domain.dim / population)
        self.recent: list[float] = []
        self.medians: list[float] = []
        #: The first best loss, and the last spread that was not 0.
        self.first_best = self.spread = math.inf

    def note(self, losses: list[float], screened: bool) -> bool:
        """Take in the sorted losses of an update, and return whether they show a plateau."""
        self.n_updates += 1
        if losses[0] < self.best:
            self.best, self.last_gain, self.n_flat = losses[0], self.n_updates, 0
        if self.first_best == math.inf:
            self.first_best = self.best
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
        if self.n_flat >= (MOST_FLAT_NOISY if noisy else MOST_FLAT):
            return True
        if rival is not None and not noisy and self.n_updates > N_RECENT and self._levelled(flat, rival):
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

    def _levelled(self, flat: bool, rival: float) -> bool:
        """Whether the losses differ too little to go on."""
        spread = sorted(self.recent)[3 * len(self.recent) // 4] - self.best
        if spread == 0:
            return self.spread < ROUNDED_SHARE * (self.first_best - self.best)
        self.spread = spread
        return not flat and spread < negligible(self.best, rival)
