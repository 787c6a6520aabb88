"""A run that goes on neither loses results, nor mixes them up, nor goes round for ever."""

import enum
import functools
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from pgpeopt import PGPE, Real

SPACE = {"a": Real(0, 1)}
Kind = enum.Enum("Kind", "ONE TWO")


def test_a_loop_that_rounds_without_naming_the_originals_is_told_the_way_out():
    optimizer = PGPE(space=SPACE, max_evals=10, random_state=0)

    def loop():
        for _ in range(300):
            batch = [{"a": round(each["a"], 3)} for each in optimizer.ask()]
            optimizer.tell(batch, [each["a"] for each in batch])

    with pytest.raises(ValueError, match="asked=batch"):
        loop()
    assert optimizer.n_evals_ + len(optimizer.pending_) == 10
    assert len(optimizer.discard(optimizer.pending_).ask()) > 0


def test_a_loop_may_idle_while_its_last_candidates_are_out():
    optimizer = PGPE(space=SPACE, max_evals=4, random_state=0)
    optimizer.tell([{"a": 0.1}, {"a": 0.2}], [1.0, 2.0])
    out = optimizer.ask(2)
    optimizer.tell(optimizer.ask(), [])
    assert optimizer.tell(out, [3.0, 4.0]).stop_reason_ == "max_evals"


@pytest.mark.parametrize("checkpoint", [False, True])
def test_fit_keeps_experiments_that_were_told_before_it(checkpoint, tmp_path):
    optimizer = PGPE(space=SPACE, max_evals=8, checkpoint=tmp_path / "run" if checkpoint else None)
    optimizer.tell([{"a": 0.123}], [1.0]).fit(lambda a: float(a == 0.123))
    assert (optimizer.best_params_, optimizer.n_evals_) == ({"a": 0.123}, 8)
    assert optimizer.set_params(checkpoint=None).fit(lambda a: 0.0).best_score_ == 0.0


def test_failures_of_an_earlier_run_are_named_as_such():
    optimizer = PGPE(space=SPACE, max_evals=4, warm_start=True)
    with pytest.raises(ValueError, match=r"in all\. The first"):
        optimizer.fit(lambda a: np.nan)
    with pytest.raises(ValueError, match="warm_start=False"):
        optimizer.fit(lambda a: a)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [SVC(C=1), SVC(C=2)],
        lambda: list(Kind),
        lambda: [Path("a"), Path("b")],
        lambda: [functools.partial(max, 1), functools.partial(max, 2)],
    ],
)
def test_choices_that_are_objects_may_not_change_places(make, tmp_path):
    def fit(choices, n):
        space = {"m": choices, **SPACE}
        return PGPE(space=space, max_evals=n, checkpoint=tmp_path / "run", warm_start=True).fit(
            lambda m, a: a
        )

    fit(make(), 3)
    with pytest.raises(ValueError, match="choices of m changed"):
        fit(make()[::-1], 4)
    assert fit(make(), 4).n_evals_ == 4
