"""Every evaluation of a run, in order."""

from __future__ import annotations

import numpy as np

from pgpeopt.run.pending import FRESH, REPEAT, TOLD

#: Parameters are kept for problems up to this size. Past it they would take gigabytes.
MOST_KEPT_PARAMETERS = 1000
#: The numbers kept for each evaluation, ahead of its row.
FIELDS = ("score", "steps", "tag", "iteration", "restart", "step_size")
UNFINISHED = "cut short by max_steps"


class History:
    """A table that grows at a constant cost per evaluation."""

    def __init__(self, dim: int) -> None:
        self.keeps_rows = dim <= MOST_KEPT_PARAMETERS
        self.table = np.empty((64, len(FIELDS) + dim * self.keeps_rows))
        self.count = 0
        self.steps = 0
        #: Why evaluations have no score, by their number.
        self.reasons: dict[int, str] = {}

    def append(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        steps: list[int] | None,
        tags: np.ndarray,
        progress: tuple[int, int, float],
        reasons: dict[int, str],
    ) -> None:
        """Add evaluations. ``progress`` is the last three `FIELDS`; ``reasons`` is by position."""
        end = self.count + len(scores)
        if end > len(self.table):
            grown = np.empty((end + end // 2, self.table.shape[1]))
            grown[: self.count] = self.table[: self.count]
            self.table = grown
        new = self.table[self.count : end]
        new[:, 0], new[:, 1], new[:, 2], new[:, 3:6] = scores, steps or 0, tags, progress
        if self.keeps_rows:
            new[:, len(FIELDS) :] = rows
        for offset, reason in reasons.items():
            self.reasons[self.count + offset] = reason
        self.steps += sum(steps or ())
        self.count = end

    @property
    def scores(self) -> np.ndarray:
        return self.table[: self.count, 0]

    @property
    def rows(self) -> np.ndarray:
        """Read-only, and without columns where parameters are not kept."""
        view = self.table[: self.count, len(FIELDS) :]
        view.flags.writeable = False
        return view

    @property
    def failures(self) -> list[str]:
        return [reason for reason in self.reasons.values() if reason != UNFINISHED]

    def columns(self) -> dict[str, np.ndarray]:
        score, steps, tag, iteration, restart, step_size = self.table[: self.count, : len(FIELDS)].T
        status, reason = np.empty((2, self.count), dtype=object)
        status[:], reason[:] = "ok", ""
        for number, text in self.reasons.items():
            status[number], reason[number] = "unfinished" if text == UNFINISHED else "failed", text
        purposes = np.empty(4, dtype=object)
        purposes[[0, TOLD, REPEAT, FRESH]] = "search", "told", "repeat", "fresh"
        return {
            "score": score.copy(),
            "status": status,
            "reason": reason,
            "purpose": purposes[np.minimum(tag, 0).astype(int)],
            "steps": steps.astype(np.int64),
            "iteration": iteration.astype(np.int64),
            "restart": restart.astype(np.int64),
            "step_size": step_size.copy(),
        }

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "table": self.table[: self.count]}
