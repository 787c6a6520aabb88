"""A Taylor series of the loss at the best point, whose unknown terms are Gaussian.

The terms of degree p have the kernel (x . y)^p. Few points suffice, since the likelihood says how large
the high terms are, and what the points leave open stays small.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import factorial

from pgpeopt.search.surrogate.kernels import Regression

# The constants were tuned on BBOB's instances from 100 up, and on smooth fits.
#: The prior variances of the slopes and of the mean curvature, relative to the other curvatures.
SLOPE_PRIOR, BOWL_PRIOR = 14.0, 0.05
#: The high terms. One more degree counts as noise, which discounts far points.
DEGREES = np.arange(3, 8)
#: Their variances are LENGTH^(4 - 2p) / p!^2, in a metric that is the model's to some power: a valley bends
#: alike in all directions, while ripples follow the curvature. The noise is relative to the loss.
POWERS, LENGTHS, NOISES = (0.35, 0.67, 1.0), 2.0 ** np.arange(-1, 8), (0.0, 3e-4, 1e-2)
_VARIANCES = LENGTHS[:, None] ** (4.0 - 2 * DEGREES) / factorial(DEGREES) ** 2
#: What each term's coefficient is multiplied by in the value and in its first two derivatives.
_DERIVATIVES = np.array([DEGREES**0, DEGREES, DEGREES * (DEGREES - 1)])[:, :-1]
#: The noise at the best point, relative to that at a typical one, and what noise must add to the likelihood.
LEAST_NOISE, NOISE_PENALTY = 0.05, 6.0
#: A loss this many times the typical one has as much noise as that, and higher ones soon count for nothing.
OUTLIER = 1e4
#: The square of a cone is smooth. So the model may fit the square of the loss above a floor that lies this
#: many typical losses below the best, if that adds the second number to the likelihood.
FLOORS, FLOOR_PENALTY = (math.inf, 0.6, 0.15, 0.04), 1.0
#: Each fit tries this many neighbours of the last settings.
N_CHALLENGERS = 3
#: Lengths and losses are measured against those of the point with this many nearer ones for each dimension.
TYPICAL_RANK = 1.7
_SIZES = [len(each) for each in (POWERS, LENGTHS, NOISES, FLOORS)]
_MOVES = [(setting, change) for setting in range(len(_SIZES)) for change in (1, -1)]


class Taylor:
    """Offsets are along the metric's axes, and ``stiffness`` has its eigenvalues."""

    def __init__(self, dim: int) -> None:
        #: The indices of the power, the length, the noise and the floor, and the tries of others so far.
        self.settings, self.n_tries = [0, 3, 0, 0], 0
        #: The loss that counts as 1.
        self.unit = 1.0
        #: At the origin, in whitened coordinates.
        self.gradient, self.hessian = np.zeros(dim), np.zeros((dim, dim))
        #: The high terms are sums of powers of ``rows @ point``; then their weights, and the coefficients of
        #: those powers in the value and in its two derivatives.
        self.rows = self.weights = self.coefficients = np.empty(0)

    def fit(self, offsets: np.ndarray, excess: np.ndarray, stiffness: np.ndarray, n_judges: int) -> bool:
        """From points, nearest last, and their losses above the origin's. Returns whether that worked.

        The settings are those that best predict the last ``n_judges``.
        """
        (n, dim), squares = offsets.shape, offsets * offsets
        typical = min(n - 1, int(TYPICAL_RANK * (dim + 1)))
        if not (n and 0 < excess.max() < math.inf):
            return False
        self.unit = max(sorted(excess.tolist())[typical], 0.0) or float(excess.max())
        targets = excess / self.unit
        ripples, outliers = (targets + LEAST_NOISE) ** 2, (targets / OUTLIER) ** 4
        metric = stiffness / squares[-1 - typical].dot(stiffness)
        lengths, products = squares.dot(metric), (offsets * metric).dot(offsets.T)
        low = products * (SLOPE_PRIOR + 0.5 * products) + (BOWL_PRIOR * lengths)[:, None] * lengths

        least, best = math.inf, None
        for settings in self._contenders():
            power, length, noise, floor = settings
            high = stiffness ** POWERS[power]
            high /= sorted(squares.dot(high).tolist())[typical]
            kernel, beyond = _high_terms((offsets * high).dot(offsets.T), _VARIANCES[length].tolist())
            kernel += low
            variances = beyond + outliers + 1e-13 * kernel.diagonal() + NOISES[noise] * ripples
            bend = 1 / (1 + 2 * FLOORS[floor])
            regression = Regression(kernel, variances, targets + bend * targets * (targets - 1))
            surprise = regression.surprise(n_judges) if regression.sound else math.inf
            if bend:  # The likelihood is that of the losses, not of their squares.
                surprise += FLOOR_PENALTY - float(np.log1p(bend * (2 * targets[-n_judges:] - 1)).sum())
            if (surprise := surprise + NOISE_PENALTY * (noise > 0)) < least:
                least, best = surprise, (settings, high, regression.weights)
        if best is None:
            return False

        self.settings, high, self.weights = best
        whitened = offsets * (metric / np.sqrt(stiffness))
        self.gradient = SLOPE_PRIOR * self.weights.dot(whitened)
        self.hessian = (whitened.T * self.weights).dot(whitened)
        self.hessian.ravel()[:: dim + 1] += 2 * BOWL_PRIOR * self.weights.dot(lengths) * metric / stiffness
        self.rows = offsets * (high / np.sqrt(stiffness))
        self.coefficients = _DERIVATIVES * _VARIANCES[self.settings[1], :-1]
        return True

    def _contenders(self) -> list[list[int]]:
        contenders = [self.settings]
        while len(contenders) <= N_CHALLENGERS:
            self.n_tries += 1
            setting, change = _MOVES[self.n_tries % len(_MOVES)]
            if 0 <= self.settings[setting] + change < _SIZES[setting]:
                contenders.append([each + change * (i == setting) for i, each in enumerate(self.settings)])
        return contenders

    def gain(self, value: float) -> float:
        """By how much the loss falls where the model has this negative ``value``."""
        floor = FLOORS[self.settings[3]]
        if floor == math.inf:
            return -value * self.unit
        return (floor - math.sqrt(max(0.0, floor * floor + value * (1 + 2 * floor)))) * self.unit

    def at(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, the gradient and the Hessian at a whitened offset."""
        products, bend = self.rows.dot(point), self.hessian.dot(point)
        terms = self.coefficients.dot(np.vander(products, len(DEGREES) - 1, increasing=True).T)
        terms *= self.weights * products
        value = (self.gradient + 0.5 * bend).dot(point) + (terms[0] * products).dot(products)
        gradient = self.gradient + bend + (terms[1] * products).dot(self.rows)
        return float(value), gradient, self.hessian + (self.rows.T * terms[2]).dot(self.rows)


def _high_terms(products: np.ndarray, variances: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The kernel of all `DEGREES` but the last, by Horner's rule, and the variances of the last."""
    kernel = products * variances[-2]
    for variance in variances[-3::-1]:
        kernel += variance
        kernel *= products
    kernel *= products
    kernel *= products
    return kernel, variances[-1] * products.diagonal() ** DEGREES[-1]
