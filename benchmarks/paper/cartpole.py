"""Whether the action-space estimators' defaults learn CartPole-v1 within 150,000 steps."""

from __future__ import annotations

from benchmarks.paper import study
from pgpeopt import REINFORCE, ActorCritic, NaturalActorCritic, compare
from pgpeopt.rl import Rollout


def main() -> None:
    estimators = {kind.__name__: kind() for kind in (REINFORCE, ActorCritic, NaturalActorCritic)}
    options = {"n_runs": study.read_runs(__doc__, default=10), "n_points": 1, "n_scorings": study.N_SCORINGS}
    result = compare(
        estimators, Rollout("CartPole-v1"), max_steps=150_000, random_state=study.REPORTING_SEED, **options
    )
    for name, scores in result.scores.items():
        print(name, scores[:, -1].round())


if __name__ == "__main__":
    main()
