"""What the experiments share: the tasks, the rivals, their tuning, and the figures."""

from __future__ import annotations

import argparse
import dataclasses
import itertools
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import pgpeopt
from benchmarks.common import cached, print_table, show
from benchmarks.paper.lockstep import Lockstep
from pgpeopt.comparison import Comparison
from pgpeopt.rl import LinearPolicy, Rollout

IMAGES = Path(__file__).parents[2] / "docs" / "img"
POLE = "pgpeopt/PoleBalancing-v0"
TUNING_SEED, REPORTING_SEED = 1, 2
N_TUNING_RUNS, N_POINTS, N_SCORINGS = 3, 20, 20
PUBLISHED = "ClassicPGPE, PyBrain's settings"


def lasting(name: str, horizon: int, **options: Any) -> gym.envs.registration.EnvSpec:
    """A reference task with episodes of another length."""
    spec = gym.spec(name)
    return dataclasses.replace(
        spec, kwargs=spec.kwargs | {"horizon": horizon, **options}, max_episode_steps=horizon
    )


#: The environment, the policy and the episodes of a run.
TASKS = {
    "pole": (POLE, LinearPolicy(bias=False), 4000),
    "ship": ("pgpeopt/ShipSteering-v0", LinearPolicy(), 2000),
}
TITLES = {"pole": "Pole balancing", "ship": "Ship steering"}


def classic(sigma_init: float, learning_rate: float, **options: Any) -> pgpeopt.ClassicPGPE:
    """Sigma learns at half the mean's rate, as published. One-sided, it also updates after two episodes."""
    rates = {"learning_rate": learning_rate, "sigma_learning_rate": learning_rate / 2}
    return pgpeopt.ClassicPGPE(sigma_init, population_size=2, **rates, **options)


def rivals(task: str) -> dict[str, tuple[Any, dict[str, tuple]]]:
    """How to make each rival, and its six settings. A pilot on other seeds centred the grids."""
    on_pole = task == "pole"
    grid = {
        "sigma_init": (5, 10, 20) if on_pole else (0.5, 1, 2),
        "learning_rate": (0.05, 0.15) if on_pole else (0.3, 0.6),
    }
    spsa = {"sigma_init": (1, 2, 4) if on_pole else (0.03, 0.1, 0.2), "learning_rate": (0.5, 1.5)}
    evolution = {
        "sigma_init": (0.5, 1.5, 4) if on_pole else (0.1, 0.3, 1),
        "population_size": (50, 100) if on_pole else (10, 20),
    }
    actions = {
        "learning_rate": (0.1, 0.2, 0.4) if on_pole else (0.02, 0.04, 0.08),
        "action_sigma": (0.3, 0.6),
    }
    return {
        "ClassicPGPE": (classic, grid),
        "ClassicPGPE, one-sided": (partial(classic, symmetric=False), grid),
        "SPSA": (pgpeopt.SPSA, spsa),
        "EvolutionStrategy": (pgpeopt.EvolutionStrategy, evolution),
        "REINFORCE": (pgpeopt.REINFORCE, actions),
        "ActorCritic": (pgpeopt.ActorCritic, actions),
        "NaturalActorCritic": (pgpeopt.NaturalActorCritic, actions | {"learning_rate": (0.1, 0.2, 0.4)}),
    }


def together(estimators: dict, env: Any, policy: Any, episodes: int, n_runs: int, seed: int) -> Comparison:
    rollout = Lockstep(env, policy)
    options = {"n_points": N_POINTS, "n_scorings": N_SCORINGS, "random_state": seed}
    return pgpeopt.compare(
        estimators, rollout, n_runs=n_runs, max_evals=episodes, executor=rollout, **options
    )


def alone(estimators: dict, env: Any, policy: Any, episodes: int, n_runs: int) -> Comparison:
    """On a `Rollout` with its defaults, whose normalisation differs between runs."""
    options = {"n_points": N_POINTS, "n_scorings": N_SCORINGS, "random_state": REPORTING_SEED}
    return pgpeopt.compare(estimators, Rollout(env, policy), n_runs=n_runs, max_evals=episodes, **options)


def paper_tuning(task: str) -> dict[str, list[tuple[dict, float]]]:
    """Each rival's settings, the best first, by the mean over the last quarter of their curves."""
    trials = {
        (name, values): make(**dict(zip(grid, values, strict=True)))
        for name, (make, grid) in rivals(task).items()
        for values in itertools.product(*grid.values())
    }
    scores = together(trials, *TASKS[task], N_TUNING_RUNS, TUNING_SEED).scores
    ranked: dict[str, list] = {name: [] for name in rivals(task)}
    for (name, values), curves in scores.items():
        settings = dict(zip(rivals(task)[name][1], values, strict=True))
        ranked[name].append((settings, float(curves[:, -N_POINTS // 4 :].mean())))
    return {name: sorted(tried, key=lambda each: -each[1]) for name, tried in ranked.items()}


def tuned(task: str) -> dict[str, Any]:
    return {name: rivals(task)[name][0](**tried[0][0]) for name, tried in cached(paper_tuning, task).items()}


def paper_rivals(task: str, n_runs: int) -> Comparison:
    estimators = tuned(task) | {PUBLISHED: classic(2.0, 0.3 if task == "ship" else 0.2)}
    return together(estimators, *TASKS[task], n_runs, REPORTING_SEED)


def combine(*results: Comparison, names: Any = None) -> Comparison:
    """One comparison of the estimators of several; with ``names``, of those alone."""
    fields = {}
    for field in ("evaluations", "steps", "scores"):
        every = {name: value for result in results for name, value in getattr(result, field).items()}
        fields[field] = {name: every[name] for name in names or every}
    return dataclasses.replace(results[0], **fields)


def paired_interval(statistic: Any, *samples: np.ndarray) -> np.ndarray:
    """A statistic of several estimators' runs, and its 95% interval from resampling the seeds."""
    draws = np.random.default_rng(0).integers(len(samples[0]), size=(2000, len(samples[0])))
    values = [statistic(*(sample[draw] for sample in samples)) for draw in draws]
    return np.array([statistic(*samples), *np.quantile(values, [0.025, 0.975], method="nearest")])


def print_scores(title: str, result: Comparison) -> None:
    """Median scores after a quarter of the episodes, and at the end."""
    rows = [
        [
            name,
            *(
                show(paired_interval(np.median, result.scores[name][:, i]), 1)
                for i in (N_POINTS // 4 - 1, -1)
            ),
        ]
        for name in result.table()["estimator"]
    ]
    print_table([title, "after a quarter", "at the end"], rows)


def print_tuning(task: str) -> None:
    ranked = cached(paper_tuning, task)
    rows = [[name, tried[0][0], ", ".join(f"{s:.0f}" for _, s in tried)] for name, tried in ranked.items()]
    print_table([TITLES[task], "chosen", "scores of all settings"], rows)


def read_runs(description: str | None, default: int = 20) -> int:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=default, help="the seeds of each estimator")
    return parser.parse_args().runs


def panels(n: int, width: float = 5.2, height: float = 3.8) -> Any:
    return plt.subplots(1, n, figsize=(width * n, height), layout="constrained", squeeze=False)[1][0]


def save(name: str) -> None:
    IMAGES.mkdir(exist_ok=True)
    plt.savefig(IMAGES / f"{name}.png", dpi=85)
