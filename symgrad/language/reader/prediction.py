"""Reading a network's equations, which take one example from x to f, and perhaps on to its cost c."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import sympy as sp

from symgrad.calculus.learner import Mask
from symgrad.ir.equations import Call, Program, Setting, Shape, needed, unused
from symgrad.ir.ranges import look_ups
from symgrad.language.catalogue import ACTIVATIONS
from symgrad.language.checks import checked_rate
from symgrad.language.reader import formulas, lines, matrices
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Tensor, axes_for, describe, gathered


@dataclass(frozen=True)
class Prediction:
    """`program` ends in f, or in the user's own cost. `last` is the activation that f's equation applies last."""

    program: Program
    masks: tuple[Mask, ...]
    last: str
    noises: tuple[str, ...] = ()


class _LineReader:
    """Reads the lines in turn, and keeps the masks and the noises that they draw.

    `called` gives some lines' masks a name and a site.
    """

    def __init__(self, written: StepList, parsed: Sequence[lines.Line], called: Mapping[str, Sequence[str]]) -> None:
        self.written, self.parsed, self.called = written, parsed, called
        self.line = parsed[0]
        self.masks: list[Mask] = []
        self.noises: list[str] = []
        written.calls = dict.fromkeys((*matrices.FUNCTIONS, *matrices.PARTS, "solve", "triu"), _refuse)
        written.calls |= {"dropout": self._dropout, "normal": self._normal}

    def __call__(self, line: lines.Line) -> Tensor:
        self.line = line
        tensor = Reader(self.written, line.text).array(line.tree)
        # A scalar f is a vector of one output, and a cost that is worked out from it is a scalar again.
        if line.name == "f" and not (tensor.axes or line.indices or line.row):
            return Tensor(axes_for([sp.S.One]), tensor.terms)
        if line is self.parsed[-1] and line.name == "c" and tensor.shape == (1,):
            return gathered((), tensor.at([sp.S.Zero]))
        return tensor

    def _dropout(self, reader: Reader, node: ast.Call) -> Tensor:
        if len(node.args) != 2 or node.keywords:
            raise ValueError("dropout takes an array and a rate, as in dropout(h, 0.2)")
        if node is self.line.tree and self.line.name == "f":
            raise ValueError("f cannot have dropout, which would drop the predictions")
        thinned, rate = reader.array(node.args[0]), _rate(node.args[1])
        if rate == 0 or reader.written is not self.written:  # a trial only wants the shape
            return thinned
        free = (f"m{n}" for n in count(1) if f"m{n}" not in self.written.taken)
        name, site = self.called.get(self.line.name) or (next(free), self._site(node))
        self.masks.append(Mask(name, site, rate))
        return self.written.mapped(lambda h, m: h * m / (1 - rate), [thinned, self._drawn(name, thinned.shape)])

    def _site(self, node: ast.Call) -> str:
        """The line's name where dropout is all of it, and otherwise the name of what is thinned, if it has one."""
        inner = node is not self.line.tree
        name = node.args[0].id if inner and isinstance(node.args[0], ast.Name) else self.line.name
        return unused(name, {*self.noises, *(mask.site for mask in self.masks)})

    def _normal(self, reader: Reader, node: ast.Call) -> Tensor:
        match node.args:
            case [ast.Tuple(sizes) | ast.List(sizes)] | ([] | [_] as sizes) if not node.keywords:
                shape = tuple(map(reader.size, sizes))
            case _:
                raise ValueError("normal takes only a shape, as in mu + sigma * normal(K) or normal((T, K))")
        if reader.written is not self.written:
            return Tensor.of(sp.S.One, axes_for(shape))
        line, taken = self.line, {*self.written.taken, *(mask.site for mask in self.masks)}
        # Noise that is all of a line is that line's array, so its key in `backward` is the name that the user gave it.
        alone = node is line.tree and not line.loop and sum(each.name == line.name for each in self.parsed) == 1
        self.noises.append(line.name if alone and line.name not in ("f", "c") else unused("noise", taken))
        return self._drawn(self.noises[-1], shape)

    def _drawn(self, name: str, shape: Shape) -> Tensor:
        self.written.taken.add(name)
        return self.written.new_input(name, shape)


def _refuse(_: Reader, node: ast.Call) -> Tensor:
    name = ast.unparse(node.func)
    raise ValueError(f"a network cannot use {name}; a Graph can, and gives its gradient to any optimiser")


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
    own_cost: bool,
    properties: tuple[tuple[str, str], ...],
) -> Prediction:
    parsed, shapes = lines.parse(equations), lines.symbolic(dict(declared))
    given = lines.inputs(parsed, shapes, (*parameters, "x", "y"))
    _check_names(parsed, given, parameters, own_cost)
    inputs = {name: given[name] for name in ("x", *parameters, "y") if name in given}
    # Each product is one matrix times one vector, as in a stack.
    written = StepList(
        inputs,
        taken={*given, *shapes, *(line.name for line in parsed), "y", "c"},
        longest_product=2,
        properties=dict(properties),
    )
    reader = _LineReader(written, parsed, {line: rest for line, *rest in named_masks})
    lines.write(written, parsed, {name: shape for name, shape in shapes.items() if shape or name != "f"}, reader, ["f"])
    inputs |= {name: written.shapes[name] for name in (*(mask.name for mask in reader.masks), *reader.noises)}
    program, last = (
        lines.with_properties(written.program(inputs, parameters), dict(properties)),
        _last_activation(parsed),
    )
    _check_program(program, last, own_cost)
    _check_properties(program, dict(properties), None if own_cost else shapes.get("y"))
    return Prediction(program, tuple(reader.masks), last, tuple(reader.noises))


def _last_activation(parsed: Sequence[lines.Line]) -> str:
    *others, line = (line for line in parsed if line.name == "f")
    outermost = getattr(getattr(line.tree, "func", None), "id", "")
    partly = others and (line.loop or line.row)  # other rows or turns may end in something else, or read this one
    return outermost if outermost in (*ACTIVATIONS, "softmax") and not partly else "identity"


def _check_names(
    parsed: Sequence[lines.Line], given: Mapping[str, Shape], parameters: Sequence[str], own_cost: bool
) -> None:
    defined, end = {line.name for line in parsed}, parsed[-1].name
    if own_cost and end != "c":
        raise ValueError(f"give a loss, or end the equations with a cost c of your own; the last defines {end}")
    if own_cost and "f" not in defined:
        raise ValueError("the equations must define the prediction f, before the cost c")
    if not own_cost and end != "f":
        advice = "; for a cost of your own, give no loss" * (end == "c" and "f" in defined)
        raise ValueError(f"the last equation must define the prediction f, not {end}{advice}")
    if "y" in (*defined, *parameters) or ("y" in given and not own_cost):
        raise ValueError("y is the target, which belongs to the loss; choose another name")
    if not given.get("x") or "x" in parameters:
        raise ValueError("the equations must read one example x, an array whose shape is in shapes")
    for name in given:
        if name not in ("x", "y", *parameters):
            raise ValueError(f"{name} is not x, a parameter, or defined by an equation")
    reads = [(line.name, {node.id for node in line.reads}) for line in reversed(parsed)]
    wanted, known = {end}, 0
    while known < (known := len(wanted)):
        for name, others in reads:
            wanted |= others if name in wanted else set()
    for name in ("x", *parameters):
        if name not in given or name not in wanted:
            raise ValueError(f"{name} must be an input of the equations that {end} depends on")


def _check_program(program: Program, last: str, own_cost: bool) -> None:
    if last == "softmax" and set(program.shapes["f"]) == {1}:
        raise ValueError("softmax over one unit is always 1; use sigmoid, or a unit for each class")
    if any(isinstance(step, Call) for step in program.steps):
        raise ValueError("a network cannot use a negative matrix_power, which needs inv; a Graph can")
    for look_up in look_ups(program):
        if look_up.name in program.wrt:
            raise ValueError(f"{look_up.name} is used as an index, so it holds whole numbers and cannot be learnt")
    if own_cost and program.shapes["c"]:
        raise ValueError(f"c is one example's cost, so a scalar, not shape {describe(program.shapes['c'])}")
    if "y" in needed(program.steps, ["f"]):
        raise ValueError("f cannot depend on the target y, which a prediction does not have")


def _check_properties(program: Program, properties: Mapping[str, str], target: Shape | None) -> None:
    """`target` is the shape that is declared for a loss's y."""
    for name in (name for name in program.wrt if name in properties):
        instead = "(A + A.T) / 2" if properties[name] == "symmetric" else "softmax(a)"
        raise ValueError(
            f"the parameter {name} cannot be declared {properties[name]}, as training would not keep it so; "
            f"define it from another, as in {name} = {instead}"
        )
    if "y" in properties and target not in (None, program.shapes["f"]):
        raise ValueError(f"y has the shape of f, {describe(program.shapes['f'])}, not {describe(target or ())}")
