"""What a fitted search passes on to its best estimator."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pgpeopt.search_cv.folds import arguments
from pgpeopt.search_cv.scoring import routing_enabled


def _offers(name: str) -> Callable[[Any], bool]:
    """Before ``fit``, the given estimator says which methods there will be."""

    def check(search: Delegating) -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    return check


class Delegating(MetaEstimatorMixin, BaseEstimator):
    """The methods, attributes and tags that a search takes from the estimator it tunes."""

    estimator: Any
    refit: Any
    best_estimator_: Any
    scorer_: Any
    #: Among several metrics, the one that `score` returns.
    _metric: str

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in ("estimator_type", "classifier_tags", "regressor_tags"):
            setattr(tags, name, copy.deepcopy(getattr(inner, name)))
        # An outer cross-validation needs the first, to split a precomputed kernel both ways.
        tags.input_tags.pairwise, tags.input_tags.sparse = inner.input_tags.pairwise, inner.input_tags.sparse
        return tags

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"With refit=False there is no best estimator, and so no {name}. Search with refit=True, or "
                "fit an estimator with best_params_."
            )

    def _best(self, name: str) -> Any:
        self._require_refit(name)
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator by ``scoring``; among several metrics, by the one that picked it.

        ``params`` go to the scorer, and need metadata routing.
        """
        best = self._best("score")
        if routing_enabled():
            params = process_routing(self, "score", **params).scorer["score"]
        elif params:
            raise ValueError(
                f"score takes {sorted(params)} only with sklearn.set_config(enable_metadata_routing=True)."
            )
        scorer = self.scorer_
        if isinstance(scorer, dict):
            # Only the scorers together know which of them has requested what.
            scorer = check_scoring(best, scorer) if params else scorer[self._metric]
        score = scorer(best, *arguments(X, y), **params)
        return score[self._metric] if isinstance(score, dict) else score

    @available_if(_offers("predict"))
    def predict(self, X: Any) -> Any:
        """Call ``predict`` of the best estimator."""
        return self._best("predict").predict(X)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Call ``predict_proba`` of the best estimator."""
        return self._best("predict_proba").predict_proba(X)

    @available_if(_offers("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Call ``predict_log_proba`` of the best estimator."""
        return self._best("predict_log_proba").predict_log_proba(X)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Call ``decision_function`` of the best estimator."""
        return self._best("decision_function").decision_function(X)

    @available_if(_offers("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Call ``score_samples`` of the best estimator."""
        return self._best("score_samples").score_samples(X)

    @available_if(_offers("transform"))
    def transform(self, X: Any) -> Any:
        """Call ``transform`` of the best estimator."""
        return self._best("transform").transform(X)

    @available_if(_offers("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Call ``inverse_transform`` of the best estimator."""
        return self._best("inverse_transform").inverse_transform(X)

    @property
    def classes_(self) -> Any:
        """The class labels of the best estimator."""
        return self._best("classes_").classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features that the best estimator was fitted on."""
        return self._best("n_features_in_").n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the features that the best estimator was fitted on, where they had names."""
        return self._best("feature_names_in_").feature_names_in_
