"""The protocol between an optimizer and what it evaluates."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

#: What an objective learns along a run. It is replaced, never changed in place.
State = dict[str, np.ndarray]


class Description(NamedTuple):
    """An objective's own ``x0``, ``bounds``, ``space`` and ``sigma_init``."""

    x0: Any = None
    bounds: Any = None
    space: Any = None
    sigma: Any = None


class Job(NamedTuple):
    """Candidates to evaluate, with all else that their scores may depend on."""

    #: An array of them or a list of dicts, not to be written to.
    candidates: Any
    seeds: Sequence[int]
    state: State
    #: Whether the scores will be reported. Otherwise only their order matters, and shortcuts are allowed.
    exact: bool = False
    #: The steps that the whole job may take.
    max_steps: int | None = None
    #: Whether an exception in the user's code is a failed evaluation.
    record_errors: bool = False
    #: A loss is ``sign * score``.
    sign: float = -1.0
    #: Whether the result will get evaluations of its own. If not, any of these may become it.
    rescored: bool = False


class Outcome(NamedTuple):
    """One evaluation."""

    score: float
    #: Why it failed, if it did; the score is then NaN or infinite.
    reason: str = ""
    steps: int = 0
    #: False where ``max_steps`` cut it short: it is counted, and never scored.
    finished: bool = True
    #: What `Objective.merge` needs from it.
    report: State | None = None
    #: What the search should rank it by, where that is not the score. It has the score's direction.
    merit: float | None = None
    #: Whether a shortcut changed the score, which is then good for ranking and not for reporting.
    shortened: bool = False


class Objective(ABC):
    """More than a function: it may bring its space, score a whole batch, count steps and learn.

    An objective never changes. What it learns lives in a `State`, which the run keeps and sends with
    each `Job`.
    """

    #: Whether one candidate is known to be able to score differently twice.
    noisy: bool = False
    #: Whether a job is evaluated as a whole. Otherwise each outcome is paid for only when it is taken.
    batched: bool = True

    @property
    def max_cost(self) -> int:
        """The most steps that one evaluation takes; 0 for an objective that counts none."""
        return 0

    @abstractmethod
    def describe(self) -> Description:
        """The parameters, for an optimizer that was given none."""

    def check(self, candidate: Any) -> None:  # noqa: B027
        """Raise if candidates like this one cannot be evaluated, before any is."""

    def check_state(self, state: State) -> None:  # noqa: B027
        """Raise if a run that has learnt ``state`` cannot go on with this objective."""

    @abstractmethod
    def evaluate(self, job: Job) -> Iterable[Outcome]:
        """One outcome for each candidate, in order. Yield each as it is known, so that none is lost."""

    def merge(self, state: State, outcomes: Sequence[Outcome]) -> State:
        """The state after the candidates of one update. A run starts with an empty one."""
        return state

    def policy_maker(self) -> Callable[[Any, State], Any] | None:
        """What makes ``best_policy_`` from a candidate and a state, if there is such a thing."""
        return None
