"""Tune where a bang-bang controller switches on MountainCar. Needs the rl extra."""

import numpy as np

from pgpeopt import PGPE, Real
from pgpeopt.rl import Controller, Rollout

LEFT, RIGHT = 0, 2


def bang_bang(params: dict[str, float], observation: np.ndarray) -> int:
    """Full throttle, to one side or the other of a curve through the car's positions and velocities."""
    position, velocity = observation.tolist()
    place = position + 0.5
    return (
        RIGHT if velocity > params["offset"] + params["slope"] * place + params["bend"] * place**2 else LEFT
    )


space = {"offset": Real(-0.01, 0.01), "slope": Real(-0.05, 0.05), "bend": Real(-0.05, 0.05)}
# A rule can be quick from most starts and fail from a few, so each score is the mean of several episodes.
task = Rollout("MountainCar-v0", policy=Controller(bang_bang, space=space), n_episodes=3)
opt = PGPE(max_steps=150_000, random_state=0).fit(task)

# The obvious rule, to push the way the car is moving, is the one with every parameter at 0.
obvious = np.mean([task(dict.fromkeys(space, 0.0), seed=seed) for seed in range(50)])
tuned = np.mean([task(opt.best_params_, seed=seed) for seed in range(50)])
print("Switching curve:", {name: round(value, 4) for name, value in opt.best_params_.items()})
print(f"Steps to the flag, pushing along the motion: {-obvious:.1f}")
print(f"Steps to the flag, tuned: {-tuned:.1f}")
