"""The metrics of a search, and the metadata that goes to the estimator, the splitter and the scorers."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import sklearn
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import process_routing

#: What a lone metric is called in ``cv_results_``.
SINGLE = "score"


class Scorer(NamedTuple):
    """One call that scores a fitted model."""

    #: For the number that it returns; a dict of numbers brings its own names.
    name: str
    function: Callable[..., Any]
    params: Mapping[str, Any]


class Routed(NamedTuple):
    """The keywords of ``fit``, by where they go."""

    fit: Mapping[str, Any]
    split: Mapping[str, Any]
    scorers: list[Scorer]


def routing_enabled() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


def read_scoring(estimator: Any, scoring: Any) -> Any:
    """A scorer, or a dict of them: what ``scorer_`` holds."""
    scorer = check_scoring(estimator, scoring)
    if not isinstance(scoring, list | tuple | set | dict):
        return scorer
    names = sorted(scoring) if isinstance(scoring, set) else scoring
    return {n: check_scoring(estimator, scoring[n] if isinstance(scoring, dict) else n) for n in names}


def guiding_metric(names: Collection[str], refit: Any, search_metric: str | None) -> str:
    """Which of several metrics the search climbs."""
    if refit is not False and not callable(refit) and refit not in names:
        raise ValueError(
            f"With the metrics {list(names)}, refit must name the one that guides the search and picks the "
            f"best candidate; got refit={refit!r}. Or give search_metric, with refit=False or a callable."
        )
    if search_metric is not None and search_metric not in names:
        raise ValueError(f"search_metric must be one of {list(names)}; got {search_metric!r}.")
    if search_metric is None and not isinstance(refit, str) and len(names) > 1:
        raise ValueError(
            "Each candidate is chosen from the scores of the earlier ones, so one metric must guide the "
            f"search. Name one of {list(names)} in search_metric or in refit."
        )
    return search_metric or (refit if isinstance(refit, str) else next(iter(names)))


def route(search: Any, scorer: Any, params: dict[str, Any]) -> Routed:
    """Share out the keywords of ``search.fit``, as ``RandomizedSearchCV`` does."""
    estimator = search.estimator
    # Together, scorers share their predictions.
    together = check_scoring(estimator, scorer, raise_exc=search.error_score == "raise")
    if routing_enabled():
        routed = process_routing(search, "fit", **params)
        scorers = [Scorer(SINGLE, together, dict(routed.scorer.score))]
        return Routed(dict(routed.estimator.fit), dict(routed.splitter.split), scorers)

    fit = dict(params)
    split = {"groups": fit.pop("groups", None)}
    if fit.get("sample_weight") is None:
        return Routed(fit, split, [Scorer(SINGLE, together, {})])
    scorers = []
    for name, function in scorer.items() if isinstance(scorer, dict) else [(SINGLE, scorer)]:
        given = search.scoring.get(name) if isinstance(search.scoring, dict) else search.scoring
        weighted = _takes_weights(estimator.score if given is None else function)
        if not weighted:
            warnings.warn(
                f"The scorer {function} does not support sample_weight, so its scores are unweighted "
                "although the fits are weighted.",
                stacklevel=3,
            )
        scorers.append(Scorer(name, function, {"sample_weight": fit["sample_weight"]} if weighted else {}))
    return Routed(fit, split, scorers)


def _takes_weights(function: Any) -> bool:
    if hasattr(function, "set_score_request"):
        # A scorer's own signature always has sample_weight. Its requests list what its metric takes.
        return "sample_weight" in function.get_metadata_routing().score.requests
    return "sample_weight" in inspect.signature(function).parameters
