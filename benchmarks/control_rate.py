"""Training steps per CPU second, beside the bare environment on the same episodes, and ARS."""

from __future__ import annotations

import argparse
import time
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.common import interval, print_table, show
from benchmarks.control_ars import ars_rate
from benchmarks.control_tasks import TASKS
from pgpeopt import PGPE
from pgpeopt.rl import Rollout

STEPS = 30_000
Episodes = list[tuple[int | None, list[Any]]]


class Recorder(gym.Wrapper):
    def __init__(self, task: str, episodes: Episodes) -> None:
        super().__init__(gym.make(task))
        self.episodes = episodes

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.actions: list[Any] = []
        self.episodes.append((seed, self.actions))
        return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        self.actions.append(action)
        return self.env.step(action)


def fit_rate(rollout: Rollout, seed: int) -> float:
    start = time.process_time()
    optimizer = PGPE(max_steps=STEPS, random_state=seed, verbose=False).fit(rollout)
    return optimizer.n_steps_ / (time.process_time() - start)


def bare_rate(task: str, seed: int) -> float:
    """One environment replays the actions of the same fit, since a step's cost depends on its contacts."""
    episodes: Episodes = []
    fit_rate(Rollout(lambda: Recorder(task, episodes)), seed)
    env, start = gym.make(task), time.process_time()
    for first, actions in episodes:
        env.reset(seed=first)
        for action in actions:
            env.step(action)
    return sum(len(actions) for _, actions in episodes) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["CartPole-v1", *(t for t in TASKS if TASKS[t].mujoco)])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()

    def row(task: str) -> list[str]:
        rollout = Rollout(task)
        PGPE(max_evals=25, verbose=False).fit(rollout)  # Makes the environments, off the clock.
        rates = [[bare_rate(task, s), fit_rate(rollout, s), ars_rate(task, s)] for s in range(args.seeds)]
        bare, ours, peer = np.transpose(rates)
        means = [f"{rate.mean():,.0f}" for rate in (ours, bare, peer)]
        return [task, *means, show(interval(ours / bare)), show(interval(ours / peer), 1)]

    print_table(["steps per second", "PGPE", "bare", "ARS", "over bare", "over ARS"], map(row, args.tasks))


if __name__ == "__main__":
    main()
