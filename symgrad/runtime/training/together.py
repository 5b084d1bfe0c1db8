"""Whole fits side by side, which the compiled loop allows. They share nothing, so no core waits for another."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from symgrad.runtime.simd.processor import cores
from symgrad.runtime.training.threads import threads_for


def shared_out(threads: int | None, fits: int, batch: int, weights: int) -> tuple[int, int | None]:
    """How many of the fits run at once, and the `threads` of each."""
    most = threads or cores()
    workers = min(fits, most)
    return workers, threads if workers == 1 else min(most // workers, threads_for(batch, weights))


def side_by_side(tasks: Sequence[Callable[[], None]], workers: int, interrupt: Event) -> None:
    """Start the tasks in order. Ctrl-C or a failure sets `interrupt`, and is raised once all have ended."""
    if workers == 1:
        for task in tasks:
            task()
        return
    pool = ThreadPoolExecutor(workers, "symgrad-fit")
    try:
        futures = [pool.submit(task) for task in tasks]
        # On Windows, Ctrl-C cannot end a wait that has no timeout.
        while (state := wait(futures, 0.05, FIRST_EXCEPTION)).not_done:
            if any(future.exception() for future in state.done):
                interrupt.set()
                break
    except BaseException:
        interrupt.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    errors = [error for future in futures if not future.cancelled() and (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, KeyboardInterrupt))
