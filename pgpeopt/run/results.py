"""The attributes that tell an optimizer's results. They are current after every ``tell``."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError

from pgpeopt.evaluation.objective import State
from pgpeopt.run.referee import Result
from pgpeopt.run.run import Run

if TYPE_CHECKING:
    from pgpeopt.storage.checkpoint import Checkpoint


class Results:
    """Reads the run that an estimator holds."""

    _run: Run
    _policy_maker: Callable[[Any, State], Any] | None = None
    _fixed_batch_size: int | None = None
    _checkpoint: Checkpoint | None = None
    #: The settings that the run was last brought up to date with.
    _ready_for: tuple[Any, ...] | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_run")

    def _fitted(self) -> Run:
        if not hasattr(self, "_run"):
            raise NotFittedError(
                f"This {type(self).__name__} has no results yet. Call fit, or ask and tell; "
                "pgpeopt.load reads those of a checkpoint."
            )
        return self._run

    def _result(self) -> Result:
        result = self._fitted().result()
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
        if self._policy_maker is None:
            raise AttributeError(
                "best_policy_ exists only after fit(Rollout(...)); otherwise use best_params_. A file holds "
                "no code, so after load it may take that fit again, which goes on from where the run was."
            )
        return self._policy_maker(self.best_params_, state)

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
    def log_scaled_(self) -> list[str]:
        """The names of the parameters that are searched on a log scale."""
        return [parameter.name for parameter in self._fitted().space.parameters if parameter.log]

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
        run = self._fitted()
        return self._fixed_batch_size or max(run.search.batch_size, run.task.width)

    @property
    def history_(self) -> dict[str, np.ndarray]:
        """Read-only columns with one row for each evaluation, ready for `pandas.DataFrame`."""
        run = self._fitted()
        return run.history.columns(run.space)

    @property
    def stop_reason_(self) -> str | None:
        """Why the run stopped; ``None`` until it does."""
        return self._run.stop_reason if hasattr(self, "_run") else None
