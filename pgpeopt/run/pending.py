"""The candidates that are out for evaluation, and how told ones are matched to them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pgpeopt.evaluation.objective import State

#: Tags below 0 mark candidates that are not the search's own.
TOLD, REPEAT, FRESH = -1, -2, -3
#: A told number matches within float32's rounding, or the ten decimals that some JSON writers keep.
RELATIVE_ROUNDING = 2.0**-23
ABSOLUTE_ROUNDING = 1e-10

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
    trial: int | None = None
    open: np.ndarray = field(init=False)
    n_open: int = field(init=False)

    def __post_init__(self) -> None:
        self.n_open = len(self.rows)
        self.open = np.ones(self.n_open, dtype=bool)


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
        batch.open[index] = False
        still_open = 0 if index is EVERY else int(np.count_nonzero(batch.open))
        self.count -= batch.n_open - still_open
        batch.n_open = still_open
        if not still_open:
            self.batches.pop(batch.number, None)

    def rows(self, dim: int) -> np.ndarray:
        return np.concatenate([np.empty((0, dim)), *(b.rows[b.open] for b in self.batches.values())])

    def whole_batch(self, rows: np.ndarray) -> Batch | None:
        """The usual case, found quickly: these are exactly the last candidates asked for."""
        batch = next(reversed(self.batches.values()), None)
        if batch is not None and batch.n_open == len(batch.rows) == len(rows) and (batch.rows == rows).all():
            return batch
        return None

    def match(
        self, rows: np.ndarray, scale: np.ndarray, discrete: np.ndarray
    ) -> list[tuple[Batch, int] | None]:
        """For each row, the open candidate that it stands for, if any. Exact matches go first."""
        matches: list[tuple[Batch, int] | None] = [None] * len(rows)
        taken: dict[int, list[int]] = {}
        wanted: dict[bytes, list[int]] = {}
        for i, row in enumerate(rows):
            wanted.setdefault(row_key(row), []).append(i)
        missing = len(rows)
        for batch in reversed(self.batches.values()):
            if not missing:
                return matches
            # One column rules out most candidates without a look at each.
            likely = batch.open & ((batch.rows[:, :1] == rows[:, 0]).any(axis=1) | np.isnan(batch.rows[:, 0]))
            for place in np.flatnonzero(likely).tolist():
                if waiting := wanted.get(row_key(batch.rows[place])):
                    matches[waiting.pop(0)] = (batch, place)
                    taken.setdefault(batch.number, []).append(place)
                    missing -= 1

        for i in [i for i, match in enumerate(matches) if match is None]:
            # The absolute allowance must not swallow a parameter whose whole range is that small.
            allowed = RELATIVE_ROUNDING * np.abs(rows[i]) + np.minimum(ABSOLUTE_ROUNDING, 1e-3 * scale)
            allowed[discrete] = 0.25
            for batch in reversed(self.batches.values()):
                gaps = np.where(
                    np.isnan(batch.rows) & np.isnan(rows[i]), 0, np.abs(batch.rows - rows[i]) / allowed
                )
                worst = np.where(batch.open, np.nan_to_num(gaps.max(axis=1), nan=np.inf), np.inf)
                worst[taken.get(batch.number, [])] = np.inf
                if worst.min() <= 1:
                    matches[i] = (batch, place := int(worst.argmin()))
                    taken.setdefault(batch.number, []).append(place)
                    break
        return matches


def row_key(row: np.ndarray) -> bytes:
    """Equal for equal candidates. Adding 0 turns -0.0 into 0.0."""
    return (row + 0.0).tobytes()
