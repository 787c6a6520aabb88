"""Executors, joblib's configuration and asynchronous runs, on threads, which cost nothing to start."""

import itertools
import random
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn

from pgpeopt import PGPE, Integer, load
from pgpeopt.rl import Rollout

X0 = np.array([0.8, -0.6, 0.4])


@pytest.fixture
def threads():
    with ThreadPoolExecutor(6) as executor:
        yield executor


def unevenly(function):
    return lambda x: time.sleep(random.random() / 1000) or function(x)


@pytest.mark.filterwarnings("ignore:.*evaluations failed")
@pytest.mark.parametrize("target", [None, -1])
def test_the_order_in_which_workers_finish_does_not_matter(make, threads, assert_same_run, target):
    def stairs(x):
        return np.nan if x[1] > 0 else -np.floor(4 * np.abs(x)).sum()

    settings = {"x0": X0, "max_evals": 63, "batch_size": 5, "target": target}
    assert_same_run(make(**settings).fit(unevenly(stairs), executor=threads), make(**settings).fit(stairs))


def test_after_an_exception_the_run_goes_on_as_if_unbroken(make, threads, sphere, assert_same_run, tmp_path):
    calls, settings = itertools.count(), {"x0": X0, "max_evals": 50, "batch_size": 6}
    optimizer = make(**settings, checkpoint=tmp_path / "run", warm_start=True)
    with pytest.raises(ZeroDivisionError):
        optimizer.fit(unevenly(lambda x: sphere(x) / (next(calls) != 27)), executor=threads)
    assert optimizer.n_evals_ >= 24
    assert optimizer.best_score_ == optimizer.history_["score"].max()
    whole = make(**settings).fit(sphere)
    assert_same_run(load(tmp_path / "run", checkpoint=None).fit(sphere), whole)
    assert_same_run(optimizer.fit(sphere, executor=threads), whole)


def test_an_automatic_batch_has_a_candidate_for_each_worker(make, threads, sphere):
    optimizer = make(x0=X0, max_evals=200, n_jobs=16).fit(sphere, executor=threads)
    assert np.bincount(optimizer.history_["iteration"])[:-2].min() >= 16
    assert optimizer.batch_size_ >= 16


def test_wide_batches_save_rounds(make_pgpe, threads, sphere):
    narrow, wide = (make_pgpe(x0=X0, target=-1e-6, n_jobs=n).fit(sphere, executor=threads) for n in (1, 32))
    assert wide.stop_reason_ == "target"
    assert wide.n_iter_ < narrow.n_iter_


@pytest.mark.parametrize("n_jobs", [6, None])
def test_asynchronous_workers_do_not_wait_for_a_slow_one(make, threads, sphere, n_jobs):
    """Five calls hang until the sixth worker has done most of the run alone."""
    calls, release = itertools.count(), threading.Event()

    def f(x):
        call = next(calls)
        if call == 40:
            release.set()
        assert call >= 5 or release.wait(30)
        return sphere(x)

    optimizer = make(x0=X0, max_evals=60, asynchronous=True, n_jobs=n_jobs).fit(f, executor=threads)
    assert (optimizer.n_evals_, next(calls), len(optimizer.pending_)) == (60, 60, 0)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"target": -1e-6}, "target"),
        ({"max_evals": 150, "noise": True}, "max_evals"),
        ({"max_time": 0.2}, "max_time"),
        ({"x0": [1.0]}, "converged"),
    ],
)
def test_an_asynchronous_run_stops_and_counts_every_call(
    make_pgpe, threads, sphere, tmp_path, settings, reason
):
    calls = []
    optimizer = make_pgpe(**{"x0": X0} | settings, asynchronous=True, n_jobs=4, checkpoint=tmp_path / "run")
    optimizer.fit(lambda x: calls.append(x) or sphere(x), executor=threads)
    assert (optimizer.stop_reason_, optimizer.n_evals_, len(optimizer.pending_)) == (reason, len(calls), 0)
    assert load(tmp_path / "run").best_score_ == optimizer.best_score_


def test_an_asynchronous_run_exhausts_a_space_without_doubles(make, threads):
    optimizer = make(space={"a": Integer(0, 9)}, max_evals=99, noise=False, asynchronous=True, n_jobs=4)
    optimizer.fit(lambda a: a, executor=threads)
    assert (optimizer.stop_reason_, sorted(optimizer.history_["score"])) == ("exhausted", list(range(10)))


@pytest.mark.parametrize("max_steps", [70, 1000])
def test_max_steps_is_a_hard_cap_when_asynchronous(threads, max_steps):
    optimizer = PGPE(max_steps=max_steps, asynchronous=True, n_jobs=6, random_state=0)
    optimizer.fit(Rollout("CartPole-v1", max_episode_steps=30), executor=threads)
    assert optimizer.stop_reason_ == "max_steps"
    assert max_steps - 2 * 30 < optimizer.n_steps_ <= max_steps


def test_when_the_time_is_up_waiting_candidates_are_not_begun(sphere):
    with ThreadPoolExecutor(1) as executor:
        optimizer = PGPE(x0=X0, max_time=0.1, batch_size=200)
        optimizer.fit(lambda x: time.sleep(0.05) or sphere(x), executor=executor)
    assert (optimizer.stop_reason_, len(optimizer.pending_)) == ("max_time", 0)
    assert optimizer.n_evals_ < 100


def test_an_executor_that_cannot_end_a_call_refuses_a_timeout(threads, sphere):
    with pytest.raises(ValueError, match=r"eval_timeout.*ThreadPoolExecutor cannot"):
        PGPE(x0=X0, eval_timeout=1).fit(sphere, executor=threads)


def test_joblibs_configuration_is_honoured(sphere):
    seen = set()
    with joblib.parallel_config(backend="threading", n_jobs=3):
        PGPE(x0=X0, max_evals=30).fit(
            lambda x: seen.add(threading.get_ident()) or time.sleep(0.005) or sphere(x)
        )
    assert 1 < len(seen) <= 3


def test_scikit_learns_configuration_reaches_the_workers(threads):
    with sklearn.config_context(working_memory=7):
        optimizer = PGPE(x0=X0, max_evals=3).fit(
            lambda x: sklearn.get_config()["working_memory"], executor=threads
        )
    assert optimizer.best_score_ == 7


def test_a_foreign_executor_gets_the_objective_only_when_it_lacks_it(sphere, assert_same_run):
    class Forgetful(Executor):
        """One worker, which loses its memory once."""

        sizes = []  # noqa: RUF012

        def submit(self, function, *arguments):
            self.sizes.append(sum(len(each) for each in arguments if isinstance(each, bytes)))
            future = Future()
            future.set_result(
                function("new" + arguments[0] if len(self.sizes) > 9 else arguments[0], *arguments[1:])
            )
            return future

    data, settings = (
        np.zeros(10_000),
        {"x0": X0, "max_evals": 30, "batch_size": 1, "n_jobs": 1, "random_state": 0},
    )
    optimizer = PGPE(**settings).fit(lambda x: sphere(x) + data[0], executor=Forgetful())
    assert_same_run(optimizer, PGPE(**settings).fit(sphere))
    assert np.flatnonzero(Forgetful.sizes).tolist() == [0, 10]
