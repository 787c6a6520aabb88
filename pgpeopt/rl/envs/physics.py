"""The dynamics and rewards of the reference tasks, with the constants that PyBrain gives them.

The first axis of a state, an action or a noise runs over its variables. A second one, where there is
one, runs over the episodes that step together.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pgpeopt.checks import check_count, check_option

GRAVITY, HALF_LENGTH, POLE_MASS, TOTAL_MASS, MOST_FORCE, TIME_STEP = 9.81, 0.5, 0.1, 1.1, 50.0, 0.02
#: The pole has fallen past this angle, and the cart has left past this position. Both rest within the third.
MOST_ANGLE, MOST_POSITION, RESTING = 0.7, 2.4, 0.05
LEAST_SPEED, MOST_SPEED, ON_COURSE = -10.0, 40.0, 5.0


@dataclass
class Physics(ABC):
    """A task. ``horizon`` is the episode length N that its rewards are meant for."""

    horizon: int

    n_actions: ClassVar[int]
    #: The unit Gaussians that one step takes.
    n_noises: ClassVar[int] = 0
    #: Each variable starts uniformly within this much of 0.
    start_range: ClassVar[np.ndarray]
    #: A state whose observations no episode exceeds in size.
    extreme: ClassVar[np.ndarray]

    def __post_init__(self) -> None:
        self.horizon = check_count("horizon", self.horizon)

    @abstractmethod
    def observe(self, state: np.ndarray) -> np.ndarray:
        """Observations, with the episodes on the first axis."""

    @abstractmethod
    def step(self, state: np.ndarray, action: np.ndarray, noise: np.ndarray, t: Any) -> tuple[Any, Any, Any]:
        """The state after step ``t``, counted from 1, the reward and whether it ends. Actions lie in +-1."""


@dataclass
class PoleBalancing(Physics):
    """Bring a cart to rest at the centre with its pole upright.

    The state is the angle, its rate, the position and its rate. A step costs 1 unless angle and position
    are both within 0.05, and a fall costs 2 for each step up to ``horizon``. With ``hide_velocities`` only
    the angle and the position are observed.
    """

    horizon: int = 200
    hide_velocities: bool = False

    n_actions = 1
    start_range = np.array([0.2, 0.0, 0.5, 0.0])
    # Full force over the whole track, or the whole swing, reaches less than 25 m/s or rad/s.
    extreme = np.array([1.5, 30.0, 3.0, 30.0])
    _units = np.array([3.0, np.pi, np.pi, np.pi])

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("hide_velocities", self.hide_velocities, True, False)

    def observe(self, state: np.ndarray) -> np.ndarray:
        observation = state.T / self._units
        return observation[..., ::2] if self.hide_velocities else observation

    def step(self, state: np.ndarray, action: np.ndarray, noise: np.ndarray, t: Any) -> tuple[Any, Any, Any]:
        thrust = MOST_FORCE / TOTAL_MASS * action[0]
        first = _pole_rates(state, thrust)
        second = _pole_rates(state + TIME_STEP / 2 * first, thrust)
        third = _pole_rates(state + TIME_STEP / 2 * second, thrust)
        fourth = _pole_rates(state + TIME_STEP * third, thrust)
        state = state + TIME_STEP / 6 * (first + 2 * (second + third) + fourth)  # Runge-Kutta
        angle, position = np.abs(state[::2])
        fallen = (angle > MOST_ANGLE) | (position > MOST_POSITION)
        resting = np.maximum(angle, position) < RESTING
        return state, np.where(fallen, 2.0 * np.minimum(t - self.horizon, 0), resting - 1.0), fallen


def _pole_rates(state: np.ndarray, thrust: np.ndarray) -> np.ndarray:
    """The state's derivative. ``thrust`` is the force over the total mass."""
    lever = POLE_MASS * HALF_LENGTH / TOTAL_MASS
    sin, cos, spin = np.sin(state[0]), np.cos(state[0]), state[1]
    push = thrust + lever * spin * spin * sin
    reach = lever * cos
    turn = (GRAVITY * sin - push * cos) / (4 / 3 * HALF_LENGTH - reach * cos)
    return np.array([spin, turn, state[3], push - reach * turn])


@dataclass
class ShipSteering(Physics):
    """Sail north as fast as possible, through noise.

    The state is the heading in degrees, its rate and the speed; the actions are thrust and rudder. The
    reward is the speed while the heading is within 5 degrees, scaled so that no return exceeds 100.
    """

    horizon: int = 500

    n_actions, n_noises = 2, 3
    start_range = np.array([30.0, 0.0, 0.0])
    extreme = np.array([180.0, 180.0, MOST_SPEED])
    _centre = np.array([0.0, 0.0, (MOST_SPEED + LEAST_SPEED) / 2])

    def observe(self, state: np.ndarray) -> np.ndarray:
        return (state.T - self._centre) / (self.extreme - self._centre)

    def step(self, state: np.ndarray, action: np.ndarray, noise: np.ndarray, t: Any) -> tuple[Any, Any, Any]:
        heading, turn, speed = state[0], state[1], state[2]
        thrust, rudder = 0.5 + 1.5 * action[0], 90 * action[1]
        drag = 2 + 0.02 * (5 * heading + rudder * rudder + noise[0])
        speed = speed + 0.004 * (30 * thrust - speed * drag + 3 * noise[1])
        speed = np.minimum(np.maximum(speed, LEAST_SPEED), MOST_SPEED)
        new_turn = turn - speed * (rudder + heading + turn + 10 * noise[2]) / 1000
        new_turn = np.minimum(np.maximum(new_turn, -180), 180)
        heading = heading + (turn + new_turn) / 2
        heading = heading - 360 * np.rint(heading / 360)
        reward = (np.abs(heading) < ON_COURSE) * speed * (100 / (MOST_SPEED * self.horizon))
        return np.array([heading, new_turn, speed]), reward, np.zeros(reward.shape, dtype=bool)
