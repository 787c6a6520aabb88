"""The candidates that are out for evaluation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgpeopt.evaluation.objective import State

#: Tags below 0 mark candidates that are not the search's own.
TOLD, REPEAT, FRESH = -1, -2, -3

#: Some places in a batch: `EVERY`, or an array of them.
Index = slice | np.ndarray
EVERY = slice(None)


@dataclass(eq=False)
class Batch:
    """The candidates of one `ask`."""

    number: int
    rows: np.ndarray
    #: As the search proposed them, before bounds, rounding and constraints.
    proposed: np.ndarray
    tags: np.ndarray
    seeds: list[int]
    state: State
    #: For fresh evaluations of a recommendation: the number of the trial that they belong to.
    trial: int | None
    n_open: int
    #: The length of the history when it was asked for.
    asked_at: int
    #: Which are open. Made only for a batch that is closed in parts.
    flags: np.ndarray | None = None

    def is_open(self, place: int) -> bool:
        return self.n_open > 0 and (self.flags is None or bool(self.flags[place]))

    def open_places(self) -> np.ndarray:
        return (
            np.flatnonzero(self.flags) if self.n_open and self.flags is not None else np.arange(self.n_open)
        )


class Pending:
    """The batches that still have open candidates, oldest first."""

    def __init__(self) -> None:
        self.batches: dict[int, Batch] = {}
        self.count = 0

    def add(self, batch: Batch) -> None:
        if batch.n_open:
            self.batches[batch.number] = batch
            self.count += batch.n_open

    def close(self, batch: Batch, index: Index) -> None:
        """``index`` holds open places only, each once."""
        n = batch.n_open if isinstance(index, slice) else len(index)
        self.count -= n
        batch.n_open -= n
        if not batch.n_open:
            del self.batches[batch.number]
            return
        if batch.flags is None:
            batch.flags = np.ones(len(batch.rows), dtype=bool)
        batch.flags[index] = False

    def rows(self, dim: int, newest: float = np.inf) -> np.ndarray:
        """The open rows, oldest first; older batches are left out once there are ``newest`` rows."""
        parts, count = [np.empty((0, dim))], 0
        for batch in reversed(self.batches.values()):
            if count >= newest:
                break
            parts.append(batch.rows if batch.flags is None else batch.rows[batch.flags])
            count += batch.n_open
        return np.concatenate(parts[::-1])
