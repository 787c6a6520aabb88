"""Every evaluation of a run, in order."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from pgpeopt.run.pending import FRESH, REPEAT, TOLD
from pgpeopt.space.spaces import Space

#: Parameters are kept for problems up to this size. Past it they would take gigabytes.
MOST_KEPT_PARAMETERS = 1000
#: The numbers kept for each evaluation, ahead of its row.
FIELDS = ("score", "tag", "steps", "iteration", "restart", "step_size")
SCORE, TAG, STEPS, FIRST_PARAMETER = 0, 1, 2, len(FIELDS)
UNFINISHED = "cut short by max_steps"
#: A table of this many bytes is resized in place by that share, as allocators remap such blocks and copy
#: nothing. A smaller one is copied to one that is many times as long, whose spare pages stay untouched.
REMAPPED_BYTES, GROWTH, SMALL_GROWTH = 2**25, 0.125, 8


class History:
    """A table that grows at a constant cost per evaluation."""

    def __init__(self, dim: int, budget: float) -> None:
        #: The evaluations that the run set out to make, which the table need not pass.
        self.budget = budget
        self.keeps_rows = dim <= MOST_KEPT_PARAMETERS
        self.table = np.empty((64, FIRST_PARAMETER + dim * self.keeps_rows))
        self.count = 0
        self.steps = 0
        #: Why evaluations have no score, by their number.
        self.reasons: dict[int, str] = {}
        #: The columns as users see them, made when they are first read, and how many rows are current.
        self._shown: dict[str, np.ndarray] = {}
        self._n_shown = 0

    def append(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        steps: list[int] | None,
        tags: np.ndarray,
        progress: tuple[int, int, float],
        reasons: dict[int, str] | None,
    ) -> None:
        """Add evaluations. ``progress`` is the last three `FIELDS`; ``reasons`` is by position."""
        new = self._room(len(scores))
        new[:, :FIRST_PARAMETER] = (0, 0, 0, *progress)
        new[:, SCORE], new[:, TAG] = scores, tags
        if self.keeps_rows:
            new[:, FIRST_PARAMETER:] = rows
        if steps:
            new[:, STEPS] = steps
            self.steps += sum(steps)
        if reasons:
            self.reasons.update({self.count + offset: reason for offset, reason in reasons.items()})
        self.count += len(new)

    def extend(self, table: np.ndarray, reasons: dict[int, str]) -> None:
        """Add a part of another history's ``table``, whose numbering this one shares."""
        self._room(len(table))[:] = table
        self.reasons.update(reasons)
        self.steps += int(table[:, STEPS].sum())
        self.count += len(table)

    def _room(self, n: int) -> np.ndarray:
        end = self.count + n
        if end > len(self.table):
            self._grow(end)
        return self.table[self.count : end]

    def _grow(self, end: int) -> None:
        length, width = self.table.shape
        wanted = min(SMALL_GROWTH * length, self.budget if end <= self.budget else math.inf)
        remapped = REMAPPED_BYTES // (self.table.itemsize * width) + 1
        shape = (int(max(end + GROWTH * end, min(wanted, remapped))), width)
        if self.table.nbytes >= REMAPPED_BYTES:
            with contextlib.suppress(ValueError):  # Somebody holds a view of it.
                return self.table.resize(shape)
        old, self.table = self.table, np.empty(shape)
        self.table[: self.count] = old[: self.count]

    def reorder_last(self, order: np.ndarray) -> None:
        """Permute the last ``len(order)`` evaluations."""
        first = self.count - len(order)
        self.table[first : self.count] = self.table[first + order]
        moved = [self.reasons.pop(number, None) for number in (first + order).tolist()]
        self.reasons.update({first + offset: reason for offset, reason in enumerate(moved) if reason})
        if self._n_shown > first:
            self._shown, self._n_shown = {}, 0

    @property
    def scores(self) -> np.ndarray:
        return self.table[: self.count, SCORE]

    @property
    def tags(self) -> np.ndarray:
        return self.table[: self.count, TAG]

    @property
    def rows(self) -> np.ndarray:
        """Without columns where parameters are not kept."""
        return self.table[: self.count, FIRST_PARAMETER:]

    @property
    def failures(self) -> list[str]:
        return [reason for reason in self.reasons.values() if reason != UNFINISHED]

    def columns(self, space: Space) -> dict[str, np.ndarray]:
        """Read-only views. Only new rows are converted, so a callback can read them after every batch."""
        done, count = self._n_shown, self.count
        if not done:
            self._shown = self._convert(space, 0)
        elif done < count:
            for name, new in self._convert(space, done).items():
                column = self._shown[name]
                if len(column) < count:
                    self._shown[name] = np.empty(count + count // 2, column.dtype)
                    self._shown[name][:done] = column[:done]
                self._shown[name][done:count] = new
        self._n_shown = count
        views = {name: column[:count] for name, column in self._shown.items()}
        for view in views.values():
            view.setflags(write=False)
        return views

    def _convert(self, space: Space, first: int) -> dict[str, np.ndarray]:
        table = self.table[first : self.count]
        score, tag, steps, iteration, restart, step_size = table[:, :FIRST_PARAMETER].T
        status, reason = np.empty((2, len(table)), dtype=object)
        status[:], reason[:] = "ok", ""
        for offset in np.flatnonzero(~np.isfinite(score)).tolist():
            reason[offset] = self.reasons[first + offset]
            status[offset] = "unfinished" if reason[offset] == UNFINISHED else "failed"
        purposes = np.empty(4, dtype=object)
        purposes[[0, TOLD, REPEAT, FRESH]] = "search", "told", "repeat", "fresh"
        return {
            "score": score,
            "status": status,
            "reason": reason,
            "purpose": purposes[np.minimum(tag, 0).astype(int)],
            "steps": steps.astype(np.int64),
            "iteration": iteration.astype(np.int64),
            "restart": restart.astype(np.int64),
            "step_size": step_size,
            **(space.history_columns(table[:, FIRST_PARAMETER:]) if self.keeps_rows else {}),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "table": self.table[: self.count], "_shown": {}, "_n_shown": 0}
