"""What each name in a formula is, from the text alone: an array that is read, an index that is bound, or a size."""

import ast
from collections.abc import Container, Iterator
from typing import Literal

REDUCTIONS = ("sum", "mean", "prod", "logsumexp", "max", "min")
# Where the sizes begin among a function's arguments.
_SIZES_FROM = {"eye": 0, "ones": 0, "zeros": 0, "arange": 0, "range": 0, "normal": 0, "reshape": 1, "pad": 1}

Role = Literal["array", "look-up", "size", "index"]


def places_of(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def summed_over(node: ast.expr) -> list[ast.Name]:
    """The indices of sum(term, i, j). In max and min, further arguments are rivals instead."""
    match node:
        case ast.Call(ast.Name("sum" | "mean" | "prod" | "logsumexp"), [_, *rest]):
            indices = [index for index in rest if isinstance(index, ast.Name)]
            return indices if len(indices) == len(rest) else []
    return []


def terms_of(node: ast.expr) -> list[ast.expr]:
    """What a formula's arithmetic joins, apart from numbers."""
    found, waiting = [], [node]
    while waiting:
        match node := waiting.pop():
            case ast.BinOp(left, _, right):
                waiting += [right, left]
            case ast.UnaryOp(_, operand):
                waiting.append(operand)
            case _:
                found += [node] * (not isinstance(node, ast.Constant))
    return found


def shifted(tree: ast.expr) -> set[str]:
    """The names that are part of arithmetic or of a comparison."""
    kinds = ast.BinOp | ast.UnaryOp | ast.Compare
    inner = (child for node in ast.walk(tree) if isinstance(node, kinds) for child in ast.iter_child_nodes(node))
    return {child.id for child in inner if isinstance(child, ast.Name)}


def compares_an_index(node: ast.Compare, indices: Container[str]) -> bool:
    """In such a comparison, as in i + a < N, the name of a size means that size."""
    sides = (node.left, *node.comparators)
    return any(isinstance(term, ast.Name) and term.id in indices for side in sides for term in terms_of(side))


def uses(
    tree: ast.expr, bound: frozenset[str] = frozenset(), sizes: Container[str] = (), role: Role = "array"
) -> Iterator[tuple[ast.Name, Role]]:
    """Each name that is not a bound index, and each place where an index is bound, in no order."""
    waiting: list[tuple[ast.expr, frozenset[str], Role]] = [(tree, bound, role)]
    while waiting:
        node, bound, role = waiting.pop()
        inner: list[tuple[ast.expr, Role]]
        match node:
            case ast.Name(name):
                if name not in bound or role == "index":
                    yield node, "size" if role == "look-up" and name in sizes else role
                continue
            case ast.Subscript(operand):
                inner = [(operand, "array")]
                inner += [(place, "look-up" if isinstance(place, ast.Name) else "size") for place in places_of(node)]
            case ast.GeneratorExp(body, ranges):
                for each in ranges:
                    waiting += [(each.iter, bound, "size"), (each.target, bound, "index")]
                    bound |= {each.target.id}  # type: ignore[attr-defined]
                    waiting += [(test, bound, "array") for test in each.ifs]
                inner = [(body, "array")]
            case ast.Call(_, [body, *_]) if indices := summed_over(node):
                bound |= {index.id for index in indices}
                inner = [(body, "array"), *((index, "index") for index in indices)]
            case ast.Call(ast.Name("dropout"), arguments):
                inner = [(argument, "array") for argument in arguments[:1]]
            case ast.Call(function, arguments, options):
                name = getattr(function, "id", "")
                first = (
                    0 if name in ("floor", "min", "Min") and role == "size" else _SIZES_FROM.get(name, len(arguments))
                )
                inner = [(argument, "array" if n < first else "size") for n, argument in enumerate(arguments)]
                inner += [(option.value, "size") for option in options]
            case ast.Compare(left, _, others) if compares_an_index(node, bound):
                terms = (term for side in (left, *others) for term in terms_of(side))
                inner = [(term, "size" if getattr(term, "id", "") in sizes else "array") for term in terms]
            case ast.BinOp(left, ast.FloorDiv(), right):
                inner = [(left, "size"), (right, "size")]
            case ast.Attribute(operand):
                inner = [(operand, "array")]
            case _:
                inner = [(child, role) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        waiting += [(child, bound, its) for child, its in inner]
