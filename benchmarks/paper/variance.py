"""Gradient variance against the length of an episode, and what it does to learning."""

from __future__ import annotations

import numpy as np
from sklearn.base import clone

from benchmarks.common import cached, print_table, show
from benchmarks.paper import study
from pgpeopt import gradients
from pgpeopt.baselines.stochastic import ActionNoise, Trajectory
from pgpeopt.evaluation.objective import Job
from pgpeopt.rl import Rollout

#: Where the gradient is taken, and the spreads of the parameters and of the actions. The pole's policy is
#: the best known; the ship's is half ahead with the rudder at rest, where every run starts.
POINTS = {"pole": (np.array([21.0, 6.0, 11.0, 7.0]), 1.0, 0.2), "ship": (np.zeros(8), 0.1, 0.2)}
LENGTHS, N_EPISODES = (50, 100, 200, 400, 800, 1600), 1000
LEARNING_LENGTHS, LEARNING_EPISODES = (50, 200, 800), 1000
REINFORCES = {
    "REINFORCE, optimal baseline": (1.0, "optimal"),
    "REINFORCE, mean baseline": (1.0, "mean"),
    "REINFORCE, mean baseline, gamma 0.99": (0.99, "mean"),
}


def estimates(task: str, length: int) -> dict[str, np.ndarray]:
    """Single estimates of the gradient for the weights, scaled to the variance that one episode buys."""
    weights, sigma, action_sigma = POINTS[task]
    env, policy, _ = study.TASKS[task]
    rollout = Rollout(study.lasting(env, length), policy, normalize=False)
    seeds, network, heads = range(N_EPISODES), rollout.agent.network, rollout.agent.actions.heads
    eps = sigma * np.random.default_rng(0).standard_normal((N_EPISODES, len(weights)))
    plus, minus = (
        np.array([outcome.score for outcome in rollout.evaluate(Job(points, seeds, {}, exact=True))])
        for points in (weights + eps, weights - eps)
    )
    others = (plus.sum() - plus) / (N_EPISODES - 1)
    found = {
        "PGPE, symmetric": np.sqrt(2) * gradients.symmetric(eps, plus, minus, sigma, per_sample=True)[0],
        "PGPE, one-sided": gradients.one_sided(eps, plus, sigma, others, per_sample=True)[0],
    }
    spreads = np.full((N_EPISODES, rollout.agent.actions.size), action_sigma)
    played = rollout.explore(
        Job(np.tile(weights, (N_EPISODES, 1)), seeds, {}), ActionNoise(heads, seeds, spreads)
    )
    episodes = [Trajectory(network, heads, weights, spreads[0], outcome.report) for outcome in played]
    rewards = [episode.rewards for episode in episodes]
    for name, settings in REINFORCES.items():
        found[name] = gradients.reinforce(episodes, rewards, *settings, per_sample=True)[:, : len(weights)]
    return found


def variance(samples: np.ndarray) -> float:
    return samples.var(axis=0).sum()


def paper_learning(length: int, n_runs: int) -> dict[str, np.ndarray]:
    """Final scores, with the settings that were tuned at 200 steps."""
    tuned = study.tuned("pole")
    estimators = {
        "PGPE, symmetric": tuned["ClassicPGPE"],
        "REINFORCE, mean baseline": clone(tuned["REINFORCE"]).set_params(gamma=1.0),
        "REINFORCE, mean baseline, gamma 0.99": tuned["REINFORCE"],
    }
    task = (study.lasting(study.POLE, length), study.TASKS["pole"][1], LEARNING_EPISODES)
    result = study.together(estimators, *task, n_runs, study.REPORTING_SEED)
    return {name: scores[:, -1] for name, scores in result.scores.items()}


def main() -> None:
    n_runs, (*left, right) = study.read_runs(__doc__, default=10), study.panels(3, width=4.2, height=4.2)
    colors, rows = {}, []
    for task, ax in zip(POINTS, left, strict=True):
        found = [estimates(task, length) for length in LENGTHS]
        for name in found[0]:
            (line,) = ax.loglog(LENGTHS, [variance(each[name]) for each in found], marker="o", label=name)
            colors[name], ends = line.get_color(), (found[0][name], found[-1][name])
            growth = study.paired_interval(lambda a, b: variance(b) / variance(a), *ends)
            rows.append([task, name, *(f"{variance(each):.3g}" for each in ends), show(growth, 1)])
        ax.set(
            title=f"{study.TITLES[task]}: one episode's gradient", ylabel="variance, summed over the weights"
        )
    print_table(["task", "estimator", f"{LENGTHS[0]} steps", f"{LENGTHS[-1]} steps", "growth"], rows)

    finals, rows = [cached(paper_learning, length, n_runs) for length in LEARNING_LENGTHS], []
    for name in finals[0]:
        low, median, high = np.quantile([-each[name] for each in finals], [0.25, 0.5, 0.75], axis=1)
        right.loglog(LEARNING_LENGTHS, median, marker="o", color=colors[name], label=name)
        right.fill_between(LEARNING_LENGTHS, low, high, color=colors[name], alpha=0.15, linewidth=0)
        rows.append([name, *(show(study.paired_interval(np.median, each[name]), 1) for each in finals)])
    print_table(
        [f"score after {LEARNING_EPISODES} episodes", *(f"{n} steps" for n in LEARNING_LENGTHS)], rows
    )

    right.set(title=f"Pole balancing: after {LEARNING_EPISODES:,} episodes", ylabel="cost (minus the score)")
    for ax, lengths in zip([*left, right], [LENGTHS, LENGTHS, LEARNING_LENGTHS], strict=True):
        ax.set_xlabel("steps in an episode")
        ax.set_xticks(lengths, map(str, lengths))
        ax.set_xticks([], minor=True)
    right.figure.legend(handles=left[0].lines, loc="outside lower center", ncols=3)
    study.save("paper-variance")


if __name__ == "__main__":
    main()
