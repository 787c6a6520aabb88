"""The progress bar."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

from pgpeopt.run.run import Run
from pgpeopt.run.stopping import shares

#: Shorter runs show no bar unless it is asked for.
DELAY_SECONDS = 2.0
#: The bar is drawn again at most this often.
INTERVAL_SECONDS = 0.1
LAYOUT = "{percentage:3.0f}%|{bar}| {elapsed}, {desc}"


def in_notebook() -> bool:
    """Whether the code runs in a Jupyter kernel. Importing IPython to find out would be slow."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    """Shows the work done, the time left and the best score.

    The bar measures the nearest of the limits. It is plain text in a notebook too, where a widget would
    need a package of its own and would not be saved with the output.
    """

    def __init__(self, run: Run, verbose: Any) -> None:
        self.run = run
        self.bar: Any = None
        notebook = in_notebook()
        # A notebook paints standard error red.
        stream = sys.stdout if notebook else sys.stderr
        if stream is None or not (notebook or stream.isatty() if verbose == "auto" else verbose):
            return
        from tqdm import tqdm

        self.began = self.next_drawing = time.monotonic()
        self.ahead = False
        self.first_shares = self._shares(0)
        self.bar = tqdm(
            desc=self._text(0, "time left unknown"),
            total=1.0,
            initial=max(self.first_shares),
            file=stream,
            bar_format=LAYOUT,
            delay=DELAY_SECONDS if verbose == "auto" else 0,
            mininterval=0,
            miniters=0,
            dynamic_ncols=not notebook,
        )

    def update(self, unrecorded: int = 0) -> None:
        """``unrecorded`` evaluations have finished that are not in the history yet."""
        if self.bar is None or (now := time.monotonic()) < self.next_drawing:
            return
        if unrecorded and not self.ahead:
            # The score is not recorded yet, and the next one may take hours: leave room to show it.
            self.ahead = True
        else:
            self.ahead, self.next_drawing = False, now + INTERVAL_SECONDS
        pairs = zip(self._shares(unrecorded), self.first_shares, strict=True)
        waits = [
            (now - self.began) * (1 - share) / (share - first) for share, first in pairs if share > first
        ]
        status = "time left unknown"
        if waits:
            # Without a budget the run ends on convergence, and a target ends it early too.
            exact = self.run.limits.given and self.run.limits.target == -math.inf
            status = f"{'' if exact else 'at most '}{self.bar.format_interval(round(min(waits)))} left"
        self._draw(unrecorded, status, max(self._shares(unrecorded)))

    def close(self) -> None:
        if self.bar is not None:
            reason = self.run.stop_reason or "interrupted"
            cut_short = reason in ("interrupted", "callback")
            self._draw(0, f"stopped: {reason}", max(self._shares(0)) if cut_short else 1.0)
            self.bar.close()

    def _draw(self, unrecorded: int, status: str, share: float) -> None:
        self.bar.set_description_str(self._text(unrecorded, status), refresh=False)
        # Set rather than added to, as a sum of shares can pass 1 by rounding.
        self.bar.n = share
        self.bar.update(0)

    def _shares(self, unrecorded: int) -> list[float]:
        return [min(share, 1.0) for share in shares(self.run, unrecorded).values()]

    def _text(self, unrecorded: int, status: str) -> str:
        history, referee = self.run.history, self.run.referee
        work = f"{history.steps:,} steps" if history.steps else f"{history.count + unrecorded:,} evals"
        # Under noise the best single score is luck, so the mean of the latest ones is shown.
        label, loss = ("recent", referee.recent_loss) if referee.noisy else ("best", referee.best_loss)
        score = f", {label}={self.run.sign * loss:.6g}" if math.isfinite(loss) else ""
        return f"{status}, {work}{score}"
