"""The source of a trainer."""

from collections.abc import Iterator
from typing import cast

import sympy as sp

from symgrad.calculus.learner import Learner, Parameter
from symgrad.calculus.optimisers import PROXIMAL, UPDATES
from symgrad.calculus.penalties import PENALTIES, one_weight
from symgrad.emit import embed
from symgrad.emit.loops import Block, Identifiers, LoopWriter, attributes, named
from symgrad.emit.scalars import definitions, given, python
from symgrad.ir.equations import Equation, Setting, Shape, Size, bar, named_values
from symgrad.plan.batch import ROWS
from symgrad.plan.fuse import Loop
from symgrad.plan.plans import Plan
from symgrad.templating import render

FUNCTIONS = ("init", "pack", "unpack", "forward", "cost", "backward", "sgd_step", "fit")
_SECTION = 16  # loops in one function; the time to compile one grows faster than its length


def _shape(shape: Shape) -> tuple[int | float | str, ...]:
    return tuple(map(given, shape))


def _parameter(parameter: Parameter, shape: Shape) -> str:
    extras = (f"{key}={given(value)!r}" for key in ("centre", "ridge", "lasso") if (value := getattr(parameter, key)))
    return ", ".join([repr(_shape(shape)), f"spread=lambda n: {python(parameter.spread, named)}", *extras])


def _in_update(node: sp.Expr) -> str:
    return f"s.{node.name}" if isinstance(node, Setting) else node.name


def _passes(name: str, plan: Plan, arrays: Identifiers) -> Iterator[tuple[str, dict[str, list[Block]]]]:
    """Each stage that has loops, in sections."""
    writer = LoopWriter(plan, arrays)
    for stage, (sweep, loops) in zip((f"{name}_once", name, "gradients", "completion"), plan.stages):
        blocks = [writer.block(cast("Loop", loop), sweep, shared=stage != name) for loop in loops]
        if sweep.size is None:
            blocks = [each for block in blocks for each in (block, Block("", [([], "meet()")]))]
        starts = enumerate(range(0, len(blocks), _SECTION), 1)
        if sections := {f"{stage}_{n}" if start else stage: blocks[start : start + _SECTION] for n, start in starts}:
            yield stage, sections


def source(learner: Learner, plans: dict[str, Plan], dtype: str) -> str:
    """`plans` are those for "prediction", "propagation" and "evaluation"."""
    shapes, arrays, training = learner.row.shapes, attributes(), plans["propagation"]
    parameters = {parameter.name: parameter for parameter in learner.parameters}
    for name in ("x", "y", "f", learner.cost, bar(learner.cost), *shapes):
        arrays[name]  # the user's own names come first
    passes = dict(each for name, plan in plans.items() for each in _passes(name, plan, arrays))

    stored = {name: (ROWS, *shapes.get(name, ())) for name in ("x", "y", bar(learner.cost))}
    for plan in plans.values():
        kept = plan.stored - set(map(bar, parameters))
        stored |= {each.name: each.shape for each in plan.operations if each.name in kept}
    sums, after = (stage.operations for stage, _ in training.stages[2:])
    # A parameter must not step while another's gradient may still read it.
    read = {name for each in sums for name in each.reads}
    operations = [each for plan in plans.values() for each in cast("list[Equation]", plan.operations)]
    penalties = {kind: one_weight(kind) for kind in PENALTIES}
    settings = [*(mask.rate for mask in learner.masks), *(p.ridge + p.lasso for p in learner.parameters)]
    values = sorted(named_values(learner.row).union(*(value.free_symbols for value in settings)), key=str)
    bodies = [
        *(term.body for each in operations for term in each.terms),
        *(f for each in penalties.values() for f in each),
    ]

    return render(
        "network.py.j2",
        passes=passes,
        definitions=definitions(bodies),
        optimizers={name: [(key, python(value, _in_update)) for key, value in rule] for name, rule in UPDATES.items()},
        shrink=python(PROXIMAL),
        penalties=[(kind, python(penalty.value), python(penalty.slope)) for kind, penalty in penalties.items()],
        dtype=dtype,
        sizes={
            size.name: max(plan.least.get(size, 1) for plan in plans.values())
            for size in values
            if isinstance(size, Size)
        },
        settings=tuple(value.name for value in values if isinstance(value, Setting)),
        parameters={name: _parameter(parameter, shapes[name]) for name, parameter in parameters.items()},
        dropouts={m.name: f"{m.site!r}, {_shape(shapes[m.name])}, {given(m.rate)!r}" for m in learner.masks},
        arrays={name: _shape(shape[1:]) for name, shape in stored.items() if shape[:1] == (ROWS,)},
        once={name: _shape(shape) for name, shape in stored.items() if shape[:1] != (ROWS,)},
        sums=tuple(each.name for each in sums if each.name in stored),
        aliases={name: own for name, own in arrays.items() if own != name},
        at_once=not after and read.isdisjoint(parameters),
        cost=learner.cost,
        target=learner.target,
        reduction=learner.reduction,
        functions=FUNCTIONS,
        runtime=embed.runtime("simd.elementary", "training.trainer"),
    )
