"""Reading a network's equations, which take one example from x to f."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import sympy as sp

from symgrad.calculus.learner import Mask
from symgrad.calculus.primitives import abstract
from symgrad.ir.equations import Program, Setting, Shape, unused
from symgrad.language.catalogue import ACTIVATIONS
from symgrad.language.checks import checked_rate
from symgrad.language.reader import formulas, lines
from symgrad.language.reader.expressions import MATRIX_FUNCTIONS, Reader
from symgrad.language.reader.tensors import StepList, Tensor, axes_for, describe


@dataclass(frozen=True)
class Prediction:
    """`program` ends in the vector f. `last` is the activation that f's equation applies last."""

    program: Program
    masks: tuple[Mask, ...]
    last: str


class _NetworkReader(Reader):
    """Also reads `dropout`, adding to `masks`. `names` are all that are taken, and the line's mask may be `called`."""

    def __init__(
        self,
        written: StepList,
        line: lines.Line,
        masks: dict[Mask, Shape],
        names: set[str],
        called: Sequence[str],
        functions: Sequence[str],
    ) -> None:
        super().__init__(written, line.text, functions={name: abstract(name) for name in functions})
        self.line, self.masks, self.names, self.called = line, masks, names, called

    def call(self, name: str, node: ast.Call) -> Tensor:
        if name in (*MATRIX_FUNCTIONS, "solve"):
            raise ValueError(f"a network cannot use {name}; a Graph can, and gives its gradient to any optimiser")
        if name != "dropout":
            return super().call(name, node)
        if len(node.args) != 2 or node.keywords:
            raise ValueError("dropout takes a vector and a rate, as in dropout(h, 0.2)")
        if node is self.line.tree and self.line.name == "f":
            raise ValueError("f cannot have dropout, which would drop the predictions")
        thinned, rate = self.array(node.args[0]), _rate(node.args[1])
        if len(thinned.axes) != 1:
            raise ValueError(f"dropout takes a vector, not shape {describe(thinned.shape)}")
        if rate == 0:
            return thinned
        taken = self.names | self.written.shapes.keys()
        own, site = self.called or (next(f"m{n}" for n in count(1) if f"m{n}" not in taken), self._site(node))
        mask = Mask(own, site, rate)
        self.masks[mask] = self.written.shapes[mask.name] = thinned.shape
        return self.written.mapped(lambda h, m: h * m / (1 - rate), [thinned, self.name(mask.name)])

    def _site(self, node: ast.Call) -> str:
        """The line's name where dropout is all of it, and otherwise the name of what is thinned, if it has one."""
        inner = node is not self.line.tree
        name = node.args[0].id if inner and isinstance(node.args[0], ast.Name) else self.line.name
        return unused(name, {mask.site for mask in self.masks})


def _rate(node: ast.expr) -> sp.Expr:
    match node:
        case ast.Name(name):
            return Setting(str(checked_rate("dropout", name)))
        case ast.Constant(rate):
            return formulas.number(checked_rate("dropout", rate))
    raise ValueError("dropout must be at least 0 and below 1, or a name")


@lru_cache(maxsize=256)
def read(
    equations: str,
    declared: tuple[tuple[str, tuple], ...],
    parameters: tuple[str, ...],
    named_masks: tuple[tuple[str, str, str], ...],
    functions: tuple[str, ...],
) -> Prediction:
    parsed, shapes = lines.parse(equations), lines.symbolic(dict(declared))
    given = lines.inputs(parsed, shapes)
    _check_names(parsed, given, parameters)
    names = {*given, *shapes, *(line.name for line in parsed), "y", "c"}
    # Each product is one matrix times one vector, as in a stack.
    written = StepList({name: given[name] for name in ("x", *parameters)}, taken=names, longest_product=2)
    masks: dict[Mask, Shape] = {}
    called = {line: rest for line, *rest in named_masks}

    def read_line(line: lines.Line) -> Tensor:
        tensor = _NetworkReader(written, line, masks, names, called.get(line.name, ()), functions).array(line.tree)
        return Tensor(axes_for([sp.S.One]), tensor.terms) if line.name == "f" and not tensor.axes else tensor

    lines.write(written, parsed, {name: shape for name, shape in shapes.items() if shape or name != "f"}, read_line)
    if len(written.shapes["f"]) != 1:
        raise ValueError(f"f is the prediction for one example, so a vector, not shape {describe(written.shapes['f'])}")
    outermost = getattr(getattr(parsed[-1].tree, "func", None), "id", None)
    last = outermost if outermost in (*ACTIVATIONS, "softmax") else "identity"
    if last == "softmax" and written.shapes["f"] == (1,):
        raise ValueError("softmax over one unit is always 1; use sigmoid, or a unit for each class")
    inputs = {name: written.shapes[name] for name in ("x", *parameters, *(mask.name for mask in masks))}
    program = Program(inputs, tuple(written.steps), parameters, frozenset(written.hidden), demands=written.demands)
    return Prediction(program, tuple(masks), last)


def _check_names(parsed: list[lines.Line], given: dict[str, Shape], parameters: tuple[str, ...]) -> None:
    if parsed[-1].name != "f":
        raise ValueError(f"the last equation must define the prediction f, not {parsed[-1].name}")
    if "y" in given or any(line.name == "y" for line in parsed):
        raise ValueError("y is the target, which belongs to the loss; choose another name")
    if len(given.get("x", ())) != 1 or "x" in parameters:
        raise ValueError("the equations must read one example x, a vector whose length is in shapes")
    for name in given:
        if name != "x" and name not in parameters:
            raise ValueError(f"{name} is not x, a parameter, or defined by an equation")
    needed = {"f"}
    for line in reversed(parsed):
        if line.name in needed:
            needed.update(node.id for node in line.reads)
    for name in ("x", *parameters):
        if name not in given or name not in needed:
            raise ValueError(f"{name} must be an input of the equations that f depends on")
        if len(given[name]) > 2:
            raise ValueError(f"a parameter has at most two axes, and {name} has shape {describe(given[name])}")
