"""From raw observations to a network's inputs: flat numbers, normalised by running statistics."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pgpeopt.evaluation.objective import State
from pgpeopt.rl.layouts import Layout, centre_and_reach, check_numeric, leaves, pick

#: Inputs are clipped here, so that a feature that has hardly varied so far cannot swamp the others.
FARTHEST_INPUT = 10.0
#: A feature whose deviation is below this share of its size is constant, but for rounding.
CONSTANT_SHARE = 1e-12


class Encoder:
    """Turns observations into rows of features: a box's entries, and an indicator for each choice.

    Attributes
    ----------
    centre, reach : arrays of shape (size,)
        The normalisation that the space's bounds suggest.
    learnt : boolean array of shape (size,)
        The features that statistics normalise: not indicators, and not bytes such as an image's.
    """

    def __init__(self, layout: Layout) -> None:
        check_numeric(layout, "observation")
        self.layout, self.leaves = layout, list(leaves(layout))
        #: For a leaf of choices: the entry and the value that each of its indicators stands for.
        self.indicators: list[tuple[np.ndarray, np.ndarray] | None] = []
        parts = []
        for _, leaf in self.leaves:
            if leaf["kind"] == "box":
                self.indicators.append(None)
                parts.append((*centre_and_reach(leaf), np.full(len(leaf["low"]), leaf["dtype"] != "uint8")))
            else:
                ranges = [
                    np.arange(low, high + 1) for low, high in zip(leaf["low"], leaf["high"], strict=True)
                ]
                entries = np.arange(len(ranges)).repeat(list(map(len, ranges)))
                self.indicators.append((entries, np.concatenate(ranges)))
                parts.append((np.zeros(len(entries)), np.ones(len(entries)), np.zeros(len(entries), bool)))
        self.centre, self.reach, self.learnt = map(np.concatenate, zip(*parts, strict=True))
        self.size = len(self.centre)

    def __call__(self, observations: Sequence[Any]) -> np.ndarray:
        n = len(observations)
        try:
            if self.layout["kind"] == "box":
                features = np.array(observations, float)
                return features if features.shape == (n, self.size) else features.reshape(n, self.size)
            return np.hstack([self._encode(observations, i) for i in range(len(self.leaves))])
        except (ValueError, TypeError, LookupError) as error:
            expected = ", ".join(
                f"{'a box' if leaf['kind'] == 'box' else 'choices'} of shape {tuple(leaf['shape'])}"
                + (f" at {list(path)}" if path else "")
                for path, leaf in self.leaves
            )
            raise ValueError(
                f"The observation {reprlib.repr(observations[0])} does not fit the observation space, which "
                f"is {expected}. A policy takes one observation at a time, without reset()'s info."
            ) from error

    def _encode(self, observations: Sequence[Any], number: int) -> np.ndarray:
        path, leaf = self.leaves[number]
        values = np.array([pick(each, path) for each in observations], float)
        values = values.reshape(len(observations), len(leaf["low"]))
        if (indicators := self.indicators[number]) is None:
            return values
        flags = values[:, indicators[0]] == indicators[1]
        if np.count_nonzero(flags) != values.size:
            raise ValueError(f"Choices run from {leaf['low']} to {leaf['high']}.")
        return flags.astype(float)


class Normalizer:
    """The normalisation that a state stands for. Without statistics, the bounds give it."""

    def __init__(self, encoder: Encoder, state: State) -> None:
        self.centre, spread = encoder.centre, encoder.reach
        if "count" in state:
            deviation = np.sqrt(state["squares"] / state["count"])
            varies = encoder.learnt & (deviation > CONSTANT_SHARE * np.abs(state["mean"]))
            # The space's own centre is often the set point. A centre that followed the mean would move
            # the set point along with whatever the policy does, so it stays while it is typical.
            nearest = np.clip(self.centre, state["mean"] - deviation, state["mean"] + deviation)
            self.centre = np.where(encoder.learnt, nearest, self.centre)
            spread = np.where(varies, deviation, spread)
        self.gain = 1 / np.where(spread > 0, spread, 1.0)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        inputs = features - self.centre
        inputs *= self.gain
        # One sum is quicker than the clipping, which few steps need.
        if np.vdot(inputs, inputs) < FARTHEST_INPUT**2:
            return inputs
        return np.minimum(np.maximum(inputs, -FARTHEST_INPUT), FARTHEST_INPUT)


def moments(features: np.ndarray) -> State:
    """The count, the mean and the sum of squared deviations."""
    mean = features.sum(axis=0) / len(features)
    gaps = features - mean
    return {"count": np.array(float(len(features))), "mean": mean, "squares": (gaps * gaps).sum(axis=0)}


def pool_moments(parts: Sequence[State]) -> State:
    """The `moments` of all the parts together; nothing where none has any."""
    parts = [part for part in parts if "count" in part]
    if not parts:
        return {}
    counts, means, squares = (np.array([part[key] for part in parts]) for key in ("count", "mean", "squares"))
    mean = counts.dot(means) / counts.sum()
    between = counts.dot((means - mean) ** 2)
    return {"count": np.array(counts.sum()), "mean": mean, "squares": squares.sum(axis=0) + between}
