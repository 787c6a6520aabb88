"""The cases of checkpoints, ``save``, ``load``, ``history_`` and the plots."""

from __future__ import annotations

import copy
import functools
import io
import itertools
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.visualization import matplotlib as optuna_plots

from benchmarks.sweep.loops import PLAIN, fitting
from benchmarks.sweep.measure import Case, Job
from benchmarks.sweep.problems import add_trials, mixed, mixed_space, on_names, on_vector, study_job
from pgpeopt import PGPE, load, plot

SPACE = mixed_space(6)
_FOLDER, _NUMBERS = tempfile.TemporaryDirectory(), itertools.count()


def _new_path() -> Path:
    return Path(_FOLDER.name, str(next(_NUMBERS)))


@functools.cache
def _named_run(n: int) -> PGPE:
    return on_names(SPACE, max_evals=n, **PLAIN).fit(mixed)


@functools.cache
def _study(n: int) -> optuna.Study:
    """The trials of `_named_run`."""
    history = pd.DataFrame({name: _named_run(n).history_[f"param_{name}"] for name in SPACE})
    return add_trials(optuna.create_study(), SPACE, history.to_dict("records"))


@functools.lru_cache(maxsize=2)
def _vector_run(dim: int, n: int) -> PGPE:
    weights = 1 / np.arange(1, dim + 1) ** 2
    return on_vector(dim, max_evals=n, vectorized=True, **PLAIN).fit(lambda x: x**2 @ weights)


def _calling(function: Callable[[Any], Any], argument: Any) -> Job:
    def job() -> int:
        function(argument)
        return 1

    return job


def _save_and_load(optimizer: PGPE) -> None:
    optimizer.save(path := _new_path())
    load(path)
    path.unlink()


def _pickle_and_load(study: optuna.Study) -> None:
    (path := _new_path()).write_bytes(pickle.dumps(study))
    pickle.loads(path.read_bytes())


def _journal(n: int) -> Job:
    storage = JournalStorage(JournalFileBackend(str(_new_path())))
    return study_job(optuna.samplers.RandomSampler, SPACE, n // 10, storage=storage)


def file_cases() -> list[Case]:
    return [
        Case(
            "checkpoint, 6 mixed parameters, no surrogate, n evaluations",
            "evaluation",
            500,
            lambda n: fitting(on_names(SPACE, max_evals=n, checkpoint=_new_path(), **PLAIN), mixed),
            {"Optuna's journal, a tenth of the trials": _journal},
        ),
        Case(
            "checkpoint, n reals, 200 evaluations",
            "evaluation",
            3000,
            lambda n: fitting(on_vector(n, max_evals=200, checkpoint=_new_path())),
        ),
        Case(
            "`save` and `load`, 6 mixed parameters, n evaluations",
            "call",
            1000,
            lambda n: _calling(_save_and_load, _named_run(n)),
            {"a pickled study": lambda n: _calling(_pickle_and_load, _study(n))},
        ),
        Case(
            "`save` and `load`, n reals",
            "call",
            20_000,
            lambda n: _calling(_save_and_load, _vector_run(n, 100)),
        ),
        Case(
            "`history_` as a DataFrame, 6 mixed parameters, n evaluations",
            "call",
            1000,
            # A copy has not made its columns yet.
            lambda n: _calling(lambda run: pd.DataFrame(run.history_), copy.deepcopy(_named_run(n))),
            {"Optuna": lambda n: _calling(optuna.Study.trials_dataframe, _study(n))},
        ),
        Case(
            "`history_` after each batch, 300 reals, no surrogate, n evaluations",
            "evaluation",
            500,
            lambda n: fitting(
                on_vector(300, max_evals=n, **PLAIN), callback=lambda run: run.history_["score"][-1]
            ),
        ),
    ]


def _drawing(draw: Callable[[Any], Any], run: Any) -> Job:
    def save(run: Any) -> None:
        np.ravel(draw(run))[0].figure.savefig(io.BytesIO())
        plt.close("all")

    return _calling(save, run)


def plot_cases() -> list[Case]:
    plt.switch_backend("agg")

    def both(draw: Any, peer: Any) -> list[Case]:
        name = f"`plot.{draw.__name__}`"
        return [
            Case(
                f"{name}, 6 mixed parameters, n evaluations",
                "plot",
                100,
                lambda n: _drawing(draw, _named_run(n)),
                {"Optuna": lambda n: _drawing(peer, _study(n))},
            ),
            Case(
                f"{name}, 300 reals, n evaluations",
                "plot",
                10_000,
                lambda n: _drawing(draw, _vector_run(300, n)),
            ),
        ]

    return [
        *both(plot.progress, optuna_plots.plot_optimization_history),
        *both(plot.parameters, optuna_plots.plot_slice),
        *both(plot.importance, optuna_plots.plot_param_importances),
    ]
