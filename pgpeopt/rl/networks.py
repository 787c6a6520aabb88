"""The networks. Each forward pass is written once, and takes a whole population at a time."""

from __future__ import annotations

import copy
import itertools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from pgpeopt.extras import require

#: The first spread of a weight, times the root of its layer's inputs: outputs then vary by about this
#: share of their range. Tuned on benchmarks.control.
OUTPUT_SPREAD = 0.5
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
    recurrent = False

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

    recurrent = True

    def __init__(self, n_inputs: int, hidden: int, n_outputs: int) -> None:
        super().__init__((n_inputs + hidden, hidden, n_outputs))
        self.n_inputs, self.hidden = n_inputs, hidden

    def load(self, params: np.ndarray) -> Members:
        return [*super().load(params), np.zeros((len(params), self.hidden))]

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        _, members[-1], outputs = self.activations(members, np.concatenate([inputs, members[-1]], axis=1))
        return outputs

    backward = Network.backward


class Module(Network):
    """A PyTorch module. Each member is a copy of it, so that any module works, and alike in any company."""

    def __init__(self, module: Any, input_shape: tuple[int, ...], n_outputs: int) -> None:
        self.module, self.input_shape = copy.deepcopy(module).cpu().eval(), input_shape
        self.n_inputs = math.prod(input_shape)
        tensors = _trainable(self.module)
        if not tensors:
            raise ValueError(
                "The module has no parameters that require a gradient: there is nothing to tune."
            )
        self.dtype = tensors[0].dtype
        self.start = np.concatenate([tensor.detach().double().numpy().ravel() for tensor in tensors])
        self.size = len(self.start)
        # A bias has no inputs of its own to count: it takes those of the weights ahead of it.
        fans = [self.n_inputs]
        for tensor in tensors:
            fans.append(math.prod(tensor.shape[1:]) if tensor.ndim > 1 else fans[-1])
        self.sigma = np.repeat(OUTPUT_SPREAD / np.sqrt(fans[1:]), [tensor.numel() for tensor in tensors])
        try:
            found = self.outputs(self.start, np.zeros((1, self.n_inputs))).shape[1]
        except Exception as error:
            raise ValueError(
                f"The module must map a tensor of shape {(1, *input_shape)} to a tensor of {n_outputs} "
                f"outputs, but it failed: {error}"
            ) from error
        if found != n_outputs:
            raise ValueError(
                f"The module gives {found} outputs, but the action space takes {n_outputs}: one for each "
                "continuous action, one for a choice of two, and one for each value of a larger choice."
            )

    def load(self, params: np.ndarray) -> Members:
        torch, copies = require("torch", extra="torch"), np.empty(len(params), object)
        for i, row in enumerate(params):
            copies[i] = copy.deepcopy(self.module)
            torch.nn.utils.vector_to_parameters(torch.tensor(row, dtype=self.dtype), _trainable(copies[i]))
        return [copies]

    def _call(self, module: Any, inputs: np.ndarray) -> Any:
        tensor = require("torch", extra="torch").tensor(inputs, dtype=self.dtype)
        return module(tensor.reshape(-1, *self.input_shape)).reshape(len(inputs), -1).double()

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        shares = zip(members[0], np.split(inputs, len(members[0])), strict=True)
        with require("torch", extra="torch").no_grad():
            return np.concatenate([self._call(module, share).numpy() for module, share in shares])

    def backward(self, params: np.ndarray, inputs: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        torch, module = require("torch", extra="torch"), self.load(params[None])[0][0]
        parts = torch.autograd.grad(
            self._call(module, inputs), _trainable(module), torch.tensor(cotangents), materialize_grads=True
        )
        return np.concatenate([part.double().numpy().ravel() for part in parts])


def _trainable(module: Any) -> list[Any]:
    return [tensor for tensor in module.parameters() if tensor.requires_grad]
