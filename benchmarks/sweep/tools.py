"""The cases of `PGPESearchCV`, `minimize_pgpe` and `PGPESampler`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from optuna.samplers import TPESampler
from scipy.optimize import minimize
from scipy.stats import loguniform
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV

from benchmarks.sweep.measure import Case, Job
from benchmarks.sweep.problems import mixed_space, ripples, start, study_job
from pgpeopt import PGPESearchCV
from pgpeopt.integrations import PGPESampler, minimize_pgpe


def _search_case(name: str, n: int, shape: Callable[[int], tuple[int, int]], **settings: Any) -> Case:
    """``shape`` turns a size into the rows of data and the candidates."""

    def make(kind: Any, n: int) -> Job:
        rows, n_iter = shape(n)
        data = make_regression(rows, 15, noise=30.0, random_state=0)
        grid = {"alpha": loguniform(1e-3, 1e3), "fit_intercept": [True, False]}
        search = kind(Ridge(), grid, n_iter=n_iter, cv=3, random_state=0)
        return lambda: len(search.fit(*data).cv_results_["params"])

    ours = functools.partial(make, functools.partial(PGPESearchCV, **settings))
    return Case(
        name, "candidate", n, ours, {"RandomizedSearchCV": functools.partial(make, RandomizedSearchCV)}
    )


def search_cv_cases() -> list[Case]:
    return [
        _search_case("Ridge on 200 rows, n candidates", 12, lambda n: (200, n)),
        _search_case("the same, racing", 12, lambda n: (200, n), racing=True),
        _search_case("Ridge on n rows, 10 candidates", 5000, lambda n: (n, 10)),
    ]


def _minimize_case(dim: int, n: int) -> Case:
    def make(method: Any, options: dict[str, Any], n: int) -> Job:
        return lambda: minimize(ripples, start(dim), method=method, options={"maxfev": n, **options}).nfev

    return Case(
        f"`minimize_pgpe`, {dim} reals, n evaluations",
        "evaluation",
        n,
        functools.partial(make, minimize_pgpe, {"rng": 0, "restarts": True}),
        {method: functools.partial(make, method, {}) for method in ("Nelder-Mead", "Powell")},
    )


def integration_cases() -> list[Case]:
    return [
        _minimize_case(3, 150),
        _minimize_case(200, 500),
        Case(
            "`PGPESampler`, 6 mixed parameters, n trials",
            "trial",
            30,
            lambda n: study_job(PGPESampler, mixed_space(6), n),
            {"TPE": lambda n: study_job(TPESampler, mixed_space(6), n)},
        ),
        Case(
            "`PGPESampler`, n mixed parameters, 40 trials",
            "trial",
            6,
            lambda n: study_job(PGPESampler, mixed_space(n), 40),
            {"TPE": lambda n: study_job(TPESampler, mixed_space(n), 40)},
        ),
    ]
