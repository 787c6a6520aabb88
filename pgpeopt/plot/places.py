"""Where the search went."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.plot.record import Column, Record, axes_for, plain, read, thinned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Up to this many parameters get a panel each, the first figure of them in one column.
MOST_IN_COLUMN, MOST_PANELS = 4, 12
#: The most columns of the heat map, rows that are named, and choices that a panel names.
MOST_COLUMNS, MOST_NAMED_ROWS, MOST_NAMED_CHOICES = 600, 30, 8
#: Between panels, as shares of the whole.
GAP_ACROSS, GAP_DOWN = 0.2, 0.025


def parameters(opt: Any, *, names: str | Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Plot where the search went, on each parameter's own scale.

    Up to 12 parameters get a panel each: the value at each evaluation, coloured by the rank of its score,
    with a star on the best. More become the rows of a heat map, each from its least to its greatest value.

    Parameters
    ----------
    opt : fitted optimizer or PGPESearchCV
    names : str or list of str, optional
        The parameters to show, such as ``["C", "x[3]"]``; by default all.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The panels are its ``child_axes``.
    """
    record = read(opt)
    chosen = record.choose(names)
    if len(chosen) > MOST_PANELS:
        return _heat_map(axes_for(ax, height=6), record, chosen)
    n_rows = len(chosen) if len(chosen) <= MOST_IN_COLUMN else math.ceil(len(chosen) / 2)
    return _panels(axes_for(ax, height=1.2 + 1.4 * n_rows), record, chosen, n_rows)


def _panels(ax: Axes, record: Record, names: list[str], n_rows: int) -> Axes:
    from scipy.stats import rankdata

    losses = record.losses
    scored = np.isfinite(losses)
    # Under noise the best single score is luck.
    best = np.nanargmin(losses, keepdims=True) if scored.any() and record.result is None else np.empty(0, int)
    rows = np.union1d(thinned(np.arange(len(losses))), best)
    ranks = 1 - (rankdata(losses[rows], nan_policy="omit") - 1) / max(scored[rows].sum() - 1, 1)
    failed, starred = record.failed[rows], np.isin(rows, best)

    n_columns = math.ceil(len(names) / n_rows)
    width = (1 - GAP_ACROSS * (n_columns - 1)) / n_columns
    height = (1 - GAP_DOWN * (n_rows - 1)) / n_rows
    ax.set_axis_off()
    for number, name in enumerate(names):
        across, down = divmod(number, n_rows)
        box = (across * (width + GAP_ACROSS), 1 - height - down * (height + GAP_DOWN), width, height)
        panel, column = ax.inset_axes(box), record.column(name, rows)
        size = 4 if len(rows) > 300 else 16
        dots = panel.scatter(rows + 1, column.numbers, c=ranks, s=size, vmin=0, vmax=1, linewidths=0)
        panel.plot(rows[failed] + 1, column.numbers[failed], "x", color="C3", markersize=size**0.5)
        panel.plot(best + 1, column.numbers[starred], "*", color="white", mec="black", markersize=12)
        panel.set_xlim(0, 1.04 * len(losses) + 1)
        panel.locator_params(axis="x", nbins=8 // n_columns, integer=True)
        _label_values(panel, name, column)
        if down == n_rows - 1 or number == len(names) - 1:
            panel.set_xlabel(record.unit)
        else:
            panel.tick_params(labelbottom=False)
    notes = ["star: best"] * len(best) + ["cross: failed"] * bool(failed.any())
    bar = ax.figure.colorbar(dots, ax=ax, aspect=40, label="; ".join(["rank of the score", *notes]))
    bar.set_ticks([0, 1], labels=["worst", "best"])
    return ax


def _label_values(panel: Axes, name: str, column: Column) -> None:
    panel.set_ylabel(plain(name).replace("__", "__\n"), fontsize="small")
    panel.tick_params(which="both", labelsize="small")
    panel.margins(y=0.12)
    used = column.numbers[np.isfinite(column.numbers)]
    if column.labels:
        every = math.ceil(len(column.labels) / MOST_NAMED_CHOICES)
        labels = [plain(label, longest=16) for label in column.labels[::every]]
        panel.set_yticks(range(0, len(column.labels), every), labels)
        panel.set_ylim(-0.5, len(column.labels) - 0.5)
    elif column.log and len(used):
        panel.set_yscale("log")
    else:
        panel.locator_params(axis="y", nbins=4, integer=bool(np.all(used == np.rint(used))))


def _heat_map(ax: Axes, record: Record, names: list[str]) -> Axes:
    count = len(record.scores)
    rows = np.unique(np.linspace(0, count - 1, MOST_COLUMNS).astype(int))
    values = np.ma.masked_invalid([record.column(name, rows).scaled for name in names])
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    shares = np.ma.where(high > low, (values - low) / (high - low), 0 * values + 0.5)
    extent = (0.5, count + 0.5, len(names) - 0.5, -0.5)
    image = ax.imshow(shares, aspect="auto", extent=extent, cmap="coolwarm", interpolation="nearest")
    every = math.ceil(len(names) / MOST_NAMED_ROWS)
    ax.set_yticks(range(0, len(names), every), map(plain, names[::every]), fontsize="small")
    ax.set_xlabel(record.unit)
    bar = ax.figure.colorbar(image, ax=ax, aspect=40, label="value, on the parameter's own scale")
    image.set_clim(0, 1)
    bar.set_ticks([0, 1], labels=["least", "greatest"])
    return ax
