"""Sends out local searches while they pay, and hands out their points, whose results may be late or lost."""

from __future__ import annotations

import numpy as np

from pgpeopt.search.base import Task, Told
from pgpeopt.search.surrogate.route import Route

#: The scouts' tags start here, clear of all others.
FIRST_TAG = 2**40
#: A slope descent needs a budget for this many steps.
LEAST_STEPS = 3
#: Descents from new starts may take this many evaluations for each of the Gaussian's, times the share of
#: them that found the loss smooth. Before any has, this much of one counts. Tuned on BBOB's instances 1 to 5.
SCOUTING_SHARE, BENEFIT_OF_DOUBT = 0.5, 0.2
#: Along a kink, short steps go on for ever. Once they have taken this share of the budget, or this many
#: steps' worth, the Gaussian gets every second evaluation.
POLISHING_SHARE, POLISHING_STEPS = 0.08, 30
#: A point is asked for again once this many rounds of later results have overtaken it, and the descent is
#: given up when that has happened this often for one step.
PATIENCE, MOST_REPEATS = 3, 2


class Scout:
    """One `Route` at a time, and which of its points are out."""

    def __init__(self, task: Task, sigma: np.ndarray) -> None:
        self.task, self.sigma = task, sigma
        self.route: Route | None = None
        #: Whether new routes may take a trust region.
        self.may_model = True
        self.n_sent = self.n_smooth = self.n_evals = 0
        #: The evaluations that it may still spend on short steps.
        self.credit = 0.0
        self.next_tag = FIRST_TAG
        self._begin_step()

    def _begin_step(self) -> None:
        self.queue = list(range(len(self.route.walk.points))) if self.route else []
        #: The place among the descent's points for each tag that is out.
        self.out: dict[int, int] = {}
        #: The results since the last of its own, how often it has asked again, and the widest round seen.
        self.overtaken = self.n_repeats = self.widest = 0

    @property
    def offered(self) -> int:
        """How many points it wants evaluated now."""
        return len(self.queue) if self.credit >= 0 else 0

    def due(self, n_told: int) -> bool:
        """Whether to send one now, after ``n_told`` evaluations of all kinds."""
        task = self.task
        if self.route or task.noisy or task.max_evals - n_told < LEAST_STEPS * (task.domain.dim + 2):
            return False
        share = SCOUTING_SHARE * (self.n_smooth + BENEFIT_OF_DOUBT) / (self.n_sent + BENEFIT_OF_DOUBT)
        # Each counts as a step at least, so that those that end at once are not sent over and over.
        return self.n_evals + self.n_sent * (task.domain.dim + 2) <= share * (n_told - self.n_evals)

    def send(self, start: np.ndarray, loss: float, n_told: int) -> None:
        """``loss`` is that of ``start``, or infinite where it is still to be evaluated."""
        domain = self.task.domain
        start = domain.evaluated(start[None])[0]
        self.route = Route(self.task, start, self.sigma, self.task.max_evals - n_told, not self.n_sent)
        if not self.may_model or self.task.width > 1:
            self.route.forgo_region()
        self.n_sent += 1
        self.credit = min(POLISHING_SHARE * self.task.max_evals, POLISHING_STEPS * (domain.dim + 2))
        self._begin_step()
        if loss < np.inf:
            self.route.walk.losses[self.queue.pop(0)] = loss

    def recall(self) -> None:
        self.route = None
        self._begin_step()

    def propose(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to ``n`` of the points in the queue."""
        assert self.route is not None
        places, self.queue = self.queue[:n], self.queue[n:]
        tags = np.arange(self.next_tag, self.next_tag + len(places))
        self.out.update(zip(tags.tolist(), places, strict=True))
        self.next_tag += len(places)
        return self.route.walk.points[places], tags

    def learn(self, told: Told, rival: float) -> list[int]:
        """Take its own of these results. Return the positions of those for the other parts.

        Of its own they get only the first: the rest cluster, and would narrow the models to one spot.
        """
        route, telling = self.route, []
        for i, (loss, tag) in enumerate(zip(told.losses.tolist(), told.tags.tolist(), strict=True)):
            if tag < FIRST_TAG:
                telling.append(i)
                self.credit += 1
                if route:
                    route.forgo_region()
            elif route and (place := self.out.pop(tag, None)) is not None:
                walk = route.walk
                walk.points[place], walk.losses[place] = told.points[i], loss
                self.n_evals += 1
                self.credit -= walk.polishing
                self.overtaken = -len(told.tags)
                if place == 0 and walk.stage == "probe":
                    telling.append(i)
        if route and not self.queue:
            if self.out:
                self._wait(len(told.tags))
            else:
                route.advance(rival)
                self._begin_step()
        if route and (route.over or self.task.noisy or self.n_repeats > MOST_REPEATS):
            self.n_smooth += route.slope.smooth
            self.recall()
        return telling

    def _wait(self, n_others: int) -> None:
        self.overtaken += n_others
        self.widest = max(self.widest, n_others, self.task.width)
        if self.overtaken > PATIENCE * self.widest:
            self.queue, self.out = list(self.out.values()), {}
            self.overtaken, self.n_repeats = 0, self.n_repeats + 1
