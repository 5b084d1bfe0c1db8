"""Threads, and how many of them to use. Results never depend on the number, so it can change at any moment."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from symgrad.runtime.simd.processor import THREAD_TIME_TICK, cores

WORTH_A_THREAD = 300_000  # rows × weights to predict: less is done before a thread could start


def threads_for(rows: int, weights: int) -> int:
    worthwhile = min(rows * weights // WORTH_A_THREAD, rows // 4)
    return min(worthwhile, cores()) if worthwhile > 1 else 1


class Threads:
    """Runs one task on several threads at once.

    Threads that wait for each other are slower than one if a core is taken away, by another process or by a
    container's quota. So threads that are not given their time halve in number, and try again after ever longer pauses.
    It lasts for one call only, which makes it safe with `fork`.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self.pool = ThreadPoolExecutor(most - 1) if most > 1 else None
        self.lost, self.pause, self.retry = 0.0, 0.05, 0.0
        self._resize(most)

    def __enter__(self) -> "Threads":
        return self

    def __exit__(self, *error: object) -> None:
        if self.pool:
            self.pool.shutdown()

    def run(self, task: Callable[[int], Any], call_off: Callable[[], None] = lambda: None) -> None:
        """Call `task` with each thread's number. If that fails, `call_off` must release those that have begun."""
        if self.pool is None or self.size == 1:
            task(0)
        else:
            self._together(self.pool, task, call_off)
        if self.size < self.most and time.perf_counter() > self.retry:
            self._resize(min(2 * self.size, self.most))
            self.retry = time.perf_counter() + self.pause

    def _resize(self, size: int) -> None:
        self.size, self.elapsed, self.given = size, 0.0, [0.0] * size

    def _together(self, pool: ThreadPoolExecutor, task: Callable[[int], Any], call_off: Callable[[], None]) -> None:
        def timed(thread: int) -> float:
            began = time.thread_time()
            task(thread)
            return time.thread_time() - began

        began = time.perf_counter()
        try:
            others = [pool.submit(timed, thread) for thread in range(1, self.size)]
            given = [timed(0), *(other.result() for other in others)]
        except BaseException:
            call_off()
            raise
        self.elapsed += time.perf_counter() - began
        self.given = [before + now for before, now in zip(self.given, given)]
        if self.elapsed >= 16 * THREAD_TIME_TICK:  # a coarse clock says nothing of a short time
            self._judge(self.elapsed, min(self.given) + THREAD_TIME_TICK)

    def _judge(self, elapsed: float, given: float) -> None:
        # A fifth of the time may go astray. Beyond that, losses add up until they are too many to be chance.
        self.lost = max(0.0, self.lost + 0.8 * elapsed - given)
        if self.lost > 0.008:
            self.size, self.lost = self.size // 2, 0.004
            self.pause = min(3 * self.pause, 3.0)
            self.retry = time.perf_counter() + self.pause
        elif not self.lost:
            self.pause = max(0.05, self.pause - elapsed)
        self._resize(self.size)
