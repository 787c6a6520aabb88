"""Environments and policies that go wrong."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from pgpeopt import PGPE
from pgpeopt.rl import Controller, LinearPolicy, MLPPolicy, Rollout, TorchPolicy, evaluate


def fragile(env, action):
    if action[0] > 0.6:
        raise OSError("the rig broke")
    return action[0]


def test_an_environment_that_raises(toy):
    optimizer = PGPE(max_evals=200, random_state=0)
    with pytest.raises(OSError, match="the rig broke") as caught:
        optimizer.fit(Rollout(toy(reward=fragile)))
    notes = " ".join(caught.value.__notes__)
    assert "environment's step" in notes
    assert "parameters" in notes
    assert optimizer.n_evals_ > 0
    with pytest.warns(UserWarning, match="the rig broke"):
        optimizer.set_params(on_error="record", warm_start=True).fit(Rollout(toy(reward=fragile)))
    assert optimizer.n_evals_ == 200
    assert optimizer.best_score_ > 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_constant_and_a_bad_observation(toy, bad):
    spoilt = []

    def see(env):
        spoilt.append(None)
        return np.float32([0.5, bad if len(spoilt) == 20 else env.np_random.random()])

    with pytest.warns(UserWarning, match="1 of 200.*observation was NaN"):
        optimizer = PGPE(max_evals=200, random_state=0).fit(Rollout(toy(see=see, reward=lambda _, a: a[0])))
    assert optimizer.best_policy_([0.5, 0.5]) == 1


def test_rewards_that_are_never_finite(toy):
    with pytest.raises(ValueError, match=r"Every evaluation failed.*reward"):
        PGPE(max_evals=20).fit(Rollout(toy(reward=lambda env, action: np.nan)))


@pytest.mark.parametrize("wrap", [np.float32, int, np.atleast_1d, torch.tensor])
def test_a_reward_may_be_any_one_number(toy, wrap):
    assert Rollout(toy(reward=lambda env, action: wrap(2)))(np.zeros(3)) == 10


@pytest.mark.parametrize(
    ("env", "action"),
    [("CartPole-v1", x) for x in (2, 0.5, None, [0, 1], "left")]
    + [("Pendulum-v1", x) for x in (None, [0, 1])],
)
def test_a_controller_with_the_wrong_answer(env, action):
    with pytest.raises(ValueError, match="does not fit the action space"):
        PGPE().fit(Rollout(env, Controller(lambda params, observation: action, x0=[0.0])))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: Rollout("CartPol-v1"), gym.error.NameNotFound, "CartPole"),
        (lambda: Rollout(gym.make("CartPole-v1")), TypeError, "function that makes"),
        (lambda: Rollout(lambda: gym.make_vec("CartPole-v1")), TypeError, "one gymnasium.Env"),
        (lambda: PGPE().fit(Rollout(lambda e=gym.make("CartPole-v1"): e)), ValueError, "same env"),  # noqa: B008
        (lambda: Rollout("CartPole-v1", LinearPolicy), TypeError, r"LinearPolicy\(\)"),
        (lambda: Rollout("CartPole-v1", MLPPolicy((4, 0))), ValueError, "hidden"),
        (lambda: Rollout("CartPole-v1", n_episodes=0), ValueError, "n_episodes"),
        (lambda: Rollout("CartPole-v1", max_episode_steps=-1), ValueError, "max_episode_steps"),
        (lambda: Rollout("CartPole-v1")(np.zeros(4)), ValueError, "5 parameters"),
        (lambda: PGPE(x0=np.zeros(4)).fit(Rollout("CartPole-v1")), ValueError, "5 parameters"),
        (lambda: Rollout("CartPole-v1", TorchPolicy(torch.nn.Linear(3, 1))), ValueError, r"shape \(1, 4\)"),
        (lambda: Rollout("CartPole-v1", TorchPolicy(torch.nn.Linear(4, 3))), ValueError, "gives 3 outputs"),
        (lambda: PGPE().fit(Rollout("CartPole-v1", Controller(max))), ValueError, "x0, space"),
        (lambda: Rollout("CartPole-v1").make_policy(np.zeros(5))([0, 0]), ValueError, r"shape \(4,\)"),
        (lambda: Rollout("CartPole-v1").make_policy(np.zeros(5))([np.nan] * 4), ValueError, "NaN"),
        (
            lambda: evaluate(Rollout("CartPole-v1").make_policy(np.zeros(5)), "Acrobot-v1"),
            ValueError,
            "trained",
        ),
    ],
)
def test_the_cause_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()
