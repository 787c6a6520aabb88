import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces


class Toy(gym.Env):
    """Any spaces and any reward. It refuses an action outside its space, and counts its steps."""

    def __init__(self, observations=None, actions=None, reward=None, see=None, length=5, counter=None):
        self.observation_space = observations if observations is not None else spaces.Box(-1.0, 1.0, (2,))
        self.action_space = actions if actions is not None else spaces.Box(-1.0, 1.0, (1,))
        self.reward, self.see, self.length = reward, see, length
        self.counter = [] if counter is None else counter

    def observe(self):
        return self.see(self) if self.see else self.observation_space.sample()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.time = 0
        self.last = self.observe()
        return self.last, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.counter.append(action)
        reward = self.reward(self, action) if self.reward else self.np_random.random()
        self.time += 1
        self.last = self.observe()
        return self.last, reward, self.time >= self.length, False, {}


@pytest.fixture(scope="session")
def toy():
    """``toy(**settings)`` is a function that makes such an environment."""

    def factory(**settings):
        spaces_of = {key: settings.pop(key) for key in ("observations", "actions") if key in settings}
        return lambda: Toy(**copy.deepcopy(spaces_of), **settings)

    return factory


@pytest.fixture(scope="session")
def replay():
    """``replay(policy, env, seed)`` is the return of one episode in a plain Gymnasium loop."""

    def play(policy, env, seed):
        policy.reset()
        (observation, _), rewards, done = env.reset(seed=seed), [], False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            rewards.append(reward)
            done = terminated or truncated
        return np.sum(rewards)

    return play
