"""The actions that are drawn, and the gradients that are taken, belong to the same distribution."""

import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax, softmax
from scipy.stats import norm

from pgpeopt.baselines.natural import natural_gradient
from pgpeopt.baselines.stochastic import ActionNoise, Trajectory
from pgpeopt.rl import LinearPolicy, MLPPolicy, TorchPolicy

HEADS = [("gaussian", slice(0, 2)), ("logistic", slice(2, 3)), ("softmax", slice(3, 6))]


def convolutional():
    nn = pytest.importorskip("torch").nn
    return TorchPolicy(nn.Sequential(nn.Conv1d(1, 2, 2), nn.Tanh(), nn.Flatten(), nn.Linear(4, 6)).double())


@pytest.mark.parametrize(
    "make", [LinearPolicy, lambda: LinearPolicy(False), lambda: MLPPolicy((4, 3)), convolutional]
)
def test_gradients_agree_with_finite_differences(make):
    rng, network = np.random.default_rng(0), make().build((1, 3), 6)
    inputs, taken, point = (
        rng.normal(size=(6, 3)),
        rng.normal(size=(5, 6)),
        rng.normal(0, 0.5, network.size + 6),
    )

    def log_probabilities(point):
        outputs = network.outputs(point[:-6], inputs[:-1])
        return (
            norm.logpdf(taken[:, :2], outputs[:, :2], np.exp(point[-6:-4])).sum(axis=1)
            + log_expit(np.sign(taken[:, 2]) * outputs[:, 2])
            + log_softmax(outputs[:, 3:], axis=1)[range(5), taken[:, 3:].argmax(axis=1)]
        )

    report = {"inputs": inputs, "outputs": taken, "rewards": np.zeros(5), "terminated": False}
    episode = Trajectory(network, HEADS, point[:-6], np.exp(point[-6:]), report)
    differences = [
        log_probabilities(point + h) - log_probabilities(point - h) for h in 1e-6 * np.eye(len(point))
    ]
    np.testing.assert_allclose(
        [episode.rmatvec(row) for row in np.eye(5)], np.transpose(differences) / 2e-6, atol=1e-6
    )


def test_perturbed_outputs_have_the_stated_distributions():
    outputs, n = np.array([1.0, -2.0, 0.8, 0.0, 1.0, -1.0]), 100
    noise = ActionNoise(HEADS, range(n), np.full((n, 6), 0.5))
    taken = np.concatenate([noise(np.tile(outputs, (n, 1)), np.arange(n), step) for step in range(400)])
    assert len(np.unique(taken[:, 0])) == len(taken)
    # Each tolerance is at least six standard errors.
    np.testing.assert_allclose(
        [taken[:, :2].mean(axis=0), taken[:, :2].std(axis=0)], [[1, -2], [0.5, 0.5]], atol=0.015
    )
    assert (taken[:, 2] > 0).mean() == pytest.approx(expit(0.8), abs=0.015)
    np.testing.assert_allclose(
        np.bincount(taken[:, 3:].argmax(axis=1)) / len(taken), softmax(outputs[3:]), atol=0.015
    )


def test_the_regression_gives_the_gradient_times_the_inverse_fisher_matrix():
    """For actions from N(0, s^2) and the reward a + 5, the gradient is 1 and the Fisher matrix 1 / s^2."""
    spreads = np.array([0.01, 30.0])
    actions = spreads * np.random.default_rng(0).standard_normal((20, 2))
    found = natural_gradient(actions / spreads**2, actions.sum(axis=1) + 5, ridge=1e-9)
    np.testing.assert_allclose(found, spreads**2, rtol=1e-4)
