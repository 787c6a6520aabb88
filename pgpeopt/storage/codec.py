"""Plain data as JSON and raw arrays. What JSON lacks is an object whose key "$" names its kind."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pgpeopt.space import dimensions

JSON_TYPES = (str, int, float, bool, type(None))
COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("SFC64", "PCG64", "PCG64DXSM", "MT19937", "Philox")
}


class UnsavableError(TypeError):
    """The value is code, or an object that only code could make again."""


class Encoder:
    """Collects the buffers of one record. An array that comes up twice is stored once."""

    def __init__(self) -> None:
        self.buffers: list[Any] = []
        self.size = 0
        self.arrays: dict[int, tuple[np.ndarray, dict[str, Any]]] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in JSON_TYPES:
            return value
        if kind is list:
            return self._each(value)
        if kind is np.ndarray:
            return self._array(value)
        if kind is dict and "$" not in value and all(type(key) is str for key in value):
            return dict(zip(value, self._each(value.values()), strict=True))
        return self._encode_other(value)

    def _each(self, values: Any) -> list[Any]:
        return [value if type(value) in JSON_TYPES else self.encode(value) for value in values]

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.hasobject:
            return {"$": "objects", "shape": array.shape, "items": self._each(array.flat)}
        if id(array) not in self.arrays:
            # The order in memory can change how BLAS rounds.
            order = "F" if array.ndim > 1 and array.flags.fnc else "C"
            node = {
                "$": "array",
                "dtype": array.dtype.str,
                "shape": array.shape,
                "order": order,
                "at": self.size,
            }
            self.arrays[id(array)] = (array, node)
            self.buffers.append(array.ravel(order).view(np.uint8))  # type: ignore[arg-type]
            self.size += array.nbytes
        return self.arrays[id(array)][1]

    def _encode_other(self, value: Any) -> Any:
        kind = type(value)
        if kind is dict:
            return {"$": "dict", "keys": self._each(value), "values": self._each(value.values())}
        if kind in COLLECTIONS.values():
            return {"$": kind.__name__, "items": self._each(value)}
        if kind is bytes:
            return {"$": "bytes", "hex": value.hex()}
        if kind in (range, slice):
            return {"$": kind.__name__, "items": self._each([value.start, value.stop, value.step])}
        if isinstance(value, np.generic):
            return {"$": "scalar", "array": self._array(np.array(value))}
        if kind is np.random.Generator and type(value.bit_generator).__name__ in BIT_GENERATORS:
            return {"$": "Generator", "state": self.encode(value.bit_generator.state)}
        if kind is np.random.RandomState:
            return {"$": "RandomState", "state": self.encode(value.get_state(legacy=False))}
        if isinstance(value, Path):
            return {"$": "Path", "text": str(value)}
        if dataclasses.is_dataclass(value) and getattr(dimensions, kind.__name__, None) is kind:
            given = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"$": "dimension", "name": kind.__name__, "fields": self.encode(given)}
        return self._encode_scipy(value)

    def _encode_scipy(self, value: Any) -> Any:
        optimize, stats = sys.modules.get("scipy.optimize"), sys.modules.get("scipy.stats")
        if optimize and type(value) is optimize.Bounds:
            return {"$": "Bounds", "items": self._each([value.lb, value.ub])}
        family = getattr(value, "dist", None)
        frozen = stats and isinstance(family, stats.rv_continuous | stats.rv_discrete)
        if frozen and type(getattr(stats, str(value.dist.name), None)) is type(family):
            given = self._each([list(value.args), dict(value.kwds)])
            return {"$": "distribution", "name": value.dist.name, "items": given}
        raise UnsavableError(f"an object of type {type(value).__name__}")


class Decoder:
    """The reverse of `Encoder`. It makes only the kinds that are listed here."""

    def __init__(self, binary: bytes) -> None:
        self.binary = binary

    def decode(self, node: Any) -> Any:
        if type(node) is list:
            return [item if type(item) in JSON_TYPES else self.decode(item) for item in node]
        if type(node) is not dict:
            return node
        if "$" not in node:
            return {key: self.decode(item) for key, item in node.items()}
        return self._decode_other(node["$"], node)

    def _decode_other(self, kind: str, node: Mapping[str, Any]) -> Any:
        if kind == "array":
            array = np.ndarray(
                node["shape"], _plain_dtype(node["dtype"]), self.binary, node["at"], order=node["order"]
            )
            return array.copy(order=node["order"])
        if kind == "bytes":
            return bytes.fromhex(node["hex"])
        if kind == "Path":
            return Path(node["text"])
        if kind == "scalar":
            return self.decode(node["array"])[()]
        if kind == "dict":
            return dict(zip(self.decode(node["keys"]), self.decode(node["values"]), strict=True))
        if kind in ("Generator", "RandomState"):
            state = self.decode(node["state"])
            bits = BIT_GENERATORS[state["bit_generator"]]()
            if kind == "Generator":
                bits.state = state
                return np.random.Generator(bits)
            legacy = np.random.RandomState(bits)
            legacy.set_state(state)
            return legacy
        if kind == "dimension":
            made = getattr(dimensions, node["name"])
            if issubclass(made, dimensions.Dimension):
                return made(**self.decode(node["fields"]))
        return self._from_items(kind, node, self.decode(node["items"]))

    @staticmethod
    def _from_items(kind: str, node: Mapping[str, Any], items: list[Any]) -> Any:
        if kind == "objects":
            return np.fromiter(items, dtype=object).reshape(node["shape"])
        if kind in ("range", "slice"):
            return range(*items) if kind == "range" else slice(*items)
        if kind == "Bounds":
            from scipy.optimize import Bounds

            return Bounds(*items)
        if kind == "distribution":
            from scipy import stats

            family = getattr(stats, node["name"])
            if isinstance(family, stats.rv_continuous | stats.rv_discrete):
                return family(*items[0], **items[1])
        return COLLECTIONS[kind](items)


def _plain_dtype(text: str) -> np.dtype:
    dtype = np.dtype(text)
    if dtype.hasobject:
        raise TypeError("an array of objects cannot be raw bytes")
    return dtype
