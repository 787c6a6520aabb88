"""The networks. Each forward pass is written once, and takes a whole population at a time."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod

import numpy as np

#: The first spread of a weight, times the root of its layer's inputs: outputs then vary by about this
#: share of their range. Tuned on benchmarks.control.
OUTPUT_SPREAD = 0.5
#: More outputs than this share the variance of this many, or a body of many joints only flails.
FULLY_SPREAD = 3
#: The outputs' biases get this share of that: they shift a set point, which must be held precisely.
BIAS_SHARE = 0.15
#: What a population needs for its forward passes: arrays with a row for each member.
Members = list[np.ndarray]


class Network(ABC):
    """A function of ``size`` parameters, searched from ``start`` with the spreads ``sigma``."""

    n_inputs: int
    size: int
    start: np.ndarray
    sigma: np.ndarray

    @abstractmethod
    def load(self, params: np.ndarray) -> Members:
        """A population at the start of its episodes, from an ``(n, size)`` array."""

    @abstractmethod
    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        """A row of outputs for each member, which does not depend on the other members."""

    def outputs(self, params: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The outputs of one set of parameters for many inputs."""
        return self.forward(self.load(params[None]), inputs)

    def backward(self, params: np.ndarray, inputs: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        """The gradient of ``sum(cotangents * outputs(params, inputs))``."""
        raise TypeError("A recurrent policy has no gradient here. Use LinearPolicy or MLPPolicy.")


class Layers(Network):
    """Affine layers of the given widths, with tanh between them. Each is its weights, then its biases."""

    def __init__(self, widths: tuple[int, ...], bias: bool = True) -> None:
        self.n_inputs, self.bias = widths[0], bias
        self.shapes = [(n_out, n_in) for n_in, n_out in itertools.pairwise(widths)]
        sizes = [n_out * (n_in + bias) for n_out, n_in in self.shapes]
        self.firsts = np.cumsum([0, *sizes]).tolist()
        self.size = self.firsts[-1]
        unit = np.repeat([1 / math.sqrt(n_in) for _, n_in in self.shapes], sizes)
        self.sigma = OUTPUT_SPREAD * unit
        self.sigma[self.firsts[-2] :] *= math.sqrt(min(1.0, FULLY_SPREAD / widths[-1]))
        if bias:
            self.sigma[-widths[-1] :] *= BIAS_SHARE
        # Hidden units must differ from the start, or none has an effect. The last layer starts at 0.
        self.start = unit * np.random.default_rng(0).standard_normal(self.size)
        self.start[self.firsts[-2] :] = 0

    def load(self, params: np.ndarray) -> Members:
        members = []
        for first, (n_out, n_in) in zip(self.firsts, self.shapes, strict=False):
            middle = first + n_out * n_in
            weights = params[:, first:middle].reshape(-1, n_out, n_in)
            biases = params[:, middle : middle + n_out] if self.bias else np.zeros((len(params), n_out))
            members += [np.array(weights, float), np.array(biases, float)]
        return members

    def activations(self, members: Members, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs of each layer, and the outputs of the last."""
        values = [inputs]
        for i in range(0, 2 * len(self.shapes), 2):
            if i:
                values[-1] = np.tanh(values[-1])
            values.append(np.matmul(members[i], values[-1][:, :, None])[:, :, 0] + members[i + 1])
        return values

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        return self.activations(members, inputs)[-1]

    def backward(self, params: np.ndarray, inputs: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        members = self.load(params[None])
        values, parts = self.activations(members, inputs), []
        for layer in reversed(range(len(self.shapes))):
            parts += [cotangents.sum(axis=0)] * self.bias + [cotangents.T.dot(values[layer]).ravel()]
            if layer:
                cotangents = cotangents.dot(members[2 * layer][0]) * (1 - values[layer] ** 2)
        return np.concatenate(parts[::-1])


class Elman(Layers):
    """One hidden layer that also sees its own last values."""

    def __init__(self, n_inputs: int, hidden: int, n_outputs: int) -> None:
        super().__init__((n_inputs + hidden, hidden, n_outputs))
        self.n_inputs, self.hidden = n_inputs, hidden

    def load(self, params: np.ndarray) -> Members:
        return [*super().load(params), np.zeros((len(params), self.hidden))]

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        _, members[-1], outputs = self.activations(members, np.concatenate([inputs, members[-1]], axis=1))
        return outputs

    backward = Network.backward
