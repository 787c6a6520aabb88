"""The candidates that a survey chooses from, and the features that its model sees of them."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.categories import Categories
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.space.domain import Domain

# process.py says where the constants come from.
#: The pool's shares of Gaussian samples and of uniform ones. The rest are neighbours of the best points.
GAUSSIAN_SHARE, UNIFORM_SHARE = 0.5, 0.05
#: The Gaussian samples spread at least over this share of the range, and this share of a whole number.
LEAST_WIDTH, LEAST_CELLS = 0.18, 0.4
#: Neighbours lie between these shares of the range away, as powers of ten. Besides one parameter, they
#: change each real one with the first chance, and the second number of the others.
NEIGHBOUR_DECADES, REAL_CHANCE, MORE_CHANGES = (-2.0, -0.4), 0.6, 1.0
#: A step from a whole number is longer by this share of its cell, and so leaves it.
PAST_CELL = 0.6
#: Of the choices of one parameter, this many have a feature of their own; further ones share them.
MOST_LEVELS = 64
#: The evenly spread points that are held ready; after them come random ones.
N_EVEN = 32
#: So many of them keep to this share of each range, around its middle.
N_CENTRAL, CENTRAL_SHARE = 7, 0.65


class Pool:
    """Draws from the surveyed box: the bounds; where they are only a fence, two sigmas each way."""

    def __init__(self, domain: Domain, sigma: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.stats import qmc

        self.domain = domain
        reach = np.where(domain.spanned_by(sigma), np.inf, 2 * sigma)
        self.low = np.maximum(domain.low, domain.start - reach)
        width = np.minimum(domain.high, domain.start + reach) - self.low
        self.width = np.where(width > 0, width, 1.0)
        self.sobol = qmc.Sobol(domain.dim, seed=int(rng.integers(2**32))).random(N_EVEN)
        central = self.sobol[:N_CENTRAL]
        central += np.where(domain.unordered, 0.0, 1 - CENTRAL_SHARE) * (0.5 - central)
        sizes = np.where(domain.unordered, np.minimum(np.rint(self.width), MOST_LEVELS), 1).astype(int)
        #: For each feature, its parameter and the choice that it marks.
        self.groups = np.repeat(np.arange(domain.dim), sizes)
        self.levels = np.concatenate([np.arange(size) for size in sizes])

    def features(self, points: np.ndarray) -> np.ndarray:
        """Shares of the range; for choices marks, so that two that differ are 1 apart."""
        columns = ((points - self.low) / self.width)[:, self.groups]
        marks = (points[:, self.groups] % MOST_LEVELS == self.levels) * math.sqrt(0.5)
        return np.where(self.domain.unordered[self.groups], marks, columns)

    def outwardness(self, points: np.ndarray) -> np.ndarray:
        """How near the points lie to the box's sides: 0 on average, and nearly level in the middle."""
        offsets = (2 * (points - self.low) / self.width - 1)[:, ~self.domain.unordered]
        return (np.minimum(offsets * offsets, 1.0) ** 2 - 1 / 5).sum(axis=1) / self.domain.dim

    def even(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Points that fill the box evenly."""
        unit, self.sobol = self.sobol[:n], self.sobol[n:]
        return self.low + self.width * np.vstack([unit, rng.random((n - len(unit), self.domain.dim))])

    def draw(
        self,
        size: int,
        best: np.ndarray,
        gaussian: Gaussian,
        categories: Categories,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Neighbours of the ``best`` points, mirrored samples of the distribution, and uniform ones."""
        domain = self.domain
        pool = self.low + self.width * rng.random((size, domain.dim))
        n_pairs = int(GAUSSIAN_SHARE * size / 2)
        n_near = size - 2 * n_pairs - int(UNIFORM_SHARE * size)
        near, drawn = pool[:n_near], pool[n_near : n_near + 2 * n_pairs]

        # The square favours the better parents.
        parents, spacing = best[(len(best) * rng.random(n_near) ** 2).astype(int)], domain.spacing(best[0])
        lengths = 10 ** rng.uniform(*NEIGHBOUR_DECADES, (n_near, 1))
        steps = rng.standard_normal(near.shape) * self.width * lengths
        steps += np.copysign(PAST_CELL * spacing, steps)
        changed = rng.random(near.shape) < np.where(domain.discrete, MORE_CHANGES / domain.dim, REAL_CHANCE)
        changed[np.arange(n_near), rng.integers(domain.dim, size=n_near)] = True
        near[:] = np.where(changed, np.where(domain.unordered, near, parents + steps), parents)

        sigma = np.maximum(gaussian.sigma, np.maximum(LEAST_WIDTH * self.width, LEAST_CELLS * spacing))
        offsets = rng.standard_normal((n_pairs, domain.dim)) * sigma
        drawn[::2], drawn[1::2] = gaussian.mean + offsets, gaussian.mean - offsets
        categories.fill(drawn, rng)
        return pool
