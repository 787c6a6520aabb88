"""A policy's random actions, and the gradients of their log-probabilities.

A policy acts on the mode of its outputs. Gaussian, logistic or Gumbel noise on the outputs makes that a draw
from the Gaussian, the logistic or the softmax distribution.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, softmax

from pgpeopt.evaluation.objective import State

if TYPE_CHECKING:
    from pgpeopt.rl.networks import Network

#: The kind of distribution, and the outputs that it takes.
Heads = Sequence[tuple[str, slice]]
#: The noise is drawn for this many steps at a time.
BLOCK = 250
#: Sets the actions' generator apart from the environment's, which has the same seed.
ACTION_STREAM = 1


class ActionNoise:
    """Perturbs outputs. Each episode has its own seed, and a row of ``spreads`` for Gaussian outputs."""

    def __init__(self, heads: Heads, seeds: Sequence[int], spreads: np.ndarray) -> None:
        self.heads, self.spreads = heads, spreads
        self.generators = [np.random.default_rng([seed, ACTION_STREAM]) for seed in seeds]
        self.block = np.empty((BLOCK, *spreads.shape))

    def __call__(self, outputs: np.ndarray, rows: np.ndarray, step: int) -> np.ndarray:
        if step % BLOCK == 0:
            for row in rows.tolist():
                rng = self.generators[row]
                for kind, part in self.heads:
                    shape = (BLOCK, part.stop - part.start)
                    if kind == "gaussian":
                        self.block[:, row, part] = self.spreads[row, part] * rng.standard_normal(shape)
                    else:
                        self.block[:, row, part] = (rng.logistic if kind == "logistic" else rng.gumbel)(
                            size=shape
                        )
        return outputs + self.block[step % BLOCK].take(rows, axis=0)


class Trajectory:
    """One episode. As a matrix, it has a row for each step: the gradient of the action's log-probability.

    The columns are the network's parameters, then the logarithm of each output's spread. The matrix is never
    formed: `rmatvec` is one backward pass.

    Attributes
    ----------
    inputs : array of shape (T + 1, n_inputs)
    rewards : array of shape (T,)
    terminated : bool
        Whether it ended for good, rather than at a time limit.
    surprises : array of shape (T, 2 * n_outputs)
        The gradients for the outputs, in units of their spreads, and for the spreads' logarithms.
    """

    def __init__(
        self, network: Network, heads: Heads, params: np.ndarray, spread: np.ndarray, report: State
    ) -> None:
        self.network, self.params = network, params
        self.inputs, self.rewards = report["inputs"], report["rewards"]
        self.terminated = bool(report["terminated"])
        taken, outputs = report["outputs"], network.outputs(params, self.inputs[:-1])
        self.units = np.ones(len(spread))
        first, second = np.zeros((2, *outputs.shape))
        for kind, part in heads:
            if kind == "gaussian":
                self.units[part] = spread[part]
                first[:, part] = (taken[:, part] - outputs[:, part]) / spread[part]
                second[:, part] = first[:, part] ** 2 - 1
            elif kind == "logistic":
                first[:, part] = (taken[:, part] > 0) - expit(outputs[:, part])
            else:
                first[:, part] = -softmax(outputs[:, part], axis=1)
                first[np.arange(len(taken)), part.start + taken[:, part].argmax(axis=1)] += 1
        self.surprises = np.hstack([first, second])
        self.shape = (len(self.rewards), len(params) + len(spread))

    def rmatvec(self, weights: np.ndarray) -> np.ndarray:
        """The sum of the rows, each times its weight."""
        weighted, n = weights[:, None] * self.surprises, len(self.units)
        for_network = self.network.backward(self.params, self.inputs[:-1], weighted[:, :n] / self.units)
        return np.concatenate([for_network, weighted[:, n:].sum(axis=0)])
