"""Environments and policies that go wrong."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import torch

from pgpeopt import PGPE, REINFORCE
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


class Jamming(gym.vector.VectorWrapper):
    def __init__(self, env, taken):
        super().__init__(env)
        self.taken = taken

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return super().reset(seed=seed)

    def step(self, actions):
        self.time += 1
        self.taken.append(len(actions))
        if self.time == 3 and (actions > 0.3).any():
            raise OSError("the rig jammed")
        return super().step(actions)


def jamming(taken):
    """The array-based pole, which raises for all rows if one pushes hard in its third step."""
    name = "pgpeopt/PoleBalancing-v0"

    def make(num_envs, task, **options):
        return Jamming(gym.make_vec(name, num_envs, **options), taken)

    return dataclasses.replace(gym.spec(name), vector_entry_point=make, max_episode_steps=5)


def test_an_array_of_environments_that_raises_fails_the_guilty_episodes_alone():
    taken = []
    task = Rollout(jamming(taken), Controller(lambda params, observation: params, bounds=[(-1, 1)]))
    with pytest.raises(OSError, match="the rig jammed"):
        PGPE(max_steps=1000, random_state=0).fit(task)
    taken.clear()
    with pytest.warns(UserWarning, match="the rig jammed"):
        optimizer = PGPE(max_steps=1000, on_error="record", random_state=0).fit(task)
    history = optimizer.history_
    assert (np.isnan(history["score"]) == (history["param_x[0]"] > 0.3)).all()
    assert sum(taken) == optimizer.n_steps_ <= 1000


def test_an_array_that_raises_while_actions_are_explored():
    with pytest.warns(UserWarning, match="the rig jammed"):
        optimizer = REINFORCE(max_evals=60, on_error="record", random_state=0).fit(Rollout(jamming([])))
    assert 0 < np.isnan(optimizer.history_["score"]).mean() < 0.6


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_constant_and_a_bad_observation(toy, bad):
    spoilt = []

    def see(env):
        spoilt.append(None)
        return np.float32([0.5, bad if len(spoilt) == 20 else env.np_random.random()])

    with pytest.warns(UserWarning, match="1 of 200.*observation was NaN"):
        optimizer = PGPE(max_evals=200, random_state=0).fit(Rollout(toy(see=see, reward=lambda _, a: a[0])))
    assert optimizer.best_policy_([0.5, 0.5]) == 1


@pytest.mark.parametrize("kind", [PGPE, REINFORCE])
@pytest.mark.parametrize("change", [{"normalize": False}, {"max_episode_steps": 7}], ids=str)
def test_a_run_does_not_go_on_with_scores_of_another_meaning(toy, tmp_path, kind, change):
    settings = {"checkpoint": tmp_path / "run", "warm_start": True, "random_state": 0}
    optimizer = kind(max_evals=40, **settings).fit(Rollout(toy()))
    for each in (optimizer.set_params(max_evals=80), kind(max_evals=80, **settings)):
        with pytest.raises(ValueError, match=f"last run had {next(iter(change))}="):
            each.fit(Rollout(toy(), **change))
    assert optimizer.n_evals_ == 40
    assert optimizer.fit(Rollout(toy(), n_episodes=2, shorten=False)).n_evals_ == 80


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
