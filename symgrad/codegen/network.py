"""The source of a trainer, from a learner's equations."""

from collections.abc import Iterator

import sympy as sp

from symgrad.algebra.equations import Setting, Shape, Size, bar
from symgrad.algebra.learner import Learner, Parameter
from symgrad.algebra.optimisers import PROXIMAL, UPDATES
from symgrad.algebra.penalties import PENALTIES, one_weight
from symgrad.codegen import embed
from symgrad.codegen.expressions import definitions, python
from symgrad.codegen.loops import Block, Writer, named
from symgrad.codegen.schedule import Loop, Scheduler
from symgrad.codegen.sizes import least_sizes
from symgrad.templating import render

FUNCTIONS = ("init", "pack", "unpack", "forward", "cost", "backward", "sgd_step", "fit")
_SECTION = 16  # loops in one function; the time to compile one grows faster than its length


def _given(value: sp.Expr) -> int | float | str:
    """A number, or the name of a value that `bind` supplies."""
    value = sp.S(value)
    return value.name if value.is_Symbol else int(value) if value.is_Integer else float(value)


def _shape(shape: Shape) -> tuple[int | float | str, ...]:
    return tuple(map(_given, shape))


def _parameter(parameter: Parameter, shape: Shape) -> str:
    extras = (f"{key}={_given(value)!r}" for key in ("centre", "ridge", "lasso") if (value := getattr(parameter, key)))
    return ", ".join([repr(_shape(shape)), f"spread=lambda n: {python(parameter.spread, named)}", *extras])


def _in_update(node: sp.Expr) -> str:
    return f"s.{node.name}" if isinstance(node, Setting) else node.name


def _bodies(loops: list[Loop]) -> Iterator[sp.Expr]:
    return (term.body for loop in loops for statement in loop.statements for term in statement.rest)


def _names(learner: Learner, kind: type) -> tuple[str, ...]:
    values = [
        *(size for shape in learner.row.shapes.values() for size in shape),
        *(term.body for step in learner.row.steps for term in step.terms),  # type: ignore[union-attr]
        *(mask.rate for mask in learner.masks),
        *(strength for parameter in learner.parameters for strength in (parameter.ridge, parameter.lasso)),
    ]
    return tuple(sorted({symbol.name for value in values for symbol in sp.S(value).atoms(kind)}))


def _sections(name: str, blocks: list[Block]) -> dict[str, list[Block]]:
    starts = enumerate(range(0, len(blocks), _SECTION), 1)
    return {f"{name}_{number}" if start else name: blocks[start : start + _SECTION] for number, start in starts}


def source(learner: Learner, dtype: str) -> str:
    scheduler, shapes = Scheduler(learner), learner.reversed.forward.shapes
    propagation, gradients = scheduler.training()
    passes = {
        "prediction": scheduler.inference("f"),
        "evaluation": scheduler.inference(learner.cost),
        "propagation": propagation,
    }

    arrays = {"x": shapes["x"], "y": shapes["y"], bar(learner.cost): ()}
    for each in passes.values():
        arrays |= each.stored
    loops = [*gradients, *(loop for each in passes.values() for loop in each.loops)]
    penalties = {kind: one_weight(kind) for kind in PENALTIES}
    defined = definitions([*_bodies(loops), *(part for penalty in penalties.values() for part in penalty)])
    writer = Writer(scheduler.parameters, {*embed.defined("trainer", "elementary"), *(name for name, _, _ in defined)})
    blocks = {
        name: [writer.over_examples(loop, set(each.stored)) for loop in each.loops] for name, each in passes.items()
    }
    blocks["gradients"] = [writer.over_parameter(loop) for loop in gradients]
    least = least_sizes(learner.row.steps, learner.row.shapes, {})

    return render(
        "network.py.j2",
        **{name: _sections(name, each) for name, each in blocks.items()},
        definitions=[(name, ", ".join(arguments), body) for name, arguments, body in defined],
        optimizers={name: [(key, python(value, _in_update)) for key, value in rule] for name, rule in UPDATES.items()},
        shrink=python(PROXIMAL),
        penalties=[(kind, python(penalty.value), python(penalty.slope)) for kind, penalty in penalties.items()],
        dtype=dtype,
        sizes={name: least.get(Size(name), 1) for name in _names(learner, Size)},
        settings=_names(learner, Setting),
        parameters=[(repr(p.name), _parameter(p, shapes[p.name])) for p in learner.parameters],
        dropouts=[(repr(m.name), f"{m.site!r}, {_shape(shapes[m.name])}, {_given(m.rate)!r}") for m in learner.masks],
        arrays=[(repr(name), _shape(shape)) for name, shape in arrays.items()],
        cost=learner.cost,
        target=learner.target,
        reduction=learner.reduction,
        functions=FUNCTIONS,
        runtime=embed.runtime("elementary", "trainer"),
    )
