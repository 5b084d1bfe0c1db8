"""Branches and loops in the code that is being built."""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir

from symgrad.runtime.simd.staging import INT64, Value, alike, convert, stage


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
