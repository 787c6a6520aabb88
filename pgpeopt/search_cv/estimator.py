"""`PGPESearchCV`: its parameters, and ``fit``."""

from __future__ import annotations

import functools
import math
import time
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from pgpeopt.checks import check_count, check_option, is_number, make_generator
from pgpeopt.pgpe import PGPE
from pgpeopt.search_cv.delegation import Delegating
from pgpeopt.search_cv.distributions import Distributions
from pgpeopt.search_cv.folds import FoldResult, Work, arguments, configure
from pgpeopt.search_cv.results import best_row, report_failures, tabulate
from pgpeopt.search_cv.scoring import SINGLE, guiding_metric, read_scoring, route
from pgpeopt.search_cv.trials import Fit, Trials, automatic_batch
from pgpeopt.search_cv.workers import Evaluate, workers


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
        self._check_settings()
        scorer = read_scoring(self.estimator, self.scoring)
        if self.search_metric is not None and isinstance(self.scoring, str | None):
            raise ValueError(
                "search_metric picks among several metrics, but scoring gives one. Leave it out."
            )
        X, y = indexable(X, y)
        routed = route(self, scorer, params)
        # Split once: an unseeded splitter or a generator would give each candidate other folds.
        splits = list(
            check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **routed.split)
        )
        if not splits:
            raise ValueError(
                "cv gave no splits. A generator can be used only once: put its splits in a list."
            )
        n_workers = max(1, joblib.effective_n_jobs(self.n_jobs))  # A cluster may have none yet.
        trials = self._plan(len(splits), n_workers, list(scorer) if isinstance(scorer, dict) else None)
        raising = self.error_score == "raise"
        work = Work(self.estimator, X, y, routed.fit, routed.scorers, self.return_train_score, raising)

        if self.verbose:
            most = "up to " * self.racing
            print(f"Fitting {most}{len(splits)} folds for each of {self.n_iter} candidates")
        try:
            with workers(work, splits, self.n_jobs, self.pre_dispatch) as evaluate:
                trials.run(functools.partial(_printing, evaluate) if self.verbose > 1 else evaluate)
        except BaseException:
            if trials.finished:
                self._record(trials, scorer, refit=False)
            raise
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

    def _check_settings(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise TypeError(
                f"estimator must be an object with a fit method, like SVC(); got {self.estimator!r}."
            )
        check_option("racing", self.racing, True, False)
        check_option("return_train_score", self.return_train_score, True, False)
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise ValueError(f"refit must be True, False, a metric's name or a callable; got {self.refit!r}.")
        if not (is_number(self.error_score) or self.error_score == "raise"):
            raise ValueError(f"error_score must be a number or 'raise'; got {self.error_score!r}.")
        if not isinstance(self.verbose, bool):
            check_count("verbose", self.verbose, 0)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, int | np.integer) and self.n_jobs):
            raise ValueError(f"n_jobs must be a number of workers, -1 or None; got {self.n_jobs!r}.")

    def _plan(self, n_folds: int, n_workers: int, metrics: list[str] | None) -> Trials:
        n_iter, rng = check_count("n_iter", self.n_iter), make_generator(self.random_state)
        distributions = Distributions(self.param_distributions, n_iter, rng)
        if self.batch_size == "auto":
            batch_size = automatic_batch(n_workers, 1 if self.racing else n_folds, n_iter)
        else:
            batch_size, n_workers = check_count("batch_size", self.batch_size, 1, "'auto'"), 1
        # Like scikit-learn's searches, this takes a cross-validated score as it is, and never repeats one.
        optimizer = PGPE(
            space=distributions.space,
            max_evals=n_iter,
            batch_size=batch_size,
            noise=False,
            random_state=int(rng.integers(2**63)),
        )
        error_score = math.nan if isinstance(self.error_score, str) else self.error_score
        choose = functools.partial(guiding_metric, refit=self.refit, search_metric=self.search_metric)
        return Trials(
            optimizer,
            distributions,
            n_folds,
            self.racing,
            batch_size,
            n_workers,
            error_score,
            choose,
            metrics,
        )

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


def _printing(evaluate: Evaluate, fits: list[Fit]) -> Iterator[FoldResult]:
    for (trial, fold), result in zip(fits, evaluate(fits), strict=True):
        params = ", ".join(f"{name}={value}" for name, value in trial.params.items())
        scores = ", ".join(f"{name}={score:.3f}" for name, score in result.test.items()) or "failed"
        seconds = result.fit_time + result.score_time
        print(f"[candidate {trial.number + 1}, fold {fold + 1}] {params}; {scores}; {seconds:.1f}s")
        yield result
