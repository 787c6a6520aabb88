"""What is read from a function's signature. Annotations are strings here, which is the harder case."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pytest
from scipy import stats

from pgpeopt import PGPE, Array, Integer, Real

if TYPE_CHECKING:
    from numpy.typing import NDArray

CALLS = []


def note(**arguments):
    CALLS.append(arguments)
    return float(np.sin(len(repr(sorted(arguments.items())))))


def calls(function, **settings):
    """The arguments of each call, as the function noted them."""
    CALLS.clear()
    PGPE(**{"max_evals": 40, "noise": False, "surrogate": False, "random_state": 0, **settings}).fit(function)
    return list(CALLS)


def values(seen, name):
    return {arguments[name] for arguments in seen}


def test_float_defaults_are_reals_that_start_there():
    seen = calls(lambda a=0.5, *, b=-3.0: note(a=a, b=b))
    assert seen[0] == {"a": 0.5, "b": -3.0}
    assert len(values(seen, "a")) > 20 < len(values(seen, "b"))


def test_bare_parameters_are_reals_that_start_at_zero():
    seen = calls(lambda a, b: note(a=a, b=b))
    assert repr(seen[0]) == "{'a': 0.0, 'b': 0.0}"
    assert len(values(seen, "b")) > 20


def annotated(
    real: float = 2,
    whole: int = 3,
    flag: bool = True,
    loss: Literal["l1", "l2", None] = "l2",
    rate: Annotated[float, Real(1e-4, 1, log=True)] = 0.01,
    depth: Annotated[int, "a note", Integer(1, 3)] = 2,
    share: Annotated[float, stats.uniform(0, 1)] = 0.25,
):
    return note(**locals())


def test_annotations_give_the_kind_and_defaults_the_start():
    seen = calls(annotated, sigma_init=3.0, batch_size=40)
    assert list(seen[0].values()) == [2.0, 3, True, "l2", 0.01, 2, 0.25]
    assert {tuple(map(type, [a["real"], a["whole"], a["flag"]])) for a in seen} == {(float, int, bool)}
    assert values(seen, "flag") == {False, True}
    assert values(seen, "loss") == {"l1", "l2", None}
    assert values(seen, "depth") == {1, 2, 3}
    assert len(values(seen, "whole")) > 2
    assert all(1e-4 <= a["rate"] <= 1 and 0 <= a["share"] <= 1 for a in seen)


def test_an_annotation_takes_what_a_space_takes():
    def listed(width: Annotated[int, [8, 16, 32]] = 8, depth: Annotated[int, range(1, 4)] = 1):
        return note(width=width, depth=depth)

    def unclear(share: Annotated[float, (0, 1)] = 0.5):
        return share

    seen = calls(listed)
    assert (values(seen, "width"), values(seen, "depth")) == ({8, 16, 32}, {1, 2, 3})
    with pytest.raises(ValueError, match=r"Say Real\(0, 1\)"):
        calls(unclear)


def test_a_partial_inside_a_decorator_keeps_what_it_bound():
    inner = functools.partial(lambda a=1.0, b=1.0, c=1.0: note(a=a, b=b, c=c), b=2.0)
    decorated = functools.wraps(inner)(lambda **params: inner(**params))
    seen = calls(functools.partial(decorated, c=3.0))
    assert (values(seen, "b"), values(seen, "c")) == ({2.0}, {3.0})
    assert len(values(seen, "a")) > 20


def test_a_dict_x0_picks_the_parameters_and_annotations_still_hold():
    seen = calls(annotated, x0={"depth": 3, "loss": "l1", "real": 7}, sigma_init=3.0, batch_size=40)
    assert list(seen[0].values()) == [7.0, 3, True, "l1", 0.01, 3, 0.25]
    assert values(seen, "depth") == {1, 2, 3}
    assert values(seen, "rate") == {0.01}


def test_annotations_need_no_default_and_may_be_objects():
    def function(n):
        return note(n=n)

    function.__annotations__ = {"n": Annotated[int, Integer(4, 6)]}
    assert values(calls(function), "n") == {4, 5, 6}


def test_one_pair_of_bounds_holds_for_reals_and_integers():
    def function(a: float, n: int):
        return note(a=a, n=n)

    seen = calls(function, bounds=(0.5, 3.5), sigma_init=5.0, batch_size=40)
    assert values(seen, "n") == {1, 2, 3}
    assert 0.5 <= min(values(seen, "a")) < max(values(seen, "a")) <= 3.5


ONES = np.ones((2, 2))


def typed(x: NDArray[np.float64] = ONES):
    return note(x=x)


def with_range(x: Annotated[np.ndarray, Array(ONES, (1, 2))]):
    return note(x=x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x=ONES: note(x=x),
        lambda x=((1.0, 1.0), (1.0, 1.0)): note(x=x),
        lambda *, x=ONES: note(x=x),
        lambda label="a", x=ONES, verbose=0: note(x=x),
        functools.partial(lambda data, x=ONES: note(x=x), data=3),
        typed,
        with_range,
    ],
)
def test_an_array_default_on_the_only_parameter_is_a_vector(function):
    first, *_, last = (arguments["x"] for arguments in calls(function, max_evals=5))
    assert np.array_equal(first, ONES)
    assert last.shape == (2, 2)
    assert not np.array_equal(last, ONES)


def test_what_is_left_alone():
    def function(data, a=1.0, cv=5, tol=0.1, random_state=7, verbose=0.0, n_jobs: int = 2, w=None, name="x"):
        return note(a=a, rest=(data, cv, tol, random_state, verbose, n_jobs, w, name))

    seen = calls(functools.partial(function, "data", cv=3, tol=0.2))
    assert values(seen, "rest") == {("data", 3, 0.2, 7, 0.0, 2, None, "x")}
    assert len(values(seen, "a")) > 20


class Model:
    def __call__(self, n: Annotated[int, Integer(1, 2)]):
        return note(n=n)

    def method(self, n: Annotated[int, Integer(1, 2)]):
        return note(n=n)


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize("function", [Model(), Model().method, decorated(Model().method)])
def test_objects_methods_and_decorated_functions(function):
    assert values(calls(function), "n") == {1, 2}


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (lambda a=0.0, seed=None: note(a=a, seed=seed), {}),
        (lambda x, seed: note(a=x[0], seed=seed), {"x0": [0.0]}),
        (lambda a, seed: note(a=a, seed=seed), {"space": {"a": Real(None, None)}}),
    ],
)
def test_seed_is_an_int_that_mirrored_candidates_share(function, settings):
    seen = calls(function, noise="auto", max_evals=200, **settings)
    assert {type(seed) for seed in values(seen, "seed")} == {int}
    assert len(values(seen, "seed")) > 3
    plus = next(arguments for arguments in seen if arguments["a"] > 0)
    assert {"a": -plus["a"], "seed": plus["seed"]} in seen


def optional(rate: float | None = None): ...


def text(a=1.0, name: str = "x"): ...


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        (lambda x: 0, "`x`"),
        (lambda a=1.0, cv=5: 0, "`cv=5`"),
        (lambda kp=1: 0, "`kp=1`"),
        (lambda a=1.0, X=ONES: 0, "`X=array"),
        (lambda a, b=1.0: 0, "`a`"),
        (lambda a=1.0, flag=True: 0, "`flag=True`"),
        (lambda layers=(64, 64): 0, "`layers="),
        (lambda a, b, /: 0, "`a`"),
        (optional, "`rate=None`"),
        (text, "`name='x'`"),
        (lambda: 0, "nothing to tune"),
        (lambda *args, **params: 0, "nothing to tune"),
        (max, "nothing to tune"),
    ],
)
def test_anything_else_is_an_error_that_shows_the_ways(function, shown):
    with pytest.raises(ValueError, match=rf"(?s){shown}.*x0=.*depth: int.*space=.*functools.partial"):
        PGPE().fit(function)


def test_an_annotation_that_cannot_be_read_is_named():
    def function(a: NDArray): ...

    with pytest.raises(ValueError, match=r"`a`.*NDArray"):
        PGPE().fit(function)
