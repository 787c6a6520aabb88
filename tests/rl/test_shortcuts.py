"""Short episodes and the survival bonus change the search, and never the result."""

import numpy as np
import pytest
from gymnasium import spaces

from pgpeopt import PGPE
from pgpeopt.rl import Controller, Rollout, evaluate

CONSTANT = Controller(lambda params, observation: params, bounds=[(-1, 1)])
BLIND = {"observations": spaces.Discrete(1), "see": lambda env: 0}


def fit(toy, reward, max_steps=60_000, **options):
    task = Rollout(toy(reward=reward, length=600, **BLIND), CONSTANT, max_episode_steps=600, **options)
    return PGPE(max_steps=max_steps, random_state=0).fit(task)


def steady(env, action):
    return -abs(action[0] - 0.5)


def test_steady_rewards_get_short_episodes_and_a_full_score(toy):
    optimizer = fit(toy, steady, 30_000)
    steps, fresh = optimizer.history_["steps"], optimizer.history_["purpose"] == "fresh"
    assert np.mean(steps[~fresh] < 300) > 0.4
    assert (steps[fresh] == 600).all()
    assert optimizer.best_score_ == pytest.approx(-600 * abs(optimizer.best_params_[0] - 0.5), abs=1e-3)


def test_shortening_can_be_switched_off(toy):
    assert (fit(toy, steady, 12_000, shorten=False).history_["steps"] == 600).all()


@pytest.mark.parametrize("early", [1.0, 0.0], ids=["misleading", "late"])
def test_episodes_lengthen_where_short_ones_rank_differently(toy, early):
    def reward(env, action):
        return early * action[0] if env.time < 450 else -20 * abs(action[0] + 0.5)

    optimizer = fit(toy, reward)
    assert optimizer.history_["steps"].min() > 450
    assert optimizer.best_params_[0] == pytest.approx(-0.5, abs=0.1)


def test_a_score_in_mid_run_is_that_of_full_episodes(toy):
    scores = []
    task = Rollout(toy(reward=lambda env, action: 1 + action[0] / 100, length=1000, **BLIND), CONSTANT)
    PGPE(max_steps=20_000, random_state=0).fit(task, callback=lambda o: scores.append(o.best_score_))
    assert min(scores) > 980


def test_a_network_opens_with_brief_episodes_whose_score_is_never_reported(toy):
    scores = []
    task = Rollout(toy(reward=lambda env, action: 1 + action[0] / 100, length=600), max_episode_steps=600)
    optimizer = PGPE(max_steps=40_000, random_state=0)
    optimizer.fit(task, callback=lambda o: scores.append(o.best_score_))
    assert optimizer.history_["steps"][0] == 20
    assert np.isnan(scores[0])
    assert np.nanmin(scores) > 590


def test_a_brief_opening_does_not_move_the_search(toy):
    task = Rollout(toy(reward=lambda env, action: action[0], length=600), max_episode_steps=600)
    optimizer = PGPE(max_steps=40_000, random_state=0)
    optimizer.fit(task, callback=lambda o: o.history_["steps"][-1] == 20 and o.n_evals_ > 2)
    assert np.ptp(optimizer.history_["score"]) > 0
    assert not optimizer.mean_.any()


@pytest.mark.parametrize("options", [{"max_evals": 1}, {"max_evals": 20, "noise": False}], ids=str)
def test_a_run_without_a_final_scoring_plays_full_episodes(toy, options):
    task = Rollout(toy(reward=lambda env, action: -1.0, length=300), max_episode_steps=300)
    assert PGPE(random_state=0, **options).fit(task).best_score_ == -300


@pytest.mark.parametrize("early", [1.0, 0.0], ids=["misleading", "late"])
def test_a_network_recovers_from_its_short_opening(toy, early):
    def reward(env, action):
        return -early * abs(action[0] - 0.3) if env.time < 450 else -20 * abs(action[0] + 0.5)

    make = toy(reward=reward, length=600, see=lambda env: np.float32([0.9 + env.time % 2 / 10, 1]))
    optimizer = PGPE(max_steps=100_000, random_state=0).fit(Rollout(make, max_episode_steps=600))
    # The best is 0 less 360 for the early steps, and the short episodes' favourite gets -2,400.
    assert evaluate(optimizer.best_policy_, make, 1).item() > -360 * early - 400


def test_a_generous_first_reward_does_not_teach_giving_up(toy):
    def reward(env, action):
        env.length = 30 if action[0] > 0 else 3
        return 10.0 if env.time == 0 else 0.1

    optimizer = PGPE(max_evals=100, random_state=0).fit(Rollout(toy(reward=reward, **BLIND), CONSTANT))
    assert optimizer.best_score_ == pytest.approx(12.9)


def test_short_episodes_that_mislead_only_later_are_caught_in_time(toy):
    def reward(env, action):
        throttle = 0.5 + action[0] / 2
        env.wear = throttle**2 + (env.wear if env.time else 0)
        return throttle * (env.wear < 300)  # Full throttle earns 300, and 0.71 of it earns 424.

    assert fit(toy, reward).best_score_ > 380


def test_a_score_in_mid_run_follows_the_progress(toy):
    scores = []
    task = Rollout(toy(reward=steady, length=1000, **BLIND), CONSTANT)
    PGPE(max_steps=10**6, random_state=0).fit(
        task, callback=lambda o: scores.append(o.best_score_) or o.n_steps_ > 40_000
    )
    assert scores[-1] > scores[0] + 50


def test_episodes_lengthen_faster_where_some_end_by_themselves(toy):
    def falling(env, action):
        env.length = 600 if action[0] < 0.6 else 10
        return 2 + steady(env, action)

    def last_length(reward):
        return fit(toy, reward, 20_000).history_["steps"][31:37].max()

    assert last_length(steady) < last_length(falling) < 600


def test_a_stall_does_not_grow_the_population(toy):
    sizes, noise = [], np.random.default_rng(0)
    optimizer = PGPE(max_evals=1000, random_state=0)
    optimizer.fit(
        Rollout(toy(reward=lambda env, action: noise.random())),
        callback=lambda o: sizes.append(o.batch_size_),
    )
    assert max(sizes) == 8
