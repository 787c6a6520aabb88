"""Gymnasium's spaces as plain data, so that a saved policy needs no Gymnasium."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pgpeopt.extras import require

#: A tree that JSON can hold. Its "kind" is "box", "choice", "dict", "tuple" or "other".
Layout = dict[str, Any]
#: The keys and indices that lead to a leaf.
Path = tuple[Any, ...]
#: Environments write "unbounded" also as a huge number, such as float32's largest.
FARTHEST_BOUND = 1e9


def read_layout(space: Any) -> Layout:
    spaces = require("gymnasium", extra="rl").spaces
    if isinstance(space, spaces.Dict):
        return {"kind": "dict", "keys": list(space.keys()), "parts": list(map(read_layout, space.values()))}
    if isinstance(space, spaces.Tuple):
        return {"kind": "tuple", "parts": list(map(read_layout, space.spaces))}
    if isinstance(space, spaces.Box):
        kind, low, high = "box", space.low, space.high
    elif isinstance(space, spaces.Discrete):
        kind, low, high = "choice", space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        kind, low, high = "choice", space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        kind, low, high = "choice", np.zeros(space.shape, int), np.ones(space.shape, int)
    else:
        return {"kind": "other", "name": type(space).__name__}
    return {
        "kind": kind,
        "shape": list(map(int, space.shape)),
        "dtype": np.dtype(space.dtype).name,
        "low": np.ravel(low).tolist(),
        "high": np.ravel(high).tolist(),
    }


def leaves(layout: Layout, path: Path = ()) -> Iterator[tuple[Path, Layout]]:
    if "parts" not in layout:
        yield path, layout
        return
    for key, part in zip(layout.get("keys", range(len(layout["parts"]))), layout["parts"], strict=True):
        yield from leaves(part, (*path, key))


def pick(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def assemble(layout: Layout, next_leaf: Callable[[], Any]) -> Any:
    """A value of the space, from its leaves in order."""
    if "parts" not in layout:
        return next_leaf()
    parts = [assemble(part, next_leaf) for part in layout["parts"]]
    return dict(zip(layout["keys"], parts, strict=True)) if "keys" in layout else tuple(parts)


def centre_and_reach(leaf: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The middle of a box and half its width. Where it is open: a point inside near 0, and 1."""
    low, high = np.array(leaf["low"], float), np.array(leaf["high"], float)
    closed = (low > -FARTHEST_BOUND) & (high < FARTHEST_BOUND)
    centre, reach = np.clip(0.0, low + 1, high - 1), np.ones(len(low))
    centre[closed], reach[closed] = (low[closed] + high[closed]) / 2, (high[closed] - low[closed]) / 2
    return centre, reach


def outline(layout: Layout) -> list[str]:
    """The shapes of a space, in words."""
    return [
        "".join(f"{key}: " for key in path)
        + (f"choices up to {leaf['high']}" if leaf["kind"] == "choice" else f"shape {leaf.get('shape')}")
        for path, leaf in leaves(layout)
    ]


def check_numeric(layout: Layout, what: str) -> None:
    for _, leaf in leaves(layout):
        if leaf["kind"] == "other":
            raise TypeError(
                f"The {what} space holds a {leaf['name']}, which is no fixed number of numbers. Convert it "
                "with a Gymnasium wrapper, or write a Controller."
            )
