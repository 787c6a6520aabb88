"""A model of the loss around the search distribution. It ranks samples that are never evaluated."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.surrogate.archive import Archive
from pgpeopt.search.surrogate.kernels import Regression, agreement, matern, squared_lengths
from pgpeopt.search.surrogate.quadratic import least_point, trust_damping
from pgpeopt.space.domain import Domain


class Form(NamedTuple):
    """One kind of model: a quadratic, and perhaps a Matérn part for what that misses."""

    #: Whether it predicts the logarithm of the loss above the least, which tames steep walls.
    logarithmic: bool
    #: The noise variance at the typical distance. It grows with the distance.
    ridge: float
    matern: float


#: These constants were tuned on BBOB's instances 1 to 5.
FORMS = [Form(True, 0.1, 0.0), Form(False, 1e-4, 0.0), Form(True, 1e-2, 4.0), Form(False, 1e-11, 0.0)]
#: The neighbours, for each coefficient of a quadratic, and their least and greatest number.
PER_COEFFICIENT, LEAST_NEIGHBOURS, MOST_NEIGHBOURS = 2.5, 40, 300
#: The prior variance of the constant, the slopes and the mean curvature, relative to other curvatures.
TREND = 100.0
#: Another form is tried once in this many fits.
CHALLENGE_INTERVAL = 3
#: How far the model's optimum may lie, in lengths of a typical sample.
REACH = 2.0
#: The covariance follows the model's Hessian to this power, no curvature counting as less than this share.
RESHAPING, LEAST_CURVATURE = 0.3, 1e-3
#: A penalty is at least this many losses within this share of the worst, all others within it of the least.
LEAST_PENALISED, PENALTY_SPREAD = 2, 0.1
#: Losses are measured above the least, in units of the way to this quantile.
SHIFT = 0.1


def neighbourhood_size(dim: int) -> int:
    return int(min(MOST_NEIGHBOURS, max(LEAST_NEIGHBOURS, PER_COEFFICIENT * (dim + 1) * (dim + 2) / 2)))


def archive_size(dim: int) -> int:
    """How many of the newest points the neighbours are chosen from."""
    return 3 * neighbourhood_size(dim)


class LocalModel:
    """Kernel ridge regression on the evaluated points nearest to the mean, in whitened coordinates."""

    def __init__(self, domain: Domain) -> None:
        self.size = neighbourhood_size(domain.dim)
        self.choices = np.flatnonzero(domain.unordered)
        self.form = self.n_fits = 0
        #: The rank agreement of leave-one-out predictions near the mean; -1 while there is no model.
        self.quality = -1.0
        #: Nearest last: the neighbours' features and choices, and their weights.
        self.features = self.chosen = self.weights = np.empty(0)
        #: A point's features are ``(point - centre) @ transform``.
        self.centre = self.transform = self.best_point = np.empty(0)

    def fit(self, archive: Archive, gaussian: Gaussian) -> None:
        points, losses = archive.newest()
        self.quality = -1.0
        if len(points) < gaussian.dim + 3:
            return
        self.centre = gaussian.mean
        self.transform = gaussian.whiten(np.eye(gaussian.dim))
        self.transform[self.choices] = 0.0
        features = (points - self.centre).dot(self.transform)
        lengths = squared_lengths(features)
        order = lengths.argsort(kind="stable")[self.size - 1 :: -1]
        typical, losses = lengths[order[len(order) // 2]] or 1.0, losses[order]
        losses = _capped(losses)
        ranked = np.sort(losses)
        if not 0 < ranked[-1] - ranked[0] < math.inf:
            return
        self.transform /= math.sqrt(typical)
        self.features, lengths = features[order] / math.sqrt(typical), lengths[order] / typical
        self.best_point = points[order[losses.argmin()]].copy()
        self.chosen = points[order][:, self.choices] if len(self.choices) else self.chosen
        shift = (
            ranked[max(int(SHIFT * len(ranked)), int(ranked.searchsorted(ranked[0], "right")))] - ranked[0]
        )
        excess = (losses - ranked[0]) / shift

        self.n_fits += 1
        contenders = [self.form]
        if self.n_fits % CHALLENGE_INTERVAL == 1:
            contenders.append(
                (self.form + 1 + self.n_fits // CHALLENGE_INTERVAL % (len(FORMS) - 1)) % len(FORMS)
            )
        n_judges = min(len(order), max(16, 2 * gaussian.dim))
        for index in contenders:
            form = FORMS[index]
            targets = np.log1p(excess) if form.logarithmic else excess
            kernel = self._kernel(form, self.features, self.chosen)
            noise = (
                form.ridge * (1 + lengths if form.logarithmic else 1e-2 + lengths**3)
                + 1e-14 * kernel.diagonal()
            )
            regression = Regression(kernel, noise, targets)
            if regression.sound:
                quality = agreement(targets[-n_judges:], regression.left_out(n_judges))
                if quality > self.quality:
                    self.form, self.quality, self.weights = index, quality, regression.weights

    def _kernel(self, form: Form, features: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        own = self.features
        kernel = features.dot(own.T.copy())
        kernel *= kernel
        kernel += (TREND * _trend(features)).dot(_trend(own).T)
        if form.matern:
            kernel += form.matern * matern(features, own)
        for column in range(len(self.choices)):
            kernel += TREND * (chosen[:, column, None] == self.chosen[:, column])
        return kernel

    def predict(self, points: np.ndarray) -> np.ndarray:
        """Numbers that should rank as the losses do."""
        features = (points - self.centre).dot(self.transform)
        return self._kernel(FORMS[self.form], features, points[:, self.choices]).dot(self.weights)

    def curvature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the quadratic part at the best point: the gradient, and the Hessian's eigenpairs."""
        own, dim = self.features, len(self.centre)
        coefficients = TREND * self.weights.dot(_trend(own))
        hessian = (own.T * (2 * self.weights)).dot(own)
        hessian.ravel()[:: dim + 1] += 2 * coefficients[-1] / math.sqrt(dim)
        gradient = coefficients[:dim] + hessian.dot((self.best_point - self.centre).dot(self.transform))
        values, vectors, _ = lapack.dsyevd(hessian)
        return gradient, values, vectors

    def suggest(self, domain: Domain, gaussian: Gaussian) -> tuple[np.ndarray, np.ndarray]:
        """The optimum within reach of the best point, and the whitened covariance that suits the curvature.

        ``gaussian`` is as it was fitted.
        """
        gradient, values, vectors = self.curvature()
        # How many lengths of the features one whitened unit is.
        unit = (
            math.sqrt(squared_lengths(gaussian.color(np.eye(gaussian.dim)).dot(self.transform)).max()) or 1.0
        )
        slopes = gradient.dot(vectors)
        stiffness = np.sqrt(values + trust_damping(slopes, values, REACH * math.sqrt(gaussian.dim) * unit))
        axes = gaussian.color((vectors / (stiffness * unit)).T)
        optimum = least_point(domain, self.best_point, axes, slopes / stiffness)
        optimum[self.choices] = self.best_point[self.choices]
        sizes = np.abs(values)
        logs = -RESHAPING * np.log(np.maximum(sizes, LEAST_CURVATURE * sizes.max() + 1e-300))
        return optimum, (vectors * np.exp(logs - logs.mean())).dot(vectors.T)


def _capped(losses: np.ndarray) -> np.ndarray:
    """Failures, and a flat penalty far above the rest, count as a little worse than the worst other loss."""
    least, worst = losses.min(), losses.max(where=losses < math.inf, initial=-math.inf)
    lower = losses[losses - least < (1 - PENALTY_SPREAD) * (worst - least)]
    penalised = len(lower) > 1 and np.count_nonzero(losses <= worst) - len(lower) >= LEAST_PENALISED
    if penalised and 0 < lower.max() - least < PENALTY_SPREAD * (worst - least):
        worst = lower.max()
    return np.minimum(losses, worst + 0.1 * (worst - least))


def _trend(features: np.ndarray) -> np.ndarray:
    """The features, 1, and the squared length."""
    n, dim = features.shape
    trend = np.ones((n, dim + 2))
    trend[:, :dim], trend[:, -1] = features, squared_lengths(features) / math.sqrt(dim)
    return trend
