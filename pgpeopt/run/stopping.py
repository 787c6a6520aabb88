"""When a run is over, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgpeopt.run.run import Run


def spent(run: Run) -> str | None:
    """The budget that is used up, if any."""
    limits = run.limits
    if run.history.count >= limits.evals:
        return "max_evals"
    if run.history.steps >= limits.steps:
        return "max_steps"
    if run.clock.elapsed >= limits.seconds:
        return "max_time"
    return None


def update_stop(run: Run) -> None:
    """Set ``ending`` once the search has a reason to stop, and ``stop_reason`` once the referee agrees."""
    if run.stop_reason:
        return
    referee, run.ending = run.referee, None
    if referee.confirmed or (not referee.noisy and referee.best_loss <= run.limits.target):
        run.ending = "target"
    elif run.novelty.exhausted and not referee.noisy and not run.pending.count:
        run.ending = "exhausted"
    elif run.search.finished:
        run.ending = "converged"
    if (run.ending or referee.closing) and referee.satisfied(run):
        run.stop_reason = run.ending or _nearest_limit(run)
    elif limit := spent(run):
        run.stop_reason = run.ending or limit


def shares(run: Run, unrecorded: int = 0) -> dict[str, float]:
    """How much of each limit is spent. ``unrecorded`` evaluations are not in the history yet."""
    return {
        "max_evals": (run.history.count + unrecorded) / run.limits.evals,
        "max_steps": run.history.steps / run.limits.steps,
        "max_time": run.clock.elapsed / run.limits.seconds,
    }


def _nearest_limit(run: Run) -> str:
    used = shares(run)
    return max(used, key=used.__getitem__)
