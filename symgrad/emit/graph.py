"""The source of a graph's module."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from symgrad.calculus.higher import Derived
from symgrad.emit import embed
from symgrad.emit.calls import ROUTINES, CallWriter, room_of
from symgrad.emit.loops import Block, Identifiers, attributes
from symgrad.emit.scalars import definitions, function_files
from symgrad.emit.sizes import Sizes, in_python
from symgrad.ir.equations import Call, Equation, Program
from symgrad.plan.calls import Stacked
from symgrad.plan.contract import Choice
from symgrad.plan.fuse import Loop, Turns
from symgrad.plan.plans import Plan
from symgrad.plan.sweeps import Sweep, places_read
from symgrad.templating import render


@dataclass
class _Module:
    plan: Plan
    program: Program
    prefix: str  # of its loops' names
    arrays: Identifiers = field(default_factory=lambda: attributes(ROUTINES))
    sizes: Sizes = field(default_factory=Sizes)
    functions: dict[str, Block] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*self.program.inputs, *self.plan.formulas):
            self.arrays[name]  # the user's own names come first
        self.writer = CallWriter(self.plan, self.arrays, self.sizes, self.program)

    def sweep(self, sweep: Sweep, loops: Sequence[Loop | Turns | Call]) -> tuple[list[str], dict[str, Any]]:
        """The names of its functions, and its other arguments."""
        names = []
        for loop in loops:
            last = loop.loops[-1] if isinstance(loop, Turns) else loop
            names.append(
                f"{self.prefix}{self.arrays[last.name if isinstance(last, Call) else last.statements[-1].name]}"
            )
            self.functions[names[-1]] = self.writer.function(names[-1], loop, sweep)
        if sweep.size is None:
            return names, {}
        equations = [each for each in sweep.operations if isinstance(each, Equation)]
        totals = [each for each in equations if sweep.axis(each) is None]
        options = {
            "size": self.sizes.key(sweep.size),
            "axes": dict(self._axes(sweep)),
            "sums": tuple(self.arrays[each.name] for each in totals if each.reduce == "sum"),
            "maxima": tuple(self.arrays[each.name] for each in totals if each.reduce == "max"),
        }
        return names, {key: value for key, value in options.items() if value}

    def _axes(self, sweep: Sweep) -> Iterator[tuple[str, int]]:
        for each in cast("list[Equation | Stacked]", sweep.operations):
            index = sweep.along[each.name]
            for name, at in (*places_read(each), (each.name, getattr(each, "axes", each.indices))):
                along = index in at and self.plan.memory.shapes[name][at.index(index)] == index.size
                if along and name in self.writer.stored:
                    yield self.arrays[name], at.index(index)
            if room_of(each) in self.writer.doubles:
                yield self.arrays[room_of(each)], 0


def _size(choice: Choice) -> str:
    length, cost, other = map(in_python, (choice.length, choice.cost, choice.other))
    return f"({length}) * ({cost} {'<' if choice.strict else '<='} {other})"


def _function(kind: str, program: Program, derived: Derived, plan: Plan, prefix: str) -> dict[str, Any]:
    """What the template needs for one of the module's functions."""
    module = _Module(plan, derived.program, prefix)
    sizes, names, arguments = module.sizes, module.arrays, derived.program.inputs
    sizes.solve(program.inputs.values())
    sweeps = [module.sweep(*stage) for stage in plan.stages]
    kept = {*arguments, *module.writer.stored}
    shapes = {name: shape for name, shape in plan.memory.shapes.items() if name in kept} | module.writer.doubles
    return {
        "kind": kind,
        "loops": module.functions,
        "arguments": {name: names[name] for name in arguments},
        "directions": derived.directions,
        "results": {key: names[name] for key, name in derived.results.items()},
        "shapes": {names[name]: sizes.shape(shape) for name, shape in shapes.items()},
        "doubles": tuple(names[name] for name in module.writer.doubles),
        "tight": tuple(names[name] for name in shapes if name in plan.memory.tight and name not in arguments),
        "least": {size.name: length for size, length in sorted(plan.memory.least.items(), key=str)},
        "look_ups": sizes.look_ups(program),
        "properties": dict(program.properties),
        "demands": sizes.demands(program),
        "derived": sizes.derived | {size.name: _size(choice) for size, choice in plan.choices.items()},
        "matrices": module.writer.matrices,
        "sweeps": sweeps,
    }


def source(program: Program, planned: dict[str, tuple[Derived, Plan]], refused: dict[str, str], dtype: str) -> str:
    """`refused` says why the graph lacks each of the other functions that were asked for."""
    functions = [
        _function(kind, program, *each, f"{kind}_" if place else "compute_")
        for place, (kind, each) in enumerate(planned.items())
    ]
    operations = (each for _, plan in planned.values() for each in plan.operations if isinstance(each, Equation))
    called = {
        ROUTINES[each.function].file
        for _, plan in planned.values()
        for each in plan.operations
        if isinstance(each, Call)
    }
    bodies = [term.body for each in operations for term in each.terms]
    return render(
        "graph.py.j2",
        dtype=dtype,
        functions=functions,
        refused=refused,
        definitions=definitions(bodies),
        runtime=embed.runtime(*function_files(bodies), "kernels.contraction", "graphs.calling", *sorted(called)),
    )
