"""The candidates and fits of a search as they happen, so that it can go on after a break."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgpeopt.pgpe import PGPE
from pgpeopt.run.problem import refuse_change
from pgpeopt.search_cv.folds import FoldResult
from pgpeopt.search_cv.trials import Ask, Evaluate, Fit
from pgpeopt.space.build import build_space
from pgpeopt.storage.codec import Decoder, Encoder
from pgpeopt.storage.file import Record, RecordFile, is_filled, read_path

KIND = "PGPESearchCV"


class Journal:
    """Holds no state of the optimizer: a search goes on by starting again, with the old fits looked up.

    The first record has the ``facts`` that must not change, and the ``start``: what was drawn at random.
    Each record may add ``rows``, which are candidates as numbers, and the ``results`` of their folds.
    """

    def __init__(self, checkpoint: Any) -> None:
        self.file = None if checkpoint is None else RecordFile(read_path("checkpoint", checkpoint))
        self.start: dict[str, Any] = {}
        self.facts: dict[str, str] = {}
        self.rows: list[list[float]] = []
        self.results: dict[tuple[int, int], FoldResult] = {}

    def open(
        self, facts: dict[str, str], start: dict[str, Any], warm_start: bool, last: Journal | None
    ) -> dict[str, Any]:
        """Take up the file, or else the ``last`` search, and return the ``start`` to use."""
        file, earlier = self.file, last if warm_start else None
        if file:
            file.lock()
        if file and is_filled(file.path):
            earlier = _read(file)
        self.facts, self.start = facts, start
        # A search without a score, such as one with a misspelt parameter, must not block the mended one.
        if earlier is not None and earlier.has_scores:
            if file and not warm_start:
                raise FileExistsError(
                    f"{file.path} holds an earlier search. Give warm_start=True to go on with it; to start "
                    "again, delete it or choose another checkpoint."
                )
            refuse_change(earlier.facts, facts, "The earlier search")
            self.start, self.rows, self.results = earlier.start, earlier.rows, earlier.results
        if file:
            results = [[*key, *result] for key, result in self.results.items()]
            whole = {"kind": KIND, "facts": facts, "start": self.start, "rows": self.rows, "results": results}
            file.replace(_record(whole))
        return self.start

    @property
    def has_scores(self) -> bool:
        return any(math.isfinite(score) for each in self.results.values() for score in each.test.values())

    def forget_failures(self, always: bool) -> None:
        """Have failed fits run again: when they are to raise, or when none worked, so that a cure shows."""
        sound = {key: each for key, each in self.results.items() if not (each.fit_error or each.score_error)}
        if always or not sound:
            self.results = sound

    def close(self) -> None:
        file, self.file = self.file, None
        if file:
            file.close()

    def asking(self, optimizer: PGPE) -> Ask:
        """A function like ``optimizer.ask`` that gives the earlier candidates first."""
        space, n_given = build_space(None, None, optimizer.space), 0

        def ask(n: int) -> list[dict[str, Any]]:
            nonlocal n_given
            asked = optimizer.ask(n)
            rows, old = space.rows(asked), np.array(self.rows[n_given : n_given + n])
            # They differ after a change of n_iter, of the batch or of the algorithm. The old ones stand.
            if len(old) and not np.array_equal(rows[: len(old)], old, equal_nan=True):
                optimizer.discard(asked)
                asked = space.candidates(old)
            elif new := rows[len(old) :].tolist():
                self.rows += new
                self._write({"rows": new})
            n_given += len(asked)
            return asked

        return ask

    def remembering(self, evaluate: Evaluate) -> Evaluate:
        """``evaluate``, for the fits that have not been run before."""

        def remembered(fits: list[Fit]) -> Iterator[tuple[Fit, FoldResult]]:
            old = {fit: self.results.get((fit[0].number, fit[1])) for fit in fits}
            yield from ((fit, result) for fit, result in old.items() if result)
            new = [fit for fit in fits if not old[fit]]
            for (trial, fold), result in evaluate(new) if new else ():
                self.results[trial.number, fold] = result
                self._write({"results": [[trial.number, fold, *result]]})
                yield (trial, fold), result

        return remembered

    def _write(self, tree: dict[str, Any]) -> None:
        if self.file:
            self.file.append(_record(tree))


def _read(file: RecordFile) -> Journal:
    records = list(file.read())
    if not records or records[0].tree.get("kind") != KIND:
        raise ValueError(f"{file.path} is not a checkpoint of {KIND}, and was left as it is.")
    journal, trees = Journal(None), [Decoder(binary).decode(tree) for tree, (binary,) in records]
    journal.facts, journal.start = trees[0]["facts"], trees[0]["start"]
    for tree in trees:
        journal.rows += tree.get("rows", [])
        journal.results |= {(n, fold): FoldResult(*rest) for n, fold, *rest in tree.get("results", [])}
    return journal


def _record(tree: dict[str, Any]) -> Record:
    encoder = Encoder()
    return Record(encoder.encode(tree), encoder.buffers)
