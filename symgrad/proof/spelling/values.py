"""The values at one point that end a line of worked numbers, as in q̄ = z = −4."""

import ast
import re
from collections.abc import Sequence

from symgrad.proof.spelling import nodes

# An array as a page lays it out, which may be abridged. No formula is written so.
GRID = re.compile(r"(?=.*[⎡…⋮])[⎡\[][-\d\s.,;×⁻⁰¹²³⁴⁵⁶⁷⁸⁹…⋮⋱⎡⎢⎣⎤⎥⎦\[\]ᵀ]*\Z")


def has_names(tree: ast.expr) -> bool:
    """Those of functions and of π do not count."""
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return any(
        isinstance(node, nodes.Sign | nodes.Setting) or (isinstance(node, ast.Name) and node.id != "pi")
        for node in ast.walk(tree)
        if node not in called
    )


def count_formulas(sides: Sequence[ast.expr], own_bar: str) -> int:
    """How many sides come before the values. Numbers that follow only a gradient's name are claimed as its formula."""

    def is_a_name(side: ast.expr) -> bool:
        array = side.value if isinstance(side, ast.Subscript) else side
        return isinstance(side, nodes.Partial) or getattr(array, "id", None) == own_bar

    first = next((number for number, side in enumerate(sides, 1) if not is_a_name(side)), len(sides))
    return max([first, *(number for number, side in enumerate(sides, 1) if has_names(side))])


def is_one_number(tree: ast.expr) -> bool:
    return not any(isinstance(node, ast.List | ast.Tuple | nodes.Stacked) for node in ast.walk(tree))


def decimals(tree: ast.expr) -> list[float]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, float)]
