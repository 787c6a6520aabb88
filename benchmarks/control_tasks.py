"""The control tasks, and the one judge of every trainer's policies."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np


class Goal(NamedTuple):
    threshold: float
    #: A run that has not reached the threshold after this many steps has failed.
    cap: int
    mujoco: bool = False


TASKS = {
    "CartPole-v1": Goal(475, 100_000),
    "Acrobot-v1": Goal(-100, 200_000),
    "MountainCarContinuous-v0": Goal(90, 200_000),
    "Swimmer-v5": Goal(325, 1_000_000, True),
    "HalfCheetah-v5": Goal(2000, 2_000_000, True),
    "Hopper-v5": Goal(1500, 1_000_000, True),
}
FINAL_STEPS = 2_000_000
N_EPISODES = 10
#: A policy is checked whenever the steps have grown by this factor; past the threshold, by the second.
GROWTH, LATE_GROWTH = 1.1, 1.5
Policy = Callable[[Any], Any]


class Record(NamedTuple):
    """One run. Steps and seconds are those up to the threshold, and infinite for a failure."""

    steps: float
    seconds: float
    #: Training steps per CPU second.
    rate: float
    #: Rows of steps and mean return.
    curve: list[tuple[int, float]]
    final: float


class Judge:
    """Plays fresh, full episodes in a plain Gymnasium loop, off the trainer's clock."""

    def __init__(self, task: str, seed: int, go_on: bool = False) -> None:
        self.env, self.goal, self.go_on = gym.make(task), TASKS[task], go_on
        self.env.reset(seed=1_000_000 + seed)
        self.budget = FINAL_STEPS if go_on else self.goal.cap
        self.steps = self.seconds = math.inf
        self.curve: list[tuple[int, float]] = []
        self.due = self.seen = 0.0
        self.start = time.process_time()

    @property
    def elapsed(self) -> float:
        """The trainer's CPU seconds."""
        return time.process_time() - self.start

    def play(self, policy: Policy) -> float:
        (observation, _), total, done = self.env.reset(), 0.0, False
        while not done:
            observation, reward, terminated, truncated, _ = self.env.step(policy(observation))
            total, done = total + float(reward), terminated or truncated
        return total

    def check(self, steps: int, get_policy: Callable[[], Policy]) -> bool:
        """Call after each update. Returns whether the run is over."""
        self.seen = steps
        if steps >= self.due:
            paused, policy, threshold = time.process_time(), get_policy(), self.goal.threshold
            returns = [self.play(policy), self.play(policy)]
            # Two episodes far below the threshold settle it.
            if self.steps == math.inf and max(returns) > threshold - 0.15 * abs(threshold):
                returns += [self.play(policy) for _ in range(N_EPISODES - 2)]
                if np.mean(returns) >= threshold and steps <= self.goal.cap:
                    self.steps, self.seconds = steps, paused - self.start
            self.curve.append((steps, float(np.mean(returns))))
            self.due = steps * (GROWTH if self.steps == math.inf else LATE_GROWTH)
            self.start += time.process_time() - paused
        return steps >= self.budget or (self.steps < math.inf and not self.go_on)

    def record(self, policy: Policy) -> Record:
        rate = self.seen / self.elapsed
        final = float(np.mean([self.play(policy) for _ in range(N_EPISODES)])) if self.go_on else math.nan
        return Record(self.steps, self.seconds, rate, self.curve, final)
