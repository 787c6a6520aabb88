"""Candidates that act together, from observations to actions."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.evaluation.objective import State
from pgpeopt.rl.actions import NotFinite

if TYPE_CHECKING:
    from pgpeopt.rl.agents import ControllerAgent, NetworkAgent

#: What went wrong for the members of a team, by their present places in it.
Faults = dict[int, Exception]


class Team(ABC):
    """Candidates in mid-episode. Training and a deployed policy both act through one."""

    def see(self, observations: Any, faults: Faults) -> Any:
        """What `act` needs of the observations."""
        return observations

    @abstractmethod
    def act(self, seen: Any, faults: Faults) -> Any:
        """One action for each member."""

    @abstractmethod
    def keep(self, places: list[int]) -> None:
        """Go on with these members alone."""


class NetworkTeam(Team):
    def __init__(self, agent: NetworkAgent, params: np.ndarray, state: State) -> None:
        self.encode, self.normalize, self.decode = agent.encoder, agent.normalizer(state), agent.actions
        self.network, self.members = agent.network, agent.network.load(params)

    def see(self, observations: Any, faults: Faults) -> np.ndarray:
        features = self.encode(observations)
        if not math.isfinite(np.vdot(features, features)):
            for place, row in enumerate(features):
                if not math.isfinite(np.vdot(row, row)):
                    faults.setdefault(place, NotFinite("an observation was NaN or infinite"))
        return features

    def outputs(self, features: np.ndarray) -> np.ndarray:
        return self.network.forward(self.members, self.normalize(features))

    def act(self, seen: np.ndarray, faults: Faults) -> Any:
        return self.decode(self.outputs(seen))

    def keep(self, places: list[int]) -> None:
        self.members = [part.take(places, axis=0) for part in self.members]


class ControllerTeam(Team):
    def __init__(self, agent: ControllerAgent, candidates: list[Any]) -> None:
        self.conform, function = agent.actions.conform, agent.policy.function
        kind = _Instance if isinstance(function, type) else functools.partial
        self.members: list[Callable[[Any], Any]] = [kind(function, params) for params in candidates]

    def act(self, seen: Any, faults: Faults) -> list[Any]:
        actions = []
        for place, (member, observation) in enumerate(zip(self.members, seen, strict=True)):
            try:
                actions.append(self.conform(member(observation)))
            except Exception as error:
                error.add_note(
                    "It was raised by the Controller, which is called as function(params, observation)."
                )
                faults[place] = error
                actions.append(None)
        return actions

    def keep(self, places: list[int]) -> None:
        self.members = [self.members[place] for place in places]


class _Instance:
    """Made at its first observation, so that a constructor that raises fails its own episode alone."""

    def __init__(self, kind: Callable[[Any], Any], params: Any) -> None:
        self.kind, self.params, self.instance = kind, params, None

    def __call__(self, observation: Any) -> Any:
        if self.instance is None:
            self.instance = self.kind(self.params)
        return self.instance(observation)
