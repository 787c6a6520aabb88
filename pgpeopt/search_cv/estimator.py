"""`PGPESearchCV`: its parameters, and ``fit``."""

from __future__ import annotations

import contextlib
import functools
import time
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from pgpeopt.search_cv.delegation import Delegating
from pgpeopt.search_cv.facts import draw_start, list_facts
from pgpeopt.search_cv.folds import FoldResult, Splits, Work, arguments, configure
from pgpeopt.search_cv.journal import Journal
from pgpeopt.search_cv.plan import check_settings, plan_trials
from pgpeopt.search_cv.results import best_row, report_failures, tabulate
from pgpeopt.search_cv.scoring import SINGLE, read_scoring, route
from pgpeopt.search_cv.trials import Evaluate, Fit, Trials
from pgpeopt.search_cv.workers import workers


@dataclass(eq=False, repr=False)
class PGPESearchCV(Delegating):
    """Hyperparameter search with `PGPE`, in place of scikit-learn's ``RandomizedSearchCV``.

    Each candidate is chosen from the cross-validated scores of the earlier ones. All see the same folds,
    and none is tried twice.

    Parameters
    ----------
    estimator : estimator
    param_distributions : dict or list of dicts
        Parameter names to lists, frozen `scipy.stats` distributions, `Real`, `Integer` or `Categorical`.
        With a list of dicts, the search also chooses the dict.
    n_iter : int, default=50
        The number of candidates.
    racing : bool, default=False
        Give up a candidate once its first folds show that it cannot win.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As for ``RandomizedSearchCV``. With racing, a callable ``refit`` sees only the complete rows.
    search_metric : str, optional
        Among several metrics, the one that guides the search. By default it is the one named by ``refit``.
    batch_size : int or "auto", default="auto"
        The candidates that are out at once. Automatic: enough to keep the workers busy, up to a quarter of
        ``n_iter``. With an integer, the result is the same for any ``n_jobs``.
    eval_timeout : float, optional
        Seconds after which the fit on one fold is ended and counted as failed. Fits then run in local
        processes, also with no ``n_jobs``.
    checkpoint : str or path, optional
        A file that is kept current, fit by fit.
    warm_start : bool, default=False
        Go on with the last search, from the checkpoint if there is one. ``n_iter`` counts the whole search.
    random_state : int, Generator or RandomState, optional
        Fixes the candidates, given the same scores.

    Attributes
    ----------
    cv_results_ : dict of arrays
        The columns of ``RandomizedSearchCV``. Racing adds ``n_splits_run`` and ``estimated_test_score``;
        folds that were not run are NaN, and so are the means over them.
    best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_, multimetric_
        As for ``RandomizedSearchCV``.
    optimizer_ : PGPE
        The optimizer, with its ``history_``, for `pgpeopt.plot`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = PGPESearchCV(SVC(), {"C": loguniform(1e-3, 1e3)}, n_iter=10, random_state=0)
    >>> bool(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95)
    True
    """

    estimator: Any
    param_distributions: Any
    _: KW_ONLY
    n_iter: int = 50
    racing: bool = False
    scoring: Any = None
    search_metric: str | None = None
    n_jobs: int | None = None
    batch_size: int | str = "auto"
    refit: Any = True
    cv: Any = None
    verbose: int = 0
    pre_dispatch: int | str = "2*n_jobs"
    random_state: Any = None
    error_score: float | str = np.nan
    return_train_score: bool = False
    eval_timeout: float | None = None
    checkpoint: Any = None
    warm_start: bool = False

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and refit the best candidate on all the data.

        After Ctrl-C or an error, ``cv_results_`` and ``best_params_`` hold the finished candidates.

        Parameters
        ----------
        X, y : as for the estimator
        **params
            ``groups`` goes to the splitter, ``sample_weight`` to the estimator and the scorers, and the rest
            to the estimator. With metadata routing, each gets what it has requested.

        Returns
        -------
        self
        """
        check_settings(self)
        scorer = read_scoring(self.estimator, self.scoring)
        X, y = indexable(X, y)
        routed = route(self, scorer, params)
        # Split once: an unseeded splitter or a generator would give each candidate other folds.
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = [(_indices(train), _indices(test)) for train, test in cv.split(X, y, **routed.split)]
        if not splits:
            raise ValueError("cv gave no splits. A generator can be used only once: list its splits.")
        raising = self.error_score == "raise"
        work = Work(self.estimator, X, y, routed.fit, routed.scorers, self.return_train_score, raising)
        with contextlib.closing(Journal(self.checkpoint)) as journal:
            trials = self._search(journal, work, splits, scorer, routed.split)
        report_failures(trials.finished, trials.error_score)
        if len(trials.finished) < self.n_iter:
            warnings.warn(
                f"The total space of parameters {len(trials.finished)} is smaller than n_iter={self.n_iter}. "
                "Every candidate was tried.",
                stacklevel=2,
            )
        self._record(trials, scorer, self.refit)
        if self.refit:
            best, start = configure(self.estimator, self.best_params_), time.perf_counter()
            best.fit(*arguments(X, y), **routed.fit)
            self.best_estimator_, self.refit_time_ = best, time.perf_counter() - start
        return self

    def _search(self, journal: Journal, work: Work, splits: Splits, scorer: Any, groups: Any) -> Trials:
        start = draw_start(self, splits)
        trials = plan_trials(self, start, len(splits), scorer)
        facts, last = list_facts(self, work, splits, groups), getattr(self, "_journal", None)
        if (earlier := journal.open(facts, start, self.warm_start, last)) is not start:
            trials, splits = plan_trials(self, earlier, len(splits), scorer), earlier["splits"] or splits
        self._journal = journal
        journal.forget_failures(always=work.raise_errors)

        if self.verbose:
            print(f"Fitting {'up to ' * self.racing}{len(splits)} folds for each of {self.n_iter} candidates")
        try:
            with workers(work, splits, self.n_jobs, self.pre_dispatch, self.eval_timeout) as evaluate:
                shown = functools.partial(_printing, evaluate) if self.verbose > 1 else evaluate
                trials.run(journal.asking(trials.optimizer), journal.remembering(shown))
        except BaseException:
            if trials.finished:
                self._record(trials, scorer, refit=False)
            raise
        return trials

    def _record(self, trials: Trials, scorer: Any, refit: Any) -> None:
        """Set the results, and drop those of an earlier fit."""
        for name in [name for name in vars(self) if name.startswith("best_") or name == "refit_time_"]:
            delattr(self, name)
        rows = sorted(trials.finished, key=lambda trial: trial.number)
        metrics = trials.metrics or [SINGLE]
        table = tabulate(rows, trials.n_folds, metrics, trials.error_score, self.return_train_score)
        n_run = np.array([len(trial.folds) for trial in rows])
        if self.racing:
            table |= {"n_splits_run": n_run, "estimated_test_score": np.array([row.score for row in rows])}
        self.cv_results_, self.scorer_, self.optimizer_ = table, scorer, trials.optimizer
        self.n_splits_, self.multimetric_ = trials.n_folds, trials.metrics is not None
        self._metric = self.refit if self.refit in metrics else trials.metric
        self.best_index_ = best_row(table, n_run == trials.n_folds, self._metric, refit)
        self.best_params_ = table["params"][self.best_index_]
        if not callable(refit):
            self.best_score_ = table[f"mean_test_{self._metric}"][self.best_index_]

    def get_metadata_routing(self) -> MetadataRouter:
        """Who may request the keywords of ``fit`` and ``score``."""
        scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        scorer = check_scoring(self.estimator, self.scoring)
        return (
            MetadataRouter(owner=type(self).__name__)
            .add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=scorer, method_mapping=scoring)
        )


def _printing(evaluate: Evaluate, fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
    for (trial, fold), result in evaluate(fits):
        params = ", ".join(f"{name}={value}" for name, value in trial.params.items())
        scores = ", ".join(f"{name}={score:.3f}" for name, score in result.test.items()) or "failed"
        seconds = result.fit_time + result.score_time
        print(f"[candidate {trial.number + 1}, fold {fold + 1}] {params}; {scores}; {seconds:.1f}s")
        yield (trial, fold), result


def _indices(part: Any) -> np.ndarray:
    """A split may name its rows by a mask."""
    rows = np.asarray(part)
    return np.flatnonzero(rows) if rows.dtype == bool else rows
