"""An actor-critic whose critic is a network of action values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt.baselines.action_space import ActionSpaceEstimator, Learner, adam
from pgpeopt.baselines.stepping import check_share
from pgpeopt.baselines.stochastic import Trajectory
from pgpeopt.checks import check_positive
from pgpeopt.evaluation.objective import State

#: After each batch of episodes the critic takes this many steps, each on this many of their transitions.
N_CRITIC_STEPS, MINIBATCH = 10, 256


@dataclass(eq=False, repr=False, kw_only=True)
class ActorCritic(ActionSpaceEstimator):
    """`REINFORCE` with a learnt action value ``q(s, a)`` in place of the return.

    The critic is ``q(s, a) = v(s) + w(s) . f(s, a)``, where one network gives ``v`` and ``w``, and ``f`` is
    the gradient of the action's log-probability for the policy's outputs. As ``f`` has mean 0, ``v`` is the
    state's value, and serves as the baseline. Temporal differences fit ``q``; they bootstrap at a time
    limit, and not at a true end. It is used like `REINFORCE`.

    Parameters
    ----------
    learning_rate : float or "auto", default="auto"
        The actor's, as in `REINFORCE`.
    gamma : float, default=0.99
        The discount.
    trace_decay : float, default=0.9
        The lambda of TD(lambda): 0 looks one step ahead, 1 to the episode's end.
    critic_learning_rate : float, default=0.01
    critic_hidden : int or sequence of int, default=(32,)
        The widths of the critic's hidden layers.
    action_sigma : float, default=0.3
        As in `REINFORCE`.
    batch_size : int or "auto", default="auto"
        The episodes in one update. Automatic: 8.

    The other parameters and the attributes are those of `Optimizer`.
    """

    trace_decay: float = 0.9
    critic_learning_rate: float = 0.01
    critic_hidden: int | Sequence[int] = (32,)

    _episodes = 8

    def _learner(self, rollout: Any) -> Learner:
        return CriticLearner(rollout, self)


class CriticLearner(Learner):
    """The critic's outputs are in units of ``critic_scale``, the greatest size that its targets have had."""

    def __init__(self, rollout: Any, settings: ActorCritic) -> None:
        from pgpeopt.rl import MLPPolicy

        super().__init__(rollout, settings)
        self.trace_decay = check_share("trace_decay", settings.trace_decay)
        self.critic_rate = check_positive("critic_learning_rate", settings.critic_learning_rate)
        n_outputs = 1 + 2 * len(self.first_spread)
        try:
            self.critic: Any = MLPPolicy(settings.critic_hidden).build((self.network.n_inputs,), n_outputs)
        except ValueError as error:
            raise ValueError(f"critic_{error}") from None

    def step(self, episodes: list[Trajectory], state: State) -> tuple[np.ndarray, State]:
        weights, scale = state.get("critic", self.critic.start), float(state.get("critic_scale", 0.0))
        targets = np.concatenate([self.targets(episode, weights, scale) for episode in episodes])
        new_scale = max(scale, float(np.sqrt(np.mean(targets**2))))
        if new_scale > scale:
            weights = weights.copy()
            weights[self.critic.firsts[-2] :] *= scale / new_scale  # The values stay as they were.
        weights, memory = self._fit_critic(episodes, targets / (new_scale or 1.0), weights, state)

        gradient = np.zeros(episodes[0].shape[1])
        for episode in episodes:
            slopes = self.critic.outputs(weights, episode.inputs[:-1])[:, 1:]
            gradient += episode.rmatvec(self.discounts(episode) * (slopes * episode.surprises).sum(axis=1))
        step, actor_memory = adam(new_scale * gradient / len(episodes), state, "actor")
        return self.rate * step, memory | actor_memory | {
            "critic": weights,
            "critic_scale": np.array(new_scale),
        }

    def targets(self, episode: Trajectory, weights: np.ndarray, scale: float) -> np.ndarray:
        """The lambda-returns of expected SARSA."""
        from scipy.signal import lfilter

        outputs = scale * self.critic.outputs(weights, episode.inputs)
        values = outputs[:, 0]
        taken = values[:-1] + (outputs[:-1, 1:] * episode.surprises).sum(axis=1)
        if episode.terminated:
            values[-1] = 0.0
        errors = episode.rewards + self.gamma * values[1:] - taken
        return taken + lfilter([1.0], [1.0, -self.gamma * self.trace_decay], errors[::-1])[::-1]

    def _fit_critic(
        self, episodes: list[Trajectory], targets: np.ndarray, weights: np.ndarray, memory: State
    ) -> tuple[np.ndarray, State]:
        inputs = np.concatenate([episode.inputs[:-1] for episode in episodes])
        features = np.insert(np.concatenate([episode.surprises for episode in episodes]), 0, 1.0, axis=1)
        rng = np.random.default_rng(int(memory.get("critic_count", 0)))
        for rows in rng.integers(len(targets), size=(N_CRITIC_STEPS, MINIBATCH)):
            errors = targets[rows] - (self.critic.outputs(weights, inputs[rows]) * features[rows]).sum(axis=1)
            gradient = self.critic.backward(weights, inputs[rows], errors[:, None] * features[rows])
            step, memory = adam(gradient, memory, "critic")
            weights = weights + self.critic_rate * step
        return weights, memory
