"""A real Dask scheduler on loopback, with workers that are processes of their own."""

import contextlib
import os
import time

import joblib
import numpy as np
import pytest

from pgpeopt import PGPE

distributed = pytest.importorskip("distributed")
X0 = np.array([0.8, -0.6, 0.4])


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, silence_logs=50, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_joblibs_dask_backend_is_honoured(client):
    with joblib.parallel_config(backend="dask"):
        optimizer = PGPE(x0=X0, max_evals=12, noise=False).fit(lambda x: os.getpid())
    assert set(optimizer.history_["score"]) == set(client.run(os.getpid).values())


def test_errors_come_back_and_nothing_is_left_behind(client):
    with pytest.raises(ZeroDivisionError, match="raised this for"):
        PGPE(x0=X0).fit(lambda x: 1 / 0, executor=client)
    with pytest.raises(ValueError, match="eval_timeout"):
        PGPE(x0=X0, eval_timeout=1).fit(sum, executor=client)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any("pgpeopt" in name for names in plugins.values() for name in names)


def test_a_worker_that_dies_and_one_that_joins_change_nothing(client, sphere, assert_same_run, tmp_path):
    def f(x):
        (tmp_path / str(os.getpid())).touch()
        with contextlib.suppress(FileNotFoundError):
            (tmp_path / "poison").rename(tmp_path / "taken")
            os._exit(1)
        time.sleep(0.01)
        return sphere(x)

    def meddle(optimizer):
        if optimizer.n_iter_ == 2:
            (tmp_path / "poison").touch()
        if optimizer.n_iter_ == 4:
            client.cluster.scale(3)
            client.wait_for_workers(3)

    settings = {"x0": X0, "max_evals": 80, "batch_size": 8, "random_state": 0}
    assert_same_run(PGPE(**settings).fit(f, executor=client, callback=meddle), PGPE(**settings).fit(sphere))
    assert (tmp_path / "taken").exists()
    assert len(list(tmp_path.glob("[0-9]*"))) >= 3
    assert PGPE(**settings, asynchronous=True).fit(sphere, executor=client).n_evals_ == 80
