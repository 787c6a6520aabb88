"""What users own of a run, as records. Every later release must be able to read this part."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpeopt.evaluation.objective import Description, State
from pgpeopt.run.history import MOST_KEPT_PARAMETERS, SCORE
from pgpeopt.run.problem import Traits, outline
from pgpeopt.run.run import Run
from pgpeopt.storage.codec import Decoder, Encoder, UnsavableError
from pgpeopt.storage.file import Record, RecordFile
from pgpeopt.storage.snapshot import take_snapshot

if TYPE_CHECKING:
    from pgpeopt.base import Estimator

#: These settings may be array-like objects, such as a Series or a tensor, which are saved as arrays.
ARRAY_SETTINGS = ("x0", "bounds", "sigma_init")


def first_record(estimator: Estimator, is_checkpoint: bool) -> Record:
    """The whole run."""
    run, encoder, kind = estimator._run, Encoder(), type(estimator)
    settings, unsaved = {}, {}
    for name, value in (estimator.get_params(deep=False) | {"checkpoint": None}).items():
        try:
            settings[name] = encoder.encode(_as_data(name, value))
        except UnsavableError as error:
            unsaved[name] = str(error)
    description, *traits = run.problem.traits
    try:
        parts = description._asdict().items() if description else ()
        described = encoder.encode([_as_data(name, value) for name, value in parts])
    except UnsavableError as error:
        described = []
        if not unsaved.keys() & {"x0", "bounds", "space"}:
            unsaved["space"] = str(error)
    maker: Any = estimator._policy_maker
    owned = {
        "optimizer": [kind.__module__, kind.__qualname__],
        "is_checkpoint": is_checkpoint,
        "unsaved": unsaved,
        "outline": {"optimizer": kind.__name__, **outline(run.problem)},
        "traits": traits,
        "limits": list(run.limits),
        "policy": maker.describe() if hasattr(maker, "describe") else None,
        "table": run.history.table[: run.history.count],
        "reasons": run.history.reasons,
        "pending": [[b.number, b.rows, b.open_places()] for b in run.pending.batches.values()],
        "standing": _standing(run),
    }
    tree = {**encoder.encode(owned), "settings": settings, "description": described}
    tree["inner"] = take_snapshot(run, encoder)
    return Record(tree, encoder.buffers)


def next_record(run: Run, events: list[dict[str, Any]]) -> Record:
    """What has happened since the last record."""
    for event in events:
        if event["event"] == "ask":
            event["check"] = check_rows(event["rows"])
            if not run.history.keeps_rows:
                event["rows"] = None  # A population of this size is drawn again sooner than it is written.
    changed = any(event["event"] not in ("ask", "record") for event in events)
    encoder = Encoder()
    tree = encoder.encode({"events": events, "standing": _standing(run) if changed else None})
    return Record(tree, encoder.buffers)


def check_rows(rows: np.ndarray) -> int:
    return zlib.crc32(rows[:, :MOST_KEPT_PARAMETERS].tobytes())


def _as_data(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return np.asarray(value) if name in ARRAY_SETTINGS and hasattr(value, "__array__") else value


def _standing(run: Run) -> dict[str, Any]:
    result = run.result()
    return {
        "result": result and list(result),
        "noisy": bool(run.referee.noisy),
        "mean": np.asarray(run.search.mean),
        "sigma": np.asarray(run.search.sigma),
        "state": run.state,
        "n_iter": run.n_iter,
        "seconds": run.clock.elapsed,
        "stop_reason": run.stop_reason,
    }


@dataclass(eq=False)
class SavedPolicy:
    """Makes ``best_policy_`` of a loaded run, with no environment."""

    description: dict[str, Any]
    #: The `Controller` or `TorchPolicy`, which is code.
    policy: Any = None

    def describe(self) -> dict[str, Any]:
        return self.description

    def __call__(self, params: Any, state: State) -> Any:
        from pgpeopt.rl.agents import restore_agent

        try:
            agent = restore_agent(self.description, self.policy)
        except ValueError as error:
            error.add_note("For a saved run, that is pgpeopt.load(path, policy=...).")
            raise
        return agent(params, state)


class Contents:
    """A file, read and checked.

    Attributes
    ----------
    first : dict
        The first record, but for the search's inner state.
    events : list of dict
        What happened after it.
    standing : dict
        The latest result, mean and sigma.
    """

    def __init__(self, file: RecordFile) -> None:
        self.path = file.path
        records = list(file.read())
        if records and "kind" in records[0].tree:
            kind = records[0].tree["kind"]
            raise ValueError(
                f"{file.path} is a checkpoint of {kind}, and was left as it is. Go on with it by "
                f"{kind}(..., checkpoint=path, warm_start=True), or choose another path."
            )
        try:
            tree, (self.binary,) = records[0]
            self.inner = tree.pop("inner")
            self.first = first = Decoder(self.binary).decode(tree)
            later = [Decoder(binary).decode(tree) for tree, (binary,) in records[1:]]
            self.events = [event for record in later for event in record["events"]]
            self.standing = next(each["standing"] for each in reversed([first, *later]) if each["standing"])
            description = Description(*first["description"]) if first["description"] else None
            self.traits = Traits(description, *first["traits"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise file.damaged("its records are not those of a run") from error

    @property
    def scores(self) -> np.ndarray:
        tables = [self.first["table"], *(event["table"] for event in self.events if "table" in event)]
        return np.concatenate([table[:, SCORE] for table in tables])

    @property
    def never_began(self) -> bool:
        """Whether ``fit`` was interrupted before its first evaluation had finished."""
        return self.standing["stop_reason"] == "interrupted" and not len(self.scores)

    @property
    def is_fruitless(self) -> bool:
        """Whether no evaluation has succeeded, and none is still to be told."""
        awaited = self.standing["stop_reason"] is None and (self.first["pending"] or self.events)
        return not (awaited or np.isfinite(self.scores).any())

    def policy_maker(self, policy: Any = None) -> SavedPolicy | None:
        return self.first["policy"] and SavedPolicy(self.first["policy"], policy)

    def pending(self) -> list[np.ndarray]:
        """The rows that are out, batch by batch."""
        out = {
            number: {place: rows[place] for place in places.tolist()}
            for number, rows, places in self.first["pending"]
        }
        for event in self.events:
            if event.get("rows") is not None and len(event["rows"]):
                out[event["batch"]] = dict(enumerate(event["rows"]))
            elif event["event"] in ("record", "discard") and (batch := out.get(event["batch"])):
                for place in event["places"] or list(batch):
                    del batch[place]
        return [np.array(list(batch.values())) for batch in out.values() if batch]
