"""Trials on a Dask cluster. The study stays with the client, so workers need neither a shared disk nor Optuna."""

import logging
import signal
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError
from distributed.utils import silence_logging_cmgr

from symgrad import __version__
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.scoring import Fold, Scorer

CONNECT_SECONDS = 10
_LOST = "lost the Dask scheduler"


class Rows(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, also to one that joins later.

    Scattered data would not do: Dask drops its spare copies, and it is lost with the last worker that holds it.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer


def _advance(version: str, rows: str, candidate: Candidate, folds: Sequence[Fold], until: int | None) -> list[Fold]:
    if version != __version__:
        raise ValueError(f"a worker has symgrad {__version__}, and this is {version}")
    plugin: Any = get_worker().plugins[rows]
    return plugin.scorer.advance(candidate, folds, until)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """The signal would otherwise end the process at once, and leave the rows on the cluster."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = []

    def unwind(number: int, frame: Any) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not cut the removal short
            raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:  # a caller that catches the exit must not outlive the signal
            signal.raise_signal(signal.SIGTERM)


class Cluster:
    """One trial for each thread of each worker. Dask runs again whatever a lost worker had in hand."""

    in_order = False

    def __init__(self, scorer: Scorer, address: str, jobs: int | None) -> None:
        self.name, self.jobs, self.idle = f"symgrad-{uuid.uuid4().hex}", jobs, False
        with ExitStack() as stack:
            stack.enter_context(_unwinding_on_sigterm())
            # Dask logs a traceback for each lost connection, which is raised as an error here anyway.
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
            try:
                self.client = stack.enter_context(
                    closing(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
                )
            except (OSError, ValueError) as error:
                raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
            stack.callback(self._remove_rows)
            try:
                self.client.register_plugin(Rows(scorer), self.name)
            except ImportError as error:
                raise ValueError(f"the scheduler and each worker need symgrad installed: {error}") from None
            self.cleanup = stack.pop_all()

    def room(self) -> int:
        with self._connected():
            threads = sum(self.client.nthreads().values())
        if not threads and not self.idle:
            print("The cluster has no worker; waiting for one.", file=sys.stderr)
        self.idle = not threads
        return max(1, min(threads, self.jobs or threads))

    def submit(self, candidate: Candidate, folds: Sequence[Fold], until: int | None) -> Future[list[Fold]]:
        outcome: Future[list[Fold]] = Future()

        def relay(task: Any) -> None:
            try:
                outcome.set_result(task.result())
            except KilledWorker:
                outcome.set_exception(MemoryError("each worker that ran it died"))
            except BaseException as error:
                # The scheduler can also go while a finished trial's result is on its way.
                lost = task.cancelled() or isinstance(error, CommClosedError | ConnectionError)
                outcome.set_exception(ConnectionError(_LOST) if lost else error)

        with self._connected():
            task = self.client.submit(_advance, __version__, self.name, candidate, tuple(folds), until, pure=False)
        task.add_done_callback(relay)
        return outcome

    def close(self) -> None:
        self.cleanup.close()

    def _remove_rows(self) -> None:
        # There are none to remove if they never arrived, or if the scheduler has gone.
        with suppress(ConnectionError, ValueError, KeyError), self._connected():
            self.client.unregister_worker_plugin(self.name)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self.client.status != "running":
            raise ConnectionError(_LOST)
        try:
            yield
        except OSError:
            raise ConnectionError(_LOST) from None
