"""Reading one array expression, with NumPy's meaning."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import sympy as sp

from symgrad.calculus import primitives
from symgrad.ir.equations import Index, Size, Term
from symgrad.language.catalogue import ACTIVATIONS, unknown
from symgrad.language.checks import checked_size
from symgrad.language.reader import formulas, operations, syntax
from symgrad.language.reader.tensors import MOST_AXES, StepList, Tensor, axes_for, describe, gathered

MOST_ARGUMENTS = 20
MATRIX_FUNCTIONS = ("inv", "det", "logdet", "cholesky", "tril", "cofactor")

# Each takes the steps so far and this many arrays, and then these options.
_ARRAY_FUNCTIONS: dict[str, tuple[Callable[..., Tensor], int, tuple[str, ...]]] = {
    "sum": (operations.reduced, 1, ("axis", "keepdims")),
    "mean": (operations.mean, 1, ("axis", "keepdims")),
    "logsumexp": (operations.logsumexp, 1, ("axis", "keepdims")),
    "softmax": (operations.softmax, 1, ("axis",)),
    "trace": (operations.trace, 1, ()),
    "diag": (operations.diag, 1, ()),
    "outer": (operations.outer, 2, ()),
    "solve": (operations.solve, 2, ()),
    **{name: (partial(operations.matrix_function, function=name), 1, ()) for name in MATRIX_FUNCTIONS},
}
# With these, whatever a derivation prints can be read back.
_ELEMENTWISE: dict[str, tuple[Callable[..., sp.Expr], int]] = {
    "maximum": (partial(formulas.call, "max"), 2),
    "minimum": (partial(formulas.call, "min"), 2),
    "where": (formulas.choose, 3),
    "logaddexp": (primitives.LogAddExp, 2),
    **{
        primitive.label: (primitive, 1)
        for primitive in (
            *(primitives.Step, primitives.Sign, primitives.Log1p),
            *(primitives.Expm1, primitives.LogCosh, primitives.LogSoftplus),
        )
    },
}
FUNCTIONS = (
    *_ARRAY_FUNCTIONS,
    "einsum",
    "eye",
    "ones",
    "zeros",
    "len",
    *formulas.FUNCTIONS,
    *_ELEMENTWISE,
    *ACTIVATIONS,
)


class Reader:
    """Turns the tree of `text` into a tensor, writing hidden steps on `written` as it needs them.

    `values` are names that are not arrays among those, and `functions` are further element-wise functions.
    """

    def __init__(
        self,
        written: StepList,
        text: str,
        values: Mapping[str, sp.Expr] | None = None,
        functions: Mapping[str, Callable[[sp.Expr], sp.Expr]] | None = None,
    ) -> None:
        self.written, self.text, self.values, self.functions = written, text, values or {}, functions or {}

    def array(self, node: ast.expr) -> Tensor:
        return _numeric(self._read(node))

    def name(self, name: str) -> Tensor:
        if name in self.written.shapes:
            return Tensor.named(name, self.written.shapes[name])
        if name in self.values:
            return Tensor.of(self.values[name])
        raise unknown("name", name, tuple(name for name in self.written.shapes if name not in self.written.hidden))

    def call(self, name: str, node: ast.Call) -> Tensor:
        if len(node.args) > MOST_ARGUMENTS:
            raise ValueError(f"a function takes at most {MOST_ARGUMENTS} arguments")
        if name not in FUNCTIONS and name not in self.functions:
            raise unknown("function", name, FUNCTIONS)
        if name in _ARRAY_FUNCTIONS:
            return self._array_function(name, node)
        if node.keywords:
            raise ValueError(f"{name} takes no {node.keywords[0].arg}=")
        match name, node.args:
            case "einsum", [ast.Constant(str(subscripts)), *operands]:
                return operations.einsum(self.written, subscripts, [self.array(operand) for operand in operands])
            case "einsum", _:
                raise ValueError("einsum takes its subscripts first, as in einsum('ij,jk->ik', A, B)")
            case "eye", [side]:
                axes = axes_for([self._size(side)] * 2)
                return Tensor.of(sp.KroneckerDelta(*axes), axes)
            case "ones" | "zeros", [ast.Tuple(sizes) | ast.List(sizes)] | sizes if len(sizes) <= MOST_AXES:
                return Tensor.of(sp.Integer(name == "ones"), axes_for(map(self._size, sizes)))
            case "len", [operand]:
                if not (shape := self.array(operand).shape):
                    raise ValueError(f"shape {describe(shape)} has no length")
                return Tensor.of(shape[0])
        if name in formulas.FUNCTIONS:
            return self._mapped(partial(formulas.call, name), node.args)
        if name in self.functions:
            function, count = self.functions[name], 1
        elif name in ACTIVATIONS:
            function, count = (lambda z: formulas.scalar(ACTIVATIONS[name], {"z": z})), 1
        elif name in _ELEMENTWISE:
            function, count = _ELEMENTWISE[name]
        else:
            raise ValueError(f"{name} takes {'one argument' if name in ('eye', 'len') else 'too many sizes here'}")
        _count(name, count, len(node.args))
        return self.written.mapped(function, [self.array(argument) for argument in node.args])

    def _read(self, node: ast.expr) -> Tensor:
        try:
            return self._tensor(node)
        except ValueError as error:
            raise self._placed(error, node) from None

    def _placed(self, error: ValueError, node: ast.expr) -> ValueError:
        """The error with its place marked, unless it is marked already or the node is not in the text."""
        if "\n" not in str(error) and hasattr(node, "col_offset"):
            error.args = syntax.refusal(str(error), self.text, node).args
        return error

    def _tensor(self, node: ast.expr) -> Tensor:
        match node:
            case ast.Constant(literal):
                return Tensor.of(formulas.number(literal))
            case ast.Name(name):
                return self.name(name)
            case ast.Attribute(operand, "T"):
                return operations.transpose(self.array(operand))
            case ast.Subscript(operand, places):
                listed = places.elts if isinstance(places, ast.Tuple) else [places]
                return operations.subscript(self.array(operand), [self._place(place) for place in listed])
            case ast.BinOp(op=ast.MatMult()):
                return operations.chain(self.written, [self.array(factor) for factor in _factors(node)])
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(ast.USub(), operand):
                return operations.scale(self.array(operand), sp.S.NegativeOne)
            case ast.UnaryOp(sign, operand):
                return self._mapped(partial(formulas.operate, sign), [operand])
            case ast.BoolOp(joint, tests):
                return self._mapped(partial(formulas.operate, joint), tests)
            case ast.Compare(left, ops, others):
                return self._mapped(partial(formulas.compare, ops), [left, *others])
            case ast.IfExp(test, a, b):
                return self._mapped(formulas.choose, [test, a, b])
            case ast.Call(ast.Name(name)):
                return self.call(name, node)
            case ast.Call(ast.Attribute(_, name)):
                raise ValueError(f"functions have no prefix and are not methods: write {name}(...)")
        raise ValueError("this has no meaning in an equation")

    def _mapped(self, function: Callable[..., Any], nodes: list[ast.expr]) -> Tensor:
        if len(nodes) > MOST_ARGUMENTS:
            raise ValueError(f"at most {MOST_ARGUMENTS} conditions can be joined")
        return self.written.mapped(function, [self._read(node) for node in nodes])

    def _arithmetic(self, last: ast.BinOp) -> Tensor:
        """A run such as a + b − c, in a loop, as it may be longer than Python's stack is deep."""
        run = [last]
        while isinstance(run[-1].left, ast.BinOp) and not isinstance(run[-1].left.op, ast.MatMult):
            run.append(run[-1].left)
        result = self._read(run[-1].left)
        for node in reversed(run):
            right = self._read(node.right)
            try:
                result = self._binary(node.op, result, right)
            except ValueError as error:
                raise self._placed(error, node) from None
        return result

    def _binary(self, op: ast.operator, left: Tensor, right: Tensor) -> Tensor:
        if not (left.is_plain and right.is_plain):
            left, right = _numeric(left), _numeric(right)
            if isinstance(op, ast.Add | ast.Sub):
                return operations.add(left, operations.scale(right, sp.Integer(1 if isinstance(op, ast.Add) else -1)))
            if isinstance(op, ast.Mult) and operations.is_coefficient(left, right):
                left, right = right, left
            if isinstance(op, ast.Mult | ast.Div) and operations.is_coefficient(right, left):
                factor = self.written.plain(right).body
                return gathered(left.axes, (Term(formulas.operate(op, t.body, factor), t.over) for t in left.terms))
        return self.written.mapped(partial(formulas.operate, op), [left, right])

    def _array_function(self, name: str, node: ast.Call) -> Tensor:
        function, count, allowed = _ARRAY_FUNCTIONS[name]
        if not count <= len(node.args) <= count + bool(allowed):
            _count(name, count, len(node.args))
        options: dict[str, Any] = {}
        for key, value in [*zip(allowed, node.args[count:]), *((str(k.arg), k.value) for k in node.keywords)]:
            if key not in allowed or key in options:
                raise ValueError(f"{name} takes no {'second ' * (key in options)}{key}=")
            options[key] = _axis(value) if key == "axis" else _flag(value)
        return function(self.written, *(self.array(operand) for operand in node.args[:count]), **options)

    def _size(self, node: ast.expr) -> sp.Expr:
        if isinstance(node, ast.Name):
            if not any(Size(node.id) in shape for shape in self.written.shapes.values()):
                raise ValueError(f"{node.id} is not a size of any input")
            return Size(node.id)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "len":
            return self.array(node).body
        return sp.Integer(checked_size("a size", _whole(node, "a size is a number, a name from a shape, or len(x)")))

    def _place(self, node: ast.expr) -> int | Index | slice | None:
        match node:
            case ast.Constant(None):
                return None
            case ast.Slice(None, None, None):
                return slice(None)
            case ast.Name(name) if isinstance(index := self.values.get(name), Index):
                return index
        return _whole(node, "an index is a whole number, a bare : or None")


def _numeric(tensor: Tensor) -> Tensor:
    """A condition counts as 1 or 0."""
    return Tensor.of(formulas.value(tensor.body), tensor.axes) if tensor.is_plain else tensor


def _factors(node: ast.expr) -> list[ast.expr]:
    factors = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        factors.append(node.right)
        node = node.left
    return [node, *reversed(factors)]


def _count(name: str, wanted: int, given: int) -> None:
    if given != wanted:
        raise ValueError(f"{name} takes {wanted} argument{'s' * (wanted > 1)}, not {given}")


def _whole(node: ast.expr, complaint: str) -> int:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant() as size):
            return -_whole(size, complaint)
        case ast.Constant(int(number)) if not isinstance(number, bool) and number < 2**31:
            return number
    raise ValueError(complaint)


def _axis(node: ast.expr) -> operations.Axis:
    complaint = "axis is a whole number, several of them in brackets, or None"
    if isinstance(node, ast.Tuple):
        return tuple(_whole(number, complaint) for number in node.elts)
    return None if isinstance(node, ast.Constant) and node.value is None else _whole(node, complaint)


def _flag(node: ast.expr) -> bool:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, bool)):
        raise ValueError("keepdims is True or False")
    return node.value
