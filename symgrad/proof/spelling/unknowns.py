"""Sizes that a textbook leaves unsaid, as that of I in A + λI. Each is found from what it must equal."""

import ast
from collections.abc import Iterable, Mapping

import sympy as sp

from symgrad.ir.equations import Shape, Size
from symgrad.language.reader import syntax
from symgrad.show.formats import source
from symgrad.show.notation.index_form import IndexForm

_MOST = 200


class Unknowns:
    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.shapes = shapes
        self._open: dict[sp.Symbol, tuple[ast.expr, int | None]] = {}  # each with its place, and a size to fall back on
        self._found: dict[sp.Symbol, sp.Expr] = {}
        self._waiting: list[tuple[sp.Expr, sp.Expr]] = []
        self._holes: list[tuple[list[ast.expr], int, sp.Expr]] = []

    def new(self, node: ast.expr, otherwise: int | None = None) -> sp.Expr:
        if len(self._open) + len(self._found) >= _MOST:
            raise ValueError(f"a formula may leave at most {_MOST} sizes unsaid")
        size = Size(f"?{len(self._open) + len(self._found)}")
        self._open[size] = node, otherwise
        return size

    def size(self, size: sp.Expr) -> sp.Expr:
        return sp.expand(size.xreplace(self._found)) if self._found and size.has(*self._found) else size

    def shape(self, shape: Iterable[sp.Expr]) -> Shape:
        return tuple(map(self.size, shape))

    def is_open(self, size: sp.Expr) -> bool:
        return not self._open.keys().isdisjoint(self.size(size).free_symbols)

    def equate(self, one: sp.Expr, other: sp.Expr) -> None:
        """Sizes that differ are left to the reader of equations, which says so."""
        gap = sp.expand(self.size(one) - self.size(other))
        unknown = sorted(gap.free_symbols & self._open.keys(), key=str)
        alone = [side for side in self.shape([one, other]) if side in unknown]
        if not unknown:
            return
        size = (alone or unknown)[0]
        slope = gap.coeff(size)
        value = sp.cancel(-(gap - slope * size).expand() / slope) if slope != 0 else _root(gap, size)
        if (len(unknown) > 1 and not alone) or value.has(size):
            self._waiting.append((one, other))
        elif sp.fraction(value)[1] == 1 and not value.is_nonpositive:
            self._bind(size, value)

    def _bind(self, size: sp.Symbol, value: sp.Expr) -> None:
        del self._open[size]
        self._found = {key: known.xreplace({size: value}) for key, known in self._found.items()} | {size: value}
        waiting, self._waiting = self._waiting, []
        for pair in waiting:
            self.equate(*pair)

    def fill(self, sizes: Iterable[sp.Expr]) -> list[ast.expr]:
        """A list for a node to hold. The sizes are written into it once they are known."""
        arguments: list[ast.expr] = []
        for size in sizes:
            self._holes.append((arguments, len(arguments), size))
            arguments.append(ast.Constant(1))
        return arguments

    def call(self, function: str, *sizes: sp.Expr) -> ast.Call:
        return ast.Call(ast.Name(function), self.fill(sizes), [])

    def settle(self) -> ast.expr | None:
        """Write every size. Gives the place of one that nothing tells, which is then 1."""
        untold = None
        while self._open:
            size, (node, otherwise) = min(self._open.items(), key=lambda item: item[1][1] is None)
            untold = untold or (None if otherwise else node)
            self._bind(size, sp.Integer(otherwise or 1))
        for arguments, place, size in self._holes:
            arguments[place] = self.written(self.size(size))
        return untold

    def written(self, size: sp.Expr) -> ast.expr:
        tree = syntax.parse(source.write(source.with_sizes_apart(IndexForm().place(size), self.shapes)))
        for node in ast.walk(tree):  # it stands nowhere in what was typed
            vars(node).pop("col_offset", None)
        return tree


def _root(gap: sp.Expr, size: sp.Symbol) -> sp.Expr:
    """The size at which the gap is 0, if it has only the size's square, as flatten(I) does. Otherwise the size."""
    weight = gap.coeff(size, 2)
    root = sp.sqrt(sp.factor(size**2 - gap / weight)) if weight != 0 else size
    return root if root.is_integer else size
