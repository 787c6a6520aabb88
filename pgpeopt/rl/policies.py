"""The kinds of policy that a `Rollout` can train. They only describe: the spaces give them their size."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgpeopt.checks import check_count, check_option
from pgpeopt.extras import require
from pgpeopt.rl.modules import wrap_module
from pgpeopt.rl.networks import Elman, Layers, Network


class NetworkPolicy(ABC):
    """A network between normalised observations and actions.

    Its outputs are those of a logistic distribution for a choice of two, a softmax for more, and a
    Gaussian's mean for continuous actions. A search in parameter space acts on the mode.
    """

    @abstractmethod
    def build(self, input_shape: tuple[int, ...], n_outputs: int) -> Network:
        """Check the settings, and make the network."""


@dataclass
class LinearPolicy(NetworkPolicy):
    """Outputs that are linear in the observations, starting from 0. The default.

    Parameters
    ----------
    bias : bool, default=True
        Whether each output has a constant of its own.
    """

    bias: bool = True

    def build(self, input_shape: tuple[int, ...], n_outputs: int) -> Network:
        check_option("bias", self.bias, True, False)
        return Layers((int(np.prod(input_shape)), n_outputs), bool(self.bias))


@dataclass
class MLPPolicy(NetworkPolicy):
    """A multilayer perceptron with tanh units.

    Parameters
    ----------
    hidden : int or sequence of int, default=(32,)
        The widths of the hidden layers.
    """

    hidden: int | Sequence[int] = (32,)

    def build(self, input_shape: tuple[int, ...], n_outputs: int) -> Network:
        widths = [check_count("hidden", width) for width in np.ravel(self.hidden).tolist()]
        return Layers((int(np.prod(input_shape)), *widths, n_outputs))


@dataclass
class RecurrentPolicy(NetworkPolicy):
    """An Elman network, for tasks in which one observation does not tell the state.

    Parameters
    ----------
    hidden : int, default=16
        The units of its memory, which starts each episode at 0.
    """

    hidden: int = 16

    def build(self, input_shape: tuple[int, ...], n_outputs: int) -> Network:
        return Elman(int(np.prod(input_shape)), check_count("hidden", self.hidden), n_outputs)


@dataclass
class TorchPolicy(NetworkPolicy):
    """Any PyTorch module, trained from its present weights. The module itself is left unchanged.

    Parameters
    ----------
    module : torch.nn.Module
        Maps a batch of normalised observations, in a ``Box``'s shape or else flat, to one output for each
        continuous action, one for a choice of two, and one for each value of a larger choice. It runs
        on the CPU in evaluation mode. Parameters with ``requires_grad=False`` stay as they are. A
        ``Sequential`` of ``Linear``, ``Tanh``, ``ReLU`` and ``Sigmoid`` layers runs as one batch, and is the
        quickest by far.
    """

    module: Any

    def build(self, input_shape: tuple[int, ...], n_outputs: int) -> Network:
        if not isinstance(self.module, require("torch", extra="torch").nn.Module):
            raise TypeError(f"TorchPolicy takes a torch.nn.Module; got {self.module!r}.")
        return wrap_module(self.module, input_shape, n_outputs)


@dataclass(eq=False)
class Controller:
    """Any Python code as a policy. It sees raw observations and needs no gradient.

    Parameters
    ----------
    function : callable or class
        ``function(params, observation)`` returns an action; a ``Box`` clips it. A class is made anew as
        ``function(params)`` for each episode and called with each observation, so it can have a memory.
    x0, bounds, space : optional
        The parameters, as for `pgpeopt.Optimizer`. ``params`` is an array, or a dict where they are named.

    Examples
    --------
    >>> def bang_bang(params, observation):
    ...     return 2 if observation[1] > params[0] else 0
    >>> policy = Controller(bang_bang, bounds=[(-0.07, 0.07)])
    """

    function: Callable[..., Any]
    x0: Any = None
    bounds: Any = None
    space: Any = None
