"""Copies of a Gymnasium environment, lent out in groups that step together."""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pgpeopt.checks import check_count
from pgpeopt.extras import require
from pgpeopt.rl.layouts import read_layout
from pgpeopt.rl.teams import Faults

#: The steps of an episode where neither the environment nor the user limits them.
DEFAULT_LIMIT = 1000
#: The episodes in lockstep: each has an environment of its own, or a row of an array-based one.
MOST_COPIES, MOST_ROWS = 64, 1024
#: The observations, the rewards, and for each place that ended whether it terminated.
Step = tuple[Any, Any, dict[int, bool]]


class Source:
    """Makes environments, and keeps idle ones for the next episodes. It pickles without them."""

    def __init__(self, env: Any, max_episode_steps: int | None) -> None:
        gym = require("gymnasium", extra="rl")
        limit = None if max_episode_steps is None else check_count("max_episode_steps", max_episode_steps)
        self.recipe, self.vector = env, False
        self._start_idle()
        if isinstance(env, str | gym.envs.registration.EnvSpec):
            probe = gym.make(env, max_episode_steps=limit, disable_env_checker=True)
            limit, spec = probe.spec.max_episode_steps, probe.spec
            # The spec travels to workers, which may never have run the script that registered it. The
            # episode loop does the work of the wrappers that are left out.
            self.recipe = dataclasses.replace(
                spec, order_enforce=False, max_episode_steps=limit if spec.additional_wrappers else None
            )
            self.vector = (
                bool(spec.vector_entry_point) and not spec.additional_wrappers and self._seeds_rows()
            )
        elif callable(env):
            probe = self._make()
            limit = min(filter(None, [limit, _own_limit(probe)]), default=None)
        else:
            raise TypeError(
                "env must be a Gymnasium id, or a function that makes a new environment each time, as in "
                f"lambda: gymnasium.make(...), since several run at once; got {env!r}."
            )
        self.limit = limit or DEFAULT_LIMIT
        self.width = MOST_ROWS if self.vector else MOST_COPIES
        self.observations, self.actions = (
            read_layout(probe.observation_space),
            read_layout(probe.action_space),
        )
        if callable(env):
            self.idle.append(probe)
        else:
            probe.close()

    def _seeds_rows(self) -> bool:
        with contextlib.closing(self._make_vector(1, DEFAULT_LIMIT)) as env:
            return bool(env.metadata.get("seed_per_env"))

    def _start_idle(self) -> None:
        self.idle: list[Any] = []
        weakref.finalize(self, _close_all, self.idle)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "idle"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_idle()

    def _make(self) -> Any:
        gym = require("gymnasium", extra="rl")
        env = self.recipe() if callable(self.recipe) else gym.make(self.recipe)
        if not isinstance(env, gym.Env):
            raise TypeError(f"The function must return one gymnasium.Env, not a vector of them; got {env!r}.")
        return env

    def _make_vector(self, n: int, limit: int) -> Any:
        return require("gymnasium", extra="rl").make_vec(self.recipe, num_envs=n, max_episode_steps=limit)

    def _take(self) -> Any:
        # One atomic pop, as threads may share the source.
        with contextlib.suppress(IndexError):
            return self.idle.pop()
        return self._make()

    @contextlib.contextmanager
    def lend(self, n: int) -> Iterator[Copies | Rows]:
        if self.vector:
            with contextlib.closing(self._make_vector(n, self.limit)) as env:
                yield Rows(env)
            return
        copies = Copies([self._take() for _ in range(n)])
        envs = list(copies.envs)
        if len({id(env.unwrapped) for env in envs}) < n:
            raise ValueError(
                "The function returned the same environment twice, but several run at once. Make a new one "
                "inside it, as in lambda: gymnasium.make(...)."
            )
        try:
            yield copies
        finally:
            self.idle.extend(env for env in envs if env not in copies.broken)
            for env in copies.broken:
                with contextlib.suppress(Exception):
                    env.close()

    def close(self) -> None:
        _close_all(self.idle)


def _own_limit(env: Any) -> int | None:
    """A TimeLimit tells its limit only through a spec, so an environment without one is lent one."""
    spec = env.unwrapped.spec
    env.unwrapped.spec = spec or require("gymnasium", extra="rl").envs.registration.EnvSpec("Unregistered")
    limit = env.spec and env.spec.max_episode_steps
    env.unwrapped.spec = spec
    return limit


def _close_all(envs: list[Any]) -> None:
    while envs:
        envs.pop().close()


class Copies:
    """Separate environments. One that raises is at fault alone, and is not used again."""

    def __init__(self, envs: list[Any]) -> None:
        self.envs = envs
        self.broken: list[Any] = []

    def reset(self, seeds: Sequence[int], faults: Faults) -> list[Any]:
        observations = []
        for place, (env, seed) in enumerate(zip(self.envs, seeds, strict=True)):
            try:
                observation, _ = env.reset(seed=seed)
            except Exception as error:
                observation = self._blame(
                    place, error, "reset(seed=...), which returns (observation, info)", faults
                )
            observations.append(observation)
        return observations

    def step(self, actions: Any, faults: Faults) -> Step:
        observations, rewards, ended = [], [], {}
        for place, env in enumerate(self.envs):
            try:
                observation, reward, terminated, truncated, _ = env.step(actions[place])
                if type(reward) is not float:
                    reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
                if terminated or truncated:
                    ended[place] = bool(terminated)
            except Exception as error:
                call = f"step({actions[place]!r}), which returns five values"
                observation, reward = self._blame(place, error, call, faults), 0.0
            observations.append(observation)
            rewards.append(reward)
        return observations, rewards, ended

    def _blame(self, place: int, error: Exception, call: str, faults: Faults) -> Any:
        """Returns a stand-in for the observation, which is never acted on."""
        error.add_note(f"It was raised by the environment's {call}.")
        faults[place] = error
        self.broken.append(self.envs[place])
        return self.envs[place].observation_space.sample()

    def keep(self, places: list[int]) -> None:
        self.envs = [self.envs[place] for place in places]


class Rows:
    """An array-based vector environment that takes a seed for each row. Rows that ended are ignored.

    An exception does not tell which row caused it, so all the live ones are at fault.
    """

    def __init__(self, env: Any) -> None:
        self.env, self.live = env, np.arange(env.num_envs)
        self.actions = env.action_space.sample()

    def reset(self, seeds: Sequence[int], faults: Faults) -> np.ndarray:
        try:
            return self.env.reset(seed=list(seeds))[0]
        except Exception as error:
            return self._blame(error, "reset", faults)

    def step(self, actions: Any, faults: Faults) -> Step:
        live = self.live
        self.actions[live] = actions
        try:
            observations, rewards, terminated, truncated, _ = self.env.step(self.actions)
        except Exception as error:
            return self._blame(error, "step", faults), np.zeros(len(live)), {}
        over = (terminated | truncated)[live].nonzero()[0]
        ended = dict(zip(over.tolist(), terminated[live[over]].tolist(), strict=True)) if len(over) else {}
        return observations[live], rewards[live], ended

    def _blame(self, error: Exception, call: str, faults: Faults) -> np.ndarray:
        error.add_note(f"It was raised by the vector environment's {call}.")
        faults.update(dict.fromkeys(range(len(self.live)), error))
        return self.env.observation_space.sample()[self.live]

    def keep(self, places: list[int]) -> None:
        self.live = self.live[places]
