"""Find a feasible point, well inside the constraints."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pgpeopt.space.constraints import Constraints

#: Random points among which the first feasible one is looked for, descents from the best of them, and the
#: random steps of each.
N_PROBES, N_DESCENTS, N_STEPS = 200, 5, 2000
#: A region has an inside if some steps of this share of the scale stay in it.
NUDGE = 1e-9
#: SLSQP holds dense matrices, so larger problems go without it.
MOST_SLSQP_DIMENSIONS = 300


def find_anchor(constraints: Constraints, rng: np.random.Generator) -> np.ndarray:
    domain = constraints.space.domain
    probes = np.vstack([domain.start, domain.draw(rng.random((N_PROBES, domain.dim)))])
    excesses = np.array([constraints.excess(row) for row in domain.to_rows(probes)])
    best, least = probes[excesses.argmin()], excesses.min()
    for probe in probes[np.argsort(excesses)[:N_DESCENTS]]:
        if least < 0:
            break
        point = _descend(constraints, probe, rng)
        if (excess := constraints.at(point).max()) < least:
            best, least = point, excess
    if least > 0:
        raise ValueError(
            f"No feasible point was found: at best a constraint was {least:.3g} above 0. Check that the "
            "constraints can all hold within the bounds (feasible means g <= 0), or give a feasible x0."
        )
    if least < 0:
        return best
    # A constraint that is 0 wherever it holds does not tell the inside from the edge. An average does.
    centre = sum(islice(wander(constraints, best, rng), N_STEPS), np.zeros(domain.dim)) / N_STEPS
    anchor = centre if constraints.allows(centre) else best
    nudges = NUDGE * ~domain.discrete * domain.scale
    if not any(constraints.allows(rng.normal(anchor, nudges)) for _ in range(N_PROBES)):
        raise ValueError(
            "The constraints leave no room around the feasible points, as an equality would. Solve it for "
            "one of the parameters inside the objective, allow a tolerance, or give an x0 well inside."
        )
    return anchor


def wander(constraints: Constraints, point: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An endless random walk, in which the constraints are never broken by more than before."""
    domain = constraints.space.domain
    least = np.maximum(constraints.at(point), 0).sum()
    while True:
        moved = rng.random(domain.dim) < (1.0 if rng.random() < 0.5 else 2.0 / domain.dim)
        step = moved * domain.scale * rng.standard_normal(domain.dim) * 10 ** rng.uniform(-2, 0.5)
        trial = np.clip(point + step, domain.low, domain.high)
        if (total := np.maximum(constraints.at(trial), 0).sum()) <= least:
            point, least = trial, total
        yield point


def _descend(constraints: Constraints, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lower the inequalities: by SLSQP along the reals, and else by random steps."""
    domain = constraints.space.domain
    if domain.dim <= MOST_SLSQP_DIMENSIONS and not domain.discrete.all():
        for depth in (1e-1, 1e-3, 1e-6):
            margin = depth * np.abs(constraints.at(point))
            found = constraints.minimize(lambda u: (u @ u, 2 * u), point, np.diag(domain.scale), margin)
            if constraints.at(found).max() < 0:
                return found
    for found in islice(wander(constraints, point, rng), N_STEPS):
        if constraints.allows(found):
            break
    return found
