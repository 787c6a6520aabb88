"""The progress bar."""

from __future__ import annotations

import math
import sys
from typing import Any

from pgpeopt.run.run import Run

#: Shorter runs show no bar unless it is asked for.
DELAY_SECONDS = 2.0


class Progress:
    """Shows the work done, the time left and the best score on standard error."""

    def __init__(self, run: Run, verbose: Any) -> None:
        self.run = run
        self.bar: Any = None
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if watched if verbose == "auto" else verbose:
            from tqdm.auto import tqdm

            limits = run.limits
            self.in_steps = limits.steps < math.inf
            total = limits.steps if self.in_steps else limits.evals
            self.bar = tqdm(
                total=total if total < math.inf else None,
                initial=self._done(),
                unit="step" if self.in_steps else "eval",
                delay=DELAY_SECONDS if verbose == "auto" else 0,
                miniters=1,
            )

    def _done(self) -> int:
        return self.run.history.steps if self.in_steps else self.run.history.count

    def update(self, unrecorded: int = 0) -> None:
        """``unrecorded`` evaluations have finished that are not in the history yet."""
        if self.bar is None:
            return
        referee = self.run.referee
        loss = referee.recent_loss if referee.noisy else referee.best_loss
        if math.isfinite(loss):
            label = "score" if referee.noisy else "best"
            self.bar.set_postfix_str(f"{label}={self.run.sign * loss:.6g}", refresh=False)
        self.bar.update(self._done() + unrecorded * (not self.in_steps) - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.update()
            self.bar.close()
