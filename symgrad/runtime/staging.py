"""Values that write machine code.

The maths above runs once, while Numba compiles. Its arithmetic is then done on `Value`s, and each operation
adds an instruction to the function that is being built. One real `Value` stands for a whole vector register.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

from llvmlite import ir

BIT, INT32, INT64, DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


class Stage:
    """What is being built, and for which processor. Numba compiles one function at a time."""

    builder: Any
    real: Any  # LLVM's type for the module's numbers
    bits: int
    lanes: int  # numbers in a vector register
    registers: int
    x86: bool
    inner: Any = None  # the index that runs across the lanes, inside a loop over one
    share: Any  # this thread's part of shared work, as two fractions of 2¹⁶
    scratch: Any  # this thread's memory for products


stage = Stage()


def element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def wide(kind: Any) -> Any:
    return ir.VectorType(kind, stage.lanes)


def is_real(x: Any) -> bool:
    return isinstance(element(x.ir.type), ir.FloatType | ir.DoubleType) if isinstance(x, Value) else type(x) is float


def is_wide(x: Any) -> bool:
    return isinstance(x, Value) and isinstance(x.ir.type, ir.VectorType)


def convert(x: Any, kind: Any) -> "Value":
    """`x` as a value of LLVM's type `kind`. A single number is copied to every lane of a vector."""
    build, goal = stage.builder, element(kind)
    if not isinstance(x, Value):
        number = goal(int(x) if isinstance(goal, ir.IntType) else float(x))
        return Value(number if goal is kind else kind([number] * kind.count))
    value, have = x.ir, element(x.ir.type)
    if have != goal:
        if not isinstance(have, ir.IntType):
            change = build.fptosi if isinstance(goal, ir.IntType) else build.fpext if goal == DOUBLE else build.fptrunc
        elif isinstance(goal, ir.IntType):
            change = build.zext if have.width < goal.width else build.trunc
        else:
            change = build.uitofp if have == BIT else build.sitofp
        value = change(value, kind if is_wide(x) else goal)
    if value.type != kind:
        first = build.insert_element(kind(ir.Undefined), value, INT32(0))
        value = build.shuffle_vector(first, first, ir.VectorType(INT32, kind.count)(None))
    return Value(value)


def real(x: Any) -> "Value":
    """`x` as a vector of the module's numbers."""
    return convert(x, wide(stage.real))


def alike(*values: Any) -> list["Value"]:
    """The values in one type. Single reals are doubles, so that constants such as 1 − β lose nothing."""
    reals = [x for x in values if is_real(x)]
    kinds = [x.ir.type for x in reals or values if is_wide(x)]
    if kinds:
        kind = kinds[0]
    elif reals:
        kind = wide(stage.real) if any(map(is_wide, values)) else DOUBLE
    else:
        kind = BIT if all(x.ir.type == BIT if isinstance(x, Value) else type(x) is bool for x in values) else INT64
    return [convert(x, kind) for x in values]


def _arithmetic(whole: str, fractional: str = "", swapped: bool = False) -> Callable[[Any, Any], "Value"]:
    def operate(self: Any, other: Any) -> "Value":
        a, b = alike(other, self) if swapped else alike(self, other)
        if is_real(a):
            return Value(getattr(stage.builder, fractional)(a.ir, b.ir, flags=("contract",)))
        return Value(getattr(stage.builder, whole)(a.ir, b.ir))

    return operate


def _comparison(sign: str) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> "Value":
        a, b = alike(self, other)
        if not is_real(a):
            return Value(stage.builder.icmp_signed(sign, a.ir, b.ir))
        return Value((stage.builder.fcmp_unordered if sign == "!=" else stage.builder.fcmp_ordered)(sign, a.ir, b.ir))

    return compare


class Value:
    """A number, a condition or a vector of them, known only when the compiled code runs."""

    def __init__(self, value: Any) -> None:
        self.ir = value

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__ = __rand__ = _arithmetic("and_")
    __or__ = __ror__ = _arithmetic("or_")
    __xor__ = __rxor__ = _arithmetic("xor")
    __lshift__, __rlshift__, __rshift__ = _arithmetic("shl"), _arithmetic("shl", swapped=True), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))  # type: ignore[assignment]

    def __truediv__(self, other: Any) -> "Value":
        return _arithmetic("", "fdiv")(self if is_real(self) else self * 1.0, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return _arithmetic("", "fdiv", swapped=True)(self if is_real(self) else self * 1.0, other)

    def __neg__(self) -> "Value":
        return Value(stage.builder.fneg(self.ir)) if is_real(self) else 0 - self

    def __invert__(self) -> "Value":
        return Value(stage.builder.not_(self.ir))

    def __abs__(self) -> "Value":
        return llvm("fabs", self * 1.0)

    def __pow__(self, exponent: int) -> Any:
        if exponent < 2:
            return self if exponent == 1 else 1 / self**-exponent if exponent else 1.0
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the code runs: use `where` or `when`")

    def reinterpret(self, kind: Any) -> "Value":
        return Value(stage.builder.bitcast(self.ir, kind))


def suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    return f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name


def call(name: str, result: Any, *arguments: Any) -> Value:
    """Call a function of LLVM's or of the C library."""
    module, given = stage.builder.module, [x.ir if isinstance(x, Value) else x for x in arguments]
    function = module.globals.get(name) or ir.Function(module, ir.FunctionType(result, [x.type for x in given]), name)
    return Value(stage.builder.call(function, given))


def llvm(name: str, *arguments: Any) -> Value:
    """An intrinsic whose arguments and result have one type."""
    values = alike(*arguments)
    return call(f"llvm.{name}.{suffix(values[0].ir.type)}", values[0].ir.type, *values)


def shuffled(a: Value, b: Value, order: Sequence[int]) -> Value:
    """The lanes of `a` followed by those of `b`, picked in `order`."""
    return Value(stage.builder.shuffle_vector(a.ir, b.ir, ir.VectorType(INT32, len(order))(list(order))))


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where the condition holds, and `b` elsewhere. The one not chosen leaves no trace, even if it is NaN."""
    if not isinstance(condition, Value):
        return a if condition else b
    a, b = alike(a, b)
    if is_wide(condition) and not is_wide(a):
        a, b = real(a), real(b)
    return Value(stage.builder.select(condition.ir, a.ir, b.ir))


def maximum(a: Any, b: Any) -> Any:
    """The greater. A NaN in the first argument that is not a constant is passed on."""
    return where(a < b, b, a) if isinstance(a, Value) else where(b < a, a, b)


def minimum(a: Any, b: Any) -> Any:
    return where(a > b, b, a) if isinstance(a, Value) else where(b > a, a, b)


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


def steps(start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """`range`, as a loop in the compiled code."""
    if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
        yield from range(start, stop, step)
        return
    counter = Variable(start)
    for _ in repeat(lambda: counter.value < stop):
        index = counter.value
        yield index
        counter.value = Value(stage.builder.add(index.ir, INT64(step), flags=("nsw",)))


class Pointer:
    """An address, which counts in numbers of LLVM's type `kind`."""

    def __init__(self, address: Any, kind: Any) -> None:
        if isinstance(address, Value):
            address = stage.builder.inttoptr(address.ir, kind.as_pointer())
        self.ir, self.kind = stage.builder.bitcast(address, kind.as_pointer()), kind

    @property
    def address(self) -> Value:
        return Value(stage.builder.ptrtoint(self.ir, INT64))

    def __add__(self, offset: Any) -> "Pointer":
        if isinstance(offset, int) and not offset:
            return self
        return Pointer(stage.builder.gep(self.ir, [convert(offset, INT64).ir]), self.kind)

    def __getitem__(self, offset: Any) -> Value:
        return Value(stage.builder.load((self + offset).ir))

    def __setitem__(self, offset: Any, value: Any) -> None:
        stage.builder.store(convert(value, self.kind).ir, (self + offset).ir)

    def load(self, mask: Value | None = None) -> Value:
        """A vector. Lanes outside the mask are zero, and their memory is not touched."""
        kind = wide(self.kind)
        address = Pointer(self.ir, kind).ir
        if mask is None:
            return Value(stage.builder.load(address, align=4))
        return call(f"llvm.masked.load.{suffix(kind)}.p0", kind, address, INT32(4), mask, kind(None))

    def store(self, vector: Value, mask: Value | None = None) -> None:
        address = Pointer(self.ir, vector.ir.type).ir
        if mask is None:
            stage.builder.store(vector.ir, address, align=4)
        else:
            call(f"llvm.masked.store.{suffix(vector.ir.type)}.p0", ir.VoidType(), vector, address, INT32(4), mask)

    def prefetch(self) -> None:
        """Ask for this cache line early. Any address is harmless."""
        call("llvm.prefetch.p0", ir.VoidType(), Pointer(self.ir, ir.IntType(8)).ir, INT32(0), INT32(3), INT32(1))


@contextmanager
def building(builder: Any) -> Iterator[None]:
    outer = dict(vars(stage))
    stage.builder, stage.inner = builder, None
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
