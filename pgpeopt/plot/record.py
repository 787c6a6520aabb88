"""What the plots draw, read from an optimizer's ``history_`` or a search's ``cv_results_``."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from pgpeopt.base import Estimator
from pgpeopt.checks import is_number
from pgpeopt.extras import require
from pgpeopt.space.parameter import read_parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More dots than this only hide each other.
MOST_DOTS = 4000


class Column(NamedTuple):
    """A parameter's values, NaN where it was inactive. Choices stand as indices of ``labels``."""

    numbers: np.ndarray
    log: bool = False
    labels: Sequence[str] = ()

    @property
    def scaled(self) -> np.ndarray:
        return np.log10(self.numbers) if self.log else self.numbers


@dataclass
class Record:
    """The evaluations of a run, in order."""

    scores: np.ndarray
    failed: np.ndarray
    #: ``sign * score`` is lower where better.
    sign: float
    #: What an evaluation is called.
    unit: str
    values: dict[str, np.ndarray]
    logs: set[str]
    #: Under noise: the result's score and standard error, which no single evaluation shows.
    result: tuple[float, float] | None = None
    #: The candidates that racing gave up, whose scores are estimates.
    given_up: np.ndarray | None = None
    restarts: np.ndarray | None = None
    step_sizes: np.ndarray | None = None

    @property
    def losses(self) -> np.ndarray:
        """NaN where there is no score."""
        return np.where(np.isfinite(self.scores), self.sign * self.scores, np.nan)

    def choose(self, names: str | Sequence[str] | None) -> list[str]:
        if not self.values:
            raise ValueError(
                "history_ holds no parameters: there are too many to keep, or the estimator has none. "
                "plot.progress works without them."
            )
        chosen = list(self.values) if names is None else [names] if isinstance(names, str) else list(names)
        if not chosen or not self.values.keys() >= set(chosen):
            known = list(self.values)
            raise ValueError(
                f"names must be some of {known[:20]}{' ...' * (len(known) > 20)}; got {names!r}."
            )
        return chosen

    def column(self, name: str, rows: np.ndarray) -> Column:
        values = self.values[name][rows]
        if values.dtype.kind in "fiu":
            return Column(values.astype(float), name in self.logs)
        if all(map(is_number, values)):
            numbers = values.astype(float)
            return Column(numbers, name in self.logs and not np.any(numbers <= 0))
        texts = [None if is_number(value) and value != value else str(value) for value in values.tolist()]
        labels = sorted({text for text in texts if text is not None})
        places = {text: place for place, text in enumerate(labels)}
        return Column(np.array([np.nan if text is None else places[text] for text in texts]), labels=labels)


def read(fitted: Any) -> Record:
    if isinstance(fitted, Estimator):
        return _read_optimizer(fitted)
    if hasattr(fitted, "cv_results_"):
        return _read_search(fitted)
    kind = type(fitted).__name__
    if hasattr(fitted, "param_distributions"):
        raise NotFittedError(f"This {kind} has nothing to plot yet. Call fit first.")
    raise TypeError(
        f"A plot takes a fitted optimizer or PGPESearchCV, as in PGPE().fit(f); got a {kind}. "
        "For a result of minimize_pgpe, give result.optimizer; an Optuna study has optuna.visualization."
    )


def _read_optimizer(optimizer: Estimator) -> Record:
    history = optimizer.history_
    if not len(history["score"]):
        raise NotFittedError("There is nothing to plot yet: no evaluation has finished. Call tell or fit.")
    noisy = getattr(optimizer, "best_score_se_", 0) != 0 or bool((history["purpose"] == "fresh").any())
    return Record(
        scores=np.where(history["status"] == "ok", history["score"], np.nan),
        failed=history["status"] == "failed",
        sign=1.0 if optimizer.direction == "minimize" else -1.0,
        unit="evaluation",
        values=_parameter_columns(history),
        logs=set(optimizer.log_scaled_),
        result=(optimizer.best_score_, optimizer.best_score_se_) if noisy else None,
        restarts=np.flatnonzero(np.diff(history["restart"])) + 1,
        step_sizes=history["step_size"],
    )


def _read_search(search: Any) -> Record:
    results = search.cv_results_
    metric = search.refit if f"mean_test_{search.refit}" in results else "score"
    key = f"mean_test_{metric}"
    if key not in results:
        key = next(name for name in results if name.startswith("mean_test_"))
    scores, given_up = np.asarray(results[key], dtype=float), None
    if "estimated_test_score" in results:
        given_up = (results["n_splits_run"] < search.n_splits_) & np.isfinite(results["estimated_test_score"])
        scores = np.where(given_up, results["estimated_test_score"], scores)
    spaces = search.param_distributions
    return Record(
        scores=scores,
        failed=~np.isfinite(scores),
        sign=-1.0,
        unit="candidate",
        given_up=given_up,
        values={
            name: np.ma.filled(np.ma.array(column).astype(object), np.nan)
            for name, column in _parameter_columns(results).items()
        },
        logs={
            name
            for space in (spaces if isinstance(spaces, Sequence) else [spaces])
            for name, dimension in space.items()
            if not isinstance(dimension, Sequence) and read_parameter(name, dimension).log
        },
    )


def _parameter_columns(table: dict[str, Any]) -> dict[str, np.ndarray]:
    return {key.removeprefix("param_"): column for key, column in table.items() if key.startswith("param_")}


def thinned(rows: np.ndarray, most: int = MOST_DOTS) -> np.ndarray:
    """At most this many of the rows, evenly spread but in no rhythm that mirrored pairs could match."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def plain(text: str, longest: int = 40) -> str:
    """A user's text as a short label that Matplotlib does not read as a formula."""
    text = " ".join(text.split())
    if len(text) > longest:
        # Names in a pipeline differ at their ends, and estimators at their starts.
        text = f"{text[: longest // 2 - 1]}…{text[-longest // 2 :]}"
    return text.replace("$", r"\$")


def axes_for(ax: Axes | None, height: float) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", extra="plot")
        return pyplot.subplots(figsize=(8, height), layout="constrained")[1]
    if not hasattr(ax, "inset_axes"):
        raise TypeError(f"ax must be one Matplotlib Axes, such as plt.subplots()[1]; got {reprlib.repr(ax)}.")
    return ax
