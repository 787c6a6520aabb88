"""Unbiased estimators of the gradient of an expected reward.

With parameters drawn as ``theta = mean + eps`` and ``eps ~ N(0, diag(sigma**2))``, they estimate the
gradient of ``J(mean, sigma) = E[reward(theta)]`` (Sehnke et al., 2010). The baseline may be anything
that does not depend on the sample that it is subtracted from.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["one_sided", "symmetric"]


def one_sided(
    eps: ArrayLike,
    rewards: ArrayLike,
    sigma: ArrayLike,
    baseline: ArrayLike = 0.0,
    *,
    per_sample: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the gradient from rewards at ``mean + eps``.

    Parameters
    ----------
    eps : array of shape (n, d)
        The perturbations, in the parameters' units.
    rewards : array of shape (n,)
    sigma : float or array of shape (d,)
        The standard deviations that ``eps`` was drawn with.
    baseline : float or array of shape (n,), default=0.0
    per_sample : bool, default=False
        Return each sample's estimate rather than their mean.

    Returns
    -------
    grad_mean, grad_sigma : arrays of shape (d,), or (n, d) with ``per_sample``

    Examples
    --------
    >>> one_sided([[2.0]], [3.0], sigma=1.0)
    (array([6.]), array([9.]))
    """
    eps = _perturbations(eps)
    advantage = _rewards("rewards", rewards, len(eps)) - baseline
    return _estimate(eps, advantage, advantage, sigma, per_sample)


def symmetric(
    eps: ArrayLike,
    rewards_plus: ArrayLike,
    rewards_minus: ArrayLike,
    sigma: ArrayLike,
    baseline: ArrayLike = 0.0,
    *,
    per_sample: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the gradient from rewards at the mirrored pairs ``mean + eps`` and ``mean - eps``.

    The baseline cancels from ``grad_mean``. Parameters and results are those of `one_sided`, with
    one row for each pair.

    Examples
    --------
    >>> symmetric([[2.0]], [3.0], [1.0], sigma=1.0)
    (array([2.]), array([6.]))
    """
    eps = _perturbations(eps)
    plus = _rewards("rewards_plus", rewards_plus, len(eps))
    minus = _rewards("rewards_minus", rewards_minus, len(eps))
    odd = 0.5 * (plus - minus)
    return _estimate(eps, odd, minus + odd - baseline, sigma, per_sample)


def _estimate(
    eps: np.ndarray, odd: np.ndarray, even: np.ndarray, sigma: ArrayLike, per_sample: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the Gaussian's scores: eps / s^2 by ``odd``, and (eps^2 - s^2) / s^3 by ``even``."""
    scale = _scale(sigma, eps.shape[1])
    if even.shape != (len(eps),):
        raise ValueError(f"baseline must be a number, or one for each of the {len(eps)} rows of eps.")
    variance = scale * scale
    excess = eps * eps
    excess -= variance
    if per_sample:
        return odd[:, None] * eps / variance, even[:, None] * excess / (variance * scale)
    return odd.dot(eps) / (len(eps) * variance), even.dot(excess) / (len(eps) * variance * scale)


def _perturbations(eps: ArrayLike) -> np.ndarray:
    array = np.asarray(eps, dtype=float)
    if array.ndim != 2 or not len(array):
        raise ValueError(f"eps must have shape (n, d), with a row for each sample; got {array.shape}.")
    return array


def _rewards(name: str, rewards: ArrayLike, n: int) -> np.ndarray:
    array = np.asarray(rewards, dtype=float)
    if array.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one for each row of eps; got {array.shape}.")
    return array


def _scale(sigma: ArrayLike, dim: int) -> float | np.ndarray:
    if isinstance(sigma, float) and 0 < sigma < np.inf:
        return sigma
    array = np.asarray(sigma, dtype=float)
    if array.shape not in ((), (dim,)) or not np.all((array > 0) & np.isfinite(array)):
        raise ValueError(f"sigma must be a positive number, or {dim} of them; got {sigma!r}.")
    return array
