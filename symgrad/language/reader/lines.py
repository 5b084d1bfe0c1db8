"""Reading a list of equations into steps."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from symgrad.ir.equations import Program, Shape, Size
from symgrad.language.catalogue import unknown
from symgrad.language.checks import checked_name
from symgrad.language.reader import syntax
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.tensors import MOST_AXES, StepList, Tensor, describe


@dataclass(frozen=True)
class Line:
    """`name = ...` as the user wrote it. The places in `tree` count characters of `text`."""

    name: str
    text: str
    tree: ast.expr

    @property
    def reads(self) -> list[ast.Name]:
        """The names of arrays that the line reads, from left to right."""
        found, waiting = [], [self.tree]
        while waiting:
            match node := waiting.pop():
                case ast.Name():
                    found.append(node)
                case ast.Subscript(operand):
                    waiting.append(operand)
                case ast.Call(ast.Name("eye" | "ones" | "zeros"), sizes):
                    waiting += [size for size in sizes if isinstance(size, ast.Call)]
                case ast.Call(ast.Name("dropout"), arguments):
                    waiting += arguments[:1]
                case ast.Call(_, arguments):
                    waiting += arguments
                case _:
                    waiting += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return sorted(found, key=lambda name: name.col_offset)


def parse(equations: str) -> list[Line]:
    """The lines of a declaration's `equations`, which has one equation a line."""
    lines = []
    for text in equations.split("\n"):
        left = re.match(r"([^\W\d]\w*) ?=(?!=)(?=.*\S)", text)
        if not left:
            raise syntax.marked("expected an equation, such as c = sum(x**2)", text, 0, len(text))
        try:
            tree = syntax.parse(" " * left.end() + text[left.end() :])
        except ValueError as error:
            raise ValueError(f"in the equation for {left[1][:40]}: {error}") from None
        lines.append(Line(checked_name(left[1]), text, tree))
    return lines


def symbolic(shapes: Mapping[str, tuple[int | str, ...]]) -> dict[str, Shape]:
    for name, shape in shapes.items():
        if len(shape) > MOST_AXES:
            raise ValueError(f"{name} has {len(shape)} axes, and an array may have at most {MOST_AXES}")
    return {
        name: tuple(Size(size) if isinstance(size, str) else sp.Integer(size) for size in shape)
        for name, shape in shapes.items()
    }


def inputs(lines: Sequence[Line], shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """The names that are read but never defined, in order of appearance, with their shapes."""
    later, found = {line.name for line in lines}, {}
    defined: set[str] = set()
    for line in lines:
        if line.name in defined:
            raise syntax.marked(f"{line.name} is defined twice; give each value its own name", line.text, 0)
        for node in line.reads:
            if node.id in later:
                raise syntax.refusal(f"{node.id} is used before it is defined", line.text, node)
            if node.id not in defined:
                found[checked_name(node.id)] = shapes.get(node.id, ())
        later.remove(line.name)
        defined.add(line.name)
    spare = {name.lower(): name for name in shapes if name not in found and name not in defined}
    for name in found:
        if name not in shapes and name.lower() in spare:
            raise ValueError(f"{spare[name.lower()]} has a shape and is never used, and {name} is used and has none")
    return found


def write(
    written: StepList, lines: Sequence[Line], shapes: Mapping[str, Shape], read: Callable[[Line], Tensor]
) -> None:
    for line in lines:
        try:
            tensor = read(line)
        except RecursionError:
            raise ValueError(f"the equation for {line.name} is nested too deeply; split it into several") from None
        if shapes.get(line.name, tensor.shape) != tensor.shape:
            both = f"{describe(tensor.shape)}, but is declared as {describe(shapes[line.name])}"
            raise syntax.marked(f"{line.name} has shape {both}", line.text, 0, len(line.text))
        written.define(line.name, tensor)


@lru_cache(maxsize=256)
def _written(equations: str, declared: tuple[tuple[str, Shape], ...], literal: bool) -> Program:
    lines, shapes = parse(equations), dict(declared)
    given = inputs(lines, shapes)
    written = StepList(given, taken=[*(line.name for line in lines), *shapes], literal=literal)
    write(written, lines, shapes, lambda line: Reader(written, line.text).array(line.tree))
    return Program(given, tuple(written.steps), tuple(given), frozenset(written.hidden))


def program(
    equations: str, declared: Mapping[str, tuple[int | str, ...]], wrt: Sequence[str] | None, literal: bool = False
) -> Program:
    shapes = symbolic(declared)
    written = _written(equations, tuple(shapes.items()), literal)
    given = dict(written.inputs)
    for name in wrt or ():
        if name in written.shapes and name not in given and name not in written.hidden:
            raise ValueError(f"wrt takes inputs, and {name} is defined by an equation")
        if name not in given and name not in shapes:
            raise unknown("input", name, tuple(given))
        given.setdefault(name, shapes.get(name, ()))
    if not given:
        raise ValueError("the equations have no input to differentiate with respect to")
    return replace(written, inputs=given, wrt=tuple(wrt or given))
