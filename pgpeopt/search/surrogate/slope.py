"""Where the loss is smooth, tiny perturbations give its exact slope, and a quasi-Newton model leads."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task
from pgpeopt.search.convergence import negligible
from pgpeopt.search.surrogate.curvature import Curvature
from pgpeopt.search.surrogate.differences import PERTURBATION, Differences
from pgpeopt.search.surrogate.line import MOST_STEPS, LineSearch
from pgpeopt.search.surrogate.quadratic import least_point
from pgpeopt.search.surrogate.walk import Walk

#: A slope that would change the loss by this many times its size within one sigma may be noise. It is, if
#: the loss halfway misses the straight line by the second number times the change.
SUSPECT_SLOPE, MOST_CROOKED = 300.0, 0.01
#: The first trial step is at most this many typical samples long, or this many times the last step.
LONGEST_STEP, STEP_GROWTH = 5.0, 4.0
#: By the slope alone, it promises at most this many times the last gain.
GAIN_GROWTH = 4.0
#: A line search ends when one more evaluation would gain less than this share of what one gained so far.
LINE_TOLERANCE = 0.3
#: One of the first two steps that gains less than this share of what the slope promised shows ripples.
ROUGH_SHARE = 0.1
#: A slope cannot lead along a wall, so this many steps in a row that end at one end the descent.
MOST_WALLED = 3
#: With several workers, these multiples of a step are tried at once.
MULTIPLES = (1.0, 0.3, 2.5, 0.05)
#: As many earlier trials are remembered as one line can have.
MOST_REMEMBERED = MOST_STEPS * len(MULTIPLES)
#: Three steps end a descent by the Gaussian's rules for its losses, or when they gain less than this share of
#: all its gains, and the last is shorter than this.
SETTLED_SHARE, SETTLED_STEP = 1e-15, 1e-11
#: The curvature is measured once, when a step still gains this share of the last but two, if that takes at
#: most the second share of the evaluations left, and there are no more parameters than the third number.
SLOW_SHARE, MEASURING_SHARE, MOST_MEASURED = 0.2, 0.2, 30


class SlopeDescent(Walk):
    """BFGS from one point, with ``budget`` evaluations left in the run.

    Lengths are in units of ``sigma``. Its ``stage`` is "probe", "halfway", "slope", "curvature" or "line".
    """

    def __init__(self, task: Task, start: np.ndarray, sigma: np.ndarray, budget: float) -> None:
        super().__init__(start, math.inf)
        self.task = task
        free = np.flatnonzero(task.domain.low < task.domain.high)
        self.size = size = len(free)
        self.may_measure = 1 < size <= MOST_MEASURED and size * (size + 3) / 2 <= MEASURING_SHARE * budget
        self.n_walled = 0
        #: The point that the last step left, and its loss.
        self.left = start, math.inf
        self.gains: list[float] = []
        self.step = self.gradient = self.direction = np.zeros(size)
        self.curvature = Curvature(size)
        # The first direction, the probe, is a mixture, so that it shows a dependence on any parameter.
        mirror = task.rng.standard_normal(size) / math.sqrt(size)
        mirror[0] += 1
        self.curvature.axes -= np.outer(mirror, 2 * mirror / mirror.dot(mirror))
        self.differences = Differences(task.domain, sigma, free, self.curvature)
        self.line = LineSearch(0.0, 0.0, 0.0)
        self.trial_steps, self.best_trial = [1.0], start
        #: The last lines' candidates, as bytes.
        self.tried: list[bytes] = []
        self.samples, self.sample_losses = self.differences.for_slope(start, 0.0), np.zeros(size)
        self._offer("probe", np.array([start, self.samples[0]]))

    @property
    def smooth(self) -> bool:
        """Whether it got anywhere. If not, the loss is flat, noisy or rippled at the scale of its samples."""
        return len(self.gains) > 1

    @property
    def recent_gain(self) -> float:
        return sum(self.gains[-3:]) if len(self.gains) > 2 else math.inf

    @property
    def recent_step(self) -> float:
        return math.sqrt(self.step.dot(self.step) / self.size)

    def resume(self, point: np.ndarray, loss: float, go_on: bool) -> None:
        """Take on a better point that a detour has found."""
        self.gains.append(self.loss - loss)
        self._move(point, loss)
        self.step = np.zeros(self.size)
        if go_on:
            self._resample()
        else:
            self._end()

    def advance(self, rival: float) -> None:
        points, losses = self.points, self.losses
        if self.stage == "line":
            self._follow_line(rival)
        elif self.stage == "curvature":
            self._measure()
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
            if abs(losses[0] - self.loss - 0.5 * change) > MOST_CROOKED * abs(change):
                self._end()
            else:
                self._sample_from(1)
        else:
            self.samples[-len(points) :], self.sample_losses[-len(points) :] = points, losses
            self._turn()

    def _sample_from(self, first: int) -> None:
        if first < len(self.samples):
            self._offer("slope", self.samples[first:].copy())
        else:
            self._turn()

    def _resample(self) -> None:
        self.samples = self.differences.for_slope(self.point, self.gains[-1])
        self.sample_losses = np.zeros(len(self.samples))
        self._sample_from(0)

    def _turn(self) -> None:
        """Learn the curvature from the new slope."""
        gradient = self.differences.slope(self.samples - self.point, self.sample_losses - self.loss)
        if not (np.isfinite(gradient).all() and gradient.any()):
            return self._end()
        self.curvature.learn(self.step, gradient - self.gradient)
        self.gradient = gradient
        self._set_out(self.gains[-1] if self.gains else 0.0)

    def _measure(self) -> None:
        """Put the measured curvature in place of the learnt one."""
        offsets, changes = self.points[: 2 * self.size] - self.point, self.losses - self.loss
        gradient = self.differences.slope(offsets, changes[: 2 * self.size])
        directions, hessian = self.differences.narrow(offsets[: self.size]), self.differences.bends(changes)
        if not self.curvature.replace(directions, hessian, gradient, self.recent_gain):
            return self._resample()
        self.gradient = gradient
        self._set_out(math.inf)

    def _set_out(self, gain: float) -> None:
        """Start a line search along the model's step, which may gain a few times ``gain``."""
        gradient, size = self.gradient, self.size
        stretched = STEP_GROWTH * math.sqrt(self.step.dot(self.step))
        if not self.curvature.revise(gradient, gain, max(math.sqrt(size), stretched)):
            return self._end()
        root = self.curvature.root()
        target = least_point(self.task.domain, self.point, self.differences.widen(root), root.dot(gradient))
        self.direction = self.differences.narrow(target - self.point)
        slope = float(gradient.dot(self.direction))
        if not -math.inf < slope < 0:
            return self._stall()
        step = 1.0
        if self.gains:
            longest = max(LONGEST_STEP * math.sqrt(size), stretched)
            step = min(step, float(longest / np.linalg.norm(self.direction)), GAIN_GROWTH * gain / -slope)
        self.line = LineSearch(self.loss, slope, LINE_TOLERANCE / (size + 1))
        self.tried = [*self.tried[-MOST_REMEMBERED:], self.task.domain.to_rows(self.point[None]).tobytes()]
        if not self._try(step):
            self._stall()

    def _try(self, step: float) -> bool:
        """Offer the step. Returns false where floats or bounds leave no new candidate."""
        steps = step * np.array(MULTIPLES[: self.task.width])
        points = self.point + self.differences.widen(steps[:, None] * self.direction)
        new = []
        for i, row in enumerate(self.task.domain.to_rows(points)):
            if steps[i] not in self.line.steps and (key := row.tobytes()) not in self.tried:
                self.tried.append(key)
                new.append(i)
        self.trial_steps = steps[new].tolist()
        self._offer("line", points[new])
        return bool(new)

    def _follow_line(self, rival: float) -> None:
        line, losses = self.line, self.losses.tolist()
        if min(losses) < line.losses[line.best]:
            self.best_trial = self.points[losses.index(min(losses))]
        line.add(self.trial_steps, losses)
        step = line.next_step()
        if step is not None and self._try(step):
            return None
        return self._take_step(rival) if line.best else self._stall()

    def _take_step(self, rival: float) -> None:
        """Move to the line's best point, and choose how to go on."""
        line, gains = self.line, self.gains
        gain = self.loss - line.losses[line.best]
        self.step = self.differences.narrow(self.best_trial - self.point)
        self.left = self.point, self.loss
        self._move(self.best_trial, line.losses[line.best])
        if len(gains) < 2 and gain < ROUGH_SHARE * -self.gradient.dot(self.step):
            return self._end()
        gains.append(gain)
        recent = self.recent_gain
        settled = recent < SETTLED_SHARE * sum(gains) and np.abs(self.step).max() < SETTLED_STEP
        self.n_walled = self.n_walled + 1 if line.walled else 0
        if settled or self.n_walled >= MOST_WALLED or recent < negligible(self.loss, rival):
            return self._end()
        if self.may_measure and len(gains) > 2 and gain > SLOW_SHARE * gains[-3]:
            points = self.differences.for_curvature(self.point, max(abs(self.loss), recent))
            if points is not None:
                self.may_measure = False
                return self._offer("curvature", points)
        self._resample()

    def _stall(self) -> None:
        """No step helps. Forward differences may be too coarse; if central ones are too, this is the end."""
        if self.differences.central or not self.gains:
            return self._end()
        self.differences.central, self.step = True, np.zeros(self.size)
        self._resample()
