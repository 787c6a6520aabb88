import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.integrate import solve_ivp

from pgpeopt.rl.envs import register

register()
POLE, SHIP = "pgpeopt/PoleBalancing-v0", "pgpeopt/ShipSteering-v0"
TASKS = [(POLE, {}), (POLE, {"hide_velocities": True}), (SHIP, {})]


def returns(name, controller, n=500, **options):
    envs = gym.make_vec(name, num_envs=n, **options)
    observations, _ = envs.reset(seed=0)
    total, running = np.zeros(n), np.ones(n, dtype=bool)
    while running.any():
        observations, rewards, terminated, truncated, _ = envs.step(controller(observations))
        assert observations in envs.observation_space
        total += running * rewards
        running &= ~(terminated | truncated)
    return total


@pytest.mark.parametrize(("name", "options"), TASKS)
def test_gymnasium_finds_nothing_to_warn_of(name, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(name, **options).unwrapped)


@pytest.mark.parametrize(
    ("name", "controller", "score", "tolerance"),
    [
        (POLE, lambda seen: np.zeros((len(seen), 1)), -361, 2),
        (POLE, lambda seen: seen @ [[21], [6], [11], [7]], -34.5, 2),
        (SHIP, lambda seen: np.tile([1.0, 0.0], (len(seen), 1)), 23, 2),
    ],
)
def test_reference_scores(name, controller, score, tolerance):
    assert returns(name, controller).mean() == pytest.approx(score, abs=tolerance)


@pytest.mark.parametrize(("name", "options"), TASKS)
def test_a_row_of_the_batch_is_the_single_episode_of_its_seed(name, options):
    def controller(seen):
        return 3 * seen[..., :n_actions] + 0.1

    seeds = [7, 3, 7]
    envs = gym.make_vec(name, num_envs=3, **options)
    n_actions = envs.single_action_space.shape[0]
    steps = [envs.reset(seed=seeds)]
    for _ in range(500):
        steps.append(envs.step(controller(steps[-1][0])))
    for row, seed in enumerate(seeds):
        env = gym.make(name, **options)
        seen, _ = env.reset(seed=seed)
        for step in steps[1:]:
            seen, reward, terminated, truncated, _ = env.step(controller(seen))
            np.testing.assert_allclose(step[0][row], seen, atol=1e-9)
            assert (step[1][row], step[2][row], step[3][row]) == (
                pytest.approx(reward),
                terminated,
                truncated,
            )
            if terminated or truncated:
                break
        assert terminated or truncated


def test_the_pole_follows_its_equations_of_motion():
    def rates(_, state):
        angle, spin, _, speed = state
        sin, cos = np.sin(angle), np.cos(angle)
        turn = (9.81 * 1.1 * sin - (5 + 0.05 * spin**2 * sin) * cos) / (4 / 3 * 0.55 - 0.05 * cos**2)
        return [spin, turn, speed, (5 - 0.05 * (turn * cos - spin**2 * sin)) / 1.1]

    env, units = gym.make(POLE), np.array([3, np.pi, np.pi, np.pi])
    start = env.reset(seed=1)[0] * units
    for _ in range(10):
        seen, *_ = env.step([0.1])
    np.testing.assert_allclose(
        seen * units, solve_ivp(rates, (0, 0.2), start, rtol=1e-10).y[:, -1], atol=1e-4
    )


def test_a_fall_costs_two_for_each_step_left_and_the_next_step_starts_again():
    envs = gym.make_vec(POLE, horizon=50, max_episode_steps=50)
    envs.reset(seed=0)
    rewards = []
    while not (step := envs.step([[9.0]]))[2][0]:
        rewards.append(step[1][0])
    assert set(rewards) == {-1}
    assert step[1][0] == -2 * (50 - len(rewards) - 1)
    seen, reward, terminated, truncated, _ = envs.step([[9.0]])
    assert (seen[0, 1], seen[0, 3], reward[0], terminated[0], truncated[0]) == (0, 0, 0, False, False)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="horizon must be"):
        gym.make(POLE, horizon=0)
    envs = gym.make_vec(SHIP, num_envs=2)
    with pytest.raises(ValueError, match="one for each of the 2"):
        envs.reset(seed=[1])
    envs.reset()
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        envs.step([0.0, 0.0])
