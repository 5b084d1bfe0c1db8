"""The functions that an equation may call, and their options."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial

import sympy as sp

from symgrad.calculus import primitives
from symgrad.language.catalogue import ACTIVATIONS
from symgrad.language.reader import formulas, layout, matrices, operations, reductions
from symgrad.language.reader.building import whole_number
from symgrad.language.reader.derivatives import DERIVATIVES
from symgrad.language.reader.tensors import Tensor

_REDUCING = ("axis", "keepdims")
# Each takes the steps so far and this many arrays, and then these options.
ARRAY_FUNCTIONS: dict[str, tuple[Callable[..., Tensor], int, tuple[str, ...]]] = {
    **{how: (partial(operations.reduced, how=how), 1, _REDUCING) for how in ("sum", "max", "min", "prod")},
    "mean": (operations.mean, 1, _REDUCING),
    "logsumexp": (operations.logsumexp, 1, _REDUCING),
    "var": (reductions.var, 1, (*_REDUCING, "ddof")),
    "std": (reductions.std, 1, (*_REDUCING, "ddof")),
    "norm": (reductions.norm, 1, ("ord", *_REDUCING)),
    "softmax": (operations.softmax, 1, ("axis",)),
    "trace": (operations.trace, 1, ()),
    "diag": (operations.diag, 1, ()),
    "outer": (operations.outer, 2, ()),
    "solve": (matrices.solve, 2, ()),
    "kron": (matrices.kron, 2, ()),
    "triu": (matrices.triu, 1, ()),
    "matrix_power": (matrices.matrix_power, 1, ("n",)),
    **{name: (partial(matrices.applied, function=name), 1, ()) for name in matrices.FUNCTIONS},
    "reshape": (layout.reshape, 1, ("shape",)),
    "pad": (layout.pad, 1, ("pad_width",)),
    "transpose": (layout.transpose, 1, ("axes",)),
    **{name: (getattr(layout, name), 1, ("axis",)) for name in ("flip", "cumsum", "concatenate", "stack")},
}
# With these, whatever a derivation prints can be read back.
ELEMENTWISE: dict[str, tuple[Callable[..., sp.Expr], int]] = {
    "maximum": (partial(formulas.call, "max"), 2),
    "minimum": (partial(formulas.call, "min"), 2),
    "clip": (lambda x, low, high: formulas.call("min", formulas.call("max", x, low), high), 3),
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
    *ARRAY_FUNCTIONS,
    *matrices.PARTS,
    *DERIVATIVES,
    "einsum",
    "eye",
    "ones",
    "zeros",
    "len",
    "arange",
    *formulas.FUNCTIONS,
    *ELEMENTWISE,
    *ACTIVATIONS,
)


def is_abstract(node: ast.AST) -> bool:
    """Whether it calls f, g or h, perhaps with a number and primes. Any other unknown name may be a slip."""
    return isinstance(node, ast.Call) and bool(re.fullmatch("[fgh][0-9]{0,9}'{0,9}", getattr(node.func, "id", "")))


def is_elementwise(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("max" | "min"), arguments):
            return len(arguments) > 1
        case ast.Call(ast.Name(name)):
            known = name in (*formulas.FUNCTIONS, *ELEMENTWISE, *ACTIVATIONS) and name not in ARRAY_FUNCTIONS
            return known or is_abstract(node)
        case ast.BinOp(op=op):
            return not isinstance(op, ast.MatMult)
    return isinstance(node, ast.UnaryOp | ast.Compare | ast.IfExp)


def part_of(node: ast.expr, place: int) -> ast.Call | None:
    """The call that gives one of the results of eigh(A) or svd(A), if the node is one of those."""
    match node:
        case ast.Call(ast.Name(name), arguments, options) if name in matrices.PARTS:
            parts = matrices.PARTS[name]
            check_count(name, 1, len(arguments))
            if not -len(parts) <= place < len(parts):
                raise ValueError(f"{name} gives {len(parts)} arrays")
            if any((name, ast.unparse(each)) != ("svd", "full_matrices=False") for each in options):
                raise ValueError(
                    f"{name} takes no options; {'it is the thin one' if name == 'svd' else 'it reads (A + A.T) / 2'}"
                )
            return ast.copy_location(ast.Call(ast.Name(parts[place]), arguments, []), node)
    return None


def check_count(name: str, wanted: int, given: int) -> None:
    if given != wanted:
        raise ValueError(f"{name} takes {wanted} argument{'s' * (wanted > 1)}, not {given}")


def _whole(node: ast.expr, complaint: str) -> int:
    number = whole_number(node)
    if number is None or abs(number) >= 2**31:
        raise ValueError(complaint)
    return number


def option(key: str, node: ast.expr) -> object:
    given = node.value if isinstance(node, ast.Constant) else node
    if key == "keepdims" and not isinstance(given, bool):
        raise ValueError("keepdims is True or False")
    if key == "ddof":
        return _whole(node, "ddof is a whole number")
    if key == "n":
        return _whole(node, "matrix_power's exponent is a whole number, written in digits")
    if key == "keepdims" or given is None or (key == "ord" and isinstance(given, str)):
        return given
    if key == "ord":
        return _whole(node, "ord is 1, 2 or 'fro'")
    complaint = f"{key} is a whole number, several of them in brackets, or None"
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(_whole(number, complaint) for number in node.elts)
    return _whole(node, complaint)
