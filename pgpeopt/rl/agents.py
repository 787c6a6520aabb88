"""A policy fitted to an environment's spaces."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.evaluation.objective import Description, State
from pgpeopt.rl.actions import Decoder
from pgpeopt.rl.layouts import Layout, check_numeric, outline
from pgpeopt.rl.observations import Encoder, Normalizer
from pgpeopt.rl.policies import Controller, LinearPolicy, MLPPolicy, NetworkPolicy, RecurrentPolicy
from pgpeopt.rl.teams import ControllerTeam, NetworkTeam, Team
from pgpeopt.space.build import build_space, gives_dimension

if TYPE_CHECKING:
    from pgpeopt.rl.trained import TrainedPolicy

#: The policies that are nothing but data, by the names that they have in a file.
PLAIN_POLICIES = {kind.__name__: kind for kind in (LinearPolicy, MLPPolicy, RecurrentPolicy)}


class Agent(ABC):
    """Called with a candidate and a state, it makes a `TrainedPolicy`. It holds no environment."""

    #: The features of each observation that statistics are kept of.
    n_tracked = 0

    def __init__(self, policy: Any, observations: Layout, actions: Layout, normalize: bool) -> None:
        self.policy, self.layout, self.normalize = policy, observations, normalize
        self.actions = Decoder(actions)

    @abstractmethod
    def parameters(self) -> Description:
        """Where to search."""

    @abstractmethod
    def read(self, params: Any) -> Any:
        """Check one candidate, and return it as `team` takes it."""

    @abstractmethod
    def team(self, candidates: Sequence[Any], state: State) -> Team:
        """A member for each candidate, at the start of an episode."""

    def __call__(self, params: Any, state: State) -> TrainedPolicy:
        from pgpeopt.rl.trained import TrainedPolicy

        return TrainedPolicy(self, self.read(params), state)

    def check_spaces(self, observations: Layout, actions: Layout) -> None:
        """Raise unless an environment's spaces have the shapes that it was made for."""
        pairs = {"observations": (self.layout, observations), "actions": (self.actions.layout, actions)}
        for what, (own, other) in pairs.items():
            if sorted(outline(own)) != sorted(outline(other)):
                raise ValueError(
                    f"The policy was trained for the {what} {outline(own)}, but this environment's are "
                    f"{outline(other)}. Use the environment, and the wrappers, that it was trained with."
                )

    def describe(self) -> dict[str, Any]:
        """Plain data for `restore_agent`."""
        plain = type(self.policy) in PLAIN_POLICIES.values()
        return {
            "policy": type(self.policy).__name__,
            "settings": {k: np.asarray(v).tolist() for k, v in vars(self.policy).items()} if plain else None,
            "observations": self.layout,
            "actions": self.actions.layout,
            "normalize": self.normalize,
        }


def make_agent(policy: Any, observations: Layout, actions: Layout, normalize: bool) -> Agent:
    if not isinstance(policy, NetworkPolicy | Controller):
        raise TypeError(
            "policy must be LinearPolicy(), MLPPolicy(), RecurrentPolicy(), TorchPolicy(module) or "
            f"Controller(function); got {policy!r}."
        )
    kind: type[Agent] = ControllerAgent if isinstance(policy, Controller) else NetworkAgent
    return kind(copy.copy(policy), observations, actions, normalize)


def restore_agent(description: dict[str, Any], policy: Any = None) -> Agent:
    """The reverse of `Agent.describe`. ``policy`` supplies what is code."""
    name, settings = description["policy"], description["settings"]
    if policy is None and settings is None:
        raise ValueError(f"A {name} is code, which is not saved. Hand it in again as policy={name}(...).")
    if policy is not None and type(policy).__name__ != name:
        raise ValueError(f"The saved policy is a {name}, but policy= is a {type(policy).__name__}.")
    policy = policy if settings is None else PLAIN_POLICIES[name](**settings)
    return make_agent(policy, description["observations"], description["actions"], description["normalize"])


class NetworkAgent(Agent):
    def __init__(self, policy: NetworkPolicy, observations: Layout, actions: Layout, normalize: bool) -> None:
        check_numeric(actions, "action")
        super().__init__(policy, observations, actions, normalize)
        self.encoder = Encoder(observations)
        shape = observations["kind"] == "box" and observations["shape"]
        self.network = policy.build(tuple(shape or [self.encoder.size]), self.actions.size)
        self.n_tracked = self.encoder.size if normalize and self.encoder.learnt.any() else 0

    def parameters(self) -> Description:
        return Description(x0=self.network.start, sigma=self.network.sigma)

    def read(self, params: Any) -> np.ndarray:
        if isinstance(params, Mapping) or np.size(params) != self.network.size:
            got = "named ones" if isinstance(params, Mapping) else np.size(params)
            raise ValueError(
                f"This {type(self.policy).__name__} takes a vector of {self.network.size} parameters "
                f"({self.encoder.size} inputs, {self.actions.size} outputs); got {got}."
            )
        vector = np.array(params, float).ravel()
        if not np.isfinite(vector).all():
            raise ValueError("A policy's parameters must be finite; got NaN or an infinity.")
        return vector

    def normalizer(self, state: State) -> Callable[[np.ndarray], np.ndarray]:
        return Normalizer(self.encoder, state) if self.normalize else np.asarray

    def team(self, candidates: Sequence[Any], state: State) -> NetworkTeam:
        return NetworkTeam(self, np.reshape(candidates, (len(candidates), -1)), state)


class ControllerAgent(Agent):
    def __init__(self, policy: Controller, observations: Layout, actions: Layout, normalize: bool) -> None:
        if not callable(policy.function):
            raise TypeError(
                f"Controller takes a function(params, observation) or a class; got {policy.function!r}."
            )
        super().__init__(policy, observations, actions, normalize)
        settings = (policy.x0, policy.bounds, policy.space)
        self.space = build_space(*settings) if gives_dimension(*settings) else None

    def parameters(self) -> Description:
        if self.space is None:
            raise ValueError(
                "The Controller's parameters are unknown. Give it x0, space or a list of bounds."
            )
        return Description(self.policy.x0, self.policy.bounds, self.policy.space)

    def read(self, params: Any) -> Any:
        space = self.space
        if isinstance(params, Mapping):
            if space and not space.named:
                raise ValueError(f"The Controller takes a vector; got the names {list(params)}.")
            return dict(params)
        vector = np.array(params, float)
        if space is None:
            return vector
        domain = space.domain
        if vector.size != domain.dim:
            raise ValueError(f"The Controller takes {domain.dim} parameters; got {vector.size}.")
        row = vector.reshape(1, -1)
        if space.named:
            row = np.clip(np.where(domain.discrete, np.rint(row), row), domain.row_low, domain.row_high)
        return space.candidates(domain.deactivate(row))[0]

    def team(self, candidates: Sequence[Any], state: State) -> Team:
        return ControllerTeam(self, [self.read(candidate) for candidate in candidates])
