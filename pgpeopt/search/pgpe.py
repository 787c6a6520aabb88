"""The default search: which part proposes, where results go, and when to start again."""

from __future__ import annotations

import contextlib
import math
from typing import NamedTuple

import numpy as np

from pgpeopt.search.base import Search, Task, Told
from pgpeopt.search.categories import Categories
from pgpeopt.search.confinement import confine
from pgpeopt.search.descent import Descent
from pgpeopt.search.gaussian import Gaussian
from pgpeopt.search.ranks import default_population
from pgpeopt.search.surrogate.archive import Archive
from pgpeopt.search.surrogate.kernels import OneThread
from pgpeopt.search.surrogate.local import neighbourhood_size
from pgpeopt.search.surrogate.scout import Scout
from pgpeopt.search.surrogate.screen import Screen
from pgpeopt.search.surrogate.slope import SlopeDescent
from pgpeopt.search.surrogate.survey import Survey, survey_length
from pgpeopt.space.domain import Domain

#: The tag of the start and of the survey's points. The descents' follow it; the scouts' start at the second.
OPENING, FIRST_SCOUT = 0, 2**40
#: Restarts double the population up to this size.
MOST_POPULATION = 512
#: "auto" uses the surrogate up to this dimension, and up to this many evaluations for each parameter.
MOST_AUTO_SURROGATE, SURROGATE_EVALS = 100, 2000
#: A slope descent needs a budget for this many steps.
LEAST_SLOPE_STEPS = 10
#: Slope descents from new starts may take this many evaluations for each of the Gaussian's,
SCOUTING_SHARE = 0.5
#: until more than this share of them has found the loss rough.
MOST_ROUGH = 0.5
#: A best point this many first sigmas from the start looks like running away, unless the search settles there.
RUNAWAY = 1e9
RESTART_SPREAD = 1.0


class Settings(NamedTuple):
    """`PGPE`'s own parameters, checked; ``None`` where they are left to the search."""

    sigma: np.ndarray
    population: int | None
    full: bool
    surrogate: bool | None
    restarts: float | None


class PGPESearch(Search):
    """Descents of a Gaussian, one after the other. The surrogate helps in three ways.

    A `Scout` follows exact slopes where the loss is smooth. A `Survey` picks each point by a model of the
    whole space while evaluations are few. Both move the Gaussian along with what they find. A `Screen`
    then spares most of the Gaussian's own samples their evaluation.
    """

    def __init__(self, task: Task, settings: Settings) -> None:
        super().__init__(task)
        domain = task.domain
        self.settings = settings
        self.population = settings.population or default_population(domain.dim)
        self.started = False
        self.n_told = self.n_scouted = self.n_scouts = self.n_rough = self.n_rounds = 0
        self.best_loss, self.best_point = math.inf, domain.start
        #: The mean of the start and of the places where descents ended, and their number.
        self.centre, self.n_ends = domain.start, 1
        self.archive: Archive | None = None
        self.scout: Scout | None = None
        self.survey: Survey | None = None
        self.next_scout_tag = FIRST_SCOUT
        if settings.surrogate or (
            settings.surrogate is None and domain.dim <= MOST_AUTO_SURROGATE and not task.max_cost
        ):
            self.archive = Archive(domain.dim, 3 * neighbourhood_size(domain.dim))
            if survey_length(task, settings.sigma):
                self.survey = Survey(task, settings.sigma)
        self.descent = self._new_descent(domain.start, OPENING + 1)

    # What the run reads

    @property
    def mean(self) -> np.ndarray:  # type: ignore[override]
        return self.descent.categories.summarise(self.descent.gaussian.mean, self.descent.gaussian.sigma)[0]

    @property
    def sigma(self) -> np.ndarray:  # type: ignore[override]
        return self.descent.categories.summarise(self.descent.gaussian.mean, self.descent.gaussian.sigma)[1]

    @property
    def step_size(self) -> float:  # type: ignore[override]
        return self.descent.gaussian.step_size

    @property
    def wants_pending(self) -> bool:  # type: ignore[override]
        return self.survey is not None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        width = self.task.width
        if self.scout is not None and self.scout.queue:
            return -(-len(self.scout.queue) // width) * width
        if self.survey is not None or (not self.started and self._may_scout()):
            return width
        return self.descent.batch_size + (not self.started and width == 1)

    @property
    def finished(self) -> bool:  # type: ignore[override]
        if self.settings.restarts is None:
            return self.n_converged > 0 and not self.task.persistent
        return self.n_converged > self.settings.restarts

    def seed_round(self, batch_number: int) -> int:
        return self.n_rounds

    def move_to(self, mean: np.ndarray, sigma: np.ndarray) -> None:
        self.started, self.scout = True, None
        self._recentre(mean, sigma)

    # Proposing

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        if self.started and self.archive is None and not self.descent.over:
            return self.descent.propose(n)
        with self._threads():
            parts = []
            if self.descent.over:
                self._restart()
            if not self.started:
                self.started = True
                start = self.task.domain.start
                if self._may_scout():
                    self._send_scout(self.best_point)
                if self.scout is None or self.best_point is not start:
                    parts.append((start[None], np.array([OPENING])))
            if self.scout is not None and self.scout.queue and n > len(parts):
                parts.append(self.scout.propose(n - len(parts)))
            if missing := n - sum(len(tags) for _, tags in parts):
                if self.survey is not None:
                    parts.append((self.survey.propose(missing, self.descent), np.full(missing, OPENING)))
                else:
                    parts.append(self.descent.propose(missing))
        return (
            parts[0]
            if len(parts) == 1
            else (np.vstack([p for p, _ in parts]), np.hstack([t for _, t in parts]))
        )

    def _threads(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self.archive is None else OneThread()

    def _new_descent(self, mean: np.ndarray, first_tag: int) -> Descent:
        settings, domain = self.settings, self.task.domain
        if settings.surrogate is None and (
            self.n_told > SURROGATE_EVALS * domain.dim or self.population > neighbourhood_size(domain.dim)
        ):
            self.archive = self.scout = self.survey = None
        screen = None if self.archive is None else Screen(domain, self.archive)
        sigma = np.where(
            domain.closed & (domain.low < domain.high),
            np.minimum(settings.sigma, domain.high - domain.low),
            settings.sigma,
        )
        gaussian = Gaussian(mean, sigma, settings.full)
        return Descent(
            self.task, gaussian, self.population, settings.population is not None, screen, first_tag
        )

    def _restart(self) -> None:
        self.n_restarts += 1
        self._note_end(self.descent.gaussian.mean)
        if not self.finished and self.settings.population is None:
            self.population = max(self.population, min(2 * self.population, MOST_POPULATION))
        self.descent = self._new_descent(self._new_start(), self.descent.next_tag)

    def _note_end(self, point: np.ndarray) -> None:
        if not self.diverged:
            self.n_ends += 1
            self.centre = self.centre + (point - self.centre) / self.n_ends

    def _new_start(self) -> np.ndarray:
        """Anywhere within closed bounds; along open ones, around where descents have ended."""
        domain, rng = self.task.domain, self.task.rng
        near = self.centre + RESTART_SPREAD * self.settings.sigma * rng.standard_normal(domain.dim)
        point = np.where(domain.closed, domain.draw(rng.random(domain.dim)), near)
        return domain.to_points(domain.repair(point[None]))[0]

    def _may_scout(self) -> bool:
        task, domain = self.task, self.task.domain
        if (
            self.archive is None
            or task.noisy
            or self.n_rough > MOST_ROUGH * self.n_scouts
            or self.n_scouts > self.n_told
        ):
            return False
        return _continuous(domain) and task.max_evals >= LEAST_SLOPE_STEPS * (domain.dim + 2)

    def _send_scout(self, start: np.ndarray) -> None:
        domain = self.task.domain
        if domain.constraints is not None:
            start = domain.to_points(domain.repair(start[None]))[0]
        self.scout = Scout(
            SlopeDescent(domain, start, self.settings.sigma, self.task.rng), self.next_scout_tag
        )
        self.n_scouts += 1

    # Learning

    def learn(self, told: Told) -> None:
        tags = told.tags.tolist()
        self.n_told += len(tags)
        losses = told.losses.tolist()
        least = min(losses)
        best = losses.index(least)
        improved = least < self.best_loss
        if improved:
            self.best_loss, self.best_point = least, told.points[best].copy()
        with self._threads():
            if self.scout is not None or max(tags) >= FIRST_SCOUT:
                told = self._learn_slopes(told)
                if not len(told.tags):
                    return
            if self.archive is not None:
                self.archive.add(told.points, told.losses)
            if self.survey is not None:
                self._learn_survey(told)
                return
            if min(tags) <= OPENING:
                told = self._learn_others(told, improved and tags[best] < OPENING)
            if len(told.tags):
                self._learn_samples(told)

    def _learn_samples(self, told: Told) -> None:
        descent = self.descent
        was_over, n_updates = descent.over, descent.convergence.n_updates
        descent.learn(told, self.best_loss)
        if descent.convergence.n_updates == n_updates:
            return
        self.n_rounds += 1
        if descent.over and not was_over:
            self.n_converged += 1
        if descent.over or not self.n_rounds % 8:
            self._check_runaway()
        if self.archive is None:
            return
        if self.settings.surrogate is None and self.n_told > SURROGATE_EVALS * descent.gaussian.dim:
            self.archive = self.scout = descent.screen = None
        restarting = (
            self.task.persistent if self.settings.restarts is None else self.settings.restarts == math.inf
        )
        if (
            restarting
            and self.scout is None
            and self.n_scouted < SCOUTING_SHARE * (self.n_told - self.n_scouted)
        ):
            if self._may_scout():
                self._send_scout(self._new_start())

    def _check_runaway(self) -> None:
        gaussian, first = self.descent.gaussian, self.settings.sigma
        far = np.abs(self.best_point - self.task.domain.start) > RUNAWAY * first
        settled = (
            self.descent.convergence.best <= self.best_loss
            and (gaussian.sigma < 1e-6 * np.abs(gaussian.mean))[far].all()
        )
        self.diverged = bool(far.any() and not settled)

    def _learn_others(self, told: Told, new_best: bool) -> Told:
        """Of the points that the Gaussian did not draw, keep those that it could have."""
        if new_best and not self.task.noisy and not self.descent.within_reach(self.best_point[None])[0]:
            self._recentre(self.best_point)
        keep = (told.tags > OPENING) | ((told.tags < OPENING) & self.descent.within_reach(told.points))
        return Told(*(part[keep] for part in told))

    def _learn_slopes(self, told: Told) -> Told:
        """Give the scout its results, and return the others."""
        own, scout = told.tags >= FIRST_SCOUT, self.scout
        n_own = int(np.count_nonzero(own))
        others = Told(*(part[~own] for part in told)) if n_own else told
        if scout is None:
            return others
        self.n_scouted += n_own
        slope, before = scout.descent, scout.descent.loss
        if n_own:
            mine = told if n_own == len(own) else Told(*(part[own] for part in told))
            # Of a cluster of tiny perturbations, the models need only the centre.
            if (
                slope.stage in ("line", "probe")
                and self.archive is not None
                and not (slope.stage == "probe" and 0 not in [scout.out.get(t) for t in mine.tags.tolist()])
            ):
                self.archive.add(mine.points[:1], mine.losses[:1])
                if self.survey is not None:
                    self.survey.add(mine.points[:1], mine.losses[:1])
            scout.learn(mine, self.best_loss)
        else:
            scout.overtake(len(own), self.task.width)
        first = self.n_scouts == 1 and not self.n_restarts
        if first and slope.loss < before < math.inf and slope.loss < self.descent.convergence.best:
            self._recentre(slope.point)
        ran_away = bool(
            (np.abs(slope.point - self.task.domain.start) > RUNAWAY**3 * self.settings.sigma).any()
        )
        if slope.outcome or self.task.noisy or ran_away:
            self.scout, self.next_scout_tag = None, scout.next_tag
            self.diverged |= ran_away
            if slope.outcome == "smooth":
                self._note_end(slope.point)
            else:
                self.n_rough += 1
        return others

    def _learn_survey(self, told: Told) -> None:
        survey = self.survey
        assert survey is not None
        self.n_rounds += 1
        survey.add(told.points, told.losses)
        survey.steer(self.descent)
        if survey.count >= survey_length(self.task, self.settings.sigma):
            self.survey = None
            self._recentre(survey.recommend(), self.descent.gaussian.sigma)

    def recommend(self) -> np.ndarray:
        return self.survey.recommend() if self.survey is not None and self.survey.count else self.mean

    def _recentre(self, mean: np.ndarray, sigma: np.ndarray | None = None) -> None:
        descent = self.descent
        descent.gaussian.mean = mean.copy()
        descent.categories = Categories(self.task.domain, favourite=mean)
        if sigma is not None:
            descent.gaussian.set_sigma(sigma.copy())
            confine(descent.gaussian, self.task.domain, descent.population)
        descent.clear()


def _continuous(domain: Domain) -> bool:
    return not domain.discrete.any() and bool((domain.low < domain.high).any())
