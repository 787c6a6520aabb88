"""Features that meet."""

import sys
import time

import numpy as np
import pytest

from pgpeopt import PGPE, compare, load
from pgpeopt.rl import Controller, Rollout


def noisy(a=0.0, b=0.0, seed=0):
    return -((a - 1) ** 2) - b * b + np.random.default_rng(seed).normal()


@pytest.mark.parametrize(
    "change", [{"max_time": 3600}, {"target": 5}, {"max_evals": 100}, {"max_evals": 201}]
)
def test_a_final_score_stands_where_new_limits_leave_no_room_for_another(change):
    optimizer = PGPE(max_evals=200, random_state=0, warm_start=True).fit(noisy)
    before = optimizer.best_params_, optimizer.best_score_, optimizer.best_score_n_
    optimizer.set_params(**change).fit(noisy)
    assert (optimizer.best_params_, optimizer.best_score_, optimizer.best_score_n_) == before
    assert optimizer.set_params(max_evals=400).fit(noisy).best_score_n_ > before[2]


def test_a_budget_below_one_episode_is_named():
    with pytest.raises(ValueError, match="max_steps=100 was spent before one evaluation"):
        PGPE(max_steps=100).fit(Rollout("Pendulum-v1"))


def test_sys_exit_in_a_worker_costs_one_evaluation():
    def exits_at_the_start(x):
        return -float(x @ x) if x.any() else sys.exit(2)

    with pytest.warns(UserWarning, match=r"sys.exit\(2\)"):
        optimizer = PGPE(x0=np.zeros(2), n_jobs=2, max_evals=8, surrogate=False).fit(exits_at_the_start)
    assert list(optimizer.history_["status"]).count("failed") == 1


def test_compare_ends_a_call_that_hangs_while_it_scores(tmp_path):
    def hangs_after_the_run(x):
        with (tmp_path / "calls").open("a") as calls:
            if calls.tell() >= 4:
                time.sleep(600)
            calls.write(".")
        return -float(x @ x)

    estimator = PGPE(x0=np.ones(2), eval_timeout=1.0, noise=False, surrogate=False)
    with pytest.warns(UserWarning, match="recommendations of .* failed"):
        result = compare({"PGPE": estimator}, hangs_after_the_run, n_runs=1, max_evals=4, n_points=1)
    assert np.isnan(result.scores["PGPE"]).all()


def test_a_controller_brings_its_space_to_load(tmp_path):
    def act(params, observation):
        return int(params["rule"](observation[2:]) > 0)

    controller = Controller(act, space={"rule": [np.sum, np.min]})
    optimizer = PGPE(max_evals=12, random_state=0).fit(
        Rollout("CartPole-v1", controller, max_episode_steps=20)
    )
    optimizer.save(tmp_path / "run")
    assert load(tmp_path / "run", policy=controller).best_params_ == optimizer.best_params_
