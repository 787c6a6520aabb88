"""Gymnasium's two interfaces over one implementation of the physics."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from pgpeopt.checks import check_count
from pgpeopt.rl.envs import physics

#: Each episode's generator is asked for the noise of this many steps at a time.
NOISE_BLOCK = 250


def _set_up(
    task: str, render_mode: None, options: dict[str, Any]
) -> tuple[physics.Physics, gym.Space, gym.Space]:
    if render_mode is not None:
        raise ValueError(f"{task} cannot be rendered; leave out render_mode.")
    model = getattr(physics, task)(**options)
    limit = model.observe(model.extreme)
    observations = gym.spaces.Box(-limit, limit, dtype=np.float64)
    return model, observations, gym.spaces.Box(-1, 1, (model.n_actions,), dtype=np.float64)


def _read_actions(actions: Any, space: gym.Space) -> np.ndarray:
    actions = np.asarray(actions, dtype=float)
    if actions.shape != space.shape:
        raise ValueError(f"The action must have shape {space.shape}; got {actions.shape}.")
    return np.minimum(np.maximum(actions.T, -1.0), 1.0)


def _starts(model: physics.Physics, uniform: np.ndarray) -> np.ndarray:
    return ((2 * uniform - 1) * model.start_range).T


class SingleEnv(gym.Env):
    """One episode at a time. ``options`` are the fields of the task's `Physics`."""

    def __init__(self, task: str, render_mode: None = None, **options: Any) -> None:
        self.model, self.observation_space, self.action_space = _set_up(task, render_mode, options)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.state, self.t = _starts(self.model, self.np_random.random(len(self.model.start_range))), 0
        return self.model.observe(self.state), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        action = _read_actions(action, self.action_space)
        self.t += 1
        noise = self.np_random.standard_normal(self.model.n_noises)
        self.state, reward, terminated = self.model.step(self.state, action, noise, self.t)
        return self.model.observe(self.state), float(reward), bool(terminated), False, {}


class BatchEnv(gym.vector.VectorEnv):
    """``num_envs`` episodes in one array. One that has ended starts again at the next step.

    After ``reset(seed=[...])`` the first episode of each row is the one that `SingleEnv` gives for its seed.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: None = None,
        **options: Any,
    ) -> None:
        self.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP, "seed_per_env": True}
        self.model, self.single_observation_space, self.single_action_space = _set_up(
            task, render_mode, options
        )
        self.num_envs, self.limit = check_count("num_envs", num_envs), max_episode_steps or self.model.horizon
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.generators: list[np.random.Generator] = []

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[np.ndarray, dict]:
        n = self.num_envs
        if seed is not None or not self.generators:
            seeds: Any = [None] * n if seed is None else seed if np.ndim(seed) else range(seed, seed + n)
            if len(seeds) != n:
                raise ValueError(f"seed must be one integer, or one for each of the {n} environments.")
            self.generators = [np.random.default_rng(each) for each in seeds]
            # Later starts come from one generator, since asking each row's would cost more than the step.
            self.np_random = self.generators[0].spawn(1)[0]
        width = len(self.model.start_range)
        self.state = _starts(self.model, np.array([rng.random(width) for rng in self.generators])).copy()
        self.t, self.ended = np.zeros(n, dtype=int), np.zeros(n, dtype=bool)
        self.noise = np.empty((0, self.model.n_noises, n))
        return self.model.observe(self.state), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        if not self.generators:
            raise gym.error.ResetNeeded("Call reset before step.")
        model, actions = self.model, _read_actions(actions, self.action_space)
        if model.n_noises and not len(self.noise):
            blocks = [rng.standard_normal((NOISE_BLOCK, model.n_noises)) for rng in self.generators]
            self.noise = np.array(blocks).transpose(1, 2, 0)
        noise, self.noise = self.noise[0] if model.n_noises else self.noise, self.noise[1:]
        self.t += 1
        self.state, rewards, terminated = model.step(self.state, actions, noise, self.t)
        if len(again := self.ended.nonzero()[0]):
            self.state[:, again] = _starts(model, self.np_random.random((len(again), len(self.state))))
            self.t[again], rewards[again], terminated[again] = 0, 0.0, False
        truncated = self.t >= self.limit
        self.ended = terminated | truncated
        return model.observe(self.state), rewards, terminated, truncated, {}
