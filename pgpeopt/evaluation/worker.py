"""What runs on a worker: keep the objective, evaluate a job, and reply with something that can travel."""

from __future__ import annotations

import os
import shutil
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import sklearn

#: What workers are given once, such as `Objective.evaluate`. It takes a job, and yields its results.
Evaluate = Callable[[Any], Iterable[Any]]

#: A worker of the user's executor outlives the run, and keeps this many objectives.
MOST_KEPT = 2
#: How often a local worker looks whether the process that started it is still there.
WATCH_SECONDS = 0.5
CRASHED = "the worker process crashed"

_objectives: dict[str, Evaluate] = {}
_loading = threading.Lock()


class Reply(NamedTuple):
    """What became of a job."""

    #: Those of the first candidates; of all, unless there is an error.
    outcomes: Sequence[Any] = ()
    error: BaseException | None = None
    #: Why the worker never answered, if it did not.
    lost: str = ""


def configured(config: dict[str, Any], objective: Evaluate, job: Any) -> Iterable[Any]:
    """Evaluate under the caller's `sklearn.get_config`, which a new thread or process would not have."""
    with sklearn.config_context(**config):
        yield from objective(job)


def pack(objective: Evaluate) -> bytes:
    try:
        return cloudpickle.dumps(objective)
    except Exception as error:
        raise TypeError(
            f"The objective cannot be sent to a worker process: {error}. Make locks, open files and "
            "connections inside it, or use threads: fit(f, executor=ThreadPoolExecutor())."
        ) from error


def unpack(packed: bytes) -> Evaluate:
    try:
        return cloudpickle.loads(packed)
    except Exception as error:
        error.add_note("A worker could not load the objective. It needs the modules that the objective uses.")
        raise


def work(objective: Evaluate, job: Any) -> Reply:
    """Evaluate in this process."""
    outcomes: list[Any] = []
    try:
        for outcome in objective(job):
            outcomes.append(outcome)
    except Exception as error:
        return Reply(outcomes, error)
    return Reply(outcomes)


def work_remotely(objective: Evaluate, job: Any) -> Reply:
    try:
        reply = work(objective, job)
    except SystemExit as error:  # It ends a worker's job, as a crash does, and not the user's program.
        return Reply(lost=f"the objective called sys.exit({error.code!r})")
    return reply if reply.error is None else reply._replace(error=_portable(reply.error))


def work_if_known(key: str, packed: bytes | None, job: Any) -> Reply | None:
    """For any executor. ``None`` asks for the job again, with the objective."""
    with _loading:
        if key not in _objectives:
            if packed is None:
                return None
            for old in list(_objectives)[: 1 - MOST_KEPT]:
                del _objectives[old]
            _objectives[key] = unpack(packed)
        objective = _objectives[key]
    return work_remotely(objective, job)


def work_locally(source: str, marker: str, job: Any) -> Reply:
    """For our own processes. The file ``marker`` tells that starting up is over and the call has begun."""
    if source not in _objectives:
        _objectives[source] = unpack(Path(source).read_bytes())
    Path(marker).touch()
    return work_remotely(_objectives[source], job)


def start_locally(parent: int, folder: str) -> None:
    """Leave Ctrl-C to the parent, which ends its workers; and end with it, should it be killed."""
    signal.signal(signal.SIGINT, lambda *_: None)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _portable(error: BaseException) -> BaseException:
    """The error with its traceback as a note; a stand-in, if it would not survive pickling."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    notes = [*getattr(error, "__notes__", ()), f"Traceback on the worker:\n{frames.rstrip()}"]
    try:
        error = cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.__notes__ = notes
    return error
