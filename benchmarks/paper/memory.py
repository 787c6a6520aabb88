"""Pole balancing with the velocities hidden: a recurrent policy beside one with no memory."""

from __future__ import annotations

from benchmarks.common import print_table
from benchmarks.paper import study
from pgpeopt import PGPE
from pgpeopt.rl import MLPPolicy, RecurrentPolicy

TITLE, EPISODES, HIDDEN = "Pole balancing, velocities hidden", 1500, 3
#: An undamped swing lasts the usual 200 steps, so only longer episodes call for a memory.
LENGTH = 1000


def main() -> None:
    n_runs, env = (
        study.read_runs(__doc__, default=10),
        study.lasting(study.POLE, LENGTH, hide_velocities=True),
    )
    policies = {"recurrent": RecurrentPolicy(HIDDEN), "no memory": MLPPolicy(HIDDEN)}
    result = study.combine(
        *(study.alone({name: PGPE()}, env, each, EPISODES, n_runs) for name, each in policies.items())
    )
    study.print_scores(TITLE, result)
    # A pole that stays up, and never rests, loses 1 at each step.
    rows = [
        [name, (scores[:, -1] >= -LENGTH).sum(), scores[:, -1].round()]
        for name, scores in result.scores.items()
    ]
    print_table([f"of {n_runs} runs", f"ending at {-LENGTH} or above", "final scores"], rows)
    ax = result.plot("episodes", study.panels(1, width=6.5)[0])
    ax.axhline(-LENGTH, color="gray", linestyle=":")
    ax.set_title(TITLE)
    study.save("paper-memory")


if __name__ == "__main__":
    main()
