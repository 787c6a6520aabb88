"""While evaluations are few, a model of the whole space picks each one from a pool of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtr

from pgpeopt.search.base import Task
from pgpeopt.search.ranks import log_rank_weights, weigh
from pgpeopt.search.surrogate.kernels import matern, squared_lengths
from pgpeopt.search.surrogate.pool import Pool
from pgpeopt.search.surrogate.process import Process, model_targets

if TYPE_CHECKING:
    from pgpeopt.search.descent import Descent


class Span(NamedTuple):
    """A number of evaluations that grows with the dimension."""

    base: int
    per_parameter: int
    cap: int

    def at(self, dim: int) -> int:
        return min(self.base + self.per_parameter * dim, self.cap)


# process.py says where the constants come from.
#: The evaluations that are spread evenly before the model picks any.
N_OPENING = 3
#: The size of the pool, at least so many for each pick, and the best points whose neighbours it holds.
POOL, POOL_PER_PICK, N_PARENTS = 300, 3, 3
#: The first picks are cautious on the scale of the budget or of this horizon, whichever is less.
HORIZON = 70
#: Few points make the model too sure. At the share t of the horizon, its deviation is 1 + BOLDNESS / t times
#: as wide.
BOLDNESS = 0.19
#: It then expects worse near the sides, by (WARINESS / t) ** WARY_POWER times the pool's ``outwardness``.
#: Otherwise the first picks go to the corners, where it knows least and a result teaches least.
WARINESS, WARY_POWER = 0.5, 1.75
#: After this many evaluations without a gain of this share of the losses' spread, some picks try to improve
#: on another choice than the best point's, whose optimum may be narrower but higher: one in so many for each
#: parameter with choices, since among many of those a rival is only one more neighbour.
STALL, NOTABLE, RIVAL_TURN = 4, 0.02, 2
#: The model holds this many points at most: so many of the best, and the newest of the others.
MOST_POINTS, N_BEST_KEPT = 120, 80
#: For each result, the Gaussian moves this share of the way to the weighted best fifth of them, and stays
#: this share of the range wide.
STEERING, ELITE_SHARE, NARROWEST = 0.2, 0.2, 0.01
#: The newest points still out that the next pick keeps clear of.
MOST_PENDING = 64
#: A budget is scarce up to this many evaluations for each parameter and one more.
SCARCE = 50
#: How long a survey lasts: of discrete parameters alone, and otherwise by the budget.
OF_LEVELS, WHEN_SCARCE, WHEN_AMPLE = Span(300, 0, 300), Span(60, 10, 200), Span(20, 5, 100)
#: The same, and its most as a share of the budget, where the optimum may lie far outside the surveyed box.
WHEN_OPEN, OPEN_SHARE = Span(0, 10, 100), 1 / 3
#: The part of it that goes before a slope descent; at most half of the budget.
BEFORE_SLOPES = Span(20, 5, 60)


def survey_length(task: Task, sigma: np.ndarray) -> int:
    """For how many evaluations the survey leads; 0 where the Gaussian does from the start."""
    domain = task.domain
    scarce, spanned = task.max_evals <= SCARCE * (domain.dim + 1), domain.spanned_by(sigma).all()
    if not (domain.discrete.any() or (scarce and spanned)):
        return 0
    if not spanned:
        return int(min(WHEN_OPEN.at(domain.dim), OPEN_SHARE * task.max_evals))
    return (OF_LEVELS if domain.discrete.all() else WHEN_SCARCE if scarce else WHEN_AMPLE).at(domain.dim)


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
            priority[self.losses.argsort(kind="stable")[:N_BEST_KEPT]] += len(priority)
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
        return self.count >= min(BEFORE_SLOPES.at(self.task.domain.dim), self.task.max_evals / 2)

    def recommend(self) -> np.ndarray:
        """The evaluated point that the model thinks best: under noise, not the luckiest."""
        if not self.task.noisy:
            return self.points[self.losses.argmin()]
        (targets, noises), expected = model_targets(self.losses), self._expected(self.points)
        regression = self.process.condition(self.pool.features(self.points), targets - expected, noises)
        return self.points[(expected + regression.smoothed()).argmin()]

    @property
    def _progress(self) -> float:
        return self.count / min(HORIZON, self.task.max_evals)

    def _expected(self, points: np.ndarray) -> np.ndarray:
        """The model's prior mean."""
        return (WARINESS / self._progress) ** WARY_POWER * self.pool.outwardness(points)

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
        turn = RIVAL_TURN * len(descent.categories.columns)
        stalled = self.count - self.last_gain > STALL
        n_rivals = self.n_turns // turn - first // turn if stalled and turn else 0
        for count, rival in ((n - n_even - n_rivals, False), (n_rivals, True)):
            if count:
                pool, among = self._draw(max(POOL, POOL_PER_PICK * count), descent, rival)
                picks = self._pick(
                    np.vstack([pending, chosen, pool]), len(pending) + len(chosen), count, among
                )
                chosen = np.vstack([chosen, picks])
        return chosen

    def _draw(self, size: int, descent: Descent, rival: bool) -> tuple[np.ndarray, np.ndarray]:
        """A pool, and the known points that it is to improve on."""
        order, rng = self.losses.argsort(kind="stable"), self.task.rng
        pool = self.pool.draw(size, self.points[order[:N_PARENTS]], descent.gaussian, descent.categories, rng)
        if rival:
            column = descent.categories.columns[rng.integers(len(descent.categories.columns))]
            levels = self.points[order, column].astype(int)
            counts = np.bincount(levels, minlength=round(self.pool.width[column])) + 1.0
            # Of the choices but the best point's, the less tried one is the likelier.
            counts[levels[0]] = math.inf
            pool[:, column] = level = (counts * rng.exponential(size=len(counts))).argmin()
            order = order[levels == level] if level in levels else order
        return self.task.domain.snap(pool), order

    def _pick(self, pool: np.ndarray, n_out: int, n: int, among: np.ndarray) -> np.ndarray:
        """Pick ``n`` from a pool whose first ``n_out`` points are out already.

        Those, and each pick, are taken to score as predicted, so that the next pick differs.
        """
        process, features = self.process, self.pool.features(self.points)
        (targets, noises), expected = model_targets(self.losses), self._expected(self.points)
        process.adapt(features, targets - expected, noises, self.count)
        regression = process.condition(features, targets - expected, noises)
        scaled = process.scale(self.pool.features(pool))
        cross = matern(scaled, process.scale(features))
        # Even without noise, a score holds detail that the model cannot foresee, and so need not beat.
        best = (expected + regression.smoothed())[among].min()
        gains = best - self._expected(pool) - cross.dot(regression.weights)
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
        deviations = (1 + BOLDNESS / self._progress) * np.sqrt(
            self.process.signal * np.maximum(variances, 1e-12)
        )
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
