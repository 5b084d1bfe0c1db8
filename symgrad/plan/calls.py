"""Calls as the routines that do them. Each reads its operands where they lie, and each matrix is factored once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entry, parts
from symgrad.ir.rewriting import Names

# The axes of one result, where those are not two.
_AXES = dict.fromkeys(("det", "signdet", "logdet", "logabsdet"), 0)
_AXES |= dict.fromkeys(("eigvalsh", "svdvals", "reciprocals"), 1)
_FACTORS = dict.fromkeys(("solve", "inv", "cofactor", "det", "signdet", "logdet", "logabsdet"), "lu")
_FACTORS |= {"eigvalsh": "eigh", "eigenvectors": "eigh", "svdvals": "svd", "svd_u": "svd", "svd_vt": "svd"}
_VECTORS = ("eigenvectors", "svd_u", "svd_vt")
FACTORISATIONS = ("lu", "eigh", "eigh_values", "svd", "svd_values")


@dataclass(frozen=True)
class View:
    """For each leading axis of an operand, the call's that it follows, or None if it has one place."""

    axes: tuple[int | None, ...]
    transposed: bool = False


@dataclass(frozen=True)
class Stacked(Call):
    """A call with `indices` for its leading axes, of which one may be a loop's turn, and a view of each operand."""

    indices: tuple[Index, ...] = field(compare=False)
    views: tuple[View, ...]

    @property
    def places(self) -> Iterator[tuple[str, tuple[sp.Expr, ...]]]:
        """Each operand, with its leading subscripts."""
        for name, view in zip(self.reads, self.views):
            yield name, tuple(sp.S.Zero if axis is None else self.indices[axis] for axis in view.axes)


def stacked(call: Call, shapes: Mapping[str, Shape], turn: Index | None = None) -> Stacked:
    if isinstance(call, Stacked):
        return call
    solves = call.function == "solve"
    count = len(shapes[call.reads[0]]) - 2 if solves else len(call.shape) - _AXES.get(call.function, 2)
    indices = tuple(turn if turn and not n else Index(f"#{n}", size) for n, size in enumerate(call.shape[:count]))
    views = (View(tuple(range(count))),) * len(call.reads)
    return Stacked(call.name, call.shape, call.function, call.reads, indices, views)


def lower_triangle(call: Call) -> Equation:
    *leading, i, j = (Index(f"#{n}", size) for n, size in enumerate(call.shape))
    indices = (*getattr(call, "indices", leading), i, j)
    body = Where(sp.Le(j, i), entry(call.reads[0], *indices), 0)
    return Equation(call.name, indices, (Term(body.xreplace({k: 0 for k in indices if k.size == 1})),))


def with_factorisations(steps: Sequence[Step], names: Names, shapes: Mapping[str, Shape]) -> list[Step]:
    """Each call comes after the factorisation that it needs. Those that are alike become one in `Contraction`."""
    equations = {step.name: step for step in steps if isinstance(step, Equation)}
    found = [_direct(stacked(step, shapes), equations, shapes) if isinstance(step, Call) else step for step in steps]
    vectors = {(_FACTORS[c.function], c.reads[0]) for c in found if isinstance(c, Call) and c.function in _VECTORS}

    def expanded(step: Step) -> Iterator[Step]:
        if not isinstance(step, Stacked) or step.function not in _FACTORS:
            yield lower_triangle(step) if isinstance(step, Call) and step.function == "tril" else step
            return
        kind, (matrix, *others), (view, *views) = _FACTORS[step.function], step.reads, step.views
        *leading, m, n = shapes[matrix]
        # A solve with Aᵀ can use the factors of A, and so can a determinant or a symmetric part.
        turned = view.transposed and step.function in ("inv", "cofactor", "svdvals", "svd_u", "svd_vt")
        function = "solve_transposed" if step.function == "solve" and view.transposed else step.function
        k = step.shape[-2 if function == "svd_vt" else -1] if kind == "svd" else n
        if kind != "lu" and (kind, matrix) not in vectors:
            kind += "_values"
        rows = {"lu": n + 2, "eigh": n + 1, "svd": m + n + 1}.get(kind, sp.S.One)
        indices = tuple(Index(f"#one{n}", 1) if a is None else step.indices[a] for n, a in enumerate(view.axes))
        own = (View(tuple(range(len(leading))), turned),)
        factors = Stacked(names.part(step.name, kind), (*leading, rows, k), kind, (matrix,), indices, own)
        yield factors
        yield replace(step, function=function, reads=(factors.name, *others), views=(View(view.axes), *views))

    return [each for step in found for each in expanded(step)]


def _direct(call: Stacked, equations: Mapping[str, Equation], shapes: Mapping[str, Shape]) -> Stacked:
    """Past the equations that only spread, reorder or transpose an operand."""
    if call.function == "tril":
        return call
    reads, views = list(call.reads), list(call.views)
    for n in range(len(reads)):
        while reads[n] in equations and (source := _source(equations[reads[n]], views[n], shapes)):
            reads[n], views[n] = source
    return replace(call, reads=tuple(reads), views=tuple(views))


def _source(step: Equation, view: View, shapes: Mapping[str, Shape]) -> tuple[str, View] | None:
    body = step.elementwise if step.reduce == "sum" and len(step.terms) == 1 else None
    if not isinstance(body, sp.Indexed):
        return None
    single = {index: sp.S.Zero for index in step.indices if index.size == 1}
    name, at = parts(body.xreplace(single))
    own = [(single.get(index, index), index.size) for index in step.indices]
    outer, inner = own[: len(view.axes)], own[len(view.axes) :]
    read = list(zip(at, shapes[name]))
    leading, core = read[: -len(inner)], read[-len(inner) :]
    moving = [place for place in leading if place != (0, 1)]
    if core not in (inner, inner[::-1]) or len(set(moving)) < len(moving) or not set(moving) <= set(outer):
        return None
    axes = tuple(None if place == (0, 1) else view.axes[outer.index(place)] for place in leading)
    return name, View(axes, view.transposed != (core != inner))
