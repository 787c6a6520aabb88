"""The episode loop: many episodes in lockstep, with one call of the policy for each step."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgpeopt.rl.actions import NotFinite
from pgpeopt.rl.environments import Copies, Rows, Source
from pgpeopt.rl.teams import Faults, Team

#: The features that the episodes in lockstep may record between them: 128 MB.
MOST_RECORDED = 2**24


class Episode(NamedTuple):
    rewards: np.ndarray
    #: A row for each observation, the last included, where they were asked for.
    features: np.ndarray | None
    terminated: bool = False
    #: Whether the environment ended it, rather than a limit.
    ended: bool = False
    fault: Exception | None = None
    #: False where the budget cut it short.
    finished: bool = True
    #: The steps of an earlier attempt, which an exception in another's episode ended.
    wasted: int = 0

    @property
    def cost(self) -> int:
        return len(self.rewards) + self.wasted


def play(
    source: Source,
    make_team: Callable[[range], Team],
    seeds: Sequence[int],
    limit: int,
    budget: float = math.inf,
    n_features: int = 0,
    first: int = 0,
) -> Iterator[Episode]:
    """One episode of at most ``limit`` steps for each seed, as if they spent ``budget`` one after another.

    ``make_team`` gets the numbers of the episodes that are to run together. Those before ``first`` are
    left out.
    """
    width = min(source.width, MOST_RECORDED // (limit * n_features + 1))
    while first < len(seeds):
        n = max(1, int(min(width, len(seeds) - first, budget / limit)))
        allowed = int(min(limit, budget))
        episodes = [Episode(np.empty(0), None)]
        if allowed > 0:
            with source.lend(n) as envs:
                team = make_team(range(first, first + n))
                episodes = _lockstep(envs, team, seeds[first : first + n], allowed, n_features > 0)
        budget -= sum(episode.cost for episode in episodes)
        for row, episode in enumerate(episodes, first):
            if episode.fault is not None and source.vector and n > 1:
                # An array's rows fail together. Alone, only the one that was the cause fails again.
                again = next(play(source, make_team, seeds[: row + 1], limit, budget, n_features, row))
                budget -= again.cost
                yield again._replace(wasted=episode.cost)
            else:
                yield episode._replace(
                    finished=allowed == limit or episode.ended or episode.fault is not None
                )
        first += n


def _lockstep(
    envs: Copies | Rows, team: Team, seeds: Sequence[int], limit: int, record: bool
) -> list[Episode]:
    n = len(seeds)
    live = list(range(n))
    endings: dict[int, tuple[bool, bool, Exception | None]] = {}
    faults: Faults = {}
    ended: dict[int, bool] = {}
    # Each step's values go to the end of flat lists, and are sorted into episodes afterwards.
    seen_by: list[int] = []
    earned_by: list[int] = []
    features: list[np.ndarray] = []
    rewards: list[float] = []

    def retire(values: Any) -> Any:
        """Take out the episodes that are over, and return the others' values."""
        for place in ended.keys() | faults.keys():
            endings[live[place]] = (ended.get(place, False), place in ended, faults.get(place))
        places = [place for place, episode in enumerate(live) if episode not in endings]
        live[:] = [live[place] for place in places]
        ended.clear()
        faults.clear()
        envs.keep(places)
        team.keep(places)
        return values.take(places, axis=0) if isinstance(values, np.ndarray) else [values[i] for i in places]

    observations = envs.reset(seeds, faults)
    for step in range(limit + 1):
        seen = team.see(observations, faults)
        if record:
            features.append(seen)
            seen_by += live
        if ended or faults:
            seen = retire(seen)
        if step == limit or not live:
            break
        actions = team.act(seen, faults)
        if faults:
            actions = retire(actions)
            if not live:
                break
        observations, earned, ended = envs.step(actions, faults)
        rewards.extend(earned)
        earned_by += live

    all_rewards = sort_out(np.array(rewards, float), earned_by, n)
    all_features = sort_out(np.concatenate(features), seen_by, n) if record else [None] * n
    return [Episode(all_rewards[i], all_features[i], *endings.get(i, ())) for i in range(n)]


def trouble(episode: Episode, record: bool) -> str:
    """Why an episode failed, if it did. An exception in the user's code is raised unless ``record``."""
    fault = episode.fault
    if fault is None:
        return "" if np.isfinite(episode.rewards).all() else "a reward was NaN or infinite"
    if isinstance(fault, NotFinite):
        return str(fault)
    if not record:
        raise fault
    return f"{type(fault).__name__}: {fault}"


def sort_out(values: np.ndarray, owners: Sequence[int] | np.ndarray, n: int) -> list[Any]:
    """The values of each of ``n`` owners, in order."""
    numbers = np.array(owners, dtype=np.int16)
    ends = np.bincount(numbers, minlength=n).cumsum().tolist()
    ordered = values.take(numbers.argsort(kind="stable"), axis=0)
    return [ordered[first:end] for first, end in zip([0, *ends], ends, strict=False)]
