"""REINFORCE and the two actor-critics, through ``fit``."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal
from sklearn.base import clone

from pgpeopt import REINFORCE, ActorCritic, NaturalActorCritic, load
from pgpeopt.rl import Controller, MLPPolicy, RecurrentPolicy, Rollout, TorchPolicy, evaluate

each_kind = pytest.mark.parametrize("kind", [REINFORCE, ActorCritic, NaturalActorCritic])


class Bandit(gym.Env):
    """One step, whose reward is a function of the action."""

    observation_space = spaces.Discrete(1)

    def __init__(self, action_space, reward):
        self.action_space, self.reward = action_space, reward

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(self.reward(action)), True, False, {}


def bandit(action_space, reward, **options):
    return Rollout(lambda: Bandit(action_space, reward), max_episode_steps=1, **options)


@each_kind
def test_the_defaults_learn_cartpole_within_150_000_steps(kind):
    opt = kind(max_steps=150_000, target=475, random_state=0).fit(Rollout("CartPole-v1"))
    assert opt.n_steps_ <= 150_000
    assert evaluate(opt.best_policy_, "CartPole-v1", random_state=0).mean() >= 450


@each_kind
@pytest.mark.parametrize("policy", [None, MLPPolicy(4)])
def test_gaussian_logistic_and_softmax_outputs_learn_together(kind, policy):
    space = spaces.Tuple([spaces.Box(0, 10, (1,)), spaces.Discrete(2), spaces.Discrete(4, start=1)])
    task = bandit(space, lambda a: -abs(a[0][0] - 7) / 3 + (a[1] == 1) + (a[2] == 3), policy=policy)
    amount, flag, choice = kind(max_evals=1500, random_state=0).fit(task).best_policy_(0)
    assert (amount[0], flag, choice) == (pytest.approx(7, abs=1), 1, 3)


@pytest.mark.parametrize("baseline", [None, "mean", "optimal", 0.5])
@pytest.mark.parametrize(("direction", "best"), [("maximize", 2), ("minimize", 1)])
def test_reinforce_learns_with_each_baseline_in_both_directions(baseline, direction, best):
    task = bandit(spaces.Discrete(3), [0, -1, 1].__getitem__)
    opt = REINFORCE(baseline=baseline, direction=direction, max_evals=200, random_state=0).fit(task)
    assert opt.best_policy_(0) == best
    assert opt.best_score_ == [0, -1, 1][best]


class Fork(gym.Env):
    """Action 0 takes 3 and ends. Action 1 takes 1 and stays, worth 10 at gamma 0.9, but time is up."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, truncates):
        self.truncates = truncates

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        stays = action == 1 and self.truncates
        return 0, 1.0 if action else 3.0, not stays, stays, {}


@pytest.mark.parametrize("truncates", [True, False])
def test_the_critic_bootstraps_at_a_time_limit_and_not_at_a_true_end(truncates):
    opt = ActorCritic(gamma=0.9, learning_rate=0.02, max_evals=1200, random_state=0)
    assert opt.fit(Rollout(lambda: Fork(truncates))).best_policy_(0) == truncates


class Corridor(gym.Env):
    """The first action takes 1 now, or 2 three steps later."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return 2, {}

    def step(self, action):
        self.t += 1
        if self.t == 1:
            self.waits = int(action)
        return self.waits, {(1, 0): 1.0, (4, 1): 2.0}.get((self.t, self.waits), 0.0), self.t == 4, False, {}


@each_kind
@pytest.mark.parametrize(("gamma", "waits"), [(0.3, 0), (1.0, 1)])
def test_gamma_discounts(kind, gamma, waits):
    assert kind(gamma=gamma, max_evals=500, random_state=0).fit(Rollout(Corridor)).best_policy_(2) == waits


class Bar(gym.Env):
    """Say whether the bar in a noisy picture stands or lies."""

    observation_space, action_space = spaces.Box(0, 255, (1, 6, 6), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.picture = self.np_random.integers(0, 60, (1, 6, 6), dtype=np.uint8)
        self.lies, place = self.np_random.integers([2, 6])
        (self.picture[0] if self.lies else self.picture[0].T)[place] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.lies), True, False, {}


def test_reinforce_trains_a_convolutional_policy_on_images():
    torch = pytest.importorskip("torch")
    nn = torch.nn
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.Sequential(
            nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(4, 1)
        )
    task = Rollout(Bar, TorchPolicy(module))
    assert evaluate(task.make_policy(task.describe().x0), task, 100, random_state=0).mean() < 0.7
    opt = REINFORCE(max_evals=1200, random_state=0).fit(task)
    assert evaluate(opt.best_policy_, task, 100, random_state=0).mean() > 0.95


@each_kind
def test_a_seed_fixes_the_run_across_an_interruption_and_a_file(kind, tmp_path):
    task, opt = Rollout("CartPole-v1", n_episodes=2), kind(max_evals=60, random_state=3)
    clone(opt).set_params(checkpoint=tmp_path / "run").fit(task, callback=lambda opt: opt.n_iter_ == 2)
    resumed = load(tmp_path / "run").set_params(warm_start=True).fit(task)
    assert_array_equal(resumed.history_["score"], opt.fit(task).history_["score"])
    assert_array_equal(resumed.history_["steps"], 2 * resumed.history_["score"])
    assert opt.n_evals_ == 60
    assert not hasattr(opt, "ask")


def test_workers_do_not_change_the_run():
    task, opt = Rollout("CartPole-v1"), ActorCritic(max_evals=60, batch_size=5, random_state=0)
    with ThreadPoolExecutor(2) as executor:
        assert_array_equal(clone(opt).fit(task, executor=executor).best_params_, opt.fit(task).best_params_)


@each_kind
def test_bounds_hold_the_parameters(kind):
    task = bandit(spaces.Box(-9, 9, (1,)), lambda action: action[0])
    opt = kind(bounds=(-0.1, 0.1), max_evals=300, random_state=0).fit(task)
    assert opt.best_params_ == pytest.approx([0.1, 0.1])


@each_kind
def test_failed_episodes_are_left_out(kind):
    with pytest.warns(UserWarning, match="evaluations failed"):
        opt = kind(max_evals=300, random_state=0).fit(bandit(spaces.Discrete(3), [0, np.nan, 1].__getitem__))
    assert opt.best_policy_(0) == 2


@each_kind
def test_rewards_of_nothing_move_nothing(kind):
    opt = kind(max_evals=60, random_state=0).fit(bandit(spaces.Box(-1, 1, (2,)), lambda _: 0))
    assert not opt.best_params_.any()


@each_kind
@pytest.mark.parametrize(
    ("objective", "reason"),
    [
        (lambda x: 0.0, "plain function"),
        (Rollout("CartPole-v1", Controller(lambda params, seen: 0, x0=[0.0])), "Controller"),
        (Rollout("CartPole-v1", RecurrentPolicy()), "RecurrentPolicy"),
    ],
)
def test_what_has_no_gradient_is_sent_to_pgpe(kind, objective, reason):
    with pytest.raises(TypeError, match=f"{reason}.*Use PGPE"):
        kind().fit(objective)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (REINFORCE, "baseline", "best"),
        (REINFORCE, "gamma", 1.1),
        (REINFORCE, "learning_rate", 0),
        (REINFORCE, "action_sigma", -1),
        (REINFORCE, "noise", False),
        (REINFORCE, "asynchronous", True),
        (ActorCritic, "trace_decay", 2),
        (ActorCritic, "critic_hidden", 0),
        (NaturalActorCritic, "ridge", 0),
        (NaturalActorCritic, "batch_size", 1),
    ],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(Rollout("CartPole-v1"))


def test_no_step_is_taken_in_the_units_of_a_normaliser_that_has_seen_nothing():
    """CartPole's position spans a hundredth of its bounds at first: a natural step would make up for that."""
    opt = NaturalActorCritic(random_state=0).fit(
        Rollout("CartPole-v1"), callback=lambda opt: opt.n_iter_ == 3
    )
    assert 0 < np.abs(opt.mean_).max() < 5
