"""Noisy objectives: finding the noise, searching through it, and an honest result."""

import functools
import time

import numpy as np
import pytest

from pgpeopt import PGPE

plain = functools.partial(PGPE, 1.0, x0=np.ones(3), direction="minimize", surrogate=False, random_state=0)


def sphere(x):
    return float(x @ x)


def noisy(seed=0, size=1.0):
    rng = np.random.default_rng(seed)
    return lambda x: sphere(x) + size * rng.normal()


def test_the_standard_error_covers_the_true_value():
    gaps = []
    for seed in range(100):
        optimizer = plain(max_evals=200, random_state=seed).fit(noisy(seed))
        assert optimizer.best_score_n_ == 20
        gaps.append((optimizer.best_score_ - sphere(optimizer.best_params_)) / optimizer.best_score_se_)
    assert np.mean(np.abs(gaps) < 2.1) > 0.87  # 95% for 19 degrees of freedom.
    assert abs(np.mean(gaps)) < 0.35
    assert 0.8 < np.std(gaps) < 1.3


@pytest.mark.parametrize("surrogate", ["auto", False])
def test_it_keeps_improving_far_below_the_noise(surrogate):
    def error(max_evals):
        runs = (
            plain(max_evals=max_evals, random_state=s, surrogate=surrogate).fit(noisy(s)) for s in range(3)
        )
        return np.median([sphere(run.best_params_) for run in runs])

    assert error(10_000) < min(0.04, error(300) / 3)


def test_it_keeps_improving_where_each_seed_has_its_own_optimum():
    def f(x, seed):
        return sphere(x - np.random.default_rng(seed).normal(size=3))

    runs = [plain(max_evals=10_000, random_state=seed).fit(f) for seed in range(3)]
    assert np.median([sphere(run.best_params_) for run in runs]) < 0.1  # One seed's optimum is 3 away.


def test_a_shared_seed_cancels_the_noise():
    calls = []

    def f(x, seed):
        calls.append((x, seed))
        return sphere(x) + 100 * np.random.default_rng(seed).normal()

    optimizer = plain(max_evals=1000).fit(f)
    assert sphere(optimizer.best_params_) < 1e-6
    (plus, first), (minus, second) = calls[1:3]
    np.testing.assert_allclose(plus + minus, 2.0)
    assert first == second
    assert type(first) is int
    seeds, n = [seed for _, seed in calls], optimizer.best_score_n_
    assert len(set(seeds[-n:]) - set(seeds[:-n])) == n


def test_no_noise_costs_a_few_repeats():
    optimizer = plain(max_evals=400).fit(sphere)
    assert 1 <= np.sum(optimizer.history_["purpose"] == "repeat") <= 5
    assert optimizer.best_score_se_ == 0
    assert optimizer.best_score_ == optimizer.history_["score"].min()


def test_noise_that_often_ties_is_found():
    def found(seed):
        rng = np.random.default_rng(seed)
        return plain(max_evals=300, random_state=seed).fit(lambda x: sphere(x) + rng.integers(3))

    assert sum(found(seed).best_score_se_ != 0 for seed in range(20)) >= 17


@pytest.mark.parametrize("noise", ["auto", True])
@pytest.mark.parametrize("max_evals", [1, 2, 3, 6, 7, 15, 37])
def test_small_budgets_hold_and_give_a_result(max_evals, noise):
    optimizer = plain(max_evals=max_evals, noise=noise).fit(noisy())
    assert optimizer.n_evals_ == max_evals
    assert np.isfinite(optimizer.best_score_)
    if max_evals >= 15:
        assert optimizer.best_score_n_ >= 2
        assert optimizer.best_score_se_ > 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_size_of_the_scores_does_not_matter(scale):
    f = noisy()
    scaled, usual = plain(max_evals=200).fit(lambda x: scale * f(x)), plain(max_evals=200).fit(noisy())
    assert scaled.best_score_se_ / scale == pytest.approx(usual.best_score_se_)


def test_a_lucky_draw_does_not_reach_the_target():
    for seed in range(10):
        optimizer = plain(target=-0.3, max_evals=600, random_state=seed).fit(noisy(seed))
        assert optimizer.history_["score"].min() < -0.3
        assert optimizer.stop_reason_ == "max_evals"


def test_a_true_target_is_confirmed():
    optimizer = plain(x0=np.full(3, 5.0), target=1.0, max_evals=5000).fit(noisy())
    assert optimizer.stop_reason_ == "target"
    assert optimizer.n_evals_ < 2000
    assert optimizer.best_score_n_ >= 10
    assert sphere(optimizer.best_params_) < 1.0


def test_a_time_limit_leaves_room_for_the_final_scoring(monkeypatch):
    now, f = [0.0], noisy()
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slow(x):
        now[0] += 1.0
        return f(x)

    optimizer = plain(max_time=200, noise=True).fit(slow)
    assert optimizer.stop_reason_ == "max_time"
    assert optimizer.best_score_n_ >= 15
    assert now[0] <= 200


def test_a_longer_budget_goes_on_and_scores_anew():
    f = noisy()
    optimizer = plain(max_evals=100, warm_start=True).fit(f)
    optimizer.set_params(max_evals=400).fit(f)
    history = optimizer.history_
    assert optimizer.best_score_ == pytest.approx(history["score"][-40:].mean())
    assert (history["purpose"][100:360] == "search").all()


def test_ask_and_tell_with_results_that_never_come():
    f, optimizer = noisy(), plain(x0=np.full(3, 5.0), noise=True, target=2.0)
    for turn in range(500):
        batch = optimizer.ask()[turn < 6 :]
        optimizer.tell(batch, [f(x) for x in batch])
        if optimizer.stop_reason_:
            break
    assert optimizer.stop_reason_ == "target"


def test_a_restart_does_not_lose_the_result():
    def f(x, seed):
        return min(abs(x[0] - 1), 0.5) + 1e-30 * np.random.default_rng(seed).normal()

    for max_evals in (1500, 2000, 2500):
        optimizer = plain(x0=[1.2], max_evals=max_evals).set_params(sigma_init=0.1).fit(f)
        assert optimizer.history_["restart"].max() > 0
        assert optimizer.best_score_ < 1e-8


def test_a_recommendation_that_fails_is_not_the_result():
    rng = np.random.default_rng(0)

    def dying(x):
        return np.nan if calls.append(0) or len(calls) > 90 else sphere(x) + rng.normal()

    calls = []
    with pytest.warns(UserWarning, match="failed"):
        optimizer = plain(max_evals=100, noise=True).fit(dying)
    assert optimizer.best_score_ in optimizer.history_["score"]
    assert np.isnan(optimizer.best_score_se_)
