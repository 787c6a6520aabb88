"""The kernel model over the whole space: a Gaussian process with a length for each parameter."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri

from pgpeopt.search.surrogate.kernels import Regression, distances, matern

# The constants were tuned on seven of the tables in benchmarks/tables.py.
#: Log-normal priors, as the median and the deviation of the logarithm. Lengths are in shares of the range.
LENGTH_PRIOR, CHOICE_PRIOR, SIGNAL_PRIOR, NOISE_PRIOR = (0.6, 1.0), (2.0, 1.0), (1.0, 1.0), (0.05, 1.2)
#: The noise grows with the rank u, from 0 to 1, as exp(NOISE_GROWTH (u - 1/4)): bad points need no close fit.
NOISE_GROWTH = 2.0
#: The lengths are fitted anew, by this many steps, whenever the history has grown by this factor.
N_STEPS, REFIT_GROWTH = 12, 1.25
#: Where nothing is known, the loss is taken to lie this far from the median towards the worst.
PESSIMISM = 0.6


def model_targets(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Targets and noises: normal quantiles of the ranks; for the better half, linear in the loss."""
    ranked = np.sort(losses)
    shares = (ranked.searchsorted(losses, "left") + ranked.searchsorted(losses, "right")) / (2 * len(losses))
    targets = ndtri(shares)
    median, lowest = ranked[len(ranked) // 2], targets.min()
    if ranked[0] < median < math.inf:
        middle = targets[losses == median][0]
        linear = middle + (lowest - middle) * ((median - losses) / (median - ranked[0]))
        targets = np.where(losses < median, linear, targets)
    return targets - PESSIMISM * targets.max(), np.exp(NOISE_GROWTH * (shares - 0.25))


class Process:
    """Matérn-5/2 on features. ``groups`` says which parameter each feature belongs to."""

    def __init__(self, groups: np.ndarray, unordered: np.ndarray) -> None:
        self.groups = groups
        priors = np.array(
            [*(CHOICE_PRIOR if flag else LENGTH_PRIOR for flag in unordered), SIGNAL_PRIOR, NOISE_PRIOR]
        )
        self.prior_mean, self.prior_deviation = np.log(priors[:, 0]), priors[:, 1].copy()
        #: The logarithms of the lengths, of the signal's variance and of the noise's.
        self.logs = self.prior_mean.copy()
        self.fitted_at = 0

    @property
    def signal(self) -> float:
        return math.exp(self.logs[-2])

    @property
    def noise(self) -> float:
        return math.exp(self.logs[-1]) + 1e-6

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
        bounds = np.column_stack(
            [self.prior_mean - 4 * self.prior_deviation, self.prior_mean + 4 * self.prior_deviation]
        )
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
        by_noise = 0.5 * tension.diagonal().dot(noises) * self.noise / signal
        scaled = self.scale(features)
        r = distances(scaled, scaled)
        tension *= (1 + r) * np.exp(-r)
        by_feature = 5 / 3 * (tension.sum(axis=1).dot(scaled**2) - (scaled * tension.dot(scaled)).sum(axis=0))
        gradient = np.append(np.bincount(self.groups, by_feature), [0.5 * (n - misfit) - by_noise, by_noise])
        deviations = (logs - self.prior_mean) / self.prior_deviation
        value = (
            0.5 * (misfit + n * logs[-2] + deviations.dot(deviations))
            + np.log(regression.factor.diagonal()).sum()
        )
        return value, gradient + deviations / self.prior_deviation
