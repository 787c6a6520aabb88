"""sb3-contrib's ARS, with the RL Baselines3 Zoo's settings for each task."""

from __future__ import annotations

import contextlib
import time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import ARS
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from benchmarks.control_tasks import TASKS, Judge, Policy, Record

torch.set_num_threads(1)

_MLP = {
    "policy": "MlpPolicy",
    "learning_rate": 0.018,
    "n_delta": 4,
    "n_top": 1,
    "policy_kwargs": {"net_arch": [16]},
    "zero_policy": False,
}
SETTINGS: dict[str, dict[str, Any]] = {
    "CartPole-v1": {"n_delta": 2},
    "Acrobot-v1": {**_MLP, "delta_std": 0.1},
    "MountainCarContinuous-v0": {**_MLP, "delta_std": 0.2},
    "Swimmer-v5": {"learning_rate": 0.02, "delta_std": 0.01, "n_delta": 1, "n_top": 1},
    "HalfCheetah-v5": {"learning_rate": 0.02, "delta_std": 0.03, "n_delta": 32, "n_top": 4},
    "Hopper-v5": {
        "learning_rate": 0.01,
        "delta_std": 0.025,
        "n_delta": 8,
        "n_top": 4,
        "alive_bonus_offset": -1,
    },
}
NOT_NORMALISED = ("CartPole-v1", "Swimmer-v5")
TIMED_STEPS = 8000


class QuickARS(ARS):
    """ARS with its linear policy's episodes played in NumPy: the same steps in a third of the time.

    It counts steps on MuJoCo. Times always come from the unchanged class.
    """

    def evaluate_candidates(self, candidate_weights: torch.Tensor, *_: Any) -> torch.Tensor:
        env, space = self.env.unwrapped.envs[0], self.action_space
        normalizer = self.get_vec_normalize_env()

        def see(observation: np.ndarray) -> np.ndarray:
            if normalizer is None:
                return observation
            moments = normalizer.obs_rms
            moments.count += 1
            gap = observation - moments.mean
            moments.mean = moments.mean + gap / moments.count
            centred = observation - moments.mean
            moments.var = moments.var + (gap * centred - moments.var) / moments.count
            return np.minimum(np.maximum(centred / np.sqrt(moments.var + normalizer.epsilon), -10), 10)

        returns = []
        for weights in candidate_weights.numpy().reshape(self.pop_size, space.shape[0], -1):
            total, done = 0.0, False
            observation = see(env.reset()[0])
            while not done:
                action = weights.dot(observation.astype(np.float32))
                raw, reward, terminated, truncated, _ = env.step(
                    np.minimum(np.maximum(action, space.low), space.high)
                )
                total, done = total + reward + self.alive_bonus_offset, terminated or truncated
                # A vector environment shows the next episode's start in place of the last observation.
                observation = see(env.reset()[0] if done else raw)
                self.num_timesteps += 1
            returns.append(total)
        return torch.tensor(returns, dtype=torch.float32)


def make_env(task: str, normalised: bool, n: int = 1, rewards: bool = False) -> Any:
    env = DummyVecEnv([lambda: gym.make(task)] * n)
    return VecNormalize(env, norm_reward=rewards) if normalised else env


def make_ars(task: str, seed: int, kind: type[ARS] = ARS) -> ARS:
    settings = {"policy": "LinearPolicy", **SETTINGS[task]}
    return kind(env=make_env(task, task not in NOT_NORMALISED), seed=seed, device="cpu", **settings)


def policy_of(model: Any) -> Policy:
    """The deterministic policy of any Stable-Baselines3 model, on raw observations."""
    normalizer = model.get_vec_normalize_env()
    see = normalizer.normalize_obs if normalizer else np.asarray
    if isinstance(model, QuickARS):
        space = model.action_space
        weights = model.weights.numpy().reshape(space.shape[0], -1)
        return lambda observation: np.clip(weights.dot(see(observation)), space.low, space.high)
    return lambda observation: model.predict(see(observation), deterministic=True)[0]


def ars(task: str, seed: int, go_on: bool) -> Record:
    model = make_ars(task, seed, QuickARS if TASKS[task].mujoco else ARS)
    judge = Judge(task, seed, go_on)
    while True:
        model.learn(1, reset_num_timesteps=False, log_interval=None)
        if judge.check(model.num_timesteps, lambda: policy_of(model)):
            return judge.record(policy_of(model))


class _Stopwatch(BaseCallback):
    """Ends a run after some steps, in mid-update if need be."""

    def _on_step(self) -> bool:
        if self.num_timesteps >= TIMED_STEPS:
            raise TimeoutError
        return True


def ars_rate(task: str, seed: int) -> float:
    """The unchanged ARS's training steps per CPU second."""
    model = make_ars(task, seed)
    start = time.process_time()
    with contextlib.suppress(TimeoutError):
        model.learn(2 * TIMED_STEPS, callback=_Stopwatch(), log_interval=None)
    return model.num_timesteps / (time.process_time() - start)
