"""From a parsed formula to a plain tree of the language of equations. Only syntax, names and shapes decide."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Shape, Size, bar, free_indices
from symgrad.language.reader import numpy_calls
from symgrad.language.reader.building import call
from symgrad.language.reader.derivatives import DERIVATIVES
from symgrad.language.reader.functions import ARRAY_FUNCTIONS
from symgrad.language.reader.names import summed_over
from symgrad.proof.notation import subscripted
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.products import ONE, Value
from symgrad.proof.spelling.shaped import Shaped

Derivative = Callable[[str, str], str]  # gives the name of the array that holds ∂one/∂other


class Meaning(Shaped):
    """`sides` holds the shapes of a block's rows and columns, which tell the sizes in I ⊗ A."""

    derivative: Derivative | None = None  # a left side has none
    sides: tuple[Shape, Shape] = ((), ())

    def value(self, node: ast.expr) -> Value:
        found = self._value(node)
        if hasattr(node, "col_offset") and found.node is not node:
            ast.copy_location(found.node, node)
        return found

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self.named(node)
            case ast.BinOp(op=nodes.Kron()):
                return self._kron(node)
            case ast.BinOp(nodes.Norm(array, "" | "F"), ast.Pow() | nodes.Raised(), ast.Constant(2)):
                return Value(call("sum", ast.BinOp(self.value(array).node, ast.Pow(), ast.Constant(2))))
            case ast.BinOp(left, op, right):
                return self._binary(self.value(left), op, self.value(right))
            case ast.UnaryOp(sign, operand):
                return self.entrywise(lambda a: ast.UnaryOp(sign, a), self.value(operand))
            case ast.BoolOp(joint, tests):
                return self.entrywise(lambda *each: ast.BoolOp(joint, list(each)), *map(self.value, tests))
            case ast.Compare(left, ops, others):
                sides = [self.value(side) for side in (left, *others)]
                return self.entrywise(lambda a, *rest: ast.Compare(a, ops, list(rest)), *sides)
            case ast.IfExp(test, a, b):
                return self.entrywise(ast.IfExp, *map(self.value, (test, a, b)))
            case ast.Attribute(array, "T") | nodes.Transposed(array):
                return self.transposed(self.value(array), isinstance(node, nodes.Transposed))
            case ast.Attribute(array, name):
                return Value(ast.Attribute(self.value(array).node, name))
            case ast.Subscript():
                return self.subscript(node)
            case ast.Call(ast.Name(name), arguments):
                return replace(found := self._call(name, arguments, node), upright=found.upright or _is_upright(node))
            case ast.Tuple(parts):
                return Value(ast.Tuple([self.value(part).node for part in parts]))
            case ast.List(parts):
                return self._listed(parts, self.bookish)
            case ast.GeneratorExp():
                return self._generator(node)
            case nodes.Stacked(parts):
                return self._stacked(parts)
            case nodes.Setting(name):
                return Value(self.unknowns.written(Size(name)))
            case nodes.Sign():
                return self._sign(node)
            case nodes.Norm():
                return self._norm(node)
            case nodes.Big():
                return self.big(node)
            case nodes.Partial():
                return self._partial(node)
        return Value(node)

    def _binary(self, left: Value, op: ast.operator, right: Value) -> Value:
        match op:
            case nodes.Beside():
                return self.beside(left, right)
            case nodes.Dot():
                return self.dot(left, right)
            case ast.MatMult():
                return self.matmul(left, right)
            case nodes.Raised() | nodes.Inverted():
                return self.power(left, op, right)
        return self.entrywise(lambda a, b: ast.BinOp(a, op, b), left, right)

    def _kron(self, node: ast.expr) -> Value:
        parts = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, nodes.Kron):
            parts.append(node.right)
            node = node.left
        factors = [self.value(part) for part in (node, *parts[::-1])]
        if len(sum(self.sides, ())) <= 2 and [(f.rank, f.row) for f in factors] == [(1, False)] * 2:
            return self.matmul(factors[0], self.transposed(factors[1], True))
        down = [f.shape[0] for f in factors if f.rank == 2 or (f.rank and not f.row)]
        across = [f.shape[-1] for f in factors if f.rank == 2 or f.row]
        for sizes, side in zip((down, across), self.sides):
            for size, wanted in zip(sizes, side if len(side) == len(sizes) else ()):
                self.unknowns.equate(size, wanted)
        return self.kron(factors)

    def _listed(self, parts: Sequence[ast.expr], side_by_side: bool) -> Value:
        values = list(map(self.value, parts))
        if side_by_side and len(values) > 1 and any(v.rank for v in values) and not isinstance(parts[0], ast.List):
            return self.joined(values, 1, list(map(nodes.zero, parts)))
        return Value(
            ast.List([value.node for value in values]),
            (sp.Integer(len(values)), *(values or [Value(ast.List([]))])[0].shape),
        )

    def _stacked(self, parts: Sequence[ast.expr]) -> Value:
        rows = [part.elts for part in parts if isinstance(part, nodes.Cells)]
        if not rows:
            return self.joined(list(map(self.value, parts)), 0, list(map(nodes.zero, parts)))
        rows = [getattr(part, "elts", [part]) if isinstance(part, nodes.Cells) else [part] for part in parts]
        cells = [list(map(self.value, row)) for row in rows]
        if not any(cell.rank for row in cells for cell in row):
            shape = (sp.Integer(len(rows)), sp.Integer(len(rows[0])))
            return Value(ast.List([ast.List([cell.node for cell in row]) for row in cells]), shape)
        lines = [self.joined(values, 1, list(map(nodes.zero, row))) for values, row in zip(cells, rows)]
        return self.joined(lines, 0, [None] * len(lines))

    def _generator(self, node: ast.GeneratorExp) -> Value:
        with self.binding([ast.unparse(each.target) for each in node.generators]):
            ranges = [
                ast.comprehension(each.target, self.value(each.iter).node, [self.value(t).node for t in each.ifs], 0)
                for each in node.generators
            ]
            body = self.value(node.elt)
        return replace(body, node=ast.GeneratorExp(body.node, ranges))

    def _sign(self, node: nodes.Sign) -> Value:
        if node.kind == "delta":
            return self.delta(node)
        if node.kind == "pi":
            return Value(ast.BinOp(ast.Constant(4), ast.Mult(), call("arctan", ast.Constant(1))))
        places = [self.place(place).node for place in node.places]
        if node.kind == "identity" and len(places) == 2:
            return self.delta(node)
        if len(places) > 1 or (node.kind == "unit" and not places):
            raise self.error("this sign takes one subscript", node)
        if node.kind == "zeros" and not places:
            return Value(ast.Constant(0))
        size = self.whole(places[0]) if places and node.kind != "unit" else None
        if places and node.kind != "unit" and (size is None or size.is_nonpositive or free_indices(size)):
            raise self.error("the subscript of this sign is its size", node)
        size = self.unknowns.new(node) if size is None else size
        function = {"identity": "eye", "unit": "eye"}.get(node.kind, node.kind)
        array = self.unknowns.call(function, size)
        if node.kind == "unit":
            return Value(subscripted(array, places), (size,))
        return Value(array, (size,) * (1 + (node.kind == "identity")))

    def _norm(self, node: nodes.Norm) -> Value:
        array = self.value(node.value)
        if node.kind in ("1", "inf") and (array.rank < 2 or node.kind == "1"):
            return Value(call("sum" if node.kind == "1" else "max", call("abs", array.node)))
        if node.kind == "inf" or (node.kind == "2" and array.rank > 1):
            raise self.error("of a matrix, only the norms ‖A‖_F and ‖A‖₁, the sum of absolute values, are read", node)
        return Value(call("norm" if array.rank else "abs", array.node))

    def _partial(self, node: nodes.Partial) -> Value:
        if len(node.below) != 1:
            raise self.error("a second derivative or a bare ∇ can stand only on the left", node)
        if not self.derivative:
            raise self.error("a derivative cannot be an index", node)
        (top, above), (bottom, below) = self.variable(node.top), self.variable(node.below[0])
        try:
            name = self.derivative(top, bottom)
        except ValueError as error:
            raise self.error(str(error), node) from None
        shapes = self.vocabulary.shapes
        rows = shapes[top] if top and name != bar(bottom) else ()
        places = [*above, *[Value(ast.Slice())] * ((len(rows) - len(above)) * bool(below)), *below]
        array = Value(ast.Name(name), rows + shapes[bottom])
        return Value(subscripted(array.node, [place.node for place in places]), self.selected(array, places))

    def _call(self, name: str, arguments: list[ast.expr], node: ast.Call) -> Value:
        options = [ast.copy_location(ast.keyword(k.arg, self._sizes(k.value)), k) for k in node.keywords]

        def made(*trees: ast.expr) -> ast.Call:
            return ast.Call(ast.Name(name), list(trees), options)

        if letters := summed_over(node):
            with self.binding([letter.id for letter in letters]):
                body = self.value(arguments[0])
            return replace(body, node=made(body.node, *letters))
        if name in ("eye", "ones", "zeros", "arange", "range", "reversed", "len", "floor"):
            if name in ("ones", "zeros") and [getattr(each, "attr", "") for each in arguments] == ["shape"]:
                return self.by_shape(f"{name}_like", [self.value(arguments[0].value)], node)  # type: ignore[attr-defined]
            tree = made(*map(self._sizes, arguments))
            return Value(tree, self.measured(tree, []) if name in ("eye", "ones", "zeros", "arange") else ())
        if name in ("concatenate", "stack", "hstack", "vstack") and arguments and hasattr(arguments[0], "elts"):
            return self._joining(name, list(map(self.value, arguments[0].elts)), arguments[1:], options)
        if name in ARRAY_FUNCTIONS and not (name in ("max", "min") and len(arguments) > 1):
            count = ARRAY_FUNCTIONS[name][1]
            values, rest = list(map(self.value, arguments[:count])), list(map(self._sizes, arguments[count:]))
            if not values or isinstance(values[0].node, ast.GeneratorExp):
                return replace(values[0], node=made(values[0].node, *rest)) if values else Value(made())
            if name == "diag" and self.bookish and values[0].rank == 2 and values[0].shape.count(ONE) == 1:
                values = [self.by_shape("squeeze", values, call("squeeze"))]
            # outer takes a row or a column as a vector.
            flat = [replace(v, shape=(sp.Mul(*v.shape),)) if name == "outer" and v.rank == 2 else v for v in values]
            stand_in = made(*(ast.Name(f"_{n}") for n in range(len(values))), *rest)
            return Value(made(*(value.node for value in values), *rest), self.measured(stand_in, flat))
        values = list(map(self.value, arguments))
        trees = [value.node for value in values]
        if name in numpy_calls.BY_SHAPE:
            return self.by_shape(name, values, node)
        if name == "einsum":
            stand_ins = (ast.Name(f"_{n}") for n in range(len(values) - 1))
            return Value(made(*trees), self.measured(made(*trees[:1], *stand_ins), values[1:]))
        if name in DERIVATIVES and len(values) == 2:
            return Value(made(*trees), values[0].shape + values[1].shape * (1 + (name == "hessian")))
        if name in ("eigh", "svd"):
            self.is_sure = False
        return self.entrywise(made, *values)

    def _sizes(self, node: ast.expr) -> ast.expr:
        """An argument that is no array. H × W is a shape."""
        sizes = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, nodes.Dot):
            sizes.append(node.right)
            node = node.left
        if sizes or isinstance(node, ast.Tuple | ast.List):
            parts = (node, *sizes[::-1]) if sizes else node.elts  # type: ignore[attr-defined]
            kind = ast.List if isinstance(node, ast.List) else ast.Tuple
            return ast.copy_location(kind(list(map(self._sizes, parts))), node)
        return self.place(node).node if not isinstance(node, ast.Name) else node

    def _joining(self, name: str, values: list[Value], rest: list[ast.expr], options: list[ast.keyword]) -> Value:
        if name in ("hstack", "vstack") and values:
            flat = values[0].rank == 1
            options = [ast.keyword("axis", ast.Constant(int(name == "hstack" and not flat)))]
            name = "stack" if name == "vstack" and flat else "concatenate"

        def made(trees: list[ast.expr]) -> ast.expr:
            return ast.Call(ast.Name(name), [ast.List(trees), *rest], options)

        shape = self.measured(made([ast.Name(f"_{n}") for n in range(len(values))]), values)
        return Value(made([value.node for value in values]), shape)


def _is_upright(node: ast.Call) -> bool:
    return getattr(node, "along", None) == "rows"
