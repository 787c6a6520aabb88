"""Run each estimator on the same seeds, and score what it recommends along the way."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.parallel import Parallel, delayed

from pgpeopt.base import Estimator
from pgpeopt.checks import check_count, make_generator
from pgpeopt.comparison.result import Comparison
from pgpeopt.evaluation.choose import choose_pool
from pgpeopt.evaluation.function import as_objective
from pgpeopt.evaluation.objective import Job, Objective, Outcome, State
from pgpeopt.evaluation.worker import configured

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
        (
            name,
            clone(estimator).set_params(**budget, random_state=seed, verbose=False),
            objective,
            n_points,
            n_scorings,
        )
        for seed in seeds
        for name, estimator in estimators.items()
    ]
    if executor is None:
        curves = Parallel(n_jobs)(delayed(_curve)(*run) for run in runs)
    else:
        futures = [executor.submit(_curve, *run) for run in runs]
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


class Snapshot(NamedTuple):
    """A recommendation."""

    params: Any
    state: State


def _curve(name: str, estimator: Estimator, objective: Any, n_points: int, n_scorings: int) -> np.ndarray:
    """One run: a row of evaluations, steps and score for each point."""
    rows: list[tuple[float, float]] = []
    snapshots: list[Snapshot | None] = []
    last: tuple[int, int, Snapshot | None] = (0, 0, None)

    def share(evals: int, steps: int) -> float:
        return max(evals / (estimator.max_evals or math.inf), steps / (estimator.max_steps or math.inf))

    def note(_: Estimator) -> None:
        """Each point that the latest batch went past gets what was recommended before that batch."""
        nonlocal last
        now = (estimator.n_evals_, estimator.n_steps_)
        before, after = share(*last[:2]), share(*now)
        while (mark := (len(rows) + 1) / n_points) < min(after, 1):
            part = (mark - before) / (after - before)
            rows.append((last[0] + part * (now[0] - last[0]), last[1] + part * (now[1] - last[1])))
            snapshots.append(last[2])
        last = (*now, _snapshot(estimator))

    try:
        note(estimator.fit(objective, callback=note))
        # A run that stopped early keeps its last recommendation.
        missing = n_points - len(rows)
        rows += [last[:2]] * missing
        snapshots += [last[2]] * missing
        scores = _score(snapshots, estimator, objective, n_scorings)
    except Exception as error:
        error.add_note(f"It was raised by {name!r}, in the run with random_state={estimator.random_state}.")
        raise
    return np.column_stack([rows, scores])


def _snapshot(estimator: Estimator) -> Snapshot | None:
    try:
        return Snapshot(estimator.best_params_, estimator.best_policy_.state if estimator.n_steps_ else {})
    except NotFittedError:
        return None


def _score(snapshots: list[Snapshot | None], estimator: Estimator, function: Any, n: int) -> np.ndarray:
    """Mean scores, on seeds that all points and estimators of a run share. One job for each state."""
    objective = as_objective(function, estimator.vectorized)
    if not objective.noisy and estimator.best_score_se_ == 0:
        n = 1
    seeds = np.random.default_rng([estimator.random_state, 1]).integers(2**31, size=n).tolist()
    scores = np.full(len(snapshots), np.nan)
    known = [(i, each) for i, each in enumerate(snapshots) if each is not None]
    for _, members in itertools.groupby(
        known, lambda item: {k: v.tobytes() for k, v in item[1].state.items()}
    ):
        places, group = zip(*members, strict=True)
        candidates: Any = [each.params for each in group for _ in seeds]
        if not isinstance(candidates[0], dict):
            candidates = np.array(candidates)
        job = Job(candidates, seeds * len(group), group[0].state, True, None, estimator.on_error == "record")
        values = np.array([outcome.score for outcome in _evaluate(objective, job, estimator)])
        scores[list(places)] = np.where(np.isfinite(values), values, np.nan).reshape(-1, n).mean(axis=1)
    return scores


def _evaluate(objective: Objective, job: Job, estimator: Estimator) -> list[Outcome]:
    """On workers where the run had them, since the objective may hang or crash here too."""
    pool = choose_pool(estimator.n_jobs, estimator.eval_timeout, None)
    if pool is None:
        return list(objective.evaluate(job))
    jobs = {
        i: job._replace(candidates=job.candidates[i : i + 1], seeds=[seed])
        for i, seed in enumerate(job.seeds)
    }
    with contextlib.closing(pool):
        pool.open(functools.partial(configured, sklearn.get_config(), objective.evaluate))
        replies = dict(pool.finish(jobs))
    return [Outcome(math.nan) if replies[i].lost else replies[i].outcomes[0] for i in jobs]
