"""Balance CartPole, save the policy, and replay it in a plain Gymnasium loop. Needs the rl extra."""

import gymnasium

from pgpeopt import PGPE
from pgpeopt.rl import Rollout, load_policy

opt = PGPE(max_steps=60_000, random_state=0).fit(Rollout("CartPole-v1"))
print(f"Trained for {opt.n_steps_:,} steps: return {opt.best_score_:.0f} +- {opt.best_score_se_:.0f} of 500")
opt.best_policy_.save("pole.npz")

policy = load_policy("pole.npz")
env = gymnasium.make("CartPole-v1")  # To watch, add render_mode="human", which needs pygame.
observation, _ = env.reset(seed=0)
policy.reset()
total, done = 0.0, False
while not done:
    observation, reward, terminated, truncated, _ = env.step(policy(observation))
    total, done = total + reward, terminated or truncated
env.close()
print(f"Return, replayed from pole.npz: {total:.0f}")
