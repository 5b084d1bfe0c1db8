"""NumPy's functions that the language of equations lacks, and whose meaning depends on shapes."""

import ast
from itertools import islice

import sympy as sp

from symgrad.language.reader import building
from symgrad.language.reader.building import call
from symgrad.proof.notation import subscripted
from symgrad.proof.spelling.indexed import Indexed
from symgrad.proof.spelling.products import ONE, Value

_LONGEST_REPEATED = 300  # nodes


class Shaped(Indexed):
    def by_shape(self, name: str, values: list[Value], node: ast.Call) -> Value:
        if name == "expand_dims" and len(node.keywords) == 1 and node.keywords[0].arg == "axis":
            values = [*values, Value(node.keywords[0].value)]
        elif node.keywords:
            raise self.error(f"{name} takes no {node.keywords[0].arg}=", node)
        match name, list(map(self.known, values)):
            case "dot" | "inner", [left, right] if not (left.rank and right.rank):
                return self.times(left, right)
            case "dot" | "matmul" | "mm", [left, right] if name != "dot" or right.rank <= 2:
                return self.matmul(left, right)
            case "inner", [left, right] if left.rank == right.rank == 1:
                return self.matmul(Value(left.unturned, left.shape), Value(right.unturned, right.shape))
            case "ones_like" | "zeros_like", [array]:
                sizes = ast.Tuple(self.unknowns.fill(array.shape))
                return Value(call(name.removesuffix("_like"), sizes), array.shape)
            case "size", [array]:
                return Value(self.unknowns.written(sp.Mul(*array.shape)))
            case "squeeze", [array]:
                places: list[ast.expr] = [ast.Constant(0) if size == 1 else ast.Slice() for size in array.shape]
                return Value(subscripted(array.node, places), tuple(size for size in array.shape if size != 1))
            case "expand_dims", [array, axis] if (at := building.whole_number(axis.node)) is not None:
                if -array.rank - 1 <= at <= array.rank:
                    at %= array.rank + 1
                    tree = subscripted(array.node, [*(ast.Slice() for _ in range(at)), ast.Constant(None)])
                    return Value(tree, (*array.shape[:at], ONE, *array.shape[at:]))
            case "pinv", [array] if array.rank == 2:
                if next(islice(ast.walk(array.node), _LONGEST_REPEATED, None), None):
                    raise self.error(
                        "this is too long for pinv, which is written out; give it a name in the model", node
                    )
                return Value(_pseudo_inverse(array), array.shape[::-1])
        raise self.error(f"{name} cannot take these arguments", node)


def _pseudo_inverse(array: Value) -> ast.expr:
    """Of a matrix of full rank. Named sizes may make it tall or wide, and the singular values serve for both."""
    matrix, (rows, columns) = array.node, array.shape
    turned = ast.Attribute(matrix, "T")

    def product(left: ast.expr, right: ast.expr) -> ast.expr:
        return ast.BinOp(left, ast.MatMult(), right)

    if rows == columns:
        return call("inv", matrix)
    if (rows - columns).is_positive:
        return product(call("inv", product(turned, matrix)), turned)
    if (rows - columns).is_negative:
        return product(turned, call("inv", product(matrix, turned)))
    scaled = ast.BinOp(ast.Attribute(call("svd_vt", matrix), "T"), ast.Div(), call("svdvals", matrix))
    return product(scaled, ast.Attribute(call("svd_u", matrix), "T"))
