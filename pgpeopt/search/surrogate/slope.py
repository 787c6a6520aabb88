"""Where the loss is smooth, tiny perturbations give its exact slope, and a quasi-Newton model leads.

This is PGPE's estimator as sigma goes to 0: with orthogonal samples and the loss at the mean for a
baseline, the one-sided estimate is a forward difference and the symmetric one a central difference.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from pgpeopt.search.base import Task
from pgpeopt.search.convergence import negligible
from pgpeopt.search.surrogate.curvature import Curvature
from pgpeopt.search.surrogate.line import LineSearch
from pgpeopt.search.surrogate.quadratic import least_point

#: The first perturbation, in sigmas. Later ones lie within these factors of it, and are this share of
#: the length along which the model changes by the last gain. Central differences take longer ones.
PERTURBATION, PERTURBATION_RANGE, PERTURBATION_SHARE, CENTRAL_FACTOR = 1e-7, (0.01, 100.0), 1e-3, 30.0
#: A slope that would change the loss by this many times its size within one sigma may be noise.
SUSPECT_SLOPE = 300.0
#: The first trial step is at most this many typical samples long, or this many times the last step.
LONGEST_STEP, STEP_GROWTH = 5.0, 4.0
#: A line search ends when one more evaluation would gain less than this share of what one gained so far.
LINE_TOLERANCE = 0.3
#: One of the first two steps that gains less than this share of what the slope promised shows ripples.
ROUGH_SHARE = 0.1
#: A slope cannot lead along a wall, so this many steps in a row that end at one end the descent.
MOST_WALLED = 3
#: A step is short below this share of a typical sample, and three gain little below this share of the loss.
SHORT_STEP, SLIGHT_GAIN = 0.01, 0.003
#: With several workers, these multiples of a step are tried at once.
MULTIPLES = (1.0, 0.3, 2.5, 0.05)
#: Three steps end a descent by the Gaussian's rules for its losses, or when they gain less than this share of
#: all its gains, and the last is shorter than this.
SETTLED_SHARE, SETTLED_STEP = 1e-15, 1e-11


class SlopeDescent:
    """BFGS from one point. It offers ``points``, and moves on once all their ``losses`` are in.

    Lengths are in units of ``sigma``. Its ``stage`` is "probe", "halfway", "slope", "line" or "over".
    """

    def __init__(self, task: Task, start: np.ndarray, sigma: np.ndarray) -> None:
        self.task, self.sigma = task, sigma
        self.free = np.flatnonzero(task.domain.low < task.domain.high)
        size = len(self.free)
        self.point, self.loss = start, math.inf
        self.central = False
        self.n_steps = self.n_walled = 0
        self.gains: list[float] = []
        self.step = self.gradient = self.direction = np.zeros(size)
        self.curvature = Curvature(size)
        # The first direction, the probe, is a mixture, so that it shows a dependence on any parameter.
        mirror = task.rng.standard_normal(size) / math.sqrt(size)
        mirror[0] += 1
        self.curvature.axes -= np.outer(mirror, 2 * mirror / mirror.dot(mirror))
        self.line = LineSearch(0.0, 0.0, 0.0)
        self.trial_steps, self.best_trial = [1.0], start
        self.samples, self.sample_losses = self._perturbed(), np.zeros(size)
        self._offer("probe", np.array([start, self.samples[0]]))

    @property
    def smooth(self) -> bool:
        """Whether it got anywhere. If not, the loss is flat, noisy or rippled at this scale."""
        return len(self.gains) > 1

    @property
    def polishing(self) -> bool:
        """Whether its steps have become short, and change only the loss's later digits."""
        slight = self.smooth and sum(self.gains[-3:]) < SLIGHT_GAIN * abs(self.loss)
        return slight and bool(self.step.dot(self.step) < SHORT_STEP**2 * len(self.step))

    def _offer(self, stage: str, points: np.ndarray) -> None:
        self.stage, self.points, self.losses = stage, points, np.full(len(points), math.nan)

    def advance(self, rival: float) -> None:
        """All ``losses`` are in, and ``points`` are as evaluated. ``rival`` is the least loss known."""
        points, losses = self.points, self.losses
        if self.stage == "line":
            self._follow_line(rival)
        elif not np.isfinite(losses).all():
            self._end()
        elif self.stage == "probe":
            self.point, self.loss = points[0], float(losses[0])
            self.samples[0], self.sample_losses[0] = points[1], losses[1]
            change = abs(losses[1] - self.loss)
            if change == 0:
                self._end()
            elif change > SUSPECT_SLOPE * PERTURBATION * abs(self.loss):
                self._offer("halfway", 0.5 * (points[:1] + points[1:]))
            else:
                self._sample_from(1)
        elif self.stage == "halfway":
            change = self.sample_losses[0] - self.loss
            if abs(losses[0] - self.loss - 0.5 * change) > 0.01 * abs(change):
                self._end()
            else:
                self._sample_from(1)
        else:
            self.samples[-len(points) :], self.sample_losses[-len(points) :] = points, losses
            self._turn()

    def _end(self) -> None:
        self._offer("over", self.points[:0])

    def _sample_from(self, first: int) -> None:
        if first < len(self.samples):
            self._offer("slope", self.samples[first:].copy())
        else:
            self._turn()

    def _perturbed(self) -> np.ndarray:
        """Points around the current one, along the model's axes, so that stiff directions spoil no others."""
        domain, free, sigma = self.task.domain, self.free, self.sigma[self.free]
        first = max(PERTURBATION, 1e-12 * float(np.abs(self.point[free] / sigma).max()))
        first *= CENTRAL_FACTOR if self.central else 1.0
        below, above = (self.point - domain.low)[free] / sigma, (domain.high - self.point)[free] / sigma
        # Beside a bound, a parameter moves alone and inwards.
        clear = np.minimum(below, above) > 2 * PERTURBATION_RANGE[1] * first
        basis, softness = (
            np.diag(np.where(below > above, -1.0, 1.0)),
            self.curvature.inverse.diagonal().copy(),
        )
        if clear.any():
            basis[np.ix_(clear, clear)], softness[clear] = self.curvature.directions(clear)
        lengths = np.full(len(free), first)
        if self.curvature.softness:
            wanted = PERTURBATION_SHARE * np.sqrt(np.abs(softness) * self.gains[-1])
            lengths = np.clip(wanted, first * PERTURBATION_RANGE[0], first * PERTURBATION_RANGE[1])
        offsets = np.zeros((len(free), domain.dim))
        offsets[:, free] = basis * lengths[:, None] * sigma
        if domain.constraints is not None:
            offsets = domain.constraints.turn_inwards(self.point, offsets, self.sigma)
        if self.central:
            offsets = np.vstack([offsets, -offsets if domain.constraints is None else 2 * offsets])
            offsets[len(free) :][~clear] = 2 * offsets[: len(free)][~clear]
        return self.point + offsets

    def _estimate_gradient(self) -> np.ndarray:
        size = len(self.free)
        offsets = ((self.samples - self.point) / self.sigma)[:, self.free]
        changes = self.sample_losses - self.loss
        if self.central:
            # The second point of each direction cancels the curvature, on whichever side it lies.
            share = (offsets[:size] ** 2).sum(axis=1) / (offsets[size:] ** 2).sum(axis=1)
            offsets, changes = (
                offsets[:size] - share[:, None] * offsets[size:],
                changes[:size] - share * changes[size:],
            )
        elif self.curvature.softness:
            changes = changes - self.curvature.bend(offsets)
        _, _, gradient, singular = lapack.dgesv(offsets, changes)
        return gradient * math.nan if singular else gradient

    def _turn(self) -> None:
        """Learn the curvature from the new slope."""
        gradient = self._estimate_gradient()
        if not (np.isfinite(gradient).all() and gradient.any()):
            return self._end()
        self.curvature.learn(self.step, gradient - self.gradient)
        self.gradient = gradient
        self._set_out()

    def _set_out(self) -> None:
        """Start a line search along the model's step."""
        gradient, sigma, size = self.gradient, self.sigma[self.free], len(self.free)
        stretched = STEP_GROWTH * float(np.linalg.norm(self.step))
        first_length = max(math.sqrt(size), stretched)
        if not self.curvature.revise(gradient, self.gains[-1] if self.gains else 0.0, first_length):
            return self._end()
        root = self.curvature.root()
        axes = np.zeros((size, self.task.domain.dim))
        axes[:, self.free] = root * sigma
        target = least_point(self.task.domain, self.point, axes, root.dot(gradient))
        self.direction = (target - self.point)[self.free] / sigma
        slope = float(gradient.dot(self.direction))
        if not -math.inf < slope < 0:
            return self._stall()
        step = 1.0
        if self.gains:
            longest = max(LONGEST_STEP * math.sqrt(size), stretched)
            step = min(step, longest / float(np.linalg.norm(self.direction)), 4 * self.gains[-1] / -slope)
        self.line = LineSearch(self.loss, slope, LINE_TOLERANCE / (size + 1))
        self._try(step)

    def _try(self, step: float) -> None:
        steps = [step * multiple for multiple in MULTIPLES[: self.task.width]]
        self.trial_steps = [each for each in steps if each not in self.line.steps]
        points = np.tile(self.point, (len(self.trial_steps), 1))
        points[:, self.free] += np.outer(self.trial_steps, self.direction * self.sigma[self.free])
        self._offer("line", points)

    def _follow_line(self, rival: float) -> None:
        line = self.line
        if self.losses.min() < line.losses[line.best]:
            self.best_trial = self.points[self.losses.argmin()]
        line.add(self.trial_steps, self.losses.tolist())
        step = line.next_step()
        if step is not None:
            return self._try(step)
        if line.best == 0:
            return self._stall()
        gain, self.step = (
            self.loss - line.losses[line.best],
            ((self.best_trial - self.point) / self.sigma)[self.free],
        )
        self.point, self.loss = self.best_trial, line.losses[line.best]
        self.n_steps += 1
        if len(self.gains) < 2 and gain < ROUGH_SHARE * -self.gradient.dot(self.step):
            return self._end()
        self.gains.append(gain)
        recent = sum(self.gains[-3:]) if len(self.gains) > 2 else math.inf
        settled = recent < SETTLED_SHARE * sum(self.gains) and np.abs(self.step).max() < SETTLED_STEP
        self.n_walled = self.n_walled + 1 if line.walled else 0
        if settled or self.n_walled >= MOST_WALLED or recent < negligible(self.loss, rival):
            return self._end()
        self._resample()

    def _stall(self) -> None:
        """No step helps. Forward differences may be too coarse; if central ones are too, this is the end."""
        if self.central or not self.gains:
            return self._end()
        self.central, self.step = True, np.zeros(len(self.free))
        self._resample()

    def _resample(self) -> None:
        self.samples = self._perturbed()
        self.sample_losses = np.zeros(len(self.samples))
        self._sample_from(0)
