"""Unbiased estimators of the gradient of an expected reward.

With parameters drawn as ``theta = mean + eps`` and ``eps ~ N(0, diag(sigma**2))``, they estimate the
gradient of ``J(mean, sigma) = E[reward(theta)]`` (Sehnke et al., 2010). The baseline may be anything
that does not depend on the sample that it is subtracted from. `reinforce` does the same for a policy
that draws its actions (Williams, 1992).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgpeopt.checks import is_number

__all__ = ["one_sided", "reinforce", "symmetric"]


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
    advantage = _rewards("rewards", rewards, len(eps)) - _baseline(baseline, len(eps))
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
    return _estimate(eps, odd, minus + odd - _baseline(baseline, len(eps)), sigma, per_sample)


def reinforce(
    grad_log_probs: Sequence[Any],
    rewards: Sequence[ArrayLike],
    gamma: float = 1.0,
    baseline: ArrayLike | str | None = 0.0,
    *,
    per_sample: bool = False,
) -> np.ndarray:
    """Estimate the gradient of the discounted return from episodes of the current policy.

    It is the mean over episodes of ``sum_t gamma**t * (G_t - b) * grad_log_probs[t]``, where ``G_t`` is the
    discounted return from step ``t``.

    Parameters
    ----------
    grad_log_probs : list of arrays of shape (T, d)
        For each episode, the gradients of its actions' log-probabilities. T may differ between episodes.
        Anything with a ``shape`` and an ``rmatvec``, such as SciPy's ``LinearOperator``, may stand for an
        array that is too large to form.
    rewards : list of arrays of shape (T,)
    gamma : float in [0, 1], default=1.0
    baseline : float, array of shape (n,), "mean", "optimal" or None, default=0.0
        "mean" is the mean of ``G_t`` in the other episodes that reached step ``t``. "optimal" is the
        constant of least variance, estimated from the other episodes. With no others, both are 0.
    per_sample : bool, default=False
        Return each episode's estimate rather than their mean.

    Returns
    -------
    array of shape (d,), or (n, d) with ``per_sample``

    Examples
    --------
    >>> reinforce([[[1.0], [2.0]]], [[3.0, 4.0]], gamma=0.5)
    array([9.])
    """
    if not (is_number(gamma) and 0 <= gamma <= 1):
        raise ValueError(f"gamma must be a number from 0 to 1; got {gamma!r}.")
    scores, gains = _episodes(grad_log_probs, rewards)
    lengths = np.array([len(gain) for gain in gains])
    running = np.arange(lengths.max()) < lengths[:, None]
    discounts = running * float(gamma) ** np.arange(running.shape[1])
    padded = np.zeros(running.shape)
    padded[running] = np.concatenate(gains)
    to_go = (discounts * padded)[:, ::-1].cumsum(axis=1)[:, ::-1]  # gamma^t G_t

    def weighted(weights: np.ndarray) -> np.ndarray:
        rows = zip(weights, lengths, scores, strict=True)
        return np.array([w[:n] @ g if isinstance(g, np.ndarray) else g.rmatvec(w[:n]) for w, n, g in rows])

    if not isinstance(baseline, str):
        levels = _baseline(0.0 if baseline is None else baseline, len(gains))
        estimates = weighted(to_go - np.reshape(levels, (-1, 1)) * discounts)
    elif baseline == "mean":
        estimates = weighted(to_go - _ratio_of_others(to_go, running))
    elif baseline == "optimal":
        plain, unit = weighted(to_go), weighted(discounts)
        levels = _ratio_of_others((plain * unit).sum(axis=1), (unit * unit).sum(axis=1))
        estimates = plain - levels[:, None] * unit
    else:
        raise ValueError(f"baseline must be 'mean', 'optimal', None or a number; got {baseline!r}.")
    return estimates if per_sample else estimates.mean(axis=0)


def _ratio_of_others(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """For each row, the other rows' sum of ``above`` over their sum of ``below``; 0 for 0 / 0."""

    def others(values: np.ndarray) -> np.ndarray:
        # Not the total less the row: one huge row would leave only rounding of the rest.
        sums = np.zeros(values.shape)
        sums[1:] = values[:-1].cumsum(axis=0)
        sums[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
        return sums

    weight = others(below)
    return np.divide(others(above), weight, out=np.zeros(weight.shape), where=weight > 0)


def _episodes(grad_log_probs: Sequence[Any], rewards: Sequence[ArrayLike]) -> tuple[list, list[np.ndarray]]:
    scores = [g if hasattr(g, "rmatvec") else np.asarray(g, dtype=float) for g in grad_log_probs]
    gains = [np.asarray(episode, dtype=float) for episode in rewards]
    if not scores or len(scores) != len(gains):
        raise ValueError(
            f"grad_log_probs and rewards must each hold one array for each episode, and at least one; "
            f"got {len(scores)} and {len(gains)}."
        )
    for i, (score, gain) in enumerate(zip(scores, gains, strict=True)):
        if len(score.shape) != 2 or gain.shape != score.shape[:1] or score.shape[1] != scores[0].shape[1]:
            raise ValueError(
                "Each episode needs grad_log_probs of shape (T, d), with one d for all, and rewards of shape "
                f"(T,); episode {i} has {score.shape} and {gain.shape}."
            )
    return scores, gains


def whitened_sums(
    z: np.ndarray, odd: np.ndarray, even: np.ndarray, total: float
) -> tuple[np.ndarray, np.ndarray]:
    """The core of both estimators, unchecked: for ``z = eps / sigma``, sum(odd z) and sum(even (z^2 - 1)).

    ``total`` is the sum of ``even``, or what that is on average.
    """
    spread = even.dot(z * z)
    spread -= total
    return odd.dot(z), spread


def _estimate(
    eps: np.ndarray, odd: np.ndarray, even: np.ndarray, sigma: ArrayLike, per_sample: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the Gaussian's scores: eps / s^2 by ``odd``, and (eps^2 - s^2) / s^3 by ``even``."""
    scale = _scale(sigma, eps.shape[1])
    z = eps / scale
    if per_sample:
        return odd[:, None] * z / scale, even[:, None] * (z * z - 1) / scale
    mean, spread = whitened_sums(z, odd, even, even.sum())
    return mean / (len(z) * scale), spread / (len(z) * scale)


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


def _baseline(baseline: ArrayLike, n: int) -> float | np.ndarray:
    if isinstance(baseline, float):
        return baseline
    array = np.asarray(baseline)
    if array.shape not in ((), (n,)) or array.dtype.kind not in "fiu":
        raise ValueError(f"baseline must be a number, or one for each of the {n} samples; got {baseline!r}.")
    return array


def _scale(sigma: ArrayLike, dim: int) -> float | np.ndarray:
    if isinstance(sigma, float) and 0 < sigma < np.inf:
        return sigma
    array = np.asarray(sigma, dtype=float)
    if array.shape not in ((), (dim,)) or not np.all((array > 0) & np.isfinite(array)):
        raise ValueError(f"sigma must be a positive number, or {dim} of them; got {sigma!r}.")
    return array
