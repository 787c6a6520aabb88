"""Few evaluations, each picked by a model of the whole space."""

import numpy as np
import pytest

from pgpeopt import PGPE, Integer, Real


def least(objective, space, budget, seed):
    search = PGPE(space=space, max_evals=budget, direction="minimize", random_state=seed, verbose=False)
    return search.fit(objective).best_score_


@pytest.mark.parametrize(("budget", "allowed"), [(16, 0.05), (30, 0.02)])
def test_a_short_run_still_reaches_a_corner(budget, allowed):
    space = {name: Integer(0, 100) for name in "abcd"}
    losses = [least(lambda a, b, c, d: (a + b + 200 - c - d) / 400, space, budget, seed) for seed in range(8)]
    assert np.mean(losses) <= allowed  # The start, in the middle, has 0.5.


def test_a_rough_table_with_failed_trainings():
    shape = (10,) * 5
    rate, batch, width, decay, _ = np.indices(shape)
    table = (rate - 0.5 * batch - 4) ** 2 + 0.3 * (batch - 2) ** 2 + (9 - width) + 0.2 * (decay - 3) ** 2
    table += np.random.default_rng(0).normal(0, 0.1, shape)
    table[rate - batch > 5] = 1000
    space = {name: Integer(0, 9) for name in "abcde"}
    losses = [least(lambda a, b, c, d, e: table[a, b, c, d, e], space, 40, seed) for seed in range(8)]
    # Random search would be among the best 2,500.
    assert np.median([(table < loss).sum() for loss in losses]) < 50


def test_a_choice_with_a_narrow_peak_beats_one_with_a_plateau():
    def loss(kind, x, y):
        if kind == "narrow":
            return 1 - np.exp(-((x - 0.7) ** 2 + (y - 0.3) ** 2) / 0.1)
        return 0.03 + 0.01 * (x - y) ** 2

    space = {"kind": ["narrow", "wide"], "x": Real(0, 1), "y": Real(0, 1)}
    assert sum(least(loss, space, 40, seed) < 0.03 for seed in range(8)) >= 7
