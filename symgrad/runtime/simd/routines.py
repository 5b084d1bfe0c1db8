"""Staged code as functions of its own, so that it is compiled once however often it is used."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import partial, wraps
from typing import Any

import numpy as np
from llvmlite import ir

from symgrad.runtime.simd.compiling import library
from symgrad.runtime.simd.pointers import Pointer
from symgrad.runtime.simd.staging import INT64, Value, alike, convert, real, stage


def substituted(argument: Any, change: Callable[[Any], Any]) -> Any:
    """The argument, with each value in it that is known only when the code runs changed."""
    if isinstance(argument, Value | Pointer):
        return change(argument)
    if isinstance(argument, tuple):
        return tuple(substituted(part, change) for part in argument)
    if is_dataclass(argument) and not isinstance(argument, type):
        return replace(argument, **{f.name: substituted(getattr(argument, f.name), change) for f in fields(argument)})
    return argument


def define(name: str, kind: Any, body: Callable[[Iterator[Any]], Any]) -> Any:
    """Add a function to the module. `body` takes its arguments, and gives its result."""
    function, outer = ir.Function(stage.module, kind, name), dict(vars(stage))
    function.attributes.add("noinline")
    function.attributes.add("nounwind")
    stage.enter(ir.IRBuilder(function.append_basic_block("entry")))
    try:
        result = body(iter(function.args))
        stage.builder.ret(convert(0 if result is None else result, kind.return_type).ir)
    finally:
        vars(stage).update(outer)
    return function


def routine(body: Callable[..., Any], shared: bool = False, pure: bool = False) -> Callable[..., Any]:
    """Compile `body` once for each choice of its keyword arguments, and of what is fixed inside its arrays.

    It gives a whole number, or if `pure` a vector, which rests on its arguments alone.
    """

    @wraps(body)
    def invoke(*arguments: Any, **fixed: Any) -> Value:
        given = tuple(alike(x)[0] if isinstance(x, int | float) else x for x in arguments)
        values: list[Any] = []

        def noted(x: Any) -> str:
            values.append(x.ir)
            return str(getattr(x, "kind", "")) + str(x.ir.type)

        pattern = repr((substituted(given, noted), fixed, stage.bits))
        name = f"{body.__name__}_{hashlib.sha256(pattern.encode()).hexdigest()[:12]}"

        def build(passed: Iterator[Any]) -> Any:
            def inside(x: Any) -> Any:
                return Pointer(next(passed), x.kind) if isinstance(x, Pointer) else Value(next(passed))

            return body(*substituted(given, inside), **fixed)

        if name not in stage.module.globals:
            kind = ir.FunctionType(values[0].type if pure else INT64, [value.type for value in values])
            if shared:
                library(name, stage.bits, partial(define, name, kind, build), shared=True)
                stage.needs.append(name)
                declared = ir.Function(stage.module, kind, name)
                for attribute in ("nounwind", "readnone")[: 1 + pure]:
                    declared.attributes.add(attribute)
            else:
                define(name, kind, build).linkage = "internal"
        return Value(stage.builder.call(stage.module.globals[name], values))

    return invoke


def common(body: Callable[..., Any]) -> Callable[..., Any]:
    """A routine that is the same for every model, and so is compiled once for them all."""
    return routine(body, shared=True)


def elementary(body: Callable[..., Value]) -> Callable[..., Value]:
    """A function of vectors. It is written out where it is used, unless the code is to be compact."""
    called = routine(body, shared=True, pure=True)
    return wraps(body)(lambda *arguments: (called if stage.compact else body)(*map(real, arguments)))


def compiled(dtype: Any, name: str, bodies: dict[str, Callable[..., Any]], count: int, shared: bool = False) -> Any:
    """The address of each of some functions, which take `count` whole numbers and give one."""
    bits = 8 * np.dtype(dtype).itemsize

    def build() -> None:
        for key, body in bodies.items():
            define(f"{name}_{key}_{bits}", whole_function(count), lambda passed: body(*map(Value, passed)))  # noqa: B023

    made = library(f"{name}_{bits}", bits, build, shared)
    return {key: made.get_pointer_to_function(f"{name}_{key}_{bits}") for key in bodies}


def address(dtype: Any, body: Callable[..., Any], count: int, shared: bool = False, **fixed: Any) -> int:
    name = "_".join([body.__name__, *map(str, fixed.values())])
    return compiled(dtype, name, {"entry": partial(body, **fixed)}, count, shared)["entry"]


def whole_function(count: int) -> Any:
    return ir.FunctionType(INT64, [INT64] * count)


def call_at(function: Value, *arguments: Any) -> Value:
    """Call one of those functions, by its address."""
    pointer = stage.builder.inttoptr(function.ir, whole_function(len(arguments)).as_pointer())
    return Value(stage.builder.call(pointer, [convert(x, INT64).ir for x in arguments]))
