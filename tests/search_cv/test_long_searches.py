"""PGPESearchCV on workers, with fits that crash or hang, and going on after a break."""

import os
import pickle
import threading
import time

import joblib
import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KernelDensity

from pgpeopt import PGPE, PGPESearchCV, Real

X = np.random.default_rng(0).normal(size=(30, 1))
SPACE = [{"a": Real(-2, 2)}, {"a": Real(-2, 2), "b": [0.0, 0.1, object()]}]


def model(**params):
    class Centre(BaseEstimator):
        """Local, so that it reaches workers by value."""

        def __init__(self, a=0.0, b=None):
            self.a, self.b = a, b

        def fit(self, X):
            if self.b == "crash":
                os._exit(1)
            if self.b == "hang":
                time.sleep(600)
            self.centre_ = X.mean() + self.a
            return self

        def score(self, X):
            return -np.abs(X - self.centre_).mean()

    return Centre(**params)


def search(space=SPACE, **settings):
    return PGPESearchCV(model(), space, **{"n_iter": 12, "cv": 3, "random_state": 0, **settings})


def scores(fitted):
    return {
        name: column for name, column in fitted.cv_results_.items() if "test" in name or name == "param_a"
    }


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_with_a_batch_size_workers_do_not_change_the_result(backend, racing):
    with joblib.parallel_config(backend=backend):
        parallel = search(batch_size=3, racing=racing, n_jobs=2).fit(X)
    assert_equal(scores(parallel), scores(search(batch_size=3, racing=racing).fit(X)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_multiprocessing_back_end():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        fitted = PGPESearchCV(KernelDensity(), {"bandwidth": [0.5, 50]}, n_iter=2).fit(X)
    assert fitted.best_params_ == {"bandwidth": 0.5}


@pytest.mark.parametrize("racing", [False, True])
def test_more_workers_than_folds_all_get_a_fit(racing):
    together, first = threading.Barrier(6, timeout=30), iter(range(6))

    def scoring(fitted, X):
        if next(first, None) is not None:
            together.wait()
        return fitted.score(X)

    with joblib.parallel_config(backend="threading", n_jobs=6):
        fitted = search(scoring=scoring, racing=racing, error_score="raise").fit(X)
    assert len(fitted.cv_results_["params"]) == 12


def test_the_dask_back_end():
    distributed = pytest.importorskip("distributed")
    cluster = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
        "processes": False,
    }

    def on_dask(fitted, X):
        distributed.get_worker()  # This raises anywhere else.
        return fitted.score(X)

    with (
        distributed.Client(n_workers=1, threads_per_worker=2, **cluster),
        joblib.parallel_config(backend="dask"),
    ):
        fitted = search(scoring=on_dask, batch_size=6, error_score="raise").fit(X)
        # As many searches as threads, each waiting for fits of its own, must not block each other.
        nested = cross_val_score(search(n_iter=2, batch_size=2), X, cv=2)
    assert_equal(scores(fitted), scores(search(batch_size=6).fit(X)))
    assert_equal(nested, cross_val_score(search(n_iter=2, batch_size=2), X, cv=2))


@pytest.mark.parametrize(
    ("trouble", "settings", "reason"),
    [("crash", {"n_jobs": 2}, "crashed"), ("hang", {"eval_timeout": 1.5}, "timed out")],
)
def test_a_fit_that_crashes_or_hangs_costs_only_itself(trouble, settings, reason):
    one_split = ShuffleSplit(1, random_state=0)
    with pytest.warns(FitFailedWarning, match=f"(?s)1 fits failed out of a total of 3.*{reason}"):
        fitted = search({"b": [0, trouble, 1]}, n_iter=3, batch_size=3, cv=one_split, **settings).fit(X)
    table = fitted.cv_results_
    assert_equal(np.isnan(table["mean_test_score"]), np.asarray(table["param_b"] == trouble))


class Counting:
    """A scorer that is interrupted after so many calls."""

    def __init__(self, limit=None):
        self.limit, self.calls = limit, 0

    def __call__(self, fitted, X):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        return fitted.score(X)


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_resumed_search_equals_an_unbroken_one(tmp_path, in_file, racing):
    whole = search(scoring=Counting(), racing=racing, batch_size=2).fit(X)
    settings = {"racing": racing, "batch_size": 2, "checkpoint": tmp_path / "search" if in_file else None}
    broken = search(scoring=Counting(13), **settings)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(X)
    resumed = search(**settings) if in_file else broken
    resumed.set_params(scoring=Counting(), warm_start=True).fit(X)
    assert_equal(scores(resumed), scores(whole))
    assert resumed.scoring.calls == whole.scoring.calls - 13


def test_a_longer_search_keeps_the_unseeded_candidates_and_folds(tmp_path):
    def longer(n_iter, **settings):
        settings |= {"cv": ShuffleSplit(2), "random_state": None, "checkpoint": tmp_path / "search"}
        scoring = {"own": Counting(), "fold": lambda fitted, X: X.sum()}
        return search(n_iter=n_iter, scoring=scoring, refit="own", warm_start=True, **settings).fit(X)

    first, second = longer(7), longer(30, batch_size=4)
    assert second.cv_results_["params"][:7] == first.cv_results_["params"]
    assert second.scoring["own"].calls == 2 * 23
    assert len(set(second.cv_results_["split0_test_fold"])) == 1
    assert longer(30).scoring["own"].calls == 0


@pytest.mark.parametrize(
    ("change", "data", "message"),
    [
        ({"warm_start": False}, X, "warm_start=True"),
        ({}, X + 1, "data changed"),
        ({"cv": 4}, X, "cv changed"),
        ({"estimator": model(b=1)}, X, "estimator changed"),
        ({"param_distributions": {"a": Real(0, 1)}}, X, "param_distributions changed"),
        ({"scoring": Counting()}, X, "scoring changed"),
    ],
)
def test_a_checkpoint_of_another_search_is_refused(tmp_path, change, data, message):
    path = tmp_path / "search"
    search(n_iter=2, checkpoint=path).fit(X)
    before = path.read_bytes()
    with pytest.raises((ValueError, FileExistsError), match=message):
        search(checkpoint=path, warm_start=True).set_params(**change).fit(data)
    assert path.read_bytes() == before


@pytest.mark.parametrize(("name", "warm_start"), [("search", False), ("search", True), (None, True)])
@pytest.mark.parametrize("broken", [{"misspelt": Real(0, 1)}, {"a": ["x", "y"]}])
def test_a_search_without_a_score_does_not_block_the_mended_one(tmp_path, broken, name, warm_start):
    mended = search(broken, n_iter=2, checkpoint=name and tmp_path / name, warm_start=warm_start)
    with pytest.raises(ValueError, match=r"misspelt|fits failed"):
        mended.fit(X)
    mended.set_params(param_distributions=SPACE).fit(X)
    assert_equal(scores(mended), scores(search(n_iter=2).fit(X)))


def test_data_in_plain_lists_is_compared_by_value():
    fitted = PGPESearchCV(KernelDensity(), {"bandwidth": Real(0.1, 1)}, n_iter=2, cv=2, warm_start=True)
    fitted.fit(X.tolist()).fit(X.tolist())
    with pytest.raises(ValueError, match="data changed"):
        fitted.fit([*X.tolist()[:-1], [0.0]])


@pytest.mark.parametrize("kind", ["optimizer", "pickle", "cut short"])
def test_a_foreign_or_damaged_file_is_left_alone(tmp_path, kind):
    path = tmp_path / "search"
    if kind == "optimizer":
        PGPE(x0=[0.0]).tell([[1.0]], [1.0]).save(path)
    elif kind == "pickle":
        path.write_bytes(pickle.dumps(list(range(50))))
    else:
        search(n_iter=2, checkpoint=path).fit(X)
        path.write_bytes(path.read_bytes()[:-9])
    before = path.read_bytes()
    with pytest.raises(ValueError, match="left as it is"):
        search(checkpoint=path, warm_start=True).fit(X)
    assert path.read_bytes() == before


def test_two_searches_cannot_share_a_checkpoint(tmp_path):
    def scoring(fitted, X):
        return search(checkpoint=tmp_path / "search", warm_start=True).fit(X).best_score_

    with pytest.raises(RuntimeError, match="in use by another run"):
        search(checkpoint=tmp_path / "search", scoring=scoring, error_score="raise").fit(X)
