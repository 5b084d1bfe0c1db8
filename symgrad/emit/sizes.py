"""Source for sizes and subscripts. A formula in the named sizes is worked out once, in Python, and read from `n`."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symgrad.emit.scalars import has_minus
from symgrad.ir.equations import Index, Program, Setting, Shape, Size, free_indices
from symgrad.ir.ranges import look_ups, step_of
from symgrad.plan.batch import ROWS
from symgrad.plan.sizes import limits


def in_python(formula: sp.Basic) -> str:
    """A formula in the sizes, or a condition on them, in whole-number arithmetic."""
    if isinstance(formula, sp.Rel):
        return f"{in_python(formula.lhs)} {formula.rel_op} {in_python(formula.rhs)}"
    if isinstance(formula, sp.And | sp.Or):
        return "(" + f" {type(formula).__name__.lower()} ".join(map(in_python, formula.args)) + ")"
    if isinstance(formula, sp.Symbol):
        return f"n[{formula.name!r}]"
    if isinstance(formula, sp.Mod):
        return "(({}) % ({}))".format(*map(in_python, formula.args))
    if isinstance(formula, sp.Min | sp.Max):
        return f"{type(formula).__name__.lower()}({', '.join(map(in_python, formula.args))})"
    if isinstance(formula, sp.ceiling):
        return f"(-{in_python(sp.floor(-formula.args[0], evaluate=False))})"
    above, below = sp.fraction(sp.together(formula.args[0] if isinstance(formula, sp.floor) else formula))
    if below != 1:
        return f"(({in_python(above)}) // ({in_python(below)}))"
    inner = formula.atoms(sp.Symbol, sp.Function, sp.Min, sp.Max)
    return str(formula.xreplace({part: sp.Symbol(in_python(part)) for part in inner}))


class Sizes:
    """`derived` has the source of each formula that has been asked for, by its key in `n`."""

    def __init__(self) -> None:
        self.derived: dict[str, str] = {}

    def key(self, size: sp.Expr) -> Any:
        """A number, or its key."""
        if size.is_Symbol or size.is_number:
            return size.name if size.is_Symbol else int(size)
        self.derived[str(size)] = in_python(size)
        return str(size)

    def shape(self, shape: Shape) -> tuple[int | str, ...]:
        return tuple(map(self.key, shape))

    def value(self, size: sp.Expr) -> str:
        """Of a size, a setting, or a place that is counted from the end of an axis."""
        offset, rest = sp.S(size).as_coeff_Add()
        if rest == 0 or rest == ROWS:
            return str(offset) if rest == 0 else "rows"
        if isinstance(rest, Size | Setting):
            return f"n[{rest.name!r}]" + (f" {'-+'[bool(offset > 0)]} {abs(offset)}" if offset else "")
        return f"n[{self.key(size)!r}]"

    def subscript(self, place: sp.Expr, letters: Mapping[Index, str]) -> str:
        """An index without a letter is that of an axis of length 1."""
        place = sp.S(place)
        indices = [index for index in letters if index in free_indices(place)]
        pieces = [(sp.S(step_of(place, index)), letters[index]) for index in indices]
        offset = sp.expand(place.xreplace(dict.fromkeys(free_indices(place), sp.S.Zero)))
        if not pieces:
            return self.value(offset)
        text = ""
        for step, letter in sorted(pieces, key=lambda piece: has_minus(piece[0])) + [(offset, "")] * (offset != 0):
            size = self.value(-step if has_minus(step) else step)
            size = f"({size})" if " " in size.rpartition("]")[2] else size
            product = f"{size} * {letter}".removeprefix("1 * ") if letter else size
            text += f" {'+-'[has_minus(step)]} {product}"
        return text.removeprefix(" + ").strip()

    def demands(self, program: Program) -> dict[str, str]:
        return {_spelt(demand): in_python(demand) for demand in limits(program)[1]}

    def look_ups(self, program: Program) -> list[tuple[str, tuple[tuple[Any, ...], ...], Any]]:
        return [(name, tuple(map(self.shape, slices)), self.key(size)) for name, slices, size in look_ups(program)]

    def solve(self, shapes: Iterable[Shape]) -> None:
        """Derive each size that the arguments give only within a formula, as an axis of length N + 1 gives N."""
        lengths = sorted({size for shape in shapes for size in shape}, key=str)
        known = {size for size in lengths if size.is_Symbol}
        for length in lengths * len(lengths):
            unknown = length.free_symbols - known
            if len(unknown) == 1 and not length.atoms(sp.Function) and sp.degree(length, *unknown) == 1:
                (size,) = unknown
                self.derived[size.name] = in_python(*sp.solve(length - Size(str(length)), size, check=False))
                known.add(size)
        for size in sorted(sp.Tuple(*lengths).free_symbols - known, key=str):
            raise ValueError(f"the shapes do not say what {size} is; let it be the whole length of some axis")


def _spelt(demand: sp.Basic) -> str:
    if isinstance(demand, sp.Eq) and isinstance(demand.lhs, sp.Mod) and demand.rhs == 0:
        return "{1} must divide {0}".format(*demand.lhs.args)
    words = {">=": "be at least", "<=": "be at most", ">": "be above", "<": "be below", "==": "equal"}
    if isinstance(demand, sp.Rel) and demand.rel_op in words:
        return f"{demand.lhs} must {words[demand.rel_op]} {demand.rhs}"
    return f"{demand} must hold"
