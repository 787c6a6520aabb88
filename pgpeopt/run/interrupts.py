"""Ctrl-C, at a moment when it tears nothing."""

from __future__ import annotations

import signal
import threading
from typing import Any, Self


class Interrupts:
    """Lets Ctrl-C through at once while exposed, and otherwise holds it until then or until a second one.

    The run is exposed while the user's code runs or workers are awaited, which leaves only its own
    bookkeeping, a matter of milliseconds, covered. A program's own handler is left alone.
    """

    def __init__(self) -> None:
        self.exposed = self.held = self.installed = False

    def __enter__(self) -> Self:
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._handle)
            self.installed = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.installed and signal.getsignal(signal.SIGINT) == self._handle:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.held and kind is None:
            raise KeyboardInterrupt

    def expose(self) -> None:
        self.exposed = True
        if self.held:
            self.exposed = False
            raise KeyboardInterrupt

    def _handle(self, *_: Any) -> None:
        urgent, self.exposed, self.held = self.exposed or self.held, False, True
        if urgent:
            self.held = False  # The objective may catch it and go on.
            raise KeyboardInterrupt
