"""What the first steps of a slope descent have seen, in the form that a model of values takes."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.surrogate.slope import SlopeDescent

#: A slope's own samples lie too close for such a model. Points this share of the step away stand for them.
DRAWN_OUT = 4e-4


class Trail:
    """Points and their losses."""

    def __init__(self) -> None:
        self.points: list[np.ndarray] = []
        self.losses: list[float] = []

    def add(self, points: np.ndarray, losses: np.ndarray) -> None:
        self.points += list(points[losses < math.inf])
        self.losses += losses[losses < math.inf].tolist()

    def add_step(self, slope: SlopeDescent) -> None:
        """Add the slope that the last step followed, and the first time the point that it left."""
        (point, loss), curvature = slope.left, slope.curvature
        offsets = curvature.root() * (DRAWN_OUT * math.sqrt(2 * curvature.bend(slope.step)))
        # In the model's metric they are all as long, and they bend the loss as the step did.
        bend = DRAWN_OUT**2 * (slope.loss - loss - slope.gradient.dot(slope.step))
        self.add(point + slope.differences.widen(offsets), loss + offsets.dot(slope.gradient) + bend)
        if slope.n_steps == 1:
            self.add(point[None], np.array([loss]))
