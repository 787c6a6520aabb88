"""The round that a candidate makes: search, space, evaluation, history, search."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence

import numpy as np

from pgpeopt.evaluation.objective import Job, Outcome, State
from pgpeopt.run.budget import Clock, Limits
from pgpeopt.run.history import UNFINISHED, History
from pgpeopt.run.novelty import Novelty
from pgpeopt.run.pending import EVERY, FRESH, REPEAT, TOLD, Batch, Index, Pending
from pgpeopt.run.referee import Referee
from pgpeopt.search.base import Search, Task, Told
from pgpeopt.space.spaces import Space

logger = logging.getLogger("pgpeopt")
#: How often the search may offer only known points before unseen ones are drawn at random.
N_PROPOSALS = 25
#: Seeds stay below this, which every library accepts.
SEED_RANGE = 2**31 - 1
#: Some candidates of a batch: rows, proposed points and tags.
Part = tuple[np.ndarray, np.ndarray, np.ndarray]


class Run:
    """All the state of one run, in rows of numbers and losses: ``sign * score``, infinite for a failure.

    `record` and `learn` together are a `tell`. Evaluations are recorded as soon as they are known and
    learnt from when their batch is complete, so that an interruption does not change the run.
    """

    def __init__(self, space: Space, search: Search, sign: float, noise: bool | None, limits: Limits) -> None:
        self.space, self.search, self.sign, self.limits = space, search, sign, limits
        self.task: Task = search.task
        self.max_cost = self.task.max_cost
        self.history = History(space.domain.dim)
        self.pending = Pending()
        self.novelty = Novelty(space.domain)
        self.referee = Referee(noise)
        self.clock = Clock()
        self.state: State = {}
        self.unlearnt: list[Told] = []
        self.unmerged: list[Outcome] = []
        self.n_batches = self.n_iter = self.n_seeds = 0
        self.first_seed = int(self.task.rng.integers(SEED_RANGE))
        #: Why the run is about to stop, once the referee is satisfied.
        self.ending: str | None = None
        self.stop_reason: str | None = None
        #: True while the search is at work. Found so later, it was interrupted, and cannot be trusted.
        self.search_torn = False
        self.set_limits(limits)

    def set_limits(self, limits: Limits) -> None:
        if limits != self.limits:
            self.referee.reopen()
        self.limits = limits
        self.task.max_evals, self.task.persistent, self.task.noisy = (
            limits.evals,
            limits.given,
            self.referee.noisy,
        )
        self.stop_reason = None
        self.update_stop()

    # Asking

    def ask(self, n: int | None, capped: bool) -> Batch:
        """``n`` candidates, or as many as suit the search. ``capped`` says whether the limits bind."""
        self.clock.resume()
        referee, room = self.referee, math.inf
        if capped:
            room = 0 if self.spent() else self.limits.evals - self.history.count - self.pending.count
        most = min(room, n or math.inf)
        if most <= 0:
            return self._hand_out([])
        if referee.noisy and not (self.stop_reason and not capped):
            if trial := referee.next_trial(self):
                count = int(min(most, trial.wanted - trial.asked) if capped or n is None else n)
                trial.asked += count
                return self._hand_out([self._own(np.tile(trial.row, (count, 1)), FRESH)], trial.number)
            if capped:
                most = min(most, referee.searching_room(self))
        elif (
            not self.stop_reason
            and (row := referee.repeat(self, room if n is None else max(room - n + 1, 1))) is not None
        ):
            alone = n is None or most == 1 or (capped and self.ending)
            return self._hand_out(
                [self._own(row[None], REPEAT), *([] if alone else self._propose(n, most - 1))]
            )
        elif n is None and referee.checks(self) and 1 < room < math.inf:
            most -= 1  # The last evaluation repeats the best, which is known only after the others.
        return self._hand_out(self._propose(n, most) if most > 0 else [])

    def _own(self, rows: np.ndarray, tag: int) -> Part:
        return rows, self.space.domain.to_points(rows), np.full(len(rows), tag)

    def _propose(self, n: int | None, most: float) -> list[Part]:
        """Rows, proposed points and tags from the search. It is told at once the losses that are known."""
        search, domain = self.search, self.space.domain
        parts: list[Part] = []
        missing = int(min(most, n or search.batch_size))
        self.search_torn = True
        with np.errstate(all="ignore"):
            for _ in range(N_PROPOSALS):
                if search.wants_pending:
                    out = [self.pending.rows(domain.dim), *(part[0] for part in parts)]
                    self.task.pending = domain.to_points(np.concatenate(out))
                proposed, tags = search.propose(missing)
                rows = domain.repair(proposed)
                known = self.novelty.claim(rows) if self.novelty.needed and not self.referee.noisy else None
                if known:
                    losses = np.full(len(rows), np.nan)
                    losses[list(known)] = list(known.values())
                    if (old := ~np.isnan(losses)).any():
                        search.learn(Told(domain.to_points(rows[old]), losses[old], proposed[old], tags[old]))
                    rows, proposed, tags = (
                        np.delete(part, list(known), axis=0) for part in (rows, proposed, tags)
                    )
                parts.append((rows, proposed, tags))
                missing -= len(rows)
                if (
                    missing <= 0
                    or (n is None and len(rows))
                    or (self.novelty.exhausted and not self.referee.noisy)
                ):
                    break
            else:
                parts.append(self._own(self.novelty.unseen(missing, self.task.rng), TOLD))
        self.search_torn = False
        return parts

    def _hand_out(self, parts: list[Part], trial: int | None = None) -> Batch:
        parts = parts or [self._own(np.empty((0, self.space.domain.dim)), TOLD)]
        rows, proposed, tags = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        self.n_batches += 1
        if trial is None:
            # The candidates of one update share their seed, so that luck cancels from their ranks.
            seeds, state = [self._seed(2 * self.search.seed_round(self.n_batches))] * len(rows), self.state
        else:
            assert self.referee.trial is not None
            seeds = [self._seed(2 * (self.n_seeds + i) + 1) for i in range(len(rows))]
            self.n_seeds, state = self.n_seeds + len(rows), self.referee.trial.state
        batch = Batch(self.n_batches, rows, proposed, tags, seeds, state, trial)
        self.pending.add(batch)
        if not len(rows):
            self.update_stop()
        return batch

    def _seed(self, number: int) -> int:
        """Distinct for distinct numbers, as the range is prime. Fresh evaluations have the odd ones."""
        return (self.first_seed + number * 48_271) % SEED_RANGE

    def job(self, batch: Batch, index: Index, record_errors: bool) -> Job:
        candidates = self.space.view(batch.rows[index])
        seeds = batch.seeds if index is EVERY else np.array(batch.seeds)[index].tolist()
        steps = None if self.limits.steps == math.inf else int(self.limits.steps) - self.history.steps
        return Job(candidates, seeds, batch.state, batch.trial is not None, steps, record_errors)

    # Telling

    def adopt(self, rows: np.ndarray) -> Batch:
        """A batch for candidates that were never asked for."""
        return self._hand_out([self._own(rows, TOLD)])

    def record(
        self,
        batch: Batch,
        index: Index,
        scores: np.ndarray,
        outcomes: Sequence[Outcome] = (),
        evaluated: np.ndarray | None = None,
    ) -> None:
        """Enter evaluations in the history. ``evaluated`` are the rows, if not those asked for."""
        asked, proposed, tags = batch.rows[index], batch.proposed[index], batch.tags[index]
        rows = asked if evaluated is None else evaluated
        losses, reasons = self.sign * scores, {}
        if not math.isfinite(sum(scores.tolist())):
            for i in np.flatnonzero(~np.isfinite(scores)).tolist():
                losses[i] = math.inf
                reasons[i] = (outcomes and outcomes[i].reason) or f"the score was {scores[i]}"
                if outcomes and not outcomes[i].finished:
                    losses[i], reasons[i] = math.nan, UNFINISHED
        steps = [outcome.steps for outcome in outcomes] if self.max_cost else None
        progress = (self.n_iter, self.search.n_restarts, self.search.step_size)
        self.history.append(rows, scores, steps, tags, progress, reasons)
        self.pending.close(batch, index)

        referee = self.referee
        if batch.trial is not None:
            referee.note_fresh(self, batch.trial, losses, sum(steps or ()) or len(rows))
            return
        if self.max_cost:
            self.unmerged += outcomes
        if reasons or referee.expected:
            repeats = tags == REPEAT
            if reasons or np.count_nonzero(repeats):
                for row, loss in zip(asked[repeats], losses[repeats], strict=True):
                    referee.note_repeat(row, loss)
                self.task.noisy = referee.noisy
                keep = ~(repeats | np.isnan(losses))
                asked, rows, proposed, tags, losses = (
                    part[keep] for part in (asked, rows, proposed, tags, losses)
                )
        if len(rows):
            referee.note(rows, losses)
            if self.novelty.needed and not referee.noisy:
                self.novelty.settle(rows, losses)
                if evaluated is not None:
                    self.novelty.settle(asked, losses)
            self.unlearnt.append(Told(self.space.domain.to_points(rows), losses, proposed, tags))

    def learn(self) -> None:
        """Hand the recorded evaluations to the search, and see whether the run is over."""
        self.n_iter += 1
        if self.unlearnt:
            parts, search = self.unlearnt, self.search
            told = parts[0] if len(parts) == 1 else Told(*map(np.concatenate, zip(*parts, strict=True)))
            self.search_torn, self.unlearnt, n_converged = True, [], search.n_converged
            with np.errstate(all="ignore"):
                search.learn(told)
            self.search_torn = False
            if search.n_converged > n_converged:
                logger.info("The search converged after %d evaluations.", self.history.count)
                if self.referee.noisy and not search.finished:
                    self.referee.contend(self)
        self.update_stop()

    def discard(self, batch: Batch, index: Index) -> None:
        self.pending.close(batch, index)
        trial = self.referee.trial
        if trial and trial.number == batch.trial:
            trial.asked -= len(batch.rows[index])
        elif self.novelty.needed:
            self.novelty.release(batch.rows[index])

    def replace_search(self, search: Search) -> None:
        """Go on with a new search, which learns what the history holds."""
        self.search, self.search_torn, self.unlearnt = search, False, []
        for batch in self.pending.batches.values():
            batch.tags = np.minimum(batch.tags, TOLD)
        rows, losses = self.history.rows, self.sign * self.history.scores
        if self.referee.best_row is not None and not self.history.keeps_rows:
            rows, losses = self.referee.best_row[None], np.array([self.referee.best_loss])
        if rows.size:
            _, points, tags = self._own(rows, TOLD)
            self.unlearnt.append(Told(points, np.where(np.isfinite(losses), losses, np.inf), points, tags))
            self.learn()

    # Stopping

    def spent(self) -> str | None:
        """The budget that is used up, if any."""
        if self.history.count >= self.limits.evals:
            return "max_evals"
        if self.history.steps >= self.limits.steps:
            return "max_steps"
        if self.limits.seconds < math.inf and self.clock.elapsed >= self.limits.seconds:
            return "max_time"
        return None

    def update_stop(self) -> None:
        if self.stop_reason:
            return
        referee, self.ending = self.referee, None
        if referee.confirmed or (not referee.noisy and referee.best_loss <= self.limits.target):
            self.ending = "target"
        elif self.novelty.exhausted and not referee.noisy and not self.pending.count:
            self.ending = "exhausted"
        elif self.search.finished:
            self.ending = "converged"
        if (self.ending or referee.closing) and referee.satisfied(self):
            self.stop_reason = self.ending or self._nearest_limit()
        elif spent := self.spent():
            self.stop_reason = self.ending or spent

    def _nearest_limit(self) -> str:
        shares = {
            "max_evals": self.history.count / self.limits.evals,
            "max_steps": self.history.steps / self.limits.steps,
            "max_time": self.clock.elapsed / self.limits.seconds,
        }
        return max(shares, key=shares.__getitem__)

    def recommendation(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.space.domain.repair(self.search.recommend()[None])[0].copy()
