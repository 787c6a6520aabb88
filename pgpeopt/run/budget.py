"""What a run may spend."""

from __future__ import annotations

import math
import time
from typing import Any, NamedTuple

from pgpeopt.checks import check_count, check_positive, is_number

DEFAULT_STEPS = 1_000_000


class Limits(NamedTuple):
    """The limits in force; infinite where there is none."""

    evals: float
    steps: float
    seconds: float
    #: The loss that is good enough.
    target: float
    #: Whether the user gave one of the first three. Otherwise a default cap stands there.
    given: bool


def read_limits(settings: Any, sign: float, dim: int, named: bool, counts_steps: bool) -> Limits:
    """Check ``max_evals``, ``max_steps``, ``max_time`` and ``target``. A loss is ``sign * score``."""
    evals = steps = seconds = math.inf
    if settings.max_evals is not None:
        evals = check_count("max_evals", settings.max_evals)
    if settings.max_steps is not None:
        steps = check_count("max_steps", settings.max_steps)
        if not counts_steps:
            raise ValueError(
                "max_steps counts environment steps, so it needs fit(Rollout(...)). Use max_evals."
            )
    if settings.max_time is not None:
        seconds = check_positive("max_time", settings.max_time)
    if settings.target is not None and not (is_number(settings.target) and math.isfinite(settings.target)):
        raise ValueError(f"target must be a finite score or None; got {settings.target!r}.")
    given = min(evals, steps, seconds) < math.inf
    if not given and counts_steps:
        steps = DEFAULT_STEPS
    elif not given:
        evals = 50 * (dim + 1) if named else 100 * (dim + 3) ** 2
    return Limits(
        evals, steps, seconds, -math.inf if settings.target is None else sign * settings.target, given
    )


class Clock:
    """Seconds for which a run has been live.

    ``elapsed`` moves only on `tick`, so that a step of the run sees one time, which a checkpoint can keep.
    """

    def __init__(self) -> None:
        self.elapsed = 0.0
        self.last: float | None = None

    def tick(self) -> None:
        """Catch up with the time, and start if paused."""
        now = time.monotonic()
        if self.last is not None:
            self.elapsed += now - self.last
        self.last = now

    def pause(self) -> None:
        self.tick()
        self.last = None

    def __getstate__(self) -> dict[str, Any]:
        return {"elapsed": self.elapsed, "last": None}
