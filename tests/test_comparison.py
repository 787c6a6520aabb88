import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from pgpeopt import PGPE, REINFORCE, SPSA, ClassicPGPE, EvolutionStrategy, compare
from pgpeopt.rl import Rollout


def bowl(a=0.0, b=0.0):
    return -((a - 1) ** 2) - (b + 2) ** 2


def frozen(**options):
    return ClassicPGPE(learning_rate=0, sigma_learning_rate=0, **options)


@pytest.fixture(scope="module")
def cartpole():
    estimators = {"_costs $1$": ClassicPGPE(), "REINFORCE": REINFORCE()}
    return compare(
        estimators,
        Rollout("CartPole-v1", n_episodes=2, max_episode_steps=50),
        n_runs=3,
        max_steps=6000,
        n_points=4,
        n_scorings=2,
        random_state=0,
    )


def test_seeds_are_equal_between_estimators_and_differ_between_runs():
    original = SPSA(random_state=5)
    result = compare({"a": original, "b": SPSA(max_evals=40)}, bowl, n_runs=3, n_points=4, random_state=0)
    assert_array_equal(result.scores["a"], result.scores["b"])
    assert len(set(result.scores["a"][:, 0])) == 3
    assert_allclose(result.evaluations["a"], [[10, 20, 30, 40]] * 3)
    assert original.get_params() == SPSA(random_state=5).get_params()
    assert original.stop_reason_ is None


def test_a_point_shows_what_was_known_by_then():
    calls = []

    def rising(a=0.0):
        calls.append(a)
        return calls.index(a) + 1

    opt = EvolutionStrategy(population_size=10, noise=False)
    result = compare({"es": opt}, rising, n_runs=1, max_evals=30, n_points=6, random_state=0)
    assert_array_equal(result.scores["es"], [[np.nan, 10, 10, 20, 20, 30]])
    assert np.isnan(result.table()["low"]).all()


@pytest.mark.parametrize("noise", ["auto", False])
def test_lucky_samples_do_not_count(noise):
    rng = np.random.default_rng(0)
    result = compare(
        {"luck": frozen(noise=noise)}, lambda a=0.0: rng.normal(), n_runs=8, max_evals=100, random_state=0
    )
    assert abs(result.scores["luck"].mean()) < 0.4  # The best of 50 samples is above 2.


def test_the_result_does_not_depend_on_where_the_runs_go():
    def run(**options):
        return compare(
            {"a": SPSA()}, lambda a=0.0: -abs(a - 1), n_runs=2, max_evals=20, random_state=0, **options
        )

    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(run(executor=executor).scores["a"], run().scores["a"])
    assert_array_equal(run(n_jobs=2).scores["a"], run().scores["a"])


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_the_table_puts_the_best_first_with_an_interval(direction, sign):
    estimators = {"stuck": frozen(direction=direction), "PGPE": PGPE(direction=direction)}
    result = compare(
        estimators, lambda a=0.0, b=0.0: sign * bowl(a, b), n_runs=5, max_evals=100, random_state=0
    )
    table = pd.DataFrame(result.table()).set_index("estimator")
    assert list(table.index) == ["PGPE", "stuck"]
    stuck, final = table.loc["stuck"], result.scores["stuck"][:, -1]
    assert final.min() <= stuck["low"] < stuck["median"] == np.median(final) < stuck["high"] <= final.max()
    assert str(result.table()).splitlines()[2].split()[:2] == ["stuck", f"{np.median(final):.6g}"]


def test_a_run_that_stops_early_keeps_its_score():
    result = compare({"a": PGPE(target=-0.1)}, bowl, n_runs=2, max_evals=2000, random_state=0)
    assert (result.scores["a"][:, 10:] >= -0.1).all()
    assert result.table()["evaluations"][0] < 1000


def test_a_failed_recommendation_counts_as_the_worst():
    calls = itertools.count(1)

    def flaky(a=0.0):
        """Fails just after the first run's budget."""
        return np.nan if next(calls) == 21 else -abs(a - 3)

    estimators = {"unlucky": SPSA(noise=False), "b": frozen(noise=False)}
    with pytest.warns(UserWarning, match="'unlucky'.*failed"):
        table = compare(estimators, flaky, n_runs=1, max_evals=20, n_points=1, random_state=0).table()
    assert (table["estimator"], table["failed"]) == (["b", "unlucky"], [0, 1])


@pytest.mark.parametrize("x", [None, "evaluations", "episodes"])
def test_the_plot_shows_median_and_quartiles(cartpole, x):
    ax = cartpole.plot(x, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [(text.get_text(), text.get_parse_math()) for text in ax.get_legend().get_texts()] == [
        ("_costs $1$", False),
        ("REINFORCE", False),
    ]
    evaluations, scores = np.median(cartpole.evaluations["REINFORCE"][:, -1]), cartpole.scores["REINFORCE"]
    end = {None: cartpole.steps["REINFORCE"].max(), "evaluations": evaluations, "episodes": 2 * evaluations}[
        x
    ]
    assert (ax.get_xlabel(), ax.lines[1].get_xdata()[-1]) == (x or "steps", end)
    if x is None:
        assert_allclose(ax.lines[1].get_ydata(), np.median(scores, axis=0))
        band = ax.collections[1].get_paths()[0].vertices[:, 1]
        assert band.min() == pytest.approx(np.quantile(scores, 0.25, axis=0).min())


def test_steps_are_a_shared_budget(cartpole):
    for steps in cartpole.steps.values():
        assert_allclose(steps[:, :3], [[1500, 3000, 4500]] * 3)
        assert steps.max() <= 6000


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ([PGPE()], {"max_evals": 9}, "must be a dict"),
        ({"a": PGPE}, {"max_evals": 9}, "'a' must be an estimator"),
        ({"a": PGPE()}, {}, "needs a budget"),
        ({"a": PGPE(max_time=1)}, {}, "needs a budget"),
        ({"a": PGPE(max_evals=5), "b": PGPE(max_evals=6)}, {}, "differ"),
        ({"a": PGPE(), "b": PGPE(direction="minimize")}, {"max_evals": 9}, "direction"),
        ({"a": PGPE()}, {"max_evals": 9, "n_runs": 0}, "n_runs"),
        ({"a": PGPE()}, {"max_evals": 9, "executor": 4}, "executor"),
        ({"a": REINFORCE()}, {"max_evals": 9}, "raised by 'a'"),
    ],
)
def test_bad_input_is_named(estimators, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(estimators, bowl, **options)


def test_a_checkpoint_is_refused(tmp_path):
    with pytest.raises(ValueError, match="checkpoint"):
        compare({"a": PGPE(checkpoint=tmp_path / "run")}, bowl, max_evals=9)
    assert not list(tmp_path.iterdir())


def test_a_function_has_no_steps():
    with pytest.raises(ValueError, match="Only a Rollout"):
        compare({"a": SPSA()}, bowl, n_runs=1, max_evals=9).plot("steps")
