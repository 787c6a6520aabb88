"""One file of records that a crash cannot corrupt: replaced in one step, or added to at its end."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import shutil
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

MAGIC = b"\x89PGPEOPT"
VERSION = 1
#: Magic, version, a random name of this writing, and the length that is known to be on the disk.
HEAD = struct.Struct("<8sI16sQ")
#: The lengths of a record's JSON text and of its binary part.
SIZES = struct.Struct("<QQ")
CRC = struct.Struct("<I")
#: Records reach the operating system at once, and are forced to the disk this often.
SYNC_SECONDS = 1.0


class Record(NamedTuple):
    """Anything that `json` takes, and the buffers that it refers to by their offset."""

    tree: Any
    buffers: Sequence[Any] = ()


def read_path(name: str, path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise TypeError(f"{name} must be the path of a file; got {path!r}.")
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        raise IsADirectoryError(f"{name} must be the path of a file, but {path} is a folder.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder of {name}, {path.parent}, does not exist.")
    return path


def beside(path: Path, suffix: str) -> Path:
    """A hidden file that belongs to ``path``."""
    return path.with_name(f".{path.name}.{suffix}")


def is_filled(path: Path) -> bool:
    """An empty file, such as a new temporary one, counts as none."""
    return path.exists() and path.stat().st_size > 0


@contextlib.contextmanager
def replacing(path: Path, unique: bool = True) -> Iterator[BinaryIO]:
    """Write a draft, which takes the place of ``path`` once it is whole and on the disk."""
    draft = beside(path, f"{os.urandom(16).hex()}.part" if unique else "part")
    try:
        with open(draft, "wb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


class RecordFile:
    """Reads and writes one path. Whoever writes should hold its `lock`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream: BinaryIO | None = None
        self.held: Any = None
        #: The name and the length of the file as this object last saw it.
        self.name, self.length = b"", 0
        self.first_length, self.synced = 0, 0.0

    def lock(self) -> None:
        """The operating system lets go of the lock when the process ends, however it ends."""
        import filelock  # It takes a tenth of a second, which runs without a file need not pay.

        lock = filelock.FileLock(beside(self.path, "lock"), timeout=0, thread_local=False)
        for _ in range(2):
            with contextlib.suppress(filelock.Timeout):
                lock.acquire()
                self.held = lock
                return
            gc.collect()  # The holder may be an optimizer that was deleted, and is not yet freed.
        raise RuntimeError(
            f"{self.path} is in use by another run. Give this one a file of its own, or end the other: "
            "stop its process or, if it is in this one, delete the optimizer."
        )

    def is_unchanged(self) -> bool:
        """Whether nobody else has written since this object last read or wrote."""
        with open(self.path, "rb") as stream:
            return self._read_head(stream)[0] == self.name and self.path.stat().st_size == self.length

    def read(self) -> Iterator[Record]:
        """Past the length that is known to be on the disk, a broken record is one that was being written."""
        with open(self.path, "rb") as stream:
            self.name, durable = self._read_head(stream)
            self.length, size = stream.tell(), os.fstat(stream.fileno()).st_size
            while record := _read_record(stream, size):
                self.length = stream.tell()
                yield record
        if self.length < durable:
            raise self.damaged("it is cut short" if size < durable else "a checksum does not match")

    def _read_head(self, stream: BinaryIO) -> tuple[bytes, int]:
        head, crc = stream.read(HEAD.size), stream.read(CRC.size)
        if not MAGIC.startswith(head[: len(MAGIC)]):
            raise ValueError(
                f"{self.path} is not a run saved by pgpeopt, and was left as it is. Choose another path. "
                "A saved policy is read by pgpeopt.rl.load_policy."
            )
        if len(crc) < CRC.size:
            raise self.damaged("it is cut short")
        _, version, name, durable = HEAD.unpack(head)
        if version > VERSION:
            raise ValueError(
                f"{self.path} was written by a newer pgpeopt, in format {version}; this one reads up to "
                f"{VERSION}. Upgrade pgpeopt. The file was left as it is."
            )
        if crc != CRC.pack(zlib.crc32(head)):
            raise self.damaged("a checksum does not match")
        return name, durable

    def damaged(self, how: str) -> ValueError:
        return ValueError(
            f"{self.path} is damaged: {how}. It was left as it is. Put a copy in its place, or move it "
            "away to start a new run."
        )

    def replace(self, record: Record) -> None:
        """Make this the only record. Until the new file is whole and on the disk, the old one stands."""
        chunks, name = _chunks(record), os.urandom(16)
        length = HEAD.size + CRC.size + sum(map(len, chunks))
        with self._writing():
            self._close_stream()
            # Under the lock the draft has one name, so that killed runs leave no heap of them.
            with replacing(self.path, unique=not self.held) as stream:
                stream.writelines([_head(name, length), *chunks])
            self.name, self.length, self.first_length, self.synced = name, length, length, time.monotonic()
            self.stream = open(self.path, "r+b")  # noqa: SIM115
            self.stream.seek(length)

    def append(self, record: Record) -> None:
        assert self.stream is not None
        chunks = _chunks(record)
        with self._writing():
            self.stream.writelines(chunks)
            self.stream.flush()
            self.length += sum(map(len, chunks))
            if time.monotonic() - self.synced >= SYNC_SECONDS:
                self._sync(self.stream)

    def _sync(self, stream: BinaryIO) -> None:
        os.fsync(stream.fileno())
        stream.seek(0)
        stream.write(_head(self.name, self.length))
        stream.seek(self.length)
        self.synced = time.monotonic()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._close_stream()
            # What was written of the last record must not pass for another run's writing.
            with contextlib.suppress(OSError):
                if self.held and self.length and self.path.stat().st_size > self.length:
                    os.truncate(self.path, self.length)
            if isinstance(error, OSError):
                error.add_note(
                    f"{self.path} could not be written. It is intact as of its last writing, and the "
                    "optimizer holds every result: mend the cause and use warm_start=True, or call save."
                )
            raise

    def _close_stream(self) -> None:
        stream, self.stream = self.stream, None
        if stream is not None:
            with contextlib.suppress(OSError):
                stream.close()

    def close(self) -> None:
        try:
            if self.stream is not None and self.length > self.first_length:
                self._sync(self.stream)
        finally:
            self._close_stream()
            held, self.held = self.held, None
            if held is not None:
                held.release()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "stream": None, "held": None}


def _head(name: bytes, durable: int) -> bytes:
    head = HEAD.pack(MAGIC, VERSION, name, durable)
    return head + CRC.pack(zlib.crc32(head))


def _chunks(record: Record) -> list[Any]:
    text = json.dumps(record.tree, separators=(",", ":")).encode()
    chunks, crc = [SIZES.pack(len(text), sum(map(len, record.buffers))), text, *record.buffers], 0
    for chunk in chunks:
        crc = zlib.crc32(chunk, crc)
    return [*chunks, CRC.pack(crc)]


def _read_record(stream: BinaryIO, size: int) -> Record | None:
    sizes = stream.read(SIZES.size)
    if len(sizes) < SIZES.size or sum(SIZES.unpack(sizes)) > size - stream.tell():
        return None
    text, binary = map(stream.read, SIZES.unpack(sizes))
    if stream.read(CRC.size) != CRC.pack(zlib.crc32(binary, zlib.crc32(sizes + text))):
        return None
    return Record(json.loads(text), [binary])
