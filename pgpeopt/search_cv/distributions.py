"""From ``param_distributions``, as scikit-learn reads it, to a ``space``."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgpeopt.checks import is_number
from pgpeopt.space.choices import read_choices
from pgpeopt.space.dimensions import Conditional, Dimension, Real

#: The choice among the dicts of a list. No estimator can have a parameter of this name.
BRANCH = "dict of param_distributions"
#: A distribution that can only be sampled is stood for by this many numbers, or by ``n_iter`` other objects.
N_DRAWS = 1000
#: A uniform distribution never draws its ends, and programs count on it: C=uniform(0, 10). So the search
#: keeps this share of the range clear of them.
INSET = 1e-9


class Distributions:
    """The ``space`` to search, and the estimator's parameters for each of its candidates.

    A list of dicts becomes a choice, on which the parameters of each dict depend. Where several dicts hold
    the very same object for a key, it is one parameter, and what is learnt about it carries over.
    """

    def __init__(self, given: Any, n_iter: int, rng: np.random.Generator) -> None:
        branches = [given] if isinstance(given, Mapping) else given
        if not (isinstance(branches, list) and branches and all(map(_is_branch, branches))):
            raise ValueError(
                "param_distributions must be a dict from parameter names to distributions or lists, or a "
                f"list of such dicts; got {given!r}."
            )
        self.space: dict[str, Any] = {}
        #: For each dict: its keys' names in the space, and the keys that have a single value.
        self.names: list[dict[str, str]] = [{} for _ in branches]
        self.fixed: list[dict[str, Any]] = [{} for _ in branches]
        for number, branch in enumerate(branches):
            for key, values in branch.items():
                if key in self.names[number]:
                    continue
                dimension = _read(key, values, n_iter, rng)
                if isinstance(dimension, list) and len(dimension) == 1 and not _is_parent(key, branches):
                    self.fixed[number][key] = dimension[0]
                    continue
                users = [i for i, other in enumerate(branches) if other.get(key) is values]
                users = [number] if _conditions(values) else users
                name = key if len(branches) == 1 else f"{key} in dict {', '.join(map(str, users))}"
                for user in users:
                    self.names[user][key] = name
                self.space[name] = dimension
                if len(users) < len(branches):
                    self.space[name] = Conditional(dimension, when={BRANCH: list(map(str, users))})
            self._rename_conditions(branch, self.names[number])
        if len(branches) > 1 or not self.space:
            # Strings, because the dicts are in no order.
            self.space = {BRANCH: list(map(str, range(len(branches)))), **self.space}

    def _rename_conditions(self, branch: Mapping[str, Any], names: dict[str, str]) -> None:
        for key, values in branch.items():
            if conditions := _conditions(values):
                when = {names.get(parent, parent): allowed for parent, allowed in conditions.items()}
                dimension = self.space[names[key]]
                outer = dimension.when if isinstance(dimension, Conditional) else None
                self.space[names[key]] = dataclasses.replace(values, when={**(outer or {}), **when})

    def parameters(self, candidate: Mapping[str, Any]) -> dict[str, Any]:
        """What ``set_params`` takes, for a candidate of the space."""
        number = int(candidate.get(BRANCH, 0))
        searched = {key: candidate[name] for key, name in self.names[number].items() if name in candidate}
        return dict(sorted({**self.fixed[number], **searched}.items()))


def _is_branch(branch: Any) -> bool:
    return isinstance(branch, Mapping) and all(isinstance(key, str) for key in branch)


def _conditions(values: Any) -> Mapping[str, Any]:
    return values.when if isinstance(values, Dimension) and isinstance(values.when, Mapping) else {}


def _is_parent(key: str, branches: list[Mapping[str, Any]]) -> bool:
    return any(key in _conditions(values) for branch in branches for values in branch.values())


def _read(key: str, values: Any, n_iter: int, rng: np.random.Generator) -> Any:
    if (
        getattr(getattr(values, "dist", None), "name", None) == "uniform"
        and np.isfinite(values.support()).all()
    ):
        low, high = map(float, values.support())
        return Real(low + INSET * (high - low), high - INSET * (high - low))
    if isinstance(values, Dimension | range) or (hasattr(values, "ppf") and hasattr(values, "support")):
        return values
    if hasattr(values, "rvs"):
        state = np.random.RandomState(rng.integers(2**32))
        draws = [values.rvs(random_state=state) for _ in range(n_iter)]
        if not all(map(is_number, draws)):
            return draws
        return sorted(draws + [values.rvs(random_state=state) for _ in range(N_DRAWS - n_iter)])
    if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str):
        return read_choices(key, values)
    if hasattr(values, "tolist") and np.ndim(values) == 1:
        return values.tolist()
    raise TypeError(
        f"param_distributions[{key!r}] must be a list, a frozen scipy.stats distribution, or a Real, Integer "
        f"or Categorical; got {values!r}. To fix a value, put it in a list."
    )
