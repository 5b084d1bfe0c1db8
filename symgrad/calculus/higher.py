"""Derivatives as further steps of a program, which can then be differentiated again. All come from `grad`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sympy as sp

from symgrad.calculus.grad import grad
from symgrad.calculus.kinks import without_squared_kinks
from symgrad.calculus.seeds import seeded
from symgrad.calculus.shortcuts import with_shortcuts
from symgrad.calculus.ties import with_doubts
from symgrad.ir.equations import Call, Equation, Program, Step, Term, bar, entry, named_values, unused
from symgrad.ir.indices import fresh_indices
from symgrad.ir.properties import while_varying
from symgrad.ir.rewriting import Names, only_needed, substituted

MOST_BLOCKS = 32  # along a side of a Hessian
_STEMS = {"jacobian": "J", "hessian": "H", "jvp": "Jv", "hvp": "Hv"}
Fresh = Callable[[], str]  # gives a name that is not taken


def jacobian(program: Program, of: str, wrt: Sequence[str], fresh: Fresh) -> tuple[list[Step], dict[str, str]]:
    """Steps to follow the program's, and the one that holds ∂of/∂x for each x. It has of's axes, and then x's."""
    steps, found, seed = _pulled_back(program, of, wrt, fresh)
    if seed:
        shapes = program.shapes | {seed: program.shapes[of]} | {step.name: step.shape for step in steps}
        steps = seeded(steps, seed, list(found.values()), shapes, fresh)
    return only_needed(steps, found.values()), found


def hessian(
    program: Program, of: str, wrt: Sequence[str], fresh: Fresh
) -> tuple[list[Step], dict[tuple[str, str], str]]:
    """The same for ∂²of/∂x∂y. A block below the diagonal is a copy of its mirror."""
    steps: list[Step] = []
    found = {}
    # A gradient that Σ y = 1 has simplified is right, but its slope in y is not.
    held = program.properties.keys() - while_varying(program.properties, wrt).keys()
    for columns in filter(None, ([y for y in wrt if y not in held], [y for y in wrt if y in held])):
        own, gradients = jacobian(_varying(program, columns), of, wrt, fresh)
        first = _followed_by(program, own)
        steps += own
        for row, x in enumerate(wrt):
            if later := [y for y in wrt[row:] if y in columns]:
                more, blocks = jacobian(first, gradients[x], later, fresh)
                steps += more
            for y in later:
                found[x, y] = blocks[y]
                if y != x:
                    indices = fresh_indices(program.shapes[y] + program.shapes[x], ())
                    ys, xs = indices[: len(program.shapes[y])], indices[len(program.shapes[y]) :]
                    steps.append(Equation(fresh(), indices, (Term(entry(blocks[y], *xs, *ys)),)))
                    found[y, x] = steps[-1].name
    return only_needed(steps, found.values()), {(x, y): found[x, y] for x in wrt for y in wrt}


def _varying(program: Program, names: Sequence[str]) -> Program:
    """The program, for a derivative that will be differentiated again with respect to the `names`."""
    return replace(program, properties=while_varying(program.properties, names))


def _pulled_back(
    program: Program, of: str, wrt: Sequence[str], fresh: Fresh
) -> tuple[list[Step], dict[str, str], str | None]:
    """A backward pass under new names; the bars of `wrt`; and the bar that it starts from, unless `of` is a scalar."""
    indices = fresh_indices(program.shapes[of], ())
    last = Equation(unused("out", program.shapes), indices, (Term(entry(of, *indices)),))  # `of` may be in a loop
    steps = (*only_needed(program.steps, [of, *wrt]), last)
    hidden = frozenset(step.name for step in steps) - set(wrt)
    part = replace(_plain(program), steps=steps, wrt=tuple(wrt), hidden=hidden)
    gradient = grad(with_doubts(without_squared_kinks(part)))
    old = {step.name for step in steps}
    new = [step for step in gradient.steps if step.name not in old]
    new = only_needed(new, [gradient.bars[name] for name in wrt])
    names = {step.name: fresh() for step in new} | ({gradient.bars[last.name]: fresh()} if indices else {})
    # A slope may have recognised the copy's value, or read the copy itself.
    moved = [renamed(step, names | {last.name: of}) for step in new]
    return moved, {name: names[gradient.bars[name]] for name in wrt}, names.get(gradient.bars[last.name])


def renamed(step: Step, names: Mapping[str, str]) -> Step:
    if isinstance(step, Call):
        step = replace(step, reads=tuple(names.get(name, name) for name in step.reads))
    else:
        step = substituted(step, names, lambda name, at: entry(names[name], *at))
    return replace(step, name=names.get(step.name, step.name))


def _plain(program: Program) -> Program:
    return Program(
        program.inputs, program.steps, program.wrt, program.hidden, program.properties, demands=program.demands
    )


def _followed_by(program: Program, steps: Sequence[Step]) -> Program:
    hidden = program.hidden | {step.name for step in steps}
    return replace(_plain(program), steps=(*program.steps, *steps), hidden=hidden)


@dataclass(frozen=True, eq=False)
class Derived:
    """What one of a graph's functions computes. The `program` has the graph's own steps first, in their stable form.

    `results` names each array that is returned, by its key: () for the value, (x,) for a gradient or a Jacobian,
    (x, y) for a block of the Hessian, and ("",) for a slope along a direction. `directions` names the further inputs
    that hold a direction's parts.
    """

    program: Program
    results: dict[tuple[str, ...], str]
    directions: dict[str, str]


def derived(program: Program, kind: str) -> Derived:
    """`kind` is "value", "value_and_grad", "jacobian", "hessian", "jvp" or "hvp"."""
    cost, wrt = program.steps[-1], program.wrt
    if kind == "value_and_grad":
        gradient = grad(with_doubts(program))
        return Derived(gradient, {(): cost.name} | {(name,): gradient.bars[name] for name in wrt}, {})
    if kind in ("hessian", "hvp") and cost.shape:
        raise ValueError(f"{kind} needs a scalar cost, and {cost.name} is an array; use jacobian, or sum it")
    if kind == "hessian" and len(wrt) > MOST_BLOCKS:
        raise ValueError(f"hessian takes at most {MOST_BLOCKS} names in wrt, not {len(wrt)}; hvp takes any number")
    program = with_shortcuts(program)
    names = Names([*program.shapes, *map(bar, program.shapes), *map(str, named_values(program))])
    directions = {name: names.new(f"{name}_direction") for name in wrt if kind in ("jvp", "hvp")}
    program = replace(program, inputs={**program.inputs, **{own: program.shapes[x] for x, own in directions.items()}})
    fresh = partial(names.new, "D")
    steps: list[Step] = []
    found: Mapping[Any, str] = {}
    if kind in ("jacobian", "hessian"):
        steps, found = (jacobian if kind == "jacobian" else hessian)(program, cost.name, wrt, fresh)
    elif directions:
        steps, found = _along(program, directions, kind, fresh)
    keys = {own: key if isinstance(key, tuple) else (key,) for key, own in found.items()}
    final = {own: names.new("_".join(filter(None, (_STEMS[kind], *key)))) for own, key in keys.items()}
    whole = _followed_by(program, [renamed(step, final) for step in only_needed(steps, keys)])
    results: dict[tuple[str, ...], str] = {(): cost.name} if kind in ("value", "jvp") else {}
    results |= {key: final[own] for own, key in keys.items()}
    return Derived(replace(whole, hidden=whole.hidden - set(results.values())), results, directions)


def _along(
    program: Program, directions: Mapping[str, str], kind: str, fresh: Fresh
) -> tuple[list[Step], dict[str, str]]:
    """The gradient times the direction is a cost. Its own gradient is Hv, and its slope in the output's bar is Jv."""
    cost = program.steps[-1]
    again = program.wrt if kind == "hvp" else ()
    steps, bars, seed = _pulled_back(_varying(program, again), cost.name, program.wrt, fresh)
    axes = {name: fresh_indices(program.shapes[name], ()) for name in bars}
    terms = (Term(entry(bars[name], *at) * entry(directions[name], *at), at) for name, at in axes.items())
    steps.append(Equation(fresh(), (), tuple(terms), absorbing=True))
    if kind == "jvp" and seed is None:
        return steps, {"": steps[-1].name}
    if seed:
        # The backward pass is linear in this bar, so any value will do.
        steps.insert(0, Equation(seed, fresh_indices(cost.shape, ()), (Term(sp.S.Zero),)))
    more, found, _ = _pulled_back(_followed_by(program, steps), steps[-1].name, [seed] if seed else program.wrt, fresh)
    return steps + more, {"": found[seed]} if seed else found
