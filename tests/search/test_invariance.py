"""What the search may and may not depend on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pgpeopt import PGPE, gradients
from pgpeopt.search.gaussian import outer_sum
from pgpeopt.search.ranks import rates_for
from pgpeopt.search.samples import Samples

TRANSFORMS = [lambda s: 8 * s, lambda s: s**3, np.sqrt, lambda s: np.log(s) * 1e30, lambda s: -1 / s]


def candidates(objective, dim, seed, **options):
    seen = []

    def spy(x):
        seen.append(x)
        return objective(x)

    PGPE(1.0, x0=np.ones(dim), direction="minimize", max_evals=200, random_state=seed, **options).fit(spy)
    return np.array(seen)


def ellipsoid(x):
    return float(np.arange(1, len(x) + 1) ** 2 @ x**2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    dim=st.integers(2, 12),
    seed=st.integers(0, 2**32),
    transform=st.sampled_from(TRANSFORMS),
    covariance=st.sampled_from(["full", "diagonal"]),
    bounds=st.sampled_from([None, (0.5, 2)]),
)
def test_without_the_surrogate_only_the_order_of_scores_matters(dim, seed, transform, covariance, bounds):
    options = {"surrogate": False, "covariance": covariance, "bounds": bounds}
    plain = candidates(ellipsoid, dim, seed, **options)
    transformed = candidates(lambda x: transform(ellipsoid(x)), dim, seed, **options)
    np.testing.assert_array_equal(plain, transformed)


def test_the_surrogate_does_look_at_the_sizes_of_scores():
    assert not np.array_equal(candidates(ellipsoid, 4, 0), candidates(lambda x: ellipsoid(x) ** 3, 4, 0))


@pytest.mark.parametrize("dim", [3, 10, 60])
def test_samples_come_in_mirrored_orthogonal_pairs(dim):
    optimizer = PGPE(2.0, x0=np.ones(dim), surrogate=False, population_size=6, random_state=0)
    start, *samples = optimizer.ask() - 1
    plus, minus = np.array(samples[::2]), np.array(samples[1::2])
    assert not start.any()
    np.testing.assert_allclose(plus, -minus, atol=1e-12)
    np.testing.assert_allclose(np.triu(plus @ plus.T, 1), 0, atol=1e-9)


def test_samples_are_gaussian_though_orthogonal():
    """Each bound is five standard errors wide."""
    offsets = PGPE([1.0, 2.0, 3.0], x0=np.zeros(3), surrogate=False, random_state=0).ask(40_001)[1::2]
    z = offsets / [1, 2, 3]
    assert np.abs(z[::3].mean(axis=0)).max() < 5 / np.sqrt(len(z) / 3)
    assert np.abs(z.T @ z / len(z) - np.eye(3)).max() < 5 * np.sqrt(2 / len(z))
    assert np.abs((z**4).mean(axis=0) - 3).max() < 5 * np.sqrt(96 / len(z))


def test_the_mean_moves_along_the_symmetric_estimate_for_log_rank_weights():
    optimizer = PGPE(0.5, x0=np.zeros(4), surrogate=False, population_size=8, random_state=1)
    points = optimizer.ask()
    scores = points @ [1.0, -2.0, 0.5, 3.0]
    optimizer.tell(points, scores)
    weights = np.maximum(np.log(4.5) - np.log(1 + (-scores[1:]).argsort().argsort()), 0)
    rewards = 8 * weights / weights.sum()
    gradient, _ = gradients.symmetric(points[1::2], rewards[::2], rewards[1::2], 0.5)
    np.testing.assert_allclose(optimizer.mean_, 0.5**2 * gradient)


@pytest.mark.parametrize("dim", [2, 7])
def test_the_full_covariance_step_has_the_symmetric_estimate_for_its_diagonal(dim):
    rng = np.random.default_rng(dim)
    directions, rates = rng.standard_normal((5, dim)), rates_for(10, dim)
    # The scales learn faster than the correlations; at one rate, the two steps must agree.
    rates = rates._replace(mixture=rates.mixture[[1, 1]], scale_total=rates.correlation_total)
    gradient = Samples(directions, mirrored=True).gradient(rng.random(10), rates)
    step = outer_sum(gradient.samples, gradient.weights, rates.correlation_total)
    assert np.abs(gradient.variances).max() > 1e-3
    np.testing.assert_allclose(step.diagonal(), gradient.variances)


def test_ties_share_their_weight():
    optimizer = PGPE(1.0, x0=np.zeros(5), surrogate=False, random_state=0)
    points = optimizer.ask()
    optimizer.tell(points, -(points**2).sum(axis=1))  # At the centre of a sphere, each pair ties.
    np.testing.assert_allclose(optimizer.mean_, 0, atol=1e-12)
    assert np.all((optimizer.sigma_ > 0.3) & (optimizer.sigma_ < 3))
