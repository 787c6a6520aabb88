"""From a job's candidates, through their episodes, to outcomes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgpeopt.evaluation.objective import Job, Outcome, State
from pgpeopt.evaluation.scores import brief
from pgpeopt.rl import horizon, survival
from pgpeopt.rl.agents import Agent, NetworkAgent
from pgpeopt.rl.environments import Source
from pgpeopt.rl.episodes import Episode, play, trouble
from pgpeopt.rl.exploration import ExploringTeam, Perturb
from pgpeopt.rl.observations import moments
from pgpeopt.rl.teams import Team


class Player(NamedTuple):
    """Plays the episodes of a `Rollout`."""

    source: Source
    agent: Agent
    n_episodes: int
    #: Stands in for a job's state while that is empty.
    first_state: State

    def explore(self, job: Job, perturb: Perturb) -> Iterator[Outcome]:
        """See `Rollout.explore`."""
        agent, limit = self.agent, self.source.limit
        teams: dict[int, ExploringTeam] = {}
        assert isinstance(agent, NetworkAgent)

        def make_team(rows: range) -> Team:
            params = np.reshape(job.candidates[rows.start : rows.stop], (len(rows), -1))
            team = ExploringTeam(agent, params, job.state or self.first_state, rows, perturb)
            teams.update(dict.fromkeys(rows, team))
            return team

        seeds = list(map(int, job.seeds))
        for row, episode in enumerate(
            play(self.source, make_team, seeds, limit, _budget(job), agent.encoder.size)
        ):
            outcome = self._outcome(job._replace(exact=True), row, [episode])
            if outcome.report is not None:
                outcome.report.update(teams.pop(row).trajectory(row, episode))
            yield outcome

    def outcomes(self, job: Job, length: int) -> Iterator[Outcome]:
        """One for each candidate, from episodes of at most ``length`` steps."""
        agent, n, state = self.agent, self.n_episodes, job.state or self.first_state

        def make_team(rows: range) -> Team:
            return agent.team([job.candidates[row // n] for row in rows], state)

        seeds = [each for seed in job.seeds for each in _episode_seeds(int(seed), n)]
        episodes = play(self.source, make_team, seeds, length, _budget(job), agent.n_tracked)
        for row in range(len(job.seeds)):
            yield self._outcome(job, row, list(itertools.islice(episodes, n)))

    def _outcome(self, job: Job, row: int, episodes: list[Episode]) -> Outcome:
        steps = sum(episode.cost for episode in episodes)
        try:
            reason = next(filter(None, (trouble(episode, job.record_errors) for episode in episodes)), "")
        except Exception as error:
            error.add_note(
                f"The parameters were {brief(job.candidates[row])}, and the seed {job.seeds[row]}. In a fit, "
                "finished evaluations are kept, and on_error='record' counts such an episode as failed."
            )
            raise
        if reason or not all(episode.finished for episode in episodes):
            return Outcome(math.nan, reason, steps, finished=bool(reason))
        rewards = [episode.rewards for episode in episodes]
        score, merit = float(sum(each.sum() for each in rewards)) / len(episodes), None
        report: State = {}
        if self.agent.n_tracked:
            report |= moments(np.concatenate([episode.features for episode in episodes]))
        if not job.exact:
            report |= horizon.summarize(rewards, job.state, self.source.limit) | survival.summarize(rewards)
            if job.sign < 0:
                merit = survival.merit(score, sum(map(len, rewards)) / len(episodes), job.state)
        shortened = any(not each.ended and len(each.rewards) < self.source.limit for each in episodes)
        return Outcome(score, "", steps, True, report, merit, shortened)


def _budget(job: Job) -> float:
    return math.inf if job.max_steps is None else job.max_steps


def _episode_seeds(seed: int, n: int) -> list[int]:
    return [seed, *(np.random.SeedSequence(seed).generate_state(n - 1) // 2).tolist()] if n > 1 else [seed]
