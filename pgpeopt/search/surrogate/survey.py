"""While evaluations are few, a model of the whole space picks each one from a pool of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from pgpeopt.search.base import Task
from pgpeopt.search.ranks import rates_for, weigh
from pgpeopt.search.surrogate.kernels import matern, squared_lengths
from pgpeopt.search.surrogate.process import Process, model_targets

if TYPE_CHECKING:
    from pgpeopt.search.descent import Descent

#: These constants were tuned on seven of the tables in benchmarks/tables.py.
#: The evaluations that are spread evenly before the model picks any.
N_OPENING = 8
#: The pool, and its shares of Gaussian samples and of uniform ones. The rest are neighbours of the best few.
POOL, GAUSSIAN_SHARE, UNIFORM_SHARE, N_PARENTS = 300, 0.3, 0.1, 5
#: The pool's Gaussian is at least this share of the range wide.
LEAST_WIDTH = 0.15
#: Neighbours lie between these shares of the range away, as powers of ten.
NEIGHBOUR_DECADES = (-2.0, -0.5)
#: The model's deviation is widened by this factor, since it is surer than it should be.
BOLDNESS = 1.1
BELIEF, NOTABLE, STALL, EXPLORING_TURN, WIDE, LEAST_VARIANCE = 1.0, 0.02, 6, 2, 3.0, 0.1
#: The model holds this many points at most: the best two thirds, and the newest of the others.
MOST_POINTS = 120
#: The Gaussian moves this share of the way to the weighted best fifth of them, for each result.
STEERING, ELITE_SHARE = 0.2, 0.2
#: The newest points still out that the next choice keeps clear of.
MOST_PENDING = 64
#: Of the choices of one parameter, this many have a feature of their own; further ones share them.
MOST_LEVELS = 64
#: A budget is scarce up to this many evaluations for each parameter, plus one.
SCARCE = 50


def survey_length(task: Task, sigma: np.ndarray) -> int:
    """For how many evaluations the survey leads; 0 where the Gaussian does from the start."""
    domain = task.domain
    scarce = task.max_evals <= SCARCE * (domain.dim + 1)
    if not (domain.discrete.any() or (scarce and domain.spanned_by(sigma).all())):
        return 0
    if not domain.spanned_by(sigma).all():
        # The optimum may lie far outside the surveyed box, where only the Gaussian goes.
        return int(min(task.max_evals / 3, 10 * domain.dim, 100))
    if domain.discrete.all():
        return 300
    return min(60 + 10 * domain.dim, 200) if scarce else min(20 + 5 * domain.dim, 100)


class Survey:
    """Evaluates the pool's sample with the highest expected improvement."""

    def __init__(self, task: Task, sigma: np.ndarray) -> None:
        from scipy.stats import qmc

        self.task, domain = task, task.domain
        whole = domain.spanned_by(sigma)
        self.low = np.where(whole, domain.low, np.maximum(domain.low, domain.start - 2 * sigma))
        width = np.where(whole, domain.high, np.minimum(domain.high, domain.start + 2 * sigma)) - self.low
        self.width = np.where(width > 0, width, 1.0)
        self.opening = self.low + self.width * qmc.Sobol(
            domain.dim, seed=int(task.rng.integers(2**32))
        ).random(32)
        sizes = np.where(domain.unordered, np.minimum(np.rint(self.width), MOST_LEVELS), 1).astype(int)
        self.groups = np.repeat(np.arange(domain.dim), sizes)
        #: For each feature, the choice that it marks.
        self.levels = np.concatenate([np.arange(size) for size in sizes])
        self.process = Process(self.groups, domain.unordered)
        self.points, self.losses = np.empty((0, domain.dim)), np.empty(0)
        self.count = self.last_gain = self.n_picked = 0
        self.seen: set[bytes] = set()

    def learn(self, points: np.ndarray, losses: np.ndarray, descent: Descent) -> None:
        if len(self.losses):
            ranked = np.sort(self.losses)
            scale = ranked[3 * np.isfinite(ranked).sum() // 4] - ranked[0]
            if not losses.min() >= ranked[0] - NOTABLE * scale:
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
        by_rank[0, :n_elite] = rates_for(2 * n_elite, 1).weights[0, :n_elite]
        weights, gaussian = weigh(self.losses, by_rank)[0], descent.gaussian
        offsets = self.points - gaussian.mean
        variances = gaussian.sigma**2 + rate * (weights.dot(offsets**2) - gaussian.sigma**2)
        gaussian.mean = gaussian.mean + rate * weights.dot(offsets)
        gaussian.sigma = np.maximum(np.sqrt(variances), 0.01 * self.width)
        descent.categories.update(self.points, weights, rate)

    def recommend(self) -> np.ndarray:
        """The evaluated point that the model thinks best: under noise, not the luckiest."""
        if not self.task.noisy:
            return self.points[self.losses.argmin()]
        features = self._features(self.points)
        regression, scaled = (
            self.process.condition(features, *model_targets(self.losses)),
            self.process.scale(features),
        )
        return self.points[matern(scaled, scaled).dot(regression.weights).argmin()]

    def _features(self, points: np.ndarray) -> np.ndarray:
        """Shares of the range; for choices marks, so that two that differ are 1 apart."""
        columns = ((points - self.low) / self.width)[:, self.groups]
        marks = (points[:, self.groups] % MOST_LEVELS == self.levels) * math.sqrt(0.5)
        return np.where(self.task.domain.unordered[self.groups], marks, columns)

    def propose(self, n: int, descent: Descent) -> np.ndarray:
        task = self.task
        pending = self.points[:0] if task.pending is None else task.pending[-MOST_PENDING:]
        informed = len(self.losses) > 2 and self.losses.min() < self.losses.max()
        n_even = n if not informed else min(n, max(0, N_OPENING - self.count - len(pending)))
        even, self.opening = self.opening[:n_even], self.opening[n_even:]
        if len(even) < n_even:
            even = np.vstack(
                [even, self.low + self.width * task.rng.random((n_even - len(even), task.domain.dim))]
            )
        if n_even == n:
            return even
        pending = np.vstack([pending, task.domain.snap(even)]) if n_even else pending
        return np.vstack([even, self._pick(self._pool(max(POOL, 3 * n), descent), pending, n - n_even)])

    def _pool(self, size: int, descent: Descent) -> np.ndarray:
        domain, rng = self.task.domain, self.task.rng
        pool = self.low + self.width * rng.random((size, domain.dim))
        n_gaussian = 2 * int(GAUSSIAN_SHARE * size / 2)
        n_near = size - n_gaussian - int(UNIFORM_SHARE * size)
        near, drawn = pool[:n_near], pool[n_near : n_near + n_gaussian]

        # Neighbours: one of the best points, with one parameter changed and a few others by chance.
        parents = self.points[self.losses.argsort(kind="stable")[:N_PARENTS]]
        parents = parents[(len(parents) * rng.random(n_near) ** 2).astype(int)]
        spacing = domain.spacing(parents[0])
        steps = (
            rng.standard_normal(near.shape) * self.width * 10 ** rng.uniform(*NEIGHBOUR_DECADES, (n_near, 1))
        )
        steps += np.copysign(spacing * 0.6, steps)
        changed = rng.random(near.shape) < np.where(domain.discrete, 0.7 / domain.dim, 0.5)
        changed[np.arange(n_near), rng.integers(domain.dim, size=n_near)] = True
        near[:] = np.where(changed, np.where(domain.unordered, near, parents + steps), parents)

        sigma = np.maximum(descent.gaussian.sigma, np.maximum(LEAST_WIDTH * self.width, 0.4 * spacing))
        offsets = rng.standard_normal((n_gaussian // 2, domain.dim)) * sigma
        drawn[::2], drawn[1::2] = descent.gaussian.mean + offsets, descent.gaussian.mean - offsets
        descent.categories.fill(drawn, rng)
        return domain.snap(pool)

    def _pick(self, pool: np.ndarray, pending: np.ndarray, n: int) -> np.ndarray:
        """Each pick, like each point still out, is taken to score as predicted, so that the next differs."""
        task, process = self.task, self.process
        features, (targets, noises) = self._features(self.points), model_targets(self.losses)
        process.adapt(features, targets, noises, self.count)
        regression = process.condition(features, targets, noises)
        pool = np.vstack([pending, pool]) if len(pending) else pool
        scaled = process.scale(self._features(pool))
        cross = matern(scaled, process.scale(features))
        predicted, explained = cross.dot(regression.weights), regression.explained(cross)
        variances = 1 - squared_lengths(explained)
        nugget = process.noise / process.signal
        least = (targets - regression.weights * noises * nugget).min() if task.noisy else targets.min()

        taken, picks = set(_keys(pending)), list(range(len(pending)))
        excluded = np.zeros(len(pool), dtype=bool)
        n_counted = 0
        while len(picks) < len(pending) + n:
            for index in picks[n_counted : 2 * MOST_PENDING]:
                column = matern(scaled, scaled[index, None])[:, 0] - explained.dot(explained[index])
                column /= math.sqrt(max(variances[index], 0.0) + BELIEF * nugget + 1e-9)
                explained, variances = np.column_stack([explained, column]), variances - column * column
            n_counted = len(picks)
            deviations = BOLDNESS * np.sqrt(process.signal * np.maximum(variances, 1e-12))
            self.n_picked += 1
            exploring = self.count - self.last_gain > STALL and self.n_picked % EXPLORING_TURN == 0
            if exploring:
                deviations = deviations * WIDE * (variances > LEAST_VARIANCE) + 1e-9
            z = (least - predicted) / deviations
            improvement = deviations * (z * ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))
            for index in np.argsort(np.where(excluded, np.inf, -improvement), kind="stable").tolist():
                if excluded[index]:
                    break
                excluded[index] = True
                if self._worthwhile(pool[index], taken):
                    break
            picks.append(index)
        return pool[picks[len(pending) :]]

    def _worthwhile(self, point: np.ndarray, taken: set[bytes]) -> bool:
        key, constraints = _keys(point[None])[0], self.task.domain.constraints
        if key in taken or (key in self.seen and not self.task.noisy):
            return False
        taken.add(key)
        return constraints is None or constraints.at(point).max(initial=0) <= 0


def _keys(points: np.ndarray) -> list[bytes]:
    return [point.tobytes() for point in points + 0.0]
