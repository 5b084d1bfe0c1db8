"""The source of a trainer."""

from collections.abc import Iterator
from typing import Any, cast

import sympy as sp

from symgrad.calculus.learner import Learner, Parameter
from symgrad.calculus.optimisers import PROXIMAL, UPDATES
from symgrad.calculus.penalties import PENALTIES, one_weight
from symgrad.emit import embed
from symgrad.emit.loops import Block, Identifiers, LoopWriter, attributes
from symgrad.emit.scalars import definitions, function_files, given, python
from symgrad.emit.sizes import Sizes
from symgrad.ir.equations import Equation, Setting, Shape, Size, bar, entries, named_values
from symgrad.plan.batch import ROW, ROWS
from symgrad.plan.fuse import Loop
from symgrad.plan.plans import Plan
from symgrad.templating import render

FUNCTIONS = ("init", "pack", "unpack", "forward", "cost", "backward", "input_gradient", "hvp", "sgd_step", "fit")
_SECTION = 16  # loops in one function; the time to compile one grows faster than its length


def _parameter(parameter: Parameter, shape: Shape, sizes: Sizes) -> str:
    extras = (f"{key}={given(value)!r}" for key in ("centre", "ridge", "lasso") if (value := getattr(parameter, key)))
    spread = python(parameter.spread, lambda size: f"({sizes.value(size)})" if size.is_Add else sizes.value(size))
    return ", ".join([repr(sizes.shape(shape)), f"spread=lambda n: {spread}", *extras])


def _in_update(node: sp.Expr) -> str:
    return f"s.{node.name}" if isinstance(node, Setting) else node.name


def _is_table(name: str, operations: list[Equation]) -> bool:
    """Whether a parameter is only ever read by look-ups of whole rows."""
    read = (place for each in operations for place in each.accesses)
    return all(len(at) > 1 and entries(at[0]) for array, at in read if array == name) and any(
        name in each.reads and ROW in each.indices for each in operations
    )


def _passes(
    prefix: str, name: str, plan: Plan, arrays: Identifiers, sizes: Sizes
) -> Iterator[tuple[str, dict[str, list[Block]]]]:
    """Each stage that has loops, in sections."""
    writer, across = LoopWriter(plan, arrays, sizes), plan.memory.is_fixed(ROW)
    for stage, (sweep, loops) in zip((f"{name}_once", name, "gradients", "completion"), plan.stages):
        shared = sweep.size is None or (stage != name and not across)
        blocks = [writer.block(cast("Loop", loop), sweep, shared) for loop in loops]
        if sweep.size is None:
            blocks = [each for block in blocks for each in (block, ["meet()"])]
        opening = [["i = examples()"]] * (across and sweep.size is not None)
        parts = [opening + blocks[start : start + _SECTION] for start in range(0, len(blocks), _SECTION)]
        if parts:
            yield stage, {prefix + stage + f"_{n + 1}" * (n > 0): part for n, part in enumerate(parts)}


def _part(prefix: str, learner: Learner, plans: dict[str, Plan]) -> dict[str, Any]:
    """What the template needs of one network. `plans` are some of "prediction", "propagation" and "evaluation"."""
    shapes, arrays, training = learner.row.shapes, attributes(), plans.get("propagation") or plans["prediction"]
    sizes, across = Sizes(), training.memory.is_fixed(ROW)
    parameters = {parameter.name: parameter for parameter in learner.parameters}
    for name in ("x", "y", "f", learner.cost, bar(learner.cost), *shapes):
        arrays[name]  # the user's own names come first
    passes = dict(each for name, plan in plans.items() for each in _passes(prefix, name, plan, arrays, sizes))

    stored = {name: (ROWS, *shapes.get(name, ())) for name in ("x", "y", bar(learner.cost))}
    for plan in plans.values():
        kept = plan.stored - set(map(bar, parameters))
        stored |= {each.name: each.shape for each in plan.operations if each.name in kept}
    stored.setdefault("f", (ROWS, *shapes["f"]))
    sums, after = (stage.operations for stage, _ in training.stages[2:])
    # A parameter must not step while another's gradient may still read it.
    read = {name for each in sums for name in each.reads}
    operations = [each for plan in plans.values() for each in cast("list[Equation]", plan.operations)]
    settings = [*(mask.rate for mask in learner.masks), *(p.ridge + p.lasso for p in learner.parameters)]
    values = sorted(named_values(learner.row).union(*(value.free_symbols for value in settings)), key=str)
    implied = ("y", "probabilities") if learner.target == "classes" else None  # the loss tests that
    return {
        "prefix": prefix,
        "passes": passes,
        "bodies": [term.body for each in operations for term in each.terms],
        "sizes": {size.name: training.memory.least.get(size, 1) for size in values if isinstance(size, Size)},
        "derived": sizes.derived,
        "demands": sizes.demands(learner.row),
        "look_ups": sizes.look_ups(learner.row),
        "properties": dict(each for each in learner.row.properties.items() if each != implied),
        "noises": {name: sizes.shape(shapes[name]) for name in learner.noises},
        "across": across,
        "tables": tuple(name for name in parameters if _is_table(name, operations)),
        "settings": tuple(value.name for value in values if isinstance(value, Setting)),
        "parameters": {name: _parameter(parameter, shapes[name], sizes) for name, parameter in parameters.items()},
        "dropouts": {m.name: f"{m.site!r}, {sizes.shape(shapes[m.name])}, {given(m.rate)!r}" for m in learner.masks},
        "arrays": {name: sizes.shape(shape[1:]) for name, shape in stored.items() if shape[:1] == (ROWS,)},
        "once": {name: sizes.shape(shape) for name, shape in stored.items() if shape[:1] != (ROWS,)},
        "sums": tuple(each.name for each in sums if each.name in stored),
        "aliases": {name: own for name, own in arrays.items() if own != name},
        "at_once": not (after or across) and read.isdisjoint(parameters),
        "cost": learner.cost,
        "target": learner.target if "y" in learner.row.inputs else "none",
        "reduction": learner.reduction,
    }


def source(planned: dict[str, tuple[Learner, dict[str, Plan]]], refused: dict[str, str], dtype: str) -> str:
    """The network itself is the part called "fit". `refused` says why it cannot have others that were asked for."""
    parts = {name: _part("" if name == "fit" else f"{name}_", *each) for name, each in planned.items()}
    penalties, first = {kind: one_weight(kind) for kind in PENALTIES}, next(iter(parts.values()))
    bodies = [body for each in (*(part["bodies"] for part in parts.values()), *penalties.values()) for body in each]
    across = any(part["across"] for part in parts.values())
    return render(
        "network.py.j2",
        parts=parts,
        refused=refused,
        named=bool(first["sizes"] or first["settings"]),
        across=first["across"],
        definitions=definitions(bodies),
        optimizers={name: [(key, python(value, _in_update)) for key, value in rule] for name, rule in UPDATES.items()},
        shrink=python(PROXIMAL),
        penalties=[(kind, python(penalty.value), python(penalty.slope)) for kind, penalty in penalties.items()],
        dtype=dtype,
        functions=FUNCTIONS,
        runtime=embed.runtime(*function_files(bodies), "training.trainer", *["kernels.sums"] * across),
    )
