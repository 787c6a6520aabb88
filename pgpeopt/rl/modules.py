"""PyTorch modules as networks."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from pgpeopt.extras import require
from pgpeopt.rl.networks import OUTPUT_SPREAD, Layers, Members, Network

#: The inputs on which a `Chain` must agree with its module.
N_TRIAL_INPUTS = 16
Stage = Layers | Callable[[np.ndarray], np.ndarray]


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
        return [np.fromiter(map(self._copy, params), object)]

    def _copy(self, params: np.ndarray) -> Any:
        torch, module = require("torch", extra="torch"), copy.deepcopy(self.module)
        torch.nn.utils.vector_to_parameters(torch.tensor(params, dtype=self.dtype), _trainable(module))
        return module

    def _call(self, module: Any, inputs: np.ndarray) -> Any:
        tensor = require("torch", extra="torch").tensor(inputs, dtype=self.dtype)
        return module(tensor.reshape(-1, *self.input_shape)).reshape(len(inputs), -1).double()

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        shares = zip(members[0], np.split(inputs, len(members[0])), strict=True)
        with require("torch", extra="torch").no_grad():
            return np.concatenate([self._call(module, share).numpy() for module, share in shares])

    def backward(self, params: np.ndarray, inputs: np.ndarray, cotangents: np.ndarray) -> np.ndarray:
        torch, module = require("torch", extra="torch"), self._copy(params)
        parts = torch.autograd.grad(
            self._call(module, inputs), _trainable(module), torch.tensor(cotangents), materialize_grads=True
        )
        return np.concatenate([part.double().numpy().ravel() for part in parts])


class Chain(Module):
    """A module of linear layers and plain activations in a row, whose members run as one batch in NumPy.

    `torch.func.vmap` would take more modules, but one call of it costs as much as ten copies, and its
    rounding depends on the size of the batch, so that a run on workers would not repeat.
    """

    def __init__(self, plain: Module, stages: list[Stage]) -> None:
        vars(self).update(vars(plain))
        self.stages = stages

    def load(self, params: np.ndarray) -> Members:
        members = []
        for stage in self.stages:
            if isinstance(stage, Layers):
                members += stage.load(params)
                params = params[:, stage.size :]
        return members

    def forward(self, members: Members, inputs: np.ndarray) -> np.ndarray:
        for stage in self.stages:
            if isinstance(stage, Layers):
                inputs, members = stage.forward(members, inputs), members[2:]
            else:
                inputs = stage(inputs)
        return inputs


def wrap_module(module: Any, input_shape: tuple[int, ...], n_outputs: int) -> Module:
    """The quickest network that computes what ``module`` does."""
    plain = Module(module, input_shape, n_outputs)
    stages: list[Any] = list(_stages(plain.module))
    layers = [stage for stage in stages if isinstance(stage, Layers)]
    # Frozen or shared weights change the count, and a first layer may act on one axis of the input alone.
    if (
        None in stages
        or sum(each.size for each in layers) != plain.size
        or layers[0].n_inputs != plain.n_inputs
    ):
        return plain
    # Hooks can change any result, and only a trial shows them.
    chain, rng = Chain(plain, stages), np.random.default_rng(0)
    trial = rng.normal(plain.start, plain.sigma), rng.normal(0, 3, (N_TRIAL_INPUTS, plain.n_inputs))
    return chain if np.allclose(chain.outputs(*trial), plain.outputs(*trial), 1e-4, 1e-4) else plain


def _stages(module: Any) -> Iterator[Stage | None]:
    """What a module does in turn, with None for the unknown. A subclass may do anything."""
    nn, kind = require("torch", extra="torch").nn, type(module)
    if kind is nn.Sequential:
        for part in module:
            yield from _stages(part)
    elif kind is nn.Linear:
        yield Layers((module.in_features, module.out_features), module.bias is not None)
    elif kind not in (nn.Identity, nn.Flatten, nn.Dropout):
        yield {nn.Tanh: np.tanh, nn.ReLU: functools.partial(np.maximum, 0.0), nn.Sigmoid: expit}.get(kind)


def _trainable(module: Any) -> list[Any]:
    return [tensor for tensor in module.parameters() if tensor.requires_grad]
