"""Balance CartPole with if-else rules that PGPE tunes, beside a policy that REINFORCE trains.

REINFORCE needs the gradient of a random policy. PGPE only runs the code, so the rules can be anything.
Needs the rl extra.
"""

import numpy as np

from pgpeopt import PGPE, REINFORCE, Real
from pgpeopt.rl import Controller, Rollout, evaluate

ENV, STEPS = "CartPole-v1", 60_000


def rules(params: dict[str, float], observation: np.ndarray) -> int:
    """1 pushes to the right. The most urgent trouble decides."""
    position, velocity, angle, spin = observation.tolist()
    if abs(spin) > params["most_spin"]:
        return int(spin > 0)
    if abs(angle) > params["most_angle"]:
        return int(angle > 0)
    # To come back to the middle, first push outwards, so that the pole leans inwards.
    return int(velocity + params["homing"] * position > 0)


space = {"most_spin": Real(0, 2), "most_angle": Real(0, 0.2), "homing": Real(0, 2)}
tuned = PGPE(max_steps=STEPS, random_state=0).fit(Rollout(ENV, policy=Controller(rules, space=space)))
trained = REINFORCE(max_steps=STEPS, random_state=0).fit(Rollout(ENV))

print("Rules:", {name: round(value, 3) for name, value in tuned.best_params_.items()})
print(f"Mean return of 20 new episodes, of at most 500, after {STEPS:,} steps of training each")
for label, estimator in {"REINFORCE, logistic policy": trained, "PGPE, rules": tuned}.items():
    print(f"{label}: {evaluate(estimator.best_policy_, ENV, random_state=1).mean():.0f}")
