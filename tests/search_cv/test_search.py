"""What PGPESearchCV does beyond RandomizedSearchCV: its spaces, its search, racing and bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.model_selection import KFold, RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from pgpeopt import Categorical, Integer, PGPESearchCV, Real

#: Each sample holds its own number, so that a model can see which fold it is scored on.
X = np.arange(50.0)[:, None]
SQUARE = {"a": stats.uniform(-1, 2), "b": stats.uniform(-1, 2)}
DIFFICULTY = [0.0, 5.0, -3.0, 1.0, 8.0]


class Bowl(BaseEstimator):
    """Best at a = 0.5 and b = -0.25, on folds that differ far more than candidates do."""

    def __init__(self, a=0.0, b=0.0, kind=None, fails_above=np.inf):
        self.a, self.b, self.kind, self.fails_above = a, b, kind, fails_above

    def fit(self, X):
        if self.a > self.fails_above:
            raise ArithmeticError("a is too large")
        self.fitted_ = True
        return self

    def score(self, X):
        fold = int(X[0, 0]) // 10
        scatter = 0.01 * np.sin(1000 * (self.a + 2 * self.b) * (fold + 1))
        return DIFFICULTY[fold] - (self.a - 0.5) ** 2 - (self.b + 0.25) ** 2 + scatter - 10


def search(distributions=SQUARE, estimator=None, **settings):
    return PGPESearchCV(estimator or Bowl(), distributions, **{"n_iter": 20, "random_state": 0, **settings})


def tried(fitted):
    return fitted.cv_results_["params"]


def test_learns_from_earlier_candidates():
    ours = search(n_iter=60, cv=2).fit(X).cv_results_["mean_test_score"]
    random = RandomizedSearchCV(Bowl(), SQUARE, n_iter=60, cv=2, random_state=0).fit(X)
    assert np.median(ours[30:]) > np.quantile(random.cv_results_["mean_test_score"], 0.6)


def test_a_seed_fixes_the_search_and_the_result_pickles():
    first = search().fit(X)
    assert tried(first) == tried(clone(first).fit(X)) != tried(search(random_state=1).fit(X))
    assert pickle.loads(pickle.dumps(first)).score(X) == first.score(X)
    assert len(pd.DataFrame(first.cv_results_)) == first.optimizer_.n_evals_ == 20


def test_estimators_as_choices_are_cloned():
    models = [SVC(), SVC(kernel="linear")]
    distributions = {"model": models, "model__C": stats.loguniform(0.1, 2)}
    fitted = search(distributions, Pipeline([("model", SVC())]), n_iter=4, cv=2).fit(
        *load_iris(return_X_y=True)
    )
    assert fitted.best_params_["model"] in models
    assert fitted.best_params_["model__C"] == fitted.best_estimator_["model"].C
    assert [(model.C, hasattr(model, "classes_")) for model in models] == [(1.0, False)] * 2


def test_each_candidate_comes_from_one_dict_with_its_conditions():
    shared = stats.uniform(0, 1)
    distributions = [
        {"kind": ["x"], "a": shared, "b": Integer(5, 9)},
        {"kind": ["y", "z"], "a": shared, "b": Real(-2, -1, when={"kind": "z"})},
        {"kind": Categorical(["w"]), "b": (20, 30)},
    ]
    candidates = tried(search(distributions, n_iter=40, batch_size=40, cv=2).fit(X))
    keys = {"x": {"a", "b"}, "y": {"a"}, "z": {"a", "b"}, "w": {"b"}}
    ranges = {"x": (5, 9), "z": (-2, -1), "w": (20, 30)}
    assert {params["kind"] for params in candidates} >= {"x", "y", "z"}
    for params in candidates:
        assert params.keys() - {"kind"} == keys[params["kind"]]
        assert "b" not in params or ranges[params["kind"]][0] <= params["b"] <= ranges[params["kind"]][1]


class Draws:
    def __init__(self, draw):
        self.draw = draw

    def rvs(self, random_state=None):
        return self.draw(random_state)


def test_anything_with_rvs_is_a_distribution():
    distributions = {"a": Draws(lambda r: r.uniform(3, 4)), "kind": Draws(lambda r: (r.randint(9),) * 2)}
    candidates = tried(search(distributions).fit(X))
    assert len({params["a"] for params in candidates}) > 10
    assert all(3 <= p["a"] <= 4 and p["kind"] == (p["kind"][0],) * 2 for p in candidates)


@pytest.mark.parametrize(("distributions", "size"), [({}, 1), ({"a": [1]}, 1), ({"a": [1, 2, 1, 2]}, 2)])
def test_a_small_space_is_tried_once(distributions, size):
    with pytest.warns(UserWarning, match="smaller than n_iter"):
        assert len(tried(search(distributions).fit(X))) == size


def toward(target):
    return lambda model, X: -abs(model.a - target)


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"refit": "high"}, 0.8),
        ({"refit": "low"}, -0.8),
        ({"refit": False, "search_metric": "high"}, 0.8),
        ({"refit": lambda table: int(table["rank_test_low"].argmin()), "search_metric": "low"}, -0.8),
    ],
)
def test_the_named_metric_guides_the_search(settings, target):
    scoring = {"low": toward(-0.8), "high": toward(0.8)}
    fitted = search({"a": Real(-1, 1)}, scoring=scoring, cv=2, **settings).fit(X)
    table = fitted.cv_results_
    assert_allclose(fitted.optimizer_.history_["score"], -abs(table["param_a"] - target))
    assert_allclose(table["mean_test_low"], -abs(table["param_a"] + 0.8))
    assert fitted.best_params_["a"] == pytest.approx(target, abs=0.15)


@pytest.mark.parametrize("scoring", [{"p": toward(0), "q": toward(1)}, lambda model, X: {"p": 0, "q": 1}])
@pytest.mark.parametrize("refit", [True, False, "r", lambda table: 0])
def test_several_metrics_need_one_named(scoring, refit):
    with pytest.raises(ValueError, match=r"guides? the search"):
        search(scoring=scoring, refit=refit).fit(X)


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("error_score", [np.nan, -99.0])
def test_the_search_goes_on_after_a_whole_batch_fails(error_score, racing):
    class FailsAtFirst(Bowl):
        calls = 0

        def fit(self, X):
            FailsAtFirst.calls += 1
            if FailsAtFirst.calls <= 20:
                raise ArithmeticError("not yet")
            return super().fit(X)

    with pytest.warns(FitFailedWarning, match="(?s)20 fits failed.*not yet"):
        fitted = search(estimator=FailsAtFirst(), batch_size=4, error_score=error_score, racing=racing).fit(X)
    assert_array_equal(fitted.cv_results_["mean_test_score"][:4], [error_score] * 4)
    assert len(tried(fitted)) == 20
    assert fitted.best_index_ >= 4


def test_a_flattering_error_score_does_not_draw_the_search():
    with pytest.warns(FitFailedWarning):
        fitted = search(estimator=Bowl(fails_above=0.0), error_score=0, refit=False).fit(X)
    failed = fitted.cv_results_["param_a"] > 0
    assert_array_equal(fitted.optimizer_.history_["status"] == "failed", failed)


def test_all_fits_failing_is_an_error():
    with pytest.raises(ValueError, match=r"(?s)All the 15 fits failed.*a is too large"):
        search(estimator=Bowl(fails_above=-2), n_iter=3).fit(X)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ArithmeticError])
def test_finished_candidates_outlive_an_interruption(error):
    calls = iter(range(37))

    def scoring(model, X):
        if next(calls, None) is None:
            raise error
        return model.score(X)

    stopped = search().fit(X).set_params(scoring=scoring, error_score="raise")
    whole = tried(stopped)
    with pytest.raises(error):
        stopped.fit(X)
    assert tried(stopped) == whole[:7]
    assert stopped.best_score_ == stopped.cv_results_["mean_test_score"].max()
    with pytest.raises(NotFittedError):
        stopped.score(X)


@pytest.mark.parametrize("cv", [lambda: ShuffleSplit(3), lambda: KFold(3, shuffle=True).split(X)])
def test_every_candidate_sees_the_same_folds(cv):
    table = search(cv=cv(), scoring=lambda model, X: float(np.sqrt(X).sum())).fit(X).cv_results_
    assert [len(set(table[f"split{fold}_test_score"])) for fold in range(3)] == [1, 1, 1]


def test_verbose(capsys):
    search(n_iter=2).fit(X)
    assert capsys.readouterr() == ("", "")
    search(n_iter=2, verbose=2).fit(X)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 11
    assert lines[-1].startswith("[candidate 2, fold 5] a=")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_iter": 0}, "n_iter"),
        ({"racing": "yes"}, "racing"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"refit": None}, "refit"),
        ({"verbose": -1}, "verbose"),
        ({"error_score": "rase"}, "error_score"),
        ({"random_state": "x"}, "random_state"),
        ({"cv": iter([])}, "no splits"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": lambda model, X: "high"}, "must return a number"),
        ({"scoring": {"p": toward(0)}, "refit": "p", "search_metric": "q"}, "search_metric"),
        ({"search_metric": "auc"}, "search_metric"),
        ({"estimator": Bowl}, "estimator"),
        ({"distributions": []}, "param_distributions"),
        ({"distributions": {"a": 3}}, "'a'.*in a list"),
        ({"distributions": {"kind": "xyz"}}, "'kind'.*in a list"),
        ({"distributions": {"a": []}}, "a has no choices"),
        ({"distributions": {"a": Real(2, 1)}}, "bounds of a"),
        ({"distributions": {"c": [1, 2]}}, "Invalid parameter 'c'"),
        ({"refit": lambda table: 0.5}, "integer"),
        ({"refit": lambda table: 20}, "out of range"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        search(**settings).fit(X)


def test_without_refit_there_is_no_model():
    fitted = search(n_iter=2).fit(X).set_params(refit=False).fit(X)
    assert not hasattr(fitted, "best_estimator_")
    with pytest.raises(AttributeError, match="refit=False"):
        fitted.score(X)


@pytest.mark.parametrize("batch_size", [1, 6])
def test_racing_shows_the_folds_run_and_loses_no_winner(batch_size):
    fitted = search(racing=True, n_iter=30, batch_size=batch_size, return_train_score=True).fit(X)
    table = fitted.cv_results_
    splits = np.array([table[f"split{fold}_test_score"] for fold in range(5)]).T
    truth = np.array(
        [[Bowl(**params).score(X[10 * fold :]) for fold in range(5)] for params in tried(fitted)]
    )
    was_run = np.arange(5) < table["n_splits_run"][:, None]
    complete = was_run.all(axis=1)
    assert len(truth) == 30
    assert_array_equal(splits, np.where(was_run, truth, np.nan))
    assert_array_equal(np.isnan(table["mean_test_score"]), ~complete)
    assert np.isfinite(table["mean_fit_time"]).all()
    assert 0 < complete.sum() < 30
    assert table["rank_test_score"][complete].max() < table["rank_test_score"][~complete].min()
    assert fitted.best_score_ == pytest.approx(truth.mean(axis=1).max(), abs=0.005)
    # The first fold alone is 2.2 below the mean. Pairing takes that out of what the search is told.
    assert_allclose(table["estimated_test_score"], truth.mean(axis=1), atol=0.04)
    assert sorted(fitted.optimizer_.history_["score"]) == sorted(table["estimated_test_score"])


def test_racing_drops_clear_losers_at_once_and_never_a_tie():
    def scoring(model, X):
        return 0.01 * DIFFICULTY[int(X[0, 0]) // 10] - (model.a > 0.25)

    table = search(racing=True, scoring=scoring, batch_size=1).fit(X).cv_results_
    good = np.asarray(table["param_a"] <= 0.25)
    later = np.arange(20) > good.argmax()
    assert set(table["n_splits_run"][good]) == {5}
    assert set(table["n_splits_run"][later & ~good]) == {1}


def test_with_racing_a_callable_refit_picks_among_complete_rows():
    fitted = search(racing=True, refit=lambda table: int(np.argmax(table["mean_test_score"]))).fit(X)
    assert np.isnan(fitted.cv_results_["mean_test_score"]).any()
    assert fitted.best_index_ == np.nanargmax(fitted.cv_results_["mean_test_score"])


def test_racing_with_one_split_runs_it():
    assert set(search(racing=True, cv=ShuffleSplit(1)).fit(X).cv_results_["n_splits_run"]) == {1}
