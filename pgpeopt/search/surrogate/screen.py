"""How far a descent relies on the local model: which samples are evaluated, and when the model leads."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Told
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.surrogate.archive import Archive
from pgpeopt.search.surrogate.local import LocalModel
from pgpeopt.space.domain import Domain

#: By the model's rank agreement, tuned on BBOB's instances 1 to 5: where it starts to rank the population,
#: from the first of these dimensions to the second;
TRUSTED, TRUSTED_DIMS = (0.0, 0.4), (5, 15)
#: the same under noise, or where the workers can evaluate all of it at once anyway;
TRUSTED_WARILY = 0.6
#: where the share of the population that is evaluated starts to fall, and where one sample is enough;
DOUBTFUL, CERTAIN, MOST_EVALUATED = 0.3, 0.8, 0.3
#: where its optimum is evaluated too; and where it moves the mean and reshapes the covariance.
SUGGESTING, LEADING = 0.45, 0.65
#: A leading model scales sigma by this many times its step over a typical sample's length, within limits.
STEP_FACTOR, STEP_LIMITS = 2.0, (0.5, 1.3)
#: Samples cost little while they need no evaluation, so the population grows by this factor.
VIRTUAL_FACTOR = 1.5
#: A model that does not predict is fitted ever more rarely, down to once in this many updates.
LONGEST_REST = 16
#: The weight of the newest fit in the trust.
SMOOTHING = 0.5


class Screen:
    """The local model of one descent."""

    def __init__(self, domain: Domain, archive: Archive, first_sigma: np.ndarray) -> None:
        self.model, self.archive, self.first_sigma = LocalModel(domain), archive, first_sigma
        #: The model's quality, smoothed over updates.
        self.trust = -1.0
        self.least_trust = float(np.interp(domain.dim, TRUSTED_DIMS, TRUSTED))
        self.rest = self.next_rest = 0
        #: Where the population's samples would be evaluated, if it was drawn at once. Repairs are slow.
        self.population: np.ndarray | None = None
        self.optimum: np.ndarray | None = None
        self.shape: np.ndarray | None = None
        #: The last optimum where it turned out the best point, and the whitened length of its step.
        self.success: tuple[np.ndarray, float] | None = None

    def trusted(self, wary: bool, population: int) -> bool:
        least = TRUSTED_WARILY if wary else self.least_trust
        return self.model.quality > -1 and self.trust > least and population <= self.model.size

    def wanted(self, population: int) -> int:
        """How many evaluations an update needs."""
        doubt = min(1.0, max(0.0, (CERTAIN - self.trust) / (CERTAIN - DOUBTFUL)))
        return (
            1 + round((MOST_EVALUATED * VIRTUAL_FACTOR * population - 1) * doubt) + (self.optimum is not None)
        )

    def size(self, population: int) -> int:
        """How many samples to draw."""
        return round(VIRTUAL_FACTOR * population)

    def order(self, points: np.ndarray, domain: Domain, first: bool) -> np.ndarray:
        """The most promising first, and ahead of the first of a population the model's optimum."""
        evaluated = domain.evaluated(points)
        self.population = evaluated if first else None
        points = points[self.model.predict(evaluated).argsort(kind="stable")]
        return np.vstack([self.optimum, points]) if first and self.optimum is not None else points

    def refit(self, told: Told, gaussian: Gaussian, domain: Domain, wary: bool, population: int) -> None:
        """Fit the model to the archive, which holds ``told`` by now."""
        model, tried, start = self.model, self.optimum, self.model.best_point
        self.optimum = self.shape = self.success = None
        if self.rest:
            self.rest -= 1
            return
        model.fit(self.archive, gaussian)
        self.trust = (
            model.quality if self.trust == -1 else self.trust + SMOOTHING * (model.quality - self.trust)
        )
        if not self.trusted(wary, population):
            if model.quality > -1:
                self.rest, self.next_rest = self.next_rest // 4, min(self.next_rest + 1, 4 * LONGEST_REST)
            return
        self.next_rest = 0
        if model.quality > SUGGESTING:
            optimum, shape = model.suggest(domain, gaussian)
            if np.isfinite(optimum).all() and (optimum != model.best_point).any():
                self.optimum = optimum
            if model.quality > LEADING and np.isfinite(shape).all():
                self.shape = shape
                best = told.losses.argmin()
                if (
                    tried is not None
                    and (told.proposed[best] == tried).all()
                    and (told.points[best] == model.best_point).all()
                ):
                    self.success = model.best_point, float(np.linalg.norm(gaussian.whiten(tried - start)))

    def lead(self, gaussian: Gaussian) -> None:
        """After the update by ranks, follow a model that is good enough."""
        if self.shape is not None:
            # A parameter without effect has no curvature, and would otherwise be sent ever further out.
            widest = np.maximum(gaussian.sigma, self.first_sigma)
            gaussian.reshape(self.shape)
            gaussian.sigma = np.minimum(gaussian.sigma, widest)
        if self.success is not None:
            gaussian.mean, length = self.success
            gaussian.rescale(
                min(STEP_LIMITS[1], max(STEP_LIMITS[0], STEP_FACTOR * length / math.sqrt(gaussian.dim)))
            )
