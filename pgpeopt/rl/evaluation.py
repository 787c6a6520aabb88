"""How good a policy is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pgpeopt.checks import check_count, make_generator
from pgpeopt.extras import require
from pgpeopt.rl.environments import Source
from pgpeopt.rl.episodes import play, trouble
from pgpeopt.rl.rollout import Rollout
from pgpeopt.rl.teams import Faults, Team
from pgpeopt.rl.trained import TrainedPolicy


def evaluate(
    policy: Callable[[Any], Any], env: Any, n_episodes: int = 20, random_state: Any = None
) -> np.ndarray:
    """Play full episodes, and return their returns.

    Parameters
    ----------
    policy : callable
        ``best_policy_``, a loaded policy, or any ``policy(observation) -> action``. Its ``reset()``, if it
        has one, is called before each episode.
    env : str, callable, gymnasium.Env or Rollout
        An environment that is handed in plays the episodes one by one, and is left open. Without a time
        limit an episode ends after 1,000 steps; a `Rollout` can set another.
    n_episodes : int, default=20
    random_state : int, Generator or RandomState, optional
        Fixes the episodes' seeds.

    Returns
    -------
    array of shape (n_episodes,)
        NaN for an episode in which an observation or a reward was not finite.
    """
    if not callable(policy):
        raise TypeError(f"policy must be best_policy_, or a function of an observation; got {policy!r}.")
    seeds = make_generator(random_state).integers(2**31, size=check_count("n_episodes", n_episodes)).tolist()
    source = _source(env)
    if isinstance(policy, TrainedPolicy):
        agent, params, state = policy.agent, policy.params, policy.state
        agent.check_spaces(source.observations, source.actions)
        episodes = play(source, lambda rows: agent.team([params] * len(rows), state), seeds, source.limit)
    else:
        episodes = (next(play(source, lambda _: _Caller(policy), [seed], source.limit)) for seed in seeds)
    return np.array(
        [np.nan if trouble(episode, record=False) else episode.rewards.sum() for episode in episodes]
    )


def _source(env: Any) -> Source:
    if isinstance(env, Rollout):
        return env.source
    return _Borrowed(env) if isinstance(env, require("gymnasium", extra="rl").Env) else Source(env, None)


class _Borrowed(Source):
    """The user's own environment."""

    def __init__(self, env: Any) -> None:
        super().__init__(lambda: env, None)
        self.width = 1

    def _start_idle(self) -> None:
        self.idle = []


class _Caller(Team):
    """One episode of a policy that is only known to be callable."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        if hasattr(policy, "reset"):
            policy.reset()

    def act(self, seen: Any, faults: Faults) -> list[Any]:
        return [self.policy(seen[0])]

    def keep(self, places: list[int]) -> None:
        """Its one member ends with the episode."""
