"""A block of a Hessian or a Jacobian, as the subject of a person's formula."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Shape, Term, bar, entry, named_values
from symgrad.ir.rewriting import Names
from symgrad.language.reader import syntax
from symgrad.language.reader.names import places_of
from symgrad.language.reader.tensors import MOST_AXES, axes_for, describe
from symgrad.proof.question import TRUTH, Question
from symgrad.proof.spelling import further
from symgrad.proof.spelling.line import PART
from symgrad.proof.target import Target, target


class BlockQuestion(Question):
    """`TRUTH` has the axes of a row, which is an output or an entry of the first name, and then those of a column."""

    def __init__(self, model: Any, wrt: str | Sequence[str], formula: str, kind: str) -> None:
        self.kind, self.noun = kind, f"the {kind.title()}"
        super().__init__(model, wrt, formula)

    def about(self, model: Any) -> Question:
        return BlockQuestion(model, self.wrt, self.formula, self.kind).side(self._number)

    @property
    def title(self) -> str:
        if self.line.subject:
            return super().title
        of, below = self.shown(self._of), " ".join(f"∂{part.written}" for part in self._parts)
        return f"∂{'²' * (self.kind == 'hessian')}{of}/{below}{self._subscript}"

    @property
    def varied(self) -> list[str]:
        return [part.name for part in self._parts]

    @property
    def is_flattened(self) -> bool:
        return self._is_flat(self.program(self.tree).shapes["_given"])

    def _pose(self, program: Program, left: str) -> None:
        self._parts: list[Target] = []
        if self.line.subject:  # one of the parts that the blocks share
            super()._pose(program, left)
            self.rows, self.columns = self.shape, ()
            return
        self._of = "f" if self.learner and self.kind == "jacobian" else program.steps[-1].name
        if self.kind == "hessian" and program.shapes[self._of]:
            raise ValueError(f"a Hessian needs a scalar cost, and {self._of} is an array; ask for its Jacobian")
        self._parts = [target(part, "", self.tree, self.model, program) for part in _parts(self.line.wrt, self.kind)]
        names = [part.name for part in self._parts]
        for name in names:
            self._refuse_whole(name)
        self.rows, self.columns = (program.shapes[name] for name in (self._of, *names)[-2:])
        shape = self.rows + self.columns
        if len(shape) > MOST_AXES:
            raise ValueError(f"this block would have more than {MOST_AXES} axes")
        letters = self._letters(left, program)
        if len(letters) > len(shape):
            raise ValueError(f"{left} does not fit the shape {describe(shape)}")
        self._subscript = f" at [{', '.join(letters)}]" * bool(letters and not self._parts[0].places)
        self.indices = tuple(map(Index, letters, shape))
        self.name, self.target = TRUTH, Target(TRUTH, [], self.indices, self.title)

        context, _ = self._with_names(program, [])
        taken = Names([*context.shapes, *map(bar, context.shapes), *map(str, named_values(context))])
        steps, block = further.block(program, self._of, names, partial(taken.new, "_D"))
        at = (*self.indices, *axes_for(shape[len(letters) :]))
        self.backward = tuple(steps)
        new = (*steps, Equation(TRUTH, at, (Term(entry(block, *at)),)))
        self.context = replace(context, steps=context.steps + new, hidden=context.hidden | {step.name for step in new})

    def _letters(self, left: str, program: Program) -> list[str]:
        """The indices of the entry: those on the formula's left, or those of a Hessian's two names."""
        places = [place for part in self._parts for place in part.places]
        if places:
            partly = any(len(part.places) != len(program.shapes[part.name]) for part in self._parts)
            if partly or len(places) != len(self.rows + self.columns) or "[" in left:
                raise ValueError("name all of a block's indices once, as in the formula J[i,j] = ...")
        elif isinstance(tree := syntax.parse(left or "H"), ast.Subscript):
            places = places_of(tree)
        letters = [place.id for place in places if isinstance(place, ast.Name)]
        if len(set(letters) - self.whole - set(map(str, named_values(program)))) < len(places):
            raise ValueError("each axis of a block takes an index of its own, as in H[i,j] = ...")
        return letters

    def _is_flat(self, given: Shape) -> bool:
        flat = [sp.expand(sp.Mul(*side)) for side in (self.rows, self.columns)]
        return not self.indices and given != self.shape and list(map(sp.expand, given)) == flat

    def _places(self, given: Shape, axes: Sequence[Index]) -> list[Any]:
        if not self._is_flat(given):
            return super()._places(given, axes)
        sides = axes[: len(self.rows)], axes[len(self.rows) :]
        return [
            sp.Add(*(axis * sp.Mul(*(later.size for later in side[n + 1 :])) for n, axis in enumerate(side)))
            for side in sides
        ]


def _parts(wrt: str | Sequence[str], kind: str) -> list[str]:
    parts = PART.findall(wrt) if isinstance(wrt, str) else list(wrt) if isinstance(wrt, tuple | list) else []
    if kind == "hessian" and len(parts) == 1:
        parts *= 2
    if len(parts) != 1 + (kind == "hessian"):
        wanted = 'one name or two, such as "w" or "U,V"' if kind == "hessian" else "one name"
        raise ValueError(f"for a {kind.title()}, wrt must be {wanted}, not {wrt!r}")
    return parts
