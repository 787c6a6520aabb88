"""Optimizers behave as scikit-learn's estimators do, and refuse bad settings before any evaluation."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from pgpeopt import PGPE, Optimizer

DATA_FREE_CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
]
RESULTS = (
    "best_params_ best_score_ best_score_se_ best_score_n_ mean_ sigma_ n_evals_ n_steps_ n_iter_ history_"
)


@pytest.mark.parametrize("check", DATA_FREE_CHECKS)
def test_scikit_learns_checks(make, check):
    optimizer = make()
    getattr(estimator_checks, check)(type(optimizer).__name__, optimizer)


def test_a_new_optimizer_has_no_results(make):
    optimizer = make(x0=[0.0])
    assert optimizer.stop_reason_ is None
    for name in [*RESULTS.split(), "pending_", "batch_size_", "best_policy_"]:
        with pytest.raises(NotFittedError):
            getattr(optimizer, name)
    with pytest.raises(NotFittedError):
        check_is_fitted(optimizer)


def test_fit_leaves_the_parameters_alone(make, sphere):
    optimizer = make(x0=np.ones(2), bounds=[(0, 2), (0, 2)], max_evals=20)
    before, shown, hashed = copy.deepcopy(optimizer.get_params()), repr(optimizer), hash(optimizer)
    assert optimizer.fit(sphere) is optimizer
    check_is_fitted(optimizer)
    np.testing.assert_equal(optimizer.get_params(), before)
    assert (repr(optimizer), hash(optimizer)) == (shown, hashed)
    assert clone(optimizer).stop_reason_ is None
    assert type(optimizer).__name__ in optimizer._repr_html_()


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda optimizer: pickle.loads(pickle.dumps(optimizer))]
)
def test_a_copy_goes_on_like_the_original(make, sphere, assert_same_run, duplicate):
    optimizer = make(x0=np.ones(2), max_evals=60, warm_start=True)
    optimizer.fit(sphere, callback=lambda optimizer: optimizer.n_evals_ > 20).ask(3)
    assert_same_run(duplicate(optimizer).fit(sphere), optimizer.fit(sphere))


def test_the_bare_base_points_to_pgpe(sphere):
    with pytest.raises(NotImplementedError, match="PGPE"):
        Optimizer(x0=[0.0]).fit(sphere)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("direction", "min"),
        ("max_evals", 0),
        ("max_evals", 2.5),
        ("max_evals", True),
        ("max_steps", 100),
        ("max_time", -1),
        ("target", np.nan),
        ("batch_size", 0),
        ("batch_size", None),
        ("vectorized", "yes"),
        ("noise", 0.1),
        ("n_jobs", 0),
        ("n_jobs", "all"),
        ("asynchronous", "yes"),
        ("eval_timeout", 0),
        ("on_error", "ignore"),
        ("checkpoint", True),
        ("checkpoint", "."),
        ("checkpoint", "no/such/folder/run.pgpe"),
        ("warm_start", "yes"),
        ("random_state", -1),
        ("verbose", "loud"),
    ],
)
def test_a_bad_setting_is_named_and_the_last_run_is_kept(sphere, name, value):
    optimizer = PGPE(x0=[1.0], max_evals=5).fit(sphere)
    with pytest.raises((ValueError, TypeError, OSError), match=name):
        optimizer.set_params(**{name: value}).fit(lambda x: pytest.fail("evaluated"))
    assert optimizer.n_evals_ == 5


def test_bad_arguments_of_fit_are_named(sphere):
    with pytest.raises(TypeError, match="PGPESearchCV"):
        PGPE(x0=[1.0]).fit(np.ones((5, 2)))
    with pytest.raises(TypeError, match="no data"):
        PGPE(x0=[1.0]).fit(np.ones((5, 2)), np.ones(5))
    for name in ("callback", "executor", "max_evals"):
        with pytest.raises(TypeError, match=name):
            PGPE(x0=[1.0]).fit(sphere, **{name: 4})
    with pytest.raises(ValueError, match="Give x0, space"):
        PGPE().ask()
