"""The cases of `Rollout` with each policy, the comparison estimators and `compare`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sb3_contrib import ARS
from stable_baselines3 import A2C

import pgpeopt
from benchmarks.sweep.loops import fitting, sep_cma
from benchmarks.sweep.measure import Case, Job, Maker
from benchmarks.sweep.problems import on_vector, ripples, start
from pgpeopt import PGPE, SPSA, compare, rl

#: Two observations and three actions, with a cheap step; and 105 observations and 8 actions.
SMALL, LARGE = "MountainCar-v0", "Ant-v5"
#: Every episode has this many steps at most, so that a few thousand make several updates.
EPISODE = 50
#: A peer's time for a step does not depend on their number, so it takes no more than these.
MOST_PEER_STEPS = 2000

torch.set_num_threads(1)


def training(kind: Any, task: str, policy: Any, n: int) -> Job:
    rollout = rl.Rollout(task, policy, max_episode_steps=EPISODE)
    kind(max_evals=1, verbose=False).fit(rollout)  # Makes the environments, as the peers' constructors do.
    return lambda: kind(max_steps=n, random_state=0, verbose=False).fit(rollout).n_steps_


def _peer(kind: Any, policy: str, task: str, **settings: Any) -> Maker:
    def make(n: int) -> Job:
        model = kind(policy, task, seed=0, device="cpu", **settings)
        return lambda: model.learn(min(n, MOST_PEER_STEPS)).num_timesteps

    return make


def _ars(task: str, hidden: int | None = None) -> dict[str, Maker]:
    layers = {"policy_kwargs": {"net_arch": [hidden]}} if hidden else {}
    return {"ARS": _peer(ARS, "MlpPolicy" if hidden else "LinearPolicy", task, n_delta=1, **layers)}


def _module() -> rl.TorchPolicy:
    return rl.TorchPolicy(
        torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 3))
    )


def _push(params: np.ndarray, observation: np.ndarray) -> int:
    return 2 if params.dot(observation) > 0 else 0


def _policy_case(name: str, task: str, n: int, policy: Callable[[], Any], peers: dict[str, Maker]) -> Case:
    return Case(f"{name}, {task}, n steps", "step", n, lambda n: training(PGPE, task, policy(), n), peers)


def rollout_cases() -> list[Case]:
    return [
        _policy_case("`LinearPolicy`", SMALL, 2000, rl.LinearPolicy, _ars(SMALL)),
        _policy_case("`LinearPolicy`", LARGE, 500, rl.LinearPolicy, _ars(LARGE)),
        _policy_case("`MLPPolicy`", SMALL, 2000, rl.MLPPolicy, _ars(SMALL, 32)),
        _policy_case("`RecurrentPolicy`", SMALL, 2000, rl.RecurrentPolicy, {}),
        _policy_case("`TorchPolicy`", SMALL, 1000, _module, _ars(SMALL, 32)),
        _policy_case("`Controller`", SMALL, 2000, lambda: rl.Controller(_push, x0=[0.0, 0.0]), {}),
        Case(
            f"`MLPPolicy` of n hidden units, {SMALL}, 10,000 steps",
            "step",
            500,
            lambda n: training(PGPE, SMALL, rl.MLPPolicy(hidden=(n,)), 10_000),
            {"ARS": lambda n: _ars(SMALL, n)["ARS"](10_000)},
        ),
    ]


def _comparing(n: int) -> Job:
    settings = {"x0": start(5), "direction": "minimize"}
    estimators = {"PGPE": PGPE(surrogate=False, **settings), "SPSA": SPSA(**settings)}

    def job() -> int:
        compare(estimators, ripples, n_runs=n, max_evals=200, random_state=0).table()
        return 2 * n * 200

    return job


def comparison_cases() -> list[Case]:
    def on_function(name: str) -> list[Case]:
        def make(dim: int, n: int) -> Job:
            return fitting(on_vector(dim, getattr(pgpeopt, name), max_evals=n))

        shapes = {
            "20 reals, n evaluations": lambda n: (20, n),
            "n reals, 300 evaluations": lambda n: (n, 300),
        }
        return [
            Case(
                f"`{name}`, {label}",
                "evaluation",
                1000,
                lambda n, shape=shape: make(*shape(n)),
                {"cmaes": lambda n, shape=shape: sep_cma(*shape(n))},
            )
            for label, shape in shapes.items()
        ]

    def on_episodes(name: str) -> Case:
        return Case(
            f"`{name}`, {SMALL}, n steps",
            "step",
            1500,
            lambda n: training(getattr(pgpeopt, name), SMALL, None, n),
            {"A2C": _peer(A2C, "MlpPolicy", SMALL)},
        )

    return [
        *(case for name in ("ClassicPGPE", "SPSA", "EvolutionStrategy") for case in on_function(name)),
        *map(on_episodes, ("REINFORCE", "ActorCritic", "NaturalActorCritic")),
        Case("`compare`, two estimators, n runs of 200 evaluations", "evaluation", 3, _comparing),
    ]
