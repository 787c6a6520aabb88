"""Budgets, stop reasons, callbacks, warm starts and the history."""

import math
import signal
import time

import numpy as np
import pandas as pd
import pytest

from pgpeopt import PGPE, Integer, Real

X0 = np.array([0.8, -0.6, 0.4])


@pytest.mark.parametrize("noise", ["auto", True, False])
@pytest.mark.parametrize("batch_size", ["auto", 5])
@pytest.mark.parametrize("max_evals", [1, 2, 37])
def test_max_evals_is_a_hard_cap(make, sphere, max_evals, batch_size, noise):
    calls = []
    optimizer = make(x0=X0, max_evals=max_evals, noise=noise, batch_size=batch_size)
    optimizer.fit(lambda x: calls.append(x) or sphere(x))
    assert len(calls) == optimizer.n_evals_ == max_evals
    assert optimizer.stop_reason_ == "max_evals"
    assert np.isfinite(optimizer.best_score_)


def test_the_default_caps(hill_climber, sphere):
    assert hill_climber(x0=[1.0]).fit(sphere).n_evals_ == 100 * (1 + 3) ** 2
    assert hill_climber().fit(lambda a=1.0, b=1.0: -a * a - b * b).n_evals_ == 50 * (2 + 1)


def test_a_given_budget_is_spent_on_restarts(make_pgpe, sphere):
    converged = make_pgpe(x0=[1.0]).fit(sphere)
    optimizer = make_pgpe(x0=[1.0], max_evals=2 * converged.n_evals_).fit(sphere)
    assert (converged.stop_reason_, optimizer.stop_reason_) == ("converged", "max_evals")
    assert optimizer.history_["restart"][-1] > 0


def test_time_counts_only_while_the_run_is_live(make, sphere, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slow(x):
        now[0] += 1
        return sphere(x)

    optimizer = make(x0=X0, max_time=9.5, warm_start=True).fit(slow)
    assert (optimizer.n_evals_, optimizer.stop_reason_, len(optimizer.pending_)) == (10, "max_time", 0)
    now[0] += 1000
    assert optimizer.set_params(max_time=12.5).fit(slow).n_evals_ == 13


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_stops_the_run_after_a_few_checks(make, sphere, sign):
    direction = "maximize" if sign > 0 else "minimize"
    optimizer = make(x0=X0, target=-0.5 * sign, direction=direction).fit(lambda x: sign * sphere(x))
    history = optimizer.history_
    first = np.flatnonzero(sign * history["score"] >= -0.5)[0]
    assert optimizer.stop_reason_ == "target"
    assert set(history["purpose"][first + 1 :]) == {"repeat"}


def test_a_small_space_is_exhausted(make):
    optimizer = make(space={"a": Integer(0, 3), "b": ["x", "y"]}, max_evals=1000).fit(
        lambda a, b: a + (b == "y")
    )
    searched = pd.DataFrame(optimizer.history_).query("purpose != 'repeat'")
    assert (optimizer.stop_reason_, optimizer.best_params_) == ("exhausted", {"a": 3, "b": "y"})
    assert len(searched) == len(searched.drop_duplicates(["param_a", "param_b"])) == 8


def test_a_few_feasible_points_in_a_large_space_are_all_found():
    space = {name: Integer(0, 99) for name in "abc"}
    optimizer = PGPE(
        space=space, constraints=lambda a, b, c: a + b + c - 6, max_evals=1000, noise=False, random_state=0
    )
    optimizer.fit(lambda a, b, c: a * b + c)
    assert (optimizer.stop_reason_, optimizer.n_evals_) == ("exhausted", math.comb(6 + 3, 3))


def raise_stop(optimizer):
    raise StopIteration


@pytest.mark.parametrize("stop", [lambda optimizer: True, lambda optimizer: np.True_, raise_stop])
def test_a_callback_sees_each_batch_and_can_stop_the_run(make, sphere, stop):
    seen = []

    def callback(optimizer):
        assert optimizer.stop_reason_ is None
        assert optimizer.best_score_ == optimizer.history_["score"].max()
        seen.append(optimizer.n_evals_)
        return stop(optimizer) if len(seen) == 3 else "only True stops"

    optimizer = make(x0=X0, batch_size=4).fit(sphere, callback=callback)
    assert (seen, optimizer.n_iter_, optimizer.stop_reason_) == ([4, 8, 12], 3, "callback")


@pytest.mark.parametrize("noisy", [False, True])
def test_a_warm_start_goes_on_as_if_never_stopped(make, sphere, assert_same_run, noisy):
    f = (lambda x, seed: sphere(x) + 0.1 * np.sin(seed)) if noisy else sphere
    optimizer = make(x0=X0, max_evals=80, warm_start=True)
    while optimizer.stop_reason_ in (None, "callback"):
        optimizer.fit(f, callback=lambda optimizer: optimizer.n_iter_ % 3 == 0)
    assert_same_run(optimizer, make(x0=X0, max_evals=80).fit(f))


def test_budgets_count_the_whole_run(make, sphere):
    optimizer = make(x0=X0, max_evals=20, warm_start=True).fit(sphere)
    scores = optimizer.history_["score"]
    assert optimizer.fit(sphere).n_evals_ == 20
    assert optimizer.set_params(max_evals=30).fit(sphere).n_evals_ == 30
    np.testing.assert_array_equal(optimizer.history_["score"][:20], scores)
    assert optimizer.set_params(warm_start=False, max_evals=5).fit(sphere).n_evals_ == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"direction": "minimize"}, "direction changed from maximize to minimize"),
        ({"x0": [0.0]}, r"shape of x changed from \(3,\) to \(1,\)"),
        ({"bounds": (-1, 1)}, "bounds of x changed"),
        ({"constraints": lambda x: 3 - x[0]}, "constraints changed"),
    ],
)
def test_a_warm_start_refuses_another_problem(sphere, change, message):
    optimizer = PGPE(x0=X0, max_evals=20, warm_start=True, random_state=0).fit(sphere)
    with pytest.raises(ValueError, match=message):
        optimizer.set_params(max_evals=40, **change).fit(sphere)
    assert optimizer.n_evals_ == 20


def test_a_warm_start_takes_up_new_settings(sphere):
    optimizer = PGPE(x0=X0, max_evals=60, warm_start=True, surrogate=False, random_state=0).fit(sphere)
    sizes, best = [], optimizer.best_params_
    optimizer.set_params(max_evals=400, population_size=30, constraints=lambda x: x[0] - best[0])
    optimizer.fit(sphere, callback=lambda optimizer: sizes.append(optimizer.n_evals_))
    assert np.diff(sizes).max() == 30
    assert optimizer.history_["param_x[0]"][60:].max() <= best[0]


def test_a_seed_fixes_the_run_and_no_global_generator_is_touched(make, sphere, assert_same_run):
    np.random.seed(1)
    first = make(x0=X0, max_evals=40).fit(sphere)
    assert np.random.random() == np.random.RandomState(1).random()
    np.random.seed(2)
    assert_same_run(first, make(x0=X0, max_evals=40).fit(sphere))
    assert first.best_score_ != make(x0=X0, max_evals=40, random_state=1).fit(sphere).best_score_


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
def test_generators_are_seeds(sphere, assert_same_run, generator):
    assert_same_run(*(PGPE(x0=X0, max_evals=20, random_state=generator(3)).fit(sphere) for _ in range(2)))


def test_vectorized_is_the_same_run(make, assert_same_run):
    x0 = np.ones((2, 2))
    together = make(x0=x0, max_evals=40, vectorized=True).fit(lambda xs: -np.abs(xs).max(axis=(1, 2)))
    assert_same_run(together, make(x0=x0, max_evals=40).fit(lambda x: -np.abs(x).max()))
    assert together.best_params_.shape == together.mean_.shape == together.sigma_.shape == (2, 2)


def test_an_objective_may_write_to_its_argument(make, sphere, assert_same_run):
    def scribble(x):
        score, x[:] = sphere(x), 99
        return score

    assert_same_run(make(x0=X0, max_evals=30).fit(scribble), make(x0=X0, max_evals=30).fit(sphere))


def test_the_history_has_a_row_for_each_call(make):
    calls, space = [], {"rate": Real(1e-3, 1, log=True), "depth": Integer(1, 9), "loss": ["l1", None]}

    def f(rate, depth, loss):
        calls.append((rate * depth, rate, depth, loss))
        return rate * depth

    # Reading it along the way must not change it.
    history = make(space=space, max_evals=40).fit(f, callback=lambda optimizer: optimizer.history_).history_
    assert (
        list(
            zip(
                *(history[name] for name in ("score", "param_rate", "param_depth", "param_loss")), strict=True
            )
        )
        == calls
    )
    assert len(pd.DataFrame(history)) == 40
    with pytest.raises(ValueError, match="read-only"):
        history["score"][0] = 0


def test_large_problems_keep_their_scores_and_their_best(sphere):
    optimizer = PGPE(x0=np.ones(1001), max_evals=30, random_state=0).fit(sphere)
    assert not any(name.startswith("param_") for name in optimizer.history_)
    assert optimizer.history_["score"].max() == sphere(optimizer.best_params_)


@pytest.mark.parametrize("where", ["objective", "constraint"])
def test_ctrl_c_comes_through_and_changes_nothing(make, sphere, assert_same_run, where):
    """A constraint is called in the middle of the search's own work."""
    countdown = [np.inf]

    def press(place):
        countdown[0] -= place == where
        if countdown[0] == 0:
            countdown[0] = np.inf
            signal.raise_signal(signal.SIGINT)

    def arm(optimizer):
        if optimizer.n_iter_ == 2:
            countdown[0] = 3

    settings = {"x0": X0, "max_evals": 50, "constraints": lambda x: press("constraint") or x[0] - 2}
    optimizer = make(**settings, warm_start=True)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            optimizer.fit(lambda x: press("objective") or sphere(x), callback=arm)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert optimizer.stop_reason_ == "interrupted"
    assert_same_run(optimizer.fit(sphere), make(**settings).fit(sphere))


def test_a_run_goes_on_after_an_error_inside_the_search(make, sphere):
    broken = []
    optimizer = make(x0=X0, max_evals=60, warm_start=True, constraints=lambda x: x[0] - 2 / (not broken))
    with pytest.raises(ZeroDivisionError):
        optimizer.fit(sphere, callback=lambda optimizer: optimizer.n_evals_ > 20 and broken.append(1))
    best, broken[:] = optimizer.best_score_, []
    assert optimizer.fit(sphere).n_evals_ == 60
    assert optimizer.best_score_ >= best


def test_a_default_run_writes_and_prints_nothing(make, sphere, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    make(x0=X0, max_evals=20).fit(sphere)
    assert (list(tmp_path.iterdir()), tuple(capfd.readouterr())) == ([], ("", ""))
