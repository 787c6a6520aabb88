"""SciPy's options, constraints and stopping rules in `PGPE`'s terms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgpeopt.checks import check_count, is_number
from pgpeopt.pgpe import PGPE

#: Other names that SciPy's methods have for an option.
ALIASES = {
    "maxfev": "max_evals",
    "maxfun": "max_evals",
    "f_target": "target",
    "rng": "random_state",
    "seed": "random_state",
    "xtol": "xatol",
    "ftol": "fatol",
}
OWN_OPTIONS = ("maxiter", "tol", "xatol", "fatol", "disp", "return_all")
#: ``fatol`` is the spread of this many of the latest values, plus two for each parameter.
LEAST_WINDOW = 10
#: Reading the history costs its length, so ``fatol`` is looked at each time it has grown by this factor.
LOOK_AGAIN = 1.05


def read_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """Split options into `PGPE`'s parameters, the method's own, and the names that are neither."""
    named: dict[str, Any] = {}
    written: dict[str, str] = {}
    for key, value in options.items():
        name = ALIASES.get(key, key)
        if value is None or (name in ("max_evals", "maxiter") and is_number(value) and value == math.inf):
            continue
        if name in named:
            raise ValueError(f"The options {written[name]} and {key} mean the same. Give only one of them.")
        if name in ("max_evals", "maxiter"):
            value = check_count(key, value)
        named[name], written[name] = value, key
    if named.pop("direction", "minimize") != "minimize" or "space" in named:
        raise ValueError(
            "minimize_pgpe minimizes over a vector, so direction and space are not among its options. "
            "Negate the function to maximize it, or use pgpeopt.PGPE."
        )
    known = PGPE().get_params()
    parameters = {"restarts": False} | {name: value for name, value in named.items() if name in known}
    own = {name: value for name, value in named.items() if name in OWN_OPTIONS}
    return parameters, own, [name for name in named if name not in known and name not in own]


def read_constraints(constraints: Any) -> list[Any]:
    """A list of SciPy's constraints. `PGPE` checks them further, and refuses equalities."""
    if isinstance(constraints, Mapping) or not np.iterable(constraints):
        constraints = [] if constraints is None else [constraints]
    read = []
    for item in constraints:
        if callable(item):
            # PGPE would take it as g <= 0, the opposite of what a user of SciPy means.
            raise TypeError("Give a constraint g(x) >= 0 as {'type': 'ineq', 'fun': g}, not as a function.")
        if isinstance(item, Mapping) and str(item.get("type")).lower() not in ("eq", "ineq"):
            raise ValueError(f"A constraint needs 'type': 'ineq' beside its 'fun'; got {item!r}.")
        read.append({**item, "type": item["type"].lower()} if isinstance(item, Mapping) else item)
    return read


class Stopping:
    """``maxiter`` and the tolerances. As in Nelder-Mead, all the tolerances that are given must hold."""

    def __init__(self, options: dict[str, Any]) -> None:
        for name in {"tol", "xatol", "fatol"} & options.keys():
            if not (is_number(options[name]) and options[name] >= 0):
                raise ValueError(f"{name} must be a number, 0 or more; got {options[name]!r}.")
        self.maxiter = options.get("maxiter", math.inf)
        self.xatol = options.get("xatol", options.get("tol"))
        self.fatol = options.get("fatol", options.get("tol"))
        self.next_look = 0.0
        self.reason: str | None = None

    def due(self, optimizer: PGPE) -> bool:
        if self.reason is None and self._within_tolerance(optimizer):
            self.reason = "tolerance"
        elif self.reason is None and optimizer.n_iter_ >= self.maxiter:
            self.reason = "maxiter"
        return self.reason is not None

    def _within_tolerance(self, optimizer: PGPE) -> bool:
        if self.xatol is not None:
            bounds = optimizer.bounds
            free = True if bounds is None else bounds.lb < bounds.ub
            if np.any((optimizer.sigma_ > self.xatol) & free):
                return False
        if self.fatol is None:
            return self.xatol is not None
        window = LEAST_WINDOW + 2 * optimizer.x0.size
        if optimizer.n_evals_ < max(window, self.next_look):
            return False
        self.next_look = LOOK_AGAIN * optimizer.n_evals_
        latest = optimizer.history_["score"][-window:]
        return bool(np.isfinite(latest).all() and np.ptp(latest) <= self.fatol)
