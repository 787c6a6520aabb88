"""Steps and time to a threshold on six control tasks, and final scores, beside sb3-contrib's ARS."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import numpy as np

from benchmarks.common import cached, print_table, show
from benchmarks.control_ars import ars, ars_rate
from benchmarks.control_tasks import FINAL_STEPS, TASKS, Judge, Record
from pgpeopt import PGPE
from pgpeopt.rl import Rollout

#: Tuning used lower seeds.
FIRST_SEED = 100
Runs = dict[str, list[Record]]


def pgpe(task: str, seed: int, go_on: bool) -> Record:
    judge = Judge(task, seed, go_on)

    def look(optimizer: PGPE) -> bool:
        # A run to the end is left to finish its own final scoring.
        return judge.check(optimizer.n_steps_, lambda: optimizer.best_policy_) and not go_on

    optimizer = PGPE(max_steps=judge.budget, random_state=seed, verbose=False)
    return judge.record(optimizer.fit(Rollout(task), callback=look).best_policy_)


def log_ratios(peer: Sequence[float], ours: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """The logarithm of the ratio of medians, followed by 2,000 bootstrap draws of it."""
    medians = [np.median(np.vstack([x, rng.choice(x, (2000, len(x)))]), axis=1) for x in (peer, ours)]
    return np.log(medians[0] / medians[1])


def ratio(logs: np.ndarray) -> str:
    return show(np.exp([logs[0], *np.quantile(logs[1:], [0.025, 0.975])]), 1)


def median(values: Sequence[float], unit: float = 1.0) -> str:
    return f"{np.median(values) / unit:.3g} ({np.isfinite(values).sum()} of {len(values)})"


def report(ours: Runs, peer: Runs) -> None:
    """In ratios, a failure of ARS counts as its cap, and one of ours as ten times that."""
    rng, rows, logs = np.random.default_rng(0), [], []
    for task, runs in ours.items():
        cap, peer_rate = TASKS[task].cap, float(np.median([ars_rate(task, seed) for seed in range(3)]))
        rate = np.median([run.rate for run in runs])
        steps, peer_steps = ([run.steps for run in each] for each in (runs, peer[task]))
        seconds = [run.seconds for run in runs]
        capped = np.minimum(peer_steps, cap)
        logs.append(
            [
                log_ratios(capped, np.minimum(steps, 10 * cap), rng),
                log_ratios(capped / peer_rate, np.minimum(seconds, 10 * cap / rate), rng),
            ]
        )
        times = [f"{np.median(seconds):.3g}", f"{np.median(peer_steps) / peer_rate:.3g}"]
        rows.append([task, median(steps, 1e3), median(peer_steps, 1e3), *times, *map(ratio, logs[-1])])
    rows.append(["geometric mean", "", "", "", "", *map(ratio, np.mean(logs, axis=0))])
    print_table(["task", "thousand steps", "ARS", "seconds", "ARS", "fewer steps", "less time"], rows)

    def finals(runs: list[Record]) -> str:
        return ", ".join(f"{x:.0f}" for x in sorted(run.final for run in runs if np.isfinite(run.final)))

    rows = [[task, finals(ours[task]), finals(peer[task])] for task in ours if TASKS[task].mujoco]
    print_table([f"return at {FINAL_STEPS:,} steps", "PGPE", "ARS"], rows)


def report_others(tasks: Sequence[str], seconds: float) -> None:
    """One run of each, ended at the threshold or after ``seconds``."""
    from benchmarks.control_peers import evotorch, ppo

    def describe(run: Record) -> str:
        if np.isfinite(run.steps):
            return f"{run.seconds:.1f} s, {run.steps:,.0f} steps"
        return f"not within {run.curve[-1][0] / run.rate:.0f} s"

    rows = [[task, *(describe(f(task, FIRST_SEED, seconds)) for f in (evotorch, ppo))] for task in tasks]
    print_table(["to the threshold", "EvoTorch's PGPE", "PPO"], rows)


def draw(ours: Runs, peer: Runs, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for axes, task in zip(figure.subplots(2, 3).flat, ours, strict=False):
        for name, runs, colour in (("ARS", peer[task], "tab:orange"), ("PGPE", ours[task], "tab:blue")):
            for i, run in enumerate(runs):
                axes.plot(*np.transpose(run.curve), color=colour, lw=1, alpha=0.6, label=None if i else name)
        axes.axhline(TASKS[task].threshold, color="grey", ls=":", label="threshold")
        axes.set(title=task, xscale="log", xlabel="steps", ylabel="return")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--mujoco-seeds", type=int, default=5)
    parser.add_argument("--final-seeds", type=int, default=5, help="MuJoCo runs that go on to the end")
    parser.add_argument("--others", type=float, help="run EvoTorch and PPO alone, for this many seconds each")
    parser.add_argument("--plot", help="where to save the learning curves")
    args = parser.parse_args()
    if args.others:
        report_others(args.tasks, args.others)
        return

    ours: Runs = {}
    peer: Runs = {}
    for task in args.tasks:
        mujoco = TASKS[task].mujoco
        n_seeds = args.mujoco_seeds if mujoco else args.seeds
        cases = [(task, FIRST_SEED + i, mujoco and i < args.final_seeds) for i in range(n_seeds)]
        ours[task], peer[task] = [pgpe(*case) for case in cases], [cached(ars, *case) for case in cases]
    report(ours, peer)
    if args.plot:
        draw(ours, peer, args.plot)


if __name__ == "__main__":
    main()
