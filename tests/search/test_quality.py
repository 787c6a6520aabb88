"""The search finds optima of many kinds. The budgets are generous, so that they catch only breakage."""

import warnings

import numpy as np
import pytest
from scipy.optimize import rosen
from scipy.stats import ortho_group

from pgpeopt import PGPE, Categorical, Integer, Real

ROTATION = ortho_group.rvs(6, random_state=0)


def sphere(x):
    return float(((x - 0.3) ** 2).sum())


def ellipsoid(x):
    return float(np.logspace(0, 6, 6) @ (ROTATION @ (x - 0.3)) ** 2)


def rippled(x):
    """A bowl whose slope says nothing."""
    return ellipsoid(x) * (1 + 0.05 * np.sin(1e9 * x.sum()))


def ridge(x):
    return float(np.abs(ROTATION @ (x - 0.3)).sum())


def rastrigin(x):
    return float((x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum())


def minimize(objective, x0, sigma=1.0, **options):
    options.setdefault("random_state", 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return PGPE(sigma, x0=x0, direction="minimize", **options).fit(objective)


@pytest.mark.parametrize(
    ("objective", "budget", "plain_budget"),
    [
        (sphere, 90, 1500),
        (ellipsoid, 250, 4500),
        (rosen, 700, 5000),
        (rippled, 1200, 4500),
        (ridge, 2500, 5000),
    ],
)
def test_reaches_the_optimum(objective, budget, plain_budget):
    for surrogate, max_evals in (("auto", budget), (False, plain_budget)):
        found = minimize(objective, np.zeros(6), surrogate=surrogate, max_evals=max_evals, target=1e-8)
        assert found.stop_reason_ == "target"


def test_the_surrogate_saves_evaluations_where_slopes_are_useless():
    counts = [
        minimize(rippled, np.zeros(6), surrogate=s, max_evals=6000, target=1e-8).n_evals_
        for s in (True, False)
    ]
    assert 2 * counts[0] < counts[1]


@pytest.mark.parametrize("surrogate", ["auto", False])
@pytest.mark.parametrize("dim", [1, 2, 5])
@pytest.mark.parametrize("sigma", [1e-4, 1.0, 1e4])
def test_converges_by_itself_from_any_sigma(surrogate, dim, sigma):
    found = minimize(sphere, np.full(dim, 5.0), sigma, surrogate=surrogate)
    assert found.stop_reason_ == "converged"
    np.testing.assert_allclose(found.best_params_, 0.3, atol=1e-6)


@pytest.mark.parametrize("dim", [1, 4, 40])
def test_a_start_about_which_the_score_is_even_is_left(dim):
    found = minimize(
        lambda X: ((X * X - 1) ** 2).sum(axis=1), np.zeros(dim), surrogate=False, vectorized=True
    )
    assert found.best_score_ < 1e-10


def test_a_distant_optimum_is_not_taken_for_a_runaway():
    assert minimize(lambda x: sphere(x / 1e11), np.zeros(2), max_evals=1500).best_score_ < 1e-10


def test_does_not_stop_at_the_nearest_ripple():
    assert minimize(rastrigin, np.full(3, 4.0), 3.0).best_score_ < 10


def test_restarts_find_the_global_optimum_with_growing_populations():
    found = minimize(rastrigin, np.full(3, 4.0), 3.0, surrogate=False, max_evals=30_000)
    history = found.history_
    assert found.best_score_ < 1e-8
    assert np.bincount(history["iteration"][history["restart"] == 2]).max() == 32


@pytest.mark.parametrize("restarts", [0, 2])
def test_a_number_of_restarts_ends_the_run(restarts):
    found = minimize(sphere, np.zeros(2), restarts=restarts, max_evals=100_000)
    assert (found.stop_reason_, found.history_["restart"].max()) == ("converged", restarts)


def test_parameters_of_very_different_sizes_need_no_sigma():
    times, truth = np.linspace(0, 5000, 40), np.array([3e4, 8e-4, 0.2])

    def misfit(p):
        return float(
            ((p[0] * np.exp(-abs(p[1]) * times) + p[2] - 3e4 * np.exp(-8e-4 * times) - 0.2) ** 2).sum()
        )

    found = minimize(misfit, [1e4, 1e-3, 1.0], None, max_evals=600)
    np.testing.assert_allclose(np.abs(found.best_params_), truth, rtol=1e-3)


def test_slopes_serve_hundreds_of_parameters():
    weights = np.logspace(0, 2, 150)
    found = minimize(lambda X: X**2 @ weights, np.ones(150), vectorized=True, max_evals=12_000, target=1e-8)
    assert found.stop_reason_ == "target"


def test_the_diagonal_learns_scales_in_many_dimensions():
    weights = np.logspace(0, 4, 150)
    options = {"vectorized": True, "surrogate": False, "max_evals": 60_000, "target": 1e-6}
    found = minimize(lambda X: X**2 @ weights, np.ones(150), **options)
    assert found.stop_reason_ == "target"


def test_a_million_parameters():
    optimizer = PGPE(0.1, x0=np.zeros(1_000_000), population_size=4, random_state=0)
    for _ in range(3):
        points = optimizer.ask()
        optimizer.tell(points, points.sum(axis=1))
    assert optimizer.mean_.sum() > 0


@pytest.mark.parametrize("surrogate", ["auto", False])
@pytest.mark.parametrize("seed", range(2))
class TestOnTheEdge:
    def test_half_open_bounds(self, surrogate, seed):
        options = {
            "bounds": [(-1, 0.1), (0.5, None), (None, None)],
            "surrogate": surrogate,
            "random_state": seed,
        }
        found = minimize(sphere, [0.0, 2.0, 2.0], **options)
        np.testing.assert_allclose(found.best_params_, [0.1, 0.5, 0.3], atol=1e-6)

    def test_correlated_with_active_bounds(self, surrogate, seed):
        from scipy.optimize import nnls

        matrix, centre = np.logspace(0, 1.5, 6)[:, None] * ROTATION, np.array([1, -1, 1, -1, 1, -1.0])
        least = nnls(matrix, matrix @ centre)[1] ** 2
        options = {"bounds": (0, 10), "surrogate": surrogate, "random_state": seed}
        found = minimize(lambda x: float(((matrix @ (x - centre)) ** 2).sum()), np.full(6, 5.0), **options)
        assert found.best_score_ == pytest.approx(least, rel=1e-8)

    def test_curved_constraint(self, surrogate, seed):
        options = {"constraints": lambda x: x @ x - 1, "surrogate": surrogate, "random_state": seed}
        assert minimize(np.sum, np.zeros(4), **options).best_score_ == pytest.approx(-2, abs=1e-6)

    def test_corner_of_two_constraints(self, surrogate, seed):
        rules = [lambda x: x[0] ** 2 - x[1], lambda x: x[0] + x[1] - 2]
        options = {"constraints": rules, "surrogate": surrogate, "random_state": seed}
        found = minimize(lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2, [0.0, 1.0], **options)
        assert found.best_score_ == pytest.approx(1, abs=1e-6)


def corners(x):
    return float(np.abs(x - 1).sum())


@pytest.mark.parametrize("surrogate", ["auto", False])
@pytest.mark.parametrize("seed", range(3))
def test_an_optimum_just_inside_the_bounds(surrogate, seed):
    options = {"bounds": [(0, 100)] * 3, "surrogate": surrogate, "random_state": seed}
    assert minimize(lambda x: round(corners(x), 4), None, None, **options).best_score_ < 1e-3


@pytest.mark.parametrize("rule", [lambda x: max(0.0, x.sum() - 6), lambda x: float(x.sum() > 6)])
def test_a_constraint_that_is_zero_wherever_it_holds(rule):
    options = {"bounds": (0, 5), "constraints": rule, "max_evals": 1200, "target": 12 + 1e-3}
    found = minimize(lambda x: ((x - [3, 4, 5]) ** 2).sum(), [5.0, 1.0, 0.0], None, **options)
    assert found.stop_reason_ == "target"


@pytest.mark.parametrize("seed", range(2))
def test_a_thin_band_in_place_of_an_equality(seed):
    options = {"bounds": [(0, 1)] * 4, "constraints": lambda x: abs(x.sum() - 1) - 1e-4, "random_state": seed}
    found = minimize(lambda x: np.abs(x - [0.1, 0.2, 0.3, 0.4]).sum(), None, None, target=1e-3, **options)
    assert found.stop_reason_ == "target"


def test_a_flat_penalty_is_no_worse_than_a_failure():
    def penalised(x):
        return ((x - 1) ** 2).sum() - 0.25 if x[0] < 0.5 else 1e10

    scores = [
        minimize(penalised, np.zeros(4), None, max_evals=600, random_state=s).best_score_ for s in range(3)
    ]
    assert max(scores) < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"x0": [0.5] * 3, "bounds": (-1e20, 1e20)},
        {"x0": [0.5] * 3, "bounds": (0, 1e8)},
        {"x0": [np.cos(np.pi / 2), 0.5]},
    ],
)
def test_the_default_sigma_ignores_fences_and_rounded_zeros(options):
    assert minimize(corners, sigma=None, target=1e-6, **options).stop_reason_ == "target"


@pytest.mark.parametrize("width", [32, 64])
def test_late_results_do_not_end_a_run_early(width):
    optimizer = PGPE(x0=np.zeros(5), direction="minimize", random_state=0, target=1e-3)
    out = list(optimizer.ask(width))
    while optimizer.stop_reason_ is None:
        optimizer.tell(out[:1], [corners(out[0])])
        out = [*out[1:], *optimizer.ask(1)]
    assert optimizer.stop_reason_ == "target"


def test_a_small_budget_looks_around_before_it_polishes():
    def two_wells(x):
        return -np.exp(-30 * ((x - 0.45) ** 2).sum()) - 2 * np.exp(-15 * ((x - [0.9, 0.15]) ** 2).sum())

    options = {"bounds": [(0, 1)] * 2, "max_evals": 44}
    assert (
        np.median([minimize(two_wells, None, None, random_state=s, **options).best_score_ for s in range(3)])
        < -2
    )


def test_the_largest_float_stands_for_an_open_side():
    largest = np.finfo(float).max
    found = minimize(sphere, None, None, bounds=[(-largest, largest), (0, largest)], max_evals=200)
    assert found.best_score_ < 1e-12


def test_a_parameter_without_effect_stays_in_a_sane_range():
    found = minimize(lambda x: round((x[0] - 0.3) ** 2, 4), np.zeros(3), max_evals=150)
    assert np.abs(found.history_["param_x[2]"]).max() < 100


@pytest.mark.parametrize("surrogate", ["auto", False])
def test_a_score_that_levels_off_is_not_followed_to_infinity(surrogate):
    """Like accuracy against log C: ``10 ** x`` must not overflow."""
    for seed in range(4):
        options = {"max_evals": 150, "surrogate": surrogate, "random_state": seed}
        found = minimize(lambda x: round((x[1] + 1) ** 2 / 9 - np.tanh(x[0]), 3), np.zeros(2), **options)
        assert found.best_score_ == -1
        assert np.abs(found.history_["param_x[0]"]).max() < 300


def test_a_staircase_is_descended_from_inside_one_step():
    assert minimize(lambda x: float((np.floor(x) ** 2).sum()), np.full(3, 5.5), 0.01).best_score_ == 0


def test_a_float32_objective():
    assert minimize(lambda x: rosen(x.astype(np.float32)), np.zeros(3), max_evals=1500).best_score_ < 1e-6


@pytest.mark.parametrize("width", [1, 3, 8, 50])
def test_candidates_may_stay_out_while_others_come_back(width):
    optimizer = PGPE(1.0, x0=np.zeros(6), direction="minimize", random_state=0, max_evals=6000, target=1e-8)
    rng, out = np.random.default_rng(0), list(optimizer.ask(width - 1))
    while optimizer.stop_reason_ is None:
        out += list(optimizer.ask(1))
        point = out.pop(rng.integers(len(out)))
        optimizer.tell([point], [ellipsoid(point)])
    assert optimizer.stop_reason_ == "target"


def test_candidates_that_a_rig_rounds_without_saying_so():
    optimizer = PGPE(1.0, x0=np.full(3, 3.0), direction="minimize", random_state=0)
    for _ in range(60):
        points = optimizer.ask(8).round(3)
        optimizer.tell(points, [sphere(point) for point in points])
    assert optimizer.best_score_ < 1e-4


@pytest.mark.parametrize("batch_size", ["auto", 8])
def test_mixed_space_in_few_evaluations(batch_size):
    def score(rate, depth, kind, flag):
        return (np.log10(rate) + 3) ** 2 + (depth - 9) ** 2 / 10 + "cadb".index(kind) + flag

    space = {
        "rate": Real(1e-6, 1, log=True),
        "depth": Integer(1, 12),
        "kind": list("abcd"),
        "flag": [True, False],
    }
    options = {"space": space, "max_evals": 64, "batch_size": batch_size}
    assert (
        np.median([minimize(score, None, None, random_state=s, **options).best_score_ for s in range(3)])
        < 0.03
    )


@pytest.mark.parametrize("surrogate", ["auto", False])
def test_mixed_space_to_full_precision(surrogate):
    def score(**p):
        return sum((p[f"x{i}"] - 0.3) ** 2 + (p[f"n{i}"] - 7) ** 2 + (p[f"c{i}"] != "b") for i in range(3))

    kinds = {"x": Real(-5, 5), "n": Integer(0, 20), "c": Categorical(list("abcd"))}
    space = {f"{name}{i}": kind for name, kind in kinds.items() for i in range(3)}
    found = minimize(score, None, None, space=space, surrogate=surrogate, max_evals=5000, target=1e-9)
    assert found.stop_reason_ == "target"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population_size": 7}, "even"),
        ({"population_size": 0}, "population_size"),
        ({"covariance": "dense"}, "covariance"),
        ({"surrogate": "yes"}, "surrogate"),
        ({"restarts": -1}, "restarts"),
        ({"covariance": "full", "x0": np.zeros(5001)}, "up to 5000"),
        ({"surrogate": True, "x0": np.zeros(5001)}, "surrogate=True takes up to"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(options, message):
    with pytest.raises(ValueError, match=message):
        PGPE(**{"x0": np.zeros(2), **options}).fit(lambda x: pytest.fail("evaluated"))
