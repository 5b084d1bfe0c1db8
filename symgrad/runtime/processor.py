"""What depends on the processor: the size of its registers, denormals, and waiting for another thread."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir

from symgrad.runtime.control import Variable, when
from symgrad.runtime.pointers import Pointer
from symgrad.runtime.staging import DOUBLE, INT32, Value, call, stage


@cache
def vector_registers(triple: str, cpu: str, features: str) -> tuple[int, int]:
    """The bits in a vector register, and how many there are. LLVM is asked, by compiling one addition."""
    if not triple.startswith("x86"):
        return 128, 32
    if numba.config.CPU_NAME and numba.config.CPU_FEATURES is None:  # type: ignore[attr-defined]
        features = ""  # Numba gives a named processor the host's features, but the name is what was asked for
    probe = "define <16 x float> @f(<16 x float> %a) { %b = fadd <16 x float> %a, %a ret <16 x float> %b }"
    machine = binding.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features)
    assembly = machine.emit_assembly(binding.parse_assembly(probe))
    return (512, 32) if "zmm" in assembly else (256, 16) if "ymm" in assembly else (128, 16)


def aim(context: Any, dtype: Any) -> None:
    """Set the stage for the processor that Numba compiles for."""
    triple, cpu, features = context.codegen().magic_tuple()
    stage.bits = 8 * np.dtype(dtype).itemsize
    stage.real = DOUBLE if stage.bits == 64 else ir.FloatType()
    stage.x86 = triple.startswith("x86")
    bits, stage.registers = vector_registers(triple, cpu, features)
    stage.lanes = bits // stage.bits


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


def relax(spins: Value) -> None:
    """One turn of waiting. After a few microseconds the core is offered to others, who may be the ones awaited."""
    if stage.x86:
        call("llvm.x86.sse2.pause", ir.VoidType())
    for _ in when(spins > 500):
        call("SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)
