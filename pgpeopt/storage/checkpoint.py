"""The file that one run keeps current, at a constant cost per evaluation."""

from __future__ import annotations

import contextlib
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgpeopt.run.run import Run
from pgpeopt.storage.contents import Contents, first_record, next_record
from pgpeopt.storage.file import RecordFile, beside, is_filled, read_path

if TYPE_CHECKING:
    from pgpeopt.base import Estimator

#: The file is written anew once the later records outweigh the first one, and are at least this long.
#: So rewriting costs a constant share, and little has to be replayed after a crash.
LEAST_LATER_BYTES = 2**20


class Checkpoint:
    """Holds the file's lock from `open` until `close`, or until it is itself deleted."""

    def __init__(self, path: Any) -> None:
        self.file = RecordFile(read_path("checkpoint", path))
        weakref.finalize(self, self.file.close)

    @property
    def is_open(self) -> bool:
        return self.file.stream is not None

    def is_at(self, path: Any) -> bool:
        return self.is_open and read_path("path", path) == self.file.path

    def is_current(self, path: Path) -> bool:
        """Whether that is its file, and no other run has written to it since."""
        return path == self.file.path and self.file.is_unchanged()

    def follow(self, file: RecordFile) -> None:
        """Take on what another reader or writer last saw of the file."""
        self.file.name, self.file.length = file.name, file.length

    def open(self, warm_start: bool, last: Checkpoint | None, run: Run | None) -> Contents | None:
        """Take the file, and return what it holds, unless that is ``run`` as ``last`` wrote it."""
        file = self.file
        file.lock()
        if not (file.path.exists() if warm_start else is_filled(file.path)):
            return None
        if last is not None and last.is_current(file.path):
            self.follow(last.file)
            # The file has a torn run as it was just before.
            return Contents(file) if run is not None and run.torn else None
        saved = Contents(file)
        # A run that broke on its first call must not stand in the way of the mended one.
        if saved.never_began if warm_start else saved.is_fruitless:
            return None
        if not warm_start:
            raise FileExistsError(
                f"{file.path} holds an earlier run, whose objective may have been another. Give "
                "warm_start=True to go on with it; to start again, delete it or choose another checkpoint."
            )
        return saved

    def rewrite(self, estimator: Estimator) -> None:
        self.file.replace(first_record(estimator, is_checkpoint=True))
        estimator._run.events = []

    def commit(self, estimator: Estimator) -> None:
        """Write what has happened since the last time, as one record."""
        run, file = estimator._run, self.file
        # After a failed write the file is closed, and the next opening catches up.
        if not run.events or not self.is_open:
            return
        events, run.events = run.events, []
        try:
            if file.length - file.first_length > max(file.first_length, LEAST_LATER_BYTES):
                self.rewrite(estimator)
            else:
                file.append(next_record(run, events))
        except BaseException:
            file.close()
            raise

    def close(self) -> None:
        self.file.close()


def save(estimator: Estimator, path: Any) -> None:
    """Write a run to a file that is new, empty, an earlier save or its own checkpoint."""
    with contextlib.closing(RecordFile(read_path("path", path))) as file:
        if beside(file.path, "lock").exists():
            file.lock()
        last = estimator._checkpoint
        saved = Contents(file) if is_filled(file.path) else None
        if saved and saved.first["is_checkpoint"] and not (last and last.is_current(file.path)):
            raise FileExistsError(
                f"{file.path} is the checkpoint of another run, or has gone on since this optimizer had it. "
                "It was left as it is. Choose another path, or delete it first."
            )
        own = estimator.checkpoint is not None and last is not None and last.file.path == file.path
        file.replace(first_record(estimator, is_checkpoint=own))
