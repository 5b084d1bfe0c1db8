"""Values that write machine code.

The maths above runs once, while it is compiled. Its arithmetic is then done on `Value`s, and each operation
adds an instruction to the function that is being built. One real `Value` stands for a whole vector register.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

BIT, INT32, INT64, DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()
FAULT_KINDS = 8  # a fault is its kind, plus this times its call's place in the loop


class Stage:
    """What is being built, and for which processor. Numba compiles one function at a time."""

    module: Any
    needs: list[str]  # the shared libraries that the module calls
    real: Any  # LLVM's type for the module's numbers
    bits: int
    lanes: int  # numbers in a vector register
    registers: int
    x86: bool
    share: Any  # this thread's part of shared work, as two fractions of 2¹⁶
    meet: Callable[[], None]  # waits for the threads that share it
    scratch: Any  # this thread's memory for products
    longest_skipped: Any  # the most terms of a sum whose zeros that memory can mark
    fault: Any  # where a factorisation notes that it has no answer

    def enter(self, builder: Any) -> None:
        """Begin a function."""
        self.builder = builder
        self.inner: Any = None  # the index that runs across the lanes, inside a loop over one
        self.few_rows: Any = False  # whether a product has very few rows; None leaves each to judge
        self.crowded: Any = False  # whether other threads read what this one writes
        self.shared_products = False  # whether products are called, and not written out for their sizes
        self.compact = False  # the same for exp and its kin
        self.double_sums = False
        self.tests: list[Any] = []  # for each entry that has been read, whether it is inside its array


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
    __floordiv__, __rfloordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("udiv", swapped=True), _arithmetic("urem")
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
    module, given = stage.module, [x.ir if isinstance(x, Value) else x for x in arguments]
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
    """The greater. A NaN is passed on."""
    return _unless_beaten(a, b, operator.lt)


def minimum(a: Any, b: Any) -> Any:
    return _unless_beaten(a, b, operator.gt)


def _unless_beaten(a: Any, b: Any, loses: Callable[[Any, Any], Any]) -> Any:
    if not isinstance(a, Value):
        a, b = b, a
    return where(loses(a, b) | (b != b) if isinstance(b, Value) and is_real(b) else loses(a, b), b, a)
