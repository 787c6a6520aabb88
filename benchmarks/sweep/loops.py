"""The cases of ``fit``, and of ``ask`` and ``tell``."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cma
import cmaes
import numpy as np
from optuna.samplers import RandomSampler, TPESampler

from benchmarks.overhead import evotorch_rounds
from benchmarks.sweep.measure import Case, Job, Maker
from benchmarks.sweep.problems import (
    add_trials,
    experiments,
    mixed,
    mixed_space,
    on_names,
    on_vector,
    ripples,
    start,
    study_job,
)

BOX = (-3.0, 4.0)
PLAIN = {"surrogate": False}


def fitting(optimizer: Any, objective: Any = ripples, **arguments: Any) -> Job:
    return lambda: optimizer.fit(objective, **arguments).n_evals_


def pycma(dim: int, n: int, f: Any = ripples, method: Any = cma.fmin2, **more: Any) -> Job:
    """``more`` holds arguments of ``method``, and pycma's options as ``options``."""
    options = {"maxfevals": n, "seed": 1, "verbose": -9, "CMA_diagonal": dim > 100, **more.pop("options", {})}

    def job() -> int:
        calls = itertools.count()
        method(lambda x: (next(calls), f(x))[1], start(dim), 1.0, options=options, **more)
        return next(calls)

    return job


def sep_cma(dim: int, n: int, bounded: bool = False, spread: Any = map) -> Job:
    def job() -> int:
        bounds, done = np.tile(BOX, (dim, 1)) if bounded else None, 0
        while done < n:
            optimizer = cmaes.SepCMA(start(dim), 1.0, bounds, seed=done)
            # It has no restarts of its own, and its numbers underflow if it goes on long after converging.
            while done < n and optimizer.generation < 200:
                points = [optimizer.ask() for _ in range(optimizer.population_size)]
                optimizer.tell(list(zip(points, spread(ripples, points), strict=True)))
                done += len(points)
        return done

    return job


def snes(dim: int, n: int, objective: Any = None, **settings: Any) -> Job:
    """EvoTorch's quickest searcher. It has no bounds."""
    one_round = evotorch_rounds(dim, "SNES", **settings)

    def job() -> int:
        done = 0
        while done < n:
            done += one_round(objective or (lambda points: np.float32(list(map(ripples, points)))))
        return done

    return job


def _vector_case(name: str, n: int, shape: Callable[[int], tuple[int, int]], **settings: Any) -> Case:
    """``shape`` turns a size into the parameters and the evaluations."""
    bounded = "bounds" in settings
    options = {"bounds": list(BOX)} if bounded else {}
    peers: dict[str, Maker] = {
        "pycma": lambda n: pycma(*shape(n), options=options),
        "cmaes": lambda n: sep_cma(*shape(n), bounded),
    }
    if not bounded:
        peers["EvoTorch"] = lambda n: snes(*shape(n))
    return Case(
        name,
        "evaluation",
        n,
        lambda n: fitting(on_vector(shape(n)[0], max_evals=shape(n)[1], **settings)),
        peers,
    )


def _noisy() -> Callable[[np.ndarray], float]:
    rng = np.random.default_rng(0)
    return lambda x: ripples(x) + rng.standard_normal()


def _taxicab(points: np.ndarray) -> np.ndarray:
    return np.abs(points).sum(axis=1)


def _outside_ball(x: np.ndarray) -> float:
    return 4.0 - x.dot(x)


def fit_cases() -> list[Case]:
    threads = ThreadPoolExecutor(4)
    return [
        _vector_case("7 reals, n evaluations", 200, lambda n: (7, n)),
        _vector_case("60 reals, n evaluations", 200, lambda n: (60, n)),
        _vector_case(
            "7 bounded reals, no surrogate, n evaluations", 1000, lambda n: (7, n), bounds=BOX, **PLAIN
        ),
        _vector_case("n reals, 300 evaluations", 3000, lambda n: (n, 300)),
        _vector_case("n bounded reals, 150 evaluations", 1500, lambda n: (n, 150), bounds=BOX),
        Case(
            "7 reals, a constraint, no surrogate, n evaluations",
            "evaluation",
            200,
            lambda n: fitting(on_vector(7, max_evals=n, constraints=_outside_ball, **PLAIN)),
            {"pycma": lambda n: pycma(7, n, method=cma.fmin_con2, constraints=lambda x: [_outside_ball(x)])},
        ),
        Case(
            "7 reals, noise, n evaluations",
            "evaluation",
            500,
            lambda n: fitting(on_vector(7, max_evals=n), _noisy()),
            {"pycma": lambda n: pycma(7, n, _noisy(), noise_handler=True)},
        ),
        Case(
            "50 reals, vectorized, populations of n",
            "evaluation",
            200,
            lambda n: fitting(
                on_vector(50, max_evals=30 * n, population_size=n, vectorized=True, **PLAIN),
                _taxicab,
            ),
            {"EvoTorch": lambda n: snes(50, 30 * n, _taxicab, popsize=n)},
        ),
        Case(
            "7 reals, 4 threads, no surrogate, n evaluations",
            "evaluation",
            300,
            lambda n: fitting(on_vector(7, max_evals=n, n_jobs=4, **PLAIN), executor=threads),
            {"cmaes": lambda n: sep_cma(7, n, spread=threads.map)},
        ),
        Case(
            "the same, asynchronous",
            "evaluation",
            300,
            lambda n: fitting(
                on_vector(7, max_evals=n, n_jobs=4, asynchronous=True, **PLAIN), executor=threads
            ),
        ),
        Case(
            "6 mixed parameters, n evaluations",
            "evaluation",
            30,
            lambda n: fitting(on_names(mixed_space(6), max_evals=n), mixed),
            {"TPE": lambda n: study_job(TPESampler, mixed_space(6), n)},
        ),
        Case(
            "n mixed parameters, 40 evaluations",
            "evaluation",
            6,
            lambda n: fitting(on_names(mixed_space(n), max_evals=40), mixed),
            {"TPE": lambda n: study_job(TPESampler, mixed_space(n), 40)},
        ),
    ]


def looping(optimizer: Any, n: int | None = None, before: Callable[[], Any] | None = None) -> Job:
    def job() -> int:
        if before:
            before()
        first = optimizer.n_evals_ if before else 0
        while optimizer.stop_reason_ is None:
            batch = optimizer.ask(n)
            optimizer.tell(batch, [mixed(**x) if type(x) is dict else ripples(x) for x in batch])
        return optimizer.n_evals_ - first

    return job


def _shuffled(n: int) -> Job:
    """The candidates come back one by one, in any order, and rounded."""
    optimizer = on_vector(20, **PLAIN)

    def job() -> int:
        for x in np.random.default_rng(0).permutation(optimizer.ask(n)).astype(np.float32):
            optimizer.tell([x], [ripples(x)])
        return n

    return job


def _after_experiments(n: int, ours: bool) -> Job:
    space = mixed_space(6)
    known = experiments(space, n)
    if not ours:
        return study_job(TPESampler, space, 10, lambda study: add_trials(study, space, known))
    optimizer = on_names(space, max_evals=n + 10)
    return looping(optimizer, 1, lambda: optimizer.tell(known, [mixed(**each) for each in known]))


def _words(n: int) -> dict[str, Any]:
    return mixed_space(4, [f"word {i}" for i in range(n)])


def ask_tell_cases() -> list[Case]:
    return [
        Case(
            "20 reals, no surrogate, n evaluations",
            "evaluation",
            5000,
            lambda n: looping(on_vector(20, max_evals=n, **PLAIN)),
            {"cmaes": lambda n: sep_cma(20, n)},
        ),
        Case(
            "the same, one candidate at a time",
            "evaluation",
            1000,
            lambda n: looping(on_vector(20, max_evals=n, **PLAIN), 1),
            {"cmaes": lambda n: sep_cma(20, n)},
        ),
        Case("n candidates out, told singly, shuffled and in float32", "evaluation", 300, _shuffled),
        Case(
            "n reals, 300 evaluations",
            "evaluation",
            3000,
            lambda n: looping(on_vector(n, max_evals=300)),
            {"cmaes": lambda n: sep_cma(n, 300), "EvoTorch": lambda n: snes(n, 300)},
        ),
        Case(
            "12 mixed parameters, no surrogate, n evaluations",
            "evaluation",
            200,
            lambda n: looping(on_names(mixed_space(12), max_evals=n, **PLAIN)),
            {"Optuna's random sampler": lambda n: study_job(RandomSampler, mixed_space(12), n)},
        ),
        Case(
            "a list of n choices, 40 evaluations",
            "evaluation",
            300,
            lambda n: looping(on_names(_words(n), max_evals=40)),
            {"TPE": lambda n: study_job(TPESampler, _words(n), 40)},
        ),
        Case(
            "n earlier experiments, then 10 evaluations",
            "evaluation",
            200,
            lambda n: _after_experiments(n, ours=True),
            {"TPE": lambda n: _after_experiments(n, ours=False)},
        ),
    ]
