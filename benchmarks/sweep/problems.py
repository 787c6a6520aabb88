"""Cheap objectives and spaces that no default was tuned on, in our form and in Optuna's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import optuna

from pgpeopt import PGPE, Integer, Real

COLOURS = ["red", "green", "blue", "grey"]


def ripples(x: np.ndarray) -> float:
    """A bowl with a kink and ripples, so that no slope or quadratic model settles it."""
    return float(x.dot(x) + abs(x[0] - x[-1]) + np.cos(7 * x[:8]).sum())


def start(dim: int) -> np.ndarray:
    return np.random.default_rng(dim).uniform(1, 2, dim)


def on_vector(dim: int, kind: Any = PGPE, **settings: Any) -> Any:
    return kind(x0=start(dim), direction="minimize", random_state=0, verbose=False, **settings)


def on_names(space: dict[str, Any], **settings: Any) -> PGPE:
    return PGPE(space=space, direction="minimize", random_state=0, verbose=False, **settings)


def mixed_space(size: int, choices: list[Any] = COLOURS) -> dict[str, Any]:
    kinds = [Real(-2, 3), Real(1e-3, 10, log=True), Integer(1, 40), choices]
    return {f"p{i}": kinds[i % 4] for i in range(size)}


def mixed(**params: Any) -> float:
    return sum(len(value) if type(value) is str else abs(value - 1.5) ** 0.5 for value in params.values())


def distributions(space: dict[str, Any]) -> dict[str, Any]:
    def convert(dimension: Any) -> Any:
        if isinstance(dimension, list):
            return optuna.distributions.CategoricalDistribution(dimension)
        if isinstance(dimension, Integer):
            return optuna.distributions.IntDistribution(dimension.low, dimension.high)
        return optuna.distributions.FloatDistribution(dimension.low, dimension.high, dimension.log)

    return {name: convert(dimension) for name, dimension in space.items()}


def study_job(
    sampler: Any,
    space: dict[str, Any],
    n_trials: int,
    before: Callable[..., Any] | None = None,
    **settings: Any,
) -> Callable[[], int]:
    """Trials of `mixed` in an Optuna study."""
    fixed = distributions(space)

    def job() -> int:
        study = optuna.create_study(sampler=sampler(seed=0), **settings)
        if before:
            before(study)
        for _ in range(n_trials):
            trial = study.ask(fixed)
            study.tell(trial, mixed(**trial.params))
        return n_trials

    return job


def experiments(space: dict[str, Any], n: int) -> list[dict[str, Any]]:
    """Candidates from elsewhere."""
    return PGPE(space=space, surrogate=False, random_state=1).ask(n)


def add_trials(study: optuna.Study, space: dict[str, Any], candidates: list[dict[str, Any]]) -> optuna.Study:
    fixed = distributions(space)
    study.add_trials(
        optuna.trial.create_trial(params=each, distributions=fixed, value=mixed(**each))
        for each in candidates
    )
    return study
