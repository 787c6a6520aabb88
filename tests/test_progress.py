import io
import itertools
import re
import sys
import time
import types

import pytest

from pgpeopt import PGPE


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def second_per_call(monkeypatch):
    """An objective that takes one second of a clock which otherwise stands still."""
    now, calls = [0.0], itertools.count(1)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])

    def objective(x):
        now[0] += 1
        return float(next(calls))

    return objective


def frames(objective, monkeypatch, stream=Terminal, name="stderr", **settings):
    monkeypatch.setattr(sys, name, output := stream())
    PGPE(x0=[0.0], noise=False, batch_size=1, **settings).fit(objective)
    return [frame.strip() for frame in output.getvalue().split("\r") if frame.strip()]


@pytest.mark.parametrize("limits", [{"max_evals": 10}, {"max_time": 10}, {"max_time": 10, "max_evals": 99}])
def test_the_time_left_is_that_of_the_nearest_limit(limits, second_per_call, monkeypatch):
    shown = frames(second_per_call, monkeypatch, **limits)
    assert any(re.fullmatch(r"40%.* 00:06 left, 4 evals, best=4", frame) for frame in shown)
    assert re.fullmatch(r"100%.*stopped: max_\w+, 10 evals, best=10", shown[-1])


def test_without_a_budget_the_time_left_is_an_upper_bound(second_per_call, monkeypatch):
    assert "at most" in frames(second_per_call, monkeypatch, target=5)[0]


def test_scores_are_in_the_users_sign(second_per_call, monkeypatch):
    assert frames(second_per_call, monkeypatch, max_evals=4, direction="minimize")[-1].endswith("best=1")


@pytest.mark.parametrize(
    ("stream", "verbose", "seconds", "visible"),
    [
        (Terminal, "auto", 1, False),
        (Terminal, "auto", 3, True),
        (Terminal, False, 3, False),
        (io.StringIO, "auto", 3, False),
        (io.StringIO, True, 1, True),
    ],
)
def test_when_there_is_a_bar(stream, verbose, seconds, visible, second_per_call, monkeypatch):
    assert bool(frames(second_per_call, monkeypatch, stream, max_evals=seconds, verbose=verbose)) == visible


@pytest.mark.parametrize(("shell", "visible"), [(types.SimpleNamespace(kernel=1), True), (None, False)])
def test_a_notebook_gets_the_bar_on_standard_output(shell, visible, second_per_call, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    assert bool(frames(second_per_call, monkeypatch, io.StringIO, "stdout", max_evals=3)) == visible
