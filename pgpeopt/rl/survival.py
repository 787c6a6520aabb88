"""The reward for merely staying alive, which the early search mostly leaves out of its ranking.

It makes standing still a strong local optimum: every first attempt to move ends in a fall, and loses it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pgpeopt.evaluation.objective import State

#: The share that is left out. The rest keeps the order where survival is the whole task.
SHARE = 0.9
#: The share fades to nothing between these updates, so that the search ends on the true return.
FADE = (100, 200)


def summarize(rewards: Sequence[np.ndarray]) -> State:
    """What `advance` needs of one candidate's episodes."""
    episode = rewards[0]
    late = episode[len(episode) // 2 :]
    return {"pay": np.array([episode[0], late.sum() / len(late), episode.sum()])}


def advance(state: State, reports: Sequence[State]) -> State:
    """The bonus after an update."""
    updates, bonus = state.get("updates", 0) + 1, 0.0
    if reports and updates < FADE[1]:
        first, late, total = np.transpose([report["pay"] for report in reports])
        # The first step pays before any skill can show. The bonus stays below what the best episode earns
        # late on, or ending early would rank above going on.
        paid = max(0.0, min(np.median(first), late[total.argmax()]))
        bonus = float(paid * np.interp(updates, FADE, (SHARE, 0)))
    return {"updates": np.array(updates), "bonus": np.array(bonus)}


def merit(score: float, steps: float, state: State) -> float | None:
    """What the search ranks by, for a mean return over a mean number of steps."""
    bonus = float(state.get("bonus", 0.0))
    return score - bonus * steps if bonus else None
