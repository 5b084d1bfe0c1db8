"""The source of a graph's module, with its compiled `value_and_grad`."""

import builtins
import keyword
from collections.abc import Mapping, Sequence

import sympy as sp

from symgrad import templating
from symgrad.algebra.equations import Call, Equation, Program, Shape, Size, Step, bar
from symgrad.algebra.reverse import reverse
from symgrad.algebra.stable import without_logsumexp
from symgrad.algebra.zeros import guarded
from symgrad.codegen import embed
from symgrad.codegen.expressions import definitions
from symgrad.codegen.graph_loops import Names, Writer
from symgrad.codegen.graph_parts import split
from symgrad.codegen.graph_plan import Operation, Plan
from symgrad.codegen.graph_storage import economised
from symgrad.codegen.sizes import least_sizes
from symgrad.show.text import line

_ELEMENTARY = "exp expm1 log log1p sqrt power erf sin cos tan sinh cosh tanh maximum minimum"
_RESERVED = (*keyword.kwlist, *dir(builtins), *_ELEMENTARY.split(), "np", "real")


def source(program: Program, dtype: str = "float64") -> str:
    derived = reverse(program)
    cost = derived.forward.steps[-1]
    steps = (*derived.forward.steps, *derived.backward)
    arguments = {**program.inputs, **({bar(cost.name): cost.shape} if cost.shape else {})}
    results = {cost.name: cost.shape, **{bar(name): program.inputs[name] for name in program.wrt}}
    formulas = {step.name: line(step) for step in steps}
    operations, notes = _planned(steps, arguments, results, formulas)

    literal = "real({})".format if dtype == "float32" else str
    defined = definitions((op.terms[0].body for op in operations if isinstance(op, Equation)), literal)
    runtime = ["graph_arguments", "graph_maths", *["graph_linear"] * any(isinstance(op, Call) for op in operations)]
    names = Names({*_RESERVED, *embed.defined(*runtime), *(name for name, _, _ in defined)})
    for name in (*arguments, *formulas):
        names(name)  # the user's own names come first
    shapes = {**arguments, **{operation.name: operation.shape for operation in operations}}
    least = least_sizes(program.steps, program.shapes, least_sizes(operations, shapes, {}))
    sizes, refusals = _checks(arguments, least, names)
    described = {name: f"the matrix {text}" for name, text in formulas.items() if name in program.hidden}
    writer = Writer(operations, results, notes, described, names, literal, dtype == "float32")
    lines = list(writer.lines())
    lengths = [names.whole(size) for shape in arguments.values() for size in shape if isinstance(size, Size)]
    cut = split(lines, [*map(names, arguments), *lengths], list(map(names, results)))
    # Compiled code gives a scalar as a Python float.
    returned = [f"results[{n}]" if shape else f"real(results[{n}])" for n, shape in enumerate(results.values())]
    return templating.render(
        "graph.py.j2",
        dtype=dtype,
        example=", ".join(f"{name}=..." for name in arguments),
        cost=cost.name,
        shapes=[(repr(name), tuple(map(_plain, shape))) for name, shape in arguments.items()],
        least={size.name: length for size, length in sorted(least.items(), key=str)},
        arguments=list(map(names, arguments)),
        sizes=sizes,
        refusals=refusals,
        lines=lines,
        parts=[(names(f"part{n}", "function"), part) for n, part in enumerate(cut, 1)],
        scalars={names(name) for name, shape in shapes.items() if not shape},
        results=list(map(names, results)),
        value=returned[0],
        gradients=list(zip(map(repr, program.wrt), returned[1:])),
        runtime=embed.runtime(*runtime),
        definitions=defined,
    )


def _planned(
    steps: Sequence[Step], arguments: Mapping[str, Shape], results: Mapping[str, Shape], formulas: Mapping[str, str]
) -> tuple[list[Operation], dict[str, list[str]]]:
    """The operations, and the formulas that go above some of them."""
    lowered = without_logsumexp(guarded(steps))
    kept = {step.name: step for step in economised(lowered, results)}
    plan = Plan({*arguments, *(step.name for step in lowered)})
    notes: dict[str, list[str]] = {}
    waiting: list[str] = []
    first = 0
    for step in lowered:
        if step.name in kept:
            plan.add(kept[step.name])
        if step.name not in formulas:
            continue
        if first == len(plan.operations):
            waiting.append(f"{formulas[step.name]}  (not stored)")
            continue
        compact = step.name in kept and kept[step.name].shape != step.shape
        formula = formulas[step.name] + "  (only the distinct entries that are read)" * compact
        notes[plan.operations[first].name] = [*waiting, formula]
        waiting, first = [], len(plan.operations)
    return plan.operations, notes


def _plain(size: sp.Expr) -> int | str:
    return int(size) if size.is_number else size.name


def _checks(arguments: Mapping[str, Shape], least: Mapping[Size, int], names: Names) -> tuple[list[str], list[str]]:
    """The statements that take the sizes from the arguments, and the tests that refuse bad ones."""
    sizes: dict[sp.Expr, str] = {}
    refusals = []
    for name, shape in arguments.items():
        tests = []
        for axis, size in enumerate(shape):
            length = f"{names(name)}.shape[{axis}]"
            if isinstance(size, Size) and size not in sizes:
                sizes[size] = f"{names.whole(size)} = {length}"
                tests.append(f"{names.whole(size)} < {least.get(size, 1)}")
            else:
                tests.append(f"{length} != {names.whole(size)}")
        tests.append(f"not finite({names(name)})" if shape else f"not np.isfinite({names(name)})")
        refusals.append(" or ".join(tests))
    return list(sizes.values()), refusals
