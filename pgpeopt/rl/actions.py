"""From a network's outputs, or a controller's answer, to an action that lies in the space."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from pgpeopt.rl.layouts import Layout, assemble, centre_and_reach, leaves, pick


class NotFinite(ArithmeticError):  # noqa: N818
    """Fails one episode, and never the run."""


class _Leaf:
    def __init__(self, leaf: Layout) -> None:
        self.shape, self.dtype = tuple(leaf["shape"]), np.dtype(leaf["dtype"])
        self.low, self.high = np.array(leaf["low"]), np.array(leaf["high"])


class _Box(_Leaf):
    """Outputs of -1 to 1 span the bounds."""

    def __init__(self, leaf: Layout) -> None:
        super().__init__(leaf)
        self.centre, self.reach = centre_and_reach(leaf)
        self.unit = not self.centre.any() and bool((self.reach == 1).all())
        self.heads = [("gaussian", len(self.low))]

    def decode(self, outputs: np.ndarray) -> Any:
        actions = self._clip(outputs if self.unit else outputs * self.reach + self.centre)
        return actions if self.shape else list(map(np.asarray, actions))

    def _clip(self, values: np.ndarray) -> np.ndarray:
        values = np.minimum(np.maximum(values, self.low), self.high)
        whole = values if self.dtype.kind == "f" else np.rint(values)
        return whole.astype(self.dtype).reshape(len(values), *self.shape)

    def conform(self, action: Any) -> Any:
        values = np.array(action, float).reshape(1, len(self.low))
        if action is None:
            raise ValueError("a `return` seems to be missing")
        if np.isnan(values).any():
            raise NotFinite("the controller's action was NaN")
        return self._clip(values)[0, ...]


class _Choices(_Leaf):
    """Two values take one logistic output; more take a softmax output each."""

    def __init__(self, leaf: Layout) -> None:
        super().__init__(leaf)
        self.heads = [
            ("logistic", 1) if n == 2 else ("softmax", n) for n in (self.high - self.low + 1).tolist()
        ]
        self.first, self.last = leaf["low"][0], leaf["high"][0]

    def decode(self, outputs: np.ndarray) -> Any:
        if not self.shape:
            return _choose(outputs, self.heads[0][0], self.first)
        parts = zip(_slices(self.heads), self.low.tolist(), strict=True)
        columns = [_choose(outputs[:, part], kind, first) for (kind, part), first in parts]
        return np.array(columns, self.dtype).T.reshape(len(outputs), *self.shape)

    def conform(self, action: Any) -> Any:
        if isinstance(action, int) and not self.shape and self.first <= action <= self.last:
            return int(action)
        values = np.array(action, float).reshape(len(self.low))
        if not np.all((values == np.rint(values)) & (self.low <= values) & (values <= self.high)):
            raise ValueError(f"it takes whole numbers from {self.low.squeeze()} to {self.high.squeeze()}")
        return values.astype(self.dtype).reshape(self.shape) if self.shape else int(values[0])


def _choose(outputs: np.ndarray, kind: str, first: int) -> list[int]:
    if kind == "logistic":
        return [first + (output > 0) for output in outputs.ravel().tolist()]
    return [first + index for index in outputs.argmax(axis=1).tolist()]


def _slices(widths: list[tuple[Any, int]]) -> list[tuple[Any, slice]]:
    ends = np.cumsum([width for _, width in widths]).tolist()
    return [(label, slice(end - width, end)) for (label, width), end in zip(widths, ends, strict=True)]


class Decoder:
    """Makes actions.

    Attributes
    ----------
    size : int
        The outputs that one action takes.
    heads : list of (kind, slice)
        The distribution whose mode each group of outputs gives: "gaussian", "logistic" or "softmax".
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        kinds: dict[str, type[_Box | _Choices]] = {"box": _Box, "choice": _Choices}
        self.parts = [
            (path, kinds[x["kind"]](x) if x["kind"] in kinds else None) for path, x in leaves(layout)
        ]
        known = [part for _, part in self.parts if part]
        self.heads = _slices([head for part in known for head in part.heads])
        self.columns = _slices([(part, sum(width for _, width in part.heads)) for part in known])
        self.size = self.heads[-1][1].stop if known else 0

    def __call__(self, outputs: np.ndarray) -> Any:
        """One action for each row."""
        if "parts" not in self.layout:
            return self.columns[0][0].decode(outputs)
        decoded = [part.decode(outputs[:, columns]) for part, columns in self.columns]
        return [assemble(self.layout, iter(row).__next__) for row in zip(*decoded, strict=True)]

    def conform(self, action: Any) -> Any:
        """A controller's action in the space's own type and shape, clipped to a box's bounds."""
        try:
            values = [
                part.conform(pick(action, path)) if part else pick(action, path) for path, part in self.parts
            ]
        except (ValueError, TypeError, LookupError) as error:
            shapes = " and ".join(str(part.shape) for _, part in self.parts if part)
            raise ValueError(
                f"The controller returned {reprlib.repr(action)}, which does not fit the action space of "
                f"shape {shapes}: {error}."
            ) from None
        return assemble(self.layout, iter(values).__next__)
