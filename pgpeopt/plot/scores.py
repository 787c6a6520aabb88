"""The scores of a run over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.plot.record import MOST_DOTS, Record, axes_for, read, thinned

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Scores of one sign that span this ratio get a logarithmic axis.
LOG_RATIO = 1e3
#: On a linear axis, the bad scores may be this many times further from the best than most scores are.
OUTLIER_FACTOR, MOST_SCORES = 5.0, 0.8
#: Under noise, the run is cut into this many stretches, of five scores or more, for the running mean.
N_MEANS = 25


def progress(opt: Any, *, ax: Axes | None = None) -> Axes:
    """Plot each score, the best so far, failures, restarts and the step size.

    Under noise the best single score is luck, so a running mean and the final, fresh score stand in its
    place. Of a long run, a sample of the scores is drawn; the best so far is always exact.

    Parameters
    ----------
    opt : fitted optimizer or PGPESearchCV
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    record = read(opt)
    ax = axes_for(ax, height=4.5)
    scored = np.flatnonzero(np.isfinite(record.scores))
    if record.given_up is not None and len(dots := np.flatnonzero(record.given_up)):
        scored = np.setdiff1d(scored, dots)
        ax.plot(
            dots + 1, record.scores[dots], "o", mfc="none", color="0.6", ms=4, label="given up (estimate)"
        )
    if len(scored):
        dots = thinned(scored)
        size = 4 if len(dots) > 300 else 14
        ax.scatter(dots + 1, record.scores[dots], s=size, color="C0", alpha=0.4, linewidths=0, label="score")
        (_draw_best if record.result is None else _draw_mean)(ax, record, scored)
        _scale_scores(ax, record, record.scores[np.isfinite(record.scores)])

    edge = ax.get_xaxis_transform()
    if len(failed := np.flatnonzero(record.failed)):
        marks, bad_side = thinned(failed, 500) + 1, 0.98 if record.sign > 0 else 0.02
        label = f"failed ({len(failed):,})"
        ax.plot(marks, np.full(len(marks), bad_side), "|", color="C3", transform=edge, label=label)
    if record.restarts is not None and len(record.restarts):
        marks = thinned(record.restarts, 100) + 0.5
        ax.vlines(marks, 0, 1, colors="0.6", linestyles=":", linewidths=1, transform=edge, label="restart")
    handles = ax.get_legend_handles_labels()[0]
    if record.step_sizes is not None and np.ptp(record.step_sizes) > 0:
        handles.append(_draw_step_size(ax, record.step_sizes))
    ax.set(xlabel=record.unit, ylabel="score", xlim=(0, 1.02 * len(record.scores) + 1))
    ax.locator_params(axis="x", integer=True)
    ax.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def _draw_best(ax: Axes, record: Record, scored: np.ndarray) -> None:
    best = np.minimum.accumulate(record.losses[scored])
    gains = np.flatnonzero(np.append(True, best[1:] < best[:-1]))
    ax.plot(
        np.append(scored[gains] + 1, len(record.scores)),
        record.sign * np.append(best[gains], best[-1]),
        drawstyle="steps-post",
        color="C1",
        linewidth=2,
        label=f"best so far ({record.sign * best[-1]:.6g})",
    )


def _draw_mean(ax: Axes, record: Record, scored: np.ndarray) -> None:
    assert record.result is not None
    groups = np.array_split(scored, min(N_MEANS, -(-len(scored) // 5)))
    places, means = [group.mean() + 1 for group in groups], [record.scores[group].mean() for group in groups]
    ax.plot(places, means, color="C1", linewidth=2, label="running mean")
    score, error = record.result
    if np.isfinite(error):
        label = f"result ({score:.4g} ± {error:.2g})"
        ax.errorbar(len(record.scores), score, error, fmt="D", color="black", capsize=3, label=label)


def _scale_scores(ax: Axes, record: Record, scores: np.ndarray) -> None:
    """Keep the good scores readable where the bad ones are far larger."""
    sizes = np.abs(scores[scores != 0])
    if len(sizes) and np.all(record.sign * scores >= 0) and sizes.max() / LOG_RATIO > sizes.min():
        if scores.min() > 0:
            ax.set_yscale("log")
            return
        # A score of exactly 0 needs a linear stretch. Without the floor its decades could overflow.
        linear = 10 ** np.floor(np.log10(max(sizes.min(), sizes.max() * 1e-100)))
        ax.set_yscale("symlog", linthresh=linear, linscale=np.log10(sizes.max() / linear) / 10)
        ax.set_ylim(*sorted([-record.sign * linear / 2, record.sign * 3 * sizes.max()]))
        ax.yaxis.get_major_locator().set_params(numticks=8)  # type: ignore[call-arg]
        return
    losses = record.sign * scores
    # The opening shows the scale of the problem even where most of a long run has converged.
    typical = max(np.quantile(losses, MOST_SCORES), np.median(losses[:20]))
    reach = OUTLIER_FACTOR * (typical - losses.min())
    if reach > 0 and (n_hidden := np.count_nonzero(losses > losses.min() + reach)):
        ax.set_ylim(*sorted(record.sign * (losses.min() + np.array([-0.05, 1]) * reach)))
        ax.collections[-1].set_label(f"score ({n_hidden:,} off the scale)")


def _draw_step_size(ax: Axes, sizes: np.ndarray) -> Any:
    rows = np.unique(np.linspace(0, len(sizes) - 1, MOST_DOTS).astype(int))
    twin = ax.twinx()
    (line,) = twin.plot(rows + 1, sizes[rows], color="C2", linewidth=1, alpha=0.8, label="step size")
    twin.set_yscale("log")
    # At least a decade, so that a step size that hardly moved does not look as if it had.
    low, high = twin.get_ylim()
    twin.set_ylim(min(low, sizes[0] / 5), max(high, sizes[0] * 2))
    twin.set_ylabel("step size, relative to the first", color="C2")
    return line
