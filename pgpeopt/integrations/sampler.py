"""`PGPE` as a sampler of Optuna."""

from __future__ import annotations

import logging
import math
import statistics
import threading
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from pgpeopt.checks import check_count
from pgpeopt.integrations.study_space import Axis, StudySpace
from pgpeopt.pgpe import PGPE

logger = logging.getLogger("pgpeopt")


class PGPESampler(BaseSampler):
    """An Optuna sampler whose trials `PGPE` proposes.

    It learns from every finished trial of the study: enqueued ones, those of other processes and those of
    earlier runs too. Conditional parameters are recognised from the trials. A failed or infeasible trial
    ranks last, and a pruned one by its last reported value, at best like the median of the complete ones.

    Optuna reveals a parameter only when the objective asks for it, so its very first value cannot come
    from the search: that is the middle of its range in the study's first trial, and a uniform draw later.

    Parameters
    ----------
    seed : int, optional
        Fixes the trials of a study that runs one at a time.

    Examples
    --------
    >>> import optuna
    >>> study = optuna.create_study(sampler=PGPESampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_int("n", 0, 20) - 7) ** 2, n_trials=21)
    >>> study.best_params
    {'n': 7}
    """

    def __init__(self, seed: int | None = None) -> None:
        self._entropy = np.random.SeedSequence(seed and check_count("seed", seed, 0)).entropy
        self._rng = np.random.default_rng(self._entropy)
        self._searches: dict[str, _StudySearch] = {}
        # With n_jobs, Optuna's threads share one sampler.
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """The parameters seen so far, in any trial, whose ranges are fixed."""
        with self._lock:
            search = self._search(study, trial)
            search.catch_up(study, trial)
            return {
                name: axis.distribution
                for name, axis in search.axes.items()
                if name not in search.space.computed
            }

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Ask `PGPE` for a candidate."""
        with self._lock:
            search = self._search(study, trial)
            if not search.axes:
                search.catch_up(study, trial)
            levels = search.ask(trial)
            return {
                name: axis.value(levels[name])
                for name, axis in search.axes.items()
                if name in levels and name in search_space and name not in search.space.computed
            }

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """A value for a new parameter, or the proposal carried over to a range that has changed."""
        axis = Axis(param_distribution)
        with self._lock:
            axes, levels = self._search(study, trial).asked.get(trial.number, ({}, {}))
            if param_name in levels:
                return axis.value(axis.at(axes[param_name].position(levels[param_name])))
            logger.info("Trial %d has %r, which the search does not know yet.", trial.number, param_name)
            if trial.number:
                return axis.value(axis.at(self._rng.random()))
        start = PGPE(space={param_name: axis.dimension()}, surrogate=False).ask(1)[0]
        return axis.value(start[param_name])

    def _search(self, study: Study, trial: FrozenTrial) -> _StudySearch:
        if len(study.directions) > 1:
            raise ValueError(
                "PGPESampler optimizes one objective. Combine the values into one, or use a sampler for "
                "several, such as optuna.samplers.NSGAIISampler."
            )
        search = self._searches.get(study.study_name)
        # A trial that had finished and runs again belongs to a new study of the same name.
        if search is None or trial.number in search.finished:
            sign = 1.0 if study.direction == StudyDirection.MINIMIZE else -1.0
            search = self._searches[study.study_name] = _StudySearch(sign, self._entropy)
        return search


class _StudySearch:
    """Keeps a `PGPE` in step with one study, and replaces it when the trials reveal more of the space."""

    def __init__(self, sign: float, entropy: Any) -> None:
        self.sign, self.entropy = sign, entropy
        self.space = StudySpace()
        self.axes: dict[str, Axis] = {}
        self.optimizer = PGPE()
        #: Each finished trial with its loss, and each running one's proposal, by number.
        self.finished: dict[int, tuple[FrozenTrial, float]] = {}
        self.asked: dict[int, tuple[dict[str, Axis], dict[str, Any]]] = {}
        self.complete_losses: list[float] = []

    def catch_up(self, study: Study, current: FrozenTrial) -> None:
        unseen = [trial for trial in study.get_trials(deepcopy=False) if trial.number not in self.finished]
        for trial in unseen:
            self.space.observe(trial)
        news = [(trial, self._loss(trial)) for trial in unseen if trial.state.is_finished()]
        self.finished |= {trial.number: (trial, loss) for trial, loss in news}
        if (axes := self.space.axes()) != self.axes:
            self.axes = axes
            news = list(self.finished.values())
            scored = sorted((pair for pair in news if math.isfinite(pair[1])), key=lambda pair: pair[1])
            self._start([*(trial for trial, _ in scored), *unseen], current.number)
        if self.axes:
            self._tell(news)

    def ask(self, trial: FrozenTrial) -> dict[str, Any]:
        if not self.axes:
            return {}
        batch = self.optimizer.ask(1)
        if not batch:
            logger.warning("Trial %d repeats another: every combination has been tried.", trial.number)
        levels = batch[0] if batch else self.optimizer.mean_
        self.asked[trial.number] = (self.axes, levels)
        return levels

    def _start(self, trials: list[FrozenTrial], number: int) -> None:
        """Begin at the first of these trials that lies in the space."""
        if not self.axes:
            return
        start = next(filter(None, (self.space.levels(trial, self.axes) for trial in trials)), None)
        self.optimizer = PGPE(
            space={name: axis.dimension() for name, axis in self.axes.items()},
            x0=self._filled(start or {}, {}),
            direction="minimize",
            # A study reports its luckiest trial, so repeats that measure noise would be lost on it.
            noise=False,
            restarts=True,
            # With the number in it, a resumed study or a second process does not repeat the same draws.
            random_state=np.random.default_rng([number, self.entropy]),
        )
        if start:
            self.optimizer.ask(1)  # The start comes first, and the study has paid for it already.

    def _tell(self, news: list[tuple[FrozenTrial, float]]) -> None:
        unasked, losses, asked = [], [], []
        for trial, loss in news:
            axes, proposal = self.asked.pop(trial.number, (None, {}))
            levels = self.space.levels(trial, self.axes)
            if axes is self.axes:
                asked.append((proposal, levels, loss))
            elif levels:
                unasked.append(self._filled(levels, {}))
                losses.append(loss)
        # These go first: the start, which the search is waiting for, is among them.
        if unasked:
            self.optimizer.tell(unasked, losses)
        for proposal, levels, loss in asked:
            if proposal not in self.optimizer.pending_:
                continue  # An enqueued twin has answered it, or it is a repeat in an exhausted space.
            if levels:
                self.optimizer.tell([self._filled(levels, proposal)], [loss], asked=[proposal])
            else:
                self.optimizer.discard([proposal])

    def _filled(self, levels: dict[str, Any], proposal: dict[str, Any]) -> dict[str, Any]:
        """What a trial did not use made no difference, so any level will do."""
        known = proposal | levels
        return {name: known[name] if name in known else axis.at(0.5) for name, axis in self.axes.items()}

    def _loss(self, trial: FrozenTrial) -> float:
        # Trials have constraints from Optuna 5 on.
        if any(not value <= 0 for value in getattr(trial, "constraints", {}).values()):
            return math.nan
        if trial.state == TrialState.COMPLETE:
            self.complete_losses.append(self.sign * trial.values[0])
            return self.complete_losses[-1]
        if trial.state == TrialState.FAIL or trial.last_step is None:
            return math.nan
        # An unfinished score must not pass for the best, even where it is on another scale.
        loss = self.sign * trial.intermediate_values[trial.last_step]
        return max(loss, statistics.median(self.complete_losses)) if self.complete_losses else loss
