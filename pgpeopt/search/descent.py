"""One descent of the Gaussian, from a start until it converges."""

from __future__ import annotations

import math

import numpy as np

from pgpeopt.search.base import Task, Told
from pgpeopt.search.categories import Categories
from pgpeopt.search.confinement import confine, cornered
from pgpeopt.search.convergence import Convergence
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.noise import NoiseControl
from pgpeopt.search.ranks import rates_for, weigh
from pgpeopt.search.samples import LONGEST_EXCESS, Samples
from pgpeopt.search.sampling import Directions
from pgpeopt.search.surrogate.screen import Screen

#: On a plateau, sigma grows by this factor in each update.
WIDENING = 2.0
#: After this many updates in a corner with no new best, sigma shrinks by this factor in each.
CREEPING_AFTER, CREEPING = 2, 0.7
#: With many workers, an update waits for this share of them: oftener, results would be stale; less often, the
#: distribution would. Tuned by simulation on BBOB's instances 1 and 2.
WIDTH_SHARE = 1 / 3
#: The measured lag fades over this many results more than its own length, and by this much more, so that it
#: reaches 0. One straggler raises it to twice itself and the third number at most.
LAG_MEMORY, LAG_DECAY, LAG_JUMP = 8, 0.01, 4
#: A user who asks on and on without telling does not make each ask slower: past this many numbers, older
#: draws are let go, and their results are taken like any other points'.
MOST_KEPT = 20_000


def round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


def _on_a_peak(losses: np.ndarray, rival: float) -> bool:
    """Whether all pairs tie, so that they would cancel for ever, although one of them is the best yet."""
    return bool(losses.min() <= rival) and np.array_equal(losses[::2], losses[1::2])


class Descent:
    """Draws mirrored populations, hands them out, and updates once enough results are in.

    With a `Screen`, only the most promising samples are handed out, and its model ranks them all.
    Tags count up from ``first_tag``.
    """

    def __init__(
        self,
        task: Task,
        gaussian: Gaussian,
        population: int,
        fixed: bool,
        screen: Screen | None,
        first_tag: int,
    ) -> None:
        domain = task.domain
        self.task, self.gaussian, self.screen = task, gaussian, screen
        self.base_population, self.fixed = population, fixed
        self.categories = Categories(domain)
        if domain.confined:
            confine(gaussian, domain, population)
        self.noise = NoiseControl(task, population, gaussian.sigma)
        self.convergence = Convergence(gaussian.sigma, domain, population)
        self.sampler = Directions(domain.dim)
        self.nothing = np.empty((0, domain.dim))
        self.next_tag = first_tag
        self.over = False
        #: How many samples are handed out between one and its result, lately.
        self.lag = 0.0
        self._clear()

    def _clear(self) -> None:
        """Forget the population, because the distribution has moved."""
        self.first_tag = self.next_tag
        self.directions = self.points = self.queue = self.nothing
        self.results: list[Told] = []
        self.n_results = 0
        self.screening = self.screen is not None and self._may_screen(self.screen)

    def _may_screen(self, screen: Screen) -> bool:
        # Once noise has made the population grow, a model that seems to predict has only seen wider samples.
        swamped = self.task.noisy and self.noise.population > 2 * self.base_population
        return not swamped and screen.trusted(self.wary, self.base_population)

    @property
    def wary(self) -> bool:
        """Whether only a good model may stand in for evaluations."""
        return self.task.noisy or max(self.task.width, self.lag) >= self.base_population

    def move_to(self, mean: np.ndarray, sigma: np.ndarray | None = None) -> None:
        """Go on from a point that was found in another way."""
        self.gaussian.mean, self.noise.average = mean.copy(), None
        if self.categories.columns:
            self.categories = Categories(self.task.domain, favourite=mean)
        if sigma is not None:
            self.gaussian.sigma = sigma.copy()
            confine(self.gaussian, self.task.domain, self.base_population)
        self._clear()

    def recommend(self) -> np.ndarray:
        average = self.noise.average
        return self.categories.with_favourites(self.gaussian.mean if average is None else average)

    @property
    def wanted(self) -> int:
        """The evaluations in this update."""
        if self.task.width == 1 and not (self.lag or self.screening or self.task.noisy):
            return self.base_population
        least = int(WIDTH_SHARE * max(self.task.width, self.lag))
        if self.screening and self.screen is not None:
            return max(self.screen.wanted(self.base_population), least)
        if self.fixed:
            return self.base_population
        return max(self.noise.population if self.task.noisy else self.base_population, least // 2 * 2)

    @property
    def batch_size(self) -> int:
        wanted, width = self.wanted, self.task.width
        missing = wanted - (self.next_tag - self.first_tag)
        size = missing if missing > 0 else max(1, wanted - self.n_results)
        return size if self.fixed or width == 1 else round_up(size, width)

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        first = not len(self.points)
        if self.screening and self.screen is not None:
            # The worse half is never worth evaluating.
            if len(self.queue) - n < max(0, len(self.points) // 2 - 2):
                size = 2 * n
                if first:
                    size = max(
                        size,
                        2 * self.wanted,
                        self.base_population if self.fixed else self.screen.size(self.base_population),
                    )
                points = np.concatenate([self.queue[-size:], self._draw(size)])
                self.queue = self.screen.order(points, self.task.domain, first)
        elif first:
            self.queue = self._draw(max(n, self.wanted))
        elif len(self.queue) < n:
            self.queue = np.concatenate([self.queue, self._draw(n - len(self.queue))])
        points, self.queue = self.queue[:n], self.queue[n:]
        self.next_tag += n
        return points, np.arange(self.next_tag - n, self.next_tag)

    def _draw(self, n: int) -> np.ndarray:
        directions = self.sampler.draw((n + 1) // 2, self.task.rng)
        points = self.gaussian.mirror(directions)
        if self.categories.columns:
            self.categories.fill(points, self.task.rng)
        if 0 < self.points.size < MOST_KEPT:
            self.directions = np.concatenate([self.directions, directions])
            self.points = np.concatenate([self.points, points])
        else:
            self.directions, self.points = directions, points
            self.first_tag = self.next_tag + len(self.queue)
        return points

    def within_reach(self, points: np.ndarray) -> np.ndarray:
        """Which points the distribution could have drawn."""
        offsets = np.where(self.task.domain.unordered, 0.0, points - self.gaussian.mean)
        lengths = np.linalg.norm(self.gaussian.whiten(offsets), axis=1)
        return lengths < math.sqrt(self.gaussian.dim) + 2 * LONGEST_EXCESS

    def learn(self, told: Told, rival: float) -> bool:
        """Return whether that made an update. ``rival`` is the least loss that the whole search knows."""
        if self.over:
            return False
        if (tag := told.tags.item(0)) < self.first_tag or self.lag:
            # A user's own loop does not say how many candidates it keeps out, so that is measured.
            lag = self.next_tag - tag if 0 < tag < self.first_tag else 0
            faded = self.lag * (1 - 1 / (LAG_MEMORY + self.lag)) - LAG_DECAY
            self.lag = max(faded, min(lag, 2 * self.lag + LAG_JUMP), 0)
        self.results.append(told)
        self.n_results += len(told.tags)
        if self.n_results < self.wanted:
            return False
        self._update(Told.join(self.results), rival)
        self._clear()
        return True

    def _update(self, told: Told, rival: float) -> None:
        gaussian, task, screen = self.gaussian, self.task, self.screen
        if screen is not None:
            screen.refit(told, gaussian, task.domain, self.wary, self.base_population)
        flat = self.convergence.note(sorted(told.losses.tolist()), self.screening)
        if task.domain.confined and cornered(gaussian, task.domain):
            # Samples that tie because they were all clipped show no plateau. If those that fall inside are
            # worse, they come ever nearer, in case the optimum lies just short of the corner.
            flat = flat and bool((told.points != told.points[0]).any())
            if self.convergence.stale > CREEPING_AFTER and not (flat or task.noisy):
                gaussian.rescale(CREEPING)
        before = gaussian.sigma
        if flat:
            self._widen()
        elif screen is None or not self.screening:
            samples, losses, points = self._as_population(told)
            self._step(samples, losses, points)
            if samples.mirrored and losses[0] == losses[1] and _on_a_peak(losses, rival):
                gaussian.mean = points[losses.argmin()].copy()
        elif screen.model.quality > -1 and len(self.points):
            points = task.domain.evaluated(self.points) if screen.population is None else screen.population
            self._step(Samples(self.directions, True), screen.model.predict(points), points)
            screen.lead(gaussian)
        if not (flat or task.max_cost or self.convergence.gaining(task.noisy)):
            # Where the loss levels off, fleeing its one steep side would otherwise widen sigma without end.
            gaussian.sigma = np.minimum(
                gaussian.sigma, np.maximum(before, self.convergence.widest(task.noisy))
            )
        if task.noisy:
            self.noise.follow(gaussian)
        if task.domain.confined:
            confine(gaussian, task.domain, self.base_population)
        self.over = self.convergence.over(gaussian, flat, task.noisy, None if screen is None else rival)

    def _widen(self) -> None:
        """Past their first sigma, the narrowest widen first, so that parameters without effect stay near."""
        gaussian, first, domain = self.gaussian, self.convergence.first_sigma, self.task.domain
        narrowest = (gaussian.sigma / first).min(where=~domain.spanned_by(first), initial=math.inf)
        widest = np.maximum(gaussian.sigma, first * max(1.0, WIDENING * narrowest))
        gaussian.rescale(WIDENING)
        gaussian.sigma = np.minimum(gaussian.sigma, widest)

    def _as_population(self, told: Told) -> tuple[Samples, np.ndarray, np.ndarray]:
        """The samples behind the results, their losses and their points."""
        tags, whole = told.tags.tolist(), list(range(self.first_tag, self.first_tag + len(self.points)))
        if tags != whole and sorted(tags) == whole:
            tags, told = whole, told.take(told.tags.argsort())
        if tags == whole:
            return Samples(self.directions, True), told.losses, told.points
        offsets = np.where(self.task.domain.unordered, 0.0, told.proposed - self.gaussian.mean)
        return Samples(self.gaussian.whiten(offsets), False), told.losses, told.points

    def _step(self, samples: Samples, losses: np.ndarray, points: np.ndarray) -> None:
        rates = rates_for(len(losses), self.gaussian.dim)
        if self.task.noisy and not self.screening:
            self.noise.step(self.gaussian, samples, losses)
        else:
            self.gaussian.step(samples.gradient(losses, rates), rates)
        if self.categories.columns:
            self.categories.update(points, weigh(losses, rates.weights)[0])
