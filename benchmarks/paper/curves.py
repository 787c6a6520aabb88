"""Learning curves of every estimator on pole balancing and ship steering."""

from __future__ import annotations

import numpy as np

from benchmarks.common import cached, print_table, show
from benchmarks.paper import study
from pgpeopt import PGPE

RAW = "PGPE, raw observations"
LIMITS = {"pole": (-220, -20), "ship": (0, 55)}


def share_needed(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The share of the episodes from which our median stays at their final median or above."""
    behind = np.flatnonzero(~(np.median(ours, axis=0) >= np.median(theirs[:, -1])))
    share = (behind.max(initial=-1) + 2) / study.N_POINTS
    return share if share <= 1 else np.inf


def main() -> None:
    n_runs, shares = study.read_runs(__doc__), []
    for task, ax in zip(LIMITS, study.panels(2, height=4.6), strict=True):
        env, _, episodes = study.TASKS[task]
        result = study.combine(
            study.alone({"PGPE": PGPE()}, env, None, episodes, n_runs),
            cached(study.paper_rivals, task, n_runs),
            study.together({RAW: PGPE()}, *study.TASKS[task], n_runs, study.REPORTING_SEED),
        )
        study.print_tuning(task)
        study.print_scores(study.TITLES[task], result)
        for ours in ("PGPE", RAW):
            theirs = (result.scores[name] for name in ("ClassicPGPE", study.PUBLISHED))
            needed = [study.paired_interval(share_needed, result.scores[ours], each) for each in theirs]
            shares.append([task, ours, *map(show, needed)])
        study.combine(result, names=["PGPE", *study.rivals(task)]).plot("episodes", ax)
        ax.set(title=study.TITLES[task], ylim=LIMITS[task])
        ax.get_legend().remove()
    ax.figure.legend(handles=ax.lines, loc="outside lower center", ncols=4)
    print_table(["task", "share of the episodes needed by", "to match ClassicPGPE", study.PUBLISHED], shares)
    study.save("paper-curves")


if __name__ == "__main__":
    main()
