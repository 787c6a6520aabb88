"""While evaluations are few, a model of the whole space picks each one from a pool of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from pgpeopt.search.base import Task
from pgpeopt.search.ranks import log_rank_weights, weigh
from pgpeopt.search.surrogate.kernels import matern, squared_lengths
from pgpeopt.search.surrogate.pool import Pool
from pgpeopt.search.surrogate.process import Process, model_targets

if TYPE_CHECKING:
    from pgpeopt.search.descent import Descent

# The constants were tuned on seven of the tables in benchmarks/tables.py.
#: The evaluations that are spread evenly before the model picks any.
N_OPENING = 8
#: The size of the pool, and the best points whose neighbours it holds.
POOL, N_PARENTS = 300, 5
#: The model's deviation is widened by this factor, since it is surer than it should be.
BOLDNESS = 1.1
#: After this many evaluations without a gain of this share of the losses' spread, one pick in so many
#: tries to improve on another choice than the best point's, whose optimum may be narrower but higher.
STALL, NOTABLE, RIVAL_TURN = 4, 0.02, 3
#: The model holds this many points at most: the best two thirds, and the newest of the others.
MOST_POINTS = 120
#: For each result, the Gaussian moves this share of the way to the weighted best fifth of them, and stays
#: this share of the range wide.
STEERING, ELITE_SHARE, NARROWEST = 0.2, 0.2, 0.01
#: The newest points still out that the next pick keeps clear of.
MOST_PENDING = 64
#: A budget is scarce up to this many evaluations for each parameter and one more.
SCARCE = 50
#: How long a survey lasts, as a base, a number for each parameter and a cap.
OF_LEVELS, WHEN_SCARCE, WHEN_AMPLE, WHEN_OPEN = (300, 0, 300), (60, 10, 200), (20, 5, 100), (0, 10, 100)
#: The same for the part of it that goes before a slope descent; at most half of the budget.
BEFORE_SLOPES = (20, 5, 60)


def survey_length(task: Task, sigma: np.ndarray) -> int:
    """For how many evaluations the survey leads; 0 where the Gaussian does from the start."""
    domain = task.domain
    scarce, spanned = task.max_evals <= SCARCE * (domain.dim + 1), domain.spanned_by(sigma).all()
    if not (domain.discrete.any() or (scarce and spanned)):
        return 0
    rule = OF_LEVELS if domain.discrete.all() else WHEN_SCARCE if scarce else WHEN_AMPLE
    base, per_parameter, cap = rule if spanned else WHEN_OPEN
    # The optimum may lie far outside the surveyed box, where only the Gaussian goes.
    return int(min(base + per_parameter * domain.dim, cap, math.inf if spanned else task.max_evals / 3))


class Survey:
    """Evaluates the pool's sample with the highest expected improvement."""

    def __init__(self, task: Task, sigma: np.ndarray) -> None:
        self.task = task
        self.pool = Pool(task.domain, sigma, task.rng)
        self.process = Process(self.pool.groups, task.domain.unordered)
        self.points, self.losses = np.empty((0, task.domain.dim)), np.empty(0)
        self.count = self.last_gain = self.n_turns = 0
        self.seen: set[bytes] = set()

    def learn(self, points: np.ndarray, losses: np.ndarray, descent: Descent) -> None:
        ranked = np.sort(self.losses[np.isfinite(self.losses)])
        if not len(ranked) or losses.min() < ranked[0] - NOTABLE * (ranked[3 * len(ranked) // 4] - ranked[0]):
            self.last_gain = self.count
        self.count += len(points)
        self.seen.update(_keys(points))
        self.points, self.losses = np.vstack([self.points, points]), np.append(self.losses, losses)
        if len(self.losses) > MOST_POINTS:
            priority = np.arange(len(self.losses))
            priority[self.losses.argsort(kind="stable")[: 2 * MOST_POINTS // 3]] += len(priority)
            keep = np.sort(priority.argsort()[-MOST_POINTS:])
            self.points, self.losses = self.points[keep], self.losses[keep]
        self._steer(descent, 1 - (1 - STEERING) ** len(points))

    def _steer(self, descent: Descent, rate: float) -> None:
        """Move the search distribution towards the best points."""
        n_elite = max(2, round(ELITE_SHARE * len(self.losses)))
        if len(self.losses) < 2 * n_elite:
            return
        by_rank = np.zeros((1, len(self.losses)))
        by_rank[0, : 2 * n_elite] = log_rank_weights(2 * n_elite)[0]
        weights, gaussian = weigh(self.losses, by_rank)[0], descent.gaussian
        offsets = self.points - gaussian.mean
        variances = gaussian.sigma**2 + rate * (weights.dot(offsets**2) - gaussian.sigma**2)
        gaussian.mean = gaussian.mean + rate * weights.dot(offsets)
        gaussian.sigma = np.maximum(np.sqrt(variances), NARROWEST * self.pool.width)
        descent.categories.update(self.points, weights, rate)

    @property
    def has_looked_around(self) -> bool:
        """Whether its best point is worth a slope descent, which would find only the nearest optimum."""
        base, per_parameter, cap = BEFORE_SLOPES
        return self.count >= min(base + per_parameter * self.task.domain.dim, cap, self.task.max_evals / 2)

    def recommend(self) -> np.ndarray:
        """The evaluated point that the model thinks best: under noise, not the luckiest."""
        if not self.task.noisy:
            return self.points[self.losses.argmin()]
        targets, noises = model_targets(self.losses)
        regression = self.process.condition(self.pool.features(self.points), targets, noises)
        return self.points[regression.smoothed().argmin()]

    def propose(self, n: int, descent: Descent) -> np.ndarray:
        task = self.task
        pending = self.points[:0] if task.pending is None else task.pending[-MOST_PENDING:]
        informed = len(self.losses) > 2 and self.losses.min() < self.losses.max()
        n_even = min(n, max(0, N_OPENING - self.count - len(pending))) if informed else n
        even = task.domain.snap(self.pool.even(n_even, task.rng)) if n_even else self.points[:0]
        if n_even == n:
            return even
        chosen, first = even, self.n_turns
        self.n_turns += n - n_even
        stalled = self.count - self.last_gain > STALL and bool(descent.categories.columns)
        n_rivals = self.n_turns // RIVAL_TURN - first // RIVAL_TURN if stalled else 0
        for count, rival in ((n - n_even - n_rivals, False), (n_rivals, True)):
            if count:
                pool, among = self._draw(max(POOL, 3 * count), descent, rival)
                picks = self._pick(
                    np.vstack([pending, chosen, pool]), len(pending) + len(chosen), count, among
                )
                chosen = np.vstack([chosen, picks])
        return chosen

    def _draw(self, size: int, descent: Descent, rival: bool) -> tuple[np.ndarray, np.ndarray]:
        """A pool, and the known points that it is to improve on, best first."""
        order, rng = self.losses.argsort(kind="stable"), self.task.rng
        column = level = -1
        if rival:
            column = descent.categories.columns[rng.integers(len(descent.categories.columns))]
            levels = self.points[order, column].astype(int)
            counts = np.bincount(levels, minlength=round(self.pool.width[column])) + 1.0
            # Of the choices but the best point's, the less tried one is the likelier.
            counts[levels[0]] = math.inf
            level = int((counts * rng.exponential(size=len(counts))).argmin())
            order = order[levels == level] if level in levels else order
        pool = self.pool.draw(size, self.points[order[:N_PARENTS]], descent.gaussian, descent.categories, rng)
        if rival:
            pool[:, column] = level
        return self.task.domain.snap(pool), order

    def _pick(self, pool: np.ndarray, n_out: int, n: int, among: np.ndarray) -> np.ndarray:
        """Pick ``n`` from a pool whose first ``n_out`` points are out already.

        Those, and each pick, are taken to score as predicted, so that the next pick differs.
        """
        process, features = self.process, self.pool.features(self.points)
        targets, noises = model_targets(self.losses)
        process.adapt(features, targets, noises, self.count)
        regression, scaled = (
            process.condition(features, targets, noises),
            process.scale(self.pool.features(pool)),
        )
        cross = matern(scaled, process.scale(features))
        gains = (regression.smoothed() if self.task.noisy else targets)[among].min() - cross.dot(
            regression.weights
        )
        explained = regression.explained(cross)
        variances = 1 - squared_lengths(explained)

        taken, picks, n_counted = set(_keys(pool[:n_out])), list(range(n_out)), 0
        tried = np.zeros(len(pool), dtype=bool)
        while len(picks) < n_out + n:
            for index in picks[n_counted : 2 * MOST_PENDING]:
                column = matern(scaled, scaled[index, None])[:, 0] - explained.dot(explained[index])
                column /= math.sqrt(max(variances[index], 0.0) + process.noise / process.signal)
                explained, variances = np.column_stack([explained, column]), variances - column * column
            n_counted = len(picks)
            order = np.argsort(-self._promise(gains, variances), kind="stable")
            for index in order[~tried[order]].tolist() or [order[0]]:
                tried[index] = True
                if self._worthwhile(pool[index], taken):
                    break
            picks.append(index)
        return pool[picks[n_out:]]

    def _promise(self, gains: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The expected improvement."""
        deviations = BOLDNESS * np.sqrt(self.process.signal * np.maximum(variances, 1e-12))
        z = gains / deviations
        return deviations * (z * ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))

    def _worthwhile(self, point: np.ndarray, taken: set[bytes]) -> bool:
        key, constraints = _keys(point[None])[0], self.task.domain.constraints
        if key in taken or (key in self.seen and not self.task.noisy):
            return False
        taken.add(key)
        return constraints is None or constraints.allows(point)


def _keys(points: np.ndarray) -> list[bytes]:
    return [point.tobytes() for point in points + 0.0]
