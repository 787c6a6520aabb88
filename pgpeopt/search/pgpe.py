"""The default search: which part proposes, and where results go."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgpeopt.search.base import Search, Task, Told
from pgpeopt.search.descent import Descent, round_up
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.ranks import default_population
from pgpeopt.search.restarts import Restarts, doubled
from pgpeopt.search.sampling import LARGE
from pgpeopt.search.surrogate.archive import Archive
from pgpeopt.search.surrogate.kernels import OneThread
from pgpeopt.search.surrogate.local import archive_size
from pgpeopt.search.surrogate.scout import FIRST_TAG, Scout
from pgpeopt.search.surrogate.screen import Screen
from pgpeopt.search.surrogate.survey import Survey, survey_length

#: The tag of the start and of the survey's points. The descents' tags follow it.
OPENING = 0
#: The largest dimensions for kernel models and for slope descents, where each reaches about a fifth of a
#: millisecond for each evaluation.
MOST_MODELLED, MOST_SCOUTED = 100, 750
#: "auto" drops all models but slopes after this many evaluations for each parameter: an objective that can
#: be called more often is cheaper than the models.
SURROGATE_EVALS = 2000


class Settings(NamedTuple):
    """`PGPE`'s own parameters, checked; ``None`` where they are left to the search."""

    sigma: np.ndarray
    population: int | None
    full: bool
    surrogate: bool | None
    restarts: float | None


class PGPESearch(Search):
    """Descents of a Gaussian, one after the other. The surrogate helps in three ways.

    A `Scout` heads straight for the nearest optimum. A `Survey` picks each point by a model of the
    whole space while evaluations are few. Both take the Gaussian along to what they find. A `Screen` then
    spares most of the Gaussian's own samples their evaluation. Whatever a batch needs beyond what the first
    can offer comes from the next.
    """

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task)
        domain = task.domain
        self.settings = settings
        self.population = settings.population or default_population(domain.dim)
        self.restarts = Restarts(task, settings.sigma, settings.restarts)
        self.started = False
        self.n_told = self.n_rounds = 0
        self.best_loss, self.best_point = math.inf, domain.start
        self.archive: Archive | None = None
        self.scout: Scout | None = None
        self.survey: Survey | None = None
        # The returns of episodes shift with each update's seed and length, so no model of them lasts.
        wanted = not task.max_cost if settings.surrogate is None else settings.surrogate
        if wanted and domain.dim <= MOST_MODELLED:
            self.archive = Archive(domain.dim, archive_size(domain.dim))
            if survey_length(task, settings.sigma):
                self.survey = Survey(task, settings.sigma)
        continuous = not domain.discrete.any() and (domain.low < domain.high).any()
        if wanted and continuous and domain.dim <= MOST_SCOUTED:
            self.scout = Scout(task, settings.sigma)
        self.descent = self._new_descent(domain.start, OPENING + 1)

    # What the run reads

    @property
    def mean(self) -> np.ndarray:  # type: ignore[override]
        return self.descent.categories.with_favourites(self.descent.gaussian.mean)

    @property
    def sigma(self) -> np.ndarray:  # type: ignore[override]
        return self.descent.categories.with_doubts(self.descent.gaussian.sigma)

    @property
    def step_size(self) -> float:  # type: ignore[override]
        return self.descent.gaussian.step_size

    @property
    def wants_pending(self) -> bool:  # type: ignore[override]
        return self.survey is not None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        width = self.task.width
        if self.scout is not None and self.scout.offered:
            return round_up(self.scout.offered, width)
        if self.survey is not None or (not self.started and self.scout is not None and self.scout.due(0)):
            return width
        if not self.started and width == 1 and self.task.domain.dim > LARGE:
            return 1  # Joining the start to a population would copy it.
        return self.descent.batch_size + (not self.started and width == 1)

    @property
    def finished(self) -> bool:  # type: ignore[override]
        return self.n_converged > 0 and self.n_converged > self.restarts.limit

    @property
    def diverged(self) -> bool:  # type: ignore[override]
        return bool(self.restarts.far(self.best_point).any())

    @property
    def plain(self) -> bool:
        return self.archive is None and self.scout is None

    def seed_round(self, batch_number: int) -> int:
        return self.n_rounds

    def recommend(self) -> np.ndarray:
        if self.survey is not None and self.survey.count:
            with OneThread():
                return self.survey.recommend()
        return self.descent.recommend()

    def move_to(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        self.started = True
        self.descent.move_to(mean, sigma)

    # Proposing

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        if self.descent.over:
            self._restart()
        if self.started and self.plain:
            return self.descent.propose(n)
        scout, parts = self.scout, []
        with OneThread():
            if not self.started:
                self.started = True
                self._send_scout()
                # Unless earlier experiments gave it a better one, a scout's first point is the start.
                if scout is None or not scout.queue or self.best_loss < math.inf:
                    parts.append((self.task.domain.start[None], np.array([OPENING])))
            if scout is not None and scout.offered and n > len(parts):
                parts.append(scout.propose(n - len(parts)))
            missing = n - sum(len(tags) for _, tags in parts)
            if missing and self.survey is not None:
                parts.append((self.survey.propose(missing, self.descent), np.full(missing, OPENING)))
            elif missing:
                parts.append(self.descent.propose(missing))
        points, tags = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return points, tags

    def _send_scout(self) -> None:
        """The first sets out from the best point; the others are restarts."""
        scout, survey = self.scout, self.survey
        if scout is None or not self.started or not scout.due(self.n_told):
            return
        if not scout.n_sent:
            if survey is None or (survey.has_looked_around and self.best_loss < math.inf):
                scout.send(self.best_point, self.best_loss, self.n_told)
        elif survey is None and self.restarts.limit == math.inf:
            scout.send(self.restarts.new_start(), math.inf, self.n_told)

    def _new_descent(self, mean: np.ndarray, first_tag: int) -> Descent:
        settings, domain = self.settings, self.task.domain
        screen = None if self.archive is None else Screen(domain, self.archive, settings.sigma)
        gaussian = Gaussian(mean, settings.sigma, settings.full)
        return Descent(
            self.task, gaussian, self.population, settings.population is not None, screen, first_tag
        )

    def _restart(self) -> None:
        self.n_restarts += 1
        self.restarts.note_end(self.descent.gaussian.mean)
        # A user who asks on past the end gets new descents, but no ever larger batches.
        if not self.finished and self.settings.population is None:
            self.population = doubled(self.population)
        self.descent = self._new_descent(self.restarts.new_start(), self.descent.next_tag)

    # Learning

    def learn(self, told: Told) -> None:
        tags, losses = told.tags.tolist(), told.losses.tolist()
        self.n_told += len(tags)
        if (least := min(losses)) < self.best_loss:
            best = losses.index(least)
            self.best_loss, self.best_point = least, told.points[best].copy()
            # An earlier experiment beats all that the search has found.
            if (
                tags[best] < OPENING
                and self.survey is None
                and not self.descent.within_reach(self.best_point[None])[0]
            ):
                self.descent.move_to(self.best_point)
        if self.plain and min(tags) > OPENING and max(tags) < FIRST_TAG:
            self._learn_samples(told)
            return
        with OneThread():
            if self.scout is not None and (self.scout.route or max(tags) >= FIRST_TAG):
                told = self._learn_slopes(self.scout, told)
            if len(told.tags):
                self._learn_points(told)
            if self.settings.surrogate is None and self.n_told > SURROGATE_EVALS * self.task.domain.dim:
                self.archive = self.survey = self.descent.screen = None
                if self.scout is not None:
                    self.scout.may_model = False
            self._send_scout()

    def _learn_slopes(self, scout: Scout, told: Told) -> Told:
        """Give the scout its results, and return those that the other parts can use."""
        route = scout.route
        before = route.walk.loss if route else math.inf
        telling = scout.learn(told, self.best_loss)
        if route is not None and ((walk := route.walk).loss < before or not scout.route):
            if self.restarts.far(walk.point).any():
                scout.recall()
            first = scout.n_sent == 1 and not self.n_restarts and not walk.polishing
            if first and walk.n_steps and walk.loss < self.descent.convergence.best:
                self.descent.move_to(walk.point)
            if route.slope.smooth and not scout.route:
                self.restarts.note_end(walk.point)
                if self.survey is not None:
                    self.survey.learn(walk.point[None], np.array([walk.loss]), self.descent)
        return told if len(telling) == len(told.tags) else told.take(telling)

    def _learn_points(self, told: Told) -> None:
        if self.archive is not None:
            self.archive.add(told.points, told.losses)
        if (survey := self.survey) is not None:
            self.n_rounds += 1
            survey.learn(told.points, told.losses, self.descent)
            if survey.count >= survey_length(self.task, self.settings.sigma):
                self.survey = None
                self.descent.move_to(survey.recommend(), self.descent.gaussian.sigma)
            return
        tags = told.tags.tolist()
        if min(tags) <= OPENING or max(tags) >= FIRST_TAG:
            # Of the user's own points, those count as samples that the Gaussian could have drawn.
            keep = (told.tags > OPENING) & (told.tags < FIRST_TAG)
            if min(tags) < OPENING:
                keep |= (told.tags < OPENING) & self.descent.within_reach(told.points)
            told = told.take(keep)
        if len(told.tags):
            self._learn_samples(told)

    def _learn_samples(self, told: Told) -> None:
        if self.descent.learn(told, self.best_loss):
            self.n_rounds += 1
            self.n_converged += self.descent.over
