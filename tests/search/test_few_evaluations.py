"""Each way of saving evaluations, on a problem that the others would not solve within its budget."""

import numpy as np
import pytest
from scipy.optimize import rosen
from scipy.stats import ortho_group

from pgpeopt import PGPE, Real


def evaluations(objective, x0, target=1e-8, sigma=1.0, **options):
    """The median over three seeds, a miss counting as infinite."""
    settings = {"x0": x0, "direction": "minimize", "target": target, "max_evals": 3000, **options}
    runs = [PGPE(sigma, random_state=seed, **settings).fit(objective) for seed in range(3)]
    return np.median([run.n_evals_ if run.stop_reason_ == "target" else np.inf for run in runs])


def rastrigin(x):
    z = x - np.linspace(-2, 3, len(x))
    return float((z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum())


class TestFewParameters:
    def test_a_curved_valley(self):
        assert evaluations(rosen, [-1.2, 1.0]) < 75

    def test_a_cone(self):
        assert evaluations(lambda x: np.hypot(x[0] + x[1] - 1, 20 * (x[0] - x[1])), [3.0, -2.0]) < 70

    def test_workers_get_slopes_which_they_can_share(self):
        assert evaluations(rosen, [-1.2, 1.0], batch_size=4) < 400

    def test_a_score_in_single_precision(self):
        assert evaluations(lambda x: float(rosen(x.astype(np.float32))), np.zeros(3), 1e-5) < 200

    def test_on_a_bound(self):
        assert evaluations(lambda x: rosen(x) - 0.25, np.zeros(2), bounds=(-2, 0.5), max_evals=400) < 60

    def test_on_a_constraint(self):
        options = {"constraints": lambda x: x @ x - 1}
        assert evaluations(rosen, np.zeros(2), 0.045675, **options) < 50

    def test_beside_a_fixed_parameter(self):
        bounds = [(None, None), (3, 3), (None, None)]
        assert evaluations(lambda x: rosen(x[::2]), [-1.2, 3.0, 1.0], bounds=bounds) < 75

    @pytest.mark.parametrize("bad", [np.nan, 1e300])
    @pytest.mark.filterwarnings("ignore:.*evaluations failed")
    def test_steps_into_a_forbidden_region_do_not_end_it(self, bad):
        assert evaluations(lambda x: bad if x[0] > 1.1 or x[1] < -0.2 else rosen(x), [-1.2, 1.0]) < 150

    @pytest.mark.parametrize("size", [1e-150, 1e150])
    def test_the_size_of_the_scores_does_not_matter(self, size):
        assert evaluations(lambda x: size * rosen(x), [-1.2, 1.0], size * 1e-8) < 75


class TestEffectsThatAddUp:
    @pytest.mark.parametrize("dim", [2, 8])
    def test_the_global_optimum_of_each_parameter_is_found(self, dim):
        assert evaluations(rastrigin, np.zeros(dim), sigma=2.0) < 150 * dim

    def test_the_whole_of_the_bounds_is_searched(self):
        def deceptive(x):
            return float((-x * np.sin(np.sqrt(np.abs(x)))).sum() + 418.98288728 * len(x))

        assert evaluations(deceptive, None, 1e-5, None, bounds=[(-500, 500)] * 7) < 700

    def test_scales_cost_nothing(self):
        weights = np.logspace(0, 8, 60)
        assert evaluations(lambda x: weights @ (x - 0.3) ** 2, np.zeros(60)) < 400

    def test_optima_on_the_bounds(self):
        centre, weights = np.linspace(-3, 3, 8), np.logspace(0, 3, 8)
        least = weights @ (np.clip(centre, -2, 2) - centre) ** 2
        options = {"bounds": (-2, 2)}
        assert evaluations(lambda x: weights @ (x - centre) ** 2, np.zeros(8), least + 1e-8, **options) < 100

    def test_an_interaction_that_shows_only_later_is_not_ignored(self):
        def objective(x):
            return np.logspace(0, 3, 8) @ (x - 4) ** 2 + 50 * max(0.0, x[0] + x[1] - 6) ** 2

        least = 4 / (1 / 50 + 1 + 10 ** (-3 / 7))
        assert evaluations(objective, np.zeros(8), least + 1e-8) < 500

    @pytest.mark.parametrize(("low", "high"), [(0.3, 5), (0.2, 20)])
    def test_log_scales_whose_ends_come_back_a_bit_off(self, low, high):
        centre = np.exp(np.linspace(-2, 3, 5))

        def objective(**params):
            return float((np.log(list(params.values()) / centre) ** 2).sum())

        space = dict.fromkeys("abcde", Real(low, high, log=True))
        run = PGPE(space=space, direction="minimize", max_evals=400, random_state=0).fit(objective)
        assert list(run.best_params_.values()) == pytest.approx(centre.clip(low, high))

    @pytest.mark.parametrize("seed", range(3))
    def test_a_rig_that_rounds_is_not_asked_the_same_over_and_over(self, seed):
        run = PGPE(1.0, x0=np.zeros(5), direction="minimize", max_evals=300, noise=False, random_state=seed)
        asked = []
        while run.stop_reason_ is None:
            batch = run.ask()
            asked += map(tuple, batch)
            rounded = batch.round(9)
            run.tell(rounded, np.sqrt(np.abs(rounded - np.arange(1, 6) / 7)).sum(axis=1), asked=batch)
        assert len(set(asked)) == len(asked)


class TestMeasuredCurvature:
    rotation = ortho_group.rvs(10, random_state=1)

    def lopsided(self, x):
        z = self.rotation @ (x - 0.3)
        return float(((np.where(z > 0, 100, 1) * z) ** 2).sum())

    def test_helps_slow_slopes(self):
        assert evaluations(self.lopsided, np.full(10, 2.0)) < 700

    def test_on_a_log_scale(self):
        def objective(**params):
            return self.lopsided(np.log10(list(params.values())))

        space, start = (dict.fromkeys("abcdefghij", each) for each in (Real(1e-20, 1e20, log=True), 100.0))
        assert evaluations(objective, start, space=space) < 700


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_steps_too_short_for_floats_are_not_evaluated(seed, batch_size):
    seen = []

    def cone(x):
        seen.append(tuple(x))
        return float(np.linalg.norm(x - 1e6 - np.array([0.3, 0.7])))

    options = {"direction": "minimize", "max_evals": 200, "noise": False, "batch_size": batch_size}
    PGPE(1.0, x0=np.full(2, 1e6), random_state=seed, **options).fit(cone)
    assert len(seen) - len(set(seen)) <= 3  # Separate descents may meet at the optimum itself.


def test_a_descent_that_has_reached_rounding_makes_way_for_the_next():
    def offset(x):
        return 100 + float(((x - 0.3) ** 2).sum())

    history = (
        PGPE(1.0, x0=np.zeros(2), direction="minimize", max_evals=1000, random_state=0).fit(offset).history_
    )
    assert history["restart"].max() >= 3


@pytest.mark.parametrize("seed", range(3))
def test_a_curvature_that_overflows_leaves_the_candidates_finite(seed):
    def objective(x):
        assert np.isfinite(x).all()
        return 1e290 * float(np.abs(x - [0.9, 0.8]).max())

    options = {"bounds": [(-2, 0.5), (-0.5, 0.5)], "direction": "minimize", "max_evals": 150}
    run = PGPE(0.01, x0=[-2.0, -0.3], random_state=seed, **options).fit(objective)
    assert run.best_score_ == pytest.approx(0.4e290)
