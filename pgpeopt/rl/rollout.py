"""An environment and a policy as an objective."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pgpeopt.checks import check_count, check_option, make_generator
from pgpeopt.evaluation.objective import Description, Job, Objective, Outcome, State
from pgpeopt.rl import horizon, survival
from pgpeopt.rl.agents import Agent, make_agent
from pgpeopt.rl.environments import Source
from pgpeopt.rl.exploration import Perturb
from pgpeopt.rl.observations import pool_moments
from pgpeopt.rl.outcomes import Player
from pgpeopt.rl.policies import LinearPolicy
from pgpeopt.rl.trained import TrainedPolicy
from pgpeopt.space.build import build_space

#: Direct calls normalise by this many episodes of random policies, each of this share of the limit.
N_PRIMING, PRIMING_SHARE = 8, 0.1
#: The steps of a network's first episodes in a search. So few show small deviations, which makes the next
#: candidates bold: after 100, Swimmer settled in a fixed pose twice as often.
OPENING_STEPS = 20


class Rollout(Objective):
    """The return of a policy in a Gymnasium environment, as a function of the policy's parameters.

    Parameters
    ----------
    env : str or callable
        A Gymnasium id, or a function that makes a new environment, with any wrappers.
    policy : optional
        `LinearPolicy` (the default), `MLPPolicy`, `RecurrentPolicy`, `TorchPolicy` or `Controller`. A
        `TrainedPolicy` is trained further, from its parameters and its normalisation.
    n_episodes : int, default=1
        The episodes whose mean return is one score.
    max_episode_steps : int, optional
        By default the environment's own limit, or 1,000 where it has none.
    normalize : bool, default=True
        Whether a network sees observations scaled by their running mean and deviation.
    shorten : bool, default=True
        Whether the search may take shortcuts early on: short episodes while they rank candidates as full
        ones do, and less weight on a reward for staying alive. Reported scores and direct calls are always
        the plain returns of full episodes.

    Attributes
    ----------
    n_params : int
        The length of a parameter vector.

    Examples
    --------
    >>> task = Rollout("CartPole-v1")
    >>> task.n_params
    5
    >>> task([0.0, 0.3, 1.0, 1.0, 0.0], seed=0) > 100
    True
    """

    noisy = True

    def __init__(
        self,
        env: Any,
        policy: Any = None,
        *,
        n_episodes: int = 1,
        max_episode_steps: int | None = None,
        normalize: bool = True,
        shorten: bool = True,
    ) -> None:
        check_option("normalize", normalize, True, False)
        check_option("shorten", shorten, True, False)
        self.env, self.policy = env, LinearPolicy() if policy is None else policy
        self.n_episodes, self.shorten = check_count("n_episodes", n_episodes), shorten
        self.source = source = Source(env, max_episode_steps)
        self.max_episode_steps = source.limit
        self.agent: Agent
        self._first_state: State = {}
        if isinstance(policy, TrainedPolicy):
            policy.agent.check_spaces(source.observations, source.actions)
            self.agent, self._first_state = policy.agent, policy.state
        else:
            self.agent = make_agent(self.policy, source.observations, source.actions, bool(normalize))

    def __call__(self, params: Any, seed: int | None = None) -> float:
        """Return the mean return of ``n_episodes`` full episodes, for use by any optimizer.

        The normalisation is the same in every call, and is not the one that a ``fit`` learns: judge the
        result of a ``fit`` by its ``best_policy_``.

        Parameters
        ----------
        params : array of shape (n_params,), or a dict for a `Controller` with named parameters
        seed : int, optional
            For the environment's ``reset``. By default a new one.
        """
        seed = int(make_generator(None).integers(2**31)) if seed is None else check_count("seed", seed, 0)
        (outcome,) = self.evaluate(Job([self.agent.read(params)], [seed], self._fixed_state, exact=True))
        return outcome.score

    def make_policy(self, params: Any) -> TrainedPolicy:
        """Return the policy that a direct call with these parameters plays."""
        return self.agent(params, self._fixed_state)

    @property
    def n_params(self) -> int:
        return build_space(*self.agent.parameters()[:3]).domain.dim

    def close(self) -> None:
        """Close the environments now. More are made if the rollout is used again."""
        self.source.close()

    def __repr__(self) -> str:
        return f"Rollout({self.env!r}, {self.policy!r})"

    @functools.cached_property
    def _fixed_state(self) -> State:
        if self._first_state or not self.agent.n_tracked:
            return self._first_state
        start, _, _, sigma = self.agent.parameters()
        candidates = np.random.default_rng(0).normal(start, sigma, (N_PRIMING, len(start)))
        job = Job(candidates, range(N_PRIMING), {}, exact=True, record_errors=True)
        outcomes = self._player.outcomes(job, math.ceil(PRIMING_SHARE * self.source.limit))
        return pool_moments([outcome.report for outcome in outcomes if outcome.report])

    @property
    def _player(self) -> Player:
        return Player(self.source, self.agent, self.n_episodes, self._first_state)

    # The Objective protocol

    @property
    def max_cost(self) -> int:
        return self.n_episodes * self.source.limit

    def describe(self) -> Description:
        description = self.agent.parameters()
        return (
            description._replace(x0=self.policy.params)
            if isinstance(self.policy, TrainedPolicy)
            else description
        )

    def check(self, candidate: Any) -> None:
        self.agent.read(candidate)

    def check_state(self, state: State) -> None:
        for name, value in self._settings().items():
            if (used := state.get(name, value)) != value:
                raise ValueError(
                    f"The last run had {name}={used.item()}, but this Rollout has {name}={value.item()}, so "
                    "its scores mean something else. Use the same, or start a new run with "
                    "warm_start=False. Rollout(env, optimizer.best_policy_) starts it from the last policy."
                )

    def _settings(self) -> State:
        """What a run's scores depend on, and its space does not show."""
        normalize = bool(self.agent.n_tracked)
        return {"normalize": np.array(normalize), "max_episode_steps": np.array(self.source.limit)}

    def policy_maker(self) -> Agent:
        return self.agent

    def evaluate(self, job: Job) -> Iterator[Outcome]:
        if job.exact or not (self.shorten and job.rescored):
            return self._player.outcomes(job._replace(exact=True), self.source.limit)
        if self.agent.n_tracked and "count" not in (job.state or self._first_state):
            return self._open(job)
        return self._player.outcomes(job, horizon.length(job.state, self.source.limit))

    def _open(self, job: Job) -> Iterator[Outcome]:
        """The first statistics change what the weights mean, so long episodes before them are wasted."""
        length, outcomes = min(OPENING_STEPS, self.source.limit), []
        try:
            for outcome in self._player.outcomes(job._replace(exact=True), length):
                outcomes.append(outcome)
        finally:  # Finished episodes are kept, whatever ends the others.
            # Unless some ended by themselves, so few steps would mislead the search: it sees them tie.
            tie = all(each.shortened for each in outcomes)
            yield from (each._replace(merit=0.0) if tie else each for each in outcomes)

    def merge(self, state: State, outcomes: Sequence[Outcome]) -> State:
        reports = [outcome.report for outcome in outcomes if outcome.report]
        merged = pool_moments([state if "count" in state else self._first_state, *reports])
        if shortcuts := [report for report in reports if "returns" in report]:
            merged |= horizon.advance(state, shortcuts, self.source.limit) | survival.advance(
                state, shortcuts
            )
        return state | merged | self._settings()

    def explore(self, job: Job, perturb: Perturb) -> Iterator[Outcome]:
        """One full episode for each candidate, acting on ``perturb(outputs, rows, step)``.

        Reports also hold the network's ``inputs``, the last observation's included, the perturbed
        ``outputs``, the ``rewards``, and whether the episode ``terminated``.
        """
        return self._player.explore(job, perturb)
