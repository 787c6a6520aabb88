"""When a candidate's first folds show that it cannot win."""

from __future__ import annotations

import math

import numpy as np

# The constants were chosen on the problems of benchmarks/searches.py, with seeds from 100 on.
#: A candidate is given up when it lies this many standard errors below the best.
STANDARD_ERRORS = 2.0
#: The best candidates so far that show how hard each fold is.
N_REFERENCES = 5
#: The scatter between candidates is taken to be at least this share of the best one's between folds.
LEAST_SCATTER = 0.25


class Race:
    """Pairs a candidate's folds with the same folds of the best candidates, so that their difficulty cancels.

    A score is modelled as the candidate's mean, plus an offset for the fold, plus scatter. Higher is better.
    """

    def __init__(self, n_folds: int) -> None:
        self.n_folds = n_folds
        #: The fold scores of the best complete candidates, the best first.
        self.references = np.empty((0, n_folds))

    def add(self, scores: np.ndarray) -> None:
        """Take note of a candidate that has run all its folds."""
        # Copies would make the scatter look smaller than it is.
        if np.isfinite(scores).all() and not (self.references == scores).all(axis=1).any():
            rows = np.vstack([self.references, scores])
            self.references = rows[np.argsort(-rows.mean(axis=1), kind="stable")[:N_REFERENCES]]

    @property
    def started(self) -> bool:
        """Whether there is a candidate to race against."""
        return len(self.references) > 0

    def verdict(self, scores: np.ndarray) -> float | None:
        """For the first folds of a hopeless candidate, its estimated mean over all. Otherwise ``None``."""
        k, n = len(scores), len(self.references)
        if not self.started:
            return None
        if not np.isfinite(scores).all():
            return math.nan
        centred = self.references - self.references.mean(axis=1, keepdims=True)
        offsets = centred.mean(axis=0)
        paired = scores - offsets[:k]
        estimate = float(paired.mean())

        # Until others show how far candidates differ on one fold, the spread between folds stands in.
        between_folds = float(centred[0].std(ddof=1))
        freedom = (n - 1) * (self.n_folds - 1)
        pooled = np.sum((centred - offsets) ** 2) / freedom if freedom else between_folds**2
        variance = max(pooled * (1 + 1 / n), (LEAST_SCATTER * between_folds) ** 2)
        if k > 1:
            variance = max(variance, 0.5 * (variance + paired.var(ddof=1)))
        # The folds already run count exactly, so the error vanishes as k reaches n_folds.
        error = math.sqrt(variance * (1 / k - 1 / self.n_folds))
        return estimate if estimate + STANDARD_ERRORS * error < self.references[0].mean() else None
