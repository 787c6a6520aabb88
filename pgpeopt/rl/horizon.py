"""How long the search's episodes are: short at first, but only while they rank as full ones do.

From time to time an update plays full episodes. This audit shows how each shorter length would have
ranked the same candidates, and the horizon rises to the first one that agrees.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from pgpeopt.evaluation.objective import State

# The constants were tuned on the tasks of benchmarks.control, with other seeds than it reports.
#: The first horizon as a share of the limit, and its growth with each update: full after 82 of them.
FIRST_SHARE, GROWTH = 0.2, 1.02
#: Its growth where episodes end by themselves, since a short one hides a later fall.
ENDED_GROWTH = 1.05
#: Shorter episodes are mostly their random start. On Pendulum they passed the audits and still misled.
LEAST_HORIZON = 200
#: Before each audit, short episodes take the steps of this many full updates.
AUDIT_GAP = 5.0
#: The rank correlation with full episodes that a length must reach.
LEAST_AGREEMENT = 0.3
#: The lengths that an audit compares, from the horizon to the limit.
N_LENGTHS = 5


def _horizon(state: State, limit: int) -> float:
    return float(state.get("horizon", min(limit, max(FIRST_SHARE * limit, LEAST_HORIZON))))


def _audit_in(state: State) -> float:
    """A run opens with an audit, unless a first update has gone to the observations' statistics."""
    return float(state.get("audit_in", AUDIT_GAP if state else 0.0))


def length(state: State, limit: int) -> int:
    """The steps of the next update's episodes."""
    return limit if _audit_in(state) <= 0 else min(limit, math.ceil(_horizon(state, limit)))


def _lengths(state: State, limit: int) -> np.ndarray:
    first = _horizon(state, limit)
    return np.minimum(np.ceil(first * (limit / first) ** np.linspace(0, 1, N_LENGTHS)), limit).astype(int)


def summarize(rewards: Sequence[np.ndarray], state: State, limit: int) -> State:
    """What `advance` needs of one candidate's episodes."""
    ends = _lengths(state, limit)
    returns = sum(each.cumsum().take(ends - 1, mode="clip") for each in rewards)
    return {"returns": np.asarray(returns), "steps": np.array(sum(map(len, rewards)) / len(rewards))}


def advance(state: State, reports: Sequence[State], limit: int) -> State:
    """The horizon after an update."""
    horizon, audit_in = _horizon(state, limit), _audit_in(state)
    if horizon < limit:
        returns, steps = (np.array([report[key] for report in reports]) for key in ("returns", "steps"))
        if audit_in > 0:
            audit_in -= steps.mean() / limit
            # Where the best tie and were cut off, what tells them apart comes later.
            best = returns[:, -1] == returns[:, -1].max()
            if best.sum() > 1 and steps[best].max() >= horizon:
                horizon = limit
        elif steps.max() > horizon and len(reports) > 1:
            horizon = _first_agreeing(returns, _lengths(state, limit))
            if np.ptp(returns[:, -1]):
                audit_in = AUDIT_GAP
        horizon = min(limit, horizon * (ENDED_GROWTH if steps.min() < length(state, limit) else GROWTH))
    return {"horizon": np.array(float(horizon)), "audit_in": np.array(audit_in)}


def _first_agreeing(returns: np.ndarray, lengths: np.ndarray) -> float:
    ranks = rankdata(returns, axis=0) - (len(returns) + 1) / 2
    norms = np.linalg.norm(ranks, axis=0)
    if not norms[-1]:
        return float(lengths[0])
    agrees = ranks[:, -1].dot(ranks) > LEAST_AGREEMENT * norms * norms[-1]
    return float(lengths[agrees.argmax()])
