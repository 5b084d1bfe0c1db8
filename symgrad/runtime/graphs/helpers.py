"""Threads that help with a call, if they come in time."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

LINGER = 2.0  # seconds; a new thread often starts on the caller's own core, and a waiting one does not


class Helpers:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]]] = SimpleQueue()
        self.threads: list[threading.Thread] = []
        self.process = os.getpid()

    def offer(self, function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> None:
        if self.process != os.getpid():  # a fork leaves the threads behind
            self.__init__()  # type: ignore[misc]
        self.threads = [thread for thread in self.threads if thread.is_alive()]
        with suppress(RuntimeError):  # no thread can be started, so the caller does all the work
            while len(self.threads) < len(calls):
                self.threads.append(threading.Thread(target=self._serve, daemon=True))
                self.threads[-1].start()
            for arguments in calls:
                self.jobs.put((function, arguments))

    def _serve(self) -> None:
        with suppress(Empty):
            while True:
                function, arguments = self.jobs.get(timeout=LINGER)
                function(*arguments)
                del arguments
