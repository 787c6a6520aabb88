"""Local workers. Each process costs a second to start, so a test checks several promises at once."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import psutil
import pytest
from joblib import cpu_count

from pgpeopt import PGPE, load
from pgpeopt.rl import Rollout

X0 = np.array([0.8, -0.6, 0.4])


def test_workers_take_a_closure_once_and_share_the_threads(tmp_path, monkeypatch, sphere, assert_same_run):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)

    class Data:
        def __reduce__(self):
            return lambda: print(os.getpid(), file=(tmp_path / "loads").open("a"), flush=True), ()

    def f(x, data=Data()):  # noqa: B008
        import threadpoolctl

        threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        return sphere(x) if threads <= max(cpu_count() // 2, 1) else np.nan

    settings = {"x0": X0, "max_evals": 40, "batch_size": 6, "random_state": 0}
    assert_same_run(PGPE(**settings, n_jobs=2).fit(f), PGPE(**settings).fit(sphere))
    pids = list(map(int, (tmp_path / "loads").read_text().split()))
    assert len(pids) == len(set(pids)) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_a_crash_costs_only_its_own_evaluation():
    """Even where it shares a call with another candidate."""

    def f(x):
        if (x == X0).all(axis=-1).any():
            os._exit(1)
        return -(x * x).sum(axis=-1)

    optimizer = PGPE(x0=X0, max_evals=20, batch_size=4, n_jobs=2, vectorized=True, random_state=0)
    with pytest.warns(UserWarning, match="1 of 20 evaluations failed.*crashed"):
        history = optimizer.fit(f).history_
    assert history["status"].tolist() == ["failed"] + ["ok"] * 19


def test_a_hung_call_is_ended_with_what_it_started(tmp_path, sphere):
    """The timeout is shorter than the start of a worker, which must not count."""

    def f(x):
        if (x == X0).all():
            simulator = psutil.Popen([psutil.Process().exe(), "-S", "-c", "import time; time.sleep(600)"])
            (tmp_path / "pid").write_text(str(simulator.pid))
            simulator.wait()
        return sphere(x)

    with pytest.warns(UserWarning, match="1 of 8 evaluations failed.*timed out"):
        history = PGPE(x0=X0, max_evals=8, eval_timeout=0.75, random_state=0).fit(f).history_
    assert history["status"].tolist() == ["failed"] + ["ok"] * 7
    assert ends(int((tmp_path / "pid").read_text()))


def ends(pid):
    for _ in range(300):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_an_exception_that_cannot_be_pickled_still_comes_through():
    class SolverError(Exception):
        def __init__(self, code, text):
            super().__init__(f"{text} ({code})")

    def solve(x):
        raise SolverError(7, "diverged")

    with pytest.raises(RuntimeError, match=r"(?s)SolverError: diverged \(7\).*0\.8.*in solve"):
        PGPE(x0=X0, eval_timeout=60).fit(solve)


def test_an_objective_that_cannot_travel_is_refused_at_once(tmp_path):
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be sent to a worker.*ThreadPoolExecutor"):
        PGPE(x0=X0, n_jobs=2, checkpoint=tmp_path / "run").fit(lambda x: lock.locked())
    assert not list(tmp_path.iterdir())


def test_workers_find_an_environment_that_was_registered_here(assert_same_run):
    import gymnasium

    gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=25)
    try:
        task, settings = Rollout("Short-v0"), {"max_steps": 1000, "batch_size": 8, "random_state": 0}
        assert_same_run(PGPE(**settings, n_jobs=2).fit(task), PGPE(**settings).fit(task))
    finally:
        del gymnasium.registry["Short-v0"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_the_run_and_no_result_is_lost(start_script, tmp_path, how):
    script = start_script("""
        import os, signal, time
        from pgpeopt import PGPE

        def f(x):
            if x[0] == 1:
                print(os.getpid(), flush=True)
                time.sleep(600)
            return x[0]

        signal.signal(signal.SIGINT, signal.default_int_handler)
        optimizer = PGPE(x0=[1.0], batch_size=6, n_jobs=2, checkpoint="run")
        try:
            optimizer.fit(f)
        except KeyboardInterrupt:
            print(optimizer.n_evals_, optimizer.stop_reason_)
    """)
    int(script.stdout.readline())
    while load(tmp_path / "run").n_evals_ < 5:
        time.sleep(0.1)
    children = psutil.Process(script.pid).children()
    script.send_signal(getattr(signal, how))
    out, errors = script.communicate(timeout=60)
    assert how == "SIGKILL" or (out, errors) == ("5 interrupted\n", "")
    assert all(ends(child.pid) for child in children)
    assert load(tmp_path / "run").pending_.tolist() == [[1.0]]


def test_the_standard_process_pool_takes_lambdas_and_reports_that_it_broke(sphere, assert_same_run):
    settings = {"x0": X0, "max_evals": 24, "batch_size": 6, "random_state": 0}
    optimizer = PGPE(**settings, warm_start=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        optimizer.fit(sphere, executor=executor, callback=lambda optimizer: optimizer.n_evals_ == 12)
        with pytest.raises(BrokenExecutor, match="Finished evaluations are kept"):
            optimizer.fit(lambda x: os._exit(1), executor=executor)
    assert_same_run(optimizer.fit(sphere), PGPE(**settings).fit(sphere))
