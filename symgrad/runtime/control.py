"""Branches, loops and functions in the code that is being built."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

from llvmlite import ir

from symgrad.runtime.pointers import Pointer
from symgrad.runtime.staging import INT64, Value, alike, convert, stage


class Variable:
    """A value that loops and branches can change."""

    def __init__(self, first: Any) -> None:
        (first,) = alike(first)
        with stage.builder.goto_entry_block():
            self.slot = stage.builder.alloca(first.ir.type)
        self.value = first

    @property
    def value(self) -> Any:
        return Value(stage.builder.load(self.slot))

    @value.setter
    def value(self, new: Any) -> None:
        stage.builder.store(convert(new, self.slot.allocated_type).ir, self.slot)


def when(condition: Any) -> Iterator[None]:
    """`for _ in when(condition):` is an `if` in the compiled code, or no code if the condition is known to fail."""
    if isinstance(condition, Value):
        with stage.builder.if_then(condition.ir):
            yield
    elif condition:
        yield


def cases(value: Value, choices: Sequence[int]) -> Iterator[int]:
    """A branch for each choice, of which the value is one."""
    build = stage.builder
    blocks, after = [build.append_basic_block("case") for _ in choices], build.append_basic_block("after")
    switch = build.switch(value.ir, blocks[-1])
    for choice, block in zip(choices, blocks):
        switch.add_case(choice, block)
        build.position_at_end(block)
        yield choice
        build.branch(after)
    build.position_at_end(after)


def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop in the compiled code. LLVM leaves it as written: unrolling would only slow compilation."""
    build = stage.builder
    test, body, after = (build.append_basic_block(name) for name in ("test", "body", "after"))
    build.branch(test)
    build.position_at_end(test)
    build.cbranch(condition().ir, body, after)
    build.position_at_end(body)
    yield
    hints = [build.module.add_metadata([f"llvm.loop.{hint}"]) for hint in ("unroll.disable", "disable_nonforced")]
    identity = ir.MDValue(build.module, hints, name=str(len(build.module.metadata)))
    identity.operands = (identity, *identity.operands)
    build.branch(test).set_metadata("llvm.loop", identity)
    build.position_at_end(after)


def steps(start: Any, stop: Any, step: Any = 1) -> Iterator[Any]:
    """`range`, as a loop in the compiled code."""
    if all(isinstance(number, int) for number in (start, stop, step)) and stop - start <= step:
        yield from range(start, stop, step)
        return
    counter = Variable(start)
    for _ in repeat(lambda: counter.value < stop):
        index = counter.value
        yield index
        counter.value = Value(stage.builder.add(index.ir, convert(step, INT64).ir, flags=("nsw",)))


@contextmanager
def building(builder: Any) -> Iterator[None]:
    outer = dict(vars(stage))
    stage.builder, stage.inner, stage.action = builder, None, None
    stage.few_rows, stage.crowded, stage.variants = False, False, lambda: [None]
    try:
        yield
    finally:
        vars(stage).update(outer)


def routine(body: Callable[..., None]) -> Callable[..., None]:
    """Compile `body` as a function of its own, once for each choice of its keyword arguments."""

    @wraps(body)
    def invoke(*arguments: Any, **fixed: Any) -> None:
        given = [x if isinstance(x, Pointer) else alike(x)[0] for x in arguments]
        module, name = stage.builder.module, "_".join([body.__name__, *map(str, fixed.values())])
        if name not in module.globals:
            function = ir.Function(module, ir.FunctionType(ir.VoidType(), [x.ir.type for x in given]), name)
            function.linkage = "internal"
            function.attributes.add("noinline")
            with building(ir.IRBuilder(function.append_basic_block("entry"))):
                pairs = zip(function.args, given)
                body(*(Pointer(a, x.kind) if isinstance(x, Pointer) else Value(a) for a, x in pairs), **fixed)
                stage.builder.ret_void()
        stage.builder.call(module.globals[name], [x.ir for x in given])

    return invoke


def perform(
    sections: Sequence[Callable[..., None]], opened: Sequence[Any], reopen: Callable[..., Any], *given: Any
) -> None:
    """Build a pass. Compiling one long function is slow, so each later section is a function of its own.

    The first section's arguments are `opened`. The others get theirs from `reopen(*given)`.
    """

    @routine
    def section(*arguments: Any, name: str) -> None:
        next(each for each in sections if each.__name__ == name)(*reopen(*arguments))

    sections[0](*opened)
    for later in sections[1:]:
        section(*given, name=later.__name__)
