"""Inequality constraints, in each form that users give them."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

from pgpeopt import PGPE, Integer, Real


def minimize(objective, **settings):
    return PGPE(**{"direction": "minimize", "random_state": 0, **settings}).fit(objective)


@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: 1 - x[0] - x[1],
        [lambda x: 1 - x[0] - x[1], lambda x: x - 9],
        LinearConstraint([[1, 1]], lb=1),
        NonlinearConstraint(lambda x: x[0] + x[1], 1, 50),
        {"type": "ineq", "fun": lambda x, least: x[0] + x[1] - least, "args": (1,)},
    ],
)
def test_an_optimum_on_the_boundary_is_found(constraints):
    seen = []
    best = minimize(
        lambda x: seen.append(x) or x @ x,
        x0=[3.0, 1.0],
        constraints=constraints,
        target=0.5 + 1e-6,
        max_evals=800,
    )
    assert best.stop_reason_ == "target"
    assert np.sum(seen, axis=1).min() >= 1 - 1e-15


def test_named_constraints_are_called_like_the_objective():
    seen = []
    best = minimize(
        lambda width, depth: seen.append(width * depth) or -width * depth**2,
        space={"width": Integer(1, 8), "depth": Integer(1, 8)},
        constraints=lambda width, depth: width * depth - 12,
        max_evals=200,
    )
    assert max(seen) == 12
    assert (best.best_params_, best.stop_reason_) == ({"width": 2, "depth": 6}, "exhausted")


def test_an_infeasible_start_is_not_evaluated():
    seen = []
    minimize(
        lambda x: seen.append(x[0]) or x @ x, x0=[0.0, 0.0], constraints=lambda x: 40 - x[0], max_evals=20
    )
    assert min(seen) >= 40


def test_a_constraint_that_is_nan_does_not_hold():
    candidates = PGPE(space={"a": Real(-1, 1)}, constraints=lambda a: -1 if a > 0.5 else np.nan).ask(10)
    assert min(params["a"] for params in candidates) > 0.5


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (lambda x: 2 - x[0], "No feasible point"),
        ([lambda x: x[0] - 0.2, lambda x: 0.4 - x[0]], "No feasible point"),
        (LinearConstraint([[1, 1]], 1, 1), "inequalities only"),
        (lambda x: x[0] < 0.5, "at most 0"),
        ({"type": "ineq", "fun": lambda x: x[0] < 0.5}, "at least 0"),
        (LinearConstraint([[1, 1, 1]], ub=1), "3 columns, but there are 2"),
        ([lambda x: x.sum() - 1, lambda x: 1 - x.sum()], "no room"),
        (lambda x: abs(x[0] - x[1]), "no room"),
        ("x < 1", "constraints must be"),
    ],
)
def test_bad_constraints_are_named_before_any_evaluation(constraints, message):
    optimizer = PGPE(bounds=[(0, 1)] * 2, constraints=constraints, random_state=0)
    with pytest.raises((ValueError, TypeError), match=message):
        optimizer.fit(lambda x: pytest.fail("The objective was called."))
    assert not hasattr(optimizer, "best_params_")


def test_an_infeasible_point_cannot_be_told():
    optimizer = PGPE(bounds=[(0, 1)], constraints=lambda x: x[0] - 0.5).tell([[0.2]], [1.0])
    with pytest.raises(ValueError, match="breaks the constraints"):
        optimizer.tell([[0.9]], [2.0])
    assert optimizer.best_params_ == [0.2]


@pytest.mark.parametrize("b", [[8, 16, 32], Real(0, 32, when={"a": 1})])
def test_scipy_constraints_are_refused_where_a_candidate_is_no_vector(b):
    optimizer = PGPE(space={"a": Integer(0, 1), "b": b}, constraints=LinearConstraint([[0, 1]], ub=16))
    with pytest.raises(ValueError, match="b is a choice or has when="):
        optimizer.ask()


def test_a_scipy_constraint_gets_the_shape_that_the_objective_gets():
    first_row = NonlinearConstraint(lambda x: x[0].sum(), -np.inf, 1)
    candidates = PGPE(x0=np.full((2, 2), 0.9), constraints=first_row, random_state=0).ask(20)
    assert candidates[:, 0].sum(axis=1).max() <= 1


def test_a_constraint_that_is_zero_wherever_it_holds_still_has_an_inside():
    best = minimize(
        lambda x: -x.sum(), bounds=[(0, 1)] * 3, constraints=lambda x: max(0.0, x.sum() - 1), max_evals=60
    )
    assert 0.9 < best.best_params_.sum() <= 1


def test_whole_numbers_may_be_held_to_an_equality():
    space = {"a": Integer(0, 4), "b": Integer(0, 4), "c": Real(0, 1)}
    candidates = PGPE(space=space, constraints=lambda a, b, c: abs(a + b - 4), random_state=0).ask(10)
    assert {params["a"] + params["b"] for params in candidates} == {4}
