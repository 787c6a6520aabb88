"""Many runs on one core, at little more than the cost of one.

A step of a reference task costs about the same for 2 episodes as for 200. So each run has a thread, and
their batches are played together. A run's result is the one that it would have had alone.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from pgpeopt.baselines.stochastic import ActionNoise
from pgpeopt.evaluation.objective import Job, Outcome
from pgpeopt.rl import Rollout

#: Seconds for which a run waits at its start, so that the others are submitted before it plays alone.
GATHERING = 1.0


class Lockstep(Rollout):
    """A rollout on raw observations and full episodes. It is also the ``executor`` for `pgpeopt.compare`."""

    def __init__(self, env: Any, policy: Any) -> None:
        super().__init__(env, policy, normalize=False, shorten=False)
        self.lock, self.n_runs = threading.Lock(), 0
        self.waiting: list[tuple[Job, Any, Future]] = []

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        def run() -> None:
            time.sleep(GATHERING)
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)
            with self.lock:
                self.n_runs -= 1
                self._play_if_all_wait()

        future: Future = Future()
        future.set_running_or_notify_cancel()
        with self.lock:
            self.n_runs += 1
        threading.Thread(target=run, daemon=True).start()
        return future

    def evaluate(self, job: Job) -> Iterator[Outcome]:
        return self.explore(job, None)

    def explore(self, job: Job, perturb: Any) -> Iterator[Outcome]:
        future: Future = Future()
        with self.lock:
            self.waiting.append((job, perturb, future))
            self._play_if_all_wait()
        return iter(future.result())

    def _play_if_all_wait(self) -> None:
        if len(self.waiting) < self.n_runs:
            return
        waiting, self.waiting = self.waiting, []
        for exploring in (False, True):
            if group := [entry for entry in waiting if (entry[1] is not None) == exploring]:
                jobs, noises, futures = zip(*group, strict=True)
                try:
                    outcomes = iter(self._play(jobs, noises))
                except Exception as error:
                    for future in futures:
                        future.set_exception(error)
                else:
                    for job, future in zip(jobs, futures, strict=True):
                        future.set_result(list(itertools.islice(outcomes, len(job.seeds))))

    def _play(self, jobs: tuple[Job, ...], noises: tuple[Any, ...]) -> list[Outcome]:
        seeds = [seed for job in jobs for seed in job.seeds]
        joint = Job(np.concatenate([job.candidates for job in jobs]), seeds, {}, exact=True)
        if noises[0] is None:
            return list(super().evaluate(joint))
        spreads = np.concatenate([noise.spreads for noise in noises])
        return list(super().explore(joint, ActionNoise(noises[0].heads, seeds, spreads)))
