"""What the searches on a scout's route have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

#: Steps are short below this share of a typical sample, and gain little below this share of the loss.
SHORT_STEP, SLIGHT_GAIN = 0.01, 0.003


class Walk(ABC):
    """Offers ``points``, and moves on once all their ``losses`` are in. Its last ``stage`` is "over"."""

    stage: str
    points: np.ndarray
    losses: np.ndarray

    def __init__(self, start: np.ndarray, loss: float) -> None:
        #: Where it stands, and how often it has moved.
        self.point, self.loss, self.n_steps = start, loss, 0

    @abstractmethod
    def advance(self, rival: float) -> None:
        """All ``losses`` are in, and ``points`` are as evaluated. ``rival`` is the least loss known."""

    @property
    def recent_gain(self) -> float:
        """What its last few steps have gained; infinite where it cannot tell."""
        return math.inf

    @property
    def recent_step(self) -> float:
        """The length of its steps, relative to a typical sample's."""
        return math.inf

    @property
    def polishing(self) -> bool:
        """Whether its steps have become short, and change only the loss's later digits."""
        return self.recent_gain < SLIGHT_GAIN * abs(self.loss) and self.recent_step < SHORT_STEP

    def _move(self, point: np.ndarray, loss: float) -> None:
        self.point, self.loss = point, loss
        self.n_steps += 1

    def _offer(self, stage: str, points: np.ndarray) -> None:
        self.stage, self.points, self.losses = stage, points, np.full(len(points), math.nan)

    def _end(self) -> None:
        self._offer("over", self.point[None][:0])
