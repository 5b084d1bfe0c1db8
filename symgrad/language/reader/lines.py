"""Reading a list of equations into steps."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from symgrad.calculus.primitives import abstract
from symgrad.ir.equations import Program, Shape
from symgrad.ir.ranges import look_ups
from symgrad.language.catalogue import unknown
from symgrad.language.reader import sizes
from symgrad.language.reader.assignments import Assignments
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.functions import is_abstract
from symgrad.language.reader.statements import Line, inputs, numbers, parse
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import MOST_AXES, Tensor

__all__ = ["Line", "inputs", "parse", "program", "symbolic", "write"]


def symbolic(shapes: Mapping[str, tuple[int | str, ...]]) -> dict[str, Shape]:
    for name, shape in shapes.items():
        if len(shape) > MOST_AXES:
            raise ValueError(f"{name} has {len(shape)} axes, and an array may have at most {MOST_AXES}")
    return {name: tuple(map(sizes.parse, shape)) for name, shape in shapes.items()}


def write(
    written: StepList,
    lines: Sequence[Line],
    shapes: Mapping[str, Shape],
    read: Callable[[Line], Tensor],
    results: Iterable[str] = (),
) -> None:
    """`read` gives a line's right side, in the scope of its loop and of its left side's indices.

    A name that a loop assigns is the array of all its turns. But the last line's name, and each of the `results`,
    is a step that holds its last value.
    """
    arrays = {*written.shapes, *(line.name for line in lines)}
    called = {node.func.id for line in lines for node in ast.walk(line.tree) if is_abstract(node)}  # type: ignore[attr-defined]
    written.calls |= {name: partial(_abstract, name.rstrip("'") in arrays) for name in called}
    Assignments(written, shapes, read, {*results, lines[-1].name}).write(lines)


def _abstract(names_an_array: bool, reader: Reader, node: ast.Call) -> Tensor:
    """Any differentiable function, entry by entry, or with primes its derivative."""
    name = ast.unparse(node.func)
    stem = name.rstrip("'")
    if names_an_array:
        raise ValueError(f"{stem} names an array, so it cannot be a function too; for a product, write {stem} * (...)")
    if len(node.args) != 1 or node.keywords:
        raise ValueError(f"{stem} stands for any function of one number, so it takes one argument")
    return reader.written.mapped(abstract(stem, len(name) - len(stem)), [reader.array(node.args[0])])


@lru_cache(maxsize=256)
def _written(
    equations: str,
    declared: tuple[tuple[str, Shape], ...],
    properties: tuple[tuple[str, str], ...],
    varied: frozenset[str],
    literal: bool,
) -> Program:
    lines, shapes = parse(equations), dict(declared)
    given = inputs(lines, shapes, varied)
    written = StepList(
        given, taken=[*(line.name for line in lines), *shapes], literal=literal, properties=dict(properties)
    )
    write(written, lines, shapes, lambda line: Reader(written, line.text).array(line.tree))
    return written.program(given, wrt=given)


def program(
    equations: str,
    declared: Mapping[str, tuple[int | str, ...]],
    wrt: Sequence[str] | None,
    literal: bool = False,
    properties: Mapping[str, str] | None = None,
) -> Program:
    shapes = symbolic(declared)
    properties, varied = properties or {}, frozenset(numbers(shapes).intersection(wrt or ()))
    written = _written(equations, tuple(shapes.items()), tuple(properties.items()), varied, literal)
    given = dict(written.inputs)
    whole = {look_up.name for look_up in look_ups(written)}
    for name in wrt or ():
        if name in whole:
            raise ValueError(f"{name} is used as an index, so it holds whole numbers and has no gradient")
        if name in written.shapes and name not in given and name not in written.hidden:
            raise ValueError(f"wrt takes inputs, and {name} is defined by an equation")
        if name not in given and name not in shapes:
            raise unknown("input", name, tuple(given))
        given.setdefault(name, shapes.get(name, ()))
    wrt = wrt or [name for name in given if name not in whole]
    if not wrt:
        raise ValueError("the equations have no input to differentiate with respect to")
    return with_properties(replace(written, inputs=given, wrt=tuple(wrt)), properties)


def with_properties(program: Program, properties: Mapping[str, str]) -> Program:
    for name in properties:
        if name in program.shapes and name not in program.inputs and name not in program.hidden:
            raise ValueError(f"only an input can be declared {properties[name]}, and {name} is defined by an equation")
    return replace(program, properties={name: own for name, own in properties.items() if name in program.inputs})
