"""What a textbook writes and Python cannot. A parsed formula has these among Python's own nodes."""

import ast
from dataclasses import dataclass
from typing import Any


class Beside(ast.operator):
    """Two factors with no sign between them."""


class Dot(ast.operator):
    """· or ×."""


class Kron(ast.operator):
    """⊗."""


class Raised(ast.operator):
    """^, which on a square matrix is not **."""


class Inverted(ast.operator):
    """A negative exponent in raised digits, which on any matrix asks for an inverse."""


class _Node(ast.expr):
    def __init_subclass__(cls) -> None:
        cls._fields = (*cls._fields, *cls.__annotations__)  # type: ignore[misc]


@dataclass(eq=False)
class Transposed(_Node):
    value: ast.expr


class Below(ast.Subscript):
    """An entry that is written with a subscript, and not with square brackets."""


@dataclass(eq=False)
class Sign(_Node):
    """An array whose size its neighbours tell: the `identity`, `ones`, `zeros` or a `unit` vector. Or `delta`."""

    kind: str
    places: list[ast.expr]


@dataclass(eq=False)
class Setting(_Node):
    """A size, where an array has the same name."""

    name: str


@dataclass(eq=False)
class Norm(_Node):
    value: ast.expr
    kind: str


@dataclass(eq=False)
class Stacked(_Node):
    """[u; v]."""

    elts: list[ast.expr]


class Cells(Stacked):
    """One row of [a, b; c, d]."""


@dataclass(eq=False)
class Big(_Node):
    """Σ and its like. An index may have a `first` and a `last` value, or stop before an `end`."""

    how: str
    body: ast.expr
    letters: list[str]
    firsts: list[Any]
    lasts: list[Any]
    ends: list[Any]
    tests: list[ast.expr]


@dataclass(eq=False)
class Partial(_Node):
    """∂top/∂below. Under a bare ∇ there is nothing below."""

    top: ast.expr
    below: list[ast.expr]


def zero(node: ast.expr) -> ast.expr | None:
    """The node, if it is a 0 that may stand for a block."""
    is_zero = isinstance(node, ast.Constant) and node.value == 0
    return node if is_zero or (isinstance(node, Sign) and node.kind == "zeros") else None
