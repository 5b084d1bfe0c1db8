"""The limits on threads that a user or another library has set."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from numbers import Integral
from typing import Any

MOST_THREADS = 256
# `symgrad.compile` gives each module the package's own, so that one limit holds for them all.
THREAD_LIMIT: ContextVar[int | None] = globals().get("THREAD_LIMIT") or ContextVar("threads", default=None)


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Within this block, calls from this thread use at most so many threads. None changes nothing."""
    whole = isinstance(threads, Integral) and not isinstance(threads, bool)
    if threads is not None and not (whole and 1 <= threads <= MOST_THREADS):
        raise ValueError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")
    token = THREAD_LIMIT.set(THREAD_LIMIT.get() if threads is None else int(threads))
    try:
        yield
    finally:
        THREAD_LIMIT.reset(token)


def threads_allowed() -> int:
    """By the environment's variables and by joblib."""
    # OpenMP's may be a list, with a number for each depth of nesting.
    texts = (os.environ.get(name, "").partition(",")[0].strip() for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    numbers = [int(text) for text in texts if text.isdecimal() and int(text)]
    active = getattr(sys.modules.get("joblib.parallel"), "get_active_backend", None)
    # joblib gives its usual worker processes their share in those variables. Its other workers are not told theirs.
    if active and active()[0].nesting_level and not (numbers and threading.current_thread() is threading.main_thread()):
        return 1
    return min([*numbers, MOST_THREADS])


@lru_cache(maxsize=1)
def blas_libraries(modules: int) -> list[Any]:
    """The search is slow, so it is repeated only when the number of imported modules has changed."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # a generated file can do without it
        return []
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def limit_blas(threads: int) -> Iterator[None]:
    """A block in which NumPy's and SciPy's own threads are no more than these. It holds for the whole process."""
    found = blas_libraries(len(sys.modules)) if threads < (os.cpu_count() or 1) else []
    over = [(each, count) for each in found if (count := each.get_num_threads()) > threads]
    try:
        for each, _ in over:
            each.set_num_threads(threads)
        yield
    finally:
        for each, count in over:
            # That count may have been the limit of another thread's block, which has since ended.
            each.set_num_threads(max(count, each.get_num_threads()))
