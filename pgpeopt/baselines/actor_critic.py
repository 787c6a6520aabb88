"""An actor-critic whose critic is a network of action values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt.baselines.action_space import ActionSpaceEstimator, Learner, adam
from pgpeopt.baselines.stochastic import Trajectory
from pgpeopt.checks import check_positive, check_share
from pgpeopt.evaluation.objective import State

#: After each batch of episodes the critic takes this many steps, each on this many of their transitions.
N_CRITIC_STEPS, MINIBATCH = 10, 256
#: The penalty, for each transition, on a change of the critic's last layer.
RIDGE = 1e-3
#: Keeps the rounding of a constant input from being magnified.
LEAST_DEVIATION = 1e-8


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
    trace_decay : float, default=0.97
        The lambda of TD(lambda): 0 looks one step ahead, 1 to the episode's end.
    critic_learning_rate : float, default=0.01
    critic_hidden : int or sequence of int, default=(32,)
        The widths of the critic's hidden layers.
    action_sigma : float, default=0.5
        As in `REINFORCE`.
    batch_size : int or "auto", default="auto"
        The episodes in one update. Automatic: 8.

    Notes
    -----
    The other parameters and the attributes are those of `Optimizer`.
    """

    trace_decay: float = 0.97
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
        inputs, statistics = _standardize([episode.inputs for episode in episodes], state)
        weights, scale = state.get("critic", self.critic.start), float(state.get("critic_scale", 0.0))
        pairs = list(zip(episodes, inputs, strict=True))
        targets = np.concatenate(
            [self._targets(e, scale * self.critic.outputs(weights, x)) for e, x in pairs]
        )
        new_scale = max(scale, float(np.sqrt(np.mean(targets**2))))
        if new_scale > scale:
            weights = weights.copy()
            weights[self.critic.firsts[-2] :] *= scale / new_scale  # The values stay as they were.
        weights, memory = self._fit_critic(pairs, targets / (new_scale or 1.0), weights, state)

        gradient = np.zeros(episodes[0].shape[1])
        for episode, seen in pairs:
            advantages = (self.critic.outputs(weights, seen[:-1])[:, 1:] * episode.surprises).sum(axis=1)
            gradient += episode.rmatvec(self.discounts(episode) * advantages)
        step, learnt = self.ascend(new_scale * gradient / len(episodes), state)
        return step, learnt | memory | statistics | {"critic": weights, "critic_scale": np.array(new_scale)}

    def _targets(self, episode: Trajectory, outputs: np.ndarray) -> np.ndarray:
        """The lambda-returns, from the critic's outputs along the episode."""
        from scipy.signal import lfilter

        values = outputs[:, 0]
        if episode.terminated:
            values[-1] = 0.0
        errors = episode.rewards + self.gamma * values[1:] - values[:-1]
        return values[:-1] + lfilter([1.0], [1.0, -self.gamma * self.trace_decay], errors[::-1])[::-1]

    def _fit_critic(
        self,
        pairs: list[tuple[Trajectory, np.ndarray]],
        targets: np.ndarray,
        weights: np.ndarray,
        memory: State,
    ) -> tuple[np.ndarray, State]:
        inputs = np.concatenate([seen[:-1] for _, seen in pairs])
        features = np.insert(np.concatenate([episode.surprises for episode, _ in pairs]), 0, 1.0, axis=1)
        rng = np.random.default_rng(int(memory.get("critic_count", 0)))
        for rows in rng.integers(len(targets), size=(N_CRITIC_STEPS, MINIBATCH)):
            errors = targets[rows] - (self.critic.outputs(weights, inputs[rows]) * features[rows]).sum(axis=1)
            gradient = self.critic.backward(weights, inputs[rows], errors[:, None] * features[rows])
            step, memory = adam(gradient, memory, "critic")
            weights = weights + self.critic_rate * step
        return self._refit_last_layer(weights, inputs, features, targets), memory

    def _refit_last_layer(
        self, weights: np.ndarray, inputs: np.ndarray, features: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Least squares, output by output. Advantages are so small that Adam's jitter hides them."""
        *_, hidden, outputs = self.critic.activations(self.critic.load(weights[None]), inputs)
        hidden = np.column_stack([hidden, np.ones(len(hidden))])
        errors = targets - (outputs * features).sum(axis=1)
        changes = np.zeros((features.shape[1], hidden.shape[1]))
        for i in np.flatnonzero(features.any(axis=0)):
            design = hidden * features[:, i, None]
            gram = design.T @ design + RIDGE * len(design) * np.eye(design.shape[1])
            changes[i] = np.linalg.solve(gram, errors @ design)
            errors -= design @ changes[i]
        return weights + np.concatenate(
            [np.zeros(self.critic.firsts[-2]), changes[:, :-1].ravel(), changes[:, -1]]
        )


def _standardize(inputs: list[np.ndarray], state: State) -> tuple[list[np.ndarray], State]:
    """The critic's own view of the inputs, as the policy's may be raw, and the statistics behind it."""
    from pgpeopt.rl.observations import FARTHEST_INPUT, moments, pool_moments

    earlier = {key.removeprefix("seen_"): value for key, value in state.items() if key.startswith("seen_")}
    pooled = pool_moments([earlier, moments(np.concatenate(inputs))])
    deviation = np.sqrt(pooled["squares"] / pooled["count"]) + LEAST_DEVIATION
    scaled = [((each - pooled["mean"]) / deviation).clip(-FARTHEST_INPUT, FARTHEST_INPUT) for each in inputs]
    return scaled, {f"seen_{key}": value for key, value in pooled.items()}
