"""Whatever an objective returns or raises gets its right result, or a clear error."""

import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from pgpeopt import PGPE

X0 = np.array([0.8, -0.6])


def points(optimizer):
    return np.column_stack([v for name, v in optimizer.history_.items() if name.startswith("param_")])


def test_an_objective_that_always_fails_is_an_error(make):
    optimizer = make(x0=X0, max_evals=30)
    with pytest.raises(ValueError, match=r"Every evaluation failed.*nan"):
        optimizer.fit(lambda x: np.nan)
    assert set(optimizer.history_["status"]) == {"failed"}


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_failed_points_rank_last_under_strict_floating_point_errors(make, infinity):
    def f(x):
        return np.nan if x[0] > 1 else infinity if not -0.2 < x[1] < 1 else -sum(v * v for v in x.tolist())

    with np.errstate(all="raise"), pytest.warns(UserWarning, match="evaluations failed") as caught:
        optimizer = make(x0=[0.99, 0.99], max_evals=300).fit(f)
        history, best = optimizer.history_, optimizer.best_score_
    assert len(caught) == 1
    assert best == history["score"][history["status"] == "ok"].max() == f(optimizer.best_params_)
    assert best > (-1e-8 if isinstance(optimizer, PGPE) else f(np.array([0.99, 0.99])))
    np.testing.assert_array_equal(history["reason"] != "", ~np.isfinite(history["score"]))


@pytest.mark.parametrize(
    "value",
    [
        np.array([0.5]),
        np.array([[0.5]]),
        np.array(0.5),
        np.float32(0.5),
        [0.5],
        Fraction(1, 2),
        Decimal("0.5"),
        2,
    ],
)
def test_any_one_number_is_a_score(value):
    best = PGPE(x0=X0, max_evals=3).fit(lambda x: value).best_score_
    assert type(best) is float
    assert best == (2 if type(value) is int else 0.5)


def test_a_tensor_is_a_score():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(0.25, requires_grad=True) * 2
    assert PGPE(x0=X0, max_evals=3).fit(lambda x: tensor).best_score_ == 0.5


def test_a_masked_score_is_a_failure_and_not_zero():
    optimizer = PGPE(x0=X0)
    optimizer.tell(optimizer.ask(2), np.ma.array([0.0, -1.0], mask=[True, False]))
    assert optimizer.best_score_ == -1
    with pytest.raises(ValueError, match="Every evaluation failed"):
        PGPE(x0=X0, max_evals=3).fit(lambda x: np.ma.masked_invalid([np.nan]).mean())


@pytest.mark.parametrize("on_error", ["raise", "record"])
@pytest.mark.parametrize("value", [None, "0.5", (1.0, 2.0), np.array([1.0, 2.0]), 1j, {"loss": 1.0}])
def test_anything_else_is_an_error_that_shows_it(value, on_error):
    with pytest.raises(TypeError, match="one real number") as caught:
        PGPE(x0={"rate": 0.125}, on_error=on_error).fit(lambda rate: value)
    assert repr(value) in str(caught.value)
    assert "'rate': 0.125" in str(caught.value)


def raising_at(call, function):
    seen = []

    def f(x):
        seen.append(x.copy())
        if len(seen) == call:
            raise KeyError("no such thing")
        return function(x)

    return f, seen


def test_an_exception_loses_nothing_and_changes_nothing(make, sphere, assert_same_run):
    f, seen = raising_at(37, sphere)
    optimizer = make(x0=X0, max_evals=60, warm_start=True)
    with pytest.raises(KeyError, match="no such thing") as caught:
        optimizer.fit(f)
    assert str(seen[-1][0])[:8] in caught.value.__notes__[0]
    assert (optimizer.n_evals_, optimizer.stop_reason_) == (36, "interrupted")
    assert optimizer.best_score_ == max(map(sphere, seen[:36]))
    assert_same_run(optimizer.fit(f), make(x0=X0, max_evals=60).fit(sphere))
    assert len(seen) == 61


def test_an_exception_can_be_recorded(make, sphere):
    with pytest.warns(UserWarning, match="1 of 60 evaluations failed.*KeyError: 'no such thing'"):
        optimizer = make(x0=X0, max_evals=60, on_error="record").fit(raising_at(37, sphere)[0])
    assert np.flatnonzero(optimizer.history_["status"] == "failed").tolist() == [36]


@pytest.mark.parametrize(("factor", "offset", "error"), [(1e-30, 0, 1e-7), (1e30, 0, 1e-7), (1, 1e6, 1e-4)])
def test_the_scale_of_the_scores_does_not_matter(make_pgpe, sphere, factor, offset, error):
    optimizer = make_pgpe(x0=X0).fit(lambda x: factor * sphere(x - 1) + offset)
    np.testing.assert_allclose(optimizer.best_params_, 1, atol=error)
    assert optimizer.stop_reason_ == "converged"


def test_ties_give_no_nan(make):
    optimizer = make(x0=X0, max_evals=100).fit(lambda x: 1.0)
    assert np.isfinite([*points(optimizer).flat, *optimizer.mean_, *optimizer.sigma_]).all()


def test_a_constant_ends_the_run(make_pgpe):
    assert make_pgpe(x0=X0).fit(lambda x: 1.0).stop_reason_ == "converged"


def test_on_a_plateau_the_search_widens(make_pgpe):
    optimizer = make_pgpe(0.01, x0=[5.5, 5.5], target=0).fit(lambda x: -np.abs(np.floor(x)).sum())
    assert optimizer.best_score_ == 0


def test_the_direction_changes_only_the_sign(make, sphere):
    up = make(x0=X0, max_evals=60).fit(sphere)
    down = make(x0=X0, max_evals=60, direction="minimize").fit(lambda x: -sphere(x))
    np.testing.assert_array_equal(points(up), points(down))
    np.testing.assert_array_equal(up.history_["score"], -down.history_["score"])
    assert up.best_score_ == -down.best_score_ < 0


def test_under_noise_the_best_score_is_honest(make, sphere):
    # Four standard errors, so that of six optimizers none fails by chance when a search changes.
    rng = np.random.default_rng(0)
    optimizer = make(x0=X0, max_evals=400).fit(lambda x: sphere(x) + rng.normal())
    assert 0 < optimizer.best_score_se_ < 0.4
    assert abs(optimizer.best_score_ - sphere(optimizer.best_params_)) < 4 * optimizer.best_score_se_


def test_an_unbounded_objective_ends_with_a_warning(make_pgpe):
    with pytest.warns(UserWarning, match="looks unbounded"):
        optimizer = make_pgpe(x0=X0).fit(lambda x: x[0])
    assert np.isfinite(points(optimizer)).all()
    assert optimizer.best_score_ > 1e6


def test_a_bounded_objective_gives_no_warning(make, sphere):
    with warnings.catch_warnings(action="error"):
        assert make(x0=X0, max_evals=100).fit(sphere).stop_reason_ == "max_evals"


def test_asking_long_after_convergence_stays_finite(make):
    optimizer = make(x0=X0)
    for _ in range(500):
        batch = optimizer.ask(6)
        assert batch.shape == (6, 2)
        optimizer.tell(batch, -(batch**2).sum(axis=1))
    assert np.isfinite(points(optimizer)).all()
    assert optimizer.stop_reason_ in ("converged", "max_evals")
