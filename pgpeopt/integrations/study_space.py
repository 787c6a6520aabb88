"""The space of an Optuna study, which is known only from what its trials have suggested."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Any, NamedTuple

from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial, TrialState

from pgpeopt.space.dimensions import Categorical, Integer, Real
from pgpeopt.space.parameter import read_parameter

#: A range that changes this often within this many trials is computed by the objective, as in
#: ``suggest_float("y", 0, x)``. Rarer changes are a user's edits.
N_CHANGES, N_TRIALS = 3, 10
#: Only a parameter with at most this many values is considered as the switch for others.
MOST_SWITCH_LEVELS = 32
#: What stands for a computed range: the search chooses a position within it.
POSITION = FloatDistribution(0.0, 1.0)


class Axis(NamedTuple):
    """One parameter. Its *level* is an index where Optuna has steps or choices, and otherwise its value."""

    distribution: Any
    #: A parameter's name, and its levels under which this one is active.
    switch: tuple[str, tuple[int, ...]] | None = None

    @property
    def indexed(self) -> bool:
        return bool(self.n_levels) and not getattr(self.distribution, "log", False)

    @property
    def n_levels(self) -> int:
        """0 for a real number."""
        given = self.distribution
        if isinstance(given, CategoricalDistribution):
            return len(given.choices)
        return 0 if given.step is None else round((given.high - given.low) / given.step) + 1

    def dimension(self) -> Real | Integer | Categorical:
        given, when = self.distribution, dict([self.switch]) if self.switch else None
        if isinstance(given, CategoricalDistribution) and not _ordered(list(given.choices)):
            return Categorical(range(self.n_levels), when=when)
        if self.indexed:
            return Integer(0, self.n_levels - 1, when=when)
        return (Integer if self.n_levels else Real)(given.low, given.high, given.log, when=when)

    def value(self, level: Any) -> Any:
        given = self.distribution
        if isinstance(given, CategoricalDistribution):
            return given.choices[level]
        return min(given.low + level * given.step, given.high) if self.indexed else level

    def level(self, value: Any) -> Any:
        """``None`` for a value out of range, which an enqueued or an older trial may have."""
        given = self.distribution
        if isinstance(given, CategoricalDistribution):
            return int(given.to_internal_repr(value))
        if not given.low <= value <= given.high:
            return None
        if self.indexed:
            return round((value - given.low) / given.step)
        return round(value) if self.n_levels else value

    def position(self, level: Any) -> float:
        """Where a level lies in the range, from 0 to 1."""
        if self.indexed:
            return (level + 0.5) / self.n_levels
        low, high, place = map(self._scaled, (self.distribution.low, self.distribution.high, level))
        return (place - low) / (high - low) if high > low else 0.5

    def at(self, position: float) -> Any:
        """The level at a position."""
        given = self.distribution
        if self.indexed:
            return min(int(position * self.n_levels), self.n_levels - 1)
        place = self._scaled(given.low) * (1 - position) + self._scaled(given.high) * position
        return self.level(min(max(math.exp(place) if given.log else place, given.low), given.high))

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.distribution.log else value


def _ordered(choices: list[Any]) -> bool:
    """As in a list of PGPE's own, except that 0, 1, 2, ... are codes: for a quantity there is suggest_int."""
    return read_parameter("", choices).ordered and any(
        abs(b - a) != 1 for a, b in itertools.pairwise(choices)
    )


class StudySpace:
    """Gathers the parameters, their ranges, and the conditions under which the objective uses them."""

    def __init__(self) -> None:
        self.distributions: dict[str, Any] = {}
        self.changes: dict[str, list[int]] = defaultdict(list)
        self.computed: set[str] = set()
        #: For each set of names that a complete trial has used, the values that its switches had.
        self.branches: dict[frozenset[str], dict[str, set[Any]]] = {}

    def observe(self, trial: FrozenTrial) -> None:
        """Take in a finished trial once, and a running one at any time."""
        # A copy, as another thread may be adding to a running trial.
        for name, distribution in list(trial.distributions.items()):
            known = self.distributions.setdefault(name, distribution)
            if trial.state.is_finished() and distribution != known:
                self.distributions[name] = distribution
                changes = self.changes[name] = [*self.changes[name], trial.number][-N_CHANGES:]
                if len(changes) == N_CHANGES and trial.number - changes[0] <= N_TRIALS:
                    self.computed.add(name)
        if trial.state == TrialState.COMPLETE:
            branch = self.branches.setdefault(frozenset(trial.params), defaultdict(set))
            for name, distribution in trial.distributions.items():
                if 1 < Axis(distribution).n_levels <= MOST_SWITCH_LEVELS:
                    branch[name].add(trial.params[name])

    def axes(self) -> dict[str, Axis]:
        axes: dict[str, Axis] = {}
        for name, distribution in self.distributions.items():
            if name in self.computed:
                axes[name] = Axis(POSITION, self._switch(name, axes))
            elif not distribution.single():
                axes[name] = Axis(distribution, self._switch(name, axes))
        return axes

    def _switch(self, name: str, earlier: dict[str, Axis]) -> tuple[str, tuple[int, ...]] | None:
        """The simplest rule, on one earlier parameter, that tells which trials have used this one."""
        used = [branch for names, branch in self.branches.items() if name in names]
        unused = [branch for names, branch in self.branches.items() if name not in names]
        rules = []
        for parent, axis in earlier.items() if used and unused else ():
            if not axis.indexed or axis.n_levels > MOST_SWITCH_LEVELS or any(parent not in b for b in used):
                continue
            on, off = (
                {axis.level(value) for branch in side for value in branch.get(parent, ())}
                for side in (used, unused)
            )
            if not on & off and None not in on:
                # A level that no trial has had yet counts as active, so that a proposal is ready for it.
                active = tuple(level for level in range(axis.n_levels) if level not in off)
                rules.append((not off, len(on) + len(off), parent, active))
        return min(rules)[2:] if rules else None

    def levels(self, trial: FrozenTrial, axes: dict[str, Axis]) -> dict[str, Any] | None:
        """The levels of the parameters that a trial used; ``None`` if one is outside today's ranges."""
        levels = {}
        for name in axes.keys() & list(trial.params):
            axis = Axis(trial.distributions[name]) if name in self.computed else axes[name]
            if (level := axis.level(trial.params[name])) is None:
                return None
            levels[name] = axis.position(level) if name in self.computed else level
        return levels
