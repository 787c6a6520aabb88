"""With few parameters, every evaluation can be a step: to the optimum of a model of all the points nearby."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import lapack

from pgpeopt.search.convergence import negligible
from pgpeopt.search.surrogate.archive import Archive
from pgpeopt.search.surrogate.quadratic import least_point, trust_damping
from pgpeopt.search.surrogate.slope import SETTLED_STEP, SlopeDescent
from pgpeopt.search.surrogate.taylor import OUTLIER, Taylor
from pgpeopt.search.surrogate.trail import Trail
from pgpeopt.search.surrogate.walk import Walk

# The constants were tuned on BBOB's instances from 20 up, and on smooth fits.
#: The model's points for each coefficient of a quadratic, and the share of them that judges it.
PER_TERM, JUDGING_SHARE = 3, 0.25
#: A step is good if it gains this share of what the model promised.
GOOD_SHARE = 0.6
#: The next radius is the larger of these multiples, of the step and of the radius.
AFTER_GOOD, AFTER_POOR = (2.0, 1.2), (0.78, 0.5)
#: The first radius along a trail, in lengths of its last step.
TRAIL_RADIUS = 0.6
#: Without a trail: the first radius in typical samples, and the last in sigmas, below which slopes may serve.
WIDE_RADIUS, WIDE_END = 0.7, 0.01
#: The model is minimised by about this many Newton steps, each at most this share of the radius, until one
#: adds less than the third share to the gain or the fourth share of the radius is reached.
N_NEWTON, NEWTON_SHARE, NEWTON_GAIN, EDGE = 3, 0.55, 0.01, 0.9
#: The metric follows the model's Hessian to this power, no curvature counting as less than this share.
FOLLOWING, LEAST_SHARE = 0.34, 0.1
#: It ends after this many evaluations for each parameter, or this many that failed.
LONGEST, MOST_FAILED = 80, 10


class RegionDescent(Walk):
    """A trust region from where a `SlopeDescent` stands. Its ``stage`` is "opening" or "step".

    It goes on along the descent's ``trail``. Without one, slopes have failed, and it opens with wide samples.
    """

    def __init__(self, slope: SlopeDescent, trail: Trail | None) -> None:
        super().__init__(slope.point, slope.loss)
        self.differences, self.size = slope.differences, slope.size
        self.n_points = PER_TERM * (self.size + 1) * (self.size + 2) // 2
        self.seen = Archive(len(slope.point), 3 * self.n_points)
        self.model = Taylor(self.size)
        #: The whitened length of the step that is out, and the gain that it promises.
        self.length = self.promise = 0.0
        #: The least loss after each step.
        self.record = [self.loss]
        self.n_failed = 0
        #: The metric's eigenvectors, as columns, and its eigenvalues.
        self.axes, self.stiffness = slope.curvature.axes.T, np.ones(self.size)
        if trail is None:
            self.radius, self.least_radius = WIDE_RADIUS * math.sqrt(self.size), WIDE_END
            self.seen.add(self.point[None], np.array([self.loss]))
            self._offer(
                "opening", self.point + self._inwards(self.differences.widen(self.radius * self.axes.T))
            )
        else:
            self.stiffness = _normalised(1 / slope.curvature.values)
            self.radius = TRAIL_RADIUS * math.sqrt((slope.step.dot(self.axes) ** 2).dot(self.stiffness))
            self.least_radius = SETTLED_STEP
            self.seen.add(np.array(trail.points), np.array(trail.losses))
            self._step()

    def _inwards(self, offsets: np.ndarray) -> np.ndarray:
        """Reverse the coordinates that would leave the bounds."""
        domain, points = self.differences.domain, self.point + offsets
        return np.where((points < domain.low) | (points > domain.high), -offsets, offsets)

    @property
    def recent_gain(self) -> float:
        n = 2 * (self.size + 1)
        return self.record[-n] - self.loss + self.promise if len(self.record) > n else math.inf

    @property
    def recent_step(self) -> float:
        return self.radius / math.sqrt(self.size)

    def advance(self, rival: float) -> None:
        best, finite = self.losses.argmin(), self.losses < math.inf
        gain = self.loss - self.losses.item(best)
        self.seen.add(self.points[finite], self.losses[finite])
        if gain > 0:
            self._move(self.points[best], self.losses.item(best))
        if self.stage == "opening":
            return self._step()
        self.record.append(self.loss)
        if gain < -OUTLIER * self.model.unit:
            # The model ignores a failure or a penalty, so only a shorter step keeps clear of it.
            self.radius, self.n_failed = AFTER_POOR[1] * self.length, self.n_failed + 1
        else:
            of_step, of_radius = AFTER_GOOD if gain > GOOD_SHARE * self.promise else AFTER_POOR
            self.radius = max(of_step * self.length, of_radius * self.radius)
        spent = len(self.record) > LONGEST * self.size or self.n_failed >= MOST_FAILED
        # A step that ties has met a plateau or the loss's rounding.
        settled = gain == 0 or self.radius < self.least_radius
        if spent or settled or self.recent_gain < negligible(self.loss, rival):
            return self._end()
        self._step()

    def _step(self) -> None:
        points, losses = self.seen.newest()
        offsets = self.differences.narrow(points - self.point).dot(self.axes)
        distances = (offsets * offsets).dot(self.stiffness)
        nearest = distances.argsort(kind="stable")[self.n_points :: -1]
        excess = losses[nearest] - self.loss
        usable = (distances[nearest] > 0) & (excess <= OUTLIER**2 * np.sort(excess)[len(excess) // 2])
        nearest = nearest[usable]
        n_judges = min(len(nearest), math.ceil(JUDGING_SHARE * self.n_points))
        if not self.model.fit(offsets[nearest], excess[usable], self.stiffness, n_judges):
            return self._end()
        point, hessian = self._minimise()
        if not 0 < self.promise < math.inf:
            return self._end()
        self._follow(hessian)
        self._offer("step", point[None])

    def _minimise(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's best point within the region and the domain, and its Hessian there."""
        differences, roots = self.differences, np.sqrt(self.stiffness)
        color, whiten = differences.widen((self.axes / roots).T), self.axes * roots
        point, value, gradient, hessian = self.point, 0.0, self.model.gradient, self.model.hessian
        offset, reach = np.zeros(self.size), NEWTON_SHARE * self.radius
        for attempt in range(1, 2 * N_NEWTON + 1):
            values, vectors, _ = lapack.dsyevd(hessian)
            slopes = gradient.dot(vectors)
            scales = (values + trust_damping(slopes, values, reach)) ** -0.5
            trial = least_point(differences.domain, point, (vectors * scales).T.dot(color), slopes * scales)
            further = differences.narrow(trial - self.point).dot(whiten)
            before, found = value, self.model.at(further)
            if found[0] < value:
                point, offset, (value, gradient, hessian) = trial, further, found
                at_edge = offset.dot(offset) > (EDGE * self.radius) ** 2
                if at_edge or value > (1 + NEWTON_GAIN) * before or attempt >= N_NEWTON:
                    break
            elif not (reach := float(np.linalg.norm(further - offset)) / 3) > 0:
                break
        self.length, self.promise = math.sqrt(offset.dot(offset)), self.model.gain(value)
        return point, hessian

    def _follow(self, hessian: np.ndarray) -> None:
        """Bend the metric towards a Hessian that is given in its whitened coordinates."""
        values, vectors, _ = lapack.dsyevd(hessian)
        sizes = np.abs(values) + 1e-300
        root = (self.axes * np.sqrt(self.stiffness)).dot(vectors)
        metric = (root * np.maximum(sizes / sizes.max(), LEAST_SHARE) ** FOLLOWING).dot(root.T)
        values, self.axes, _ = lapack.dsyevd(metric)
        self.stiffness = _normalised(values)


def _normalised(values: np.ndarray) -> np.ndarray:
    """With a geometric mean of 1, and no further apart than floats resolve."""
    logs = np.log(np.maximum(values, 1e-14 * values.max()))
    return np.exp(logs - logs.sum() / len(logs))
