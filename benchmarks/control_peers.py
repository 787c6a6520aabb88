"""EvoTorch's PGPE and Stable-Baselines3's PPO, shown beside ARS."""

from __future__ import annotations

import logging
from typing import Any

import gymnasium as gym
import torch
from evotorch.algorithms import PGPE
from evotorch.neuroevolution import GymNE
from stable_baselines3 import PPO

from benchmarks.control_ars import make_env, policy_of
from benchmarks.control_tasks import Judge, Policy, Record

logging.getLogger("evotorch").setLevel(logging.ERROR)

_WIDE = {"log_std_init": -2, "ortho_init": False, "activation_fn": torch.nn.ReLU, "net_arch": [256, 256]}
#: The RL Baselines3 Zoo's: the environments, and the arguments. CartPole's two schedules are held constant.
_NAMES = ("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "learning_rate", "clip_range")
PPO_SETTINGS: dict[str, tuple[int, tuple[float, ...], dict[str, Any]]] = {
    "CartPole-v1": (8, (32, 256, 20, 0.98, 0.8, 1e-3, 0.2), {}),
    "Acrobot-v1": (16, (256, 64, 4, 0.99, 0.94, 3e-4, 0.2), {}),
    "MountainCarContinuous-v0": (
        1,
        (8, 256, 10, 0.9999, 0.9, 7.77e-5, 0.1),
        {"ent_coef": 0.00429, "max_grad_norm": 5, "vf_coef": 0.19, "use_sde": True}
        | {"policy_kwargs": {"log_std_init": -3.29, "ortho_init": False}},
    ),
    "Swimmer-v5": (4, (1024, 256, 10, 0.9999, 0.98, 6e-4, 0.2), {}),
    "HalfCheetah-v5": (
        1,
        (512, 64, 20, 0.98, 0.92, 2.0633e-5, 0.1),
        {"ent_coef": 4.01762e-4, "max_grad_norm": 0.8, "vf_coef": 0.58096, "policy_kwargs": _WIDE},
    ),
    "Hopper-v5": (
        1,
        (512, 32, 5, 0.999, 0.99, 9.80828e-5, 0.2),
        {"ent_coef": 2.29519e-3, "max_grad_norm": 0.7, "vf_coef": 0.835671, "policy_kwargs": _WIDE},
    ),
}


def ppo(task: str, seed: int, seconds: float) -> Record:
    n_envs, values, others = PPO_SETTINGS[task]
    env = make_env(task, task != "CartPole-v1", n_envs, rewards=True)
    model = PPO("MlpPolicy", env, seed=seed, device="cpu", **dict(zip(_NAMES, values, strict=True)), **others)
    judge = Judge(task, seed)
    while True:
        model.learn(1, reset_num_timesteps=False, log_interval=None)
        if judge.check(model.num_timesteps, lambda: policy_of(model)) or judge.elapsed > seconds:
            return judge.record(policy_of(model))


def evotorch(task: str, seed: int, seconds: float) -> Record:
    """With the settings of its README's Gymnasium example, at the base population; it has none by task."""
    problem = GymNE(
        env=lambda: gym.make(task),
        network="Linear(obs_length, act_length)",
        observation_normalization=True,
        decrease_rewards_by=1.0 if task == "Hopper-v5" else None,
    )
    problem.manual_seed(seed)
    searcher = PGPE(
        problem,
        popsize=200,
        radius_init=0.27,
        center_learning_rate=0.0075,
        stdev_learning_rate=0.1,
        optimizer="clipup",
        optimizer_config={"max_speed": 0.15},
    )

    def policy() -> Policy:
        network, space = problem.to_policy(searcher.status["center"]), judge.env.action_space

        def act(observation: Any) -> Any:
            with torch.no_grad():
                outputs = network(torch.as_tensor(observation, dtype=torch.float32)).numpy()
            return int(outputs.argmax()) if isinstance(space, gym.spaces.Discrete) else outputs

        return act

    judge = Judge(task, seed)
    while True:
        searcher.step()
        if judge.check(searcher.status["total_interaction_count"], policy) or judge.elapsed > seconds:
            return judge.record(policy())
