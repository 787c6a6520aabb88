"""With many parameters, directions come from a shuffled stock or from a table of noise."""

import numpy as np
import pytest

from pgpeopt import PGPE, load


def many(dim, **settings):
    return PGPE(1.0, x0=np.zeros(dim), surrogate=False, noise=False, random_state=0, **settings)


def test_directions_from_the_table_are_standard_gaussian():
    """Each bound is five standard errors wide."""
    optimizer = many(1000)
    optimizer.ask(1)
    z = np.concatenate([optimizer.ask(24)[::2] for _ in range(200)])
    assert len(np.unique(z, axis=0)) == len(z)
    assert abs((z**4).mean() - 3) < 5 * np.sqrt(96 / 2**17)
    assert np.abs((z**2).mean(axis=0) - 1).max() < 5 * np.sqrt(2 / len(z))
    # Neighbouring windows on the table would share their sums.
    sums = z.sum(axis=1) / np.sqrt(1000)
    assert abs(sums.var() - 1) < 5 * np.sqrt(2 / len(z))
    assert abs(np.corrcoef(sums[1:], sums[:-1])[0, 1]) < 5 / np.sqrt(len(z))


def test_directions_from_a_shuffled_stock_are_orthogonal_and_new():
    optimizer = many(40)
    optimizer.ask(1)
    z = np.array([optimizer.ask(16)[::2] for _ in range(250)])
    np.testing.assert_allclose(np.triu(z @ z.transpose(0, 2, 1), 1), 0, atol=1e-12)
    z = z.reshape(-1, 40)
    assert len(np.unique(np.abs(z), axis=0)) == len(z)
    assert np.abs(z.T @ z / len(z) - np.eye(40)).max() < 5 * np.sqrt(2 / len(z))


@pytest.mark.parametrize("dim", [100, 2000, 40_000])
def test_a_saved_run_goes_on_bit_for_bit_without_holding_the_table(dim, tmp_path):
    def go_on(optimizer):
        for _ in range(7):
            points = optimizer.ask()
            optimizer.tell(points, -((points - 1) ** 2).sum(axis=1))
        return optimizer

    optimizer = go_on(many(dim))
    optimizer.save(tmp_path / "run")
    np.testing.assert_array_equal(go_on(load(tmp_path / "run")).mean_, go_on(optimizer).mean_)
    assert (tmp_path / "run").stat().st_size < 8 * max(30 * dim, 2**17)


def test_the_told_array_stays_the_users_own():
    optimizer = many(3)
    points = optimizer.ask() + 1
    optimizer.tell(points, points[:, 0])
    best = optimizer.best_params_
    points[:] = 0
    np.testing.assert_array_equal(optimizer.best_params_, best)
    assert optimizer.history_["param_x[0]"].all()
