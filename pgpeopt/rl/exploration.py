"""Episodes whose outputs are perturbed and recorded, for the estimators that explore in action space."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pgpeopt.evaluation.objective import State
from pgpeopt.rl.agents import NetworkAgent
from pgpeopt.rl.episodes import Episode, sort_out
from pgpeopt.rl.teams import Faults, NetworkTeam

#: ``perturb(outputs, rows, step)`` returns the outputs to act on. ``rows`` are the candidates still running.
Perturb = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


class ExploringTeam(NetworkTeam):
    def __init__(
        self, agent: NetworkAgent, params: np.ndarray, state: State, rows: range, perturb: Perturb
    ) -> None:
        super().__init__(agent, params, state)
        self.rows, self.live, self.perturb = rows, np.array(rows), perturb
        self.taken: list[np.ndarray] = []
        self.taken_by: list[np.ndarray] = []
        self.by_episode: list[np.ndarray] = []

    def act(self, seen: np.ndarray, faults: Faults) -> Any:
        outputs = self.perturb(self.outputs(seen), self.live, len(self.taken))
        self.taken.append(outputs)
        self.taken_by.append(self.live)
        return self.decode(outputs)

    def keep(self, places: list[int]) -> None:
        super().keep(places)
        self.live = self.live[places]

    def trajectory(self, row: int, episode: Episode) -> State:
        """Of an episode that has been played to its end."""
        assert episode.features is not None
        if not self.by_episode:
            owners = np.concatenate(self.taken_by) - self.rows.start
            self.by_episode = sort_out(np.concatenate(self.taken), owners, len(self.rows))
        return {
            "inputs": self.normalize(episode.features),
            "outputs": self.by_episode[row - self.rows.start],
            "rewards": episode.rewards,
            "terminated": np.array(episode.terminated),
        }
