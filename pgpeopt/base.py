"""What every estimator shares: the problem, the budget, ``fit`` and ``save``."""

from __future__ import annotations

import contextlib
import functools
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar, cast

import sklearn
from sklearn.base import BaseEstimator

from pgpeopt.evaluation.choose import choose_pool
from pgpeopt.evaluation.function import OTHER_USES, as_objective
from pgpeopt.evaluation.objective import Objective
from pgpeopt.evaluation.worker import configured
from pgpeopt.run.loop import Loop, stops
from pgpeopt.run.parallel import AsynchronousLoop, ParallelLoop
from pgpeopt.run.pending import TOLD
from pgpeopt.run.prepare import check_settings, fixed_batch_size, new_run, read_problem, update_run
from pgpeopt.run.problem import Traits, outline, refuse_change
from pgpeopt.run.progress import Progress
from pgpeopt.run.results import Results
from pgpeopt.run.run import Run
from pgpeopt.search.base import Search, Task
from pgpeopt.storage.checkpoint import Checkpoint, save
from pgpeopt.storage.restore import restore

Method = TypeVar("Method", bound=Callable[..., Any])


def _explain_arguments(fit: Method) -> Method:
    """Say what to do about ``fit(X, y)`` and ``fit(f, max_evals=10)``, and leave the signature as it is."""

    @functools.wraps(fit)
    def checked(self: Estimator, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 1:
            raise TypeError(f"fit takes the function to optimize, as in fit(f), and no data. {OTHER_USES}")
        for name in keywords.keys() & {field.name for field in fields(self)}:
            raise TypeError(f"{name} is a setting: write {type(self).__name__}({name}=...).fit(f).")
        return fit(self, *arguments, **keywords)

    return cast(Method, checked)


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Results, BaseEstimator):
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
    n_jobs: int | None = None
    asynchronous: bool = False
    eval_timeout: float | None = None
    on_error: str = "raise"
    checkpoint: str | os.PathLike[str] | None = None
    warm_start: bool = False
    random_state: Any = None
    verbose: bool | int | str = "auto"

    def make_search(self, task: Task) -> Search:
        """Check the subclass's own parameters, and return the `Search` that proposes and learns."""
        raise NotImplementedError(
            f"{type(self).__name__} has no search of its own. Use pgpeopt.PGPE, or write a subclass with "
            "a make_search method."
        )

    @_explain_arguments
    def fit(
        self, objective: Any, *, callback: Callable[[Self], Any] | None = None, executor: Any = None
    ) -> Self:
        """Optimize ``objective`` until a limit is reached or the search converges.

        Parameters
        ----------
        objective : callable
            Returns the score of a vector, ``f(x)``, or of named parameters, ``f(**params)``.
        callback : callable, optional
            Called with the optimizer after each batch. Returning ``True`` or raising `StopIteration`
            stops the run. Until an evaluation has succeeded, reading ``best_score_`` raises
            `NotFittedError`.
        executor : concurrent.futures.Executor or dask.distributed.Client, optional
            Where to evaluate. It is left running. An `Executor` does not tell its size, so ``n_jobs``
            says how many workers an automatic batch should fill; by default, as many as there are cores.

        Returns
        -------
        self
        """
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function that takes the optimizer; got {callback!r}.")
        check_settings(self)
        objective = self._objective(objective)
        pool = choose_pool(self.n_jobs, self.eval_timeout, executor)
        with contextlib.ExitStack() as stack:
            if pool is not None:
                stack.callback(pool.close)
                pool.open(functools.partial(configured, sklearn.get_config(), objective.evaluate))
            run = self._prepare(objective, self.warm_start or self._only_told(), pool.width if pool else 1)
            stack.callback(self._finish)
            n_failed, n_before = len(run.history.failures), run.history.count
            parts = (
                run,
                objective,
                self._fixed_batch_size,
                self.on_error == "record",
                Progress(run, self.verbose),
                None if callback is None else functools.partial(stops, callback, self),
                None if self.checkpoint is None else self._commit,
            )
            parallel = AsynchronousLoop if self.asynchronous else ParallelLoop
            (Loop(*parts) if pool is None else parallel(*parts, pool=pool)).drive()
        self._report(run, n_failed, n_before)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run to one file, which `pgpeopt.load` reads. It holds no code, and no pickle.

        An earlier save is replaced in one step, so a crash leaves the one or the other. Any other file
        is left alone, with an error.
        """
        self._fitted()
        if self._checkpoint is not None and self._checkpoint.is_at(path):
            self._checkpoint.rewrite(self)
        else:
            save(self, path)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn. The next ``ask``, ``tell`` or ``fit`` takes them up."""
        if self._ready_for:
            self._ready_for = None
        return super().set_params(**params)

    def _objective(self, objective: Any) -> Objective:
        return as_objective(objective, self.vectorized)

    def _only_told(self) -> bool:
        """Whether the run is nothing but experiments from elsewhere, which ``fit`` must not drop."""
        run = getattr(self, "_run", None)
        return run is not None and run.history.count > 0 and bool((run.history.tags == TOLD).all())

    def _own_params(self) -> dict[str, Any]:
        """The parameters that a subclass adds."""
        shared = {field.name for field in fields(Estimator)}
        return {name: value for name, value in self.get_params(deep=False).items() if name not in shared}

    def _prepare(self, objective: Objective | None, resume: bool, width: int | None) -> Run:
        """Check everything, and only then take up the last run or replace it."""
        run: Run | None = getattr(self, "_run", None) if resume else None
        batch_size, last = fixed_batch_size(self), self._checkpoint
        if last is not None:
            last.close()
        checkpoint = None if self.checkpoint is None else Checkpoint(self.checkpoint)
        try:
            saved = checkpoint.open(self.warm_start, last if run else None, run) if checkpoint else None
            traits = saved.traits if saved else run.problem.traits if run else Traits()
            problem = read_problem(self, objective, traits)
            if saved is not None:
                run = restore(self, problem, saved)
            elif run is not None:
                refuse_change(outline(run.problem), outline(problem), "The last run")
            if run is not None and objective is not None:
                objective.check_state(run.state)
            if run is None:
                run = new_run(self, problem, batch_size or width or 1)
            else:
                update_run(run, self, problem, batch_size or width or run.task.width)
            self._run, self._checkpoint, self._fixed_batch_size = run, checkpoint, batch_size
            run.events = None
            if objective is not None:
                self._policy_maker = objective.policy_maker()
            elif saved is not None:
                self._policy_maker = saved.policy_maker()
            if checkpoint is not None:
                checkpoint.rewrite(self)
        except BaseException:
            if checkpoint is not None:
                checkpoint.close()
            raise
        self._ready_for = self._watched()
        return run

    def _watched(self) -> tuple[Any, ...]:
        """The settings that are likely to be changed by assignment between two calls of ``ask``."""
        budget = (self.max_evals, self.max_steps, self.max_time, self.target)
        return (budget, self.direction, self.batch_size, self.checkpoint)

    def _commit(self) -> None:
        if self._checkpoint is not None:
            self._checkpoint.commit(self)

    def _finish(self) -> None:
        """Leave the checkpoint in one piece, and free for another run."""
        self._ready_for = None
        if self._checkpoint is not None:
            with contextlib.closing(self._checkpoint):
                if self._checkpoint.is_open and not self._run.torn:
                    self._checkpoint.rewrite(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has to take the checkpoint for itself."""
        return {name: value for name, value in super().__getstate__().items() if name != "_ready_for"}

    def _report(self, run: Run, n_failed_before: int, count_before: int) -> None:
        failures, count = run.history.failures, run.history.count
        if failures and len(run.history.reasons) == count:
            earlier = " They are the earlier run's; warm_start=False starts again." * (count == count_before)
            raise ValueError(
                f"Every evaluation failed, {len(failures)} in all.{earlier} The first: {failures[0]}"
            )
        if run.stop_reason == "max_steps" and run.result() is None:
            raise ValueError(
                f"max_steps={run.limits.steps} was spent before one evaluation, of up to {run.max_cost} "
                "steps, had finished. Raise max_steps, or lower the rollout's max_episode_steps."
            )
        if len(failures) > n_failed_before:
            warnings.warn(
                f"{len(failures)} of {count} evaluations failed and were ranked last; history_['reason'] "
                f"tells why. The first: {failures[0]}",
                stacklevel=4,
            )
        if run.search.diverged:
            warnings.warn(
                "The objective looks unbounded: the score kept improving as the parameters ran away. "
                f"Check that direction={self.direction!r} is what you mean, or give bounds.",
                stacklevel=4,
            )
