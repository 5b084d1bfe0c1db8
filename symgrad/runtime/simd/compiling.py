"""Numba's code generator turns staged functions into machine code, which is kept on disk beside this file.

Numba's type inference is not needed, since a staged function writes its own instructions. It would take longer to
start than a small network takes to compile.
"""

import hashlib
import marshal
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.externals import c_math_functions

from symgrad.runtime.simd.staging import DOUBLE, stage

RULE = "\n# " + "=" * 118 + "\n"  # before and after the fixed part of a generated file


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
def digests() -> tuple[bytes, bytes] | None:
    """Of all that a model's own code rests on, and of all that shared code does. None if there is no file to tell."""
    try:
        text = Path(__file__).read_text(encoding="utf-8")
        _, fixed, _ = text.split(RULE)
    except (NameError, OSError, ValueError):
        return None
    target = repr((generator().magic_tuple(), numba.config.CPU_FEATURES, numba.__version__, binding.llvm_version_info))  # type: ignore[attr-defined]
    text += globals().get("SERVING", "")  # a network's file may hold several
    return hashlib.sha256((target + text).encode()).digest(), hashlib.sha256((target + fixed).encode()).digest()


def cache_file(name: str, shared: bool) -> Path | None:
    if (both := digests()) is None:
        return None
    folder = Path(numba.config.CACHE_DIR or Path(__file__).parent / "__pycache__")  # type: ignore[attr-defined]
    return folder / f"{name}.{hashlib.sha256(both[shared]).hexdigest()[:24]}.code"


LOADED: dict[str, Any] = {}


def load(name: str, shared: bool) -> bool:
    """Take a library from the disk, after the shared ones that it calls. A damaged file counts as missing."""
    if name not in LOADED and (path := cache_file(name, shared)):
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                needs, state = marshal.loads(stored[32:])
                if all(load(need, True) for need in needs):
                    LOADED[name] = generator().unserialize_library(state)
    return name in LOADED


def keep(path: Path, needs: list[str], library: Any) -> None:
    content = marshal.dumps((needs, library.serialize_using_object_code()))
    draft = path.with_name(f"{os.urandom(6).hex()}.draft")
    with suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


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
                keep(path, stage.needs, made)
        finally:
            vars(stage).update(outer)
        LOADED[name] = made
        return made
