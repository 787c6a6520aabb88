"""Tune PID gains for a heater with a saturating actuator and a delay. Needs the plot extra."""

from collections import deque

import matplotlib.pyplot as plt
import numpy as np

from pgpeopt import PGPE, Real

STEP, DELAY, MOST_POWER = 0.1, 1.0, 1.6
TIME = np.arange(0, 40, STEP)
DRAUGHT = np.where(TIME >= 20, 0.4, 0.0)  # A window opens halfway through.


def simulate(kp: float, ki: float, kd: float) -> np.ndarray:
    """The temperature and the power over time, for a set point of 1."""
    heater = room = previous = integral = 0.0
    pipe = deque([0.0] * round(DELAY / STEP))
    trace = []
    for draught in DRAUGHT.tolist():
        wanted = kp * (1 - room) + integral - kd * (room - previous) / STEP
        power = min(max(wanted, 0.0), MOST_POWER)
        if power == wanted:  # The integral rests while the actuator is saturated.
            integral += ki * (1 - room) * STEP
        pipe.append(power)
        heater += (pipe.popleft() - heater) * STEP / 1.0
        previous, room = room, room + (heater - draught - room) * STEP / 4.0
        trace.append((room, power))
    return np.array(trace).T


def cost(kp: float, ki: float, kd: float) -> float:
    """The absolute error, and a price on overshoot and on working the actuator."""
    room, power = simulate(kp, ki, kd)
    return np.abs(1 - room).sum() * STEP + 5 * max(room.max() - 1, 0) + 0.1 * np.abs(np.diff(power)).sum()


guess = {"kp": 1.0, "ki": 0.5, "kd": 0.1}
space = {name: Real(0.01, 30, log=True) for name in guess}
opt = PGPE(space=space, x0=guess, direction="minimize", max_evals=300, random_state=0).fit(cost)

print("Gains:", {name: round(value, 3) for name, value in opt.best_params_.items()})
print(f"Cost, first guess: {cost(**guess):.3f}")
print(f"Cost, tuned: {opt.best_score_:.3f}")

figure, (top, bottom) = plt.subplots(2, sharex=True, layout="constrained")
for label, gains in {"first guess": guess, "tuned": opt.best_params_}.items():
    room, power = simulate(**gains)
    top.plot(TIME, room, label=label)
    bottom.plot(TIME, power)
top.axhline(1, color="0.7", zorder=0)
top.set(ylabel="temperature")
top.legend()
bottom.set(xlabel="time", ylabel="power")
figure.savefig("pid.png")
print("Wrote pid.png")
