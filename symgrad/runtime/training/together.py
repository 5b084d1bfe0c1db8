"""Whole fits side by side, which the compiled loop allows. They share nothing, so no core waits for another."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from symgrad.runtime.limits import limit_threads
from symgrad.runtime.simd.processor import cores


def shared_out(threads: int | None, fits: int) -> tuple[int, int | None]:
    """How many of the fits run at once, and the `threads` of each. Side by side, each chooses within its share."""
    workers = min(fits, threads or cores()) if fits > 1 else 1
    return workers, threads if workers == 1 else None


def side_by_side(tasks: Sequence[Callable[[], None]], workers: int, interrupt: Event, threads: int | None) -> None:
    """Start the tasks in order. Ctrl-C or a failure sets `interrupt`, and is raised once all have ended."""
    if workers == 1:
        for task in tasks:
            task()
        return
    within_share = limit_threads(max(1, (threads or cores()) // workers))
    # The pool does not wait for a thread that Ctrl-C met as it started, so none works until all have started.
    started = Event()
    pool = ThreadPoolExecutor(workers, "symgrad-fit", started.wait)
    try:
        futures = [pool.submit(within_share(task)) for task in tasks]
        started.set()
        # On Windows, Ctrl-C cannot end a wait that has no timeout.
        while (state := wait(futures, 0.05, FIRST_EXCEPTION)).not_done:
            if any(future.exception() for future in state.done):
                interrupt.set()
                break
    except BaseException:
        interrupt.set()
        raise
    finally:
        started.set()
        pool.shutdown(cancel_futures=True)
    errors = [error for future in futures if not future.cancelled() and (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, KeyboardInterrupt))
