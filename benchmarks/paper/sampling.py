"""One-sided against symmetric sampling, on the pole and on the harder, noisy ship."""

from __future__ import annotations

import numpy as np

from benchmarks.common import cached, print_table, show
from benchmarks.paper import study

NAMES = ["ClassicPGPE", "ClassicPGPE, one-sided"]


def main() -> None:
    n_runs, rows = study.read_runs(__doc__), []
    for task, ax in zip(study.TASKS, study.panels(len(study.TASKS)), strict=True):
        result = study.combine(cached(study.paper_rivals, task, n_runs), names=NAMES)
        result.plot("episodes", ax).set_title(study.TITLES[task])
        leads = [
            study.paired_interval(
                lambda a, b: np.median(a) - np.median(b), *(result.scores[n][:, i] for n in NAMES)
            )
            for i in (study.N_POINTS // 4 - 1, -1)
        ]
        rows.append([study.TITLES[task], *(show(lead, 1) for lead in leads)])
    print_table(["lead of symmetric sampling", "after a quarter", "at the end"], rows)
    study.save("paper-sampling")


if __name__ == "__main__":
    main()
