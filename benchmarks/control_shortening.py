"""Final returns with the default's early shortcuts, and with full episodes throughout."""

from __future__ import annotations

import argparse
import functools
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.common import interval, print_table, show
from pgpeopt import PGPE
from pgpeopt.rl import Rollout, evaluate


class Motor(gym.Env):
    """The reward is the speed. Full throttle is best for 300 steps, and then the motor burns out.

    It lasts all 1,000 steps at about half throttle, for a return of about 500.
    """

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0.0, 1.0, (1,), float)
        self.action_space = gym.spaces.Box(0.0, 1.0, (1,), float)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.speed, self.wear = 0.0, self.np_random.uniform(0, 10)
        return np.array([self.speed]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        throttle = action.item() * (self.wear < 300)
        self.wear += throttle**2
        self.speed += 0.1 * (throttle - self.speed)
        return np.array([self.speed]), self.speed, False, False, {}


#: The environment and the budget in steps. Ship steering and the double pendulum were not tuned on.
TASKS: dict[str, tuple[Any, int]] = {
    "Pendulum-v1": ("Pendulum-v1", 100_000),
    "Pendulum-v1, 1,000 steps": (functools.partial(gym.make, "Pendulum-v1", max_episode_steps=1000), 200_000),
    "ShipSteering-v0": ("pgpeopt/ShipSteering-v0", 200_000),
    "InvertedDoublePendulum-v5": ("InvertedDoublePendulum-v5", 100_000),
    "Walker2d-v5": ("Walker2d-v5", 150_000),
    "Motor": (Motor, 200_000),
}


def final_return(task: str, seed: int, shorten: bool) -> float:
    env, max_steps = TASKS[task]
    rollout = Rollout(env, shorten=shorten)
    policy = PGPE(max_steps=max_steps, random_state=seed, verbose=False).fit(rollout).best_policy_
    return float(evaluate(policy, rollout, 10, random_state=seed).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()

    def row(task: str) -> list[str]:
        seeds = range(100, 100 + args.seeds)
        short, full = (np.array([final_return(task, s, shorten) for s in seeds]) for shorten in (True, False))
        means = [f"{returns.mean():.1f}" for returns in (short, full)]
        return [task, f"{TASKS[task][1]:,}", *means, show(interval(short - full), 1)]

    print_table(["task", "steps", "default", "shorten=False", "difference"], map(row, args.tasks))


if __name__ == "__main__":
    main()
