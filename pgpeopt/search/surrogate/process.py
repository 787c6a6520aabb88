"""The kernel model over the whole space: a Gaussian process with a length for each parameter."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri

from pgpeopt.search.surrogate.kernels import Regression, distances, matern

# The constants here, in pool.py and in survey.py were tuned all at once, since none gains alone: on seven of
# the tables in benchmarks/tables.py, and on generated problems of 2 to 20 parameters, with optima inside and
# on the bounds.
#: Log-normal priors, as the median and the deviation of the logarithm. Lengths are in shares of the range,
#: times the number of parameters: the more there are, the less each can matter.
LENGTH_PRIOR, CHOICE_PRIOR, SIGNAL_PRIOR, NOISE_PRIOR = (0.115, 0.5), (0.33, 0.5), (0.5, 2.5), (0.05, 0.9)
#: The lengths deviate together as well, by this much. No logarithm strays by more than so many deviations.
SHARED_DEVIATION, MOST_DEVIATIONS = 0.35, 4.0
#: The least noise, as a share of the signal, which keeps the kernel's factorisation sound.
JITTER = 1e-6
#: The noise grows with the rank u, from 0 to 1, as exp(NOISE_GROWTH (u - 1/4)): bad points need no close fit.
NOISE_GROWTH = 2.8
#: The lengths are fitted anew, by this many steps, whenever the history has grown by this factor.
N_STEPS, REFIT_GROWTH = 12, 1.25
#: The better half's targets are this much linear in the loss. The worse half's are stretched by this factor.
LINEAR_SHARE, STRETCH = 0.67, 2.0
#: Where nothing is known, the loss is taken to lie this far from the median towards the worst.
PESSIMISM = 0.4


def model_targets(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Targets and noises: normal quantiles of the ranks; for the better half, partly linear in the loss."""
    ranked = np.sort(losses)
    shares = (ranked.searchsorted(losses, "left") + ranked.searchsorted(losses, "right")) / (2 * len(losses))
    targets = ndtri(shares)
    median = ranked[len(ranked) // 2]
    targets -= targets[losses == median][0]
    if ranked[0] < median < math.inf:
        better = losses < median
        linear = targets.min() * ((median - losses[better]) / (median - ranked[0]))
        targets[better] += LINEAR_SHARE * (linear - targets[better])
    targets[losses > median] *= STRETCH
    return targets - PESSIMISM * targets.max(), np.exp(NOISE_GROWTH * (shares - 0.25))


class Process:
    """Matérn-5/2 on features. ``groups`` says which parameter each feature belongs to."""

    def __init__(self, groups: np.ndarray, unordered: np.ndarray) -> None:
        self.groups = groups
        priors = np.array(
            [*(CHOICE_PRIOR if flag else LENGTH_PRIOR for flag in unordered), SIGNAL_PRIOR, NOISE_PRIOR]
        )
        dim = len(unordered)
        priors[:dim, 0] *= dim
        covariance = np.diag(priors[:, 1] ** 2)
        covariance[:dim, :dim] += SHARED_DEVIATION**2
        self.prior_mean, self.prior_precision = np.log(priors[:, 0]), np.linalg.inv(covariance)
        self.leeway = MOST_DEVIATIONS * np.sqrt(covariance.diagonal())
        #: The logarithms of the lengths, of the signal's variance and of the noise's.
        self.logs = self.prior_mean.copy()
        self.fitted_at = 0

    @property
    def signal(self) -> float:
        return math.exp(self.logs[-2])

    @property
    def noise(self) -> float:
        return math.exp(self.logs[-1]) + JITTER * self.signal

    def scale(self, features: np.ndarray) -> np.ndarray:
        return features * np.exp(-self.logs[self.groups])

    def condition(self, features: np.ndarray, targets: np.ndarray, noises: np.ndarray) -> Regression:
        """The regression on the kernel of unit variance."""
        scaled = self.scale(features)
        return Regression(matern(scaled, scaled), noises * (self.noise / self.signal), targets)

    def adapt(self, features: np.ndarray, targets: np.ndarray, noises: np.ndarray, count: int) -> None:
        """Move the lengths and variances towards their likeliest values, if ``count`` has grown enough."""
        if count < REFIT_GROWTH * self.fitted_at:
            return
        from scipy.optimize import minimize

        self.fitted_at = count
        bounds = np.column_stack([self.prior_mean - self.leeway, self.prior_mean + self.leeway])
        arguments = (features, targets, noises)
        options = {"maxfun": N_STEPS, "maxiter": N_STEPS, "ftol": 1e-4}
        self.logs = minimize(
            self._surprise, self.logs, arguments, "L-BFGS-B", True, bounds=bounds, options=options
        ).x

    def _surprise(
        self, logs: np.ndarray, features: np.ndarray, targets: np.ndarray, noises: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log posterior, and its gradient."""
        self.logs = logs
        regression, n, signal = self.condition(features, targets, noises), len(targets), self.signal
        if not regression.sound:
            return 1e10, np.zeros_like(logs)
        misfit = float(targets.dot(regression.weights)) / signal
        tension = regression.inverse() - np.outer(regression.weights, regression.weights / signal)
        by_noise = 0.5 * tension.diagonal().dot(noises) * math.exp(logs[-1]) / signal
        scaled = self.scale(features)
        r = distances(scaled, scaled)
        tension *= (1 + r) * np.exp(-r)
        by_feature = 5 / 3 * (tension.sum(axis=1).dot(scaled**2) - (scaled * tension.dot(scaled)).sum(axis=0))
        gradient = np.append(np.bincount(self.groups, by_feature), [0.5 * (n - misfit) - by_noise, by_noise])
        pull = self.prior_precision.dot(logs - self.prior_mean)
        value = (
            0.5 * (misfit + n * logs[-2] + pull.dot(logs - self.prior_mean))
            + np.log(regression.factor.diagonal()).sum()
        )
        return value, gradient + pull
