"""What an optimizer's algorithm is given, and what it must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pgpeopt.space.domain import Domain


@dataclass(eq=False)
class Task:
    """The problem as a search sees it. The run keeps it current."""

    domain: Domain
    #: ``read_scale("sigma_init", value)`` checks a user's standard deviations and converts them.
    read_scale: Callable[[str, Any], np.ndarray]
    rng: np.random.Generator
    max_evals: float
    #: Whether the user gave a budget, which the search should then spend.
    persistent: bool
    noisy: bool
    #: The most steps that an evaluation takes; 0 unless the objective is made of episodes.
    max_cost: int
    #: The candidates that are evaluated at once, at least.
    width: int
    #: The points still out, for a search that `wants_pending`.
    pending: np.ndarray | None = None
    #: Whether the latest losses came from shortened evaluations.
    shortened: bool = False
    #: What the objective has learnt so far.
    state: dict[str, np.ndarray] = field(default_factory=dict)


class Told(NamedTuple):
    """Evaluations, one row each."""

    #: What was evaluated.
    points: np.ndarray
    #: Lower is better, and a failure is infinite.
    losses: np.ndarray
    #: What was proposed, before bounds, rounding and constraints moved it.
    proposed: np.ndarray
    #: As given by `Search.propose`; negative for points that it never proposed.
    tags: np.ndarray

    def take(self, index: np.ndarray | list[int] | slice) -> Told:
        return Told(self.points[index], self.losses[index], self.proposed[index], self.tags[index])

    @staticmethod
    def join(parts: Sequence[Told]) -> Told:
        return parts[0] if len(parts) == 1 else Told(*map(np.concatenate, zip(*parts, strict=True)))


class Search(ABC):
    """An algorithm: how to propose points, and how to learn from their losses.

    Results may come back in any order, in any grouping, or never. Keep all state in attributes that
    hold numbers and arrays, and draw random numbers from ``task.rng``.

    Attributes
    ----------
    mean, sigma : arrays of shape (dim,)
        The centre and the spread of the search.
    batch_size : int
        How many points it would like to propose next.
    """

    mean: np.ndarray
    sigma: np.ndarray
    batch_size: int = 1
    #: For ``history_``: the spread relative to the first one, and the restarts so far.
    step_size: float = 1.0
    n_restarts: int = 0
    #: How often it has converged, and whether that ends the run.
    n_converged: int = 0
    finished: bool = False
    #: Whether it ran away towards infinity.
    diverged: bool = False
    wants_pending: bool = False
    #: Whether each candidate gets a ``seed`` of its own, rather than that of its round.
    own_seeds: bool = False
    #: Whether it needs full evaluations, with none of an objective's shortcuts.
    exact: bool = False

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return ``n`` points, which may lie outside the domain, and an integer tag of 0 or more for each."""

    @abstractmethod
    def learn(self, told: Told) -> None:
        """Take in evaluations."""

    def move_to(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        """Go on from this centre and spread, where the search's own state was lost."""
        self.mean, self.sigma = mean, sigma

    def recommend(self) -> np.ndarray:
        """The point to report when single scores cannot be trusted."""
        return self.mean

    def seed_round(self, batch_number: int) -> int:
        """Equal for the batches whose candidates should get the same ``seed``."""
        return batch_number
