"""What holds for any space."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

from pgpeopt import PGPE, Array, Categorical, Integer, Real

quick = settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
CHOICES = [None, "sqrt", "", 0.1, 1 / 3, 7, True, (64, 64), (0.1,), {"a": 0.3}]
DISTRIBUTIONS = [
    (stats.norm(3, 1e-3), float),
    (stats.expon(scale=1e4), float),
    (stats.beta(0.5, 0.5), float),
    (stats.loguniform(1e-9, 1e3), float),
    (stats.poisson(4), int),
    (stats.randint(-2, 3), int),
]


class Drawn(NamedTuple):
    """A parameter, with a test of its values that does not rely on the package."""

    dimension: Any
    holds: Any
    #: Values that a condition can name.
    levels: list = []  # noqa: RUF012


@st.composite
def parameters(draw, when):
    kind = draw(
        st.sampled_from(["real", "log", "integer", "choice", "array", *["distribution"] * (not when)])
    )
    if kind in ("real", "log"):
        size = 10.0 ** draw(st.integers(-12, 12))
        low = size * draw(st.sampled_from([0.1, 1 / 3] if kind == "log" else [-1 / 3, 0, 0.1]))
        high = low + size * draw(st.sampled_from([0, 0.7, 1e4]))
        if kind == "real":
            low, high = draw(st.sampled_from([(low, high), (low, high), (-math.inf, high), (low, math.inf)]))
        dimension = Real(low, high, log=kind == "log", when=when)
        return Drawn(dimension, lambda value: type(value) is float and low <= value <= high)
    if kind == "integer":
        low = draw(st.integers(-3, 3))
        high = low + draw(st.sampled_from([0, 1, 2, 5, 10**6]))
        dimension = Integer(low, high, log=low > 0 and draw(st.booleans()), when=when)
        levels = list(range(low, min(high, low + 3) + 1))
        return Drawn(dimension, lambda value: type(value) is int and low <= value <= high, levels)
    if kind == "choice":
        choices = draw(st.lists(st.sampled_from(CHOICES), min_size=1, max_size=4))
        return Drawn(Categorical(choices, when=when), lambda value: id(value) in map(id, choices), choices)
    if kind == "array":
        shape = draw(st.sampled_from([(1,), (3,), (2, 2)]))
        dimension = Array(np.full(shape, 0.1), (0.1, 0.7), when=when)
        return Drawn(
            dimension, lambda value: value.shape == shape and 0.1 <= value.min() <= value.max() <= 0.7
        )
    distribution, number = draw(st.sampled_from(DISTRIBUTIONS))
    low, high = distribution.support()
    return Drawn(distribution, lambda v: type(v) is number and low <= v <= high and math.isfinite(v))


@st.composite
def spaces(draw, conditional=False):
    drawn = (
        {"switch": Drawn(["on", "off"], lambda value: value in ("on", "off"), ["on"])} if conditional else {}
    )
    for number in range(draw(st.integers(1, 4))):
        parents, when = [name for name in drawn if drawn[name].levels], None
        if parents and ((conditional and not number) or draw(st.booleans())):
            parent = draw(st.sampled_from(parents))
            when = {parent: draw(st.lists(st.sampled_from(drawn[parent].levels), min_size=1, max_size=2))}
        drawn[f"p{number}"] = draw(parameters(when))
    return {name: drawn[name] for name in draw(st.permutations(list(drawn)))}


def optimizer_for(space, seed, **more):
    space = {name: drawn.dimension for name, drawn in space.items()}
    return PGPE(space=space, noise=False, random_state=seed, **more)


def assert_inside(params, space):
    for name, drawn in space.items():
        when = getattr(drawn.dimension, "when", None) or {}
        active = all(parent in params and params[parent] in when[parent] for parent in when)
        assert (name in params) == active
        assert not active or drawn.holds(params[name]), (name, params)


def plain(value, convert=float):
    """As a JSON file can hold it, with every float converted."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, convert) for item in value]
    return convert(value) if isinstance(value, float) else value


CHANNELS = {
    "unchanged": lambda batch: batch,
    "json": lambda batch: json.loads(json.dumps(plain(batch))),
    "float32": lambda batch: plain(batch, np.float32),
}
SEEDS = st.integers(0, 2**32)


@quick
@given(spaces(), SEEDS, st.sampled_from(list(CHANNELS)), st.lists(st.integers(1, 8), min_size=4, max_size=4))
def test_candidates_lie_in_the_space_and_come_back(space, seed, channel, sizes):
    optimizer, rng, asked, scores = optimizer_for(space, seed), np.random.default_rng(seed), [], []
    for size in sizes:
        batch = optimizer.ask(size)
        for params in batch:
            assert_inside(params, space)
        asked += batch
        scores += rng.random(len(batch)).tolist()
        optimizer.tell(CHANNELS[channel](batch), scores[len(scores) - len(batch) :])
        assert optimizer.pending_ == []
    assert optimizer.n_evals_ == len(asked) == len(set(map(repr, plain(asked))))
    assert_inside(optimizer.mean_, space)
    assert_inside(optimizer.best_params_, space)
    if channel != "float32":  # Which cannot tell candidates apart that differ in the eighth digit.
        assert plain(optimizer.best_params_) == plain(asked[np.argmax(scores)])


@quick
@given(spaces(), SEEDS)
def test_any_candidate_can_be_told_to_another_optimizer_or_be_its_start(space, seed):
    for params in optimizer_for(space, seed).ask(3):
        told = optimizer_for(space, 0).tell(CHANNELS["json"]([params]), [1.0])
        assert plain(told.best_params_) == plain(params)
        assert plain(optimizer_for(space, 0, x0=params).ask(1)) == plain([params])


@quick
@given(spaces(conditional=True), SEEDS, st.sampled_from([None, math.nan, 0.1, 1, "sqrt", -1e30]))
def test_an_inactive_parameter_never_changes_a_result(space, seed, filler):
    clean, filled, rng = optimizer_for(space, seed), optimizer_for(space, seed), np.random.default_rng(seed)
    earlier = optimizer_for(space, seed + 1).ask(4)
    for round_ in range(4):
        batch = clean.ask(4) if round_ else earlier
        assert not round_ or plain(filled.ask(4)) == plain(batch)
        scores = rng.random(len(batch))
        clean.tell(batch, scores)
        filled.tell([dict.fromkeys(space, filler) | params for params in batch], scores)
    assert plain(filled.best_params_) == plain(clean.best_params_)
    assert filled.pending_ == []


@settings(quick, max_examples=20)
@given(SEEDS, st.integers(1, 4), st.integers(1, 3), st.booleans())
def test_no_infeasible_point_is_asked_for(seed, dim, n_planes, mixed):
    rng = np.random.default_rng(seed)
    inside, normals = rng.integers(-3, 4, dim), rng.normal(size=(n_planes, dim))

    def limits(**params):
        offset = np.array(list(params.values())) - inside
        return [*(normals @ offset - 0.3), offset @ offset - 9]

    space = {f"p{i}": Integer(-5, 5) if mixed and i % 2 == 0 else Real(-5, 5) for i in range(dim)}
    optimizer = PGPE(space=space, constraints=limits, noise=False, random_state=seed)
    for _ in range(5):
        batch = optimizer.ask(int(rng.integers(1, 7)))
        assert all(max(limits(**params)) <= 0 for params in batch)
        # The scores pull across the first plane.
        optimizer.tell(batch, [limits(**params)[0] for params in batch])
    assert max(limits(**optimizer.best_params_)) <= 0
