"""A rollout as an objective."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TimeLimit, TransformReward
from scipy.optimize import minimize

from pgpeopt import PGPE
from pgpeopt.rl import Controller, LinearPolicy, MLPPolicy, RecurrentPolicy, Rollout, TorchPolicy, evaluate

POLICIES = {
    "linear": LinearPolicy(),
    "mlp": MLPPolicy((5, 3)),
    "recurrent": RecurrentPolicy(4),
    "torch": TorchPolicy(torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1))),
    "controller": Controller(lambda params, observation: params @ observation, x0=np.zeros(3)),
}


def test_balances_cartpole(replay):
    optimizer = PGPE(max_steps=40_000, random_state=0).fit(Rollout("CartPole-v1"))
    returns = [replay(optimizer.best_policy_, gym.make("CartPole-v1"), seed) for seed in range(5)]
    assert np.mean(returns) > 450
    assert optimizer.best_score_ > 450
    assert optimizer.best_score_n_ >= 3


def test_learns_on_mujoco_and_confirms_a_target():
    optimizer = PGPE(target=150, max_steps=60_000, random_state=0)
    optimizer.fit(Rollout("InvertedPendulum-v5", max_episode_steps=200))
    assert optimizer.stop_reason_ == "target"
    assert evaluate(optimizer.best_policy_, "InvertedPendulum-v5", 5, random_state=0).mean() > 150


@pytest.mark.parametrize("name", POLICIES)
def test_a_call_is_the_return_of_a_plain_loop(name, replay):
    task = Rollout("Pendulum-v1", POLICIES[name], max_episode_steps=30)
    params = np.random.default_rng(0).normal(size=task.n_params)
    env = gym.make("Pendulum-v1", max_episode_steps=30)
    assert task(params, seed=np.int64(3)) == replay(task.make_policy(params), env, 3)
    assert task(params) != task(params)


@pytest.mark.parametrize("name", POLICIES)
def test_an_episode_does_not_depend_on_its_company(name):
    def run(**how):
        task = Rollout("Pendulum-v1", POLICIES[name], max_episode_steps=10, n_episodes=2)
        return PGPE(max_evals=40, batch_size=8, random_state=0).fit(task, **how).history_["score"]

    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(run(), run(executor=threads))


def test_workers_find_an_environment_that_the_script_registered():
    class Local(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("CartPole-v1").unwrapped)

    gym.register("Local-v0", lambda: Local(), max_episode_steps=30)
    try:
        runs = [PGPE(max_steps=1500, batch_size=6, n_jobs=n, random_state=0) for n in (None, 2)]
        alone, shared = (run.fit(Rollout("Local-v0")).history_["score"] for run in runs)
    finally:
        del gym.registry["Local-v0"]
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("n_episodes", [1, 3])
@pytest.mark.parametrize("max_steps", [90, 333, 2001])
def test_max_steps_is_a_hard_cap_and_every_step_counts(toy, max_steps, n_episodes):
    taken = []
    task = Rollout(toy(length=20, counter=taken), n_episodes=n_episodes)
    optimizer = PGPE(max_steps=max_steps, random_state=0).fit(task)
    history = optimizer.history_
    assert 0.8 * max_steps <= len(taken) == optimizer.n_steps_ == history["steps"].sum() <= max_steps
    cut = history["steps"] < 20 * n_episodes
    assert np.isnan(history["score"][cut]).all()
    assert (history["status"][~cut] == "ok").all()
    assert optimizer.stop_reason_ == "max_steps"


def test_wrappers_are_respected(toy):
    make = toy(reward=lambda env, action: 1.0, length=5000)
    task = Rollout(lambda: TransformReward(TimeLimit(make(), 1200), lambda reward: -2 * reward))
    assert task(np.zeros(task.n_params)) == -2400


def test_an_endless_episode_is_capped():
    task = Rollout("CliffWalking-v1")
    assert task(np.zeros(task.n_params)) == -1000
    assert Rollout("CliffWalking-v1", max_episode_steps=7)(np.zeros(task.n_params)) == -7


def test_the_limit_can_be_raised():
    assert Rollout("MountainCar-v0", max_episode_steps=250)(np.zeros(9)) == -250


def test_fit_leaves_the_rollout_unchanged():
    task = Rollout("CartPole-v1")
    before = pickle.dumps(task)
    first, second = (PGPE(max_steps=3000, random_state=0).fit(task).history_["score"] for _ in range(2))
    assert pickle.dumps(task) == before
    np.testing.assert_array_equal(first, second)


def test_another_optimizer_can_call_it(toy):
    task = Rollout(toy(reward=lambda env, action: -((action[0] - 0.5 * env.last[0]) ** 2), length=20))
    start = np.zeros(task.n_params)
    assert minimize(lambda x: -task(x, seed=0), start, method="Powell").fun < 1e-3 < -task(start, seed=0)


def test_normalisation_makes_units_irrelevant(toy):
    def run(unit, offset):
        make = toy(
            observations=gym.spaces.Box(-np.inf, np.inf, (2,), float),
            see=lambda env: offset + unit * env.np_random.normal(size=2),
            reward=lambda env, action: -abs(action[0] - 0.3 * (env.last[0] - offset) / unit),
            length=10,
        )
        return PGPE(max_evals=500, random_state=0).fit(Rollout(make)).best_score_

    assert min(run(1e-6, 0.0), run(1e3, 1e9)) > -0.8  # Ignoring the observation gives -2.4.


def test_a_trained_policy_is_trained_further():
    first = PGPE(max_steps=20_000, random_state=0).fit(Rollout("CartPole-v1"))
    task = Rollout("CartPole-v1", first.best_policy_)
    start = PGPE(max_evals=1, random_state=0).fit(task).history_
    assert start["score"][0] > 200
    assert task(first.best_params_, seed=0) > 200


def test_minimizing(toy):
    task = Rollout(toy(reward=lambda env, action: 1 + abs(action[0] - 0.5)))
    assert PGPE(direction="minimize", max_evals=400, random_state=0).fit(task).best_score_ < 5.5


def test_the_normalisation_leaves_a_set_point_where_it_is(toy):
    make = toy(see=lambda env: np.float32(env.np_random.uniform([-0.5, 0.8], [1, 1])), length=50)
    task = Rollout(make)
    assert task.make_policy([1.0, 0.0, 0.0])([0.0, 0.9]) == 0
    assert abs(task.make_policy([0.0, 0.5, 0.0])([0.0, 0.9])) < 0.7  # Far from 0, the mean is taken off.
