"""Where trials run: on this machine's threads, which the compiled loop lets run side by side."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from symgrad.tuning.candidates import Candidate
from symgrad.tuning.scoring import Fold, Scorer

STEADY_TRIALS = 4  # under way at once when `jobs` is not given, on any machine


class Workers(Protocol):
    in_order: bool  # results are taken in the order of their submission, so that timing cannot change the search

    def room(self) -> int:
        """How many trials to have under way."""

    def submit(self, candidate: Candidate, folds: Sequence[Fold], until: int | None) -> Future[list[Fold]]:
        """Start `Scorer.advance`."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, scorer: Scorer, jobs: int | None, cores: int) -> None:
        self.scorer, self.in_order = scorer, jobs is None
        size = min(jobs or STEADY_TRIALS, cores)
        self.trials, self.cores_each = size if jobs else STEADY_TRIALS, cores // size
        self.pool, self.closed = ThreadPoolExecutor(size, "symgrad-trial"), threading.Event()

    def room(self) -> int:
        return self.trials

    def submit(self, candidate: Candidate, folds: Sequence[Fold], until: int | None) -> Future[list[Fold]]:
        return self.pool.submit(self.scorer.advance, candidate, folds, until, self.cores_each, self.closed.is_set)

    def close(self) -> None:
        self.closed.set()
        self.pool.shutdown(wait=False, cancel_futures=True)
