"""How long the search's episodes are: short at first, and longer wherever short ones rank differently."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pgpeopt.evaluation.objective import State

FIRST_SHARE, GROWTH = 0.2, 1.02


def horizon(state: State, limit: int) -> int:
    return min(limit, math.ceil(float(state.get("horizon", FIRST_SHARE * limit))))


def summarize(rewards: Sequence[np.ndarray], length: int, limit: int) -> State:
    return {"return": np.array(sum(each.sum() for each in rewards))}


def advance(state: State, reports: Sequence[State], limit: int) -> State:
    tied = len({float(report["return"]) for report in reports}) < 2
    return {"horizon": np.array(min(limit, horizon(state, limit) * (2 if tied else GROWTH)))}
