"""A model's Jacobian or Hessian, in any form and format."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgrad.derivation.gradient import LARGEST_EXPRESSION, LARGEST_FORMULA, Derivation
from symgrad.ir.equations import arrays_in, unused
from symgrad.language.catalogue import unknown
from symgrad.show import block_sections, training
from symgrad.show.blocks import Blocks, differentiated
from symgrad.show.formats import source, symbolic
from symgrad.show.formats.document import Document
from symgrad.show.notation import sides, tree
from symgrad.show.notation.folding import Definition, length
from symgrad.show.sections import SectionWriter


class BlockDerivation(Derivation):
    """A Jacobian or a Hessian. `formula` and `sympy` take one array's name, or two for a block of a Hessian."""

    def __init__(self, model: Any, kind: str) -> None:
        super().__init__(model)
        self.kind, self._is_lecture = kind, False
        self._declared = differentiated(model, kind)
        if kind == "hessian" and (cost := self._declared.steps[-1]).shape:
            raise ValueError(
                f"a Hessian needs a scalar cost, and {cost.name} is an array; take its Jacobian, or sum it"
            )

    def formula(self, name: str, second: str | None = None) -> str:
        """The block as text that `check` reads. One with no matrix form is given as `H[i, j] = ...`."""
        blocks, line = self._block(name, second, LARGEST_FORMULA)
        left, right = sides.of(line, blocks.shapes, "matrix")
        if left.args or len(line.indices) > 2:
            left, right = sides.of(line, blocks.shapes, "index")
            left = replace(left, args=(tree.symbol(unused(self.kind[0].upper(), blocks.shapes)), *left.args[1:]))
        return source.statement(left, source.with_sizes_apart(right, blocks.shapes))

    def sympy(self, name: str, second: str | None = None) -> sp.Expr:
        """One entry of the block, at i, j, ...: the output's indices, and then each array's."""
        blocks, line = self._block(name, second, LARGEST_EXPRESSION)
        return symbolic.expression(line, blocks.shapes)

    def _block(self, name: str, second: str | None, longest: int) -> tuple[Blocks, Definition]:
        if self.kind == "jacobian" and second is not None:
            raise ValueError("a Jacobian's block is for one array; give one name")
        key, program = (
            (name,) if self.kind == "jacobian" else (name, name if second is None else second),
            self._declared,
        )
        for each in key:
            self._refuse_look_up(each)
            if not isinstance(each, str) or each not in program.inputs:
                raise unknown("input", str(each), tuple(program.inputs))
        blocks = Blocks(self.model, self.kind, tuple(dict.fromkeys(key)), longest)
        line = blocks.lines[blocks.results[key]]
        if length(line.value) > longest or not blocks.derived.hidden.isdisjoint(arrays_in(line.value)):
            raise ValueError("this block passes through a loop, or is too long for one expression; print it instead")
        return blocks, line

    @cached_property
    def _printed(self) -> Blocks:
        return Blocks(self.model, self.kind)

    def _parts(self) -> list[str]:
        return [line.name for line in self._printed.shared]

    def _page(self, writer: SectionWriter, optimizer: str) -> Document:
        forward, *rest = block_sections.sections(self._printed, writer)
        if self._learner:
            forward = training.for_one_row(self._learner, writer)
        of = {"jacobian": " of a network's output", "hessian": " of one row's cost"}[self.kind] * bool(self._learner)
        return Document(f"The {self.kind.title()}{of}", (forward, *rest, *writer.legend()))
