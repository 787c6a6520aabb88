"""On equal candidates, PGPESearchCV gives what RandomizedSearchCV gives."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RandomizedSearchCV,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from pgpeopt import PGPESearchCV

X, y = make_classification(90, 6, n_informative=4, flip_y=0.15, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 90)
GROUPS = np.arange(90) % 9
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(90)[::-1] * 3)
GRID = {"C": [0.003, 0.05, 10.0]}
METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "inverse_transform",
]


def two_metrics(model, X, y):
    return {"accuracy": model.score(X, y), "size": -float(np.abs(model.coef_).sum())}


def weighted_accuracy(model, X, y, sample_weight=None):
    return accuracy_score(y, model.predict(X), sample_weight=sample_weight)


def fails_when_small(model, X, y):
    if model.C < 0.01:
        raise RuntimeError("too small")
    return model.score(X, y)


def smallest_c(results):
    return int(np.argmin(results["param_C"]))


def both(estimator=None, grid=GRID, data=(X, y), params=None, n_iter=3, **settings):
    """The two searches over a whole grid, with the categories of their warnings."""
    settings = {"cv": 3, "return_train_score": True, "random_state": 0, **settings}
    for kind in (PGPESearchCV, RandomizedSearchCV):
        search = kind(estimator or LogisticRegression(), grid, n_iter=n_iter, **settings)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            search.fit(*data, **(params or {}))
        yield search, {warning.category for warning in caught}


def assert_same(**case):
    (ours, our_warnings), (theirs, their_warnings) = both(**case)
    assert our_warnings <= their_warnings
    assert bool(our_warnings) == bool(their_warnings)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    order = [ours.cv_results_["params"].index(params) for params in theirs.cv_results_["params"]]
    for name, expected in theirs.cv_results_.items():
        column = ours.cv_results_[name]
        assert type(column) is type(expected)
        if name.startswith("param_"):
            assert column.dtype == expected.dtype
            assert column[order].tolist() == expected.tolist()
        elif not name.endswith(("_time", "params")):
            assert column.dtype == expected.dtype
            assert_allclose(column[order], expected, atol=1e-12, err_msg=name)
    for name in ["best_params_", "best_score_", "n_splits_", "multimetric_", "n_features_in_"]:
        assert getattr(ours, name, "absent") == getattr(theirs, name, "absent"), name
    for name in ["classes_", "feature_names_in_"]:
        assert_array_equal(getattr(ours, name, []), getattr(theirs, name, []))
    for name in ["best_estimator_", "refit_time_", "best_index_", *METHODS]:
        assert hasattr(ours, name) == hasattr(theirs, name), name
    assert repr(ours.scorer_) == repr(theirs.scorer_)
    data = case.get("data", (X, y))
    if ours.refit:
        assert ours.score(*data) == pytest.approx(theirs.score(*data))
        for name in METHODS[:-1]:
            if hasattr(theirs, name):
                assert_allclose(getattr(ours, name)(data[0]), getattr(theirs, name)(data[0]))
    return ours


PIPELINE = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
SEVERAL = {"auc": "roc_auc", "accuracy": make_scorer(accuracy_score), "own": weighted_accuracy}
CASES = {
    "plain": {},
    "no train scores": {"return_train_score": False},
    "default cv": {"cv": None},
    "splitter": {"cv": KFold(4, shuffle=True, random_state=1)},
    "time series": {"cv": TimeSeriesSplit(3)},
    "one split": {"cv": PredefinedSplit([-1] * 60 + [0] * 30)},
    "listed splits": {"cv": list(KFold(3).split(X))},
    "groups": {"cv": GroupKFold(3), "params": {"groups": GROUPS}},
    "named metric": {"scoring": "neg_log_loss"},
    "callable metric": {"scoring": weighted_accuracy},
    "list of metrics": {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"},
    "dict of metrics": {"scoring": SEVERAL, "refit": "auc"},
    "callable with metrics": {"scoring": two_metrics, "refit": "size"},
    "no refit": {"refit": False},
    "callable refit": {"refit": smallest_c},
    "weights": {"params": {"sample_weight": WEIGHTS}},
    "weights in a list": {"params": {"sample_weight": WEIGHTS.tolist()}, "scoring": "neg_log_loss"},
    "weights, callable": {"params": {"sample_weight": WEIGHTS}, "scoring": weighted_accuracy},
    "weights, unweighted callable": {"params": {"sample_weight": WEIGHTS}, "scoring": fails_when_small},
    "weights, one unweighted metric": {
        "params": {"sample_weight": WEIGHTS},
        "scoring": ["neg_max_error", "neg_log_loss"],
        "refit": "neg_log_loss",
    },
    "sparse": {"data": (sparse.coo_matrix(X), y)},
    "lists": {"data": (X.tolist(), y.tolist())},
    "frame": {
        "data": (FRAME, pd.Series(y, FRAME.index)),
        "params": {"sample_weight": pd.Series(WEIGHTS, FRAME.index)},
    },
    "kernel": {"estimator": SVC(kernel="precomputed"), "data": (X @ X.T, y), "scoring": "roc_auc"},
    "two targets": {"estimator": Ridge(), "grid": {"alpha": (0.1, 30, 1e3)}, "data": (X[:, 2:], X[:, :2])},
    "density": {"estimator": KernelDensity(), "grid": {"bandwidth": np.array([0.3, 1, 3])}, "data": (X,)},
    "transformer": {"estimator": PCA(), "grid": {"n_components": range(1, 4)}, "data": (X,)},
    "pipeline, step's weights": {
        "estimator": PIPELINE,
        "grid": {"model__C": GRID["C"]},
        "params": {"model__sample_weight": WEIGHTS},
        "scoring": "neg_log_loss",
    },
    "list of dicts": {
        "estimator": PIPELINE,
        "grid": [
            {"model": [SVC()], "model__C": [0.1, 3]},
            {"model": [KNeighborsClassifier()], "model__n_neighbors": [1, 9], "scale": ["passthrough"]},
            {},
        ],
        "n_iter": 5,
        "scoring": "roc_auc",
    },
    "mixed choices": {
        "estimator": DecisionTreeClassifier(min_samples_leaf=20, random_state=0),
        "grid": {"class_weight": [None, {0: 9, 1: 1}, {0: 1, 1: 9}], "max_features": [0.5]},
        "scoring": "neg_brier_score",
    },
    "small grid": {"n_iter": 10},
    "failed fits": {"grid": {"C": [-1.0, 0.05, 10.0]}},
    "failed fits, a number": {"grid": {"C": [-1.0, 0.05, 10.0]}, "error_score": -7},
    "failed fits, metrics": {"grid": {"C": [-1.0, 0.05, 10.0]}, "scoring": two_metrics, "refit": "size"},
    "failed scorer": {"scoring": fails_when_small, "error_score": 0.25},
    "one failed scorer": {"scoring": {"own": fails_when_small, "auc": "roc_auc"}, "refit": "auc"},
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_same_results(case):
    assert_same(**case)


def test_inverse_transform():
    (ours, _), (theirs, _) = both(PCA(), {"n_components": [1, 2, 3]}, (X,))
    assert_allclose(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)))


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("several", [False, True])
def test_metadata_routing(routing, several):
    scorer = make_scorer(accuracy_score).set_score_request(sample_weight="score_weight")
    plain = make_scorer(accuracy_score).set_score_request(sample_weight=False)
    search = assert_same(
        estimator=LogisticRegression().set_fit_request(sample_weight="fit_weight"),
        cv=GroupKFold(3),
        params={"groups": GROUPS, "fit_weight": WEIGHTS, "score_weight": WEIGHTS[::-1]},
        **({"scoring": {"a": scorer, "b": plain}, "refit": "a"} if several else {"scoring": scorer}),
    )
    expected = accuracy_score(y, search.predict(X), sample_weight=WEIGHTS)
    assert search.score(X, y, score_weight=WEIGHTS) == expected != search.score(X, y)


def test_metadata_that_nobody_requested_is_refused(routing):
    unset = LogisticRegression().set_fit_request(sample_weight=None)
    with pytest.raises(UnsetMetadataPassedError):
        PGPESearchCV(unset, GRID).fit(X, y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("kind", ["plain", "kernel", "routed"])
def test_nests_in_cross_val_score(kind):
    estimator, data, settings, params = SVC(), X, {"cv": 3}, {}
    if kind == "kernel":
        estimator, data = SVC(kernel="precomputed"), X @ X.T
    if kind == "routed":
        settings, params = {"cv": GroupKFold(3)}, {"groups": GROUPS}
    with sklearn.config_context(enable_metadata_routing=kind == "routed"):
        ours, theirs = (
            cross_val_score(
                search(estimator, GRID, n_iter=3, scoring="roc_auc", **settings), data, y, cv=2, params=params
            )
            for search in (PGPESearchCV, RandomizedSearchCV)
        )
    assert_allclose(ours, theirs, equal_nan=False)


def test_takes_every_parameter_with_the_same_default():
    ours, theirs = (
        kind(SVC(), GRID, n_iter=3).get_params(deep=False) for kind in (PGPESearchCV, RandomizedSearchCV)
    )
    assert {name: repr(ours[name]) for name in theirs} == {name: repr(theirs[name]) for name in theirs}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"), [(Ridge(), {"alpha": [0.1, 1.0]}), (LogisticRegression(), {"C": [0.1, 1.0]})]
)
def test_passes_the_checks_that_randomized_search_passes(estimator, grid):
    def outcomes(kind):
        search = kind(estimator, grid, n_iter=2, cv=2, error_score="raise", random_state=0)
        return check_estimator(search, on_fail=None)

    ours = outcomes(PGPESearchCV)
    assert sum(check["status"] == "passed" for check in ours) > 40
    failed = {check["check_name"]: check["exception"] for check in ours if check["status"] == "failed"}
    if failed:
        for check in outcomes(RandomizedSearchCV):
            if check["status"] == "failed":
                failed.pop(check["check_name"], None)
    assert not failed
