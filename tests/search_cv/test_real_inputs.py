"""Inputs as programs written for RandomizedSearchCV really give them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import loguniform, uniform
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupShuffleSplit, RandomizedSearchCV
from sklearn.svm import SVC

from pgpeopt import PGPESearchCV

X, y = load_iris(return_X_y=True)


def test_splits_given_as_masks():
    mask, data = np.arange(150) % 2 == 0, (pd.DataFrame(X[:, 1:]), pd.Series(X[:, 0]))
    ours, theirs = (
        search(Ridge(), {"alpha": [1.0]}, n_iter=1, cv=[(mask, ~mask)]).fit(*data).best_score_
        for search in (PGPESearchCV, RandomizedSearchCV)
    )
    assert ours == pytest.approx(theirs)


def test_a_uniform_distribution_never_gives_its_ends():
    def smaller_is_better(estimator, X, y):
        return -estimator.C

    options = {"n_iter": 20, "cv": 2, "scoring": smaller_is_better, "error_score": "raise", "random_state": 0}
    assert 0 < PGPESearchCV(SVC(), {"C": uniform(0, 10)}, **options).fit(X, y).best_params_["C"] < 1e-6


def frame():
    table = pd.DataFrame(X, columns=list("abcd"))
    table["e"] = table.a * 2
    return table


@pytest.mark.parametrize("data", [sparse.csr_matrix(X), frame(), np.asfortranarray(X)], ids=type)
def test_equal_data_resumes_and_other_data_does_not(data):
    search = PGPESearchCV(SVC(), {"C": loguniform(0.1, 10)}, n_iter=3, cv=2, warm_start=True).fit(data, y)
    for n_iter, same in ((4, data), (5, data.copy())):
        assert len(search.set_params(n_iter=n_iter).fit(same, y).cv_results_["params"]) == n_iter
    with pytest.raises(ValueError, match="data"):
        search.fit(2 * data, y)


def test_other_groups_do_not_resume():
    search = PGPESearchCV(
        SVC(), {"C": loguniform(0.1, 10)}, n_iter=2, cv=GroupShuffleSplit(2), warm_start=True
    )
    search.fit(X, y, groups=np.arange(150) % 5)
    with pytest.raises(ValueError, match="data"):
        search.fit(X, y, groups=np.arange(150) % 7)


@pytest.mark.filterwarnings("ignore")
def test_a_search_in_which_all_failed_is_run_again_once_mended(tmp_path):
    options = {"n_iter": 3, "cv": 2, "checkpoint": tmp_path / "search", "warm_start": True, "refit": False}
    PGPESearchCV(SVC(), {"C": loguniform(1, 10)}, scoring=lambda e, X, y: 1 / 0, **options).fit(X, y)
    mended = PGPESearchCV(SVC(), {"C": loguniform(1, 10)}, scoring=lambda e, X, y: e.score(X, y), **options)
    assert mended.fit(X, y).best_score_ > 0.9
