"""Run each estimator on the same seeds and budget."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from pgpeopt.base import Estimator
from pgpeopt.checks import check_count, make_generator
from pgpeopt.comparison.curves import curve
from pgpeopt.comparison.result import Comparison

BUDGETS = ("max_evals", "max_steps", "max_time")


def compare(
    estimators: Mapping[str, Estimator],
    objective: Any,
    *,
    n_runs: int = 10,
    max_evals: int | None = None,
    max_steps: int | None = None,
    n_points: int = 20,
    n_scorings: int = 10,
    n_jobs: int | None = None,
    executor: Any = None,
    random_state: Any = None,
) -> Comparison:
    """Run estimators on equal budgets and seeds, and record their learning curves.

    A curve shows what each run recommended when it had spent that much, scored by fresh evaluations outside
    the budget. So a lucky sample never counts.

    Parameters
    ----------
    estimators : dict
        Names to estimators. They are cloned, and their ``random_state`` is replaced.
    objective : callable or Rollout
    n_runs : int, default=10
        The runs of each estimator. Run ``i`` has the same seed for all of them.
    max_evals, max_steps : int, optional
        The budget of each run. Left out, it is the one that the estimators agree on.
    n_points : int, default=20
        The points of a curve, evenly spaced over the budget.
    n_scorings : int, default=10
        The evaluations behind each point of each run; one, for an objective without noise.
    n_jobs : int, optional
        The runs that go on at once, as in scikit-learn. The result does not depend on it.
    executor : concurrent.futures.Executor or Dask client, optional
        Takes the runs, in place of ``n_jobs``.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from pgpeopt import SPSA, ClassicPGPE
    >>> def f(a=0.0, b=0.0):
    ...     return -((a - 1) ** 2) - b**2
    >>> result = compare({"classic": ClassicPGPE(), "SPSA": SPSA()}, f, n_runs=3, max_evals=100)
    >>> result.scores["SPSA"].shape
    (3, 20)
    """
    _check_estimators(estimators)
    budget = _budget(estimators, max_evals, max_steps)
    n_points, n_scorings = check_count("n_points", n_points), check_count("n_scorings", n_scorings)
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask client; got {executor!r}.")
    seeds = make_generator(random_state).integers(2**31, size=check_count("n_runs", n_runs)).tolist()
    # Seed by seed, so that an estimator that cannot run says so at once.
    runs = [
        (name, clone(estimator).set_params(**budget, random_state=seed, verbose=False))
        for seed in seeds
        for name, estimator in estimators.items()
    ]
    if executor is None:
        curves = Parallel(n_jobs)(delayed(curve)(*run, objective, n_points, n_scorings) for run in runs)
    else:
        futures = [executor.submit(curve, *run, objective, n_points, n_scorings) for run in runs]
        try:
            curves = [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    by_name = {name: np.array(curves[i :: len(estimators)]) for i, name in enumerate(estimators)}
    if failed := [name for name, values in by_name.items() if not np.isfinite(values[:, -1, 2]).all()]:
        warnings.warn(f"Some final recommendations of {failed} failed, and count as the worst.", stacklevel=2)
    return Comparison(
        evaluations={name: values[..., 0] for name, values in by_name.items()},
        steps={name: values[..., 1] for name, values in by_name.items()},
        scores={name: values[..., 2] for name, values in by_name.items()},
        direction=next(iter(estimators.values())).direction,
        budget="evaluations" if budget["max_steps"] is None else "steps",
        episodes_per_evaluation=getattr(objective, "n_episodes", 0),
    )


def _check_estimators(estimators: Any) -> None:
    if not (isinstance(estimators, Mapping) and estimators):
        raise TypeError(f"estimators must be a dict such as {{'PGPE': PGPE()}}; got {estimators!r}.")
    for name, estimator in estimators.items():
        if not isinstance(estimator, Estimator):
            raise TypeError(f"{name!r} must be an estimator of pgpeopt's, such as PGPE(); got {estimator!r}.")
        if estimator.checkpoint is not None:
            raise ValueError(f"{name!r} has a checkpoint, which all its runs would share. Leave it out.")
    if len({estimator.direction for estimator in estimators.values()}) > 1:
        raise ValueError("The estimators differ in direction. Give them all the same one.")


def _budget(estimators: Mapping[str, Estimator], max_evals: Any, max_steps: Any) -> dict[str, Any]:
    if max_evals is None and max_steps is None:
        own = {name: tuple(getattr(each, key) for key in BUDGETS) for name, each in estimators.items()}
        given = {limits for limits in own.values() if limits != (None, None, None)}
        if len(given) > 1:
            raise ValueError(
                f"The estimators' {BUDGETS} differ: {own}. Give compare one max_evals or max_steps."
            )
        max_evals, max_steps, max_time = given.pop() if given else (None, None, None)
        if max_time is not None or (max_evals is None and max_steps is None):
            raise ValueError(
                "compare needs a budget that is the same on any machine: give it max_evals or max_steps."
            )
    return dict(zip(BUDGETS, (max_evals, max_steps, None), strict=True))
