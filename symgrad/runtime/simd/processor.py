"""What depends on the machine: its cores, denormals, and waiting for another thread."""

import os
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.control import Variable, repeat, when
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT32, Value, call, stage


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def wait_for(counter: Pointer, goal: Value, patient: bool = False) -> Value:
    """Wait until a counter reaches the goal, and give it.

    After a few microseconds the core is offered to others, who may be the ones awaited. A `patient` thread goes on
    to sleep, since LAPACK's own threads may need its core for long.
    """
    spins, seen, windows = Variable(0), Variable(0), sys.platform == "win32"

    def behind() -> Value:
        seen.value = Value(stage.builder.load_atomic(counter.ir, "acquire", 8))
        return seen.value < goal

    for _ in repeat(behind):
        spins.value += 1
        if stage.x86:
            call("llvm.x86.sse2.pause", ir.VoidType())
        for _ in when(spins.value > 500):
            call("SwitchToThread" if windows else "sched_yield", INT32)
        for _ in when(patient and spins.value > 2000):
            call("Sleep" if windows else "usleep", INT32, INT32(1 if windows else 50))
    return seen.value
