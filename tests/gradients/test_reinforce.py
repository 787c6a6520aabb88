"""`reinforce` against the exact gradient of small MDPs, with every batch of two episodes enumerated."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator
from scipy.special import softmax

from pgpeopt.gradients import reinforce

N_STATES = N_ACTIONS = 2
seeded = settings(derandomize=True, max_examples=6, deadline=None, database=None, phases=[Phase.generate])


class MDP(NamedTuple):
    """It starts in state 0. Action 0 ends the episode in state 1, so episodes differ in length."""

    logits: np.ndarray
    transitions: np.ndarray
    rewards: np.ndarray
    horizon: int = 3

    @classmethod
    def draw(cls, seed):
        rng = np.random.default_rng(seed)
        transitions = rng.dirichlet(np.ones(N_STATES), (N_STATES, N_ACTIONS))
        transitions[1, 0] = 0
        return cls(
            rng.normal(size=(N_STATES, N_ACTIONS)), transitions, rng.normal(1, 2, (N_STATES, N_ACTIONS))
        )

    def exact_gradient(self, gamma):
        """Complex-step derivatives of Bellman's recursion, which knows nothing of log-probabilities."""

        def value(logits):
            policy, values = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True), np.zeros(N_STATES)
            for _ in range(self.horizon):
                values = (policy * (self.rewards + gamma * self.transitions @ values)).sum(axis=1)
            return values[0]

        axes = np.eye(self.logits.size).reshape(-1, *self.logits.shape)
        return np.array([value(self.logits + 1e-30j * axis).imag / 1e-30 for axis in axes])

    def episodes(self, state=0, step=1):
        """Every way to go on from here: its probability, log-probability gradients and rewards."""
        policy = softmax(self.logits[state])
        for action in range(N_ACTIONS):
            score = np.zeros(self.logits.shape)
            score[state] = np.eye(N_ACTIONS)[action] - policy
            scores, rewards = [score.ravel()], [self.rewards[state, action]]
            if step == self.horizon or not self.transitions[state, action].any():
                yield policy[action], scores, rewards
                continue
            for following, chance in enumerate(self.transitions[state, action]):
                for rest, later_scores, later_rewards in self.episodes(following, step + 1):
                    yield policy[action] * chance * rest, scores + later_scores, rewards + later_rewards


@seeded
@given(mdp=st.integers(0, 10**6).map(MDP.draw), gamma=st.sampled_from([0.9, 1.0, 0.0]) | st.floats(0.1, 0.99))
def check_unbiased(estimator, baseline, mdp, gamma):
    expectation = 0
    for batch in itertools.product(mdp.episodes(), repeat=2):
        chances, scores, rewards = zip(*batch, strict=True)
        expectation += np.prod(chances) * estimator(scores, rewards, gamma, baseline)
    np.testing.assert_allclose(expectation, mdp.exact_gradient(gamma), atol=1e-10, err_msg="biased")


@pytest.mark.parametrize("baseline", [None, -7.5, "mean", "optimal"])
def test_unbiased(baseline):
    check_unbiased(reinforce, baseline)


def test_leaving_out_the_discount_of_the_step_is_caught():
    def faulty(scores, rewards, gamma, baseline):
        undone = [np.array(g) / (gamma or 1) ** np.arange(len(g))[:, None] for g in scores]
        return reinforce(undone, rewards, gamma, baseline)

    with pytest.raises(AssertionError, match="biased"):
        check_unbiased(faulty, None)


def test_a_baseline_that_includes_the_episode_is_caught():
    def faulty(scores, rewards, gamma, _):
        return reinforce(scores, rewards, gamma, np.mean([sum(episode) for episode in rewards]))

    with pytest.raises(AssertionError, match="biased"):
        check_unbiased(faulty, None)


def sample(n):
    mdp = MDP.draw(0)
    chances, scores, rewards = zip(*mdp._replace(rewards=mdp.rewards + 5).episodes(), strict=True)
    drawn = np.random.default_rng(0).choice(len(chances), n, p=chances)
    return [np.array(scores[i]) for i in drawn], [rewards[i] for i in drawn]


def test_the_optimal_baseline_is_the_best_constant_and_both_lower_the_variance():
    episodes = sample(1500)

    def variance(baseline):
        return reinforce(*episodes, 0.9, baseline, per_sample=True).var(axis=0).sum()

    assert variance("optimal") == pytest.approx(min(map(variance, np.arange(5.0, 15.0, 0.5))), rel=0.02)
    assert max(variance("optimal"), variance("mean")) < variance(None) / 2


@pytest.mark.parametrize("baseline", [1.0, "mean", "optimal"])
def test_an_operator_stands_for_an_array(baseline):
    scores, rewards = sample(5)
    lazy = [aslinearoperator(score) for score in scores]
    np.testing.assert_allclose(
        reinforce(lazy, rewards, 0.9, baseline), reinforce(scores, rewards, 0.9, baseline)
    )


@pytest.mark.parametrize("baseline", ["mean", "optimal"])
def test_a_lone_episode_has_no_baseline(baseline):
    np.testing.assert_allclose(reinforce(*sample(1), baseline=baseline), reinforce(*sample(1)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "at least one"),
        (([[[1.0]]], [[1.0], [1.0]]), "got 1 and 2"),
        (([[[1.0]]], [[1.0, 2.0]]), r"episode 0 has \(1, 1\) and \(2,\)"),
        (([[[1.0]], [[1.0, 2.0]]], [[1.0], [1.0]]), "episode 1"),
        (([[[1.0]]], [[1.0]], 1.5), "gamma must be"),
        (([[[1.0]]], [[1.0]], 1.0, "best"), "'mean', 'optimal'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        reinforce(*arguments)
