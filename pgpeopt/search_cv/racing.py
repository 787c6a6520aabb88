"""When a candidate's first folds show that it cannot win."""

from __future__ import annotations

import math

import numpy as np

# The constants come from replaying complete searches of benchmarks/searches.py, with seeds from 100 on.
#: A candidate is given up when it lies this many standard errors below the best.
STANDARD_ERRORS = 2.0
#: The best candidates so far that show how hard each fold is.
N_REFERENCES = 5
#: Those are often near-copies, which scatter less than a newcomer will. So the scatter is taken to be at
#: least this share of the spread between folds, unless even all complete candidates together scatter less.
LEAST_SCATTER = 0.25


class Race:
    """Pairs a candidate's folds with the same folds of the best candidates, so that their difficulty cancels.

    A score is modelled as the candidate's mean, plus an offset for the fold, plus scatter. Higher is better.
    """

    def __init__(self, n_folds: int) -> None:
        self.n_folds = n_folds
        #: The fold scores of the complete candidates, the best first.
        self.complete = np.empty((0, n_folds))
        self.offsets, self.variance = np.zeros(n_folds), math.inf

    @property
    def started(self) -> bool:
        """Whether there is a candidate to race against."""
        return len(self.complete) > 0

    def add(self, scores: np.ndarray) -> None:
        """Take note of a candidate with a finite score on every fold."""
        # Copies would make the scatter look smaller than it is.
        if self.n_folds == 1 or (self.complete == scores).all(axis=1).any():
            return
        rows = np.vstack([self.complete, scores])
        self.complete = rows[np.argsort(-rows.mean(axis=1), kind="stable")]
        centred = self.complete - self.complete.mean(axis=1, keepdims=True)
        self.offsets = centred[:N_REFERENCES].mean(axis=0)
        # Until others show how far candidates differ on one fold, the spread between folds stands in.
        self.variance = between_folds = float(centred[0].var(ddof=1))
        if len(rows) > 1:
            least = min(LEAST_SCATTER**2 * between_folds, _scatter(centred) if len(rows) > 2 else math.inf)
            self.variance = max(_scatter(centred[:N_REFERENCES]), least)

    def verdict(self, scores: np.ndarray) -> float | None:
        """For the first folds of a hopeless candidate, its estimated mean over all. Otherwise ``None``."""
        if not self.started:
            return None
        if not np.isfinite(scores).all():
            return math.nan
        k = len(scores)
        paired = scores - self.offsets[:k]
        own = paired.var(ddof=1) if k > 1 else 0.0
        variance = max(self.variance, 0.5 * (self.variance + own))
        # The folds already run count exactly, so the error vanishes as k reaches n_folds.
        error = math.sqrt(variance * (1 / k - 1 / self.n_folds))
        hopeless = paired.mean() + STANDARD_ERRORS * error < self.complete[0].mean()
        return float(paired.mean()) if hopeless else None


def _scatter(centred: np.ndarray) -> float:
    """The variance of one more candidate's score on a fold, about the offsets that these rows give."""
    n, n_folds = centred.shape
    return float(np.sum((centred - centred.mean(axis=0)) ** 2)) / ((n - 1) * (n_folds - 1)) * (1 + 1 / n)
