"""The table ``cv_results_``, and the best row of it."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from pgpeopt.search_cv.trials import Trial

Table = dict[str, Any]


def tabulate(
    trials: Sequence[Trial], n_folds: int, metrics: Sequence[str], error_score: float, with_train: bool
) -> Table:
    """The columns of ``RandomizedSearchCV``. A fold that was not run is NaN, and so is the mean over it."""

    def gather(read: Callable[[Any], float]) -> np.ndarray:
        values = np.full((len(trials), n_folds), np.nan)
        for row, trial in zip(values, trials, strict=True):
            row[: len(trial.folds)] = list(map(read, trial.folds))
        return values

    table: Table = {}
    for name in ("fit_time", "score_time"):
        times = gather(lambda fold, name=name: getattr(fold, name))  # type: ignore[misc]
        table[f"mean_{name}"], table[f"std_{name}"] = np.nanmean(times, axis=1), np.nanstd(times, axis=1)
    for key in dict.fromkeys(key for trial in trials for key in trial.params):
        table[f"param_{key}"] = _parameter_column([trial.params for trial in trials], key)
    table["params"] = [trial.params for trial in trials]
    for metric in metrics:
        for part in ("test", "train")[: 1 + with_train]:
            scores = gather(lambda fold, p=part, m=metric: getattr(fold, p).get(m, error_score))  # type: ignore[misc]
            name = f"{part}_{metric}"
            table |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            with np.errstate(invalid="ignore"):
                table[f"mean_{name}"], table[f"std_{name}"] = scores.mean(axis=1), scores.std(axis=1)
            if part == "test":
                table[f"rank_{name}"] = _ranks(table[f"mean_{name}"])
    return table


def _parameter_column(candidates: list[dict[str, Any]], key: str) -> np.ma.MaskedArray:
    """Masked where the candidate has no such parameter."""
    given = {row: params[key] for row, params in enumerate(candidates) if key in params}
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in given.values())
    column = np.ma.masked_all(len(candidates), np.array(list(given.values())).dtype if numeric else object)
    for row, value in given.items():
        column.data[row], column.mask[row] = value, False
    return column


def _ranks(means: np.ndarray) -> np.ndarray:
    """1 for the best. Those without a mean share the last rank."""
    known = ~np.isnan(means)
    ranks = np.full(len(means), np.count_nonzero(known) + 1, dtype=np.int32)
    ranks[known] = rankdata(-means[known], method="min")
    return ranks


def best_row(table: Table, complete: np.ndarray, metric: str, refit: Any) -> int:
    """The best of the rows with all their folds. A callable ``refit`` is shown only those."""
    rows = np.flatnonzero(complete)
    if not callable(refit):
        return int(rows[table[f"rank_test_{metric}"][rows].argmin()])
    shown = {
        name: [column[row] for row in rows] if name == "params" else column[rows]
        for name, column in table.items()
    }
    index = refit(shown)
    if not isinstance(index, Integral):
        raise TypeError(f"refit must return the index of a row, an integer; it returned {index!r}.")
    if not 0 <= int(index) < len(rows):
        raise IndexError(f"refit returned {index}, out of range for a table of {len(rows)} rows.")
    return int(rows[int(index)])


def report_failures(trials: Sequence[Trial], error_score: float) -> None:
    """One warning for each kind of trouble, or an error if no fit succeeded."""
    folds = [fold for trial in trials for fold in trial.folds]
    advice = "Set error_score='raise' to debug them."
    if errors := [fold.fit_error for fold in folds if fold.fit_error]:
        if len(errors) == len(folds):
            raise ValueError(f"All the {len(folds)} fits failed. {advice}{_summary(errors)}")
        warnings.warn(
            f"{len(errors)} fits failed out of a total of {len(folds)}, and score {error_score}. {advice}"
            + _summary(errors),
            FitFailedWarning,
            stacklevel=3,
        )
    if errors := [fold.score_error for fold in folds if fold.score_error]:
        warnings.warn(
            f"Scoring failed after {len(errors)} of {len(folds)} fits, which score {error_score}. {advice}"
            + _summary(errors),
            stacklevel=3,
        )
    scores = [score for fold in folds for score in (*fold.test.values(), *fold.train.values())]
    if count := np.count_nonzero(~np.isfinite(scores)):
        warnings.warn(f"{count} of the {len(scores)} scores are non-finite.", stacklevel=3)


def _summary(errors: list[str]) -> str:
    """Messages often quote the parameters, and so are all different: show the commonest few."""
    return "".join(f"\n\n{count} times:\n{error}" for error, count in Counter(errors).most_common(3))
