"""A plain function as an `Objective`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pgpeopt.evaluation.objective import Description, Job, Objective, Outcome
from pgpeopt.evaluation.scores import brief, read_score, read_scores
from pgpeopt.space.signature import free_parameters, read_signature, signature_of

OTHER_USES = (
    "Bind a function's data with functools.partial. To tune a scikit-learn estimator on data, use "
    'PGPESearchCV; to train a policy, fit(pgpeopt.rl.Rollout("CartPole-v1")).'
)


def as_objective(objective: Any, vectorized: bool) -> Objective:
    if isinstance(objective, Objective):
        return objective
    if not callable(objective):
        raise TypeError(
            f"fit takes the function to optimize, as in fit(f); got {type(objective).__name__}. {OTHER_USES}"
        )
    if isinstance(objective, type) and issubclass(objective, Objective):
        raise TypeError(f"fit takes an instance, as in fit({objective.__name__}(...)); got the class itself.")
    return Function(objective, vectorized)


class Function(Objective):
    """Calls ``f(x)`` or ``f(**params)``, with ``seed=`` where the function takes it."""

    def __init__(self, function: Callable[..., Any], vectorized: bool) -> None:
        self.function, self.batched = function, vectorized
        self.noisy = any(parameter.name == "seed" for parameter in free_parameters(function))

    def describe(self) -> Description:
        space, x0 = read_signature(self.function)
        return Description(x0=x0, space=space)

    def check(self, candidate: Any) -> None:
        signature = signature_of(self.function)
        if signature is None:
            return
        seed = {"seed": 0} if self.noisy else {}
        if isinstance(candidate, dict):
            if self.noisy and "seed" in candidate:
                raise ValueError(
                    "`seed` is filled in by the optimizer and cannot be tuned. Rename the parameter."
                )
            call = f"f({', '.join(f'{name}=...' for name in candidate)})"
            advice = f"Give it the names of the parameters, as in def f({', '.join(candidate)}), or **params."
            arguments, keywords = (), {**seed, **candidate}
        else:
            call = "f(x)"
            advice = (
                "For named parameters give space=, or x0 as a dict; bind the rest with functools.partial."
            )
            arguments, keywords = (candidate,), seed  # type: ignore[assignment]
            defaults = [parameter.default for parameter in free_parameters(self.function)]
            if len(defaults) > 1 and isinstance(defaults[0], float) and np.size(candidate) > 1:
                raise TypeError(f"x0 or bounds describes a vector, but the objective takes numbers. {advice}")
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"The objective cannot be called as {call}: {error}. {advice}") from None

    def evaluate(self, job: Job) -> Iterator[Outcome]:
        return self._evaluate_together(job) if self.batched else self._evaluate_in_turn(job)

    def _evaluate_in_turn(self, job: Job) -> Iterator[Outcome]:
        candidates = job.candidates
        # By index, as an array's iterator ends with a costly IndexError.
        for i, seed in enumerate(job.seeds):
            candidate = candidates[i]
            try:
                value = self._call(candidate, seed)
            except Exception as error:
                yield _failure(error, candidate, job)
            else:
                yield Outcome(value if isinstance(value, float) else read_score(value, candidate))

    def _evaluate_together(self, job: Job) -> Iterator[Outcome]:
        """One call for each stretch of candidates with one seed; named parameters come as columns."""
        cuts = (np.flatnonzero(np.diff(job.seeds)) + 1).tolist() if self.noisy else []
        for first, end in zip([0, *cuts], [*cuts, len(job.seeds)], strict=True):
            candidates = argument = job.candidates[first:end]
            if isinstance(candidates, list):
                argument = {name: _column([each[name] for each in candidates]) for name in candidates[0]}
            try:
                values = self._call(argument, job.seeds[first])
            except Exception as error:
                yield from [_failure(error, argument, job)] * len(candidates)
            else:
                yield from map(Outcome, read_scores(values, candidates).tolist())

    def _call(self, candidate: Any, seed: int) -> Any:
        function = functools.partial(self.function, seed=seed) if self.noisy else self.function
        if type(candidate) is dict:
            return function(**candidate)
        # A copy, so that a function that writes to its argument cannot change what is recorded.
        return function(candidate.copy())


def _column(values: list[Any]) -> np.ndarray:
    uniform = len(set(map(type, values))) == 1 and isinstance(values[0], int | float | str | np.ndarray)
    return np.array(values) if uniform else np.fromiter(values, dtype=object)


def _failure(error: Exception, candidate: Any, job: Job) -> Outcome:
    if not job.record_errors:
        error.add_note(
            f"The objective raised this for {brief(candidate)}. Finished evaluations are kept: "
            "warm_start=True goes on from them, and on_error='record' counts such a call as failed. "
            "To keep a parameter in a range, give bounds or space."
        )
        raise error
    return Outcome(math.nan, f"{type(error).__name__}: {error}")
