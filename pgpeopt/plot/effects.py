"""Which parameters the score depended on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.plot.record import axes_for, plain, read

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_SCORES = 10
#: The run is cut into stretches of about this many evaluations, within which the search has moved little.
STRETCH = 100
#: The model is fitted to at most this many stretches, and at most this many parameters get a bar.
MOST_STRETCHES, MOST_BARS = 15, 20
#: Worse scores count as this quantile, so that one wild score does not decide everything.
WORST_QUANTILE = 0.95
N_FOLDS, N_TREES, N_SHUFFLES = 3, 40, 3
#: A model that explains less of the held-out variance than this is flagged in the title.
LEAST_TRUSTED = 0.3


def importance(opt: Any, *, ax: Axes | None = None) -> Axes:
    """Plot how much the score depended on each parameter, where the search went.

    A forest of trees learns the scores. A bar is the error that shuffling one parameter adds to its
    predictions for held-out evaluations, as a share of the sum over the bars, of which there are at most
    20. The title says how well the forest predicts, and so how far to trust them.

    Values are shuffled only among evaluations that were close in time. Otherwise any parameter that
    drifted while the score improved would look important.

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
    names, losses = record.choose(None), record.losses
    rows = np.flatnonzero(np.isfinite(losses))
    if len(rows) < LEAST_SCORES:
        raise ValueError(f"importance needs {LEAST_SCORES} scores or more, not {len(rows)}. Run for longer.")
    # Where the scores differed most, the search was widest. Elsewhere they are near-copies, and say little.
    stretches = np.array_split(rows, max(len(rows) // STRETCH, 1))
    stretches.sort(key=lambda stretch: -np.ptp(np.quantile(losses[stretch] / 2, [0.1, 0.9])))
    del stretches[MOST_STRETCHES:]
    rows, groups = np.concatenate(stretches), np.repeat(range(len(stretches)), list(map(len, stretches)))
    losses = losses[rows] / 2 - losses[rows].min() / 2  # Halved, so that the difference cannot overflow.
    worst = np.quantile(losses, WORST_QUANTILE) or losses.max()
    if not worst:
        raise ValueError(
            "Every score is the same, so no parameter mattered. Check that the objective uses them."
        )
    features = np.column_stack([_standard(record.column(name, rows).scaled) for name in names])
    columns, shares, explained = _shuffle_test(features, np.minimum(losses, worst) / worst, groups)

    ax = axes_for(ax, height=1.4 + 0.28 * len(columns))
    order = np.argsort(shares)
    bars = ax.barh(range(len(order)), shares[order], tick_label=[plain(names[i]) for i in columns[order]])
    ax.bar_label(bars, fmt="{:.0%}", padding=3, fontsize="small")
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.set(xlim=(0, 1.12 * (shares.max() or 1)), ylim=(-0.6, len(order) - 0.4))
    shown = f" ({len(columns)} of {len(names):,} parameters)" * (len(columns) < len(names))
    ax.set_xlabel(f"share of the effect on the score{shown}")
    doubt = ": too little to trust the bars" * bool(explained < LEAST_TRUSTED)
    ax.set_title(f"The model explains {max(explained, 0):.0%} of held-out variance{doubt}", fontsize="medium")
    return ax


def _standard(numbers: np.ndarray) -> np.ndarray:
    """From 0 to 1, as trees work in float32. Where a parameter was inactive it takes values from elsewhere.

    A marker for "inactive" would let it take the credit of the choice that switched it off.
    """
    active = np.isfinite(numbers)
    if not active.any():
        return np.zeros(len(numbers))
    numbers = np.where(active, numbers, np.random.default_rng(0).choice(numbers[active], len(numbers)))
    return (numbers - numbers.min()) / (np.ptp(numbers) or 1)


def _shuffle_test(
    features: np.ndarray, losses: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The columns tested, their shares of the added error, and the variance explained within groups."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.model_selection import KFold

    rng, dim = np.random.default_rng(0), features.shape[1]
    sizes = np.bincount(groups)
    levels = (np.bincount(groups, losses) / sizes)[groups]
    forest = ExtraTreesRegressor(N_TREES, max_features=min(dim, 100), max_depth=8, random_state=0)
    columns = np.arange(dim)
    if dim > MOST_BARS:
        columns = np.argsort(forest.fit(features, losses - levels).feature_importances_)[-MOST_BARS:]
    # With the stretch's level as a feature, the forest has no need to tell the time from a parameter.
    features, added, error = np.column_stack([features[:, columns], levels]), np.zeros(len(columns)), 0.0
    forest.set_params(max_features=1.0, max_depth=None)
    for train, test in KFold(N_FOLDS, shuffle=True, random_state=0).split(features):
        forest.fit(features[train], losses[train])
        error += (own := np.sum((forest.predict(features[test]) - losses[test]) ** 2))
        rows = np.tile(test, N_SHUFFLES)
        donors = np.cumsum(sizes)[groups[rows]] - 1 - rng.integers(sizes[groups[rows]])
        # One copy of the rows for each column, all predicted in one call.
        places = np.arange(len(columns))
        shuffled = np.tile(features[rows], (len(columns), 1, 1))
        shuffled[places, :, places] = features[donors, :-1].T
        predicted = forest.predict(np.concatenate(shuffled)).reshape(len(columns), -1)
        added += np.sum((predicted - losses[rows]) ** 2, axis=1) / N_SHUFFLES - own
    added = np.maximum(added, 0)
    return columns, added / (added.sum() or 1), 1 - error / max(np.sum((losses - levels) ** 2), 1e-30)
