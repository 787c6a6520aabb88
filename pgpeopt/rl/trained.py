"""A policy that stands alone: it acts on raw observations, and saves to one file."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from pgpeopt.evaluation.objective import State
from pgpeopt.rl.agents import Agent, restore_agent
from pgpeopt.rl.observations import pool_moments
from pgpeopt.rl.teams import Faults
from pgpeopt.storage.file import is_filled, read_path, replacing

FORMAT, VERSION = "pgpeopt policy", 1


class TrainedPolicy:
    """Parameters with their normalisation and action scaling: ``best_policy_``, or from `load_policy`.

    Attributes
    ----------
    params : array or dict
    """

    def __init__(self, agent: Agent, params: Any, state: State) -> None:
        self.agent, self.params = agent, params
        self.state = {key: state[key] for key in pool_moments([state])}
        self.reset()

    def __call__(self, observation: Any) -> Any:
        """Return the action for one raw observation."""
        faults: Faults = {}
        seen = self._team.see([observation], faults)
        if faults:
            raise ValueError(f"A policy cannot act on NaN or an infinity; got {observation!r}.")
        actions = self._team.act(seen, faults)
        if faults:
            raise faults[0]
        return actions[0]

    def reset(self) -> None:
        """Clear the memory of a recurrent policy or a controller class. Call it before each episode."""
        self._team = self.agent.team([self.params], self.state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ``.npz`` file without pickle, under exactly this name. A crash leaves the old one."""
        named, arrays = _split(self.agent, self.params)
        header = {"format": FORMAT, "version": VERSION, "agent": self.agent.describe(), "named": named}
        arrays |= {f"state.{key}": value for key, value in self.state.items()}
        arrays["header"] = np.array(json.dumps(header).encode())
        target = read_path("path", path)
        if is_filled(target):
            try:
                _read(target)
            except ValueError:
                raise FileExistsError(
                    f"{path} exists and is not a saved policy. Choose another name, or delete it first."
                ) from None
        with replacing(target) as file:
            np.savez_compressed(file, **arrays)

    def __repr__(self) -> str:
        return f"TrainedPolicy({self.agent.policy!r})"


def _split(agent: Any, params: Any) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """Named parameters that JSON can hold, and arrays. Other objects are saved as places in the space."""
    if not isinstance(params, dict):
        return None, {"params": params}
    named, arrays = {}, {}
    for name, value in params.items():
        if type(value) in (bool, int, float, str, type(None)):
            named[name] = value
        elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            arrays[f"param.{name}"] = value
        elif agent.space is not None:
            arrays["row"] = agent.space.rows([params])
        else:
            raise ValueError(
                f"{name}={value!r} cannot be saved as data. Give the space to the Controller rather than "
                "to the optimizer."
            )
    return named, arrays


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any], int]:
    with Path(path).expanduser().open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays["header"].item())
            version = {FORMAT: header["version"]}[header["format"]]
        except Exception as error:
            raise ValueError(
                f"{path} is damaged, or is not a policy written by best_policy_.save. (An optimizer's file "
                "is read by pgpeopt.load.)"
            ) from error
    return arrays, header, version


def load_policy(path: str | os.PathLike[str], policy: Any = None) -> TrainedPolicy:
    """Read what `TrainedPolicy.save` wrote. It needs no Gymnasium, and runs no code from the file.

    Parameters
    ----------
    path : path-like
    policy : Controller or TorchPolicy, optional
        As in training. Only these two need it, since code is not saved.

    Returns
    -------
    TrainedPolicy
    """
    arrays, header, version = _read(path)
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}; this pgpeopt reads {VERSION}. Upgrade pgpeopt."
        )
    agent: Any = restore_agent(header["agent"], policy)

    def group(prefix: str) -> dict[str, Any]:
        return {
            key.removeprefix(prefix): value[()] for key, value in arrays.items() if key.startswith(prefix)
        }

    if header["named"] is None:
        return agent(arrays["params"], group("state."))
    objects = {}
    if "row" in arrays:
        if agent.space is None or agent.space.domain.dim != arrays["row"].size:
            raise ValueError(f"{path} holds choices that are objects. Give the Controller its space again.")
        objects = agent.space.candidates(arrays["row"])[0]
    return agent(objects | header["named"] | group("param."), group("state."))
