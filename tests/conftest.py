"""The optimizers that every shared test runs on, and a few tools. A new optimizer is listed here."""

import functools
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest

from pgpeopt import PGPE, SPSA, ClassicPGPE, EvolutionStrategy, Optimizer, Search


class Climb(Search):
    """A (1 + n) hill climber, as a user would write it."""

    batch_size = 4

    def __init__(self, task, sigma):
        super().__init__(task)
        self.mean, self.sigma, self.best = task.domain.start.copy(), sigma, np.inf

    def propose(self, n):
        return self.task.rng.normal(self.mean, self.sigma, (n, len(self.mean))), np.zeros(n, dtype=int)

    def learn(self, told):
        for point, loss in zip(told.points, told.losses, strict=True):
            self.sigma = self.sigma * (1.3 if loss < self.best else 0.93)
            if loss < self.best:
                self.mean, self.best = point, loss


@dataclass(eq=False, repr=False, kw_only=True)
class HillClimber(Optimizer):
    sigma_init: float | None = None

    def make_search(self, task):
        return Climb(task, task.read_scale("sigma_init", self.sigma_init))


OPTIMIZERS = {
    "PGPE": PGPE,
    "plain": functools.partial(PGPE, surrogate=False),
    "ClassicPGPE": ClassicPGPE,
    "SPSA": SPSA,
    "EvolutionStrategy": EvolutionStrategy,
    "user": HillClimber,
}


def _seeded(request):
    return functools.partial(OPTIMIZERS[request.param], random_state=0)


@pytest.fixture(params=OPTIMIZERS, scope="session")
def make(request):
    """Makes each optimizer in turn, with a fixed seed."""
    return _seeded(request)


@pytest.fixture(params=["PGPE", "plain"], scope="session")
def make_pgpe(request):
    """For the promises of precision, which the published comparison rules do not make."""
    return _seeded(request)


@pytest.fixture(scope="session")
def hill_climber():
    return HillClimber


@pytest.fixture(scope="session")
def sphere():
    """To be maximised. A lambda travels to workers by value, so they need not import the tests."""
    return lambda x: -float(np.sum(x * x))


@pytest.fixture(scope="session")
def assert_same_run():
    def check(one, other):
        np.testing.assert_equal(one.history_, other.history_)
        for name in (
            "best_params_",
            "best_score_",
            "best_score_se_",
            "mean_",
            "sigma_",
            "n_iter_",
            "stop_reason_",
        ):
            np.testing.assert_equal(getattr(one, name), getattr(other, name), err_msg=name)

    return check


@pytest.fixture
def start_script(tmp_path):
    """Starts Python code in ``tmp_path``, with its output piped. It is ended after the test."""
    processes = []

    def start(code):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        pipe = subprocess.PIPE
        processes.append(subprocess.Popen(command, cwd=tmp_path, stdout=pipe, stderr=pipe, text=True))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
