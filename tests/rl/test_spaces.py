"""Every kind of observation and action."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from pgpeopt import PGPE
from pgpeopt.rl import Controller, Rollout, load_policy

SPACES = {
    "off centre": Box(np.float32([10, -0.3]), np.float32([10.1, -0.1])),
    "unbounded": Box(-np.inf, np.inf, (2,)),
    "half open": Box(np.float32([5, -np.inf]), np.float32([np.inf, -7])),
    "matrix": Box(0, 1, (2, 3), float),
    "scalar": Box(-2, 3, ()),
    "whole": Box(-3, 4, (2,), int),
    "image": Box(0, 255, (2, 2, 3), np.uint8),
    "one": Discrete(1),
    "two": Discrete(2, start=5),
    "many": Discrete(4, start=-1),
    "multi": MultiDiscrete([2, 3, 4, 1], start=[0, 1, -2, 7]),
    "binary": MultiBinary([2, 2]),
    "nested": Dict(z=Discrete(3), a=Tuple([Box(0, 1, (1,)), MultiBinary(2)])),
}


@pytest.mark.parametrize("name", SPACES)
def test_any_space_in_training_and_from_a_file(toy, name, tmp_path):
    space = SPACES[name]
    optimizer = PGPE(sigma_init=30.0, max_evals=20, random_state=0)
    policy = optimizer.fit(Rollout(toy(observations=space, actions=space))).best_policy_
    policy.save(tmp_path / "policy")
    loaded = load_policy(tmp_path / "policy")
    space.seed(0)
    for observation in (space.sample() for _ in range(5)):
        assert space.contains(loaded(observation))
        np.testing.assert_equal(loaded(observation), policy(observation))


@pytest.mark.parametrize("name", SPACES)
def test_a_controller_sees_and_gives_raw_values(toy, name):
    seen, taken = [], []

    def echo(params, observation):
        seen.append(observation)
        return observation

    Rollout(toy(observations=SPACES[name], actions=SPACES[name], counter=taken), Controller(echo, [0.0]))([0])
    assert len(taken) == 5
    np.testing.assert_equal(taken, seen)


def test_learns_a_table_from_discrete_observations(toy):
    make = toy(
        observations=Discrete(3, start=1), actions=Discrete(3), reward=lambda env, a: a == env.last % 3
    )
    policy = PGPE(max_evals=400, random_state=0).fit(Rollout(make)).best_policy_
    assert [policy(observation) for observation in (1, 2, 3)] == [1, 2, 0]
    with pytest.raises(ValueError, match="does not fit the observation space"):
        policy(0)


def test_the_order_of_a_dict_does_not_matter(toy):
    task = Rollout(toy(observations=Dict(b=Box(-1, 1, (1,)), a=Box(-1, 1, (1,)))), normalize=False)
    policy = task.make_policy([1.0, -1.0, 0.0])
    assert policy({"a": [0.25], "b": [0.5]}) == policy({"b": [0.5], "a": [0.25]}) != 0


def test_text_needs_a_controller(toy):
    make = toy(observations=Text(3), reward=lambda env, action: action[0])
    with pytest.raises(TypeError, match=r"Text.*Controller"):
        Rollout(make)
    assert Rollout(make, Controller(lambda params, text: params * len(text), [0.0]))([9.0]) == 5
