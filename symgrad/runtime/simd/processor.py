"""All that depends on the platform: its cores, its clocks, denormals, and waiting for another thread."""

import ctypes
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir

from symgrad.runtime.limits import MOST_THREADS, THREAD_LIMIT, threads_allowed
from symgrad.runtime.simd.control import Variable, repeat, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT32, INT64, Value, call, stage, where

WINDOWS, MACOS = sys.platform == "win32", sys.platform == "darwin"
THREAD_TIME_TICK = 1 / 64 if WINDOWS else 0.0  # seconds; Windows claims a resolution of 100 ns
SPINS_A_LOOK = 32  # at the clock
YIELD_AFTER, SLEEP_AFTER = 10e-6, 500e-6  # seconds of waiting


def cores() -> int:
    """How many threads may work at once. Everything that starts threads asks this."""
    return min(usable_cores(), THREAD_LIMIT.get() or min(threads_allowed(), fast_cores()))


def usable_cores() -> int:
    mask = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(mask, cores_in_quota())


@cache
def cores_in_quota(root: str = "/") -> int:
    """The whole cores in the tightest quota of this process's cgroup and those above it, in version 1 or 2."""
    quotas: list[float] = [MOST_THREADS]
    with suppress(OSError, ValueError):
        for line in Path(root, "proc/self/cgroup").read_bytes().splitlines():
            _, controllers, group = os.fsdecode(line).split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
                # A container may see its own group at the top, under none of the names in its path.
                top, own = Path(root, "sys/fs/cgroup", "cpu" if controllers else ""), Path(group.lstrip("/"))
                quotas += [quota_in([top / folder / name for name in names]) for folder in (own, *own.parents)]
    return max(1, int(min(quotas)))


def quota_in(files: list[Path]) -> float:
    with suppress(OSError, ValueError):  # no quota is written as "max", or as -1
        quota, period = (int(word) for file in files for word in file.read_bytes().split())
        if quota > 0 and period > 0:
            return quota / period
    return math.inf


@cache
def fast_cores() -> int:
    """Apple's chips have slow cores too, and threads with equal shares would all wait for those."""
    count = ctypes.c_int(0)
    if MACOS:
        size = ctypes.c_size_t(ctypes.sizeof(count))
        ask = ctypes.CDLL(None).sysctlbyname
        ask(b"hw.perflevel0.logicalcpu", ctypes.pointer(count), ctypes.pointer(size), None, ctypes.c_size_t(0))
    return count.value or MOST_THREADS


def installed_memory() -> int:
    """In bytes. Windows does not say, but refuses at once what it cannot give."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**44


def exchange_mode(change: Callable[[Value], Value]) -> Any:
    """Change x86's floating-point mode, and give the old one. Other processors handle denormals at full speed."""
    for _ in when(stage.x86):
        mode = Variable(0)
        address = Pointer(mode.slot, ir.IntType(8)).ir
        call("llvm.x86.sse.stmxcsr", ir.VoidType(), address)
        old = mode.value
        mode.value = change(old)
        call("llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
        return old
    return 0


def clock_seconds() -> Value:
    """The time on a clock that never goes back."""
    with stage.builder.goto_entry_block():
        pair = Pointer(stage.builder.alloca(INT64, 2), INT64)
    if WINDOWS:
        call("QueryPerformanceCounter", INT32, pair.ir)
        call("QueryPerformanceFrequency", INT32, (pair + 1).ir)
        return pair[0] / pair[1]
    call("clock_gettime", INT32, INT32(6 if MACOS else 1), pair.ir)  # CLOCK_MONOTONIC
    return pair[0] + pair[1] * 1e-9


def pause_spin() -> None:
    if stage.x86:
        call("llvm.x86.sse2.pause", ir.VoidType())
    elif stage.module.triple.startswith(("aarch64", "arm64")):
        call("llvm.aarch64.hint", ir.VoidType(), INT32(1))  # the instruction `yield`


def wait_for(counter: Pointer, goal: Value, patient: bool = False) -> Value:
    """Wait until a counter reaches the goal, and give it.

    After a few microseconds the core is offered to others, who may be the ones awaited. A `patient` thread goes on
    to sleep, since LAPACK's own threads may need its core for long. On macOS an offer would lower the thread's
    priority, so every thread spins until it sleeps.
    """
    spins, seen, began, waited = Variable(0), Variable(0), Variable(0.0), Variable(0.0)

    def behind() -> Value:
        seen.value = Value(stage.builder.load_atomic(counter.ir, "acquire", 8))
        return seen.value < goal

    for _ in repeat(behind):
        spins.value += 1
        pause_spin()
        for _ in when(spins.value % SPINS_A_LOOK == 0):
            now = clock_seconds()
            began.value = where(spins.value == SPINS_A_LOOK, now, began.value)
            waited.value = now - began.value
        for _ in when(not MACOS and waited.value > YIELD_AFTER):
            call("SwitchToThread" if WINDOWS else "sched_yield", INT32)
        for _ in when((patient or MACOS) and waited.value > SLEEP_AFTER):
            call("Sleep" if WINDOWS else "usleep", INT32, INT32(1 if WINDOWS else 50))
    return seen.value
