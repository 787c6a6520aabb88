"""From a file's contents to a run: the very same one if possible, else one with a new search."""

from __future__ import annotations

import copy
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.evaluation.objective import Outcome
from pgpeopt.run.budget import Limits
from pgpeopt.run.pending import EVERY
from pgpeopt.run.prepare import new_run, replace_search
from pgpeopt.run.problem import Problem, outline, refuse_change
from pgpeopt.run.referee import Referee, Result
from pgpeopt.run.run import Run
from pgpeopt.storage.contents import Contents, check_rows
from pgpeopt.storage.snapshot import apply_snapshot, fingerprint

if TYPE_CHECKING:
    from pgpeopt.base import Estimator


def restore(settings: Estimator, problem: Problem, saved: Contents) -> Run:
    """The run as it was saved. Settings that have changed since are not taken up yet."""
    now = {"optimizer": type(settings).__name__, **outline(problem)}
    refuse_change(saved.first["outline"], now, f"The run in {saved.path}")

    def begin() -> Run:
        # The run has its generator already, so none that the user gave is drawn from.
        stand_in = copy.copy(settings)
        stand_in.random_state = copy.deepcopy(settings.random_state)
        run = new_run(stand_in, problem, 1)
        run.history.extend(saved.first["table"], saved.first["reasons"])
        return run

    run = begin()
    why = saved.inner.get("missing") or "it was written by another release of pgpeopt"
    if saved.inner.get("fingerprint") == fingerprint(run):
        try:
            apply_snapshot(run, saved.inner["state"], saved.binary)
            for event in saved.events:
                _replay(run, event)
        except Exception as error:
            why, run = f"its last steps do not repeat here ({error!r})", begin()
        else:
            return run
    warnings.warn(
        f"The run in {saved.path} cannot go on bit for bit, as {why}. All of its results are kept, and a "
        "new search goes on from its mean and sigma.",
        stacklevel=3,
    )
    _take_over(run, settings, saved)
    return run


def _replay(run: Run, event: dict[str, Any]) -> None:
    kind, run.clock.elapsed = event["event"], event["seconds"]
    if kind == "ask":
        if check_rows(run.ask(event["n"], event["capped"]).rows) != event["check"]:
            raise ValueError("the search proposes other candidates")
    elif kind == "adopt":
        run.adopt(event["rows"])
    elif kind == "record":
        index = EVERY if event["places"] is None else np.array(event["places"])
        outcomes = [Outcome(*each) for each in event["outcomes"]]
        scores = event["table"][:, 0].copy()
        run.record(run.pending.batches[event["batch"]], index, scores, outcomes, event["evaluated"])
    elif kind == "learn":
        state = run.state if event["state"] is None else event["state"]
        run.learn((lambda *_: state) if event["merges"] else None)
    elif kind == "discard":
        run.discard(run.pending.batches[event["batch"]], np.array(event["places"]))
    else:
        run.stop(event["reason"])


def _take_over(run: Run, settings: Estimator, saved: Contents) -> None:
    """Build a run from what users own alone."""
    standing = saved.standing
    for event in saved.events:
        if event["event"] == "record":
            run.history.extend(event["table"], event["reasons"])
    # No seed of the earlier run comes up again.
    run.n_batches = run.n_seeds = run.history.count
    run.state = run.task.state = standing["state"]
    run.n_iter, run.limits = standing["n_iter"], Limits(*saved.first["limits"])
    run.clock.elapsed = max([standing["seconds"], *(event["seconds"] for event in saved.events)])
    if standing["noisy"]:
        run.referee, run.task.noisy = Referee(True), True
    result = standing["result"] and Result(*standing["result"])
    if result:
        run.referee.note(result.row[None], np.array([result.loss]))
    for rows in saved.pending():
        run.adopt(rows)
    replace_search(run, settings, standing["mean"], standing["sigma"])
    if result and (standing["noisy"] or result.loss <= run.referee.best_loss):
        run.inherited = result
    run.stop_reason = standing["stop_reason"]
