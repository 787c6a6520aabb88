"""What goes into the next batch: the search's proposals, a repeat of the best, or fresh evaluations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from pgpeopt.run.pending import FRESH, REPEAT, TOLD
from pgpeopt.run.stopping import spent
from pgpeopt.search.base import Told

if TYPE_CHECKING:
    from pgpeopt.run.run import Run

#: How often the search may offer only known points before unseen ones are drawn at random.
N_PROPOSALS = 25
#: A search is shown this many of the points still out, or one for each worker. Older ones may never return.
LEAST_SHOWN = 64

#: Some candidates of a batch: rows, proposed points and tags.
Part = tuple[np.ndarray, np.ndarray, np.ndarray]


def choose(run: Run, n: int | None, capped: bool) -> tuple[list[Part], int | None]:
    """The parts of a batch, and the number of the trial that it belongs to, if any."""
    referee, room = run.referee, math.inf
    if capped:
        room = 0 if spent(run) else run.limits.evals - run.history.count - run.pending.count
    most = n if n and n < room else room
    if most <= 0:
        return [], None
    if run.stop_reason and not (referee.noisy and capped):
        pass  # The result stands, so there is nothing to check.
    elif referee.noisy:
        if trial := referee.next_trial(run):
            count = int(min(most, trial.wanted - trial.asked))
            trial.asked += count
            return [own(run, np.tile(trial.row, (count, 1)), FRESH)], trial.number
        if capped:
            most = min(most, referee.searching_room(run))
    elif (row := referee.repeat(run, room if n is None else max(room - n + 1, 1))) is not None:
        alone = n is None or most == 1 or (capped and run.ending)
        return [own(run, row[None], REPEAT), *([] if alone else _propose(run, n, most - 1))], None
    elif n is None and 1 < room < math.inf and referee.checks(run):
        most -= 1  # The last evaluation repeats the best, which is known only after the others.
    return (_propose(run, n, most) if most > 0 else []), None


def own(run: Run, rows: np.ndarray, tag: int) -> Part:
    """A part that does not come from the search."""
    return rows, run.space.domain.to_points(rows), np.full(len(rows), tag)


def _propose(run: Run, n: int | None, most: float) -> list[Part]:
    search, domain, novelty = run.search, run.space.domain, run.novelty
    missing = int(min(most, n or search.batch_size))
    avoid_known = novelty.needed and not run.referee.noisy
    parts: list[Part] = []
    for _ in range(N_PROPOSALS):
        if search.wants_pending:
            out = run.pending.rows(domain.dim, max(LEAST_SHOWN, run.task.width))
            run.task.pending = domain.to_points(np.concatenate([out, *(part[0] for part in parts)]))
        proposed, tags = search.propose(missing)
        part = domain.repair(proposed), proposed, tags
        if avoid_known and (known := novelty.claim(part[0])):
            part = _without(run, part, known)
        parts.append(part)
        missing -= len(part[0])
        if missing <= 0 or (n is None and len(part[0])) or (avoid_known and novelty.exhausted):
            return parts
    return [*parts, own(run, novelty.unseen(missing, run.task.rng), TOLD)]


def _without(run: Run, part: Part, known: dict[int, float]) -> Part:
    """Leave out the rows that are known or still out. The search is told the known losses at once."""
    rows, proposed, tags = part
    losses, new = np.full(len(rows), np.nan), np.ones(len(rows), dtype=bool)
    losses[list(known)], new[list(known)] = list(known.values()), False
    if (old := ~np.isnan(losses)).any():
        run.search.learn(Told(run.space.domain.to_points(rows[old]), losses[old], proposed[old], tags[old]))
    return rows[new], proposed[new], tags[new]
