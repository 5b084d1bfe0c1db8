"""Reading one array expression, with NumPy's meaning."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symgrad.ir.equations import Shape, Size, Term
from symgrad.language.catalogue import ACTIVATIONS, unknown
from symgrad.language.reader import doubts, formulas, layout, matrices, names, operations
from symgrad.language.reader.derivatives import DERIVATIVES, derivative
from symgrad.language.reader.functions import ARRAY_FUNCTIONS, ELEMENTWISE, FUNCTIONS, check_count, option, part_of
from symgrad.language.reader.indexing import IndexReader
from symgrad.language.reader.places import is_length
from symgrad.language.reader.tensors import MOST_AXES, Tensor, axes_for, gathered

MOST_ARGUMENTS = 20
_NEED_AN_OPTION = ("reshape", "pad", "matrix_power")


class Reader(IndexReader):
    """Turns the tree of `text` into a tensor, writing hidden steps on `written` as it needs them.

    `values` are names that are not arrays among those, and `functions` are further element-wise functions.
    """

    def array(self, node: ast.expr) -> Tensor:
        return _numeric(self._read(node))

    def shape(self, node: ast.expr) -> Shape:
        if isinstance(node, ast.Name) and node.id in self.written.shapes and node.id not in self.written.meanings:
            return self.written.shapes[node.id]
        if node not in self.written.tried:
            trial = self.written.trial()
            # Only the shape of an array that a loop is filling can be read whole.
            trial.rows = {name: row for name, row in trial.rows.items() if name != getattr(node, "id", None)}
            try:
                self.written.tried[node] = Reader(trial, self.text, self.values, self.functions).array(node).shape
            except ValueError as error:
                self.written.tried[node] = error
        if isinstance(found := self.written.tried[node], ValueError):
            raise found
        return found

    def name(self, name: str) -> Tensor:
        if name in self.written.scope.values:
            return Tensor.of(self.written.scope.values[name])
        if name in self.written.rows:
            raise ValueError(f"the loop is still filling {name}, so read it a row at a time, as in {name}[t - 1]")
        if name in self.written.shapes or name in self.written.meanings:
            return self.written.named(name)
        if name in self.values:
            return Tensor.of(self.values[name])
        if name in formulas.CONSTANTS or Size(name) in self.written.sizes:
            return Tensor.of(formulas.CONSTANTS.get(name, Size(name)))
        raise unknown("name", name, tuple(name for name in self.written.shapes if name not in self.written.hidden))

    def call(self, name: str, node: ast.Call) -> Tensor:
        if len(node.args) > MOST_ARGUMENTS:
            raise ValueError(f"a function takes at most {MOST_ARGUMENTS} arguments")
        if name in self.written.calls:
            return self.written.calls[name](self, node)
        if name in ("dot", "matmul", "inner") and not node.keywords:
            return self._dot(name, node)
        if name not in FUNCTIONS and name not in self.functions:
            raise unknown("function", name, FUNCTIONS)
        if name in DERIVATIVES and name not in self.functions:
            return derivative(self.written, name, node, self.array)
        if names.summed_over(node) or any(isinstance(argument, ast.GeneratorExp) for argument in node.args):
            return self.reduction(name, node)
        if name in ARRAY_FUNCTIONS and not (name in ("max", "min") and len(node.args) > 1):
            return self._array_function(name, node)
        if name in ("eigh", "svd"):
            wanted = "w, V = eigh(A)" if name == "eigh" else "U, s, Vt = svd(A)"
            raise ValueError(f"{name} gives several arrays, so it is all of a line, as in {wanted}")
        if node.keywords:
            raise ValueError(f"{name} takes no {node.keywords[0].arg}=")
        match name, node.args:
            case "einsum", [ast.Constant(str(subscripts)), *operands]:
                return operations.einsum(self.written, subscripts, [self.array(operand) for operand in operands])
            case "einsum", _:
                raise ValueError("einsum takes its subscripts first, as in einsum('ij,jk->ik', A, B)")
            case "eye", [side]:
                axes = axes_for([self.size(side)] * 2)
                return Tensor.of(sp.KroneckerDelta(*axes), axes)
            case "ones" | "zeros", [ast.Tuple(sizes) | ast.List(sizes)] | sizes if len(sizes) <= MOST_AXES:
                return Tensor.of(sp.Integer(name == "ones"), axes_for(map(self.size, sizes)))
            case "len", [_]:
                return Tensor.of(self.whole(node))
            case "arange", _:
                index, value, guards = self.stated("", node)
                if guards:
                    raise ValueError("arange's length cannot depend on an index")
                return Tensor.of(value, [index])
            case "clip", [x, ast.Constant(None), high]:
                return self._mapped(partial(formulas.call, "min"), [x, high])
            case "clip", [x, low, ast.Constant(None)]:
                return self._mapped(partial(formulas.call, "max"), [x, low])
        if name in formulas.FUNCTIONS:
            return self._mapped(partial(formulas.call, name), node.args)
        if name in self.functions:
            function, count = self.functions[name], 1
        elif name in ACTIVATIONS:
            function, count = (lambda z: formulas.scalar(ACTIVATIONS[name], {"z": z})), 1
        elif name in ELEMENTWISE:
            function, count = ELEMENTWISE[name]
        else:
            raise ValueError(f"{name} takes {'one argument' if name in ('eye', 'len') else 'too many sizes here'}")
        check_count(name, count, len(node.args))
        return self.written.mapped(function, [self.array(argument) for argument in node.args])

    def condition(self, node: ast.expr) -> Tensor:
        return self.written.mapped(formulas.condition, [self._read(node)])

    def _read(self, node: ast.expr) -> Tensor:
        try:
            return self._tensor(node)
        except ValueError as error:
            raise self.placed(error, node) from None

    def _tensor(self, node: ast.expr) -> Tensor:
        match node:
            case ast.Constant(literal):
                return Tensor.of(formulas.number(literal))
            case ast.Name(name):
                return self.name(name)
            case ast.Attribute(operand, "T"):
                return layout.transpose(self.written, self.array(operand))
            case ast.Subscript(ast.Call() as call, ast.Constant(int(place))) if part := part_of(call, place):
                return self._tensor(part)
            case ast.Subscript():
                return Tensor.of(self.whole(node)) if is_length(node) else self.subscript(node)
            case ast.BinOp(op=ast.FloorDiv()):
                if not all(map(self.is_whole, names.terms_of(node))):
                    raise ValueError("the operator // is only for sizes, as in N // 2")
                return Tensor.of(self.whole(node))
            case ast.BinOp(op=ast.MatMult()):
                return self._product(node)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(ast.USub(), operand):
                return operations.scale(self.array(operand), sp.S.NegativeOne)
            case ast.UnaryOp(sign, operand):
                return self._mapped(partial(formulas.operate, sign), [operand])
            case ast.BoolOp(joint, tests):
                return self._mapped(partial(formulas.operate, joint), tests)
            case ast.Compare(left, ops, others):
                with self.written.within(self.comparing(node)):
                    return self._mapped(partial(formulas.compare, ops), [left, *others])
            case ast.IfExp(test, a, b):
                operands = [self._read(test)]
                for branch, holds in ((a, True), (b, False)):
                    with self.written.within(self.written.scope.guarded(self.guards(test, holds))):
                        operands.append(self._read(branch))
                return self.written.mapped(formulas.choose, operands)
            case ast.List([_, *_]):
                return layout.stack(self.written, self._listed(node))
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
        while isinstance(run[-1].left, ast.BinOp) and not isinstance(run[-1].left.op, ast.MatMult | ast.FloorDiv):
            run.append(run[-1].left)
        result = self._read(run[-1].left)
        for node in reversed(run):
            right = self._read(node.right)
            try:
                if doubts.is_matrix_power(node.op, result.shape) and self.written.judge(doubts.Doubt(self.text, node)):
                    result = matrices.raised(self.written, _numeric(result), right)
                else:
                    result = self._binary(node.op, result, right)
            except ValueError as error:
                raise self.placed(error, node) from None
        return result

    def _product(self, last: ast.BinOp) -> Tensor:
        """A run such as A @ B @ x."""
        run = [last]
        while isinstance(run[-1].left, ast.BinOp) and isinstance(run[-1].left.op, ast.MatMult):
            run.append(run[-1].left)
        before = run[-1].left
        operands = [self.array(before)]
        for node in reversed(run):
            operands.append(self.array(node.right))
            try:
                doubted = doubts.column_times_row(before, node.right, [operand.shape for operand in operands])
                if doubted and self.written.judge(doubts.Doubt(self.text, node)):
                    column = operations.chain(self.written, operands[:-1])
                    operands = [operations.outer(self.written, column, operands[-1])]
            except ValueError as error:
                raise self.placed(error, node) from None
            before = node.right
        return operations.chain(self.written, operands)

    def _dot(self, name: str, node: ast.Call) -> Tensor:
        check_count(name, 2, len(node.args))
        left, right = node.args
        ranks = [len(self.shape(operand)) for operand in node.args]
        if 0 in ranks and name != "matmul":
            return self._arithmetic(ast.copy_location(ast.BinOp(left, ast.Mult(), right), node))
        if ranks[1] > {"inner": 1, "dot": 2}.get(name, MOST_AXES):
            raise ValueError(f"{name} is not @ for these shapes; write @ or einsum")
        return self._product(ast.copy_location(ast.BinOp(left, ast.MatMult(), right), node))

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
        function, count, allowed = ARRAY_FUNCTIONS[name]
        if not count <= len(node.args) <= count + bool(allowed) + (name == "norm"):
            check_count(name, count + (name in _NEED_AN_OPTION), len(node.args))
        read = self._listed if name in ("concatenate", "stack") else self.array
        operands = [read(operand) for operand in node.args[:count]]
        options: dict[str, Any] = {}
        for key, value in [*zip(allowed, node.args[count:]), *((str(k.arg), k.value) for k in node.keywords)]:
            if key not in allowed or key in options:
                raise ValueError(f"{name} takes no {'second ' * (key in options)}{key}=")
            options[key] = self.wholes(value) if key in ("shape", "pad_width") else option(key, value)
        if name in _NEED_AN_OPTION and not options:
            check_count(name, 2, 1)
        return function(self.written, *operands, **options)

    def _listed(self, node: ast.expr) -> list[Tensor]:
        if not (isinstance(node, ast.List | ast.Tuple) and 0 < len(node.elts) <= MOST_ARGUMENTS):
            raise ValueError(f"the arrays go in one list, as in concatenate([u, v]), of at most {MOST_ARGUMENTS}")
        return [self.array(operand) for operand in node.elts]


def _numeric(tensor: Tensor) -> Tensor:
    """A condition counts as 1 or 0."""
    return Tensor.of(formulas.value(tensor.body), tensor.axes) if tensor.is_plain else tensor
