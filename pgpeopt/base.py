"""What every estimator shares: the problem, the budget, ``fit`` and the results."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pgpeopt.checks import check_count, check_option, make_generator
from pgpeopt.evaluation.function import as_objective
from pgpeopt.evaluation.objective import Description, Objective
from pgpeopt.run.budget import Limits, read_limits
from pgpeopt.run.loop import Loop
from pgpeopt.run.progress import Progress
from pgpeopt.run.referee import Result
from pgpeopt.run.run import Run
from pgpeopt.search.base import Search, Task
from pgpeopt.space.build import build_space, gives_dimension
from pgpeopt.space.constraints import Constraints
from pgpeopt.space.spaces import Space


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """The part of `Optimizer` that needs no ``ask`` and ``tell``. The parameters are described there."""

    x0: Any = None
    bounds: Any = None
    space: Any = None
    constraints: Any = None
    direction: str = "maximize"
    max_evals: int | None = None
    max_steps: int | None = None
    max_time: float | None = None
    target: float | None = None
    batch_size: int | str = "auto"
    vectorized: bool = False
    noise: bool | str = "auto"
    on_error: str = "raise"
    warm_start: bool = False
    random_state: Any = None
    verbose: bool | int | str = "auto"

    def make_search(self, task: Task) -> Search:
        """Check the subclass's own parameters, and return the `Search` that proposes and learns."""
        raise NotImplementedError(
            f"{type(self).__name__} has no search of its own. Use pgpeopt.PGPE, or write a subclass with "
            "a make_search method."
        )

    def fit(self, objective: Any, *, callback: Callable[[Self], Any] | None = None) -> Self:
        """Optimize ``objective`` until a limit is reached or the search converges.

        Parameters
        ----------
        objective : callable
            Returns the score of a vector, ``f(x)``, or of named parameters, ``f(**params)``.
        callback : callable, optional
            Called with the optimizer after each batch. Returning ``True`` or raising `StopIteration`
            stops the run.

        Returns
        -------
        self
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function that takes the optimizer; got {callback!r}.")
        objective = self._objective(objective)
        run = self._prepare(objective, resume=self.warm_start)
        self._policy_maker = objective.policy_maker()

        def should_stop() -> bool:
            try:
                answer = callback is not None and callback(self)
            except StopIteration:
                return True
            return answer is True or answer is np.True_

        n_failed = len(run.history.failures)
        loop = Loop(
            run, objective, self._fixed_batch_size(), self.on_error == "record", Progress(run, self.verbose)
        )
        loop.drive(should_stop)
        self._report(run, n_failed)
        return self

    # Setting up a run

    def _objective(self, objective: Any) -> Objective:
        check_option("vectorized", self.vectorized, True, False)
        return as_objective(objective, self.vectorized)

    def _fixed_batch_size(self) -> int | None:
        return None if self.batch_size == "auto" else check_count("batch_size", self.batch_size, 1, "'auto'")

    def _prepare(self, objective: Objective | None, resume: bool) -> Run:
        """Check everything, and only then take up the last run or replace it."""
        check_option("direction", self.direction, "maximize", "minimize")
        check_option("noise", self.noise, "auto", True, False)
        check_option("on_error", self.on_error, "raise", "record")
        check_option("warm_start", self.warm_start, True, False)
        if not isinstance(self.verbose, int):
            check_option("verbose", self.verbose, "auto", True, False)
        batch_size = self._fixed_batch_size()
        sign = 1.0 if self.direction == "minimize" else -1.0
        old: Run | None = getattr(self, "_run", None) if resume else None

        description = self._describe(objective)
        space = build_space(description.x0, description.bounds, description.space)
        if objective is not None:
            objective.check(space.candidates(space.domain.to_rows(space.domain.start[None]))[0])
        if self.vectorized and space.domain.conditions:
            raise ValueError(
                "vectorized=True needs every parameter in every call, so it cannot go with when=."
            )
        max_cost = objective.max_cost if objective else 0
        limits = self._limits(space, sign, max_cost)
        if old is not None:
            return self._resume(old, space, sign, limits)

        rng = make_generator(self.random_state)
        if self.constraints is not None and not (
            isinstance(self.constraints, list | tuple) and not self.constraints
        ):
            space.domain.constraints = Constraints(self.constraints, space, self.vectorized, rng)
        if description.sigma is not None:
            space.domain.scale = space.read_scale("sigma", description.sigma)
        noise = (
            bool(self.noise) if self.noise != "auto" else (True if objective and objective.noisy else None)
        )
        task = Task(
            space.domain,
            space.read_scale,
            rng,
            limits.evals,
            limits.given,
            bool(noise),
            max_cost,
            batch_size or 1,
        )
        self._run = Run(space, self.make_search(task), sign, noise, limits)
        return self._run

    def _describe(self, objective: Objective | None) -> Description:
        if gives_dimension(self.x0, self.bounds, self.space):
            return Description(self.x0, self.bounds, self.space)
        if objective is None:
            raise ValueError("ask and tell need to know the parameters. Give x0, space or a list of bounds.")
        description = objective.describe()
        return description if self.bounds is None else description._replace(bounds=self.bounds)

    def _limits(self, space: Space, sign: float, max_cost: int) -> Limits:
        return read_limits(self, sign, space.domain.dim, space.named, max_cost > 0)

    def _resume(self, run: Run, space: Space, sign: float, limits: Limits) -> Run:
        difference = "the direction changed" if sign != run.sign else run.space.difference(space)
        if difference:
            raise ValueError(
                f"The last run cannot be continued: {difference}. Undo that, or start a new run."
            )
        if run.search_torn:
            run.replace_search(self.make_search(run.task))
        run.set_limits(limits)
        return run

    def _report(self, run: Run, n_failed_before: int) -> None:
        failures, count = run.history.failures, run.history.count
        if failures and len(run.history.reasons) == count:
            raise ValueError(f"Every evaluation failed, {len(failures)} in all. The first: {failures[0]}")
        if len(failures) > n_failed_before:
            warnings.warn(
                f"{len(failures)} of {count} evaluations failed and were ranked last; history_['reason'] "
                f"tells why. The first: {failures[0]}",
                stacklevel=3,
            )
        if run.search.diverged:
            warnings.warn(
                "The objective looks unbounded: the score kept improving as the parameters ran away. "
                f"Check that direction={self.direction!r} is what you mean, or give bounds.",
                stacklevel=3,
            )

    # Results

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run")

    def _fitted(self) -> Run:
        if not hasattr(self, "_run"):
            raise NotFittedError(f"This {type(self).__name__} has no results yet. Call fit, or ask and tell.")
        return self._run

    def _result(self) -> Result:
        run = self._fitted()
        result = run.referee.result(run)
        if result is None:
            raise NotFittedError("There is no result yet: no evaluation has finished with a score.")
        return result

    @property
    def best_params_(self) -> Any:
        """The best candidate evaluated; under noise, the recommended one."""
        return self._fitted().space.candidates(self._result().row[None])[0]

    @property
    def best_score_(self) -> float:
        """The score of ``best_params_``; under noise, the mean of fresh evaluations."""
        return self._fitted().sign * self._result().loss

    @property
    def best_score_se_(self) -> float:
        """The standard error of ``best_score_``: 0 without noise, NaN with too few fresh evaluations."""
        return self._result().error

    @property
    def best_score_n_(self) -> int:
        """The number of evaluations behind ``best_score_``."""
        return self._result().n

    @property
    def best_policy_(self) -> Any:
        """The recommended policy, after ``fit`` on a rollout."""
        state = self._result().state
        maker = getattr(self, "_policy_maker", None)
        if maker is None:
            raise AttributeError("best_policy_ exists only after fit(Rollout(...)). Use best_params_.")
        return maker(self.best_params_, state)

    @property
    def mean_(self) -> Any:
        """The centre of the search distribution, laid out like a candidate."""
        run = self._fitted()
        return run.space.candidates(run.space.domain.to_rows(run.search.mean[None]))[0]

    @property
    def sigma_(self) -> Any:
        """The search's standard deviations in the user's units; decades on a log scale."""
        run = self._fitted()
        return run.space.unpack(run.search.sigma * run.space.domain.units(run.search.mean))

    @property
    def n_evals_(self) -> int:
        """The number of evaluations."""
        return self._fitted().history.count

    @property
    def n_steps_(self) -> int:
        """The number of environment steps."""
        return self._fitted().history.steps

    @property
    def n_iter_(self) -> int:
        """The number of batches learnt from."""
        return self._fitted().n_iter

    @property
    def batch_size_(self) -> int:
        """The size of the next batch."""
        return self._fixed_batch_size() or self._fitted().search.batch_size

    @property
    def history_(self) -> dict[str, np.ndarray]:
        """Columns with one row for each evaluation, ready for `pandas.DataFrame`."""
        run = self._fitted()
        parameters = run.space.history_columns(run.history.rows) if run.history.keeps_rows else {}
        return run.history.columns() | parameters

    @property
    def stop_reason_(self) -> str | None:
        """Why the run stopped; ``None`` until it does."""
        return self._run.stop_reason if hasattr(self, "_run") else None
