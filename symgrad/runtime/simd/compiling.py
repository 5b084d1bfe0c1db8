"""Numba's code generator turns staged functions into machine code, which is kept on disk beside this file.

Numba's type inference is not needed, since a staged function writes its own instructions. It would take longer to
start than a small network takes to compile.
"""

import hashlib
import marshal
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.externals import c_math_functions

from symgrad.runtime.sealed import read_sealed, write_sealed
from symgrad.runtime.simd.staging import DOUBLE, stage

RULE = b"\n# " + b"=" * 118  # before and after the fixed part of a generated file


def own_source() -> bytes:
    try:
        return Path(__file__).read_bytes()
    except (NameError, OSError):
        return b""


def code_folder() -> Path:
    return Path(numba.config.CACHE_DIR or Path(__file__).parent / "__pycache__").absolute()  # type: ignore[attr-defined]


# `symgrad.compile` gives these. The source is read now, since the file may later be dropped or hold another model.
SOURCE: bytes = globals().get("SOURCE") or own_source()
CODE_FOLDER: Path | None = globals().get("CODE_FOLDER", code_folder() if SOURCE else None)


class Library(JITCodeLibrary):
    """Staged code is in vectors already, so one light round of LLVM's passes is all that helps it."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=1, loop_vectorize=False, slp_vectorize=False)
        passes.run(self._final_module, builder)


class Generator(JITCPUCodegen):
    _library_class = Library


@cache
def generator() -> Any:
    c_math_functions.install(None)
    return Generator("staged")


@cache
def vector_registers() -> tuple[int, int]:
    """The bits in a vector register, and how many there are. LLVM is asked, by compiling one addition."""
    triple, cpu, features = generator().magic_tuple()
    if not triple.startswith("x86"):
        return 128, 32
    if numba.config.CPU_NAME and numba.config.CPU_FEATURES is None:  # type: ignore[attr-defined]
        features = ""  # Numba gives a named processor the host's features, but the name is what was asked for
    probe = "define <16 x float> @f(<16 x float> %a) { %b = fadd <16 x float> %a, %a ret <16 x float> %b }"
    machine = binding.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features)
    assembly = machine.emit_assembly(binding.parse_assembly(probe))
    return (512, 32) if "zmm" in assembly else (256, 16) if "ymm" in assembly else (128, 16)


@cache
def source_sections() -> list[bytes]:
    return SOURCE.split(RULE)


@cache
def digest_of(shared: bool) -> bytes:
    """Of all that a model's own code rests on, or all that shared code does. It reads Python's and NumPy's objects."""
    config: Any = numba.config
    processor = generator().magic_tuple(), config.CPU_NAME, config.CPU_FEATURES
    versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__, binding.llvm_version_info
    serving = "" if shared else globals().get("SERVING", "")  # a network's file may hold several
    text = source_sections()[1] if shared else SOURCE
    return hashlib.sha256(repr((processor, versions, object.__basicsize__, serving)).encode() + text).digest()


def cache_file(name: str, shared: bool) -> Path | None:
    if CODE_FOLDER is None or len(source_sections()) != 3:
        return None
    key = hashlib.sha256(digest_of(shared) + name.encode()).hexdigest()[:24]
    return CODE_FOLDER / (f"symgrad_{key}.code" if shared else f"{Path(__file__).stem}.{key}.code")


LOADED: dict[str, Any] = {}


def load(name: str, shared: bool) -> bool:
    """Take a library from the disk, after the shared ones that it calls."""
    if name not in LOADED and (path := cache_file(name, shared)) and (stored := read_sealed(path)):
        needs, state = marshal.loads(stored)
        if all(load(need, True) for need in needs):
            LOADED[name] = generator().unserialize_library(state)
    return name in LOADED


def library(name: str, bits: int, build: Callable[[], None], shared: bool) -> Any:
    """What `build` adds to `stage.module`, compiled. A `shared` library is the same for every model."""
    with global_compiler_lock:
        if load(name, shared):
            return LOADED[name]
        made, outer = generator().create_library(name), dict(vars(stage))
        register, stage.registers = vector_registers()
        stage.bits, stage.lanes, stage.real = bits, register // bits, DOUBLE if bits == 64 else ir.FloatType()
        stage.x86 = generator().magic_tuple()[0].startswith("x86")
        stage.module, stage.needs, stage.compact = made.create_ir_module(name), [], False
        try:
            build()
            made.enable_object_caching()
            made.add_ir_module(stage.module)
            made.finalize()
            if path := cache_file(name, shared):
                write_sealed(path, marshal.dumps((stage.needs, made.serialize_using_object_code())))
        finally:
            vars(stage).update(outer)
        LOADED[name] = made
        return made
