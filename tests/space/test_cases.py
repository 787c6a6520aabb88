"""Bounds, starts and spaces, as users write them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import Bounds

from pgpeopt import PGPE, Array, Categorical, Integer, Real

INF = np.inf


def minimize(objective, **settings):
    return PGPE(**{"direction": "minimize", "random_state": 0, **settings}).fit(objective)


def sphere(x):
    return float(np.sum(np.square(x)))


def never(*args, **params):
    pytest.fail("The objective was called.")


def drawn(space, n=200, **settings):
    return PGPE(space=space, random_state=0, surrogate=False, **settings).ask(n)


@pytest.mark.parametrize(
    ("bounds", "low", "high"),
    [
        ((0, 1), [0, 0], [1, 1]),
        ((0, None), [0, 0], [INF, INF]),
        ((-INF, 1), [-INF, -INF], [1, 1]),
        ([(0, 1), (None, 2)], [0, -INF], [1, 2]),
        (np.array([[0, 1], [-3, 2]]), [0, -3], [1, 2]),
        ([(0.5, 0.5), (0, 1)], [0.5, 0], [0.5, 1]),
        (Bounds(0, 1), [0, 0], [1, 1]),
        (Bounds([0, -3], [1, INF]), [0, -3], [1, INF]),
        (Bounds([None, 0], [1, None]), [-INF, 0], [1, INF]),
    ],
)
def test_forms_of_bounds(bounds, low, high):
    candidates = PGPE(20.0, x0=[0.5, 0.5], bounds=bounds, surrogate=False, random_state=0).ask(100)
    assert ((candidates >= low) & (candidates <= high)).all()
    assert_array_equal(candidates.min(axis=0) < -4, np.isinf(low))
    assert_array_equal(candidates.max(axis=0) > 4, np.isinf(high))


@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (2, 1, 2)])
def test_the_objective_gets_the_shape_of_x0(shape):
    shapes = set()
    best = minimize(
        lambda x: shapes.add(np.shape(x)) or sphere(x), x0=np.ones(shape), bounds=(0, 2), max_evals=9
    )
    assert shapes == {shape} == {np.shape(best.best_params_)}


@pytest.mark.parametrize("centre", [[2.0, 0.3, 0.6], [2.0, -1.0, 5.0]], ids=["bound", "corner"])
def test_an_optimum_on_a_bound_is_found_exactly(centre):
    seen, expected = [], np.clip(centre, 0, 1)
    best = minimize(lambda x: seen.append(x) or sphere(x - centre), bounds=[(0, 1)] * 3)
    assert 0 <= np.min(seen) <= np.max(seen) <= 1
    assert best.best_score_ - sphere(expected - centre) < 1e-8
    on_bound = expected != centre
    assert_allclose(best.best_params_[on_bound], expected[on_bound], atol=1e-8, rtol=0)


def test_x0_on_a_bound():
    best = minimize(lambda x: sphere(x - 0.3), x0=[0.0, 1.0], bounds=(0, 1), target=1e-9)
    assert best.history_["score"][0] == sphere(np.array([0.0, 1.0]) - 0.3)
    assert best.stop_reason_ == "target"


@pytest.mark.parametrize(
    "pair", [(5, None), (100, 200), (None, -5), (0, None), (-1e300, 1e300), (1e-30, 2e-30)]
)
def test_without_x0_the_start_is_inside(pair):
    low, high = -INF if pair[0] is None else pair[0], pair[1] or INF
    assert low < PGPE(bounds=[pair]).ask(1).item() < high
    seen = []
    minimize(lambda a, b: seen.extend([a, b]) or 0.0, bounds=pair, max_evals=1)
    assert low < min(seen) <= max(seen) < high


def test_bounds_in_3000_dimensions_need_no_rejection():
    # From a corner, one draw in 2**3000 lies inside: a loop that rejected would never end.
    optimizer = PGPE(1.0, x0=np.zeros(3000), bounds=(0, 1), random_state=0)
    for _ in range(3):
        candidates = optimizer.ask(30)
        optimizer.tell(candidates, candidates.sum(axis=1))
        assert len(np.unique(candidates, axis=0)) == 30
        assert 0 <= candidates.min() < candidates.max() <= 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x0": [0.5, 7.0], "bounds": (0, 1)}, r"x0\[1\] = 7.0 is outside"),
        ({"x0": [0.0, np.nan]}, r"x0\[1\] = nan"),
        ({"x0": []}, "x0 is empty"),
        ({"x0": [1j]}, "x0 must be an array of real numbers"),
        ({"x0": [[1.0], [1.0, 2.0]]}, "x0 must be an array of real numbers"),
        ({"bounds": [(0, 1), (3, 2)]}, r"x\[1\].*low is 3"),
        ({"bounds": [(0, np.nan)]}, r"x\[0\]"),
        ({"bounds": ([0, 0], [1, 1])}, "Bounds"),
        ({"bounds": [(0, 1, 2)]}, "bounds must be"),
        ({"x0": [0.0] * 3, "bounds": [(0, 1)] * 2}, "2 pairs"),
        ({"x0": [0.0], "sigma_init": 0}, "sigma_init"),
        ({"x0": [0.0] * 3, "sigma_init": [1, 2]}, "sigma_init"),
        ({"x0": [0.0], "max_evals": 0}, "max_evals"),
        ({"x0": {"loss": "l1"}}, "'loss'.*choices in space"),
        ({"x0": {"flag": True}}, "'flag'.*choices in space"),
        ({"space": {}}, "space must be a dict"),
        ({"space": [Real(0, 1)]}, "space must be a dict"),
        ({"space": {"rate": (0, 1)}}, r"Real\(0, 1\).*\[0, 1\]"),
        ({"space": {"rate": 3}}, r"rate.*\[3\]"),
        ({"space": {"rate": Real(2, 1)}}, "bounds of rate"),
        ({"space": {"rate": Real("0", 1)}}, "ends of rate"),
        ({"space": {"rate": Real(-1, 1, log=True)}}, "rate has a log scale"),
        ({"space": {"depth": Integer(0, 9, log=True)}}, "depth has a log scale"),
        ({"space": {"depth": Integer(0.5, 9)}}, "depth must be whole"),
        ({"space": {"depth": Integer(0, 2**60)}}, r"depth.*2\*\*53"),
        ({"space": {"depth": range(0, 10**12, 2)}}, "depth has over"),
        ({"space": {"loss": []}}, "loss has no choices"),
        ({"space": {"loss": range(0)}}, "loss has no choices"),
        ({"space": {"loss": {"l1", "l2"}}}, "loss must be a list"),
        ({"space": {"loss": Categorical("l1")}}, "loss must be a list"),
        ({"space": {"rate": stats.loguniform}}, "rate.*frozen"),
        ({"space": {"rate": stats.norm(0, -1)}}, "distribution of rate"),
        ({"space": {"rate": stats.norm([0, 1])}}, "rate.*one number"),
        ({"space": {"rate": Real(0, 1)}, "x0": {"rate": 2}}, "rate = 2.0 is outside"),
        ({"space": {"rate": Real(0, 1)}, "x0": {"rat": 0}}, "'rat'"),
        ({"space": {"rate": Real(0, 1)}, "x0": [0.5]}, "x0 must be a dict"),
        ({"space": {"rate": Real(0, 1)}, "bounds": (0, 1)}, "leave bounds out"),
        ({"space": {"rate": Real(0, 1)}, "sigma_init": {"rat": 1}}, "'rat'"),
        ({"space": {"loss": ["l1"]}, "x0": {"loss": "l3"}}, "'l3' is not among the choices for loss"),
        ({"space": {"a": Real(0, 1, when="k")}}, "when= of a must be a dict"),
        ({"space": {"a": Real(0, 1, when={"k": [1]})}}, "when= of a names 'k'"),
        ({"space": {"a": Real(0, 1, when={"k": [1]}), "k": Real(0, 1)}}, "when= of a names 'k'"),
        ({"space": {"a": Real(0, 1, when={"k": []}), "k": [1, 2]}}, "never active"),
        ({"space": {"a": Real(0, 1, when={"k": [3]}), "k": [1, 2]}}, "3 is not among the choices for k"),
        ({"space": {"a": Real(0, 1, when={"k": [3]}), "k": Integer(1, 2)}}, "k = 3.0 is outside"),
        ({"space": {"a": Integer(10, 100, 10)}}, "third argument for a is log"),
        ({"space": {"a": Real(0.1, 1, "uniform")}}, "third argument for a is log"),
        ({"bounds": [[-5, -5], [5, 5]]}, r"Bounds\(lows, highs\)"),
        ({"x0": [0.0, 0.0], "bounds": np.array([[-5, -5], [5, 5]])}, r"Bounds\(lows, highs\)"),
        ({"bounds": {"a": (0, 1)}}, "by name as space="),
        ({"space": {"a": Integer(0, 1, when={"b": 1}), "b": Integer(0, 1, when={"a": 1})}}, "circle"),
    ],
)
def test_bad_input_is_named_before_any_evaluation(settings, message):
    with pytest.raises(ValueError, match=message):
        minimize(never, **settings)


def test_integers_do_not_freeze_off_the_optimum():
    space = {f"n{i}": Integer(-10, 10) for i in range(10)} | {f"x{i}": Real(-10, 10) for i in range(10)}
    centre = {name: i % 10 - 4 for i, name in enumerate(space)}

    def objective(**params):
        return sum((params[name] - centre[name]) ** 2 for name in space)

    best = minimize(objective, space=space, max_evals=6000, target=1e-3)
    assert best.stop_reason_ == "target"


def test_an_array_of_times_stays_times():
    days = np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]")
    best = minimize(lambda day: float(day != days[1]), space={"day": days}).best_params_["day"]
    assert (type(best), best) == (np.datetime64, days[1])


def test_a_small_space_is_exhausted_without_repeats():
    space = {name: Integer(0, 3) for name in "abc"}
    best = minimize(lambda a, b, c: (a - 1) ** 2 + abs(b - 3) + c, space=space, max_evals=1000)
    table = pd.DataFrame(best.history_)
    searched = table[table.purpose != "repeat"]
    assert best.stop_reason_ == "exhausted"
    assert len(searched) == len(searched.drop_duplicates(["param_a", "param_b", "param_c"])) == 64
    assert len(table) <= 72
    assert best.best_params_ == {"a": 1, "b": 3, "c": 0}


@pytest.mark.parametrize(
    "choices",
    [
        [None, "sqrt", 0.5, (64, 64), True],
        [0, False, 0.0, "0"],
        [np.zeros(2), np.ones(2), print, {0: 1}, np.nan],
    ],
)
def test_the_objective_gets_the_very_choices(choices):
    seen = []
    best = minimize(lambda c: seen.append(c) or float(c is not choices[3]), space={"c": choices}, noise=False)
    assert sorted(map(id, seen)) == sorted(map(id, choices))
    assert best.best_params_["c"] is choices[3]
    assert list(map(id, best.history_["param_c"])) == list(map(id, seen))


@pytest.mark.parametrize(
    "choices",
    [[2**24, 2**24 + 1], [1e-50, 1e-60, 1e300], [{0: 1}, {0: 2}], [(1, 2), (2, 1)], [1, 1, 2]],
)
def test_close_choices_stay_apart_through_json(choices):
    optimizer = PGPE(space={"c": choices}, noise=False, random_state=0)
    asked = optimizer.ask(5)
    told = json.loads(json.dumps(asked))
    optimizer.tell(told, range(len(told)))
    assert optimizer.pending_ == []
    assert repr(list(optimizer.history_["param_c"])) == repr([params["c"] for params in asked])


def test_values_are_plain_python():
    space = {
        "real": Real(np.float32(0), 1),
        "integer": Integer(np.int64(1), 1e3, log=True),
        "listed": np.array([1, 2, 4]),
        "span": range(10**12),
        "normal": stats.norm(),
        "count": stats.poisson(3),
        "array": Array(np.zeros((2, 2)), (0, 1)),
    }
    best = minimize(lambda **params: params["real"], space=space, max_evals=5).best_params_
    assert list(map(type, best.values())) == [float, int, int, int, float, int, np.ndarray]


@pytest.mark.parametrize(
    ("dimension", "median", "low", "high"),
    [
        (Real(1e-6, 1, log=True), (1e-4, 1e-2), 1e-6, 1),
        (Integer(1, 10**6, log=True), (100, 10**4), 1, 10**6),
        (stats.loguniform(1e-6, 1), (1e-4, 1e-2), 1e-6, 1),
        (stats.loguniform(1e-6, 1, loc=5), (5.0001, 5.01), 5, 6),
        (stats.uniform(10, 2), (10.7, 11.3), 10, 12),
        (stats.randint(0, 1000), (350, 650), 0, 999),
        (stats.expon(scale=100), (40, 110), 0, INF),
        (stats.norm(50, 0.1), (49.9, 50.1), 49, 51),
        (stats.geom(0.001), (400, 1100), 1, INF),
    ],
)
def test_first_candidates_follow_the_scale(dimension, median, low, high):
    values = [params["a"] for params in drawn({"a": dimension, "other": Real(0, 1)})]
    assert median[0] < np.median(values) < median[1]
    assert low <= min(values) < max(values) <= high


@pytest.mark.parametrize(
    ("dimension", "values"),
    [
        (Integer(1, 3), {1, 2, 3}),
        (Integer(1, 3, log=True), {1, 2, 3}),
        (stats.randint(1, 3), {1, 2}),
        (stats.bernoulli(0.3), {0, 1}),
        (range(0, 9, 4), {0, 4, 8}),
        (stats.rv_discrete(values=([1, 1.5, 7, 9], [0.2, 0.3, 0.5, 0])), {1, 1.5, 7}),
        (stats.rv_discrete(values=([1, 10], [0.5, 0.5]))(loc=2), {3, 12}),
        (Real(2, 2), {2.0}),
    ],
)
def test_every_value_and_no_other_is_asked_for(dimension, values):
    assert sorted(params["a"] for params in drawn({"a": dimension}, 9, noise=False)) == sorted(values)


def test_the_start_is_asked_for_first_and_exactly():
    space = {"rate": Real(1e-5, 1, log=True), "loss": ["l1", "l2"], "size": stats.expon(), "n": Integer(1, 9)}
    x0 = {"rate": 0.003, "loss": "l2", "size": 0.7, "n": 8}
    assert drawn(space, 1, x0=x0) == [x0]


def test_sigma_init_is_in_own_units_and_decades():
    space = {"rate": Real(1e-9, 1e9, log=True), "size": Real(-1e4, 1e4)}
    optimizer = PGPE({"rate": 0.5, "size": 30}, space=space)
    optimizer.ask(1)
    assert optimizer.sigma_ == pytest.approx({"rate": 0.5, "size": 30})


NESTED = {
    "coef": Real(0, 1, when={"degree": [3, 4]}),
    "degree": Integer(2, 4, when={"kernel": "poly"}),
    "shape": Categorical(["p", "q"], when={"kernel": ["rbf", "poly"], "layers": (8, 8)}),
    "kernel": ["linear", "rbf", "poly"],
    "layers": [(8,), (8, 8)],
}


def test_inactive_parameters_are_left_out():
    candidates = drawn(NESTED)
    assert {name for params in candidates for name in params} == NESTED.keys()
    for params in candidates:
        assert ("degree" in params) == (params["kernel"] == "poly")
        assert ("coef" in params) == (params.get("degree") in (3, 4))
        assert ("shape" in params) == (params["kernel"] != "linear" and params["layers"] == (8, 8))


def test_a_table_of_earlier_experiments_can_be_told():
    first = minimize(lambda **params: len(params), space=NESTED, max_evals=30, noise=False)
    table = pd.DataFrame(first.history_)
    rows = table.filter(like="param_").rename(columns=lambda name: name[6:]).to_dict("records")
    second = PGPE(space=NESTED, direction="minimize", noise=False).tell(rows, table.score)
    assert second.best_score_ == first.best_score_
    assert pd.DataFrame(second.history_).filter(like="param_").equals(table.filter(like="param_"))


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ({"layers": (8,)}, "lacks 'kernel'"),
        ({"kernel": "poly", "layers": (8,)}, "lacks 'degree'"),
        ({"kernel": "poly", "layers": (8,), "degree": 2.5}, "whole number"),
        ({"kernel": "poly", "layers": (8,), "degree": 9}, "outside"),
        ({"kernel": "sigmoid", "layers": (8,)}, "not among the choices for kernel"),
        ({"kernel": "linear", "layers": (8,), "C": 1}, "'C'"),
    ],
)
def test_a_told_candidate_must_lie_in_the_space(candidate, message):
    optimizer = PGPE(space=NESTED)
    with pytest.raises(ValueError, match=message):
        optimizer.tell([candidate], [1.0])
    assert optimizer.n_evals_ == 0
