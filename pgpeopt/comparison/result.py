"""Learning curves of several estimators, as a table and as a plot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt.checks import check_option

N_RESAMPLES = 2000


class Table(dict[str, list[Any]]):
    """Columns that `pandas.DataFrame` accepts. It prints as aligned text."""

    def __repr__(self) -> str:
        cells = [
            [key, *(f"{value:.6g}" if isinstance(value, float) else str(value) for value in column)]
            for key, column in self.items()
        ]
        padded = [
            [(cell.rjust if i else cell.ljust)(max(map(len, column))) for cell in column]
            for i, column in enumerate(cells)
        ]
        return "\n".join("  ".join(row) for row in zip(*padded, strict=True))


@dataclass(eq=False, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    scores : dict of arrays of shape (n_runs, n_points)
        For each name, the scores of the recommendations. NaN where there was none yet, or it failed; the
        table and the plot count that as the worst score of the comparison.
    evaluations, steps : dicts of arrays of shape (n_runs, n_points)
        What had been spent at those points.
    """

    evaluations: dict[str, np.ndarray]
    steps: dict[str, np.ndarray]
    scores: dict[str, np.ndarray]
    direction: str
    #: The axis along which the budget was set.
    budget: str
    #: 0 unless the objective is a rollout.
    episodes_per_evaluation: int

    def table(self) -> Table:
        """Return the final scores, the best estimator first.

        Returns
        -------
        dict of columns, which prints as a table
            ``median`` over the runs; ``low`` and ``high``, its 95% bootstrap interval, NaN for one run;
            the runs that ``failed``; and the median ``evaluations`` and ``steps`` that a run spent.
        """
        rows: list[dict[str, Any]] = []
        for name, scores in self.scores.items():
            final = self._filled(scores[:, -1])
            resampled = np.median(np.random.default_rng(0).choice(final, (N_RESAMPLES, len(final))), axis=1)
            low, high = (
                np.quantile(resampled, [0.025, 0.975]).tolist() if len(final) > 1 else (np.nan, np.nan)
            )
            row = {"estimator": name, "median": float(np.median(final)), "low": low, "high": high}
            row["failed"] = int(np.isnan(scores[:, -1]).sum())
            for axis in ("evaluations", "steps")[: 1 + bool(self.episodes_per_evaluation)]:
                row[axis] = round(np.median(self._spent(axis)[name][:, -1]))
            rows.append(row)
        sign = 1 if self.direction == "minimize" else -1
        rows.sort(key=lambda row: (sign * row["median"], row["failed"]))
        return Table({key: [row[key] for row in rows] for key in rows[0]})

    def plot(self, x: str | None = None, ax: Any = None) -> Any:
        """Draw each estimator's median, with a band between the quartiles.

        Parameters
        ----------
        x : {"evaluations", "episodes", "steps"}, optional
            By default, what the budget counts. The last two need a rollout.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from pgpeopt.plot.record import axes_for

        x = self.budget if x is None else x
        spent, ax, lines = self._spent(x), axes_for(ax, height=4.5), []
        for name, scores in self.scores.items():
            grid = spent[name].max(axis=0) if x == self.budget else np.median(spent[name], axis=0)
            runs = zip(spent[name], scores, strict=True)
            values = np.array([np.interp(grid, places, run, left=np.nan) for places, run in runs])
            shown = np.isnan(values).mean(axis=0) <= 0.5
            low, median, high = np.quantile(self._filled(values), [0.25, 0.5, 0.75], axis=0)[:, shown]
            lines += ax.plot(grid[shown], median, label=str(name), marker="o" if shown.sum() == 1 else "")
            ax.fill_between(grid[shown], low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
        for text in ax.legend(lines, list(map(str, self.scores))).get_texts():
            text.set(parse_math=False, usetex=False)
        ax.set(xlabel=x, ylabel="score of the recommendation")
        return ax

    def __repr__(self) -> str:
        return repr(self.table())

    def _spent(self, axis: str) -> dict[str, np.ndarray]:
        check_option("x", axis, "evaluations", "episodes", "steps")
        if axis != "evaluations" and not self.episodes_per_evaluation:
            raise ValueError(f"Only a Rollout has {axis}. Use x='evaluations'.")
        if axis == "episodes":
            return {name: self.episodes_per_evaluation * each for name, each in self.evaluations.items()}
        return self.steps if axis == "steps" else self.evaluations

    def _filled(self, scores: np.ndarray) -> np.ndarray:
        worst = np.fmin if self.direction == "maximize" else np.fmax
        return np.where(np.isnan(scores), worst.reduce(list(self.scores.values()), axis=None), scores)
