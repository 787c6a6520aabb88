"""Ask for candidates, run their folds in rounds, and tell their scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgpeopt.pgpe import PGPE
from pgpeopt.search_cv.distributions import Distributions
from pgpeopt.search_cv.folds import FoldResult
from pgpeopt.search_cv.racing import Race
from pgpeopt.search_cv.scoring import SINGLE


@dataclass(eq=False)
class Trial:
    """One candidate, with the results of its first folds."""

    number: int
    #: As the optimizer knows it, and as the estimator does.
    candidate: dict[str, Any]
    params: dict[str, Any]
    folds: list[FoldResult] = field(default_factory=list)
    #: What the optimizer was told: the mean, or its estimate for a candidate that was given up.
    score: float | None = None


#: A trial and the number of a fold.
Fit = tuple[Trial, int]
#: Gives each fit with its result, in the order in which they finish.
Evaluate = Callable[[list[Fit]], Iterable[tuple[Fit, FoldResult]]]
Ask = Callable[[int], list[dict[str, Any]]]


@dataclass(eq=False)
class Trials:
    """The candidates of one search. Their order depends on scores alone, never on which worker is first."""

    optimizer: PGPE
    distributions: Distributions
    n_iter: int
    n_folds: int
    racing: bool
    #: The candidates that are out at once, and the fits that a round of racing needs to fill the workers.
    batch_size: int
    fits_per_round: int
    error_score: float
    #: Picks the metric to climb, from the names that the scorers give.
    choose_metric: Callable[[Collection[str]], str]
    #: The names of several metrics; a callable shows them only with its first scores.
    metrics: list[str] | None

    def __post_init__(self) -> None:
        self.finished: list[Trial] = []
        self.race = Race(self.n_folds)
        self.metric = self.choose_metric(self.metrics) if self.metrics else SINGLE

    def run(self, ask: Ask, evaluate: Evaluate) -> None:
        """Go on until the budget or the space is used up."""
        live: list[Trial] = []
        while live := live + self._begin(ask, len(live)):
            step = max(1, self.fits_per_round // len(live)) if self.race.started else self.n_folds
            fits = [(trial, fold) for trial in live for fold in range(len(trial.folds), self.n_folds)[:step]]
            results = {}
            for fit, result in evaluate(fits):
                results[fit] = result
                if result.named and self.metrics is None:
                    self.metric = self.choose_metric(list(result.test))
                    self.metrics = list(result.test)
            for trial, fold in fits:
                trial.folds.append(results[trial, fold])
            # Complete ones first, since they set the mark for the others.
            for trial in sorted(live, key=lambda trial: -len(trial.folds)):
                trial.score = self._judge(trial)
            if done := [trial for trial in live if trial.score is not None]:
                self.finished += done
                self.optimizer.tell([trial.candidate for trial in done], [trial.score for trial in done])
                live = [trial for trial in live if trial.score is None]

    def _begin(self, ask: Ask, n_live: int) -> list[Trial]:
        count = len(self.finished) + n_live
        room = min(self.batch_size - n_live, self.n_iter - count)
        return [
            Trial(number, candidate, self.distributions.parameters(candidate))
            for number, candidate in enumerate(ask(room) if room else [], count)
        ]

    def _judge(self, trial: Trial) -> float | None:
        """The score to tell, or ``None`` while the trial should go on."""
        scores = np.array([fold.test.get(self.metric, self.error_score) for fold in trial.folds])
        # An error_score such as 0 can be better than every real score, and must not draw the search.
        failed = not any(self.metric in fold.test for fold in trial.folds)
        if len(scores) < self.n_folds:
            estimate = self.race.verdict(scores)
            return math.nan if failed and estimate is not None else estimate
        if failed or not np.isfinite(scores).all():
            return math.nan
        if self.racing:
            self.race.add(scores)
        return float(scores.mean())
