"""Arrays as index expressions, which are written down as steps only when they have to be."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import sympy as sp

from symgrad.calculus.primitives import Log1p
from symgrad.ir.equations import Call, Equation, Index, Reduce, Shape, Step, Term, entry, free_indices
from symgrad.ir.indices import collapsed
from symgrad.ir.ranges import Within

MOST_AXES = 4
MOST_STEPS = 5000
# A derivative grows with the square of its body, so a larger body is cut into steps.
LARGEST_BODY = 60


class Mismatch(ValueError):
    """Shapes that do not fit an operation."""


def describe(shape: Shape) -> str:
    """A shape as NumPy writes it."""
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def axes_for(shape: Iterable[sp.Expr]) -> tuple[Index, ...]:
    """Indices that are distinct from all others."""
    return tuple(Index(f"#{next(_serial)}", size) for size in shape)


_serial = count()


@dataclass(frozen=True)
class Tensor:
    """The array whose entry at `axes` is the sum of the terms."""

    axes: tuple[Index, ...]
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, body: sp.Expr, axes: Sequence[Index] = ()) -> Tensor:
        return cls(tuple(axes), (Term(body),))

    @classmethod
    def named(cls, name: str, shape: Shape) -> Tensor:
        axes = axes_for(shape)
        return cls.of(entry(name, *axes), axes)

    @property
    def shape(self) -> Shape:
        return tuple(axis.size for axis in self.axes)

    @property
    def is_plain(self) -> bool:
        """Whether there is one term and no sum in it."""
        return len(self.terms) == 1 and not self.terms[0].over

    @property
    def body(self) -> sp.Expr:
        (term,) = self.terms
        return term.body

    def at(self, indices: Sequence[sp.Expr]) -> tuple[Term, ...]:
        """The terms of one entry, with new bound indices, so that it can be multiplied by anything."""
        terms = []
        for term in self.terms:
            over = axes_for(index.size for index in term.over)
            terms.append(Term(term.body.xreplace(dict(zip(self.axes + term.over, (*indices, *over)))), over))
        return tuple(terms)

    def spread(self, axes: Sequence[Index]) -> tuple[Term, ...]:
        """The terms after broadcasting to `axes`."""
        trailing = axes[len(axes) - len(self.axes) :]
        return self.at([axis if axis.size == size else sp.S.Zero for axis, size in zip(trailing, self.shape)])


def summed(terms: Iterable[Term], over: Sequence[Index] = ()) -> list[Term]:
    """The terms summed over more indices, with their Kronecker deltas collapsed."""
    pieces = [piece for term in terms for piece in collapsed(Term(term.body, (*term.over, *over)))]
    # A fixed place, as in x[3], is among the program's demands.
    fixed = {test: 1 for piece in pieces for test in piece.body.atoms(Within) if not free_indices(test)}
    return [Term(piece.body.xreplace(fixed), piece.over) for piece in pieces] if fixed else pieces


def gathered(axes: Sequence[Index], terms: Iterable[Term]) -> Tensor:
    """A sum of terms, where those with no bound index become one."""
    terms = [term for term in terms if term.body != 0]
    plain = sp.Add(*(term.body for term in terms if not term.over))
    sums = [term for term in terms if term.over]
    if plain != 0 or not sums:
        place = next((n for n, term in enumerate(terms) if not term.over), 0)
        sums.insert(place, Term(plain))
    return Tensor(tuple(axes), tuple(sums))


def broadcast(shapes: Sequence[Shape]) -> Shape:
    result: Shape = ()
    for shape in shapes:
        rank = max(len(result), len(shape))
        pairs = list(zip(*((sp.S.One,) * (rank - len(s)) + s for s in (result, shape))))
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            raise Mismatch(f"shapes {describe(result)} and {describe(shape)} do not broadcast together")
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


class StepList:
    """The steps written so far, and the shape of every name.

    `outer` are indices that stand for one fixed entry, as in a formula for w[k, j]. A step that depends on any
    of them has them as its first axes. `longest_product` is the most arrays that are multiplied in one term.
    If `literal`, each log and root is a step, so that sqrt(x)**2 keeps its domain and does not become x.
    """

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        *,
        taken: Iterable[str] = (),
        outer: Sequence[Index] = (),
        longest_product: int = 5,
        literal: bool = False,
    ) -> None:
        self.shapes = dict(shapes)
        self.steps: list[Step] = []
        self.hidden: set[str] = set()
        self.outer = tuple(outer)
        self.longest_product, self.literal = longest_product, literal
        taken = {*shapes, *taken}
        self._names = (name for n in count(1) if (name := f"t{n}") not in taken)
        self._known: dict[Step, str] = {}

    def define(self, name: str, tensor: Tensor) -> None:
        """Write `name = tensor`, a line of the user's own."""
        equation = self._equation(name, tensor)
        last = self.steps[-1] if self.steps else None
        if last and last.name in self.hidden and equation.terms == (Term(entry(last.name, *equation.indices)),):
            # The line is nothing but its last hidden step, as in C = inv(A).
            self.hidden.remove(last.name)
            del self.shapes[last.name], self.steps[-1], self._known[replace(last, name="")]
            self._write(replace(last, name=name))
        else:
            self._write(equation)

    def step(self, tensor: Tensor, reduce: Reduce = "sum") -> Tensor:
        """The same array, as the entries of a hidden step."""
        outer = tuple(index for index in self.outer if any(term.body.has(index) for term in tensor.terms))
        name = self._hide(self._equation("", Tensor(outer + tensor.axes, tensor.terms), reduce))
        return Tensor.of(entry(name, *outer, *tensor.axes), tensor.axes)

    def plain(self, tensor: Tensor) -> Tensor:
        """The same array, fit to be an operand of element-wise work."""
        small = tensor.is_plain and _nodes(tensor.body) <= LARGEST_BODY
        return tensor if small or not isinstance(tensor.terms[0].body, sp.Expr) else self.step(tensor)

    def entries(self, tensor: Tensor) -> Tensor:
        """The same array, with a body that is a single entry."""
        return tensor if tensor.is_plain and isinstance(tensor.body, sp.Indexed) else self.step(tensor)

    def call(self, function: str, operands: Sequence[Tensor], shape: Shape) -> Tensor:
        reads = []
        for tensor in operands:
            if any(term.body.has(index) for term in tensor.terms for index in self.outer):
                raise ValueError(f"{function} needs a whole matrix, with no free index in it")
            whole = tensor.is_plain and isinstance(tensor.body, sp.Indexed) and tensor.body.indices == tensor.axes
            reads.append((tensor if whole else self.step(tensor)).body.base.name)
        return Tensor.named(self._hide(Call("", shape, function, tuple(reads))), shape)

    def mapped(self, function: Callable[..., sp.Expr], operands: Sequence[Tensor]) -> Tensor:
        """An element-wise function of the operands, broadcast together."""
        axes = axes_for(broadcast([operand.shape for operand in operands]))
        result = Tensor.of(function(*(self.plain(operand).spread(axes)[0].body for operand in operands)), axes)
        return self.step(result) if self.literal and has_domain(result.body) else result

    def _hide(self, unnamed: Step) -> str:
        """Equal hidden steps are one. A user's own name never stands in for one, as its bar would gain a path."""
        if unnamed not in self._known or self.literal:
            name = self._known[unnamed] = next(self._names)
            self._write(replace(unnamed, name=name))
            self.hidden.add(name)
        return self._known[unnamed]

    def _write(self, step: Step) -> None:
        if len(self.steps) >= MOST_STEPS:
            raise ValueError(f"the equations take more than {MOST_STEPS} steps")
        if len(step.shape) > MOST_AXES:
            raise ValueError(f"shape {describe(step.shape)} has more than {MOST_AXES} axes")
        self.steps.append(step)
        self.shapes[step.name] = step.shape

    def _equation(self, name: str, tensor: Tensor, reduce: Reduce = "sum") -> Equation:
        """An equation with readable indices, chosen so that equal arrays give equal equations."""
        free = _lettered(tensor.axes, ())
        terms = []
        for term in tensor.terms:
            bound = _lettered(term.over, free)
            terms.append(Term(term.body.xreplace(dict(zip(tensor.axes + term.over, free + bound))), bound))
        return Equation(name, free, tuple(terms), reduce)


def has_domain(body: sp.Basic) -> bool:
    """Whether a log or a root in it can be undefined."""
    roots = (power for power in body.atoms(sp.Pow) if not power.exp.is_Integer)
    return any(not node.args[0].is_nonnegative for node in (*body.atoms(sp.log, Log1p), *roots) if not node.is_number)


def _lettered(indices: Sequence[Index], others: Sequence[Index]) -> tuple[Index, ...]:
    """The indices renamed: each after its size where that has a name (k runs over K), or else i, j, k and so on."""
    used = {index.name for index in others}
    named = []
    for index in indices:
        own = str(index.size)[0].lower()
        letters = [own] * (own.isalpha() and own != str(index.size)) + list("ijklmnpqrs")
        name = next(n for n in (*letters, *(f"i{n}" for n in range(len(used) + 1))) if n not in used)
        used.add(name)
        named.append(Index(name, index.size))
    return tuple(named)


def _nodes(body: sp.Basic) -> int:
    return 1 if isinstance(body, sp.Indexed) else 1 + sum(map(_nodes, body.args))
