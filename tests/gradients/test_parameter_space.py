"""`one_sided` and `symmetric` against exact gradients.

Quadratics, and steps along one axis, are integrated by quadrature, so those tests have no false alarms.
An oblique step is sampled: each comparison there wrongly fails with a chance of about `FALSE_ALARM`.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import norm

from pgpeopt import gradients

FALSE_ALARM = 1e-8
N_SAMPLES = 20_000
#: Without shrinking, a planted fault is reported at once.
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None, phases=[Phase.generate])
baselines = st.floats(-100, 100)


class Problem(NamedTuple):
    reward: object
    mean: np.ndarray
    sigma: np.ndarray
    #: The gradients for the mean and for sigma, a row each.
    exact: np.ndarray


def numbers(shape, low, high):
    return arrays(float, shape, elements=st.floats(low, high), fill=st.nothing())


@st.composite
def quadratics(draw):
    dim = draw(st.integers(1, 3))
    mean, centre, sigma = (draw(numbers(dim, *limits)) for limits in ((-3, 3), (-3, 3), (0.05, 4)))
    matrix = draw(numbers((dim, dim), -2, 2))
    matrix = matrix + matrix.T

    def reward(theta):
        return -np.einsum("ni,ij,nj->n", theta - centre, matrix, theta - centre)

    return Problem(reward, mean, sigma, -2 * np.array([matrix @ (mean - centre), np.diag(matrix) * sigma]))


def step(normal, mean, sigma, margin):
    """The reward [normal . theta > t], with the mean `margin` deviations past t, so that J = Phi(margin)."""
    spread = np.linalg.norm(normal * sigma)
    threshold = normal @ mean - margin * spread
    exact = norm.pdf(margin) * np.array([normal / spread, -margin * normal**2 * sigma / spread**2])
    return Problem(lambda theta: (theta @ normal > threshold).astype(float), mean, sigma, exact)


@st.composite
def oblique_steps(draw):
    dim = draw(st.integers(1, 4))
    normal = draw(numbers(dim, 0.2, 2)) * (-1) ** np.arange(dim)
    return step(normal, draw(numbers(dim, -3, 3)), draw(numbers(dim, 0.05, 4)), draw(st.floats(-2, 2)))


def one_sided(problem, eps, baseline, **options):
    return gradients.one_sided(eps, problem.reward(problem.mean + eps), problem.sigma, baseline, **options)


def symmetric(problem, eps, baseline, **options):
    plus, minus = problem.reward(problem.mean + eps), problem.reward(problem.mean - eps)
    return gradients.symmetric(eps, plus, minus, problem.sigma, baseline, **options)


def hermite(dim):
    """Nodes and weights that are exact for a unit Gaussian up to degree 7 in each coordinate."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    grid = np.array(list(itertools.product(range(4), repeat=dim)))
    return nodes[grid], (weights / weights.sum())[grid].prod(axis=1)


def assert_close(expectation, problem):
    np.testing.assert_allclose(expectation[0], problem.exact[0], atol=1e-8, err_msg="biased for the mean")
    np.testing.assert_allclose(expectation[1], problem.exact[1], atol=1e-8, err_msg="biased for sigma")


@seeded
@given(problem=quadratics(), baseline=baselines)
def check_on_quadratics(estimator, problem, baseline):
    """Integrates the estimate from a batch of two, so that a sample's effect on the other would show."""
    nodes, weights = hermite(len(problem.mean))
    pairs = itertools.product(range(len(nodes)), repeat=2) if len(nodes) <= 16 else None
    if pairs is None:
        expectation = weights @ np.array(estimator(problem, nodes * problem.sigma, baseline, per_sample=True))
    else:
        expectation = sum(
            weights[i] * weights[j] * np.array(estimator(problem, nodes[[i, j]] * problem.sigma, baseline))
            for i, j in pairs
        )
    assert_close(expectation, problem)


@seeded
@given(mean=st.floats(-3, 3), sigma=st.floats(0.05, 4), margin=st.floats(-3, 3), baseline=baselines)
def check_on_a_step(estimator, mean, sigma, margin, baseline):
    """Gauss-Legendre between the jumps, where the integrand is smooth."""
    problem = step(np.ones(1), np.array([mean]), np.array([sigma]), margin)
    edges = np.array([-10, -abs(margin), abs(margin), 10])
    nodes, weights = np.polynomial.legendre.leggauss(50)
    halves = np.diff(edges)[:, None] / 2
    nodes, weights = (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()
    estimates = np.array(estimator(problem, sigma * nodes[:, None], baseline, per_sample=True))
    assert_close((weights * norm.pdf(nodes)) @ estimates, problem)


@seeded
@given(problem=oblique_steps(), baseline=st.floats(-2, 2), seed=st.integers(0, 2**32))
def check_on_oblique_steps(estimator, problem, baseline, seed):
    eps = problem.sigma * np.random.default_rng(seed).standard_normal((N_SAMPLES, len(problem.mean)))
    estimates = np.array(estimator(problem, eps, baseline, per_sample=True))
    twos = (estimates[:, ::2] + estimates[:, 1::2]) / 2  # Independent even where two share a baseline.
    allowed = norm.isf(FALSE_ALARM / 2) * twos.std(axis=1) / np.sqrt(twos.shape[1])
    allowed -= np.log(FALSE_ALARM) / (N_SAMPLES * problem.sigma)  # For events too rare to have been drawn.
    fits = np.abs(estimates.mean(axis=1) - problem.exact) <= allowed
    assert fits[0].all(), "biased for the mean"
    assert fits[1].all(), "biased for sigma"


CHECKS = [check_on_quadratics, check_on_a_step, check_on_oblique_steps]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("estimator", [one_sided, symmetric])
def test_unbiased_for_any_baseline(check, estimator):
    check(estimator)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("part", ["the mean", "sigma"])
def test_a_dropped_factor_of_two_is_caught(check, part):
    def faulty(*arguments, **options):
        """r+ - r-, or r+ + r-, without the half."""
        grad_mean, grad_sigma = symmetric(*arguments, **options)
        return (2 * grad_mean, grad_sigma) if part == "the mean" else (grad_mean, 2 * grad_sigma)

    with pytest.raises(AssertionError, match=f"biased for {part}"):
        check(faulty)


def mean_of_two(estimator, problem, eps, leave_out):
    """Baselines from samples in twos: the mean of both, or the other one alone."""
    signs = [1] if estimator is one_sided else [1, -1]
    rewards = np.mean([problem.reward(problem.mean + sign * eps) for sign in signs], axis=0).reshape(-1, 2)
    return rewards[:, ::-1].ravel() if leave_out else rewards.mean(axis=1).repeat(2)


@pytest.mark.parametrize("check", [check_on_quadratics, check_on_oblique_steps])
@pytest.mark.parametrize("estimator", [one_sided, symmetric])
def test_a_baseline_from_the_same_sample_is_caught(check, estimator):
    def faulty(problem, eps, _, **options):
        return estimator(problem, eps, mean_of_two(estimator, problem, eps, leave_out=False), **options)

    with pytest.raises(AssertionError, match="biased for"):
        check(faulty)


@pytest.mark.parametrize("estimator", [one_sided, symmetric])
def test_a_baseline_from_other_samples_is_unbiased(estimator):
    def sound(problem, eps, _, **options):
        return estimator(problem, eps, mean_of_two(estimator, problem, eps, leave_out=True), **options)

    check_on_oblique_steps(sound)


def variance_for_the_mean(estimator, problem, baseline):
    nodes, weights = hermite(len(problem.mean))
    estimates, _ = estimator(problem, nodes * problem.sigma, baseline, per_sample=True)
    return weights @ (estimates - problem.exact[0]) ** 2


@seeded
@given(problem=quadratics(), baseline=baselines)
def test_mirroring_removes_the_variance_of_the_even_part(problem, baseline):
    nodes, weights = hermite(len(problem.mean))
    eps = nodes * problem.sigma
    even = (problem.reward(problem.mean + eps) + problem.reward(problem.mean - eps)) / 2 - baseline
    removed = weights @ (even[:, None] * eps / problem.sigma**2) ** 2
    np.testing.assert_allclose(
        variance_for_the_mean(symmetric, problem, baseline) + removed,
        variance_for_the_mean(one_sided, problem, baseline),
        rtol=1e-9,
        atol=1e-9,
    )


@seeded
@given(slope=st.floats(0.1, 5), sigma=st.floats(0.05, 4), miss=st.floats(0, 3))
def test_per_evaluation_a_pair_wins_just_where_the_baseline_misses_by_enough(slope, sigma, miss):
    """On a line, two free samples have variance slope^2 (1 + miss^2 / 2), and a pair has 2 slope^2."""
    line = Problem(
        lambda theta: slope * theta[:, 0], np.zeros(1), np.array([sigma]), np.array([[slope], [0]])
    )
    baseline = miss * slope * sigma
    ratio = (
        variance_for_the_mean(one_sided, line, baseline)
        / 2
        / variance_for_the_mean(symmetric, line, baseline)
    )
    assert ratio == pytest.approx((2 + miss**2) / 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"eps": [1.0, 2.0]}, r"eps must have shape \(n, d\)"),
        ({"rewards": [1.0]}, r"rewards must have shape \(2,\)"),
        ({"sigma": 0.0}, "sigma must be a positive"),
        ({"sigma": [1.0, 1.0]}, "sigma must be a positive"),
        ({"baseline": [1.0, 2.0, 3.0]}, "baseline must be a number, or one for each of the 2"),
        ({"baseline": "mean"}, "baseline must be a number"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gradients.one_sided(**{"eps": [[1.0], [2.0]], "rewards": [1.0, 2.0], "sigma": 1.0} | change)
