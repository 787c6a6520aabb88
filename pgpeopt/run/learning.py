"""Pass recorded evaluations on to the referee and the search."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgpeopt.evaluation.objective import Outcome
from pgpeopt.run.history import History
from pgpeopt.run.pending import REPEAT, Batch, Index
from pgpeopt.search.base import Told

if TYPE_CHECKING:
    from pgpeopt.run.run import Run

logger = logging.getLogger("pgpeopt")


class Recorded(NamedTuple):
    """Evaluations of one batch that are in the history, and not yet learnt from."""

    batch: Batch
    places: Index
    #: Infinite for a failure, and NaN for an evaluation that was cut short.
    losses: np.ndarray
    outcomes: Sequence[Outcome]
    #: The rows, if they are not those asked for.
    evaluated: np.ndarray | None
    all_finite: bool

    @property
    def rows(self) -> np.ndarray:
        return self.batch.rows[self.places] if self.evaluated is None else self.evaluated


def in_order(parts: list[Recorded], history: History) -> list[Recorded]:
    """Join the parts of one batch in its own order, so that it does not matter which worker was first."""
    batch = parts[0].batch
    if any(part.batch is not batch or part.evaluated is not None for part in parts):
        return parts
    places = np.concatenate([part.places for part in parts])
    order = places.argsort()
    history.reorder_last(order)
    losses = np.concatenate([part.losses for part in parts])[order]
    outcomes = [outcome for part in parts for outcome in part.outcomes]
    outcomes = [outcomes[i] for i in order] if len(outcomes) == len(order) else []
    index = slice(None) if len(order) == len(batch.rows) else places[order]
    return [Recorded(batch, index, losses, outcomes, None, all(part.all_finite for part in parts))]


def absorb(run: Run, parts: list[Recorded]) -> None:
    """Learn from these, in one call of the search."""
    lessons = []
    for part in parts:
        if (told := _judge(run, part)) is not None:
            lessons.append(told)
    if not lessons:
        return
    search = run.search
    n_converged = search.n_converged
    search.learn(Told.join(lessons))
    if search.n_converged > n_converged:
        logger.info("The search converged after %d evaluations.", run.history.count)
        if run.referee.noisy and not search.finished:
            run.referee.contend(run)


def _judge(run: Run, part: Recorded) -> Told | None:
    """Give the referee its share, and return the search's."""
    batch, index, losses, outcomes, evaluated, all_finite = part
    referee = run.referee
    if batch.trial is not None:
        referee.note_fresh(run, batch.trial, losses, sum(each.steps for each in outcomes) or len(losses))
        return None
    asked, proposed, tags = batch.rows, batch.proposed, batch.tags
    # Only a batch's first candidate can be a repeat.
    plain = all_finite and tags.item(0) != REPEAT
    if not isinstance(index, slice):
        asked, proposed, tags = asked[index], proposed[index], tags[index]
    rows = asked if evaluated is None else evaluated
    merits = _merits(run, losses, outcomes) if run.max_cost and outcomes else losses
    if not plain:
        repeats = tags == REPEAT
        for row, loss in zip(asked[repeats], losses[repeats].tolist(), strict=True):
            referee.note_repeat(row, loss)
        run.task.noisy = referee.noisy
        keep = ~(repeats | np.isnan(losses))
        if not keep.any():
            return None
        if not keep.all():
            asked, rows, proposed, tags = asked[keep], rows[keep], proposed[keep], tags[keep]
            losses, merits = losses[keep], merits[keep]
    run.task.shortened = bool(run.max_cost) and any(each.shortened for each in outcomes)
    referee.note(rows, losses, run.task.shortened)
    if run.novelty.needed and not referee.noisy:
        run.novelty.settle(rows, losses)
        if evaluated is not None:
            run.novelty.settle(asked, losses)
    return Told(run.space.domain.to_points(rows), merits, proposed, tags)


def _merits(run: Run, losses: np.ndarray, outcomes: Sequence[Outcome]) -> np.ndarray:
    """The losses that the search ranks by."""
    pairs = zip(losses.tolist(), outcomes, strict=True)
    return np.array(
        [run.sign * o.merit if o.merit is not None and loss < np.inf else loss for loss, o in pairs]
    )
