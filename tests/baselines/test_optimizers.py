"""Single updates of the comparison optimizers against their equations, and their degenerate cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pgpeopt import SPSA, ClassicPGPE, EvolutionStrategy

START, SIGMA = np.array([1.0, -2.0]), np.array([2.0, 0.5])
OPTIMIZERS = [ClassicPGPE, SPSA, EvolutionStrategy]


def make(kind=ClassicPGPE, **options):
    return kind(**{"sigma_init": SIGMA, "x0": START, "noise": False, "random_state": 0} | options)


def update(opt, *scores):
    """Tell these scores. Returns the perturbations, sigma before, and the steps of the mean and of sigma."""
    batch = opt.ask(len(scores))
    mean, sigma = opt.mean_.copy(), opt.sigma_.copy()
    opt.tell(batch, scores)
    return batch - mean, sigma, opt.mean_ - mean, opt.sigma_ - sigma


@pytest.mark.parametrize(
    ("options", "mean_factor", "sigma_factor"),
    [
        # r+ = 5 and r- = 2 against b = 0.9 * 2 + 0.1 * 4 = 2.2; the best so far is 7.
        ({"normalize": False}, 1.5, 1.3),
        ({}, 3 / (14 - 7), 1.3 / (7 - 2.2)),
        ({"max_reward": 10}, 3 / (20 - 7), 1.3 / (10 - 2.2)),
        ({"max_reward": 6}, 3 / (14 - 7), 1.3 / (7 - 2.2)),
        ({"normalize": False, "baseline_decay": 0.5}, 1.5, 0.5),
    ],
)
@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_symmetric_update(options, mean_factor, sigma_factor, direction, sign):
    if "max_reward" in options:
        options = {"max_reward": sign * options["max_reward"]}
    opt = make(direction=direction, **options)
    update(opt, sign * 3, sign * 1)
    update(opt, sign * 1, sign * 7)
    (eps, mirrored), sigma, mean_step, sigma_step = update(opt, sign * 5, sign * 2)
    assert_allclose(mirrored, -eps)
    assert_allclose(mean_step, 0.2 * eps * mean_factor)
    assert_allclose(sigma_step, 0.1 * sigma_factor * (eps**2 - sigma**2) / sigma)


@pytest.mark.parametrize(
    ("options", "factor"), [({"normalize": False}, -1.4), ({}, -1.4 / 3.6), ({"max_reward": 8}, -1.4 / 5.6)]
)
def test_one_sided_update_moves_sigma_on_a_loss_too(options, factor):
    opt = make(symmetric=False, **options)
    update(opt, 2)
    update(opt, 6)
    (eps,), sigma, mean_step, sigma_step = update(opt, 1)
    assert_allclose(mean_step, 0.2 * factor * eps)
    assert_allclose(sigma_step, 0.1 * factor * (eps**2 - sigma**2) / sigma)


def test_the_steps_of_a_population_are_averaged_in_any_order_of_telling():
    opt = make(population_size=4, normalize=False)
    batch, scores = opt.ask(), [5, 1, 0, 2]
    for i in (3, 0, 2, 1):
        assert_array_equal(opt.mean_, START)
        opt.tell(batch[[i]], [scores[i]])
    eps = batch - START
    assert_allclose(opt.mean_ - START, 0.2 * (2 * eps[0] - eps[2]) / 2)


@pytest.mark.parametrize("options", [{}, {"max_reward": 0.1}, {"symmetric": False}])
def test_a_step_whose_divisor_is_zero_is_not_taken(options):
    opt = make(**options)
    for _ in range(20):
        update(opt, 0.1, 0.1)
    assert_array_equal([opt.mean_, opt.sigma_], [START, SIGMA])


def test_a_sigma_that_would_turn_negative_is_halved_and_the_others_follow_the_rule():
    opt = make(normalize=False, x0=np.zeros(20), sigma_init=1.0)
    update(opt, 0, 0)
    (eps, _), sigma, _, step = update(opt, -30, -30)
    ruled = sigma - 3 * (eps**2 - 1)
    assert 0 < (ruled > 0).sum() < 20
    assert_allclose(sigma + step, np.where(ruled > 0, ruled, 0.5))


def test_runaway_steps_stay_finite():
    opt = make(normalize=False)
    for i in range(50):
        update(opt, (-1) ** i * 1e300, 1e300)
    assert np.isfinite(opt.ask()).all()
    assert (opt.sigma_ > 0).all()


def test_a_failure_counts_as_the_worst_reward_so_far():
    opt = make(normalize=False)
    assert not update(opt, np.nan, np.nan)[2].any()
    update(opt, -4, 0)
    (eps, _), _, step, _ = update(opt, np.inf, 2)
    assert_allclose(step, 0.2 * eps * -3)


def test_spsa_follows_its_gain_sequences():
    opt = make(SPSA, normalize=False, learning_rate=0.5, stability=3)
    for k in range(3):
        (eps, mirrored), _, step, _ = update(opt, 4, 1)
        assert_allclose([np.abs(eps), -mirrored], [SIGMA / (k + 1) ** 0.101, eps])
        assert_allclose(step, 0.5 / (k + 4) ** 0.602 * 3 / (2 * eps))


@pytest.mark.parametrize("size", [1e-20, 1e20])
def test_normalised_spsa_first_steps_by_its_share_of_the_perturbation(size):
    (eps, _), _, step, _ = update(make(SPSA), size, 0)
    assert_allclose(step, 0.2 * eps)


def test_the_evolution_strategy_keeps_the_best_offspring_and_never_a_parent():
    opt = make(EvolutionStrategy, population_size=4, n_parents=2)
    update(opt, 100, 101, 102, 103)
    eps, _, step, _ = update(opt, 1, np.nan, 3, 2)
    assert_allclose(step, (eps[2] + eps[3]) / 2)


def test_the_evolution_strategy_adapts_each_step_size():
    opt = EvolutionStrategy(1.0, x0=[1.0, 1.0], max_evals=1500, random_state=0)
    opt.fit(lambda x: -(x[0] ** 2) - 1e8 * x[1] ** 2)
    assert opt.sigma_[0] > 100 * opt.sigma_[1]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_it_converges_when_half_of_each_batch_never_comes_back(kind):
    opt = make(kind)
    for _ in range(500):
        batch = opt.ask()
        half = batch[: len(batch) // 2][::-1]
        opt.tell(half, -(half**2).sum(axis=1))
    assert np.abs(opt.mean_).max() < 0.3


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_it_goes_on_from_an_earlier_experiment_only_if_that_is_the_best(kind):
    opt = make(kind).tell([[9.0, 9.0], [5.0, 5.0]], [1, 2]).tell([[7.0, 7.0]], [1.5])
    assert_array_equal(opt.mean_, [5, 5])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (ClassicPGPE, "population_size", 3),
        (ClassicPGPE, "max_reward", np.inf),
        (ClassicPGPE, "baseline_decay", 1.5),
        (ClassicPGPE, "learning_rate", -1),
        (ClassicPGPE, "symmetric", "yes"),
        (SPSA, "learning_rate", 0),
        (SPSA, "stability", None),
        (EvolutionStrategy, "n_parents", 20),
        (EvolutionStrategy, "population_size", 1),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        make(kind, **{name: value}).ask()
