"""Kernel ridge regression, which read as a Gaussian process also tells how sure it is."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between all rows, times the sqrt(5) that the Matérn kernel wants."""
    squared = left.dot(-10.0 * right.T)
    squared += 5 * squared_lengths(left)[:, None]
    squared += 5 * squared_lengths(right)
    return np.sqrt(np.abs(squared, out=squared), out=squared)


def matern(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Matérn-5/2 at length 1: (1 + r + r^2 / 3) exp(-r)."""
    r = distances(left, right)
    kernel = r / 3
    kernel += 1
    kernel *= r
    kernel += 1
    kernel *= np.exp(np.negative(r, out=r), out=r)
    return kernel


class Regression:
    """Weights for the kernel's columns that reproduce ``targets``, up to the variances ``noise``."""

    def __init__(self, kernel: np.ndarray, noise: np.ndarray, targets: np.ndarray) -> None:
        kernel.ravel()[:: len(kernel) + 1] += noise
        # The transpose is the same matrix in LAPACK's order, so that it is factorised in place.
        self.factor, info = lapack.dpotrf(kernel.T, lower=1, overwrite_a=1)
        self.targets, self.noise = targets, noise
        self.weights = lapack.dpotrs(self.factor, targets, lower=1)[0] if info == 0 else targets * math.nan
        self.sound = math.isfinite(self.weights.dot(self.weights))

    def smoothed(self) -> np.ndarray:
        """The prediction at the points themselves."""
        return self.targets - self.noise * self.weights

    def left_out(self, n: int) -> np.ndarray:
        """The prediction for each of the last ``n`` points from all the others."""
        # The trailing block of the inverse needs only the trailing block of the factor.
        inverse = lapack.dtrtri(self.factor[-n:, -n:], lower=1)[0]
        return self.targets[-n:] - self.weights[-n:] / squared_lengths(inverse.T)

    def surprise(self, n: int) -> float:
        """The negative log likelihood of the last ``n`` targets given the others, at the likeliest scale."""
        factor = self.factor[-n:, -n:]
        errors = self.weights[-n:].dot(factor)
        return float(np.log(factor.diagonal()).sum()) + 0.5 * n * math.log(errors.dot(errors) + 1e-300)

    def explained(self, cross: np.ndarray) -> np.ndarray:
        """Rows whose inner products are the covariance that the data explains, for kernel rows ``cross``."""
        return blas.dtrsm(1.0, self.factor, cross.T, lower=1).T

    def inverse(self) -> np.ndarray:
        half = lapack.dtrtri(self.factor, lower=1)[0]
        return half.T.dot(half)


def agreement(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Kendall's rank agreement, from -1 to 1, over the pairs that do not tie in ``actual``."""
    order = np.sign(actual[:, None] - actual)
    return float(np.vdot(order, np.sign(predicted[:, None] - predicted)) / max(1.0, np.vdot(order, order)))


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class OneThread:
    """Runs BLAS on one thread. These matrices are small, and NumPy's and SciPy's pools block each other."""

    __slots__ = ("before",)

    def __enter__(self) -> None:
        self.before = [(library, n) for library in _blas_libraries() if (n := library.num_threads) != 1]
        for library, _ in self.before:
            library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        for library, n in self.before:
            library.set_num_threads(n)
