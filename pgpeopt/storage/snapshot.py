"""The inner state of a run, attribute by attribute. Only the code that wrote it can use it."""

from __future__ import annotations

import collections
import functools
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pgpeopt.run.run import Run
from pgpeopt.storage.codec import Decoder, Encoder, UnsavableError

#: Instances are made, without a call of their constructor, only of classes from these packages.
OWN_CODE = tuple(
    f"pgpeopt.{name}." for name in ("baselines", "evaluation.objective", "run", "search", "space")
)
#: What is made anew from the settings, or kept in the public part of the file.
REBUILT = ("problem", "events")


@functools.cache
def _source_hash() -> str:
    digest = hashlib.blake2b(digest_size=12)
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def fingerprint(run: Run) -> str:
    """Changes with any change to the package, so that nobody has to remember to."""
    return f"{type(run.search).__name__}-{_source_hash()}"


def take_snapshot(run: Run, encoder: Encoder) -> dict[str, Any]:
    """``encoder`` is that of the record. Where there is no snapshot, the result says why."""
    if run.torn:
        return {"missing": "the search was interrupted in the middle of an update"}
    inner = _InnerEncoder(_fixtures(run))
    vars(inner).update(buffers=list(encoder.buffers), size=encoder.size, arrays=dict(encoder.arrays))
    state = {
        name: {key: value for key, value in vars(owner).items() if owner is not run or key not in REBUILT}
        for name, owner in _owners(run).items()
    }
    # A search may hold the domain's own arrays, such as its start.
    state["domain"] = {key: value for key, value in state["domain"].items() if type(value) is np.ndarray}
    try:
        tree = inner.encode(state)
    except UnsavableError as error:
        return {"missing": f"the search holds {error}, which cannot be saved"}
    encoder.buffers, encoder.size = inner.buffers, inner.size
    return {"fingerprint": fingerprint(run), "state": tree}


def apply_snapshot(run: Run, tree: Any, binary: bytes) -> None:
    """Turn a new run, whose history is filled in already, into the one that was saved."""
    owners = _owners(run)
    for name, attributes in _InnerDecoder(binary, _fixtures(run)).decode(tree).items():
        vars(owners[name]).update(attributes)


def _owners(run: Run) -> dict[str, Any]:
    """The objects that the settings make, and whose attributes are then overwritten."""
    constraints = run.space.domain.constraints
    owners = {"run": run, "task": run.task, "search": run.search, "domain": run.space.domain}
    return owners if constraints is None else {**owners, "constraints": constraints}


def _fixtures(run: Run) -> dict[str, Any]:
    """What is saved by name alone."""
    space, constraints = run.space, run.space.domain.constraints
    fixtures = {"space": space, "scale": run.task.read_scale, "history": run.history}
    return _owners(run) | fixtures | ({"given": constraints.given} if constraints is not None else {})


def _own_class(module: str, name: str) -> Any:
    """A class of our own, from a module that is loaded anyway; otherwise ``None``."""
    found = getattr(sys.modules.get(module), name, None)
    ours = isinstance(found, type) and found.__module__ == module and f"{module}.".startswith(OWN_CODE)
    return found if ours else None


class _InnerEncoder(Encoder):
    """Adds our own classes, and keeps track of what is shared."""

    def __init__(self, fixtures: dict[str, Any]) -> None:
        super().__init__()
        self.fixtures = {id(value): name for name, value in fixtures.items()}
        #: With the objects themselves, so that no ``id`` is used twice.
        self.seen: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, tuple | bytes | np.generic | str | int | float | None):
            return super().encode(value)
        if id(value) in self.fixtures:
            return {"$": "fixture", "name": self.fixtures[id(value)]}
        if id(value) in self.seen:
            return {"$": "again", "number": self.seen[id(value)][0]}
        number = len(self.seen)
        self.seen[id(value)] = (number, value)
        return {"$": "first", "number": number, "value": super().encode(value)}

    def _encode_other(self, value: Any) -> Any:
        if type(value) is collections.deque:
            return {"$": "deque", "items": self._each(value), "maxlen": value.maxlen}
        kind = type(value)
        if _own_class(kind.__module__, kind.__name__) is not kind:
            return super()._encode_other(value)
        node = {"$": "own", "module": kind.__module__, "name": kind.__name__}
        if isinstance(value, tuple):
            return {**node, "items": self._each(value)}
        return {**node, "state": self.encode(dict(value.__getstate__() or {}))}


class _InnerDecoder(Decoder):
    def __init__(self, binary: bytes, fixtures: dict[str, Any]) -> None:
        super().__init__(binary)
        self.fixtures = fixtures
        self.seen: dict[int, Any] = {}

    def _decode_other(self, kind: str, node: Mapping[str, Any]) -> Any:
        if kind == "first":
            self.seen[node["number"]] = value = self.decode(node["value"])
            return value
        if kind == "again":
            return self.seen[node["number"]]
        if kind == "fixture":
            return self.fixtures[node["name"]]
        if kind == "deque":
            return collections.deque(self.decode(node["items"]), node["maxlen"])
        if kind != "own":
            return super()._decode_other(kind, node)
        if (own := _own_class(node["module"], node["name"])) is None:
            raise LookupError(f"{node['module']}.{node['name']} is not part of a search")
        if "items" in node:
            return tuple.__new__(own, self.decode(node["items"]))
        instance = object.__new__(own)
        vars(instance).update(self.decode(node["state"]))
        return instance
