"""One run's learning curve: what it recommends along the way, scored afresh."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.exceptions import NotFittedError

from pgpeopt.base import Estimator
from pgpeopt.evaluation.choose import choose_pool
from pgpeopt.evaluation.function import as_objective
from pgpeopt.evaluation.objective import Job, Objective, Outcome, State
from pgpeopt.evaluation.worker import configured


class Snapshot(NamedTuple):
    """A recommendation."""

    params: Any
    state: State


def curve(name: str, estimator: Estimator, objective: Any, n_points: int, n_scorings: int) -> np.ndarray:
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
