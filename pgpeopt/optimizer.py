"""The base of every optimizer: ``fit``, and ``ask`` and ``tell`` for users who run the loop."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pgpeopt.base import Estimator
from pgpeopt.checks import check_count
from pgpeopt.evaluation.scores import brief, read_scores
from pgpeopt.run.pending import EVERY, TOLD
from pgpeopt.run.prepare import check_settings
from pgpeopt.run.run import Run

#: After this many empty rounds in a row, a loop may be stuck rather than waiting for a result.
MOST_DRY = 100


@dataclass(eq=False, repr=False, kw_only=True)
class Optimizer(Estimator):
    """The base of every optimizer. It owns the problem, the budget and the history.

    A subclass supplies `make_search`, whose `Search` says how to propose and how to learn.

    Parameters
    ----------
    x0 : array of any shape, or dict, optional
        The start. The objective gets arrays of this shape; a dict goes with named parameters.
    bounds : (low, high), list of such pairs, or scipy.optimize.Bounds, optional
        For the vector. A side may be ``None`` or infinite. Alone, a list of pairs gives the dimension.
    space : dict, optional
        Names to `Real`, `Integer`, `Categorical`, `Array`, lists of choices or frozen `scipy.stats`
        distributions. Without ``x0``, ``bounds`` and ``space``, the objective's signature is read.
    constraints : callable, SciPy constraint, or list of them, optional
        Inequalities, called like the objective and feasible where at most 0. No infeasible point is
        asked for or evaluated.
    direction : {"maximize", "minimize"}, default="maximize"
        Scores are reported in the user's sign either way.
    max_evals, max_steps : int, optional
        Hard caps on calls of the objective, and on a rollout's environment steps.
    max_time : float, optional
        Seconds for which the run may be live. With one of these three limits the search restarts until it
        is spent. Otherwise it stops on convergence or at a default cap: 100 (d + 3)^2 evaluations for a
        vector, 50 (d + 1) for named parameters, a million steps for a rollout.
    target : float, optional
        A score that is good enough.
    batch_size : int or "auto", default="auto"
        The candidates evaluated at once. Automatic: what the search wants, and at least one for each worker.
    vectorized : bool, default=False
        The objective takes an ``(n, ...)`` array, or a column for each name, and returns ``n`` scores.
    noise : bool or "auto", default="auto"
        Whether one point can score differently twice. Automatic: rollouts and objectives that take
        ``seed`` can; otherwise a few points are repeated, and a difference switches it on.
    n_jobs : int, optional
        Worker processes, as in scikit-learn. They take lambdas and closures, and a crashed one costs only
        its own evaluation.
    asynchronous : bool, default=False
        Refill each worker as it finishes, at the price of repeatability.
    eval_timeout : float, optional
        Seconds after which one evaluation is ended and counted as failed. It needs worker processes, so
        one is started where ``n_jobs`` is not given, and it cannot go with an executor.
    on_error : {"raise", "record"}, default="raise"
        With "record", an exception in the objective is a failed evaluation.
    checkpoint : path, optional
        A file that ``fit``, ``ask`` and ``tell`` keep current, evaluation by evaluation.
    warm_start : bool, default=False
        Continue the last run, from the checkpoint if there is one. Budgets count the whole run. Without
        it, an existing checkpoint is an error.
    random_state : int, Generator or RandomState, optional
        Fixes the run. No global generator is touched.
    verbose : bool or "auto", default="auto"
        Automatic: a progress bar once a run has lasted two seconds in a terminal or notebook.

    Attributes
    ----------
    best_params_, best_score_
        Without noise, the best evaluation. With noise, the recommended point and its fresh mean score.
    best_score_se_, best_score_n_
        The standard error of ``best_score_``, and the evaluations behind it.
    best_policy_
        After ``fit`` on a rollout, the recommended policy.
    mean_, sigma_
        The search distribution, in the user's units.
    n_evals_, n_steps_, n_iter_, batch_size_ : int
        Evaluations, environment steps and batches so far, and the size of the next batch.
    history_ : dict of arrays
        One row for each evaluation: ``score``, ``status``, ``reason``, ``purpose``, ``steps``,
        ``iteration``, ``restart``, ``step_size`` and, for up to 1,000 parameters, ``param_<name>``.
    pending_
        The candidates that are out.
    stop_reason_ : str or None
        "max_evals", "max_steps", "max_time", "target", "converged", "exhausted", "callback" or
        "interrupted"; ``None`` while running.
    """

    #: How many calls of ``ask`` in a row had no candidate to give.
    _n_dry = 0

    def ask(self, n: int | None = None) -> Any:
        """Return candidates to evaluate, also while earlier ones are still out.

        Parameters
        ----------
        n : int, optional
            How many; by default ``batch_size_``. Fewer or none come as a given budget, or the space,
            runs out. With no budget given, ``ask`` goes on past ``stop_reason_``.

        Returns
        -------
        An ``(n, ...)`` array, or a list of dicts.
        """
        if n is not None and (type(n) is not int or n < 0):
            n = check_count("n", n, 0)
        run = self._live()
        n = self._fixed_batch_size if n is None else n
        rows = run.ask(n, run.limits.given).rows if n != 0 else np.empty((0, run.space.domain.dim))
        # Fresh evaluations of a recommendation come in a batch of their own, which may be too small.
        while n and 0 < len(rows) < n and len(more := run.ask(n - len(rows), run.limits.given).rows):
            rows = np.concatenate([rows, more])
        self._commit()
        self._n_dry = self._n_dry + 1 if n != 0 and not len(rows) else 0
        return run.space.candidates(rows)

    def tell(self, candidates: Any, scores: Any, *, asked: Any = None) -> Self:
        """Report scores for any candidates, in any order. After an error, nothing has changed.

        Parameters
        ----------
        candidates : array or list of dicts
            They are matched to ``pending_`` by value, within the rounding of float32 or a JSON file.
            Points that were never asked for, such as earlier experiments, are learnt from too.
        scores : sequence of numbers
            NaN or an infinity for a failed evaluation.
        asked : array or list of dicts, optional
            The originals from `ask`, where the candidates were changed by more than rounding.

        Returns
        -------
        self
        """
        run = self._live()
        rows = run.space.rows(candidates)
        values = read_scores(scores, candidates)
        if asked is None and (batch := run.matcher.whole_batch(rows)):
            run.record(batch, EVERY, values)
        elif len(rows):
            self._record_matched(run, rows, values, asked)
        else:
            if self._n_dry >= MOST_DRY:
                _check_not_stuck(run)
            return self
        run.learn()
        self._commit()
        return self

    def discard(self, candidates: Any) -> Self:
        """Take candidates out of ``pending_`` unscored. They cost nothing of the budget."""
        run = self._live()
        for batch, place in _must_match(run, run.space.rows(candidates), "candidates"):
            run.discard(batch, np.array([place]))
        self._commit()
        return self

    @property
    def pending_(self) -> Any:
        """The candidates that were asked for, and neither told nor discarded."""
        run = self._fitted()
        return run.space.candidates(run.pending.rows(run.space.domain.dim))

    def _live(self) -> Run:
        """The run that ``ask`` and ``tell`` work on, under the settings as they are now."""
        checkpoint = self._checkpoint
        ready = self._ready_for == self._watched() and (checkpoint is None or checkpoint.is_open)
        if not ready or self._run.torn:
            check_settings(self)
            if self._prepare(None, resume=True, width=None).unlearnt:
                self._run.learn()
        self._run.clock.tick()
        return self._run

    @staticmethod
    def _record_matched(run: Run, rows: np.ndarray, scores: np.ndarray, asked: Any) -> None:
        matches: list[Any]
        if asked is None:
            matches = list(run.matcher.match(rows))
            _check_inside(run, rows[[match is None for match in matches]])
        else:
            originals = run.space.rows(asked)
            if len(originals) != len(rows):
                raise ValueError(f"asked has {len(originals)} entries, but there are {len(rows)} candidates.")
            matches = _must_match(run, originals, "asked")
            _check_inside(run, rows)
        # Stretch by stretch, so that the history has the order in which they were told.
        for batch, stretch in itertools.groupby(range(len(rows)), lambda i: matches[i] and matches[i][0]):
            told = list(stretch)
            if batch is None:
                run.record(run.adopt(rows[told]), EVERY, scores[told])
            else:
                places = np.array([matches[i][1] for i in told])
                run.record(batch, places, scores[told], evaluated=None if asked is None else rows[told])


def _must_match(run: Run, rows: np.ndarray, name: str) -> list[Any]:
    matches = run.matcher.match(rows)
    if None in matches:
        stray = run.space.candidates(rows)[matches.index(None)]
        raise ValueError(
            f"{name} holds {brief(stray)}, which is not in pending_: never asked for, or told already."
        )
    return matches


def _check_not_stuck(run: Run) -> None:
    """A loop that tells each candidate changed never closes one, and would go round empty for ever."""
    oldest = next(iter(run.pending.batches.values()), None)
    if run.stop_reason or oldest is None:
        return
    if np.count_nonzero(run.history.tags[oldest.asked_at :] == TOLD) >= run.pending.count:
        raise ValueError(
            f"The run waits for the {run.pending.count} candidates in pending_, and those told since matched "
            "none of them. If you round or change candidates, name the originals: tell(changed, scores, "
            "asked=batch). To go on from here, call discard(optimizer.pending_). No result is lost."
        )


def _check_inside(run: Run, rows: np.ndarray) -> None:
    if not len(rows):
        return
    run.space.check(rows, "a told candidate")
    constraints = run.space.domain.constraints
    for row in rows:
        if constraints is not None and constraints.excess(row) > 0:
            raise ValueError(
                f"{brief(run.space.candidates(row[None])[0])} breaks the constraints. Leave it out."
            )
