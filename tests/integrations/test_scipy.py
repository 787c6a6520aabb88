import math
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import (
    Bounds,
    LinearConstraint,
    NonlinearConstraint,
    OptimizeResult,
    OptimizeWarning,
    basinhopping,
    minimize,
)

from pgpeopt.integrations import minimize_pgpe


def bowl(x, centre=(1.0, -2.0)):
    return float(np.sum((x - centre) ** 2))


def run(fun=bowl, x0=(0.0, 0.0), options=None, **arguments):
    return minimize(fun, x0, method=minimize_pgpe, options={"rng": 0, **(options or {})}, **arguments)


def test_the_result_is_true_to_the_calls():
    calls = []
    result = run(lambda x, *centre: calls.append(x) or bowl(x, centre), args=(3.0, 4.0))
    assert type(result) is OptimizeResult
    assert (result.success, result.status) == (True, 0)
    assert result.x == pytest.approx([3, 4], abs=1e-6)
    assert result.fun == bowl(result.x, (3, 4))
    assert result.nfev == len(calls) >= result.nit > 0
    assert repr(result)


@pytest.mark.parametrize(
    "bounds",
    [
        [(-1, 0.5), (-1, None)],
        ((-1, 0.5), (-1, 0.5)),
        Bounds(-1, 0.5),
        np.array([[-1, 0.5]] * 2),
        [(-1, 0.5)],
    ],
)
def test_bounds_are_read_as_scipy_reads_them(bounds):
    assert run(bounds=bounds, tol=1e-6).x == pytest.approx([0.5, -1], abs=1e-4)


def test_a_fixed_entry_does_not_hold_up_the_tolerance():
    result = run(bounds=[(0, 0), (-5, 5)], tol=1e-3)
    assert result.x == pytest.approx([0, -2], abs=1e-2)
    assert "tolerance" in result.message


def test_a_start_outside_the_bounds_is_moved_with_a_warning():
    with pytest.warns(OptimizeWarning, match="not within the specified bounds") as caught:
        result = run(x0=[9, 0], bounds=[(-3, 3)] * 2, options={"maxfev": 1})
    assert result.x.tolist() == [3, 0]
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x, least: x[1] - least, "args": (-1,)},
        [{"type": "INEQ", "fun": lambda x: x[1] + 1}],
        LinearConstraint([[0, 1]], -1, np.inf),
        (NonlinearConstraint(lambda x: -x[1], -np.inf, 1),),
    ],
)
def test_the_function_is_called_only_where_the_constraints_hold(constraints):
    calls = []
    result = run(lambda x: calls.append(x) or bowl(x), constraints=constraints, tol=1e-5)
    assert result.x == pytest.approx([1, -1], abs=1e-2)
    assert min(x[1] for x in calls) >= -1
    assert result.maxcv == 0


@pytest.mark.parametrize("option", ["tol", "xatol", "fatol", "xtol", "ftol"])
def test_a_loose_tolerance_ends_sooner(option):
    loose, tight = (run(lambda x: bowl(x) ** 0.5, options={option: value}) for value in (1e-2, 1e-7))
    assert loose.success and tight.success
    assert loose.nfev < tight.nfev
    assert loose.fun < 0.1 and tight.fun < 1e-5


def test_limits_end_the_run_without_success():
    result = run(options={"maxfev": 9.0})
    assert (result.success, result.status, result.nfev) == (False, 1, 9)
    result = run(options={"maxiter": 2, "return_all": True})
    assert (result.success, result.status, result.nit) == (False, 2, 2)
    assert [x.tolist() for x in result.allvecs[::2]] == [[0, 0], result.x.tolist()]


def test_maxfev_is_a_cap_unless_restarts_are_asked_for():
    assert run(options={"maxfev": 2500, "surrogate": False}).nfev < 2500
    result = run(options={"maxfev": 2500, "surrogate": False, "restarts": True})
    assert (result.success, result.nfev) == (True, 2500)


def test_both_styles_of_callback():
    points, states = [], []
    first = run(callback=lambda xk: points.append(xk) or True, options={"maxiter": 4})
    run(callback=lambda intermediate_result: states.append(intermediate_result), options={"maxiter": 4})
    assert len(points) == first.nit == 4
    assert [state.fun for state in states] == [bowl(x) for x in points]


def test_a_callback_stops_the_run_with_status_99():
    def stop(intermediate_result):
        raise StopIteration

    result = run(callback=stop)
    assert (result.success, result.status, result.nit) == (False, 99, 1)


def test_it_is_the_local_step_of_basinhopping():
    def double_well(x):
        return (x[0] ** 2 - 1) ** 2 + 0.3 * x[0]

    local = {"method": minimize_pgpe, "tol": 1e-3, "options": {"sigma_init": 0.01, "rng": 0}}
    assert minimize(double_well, [1.0], **local).x[0] > 0
    result = basinhopping(double_well, [1.0], niter=8, stepsize=2.5, minimizer_kwargs=local, seed=0)
    assert result.x[0] == pytest.approx(-1.0356, abs=1e-2)
    assert result.minimization_failures == 0


def test_what_cannot_be_used_gets_scipys_warnings():
    with pytest.warns(RuntimeWarning, match="jac"):
        assert run(lambda x: (bowl(x), 2 * x), jac=True, options={"maxfev": 1}).fun == 5
    with pytest.warns(RuntimeWarning, match="hess"):
        run(hess=np.eye, options={"maxfev": 1})
    with pytest.warns(OptimizeWarning, match="Unknown solver options: gtol"):
        run(options={"gtol": 1e-5, "maxfev": 1})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constraints": {"type": "eq", "fun": sum}}, "inequalities only"),
        ({"constraints": {"fun": sum}}, "'type': 'ineq'"),
        ({"constraints": sum}, "not as a function"),
        ({"bounds": [(0, 1)] * 3}, "3 pairs"),
        ({"bounds": [(1, 0)] * 2}, "low <= high"),
        ({"bounds": 3}, "bounds must be"),
        ({"tol": -1}, "tol must be"),
        ({"callback": 3}, "callback must be"),
        ({"options": {"direction": "maximize"}}, "Negate"),
        ({"options": {"maxfev": 5, "max_evals": 6}}, "mean the same"),
        ({"options": {"maxfev": 0}}, "maxfev must be"),
    ],
)
def test_bad_input_is_refused_before_any_call(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(lambda x: pytest.fail("called"), **arguments)


def test_no_finite_value_and_no_minimum_are_failures():
    result = run(lambda x: np.inf, options={"maxfev": 20}, callback=pytest.fail)
    assert (result.success, result.status, result.x.tolist()) == (False, 5, [0, 0])
    with pytest.warns(UserWarning, match="unbounded"):
        result = run(lambda x: x[0], options={"surrogate": False})
    assert (result.success, result.status) == (False, 4)


def test_the_functions_own_error_comes_through():
    with pytest.raises(ValueError, match=r"math domain|expected a"):
        run(lambda x: math.log(-1))


def test_disp_prints_the_ending(capsys):
    run(options={"maxfev": 3, "disp": True})
    assert "after 3 evaluations" in capsys.readouterr().out


def test_scipy_needs_no_extra_and_a_missing_one_is_named():
    script = """
import sys
sys.modules["optuna"] = sys.modules["matplotlib"] = None
from pgpeopt import plot
from pgpeopt.integrations import minimize_pgpe
optimizer = minimize_pgpe(sum, [0.0], maxfev=3).optimizer
for attempt in ("from pgpeopt.integrations import PGPESampler", "plot.progress(optimizer)"):
    try:
        exec(attempt)
    except ImportError as error:
        print(error)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert ".[optuna]" in output and ".[plot]" in output
