"""Arrays that a printed line may name and the equations do not: partial derivatives, and the printer's own parts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from symgrad.calculus import higher
from symgrad.ir.equations import Equation, Program, Step, entries, needed
from symgrad.ir.loops import in_turns
from symgrad.ir.properties import while_varying
from symgrad.ir.rewriting import at, only_needed, substituted

_MOST_VALUES = 4  # in a step that is written out


def block(program: Program, of: str, names: Sequence[str], fresh: higher.Fresh) -> tuple[list[Step], str]:
    """An intermediate is cut off from what made it, so that no shortcut reads past it."""
    for name in set(names) - program.inputs.keys():
        if name in in_turns(program.steps) or name == of:
            what = "the result itself" if name == of else "a loop's"
            raise ValueError(f"{name} is {what}; take an input, or an intermediate outside any loop")
        if sources := needed(program.steps, [name]) & set(names) - {name}:
            raise ValueError(f"{name} depends on {min(sources)}, so the two cannot be varied apart")
    inputs = {**program.inputs, **{name: program.shapes[name] for name in names}}
    forward = tuple(step for step in program.steps if step.name not in names)
    # Entries that sum to 1 no longer do once one of them is moved.
    cut = replace(program, inputs=inputs, properties=while_varying(program.properties, names))
    steps: list[Step] = []
    for name in names:
        more, found = higher.jacobian(replace(cut, steps=(*forward, *steps)), of, [name], fresh)
        steps, of = steps + more, found[name]
    return steps, of


def line_of(program: Program, name: str) -> list[Step]:
    """The step, after the hidden ones that are written out in its line."""
    parts = [step for step in program.steps if step.name in program.hidden or step.name == name]
    return only_needed(parts, [name])


def readers(program: Program, name: str) -> set[str]:
    """The lines that read an array."""
    shown = (step.name for step in program.steps if step.name not in program.hidden)
    return {line for line in shown if any(name in step.reads for step in line_of(program, line))}


def partial(program: Program, of: str, by: str, fresh: higher.Fresh) -> tuple[list[Step], str]:
    """∂of/∂by. Where the line of `of` reads `by`, it follows that line alone, with the rest held fixed."""
    steps = line_of(program, of)
    if not any(by in step.reads for step in steps):
        return block(program, of, [by], fresh)
    # Under a new name, a loop's array is no longer the one that it reads.
    own = next(replace(step, name=fresh()) for step in steps if step.name == of)
    inner = [step for step in steps if step.name != of]
    read = {name for step in steps for name in step.reads} - {step.name for step in inner}
    inputs = {name: shape for name, shape in program.shapes.items() if name in read}
    properties = {name: kind for name, kind in while_varying(program.properties, [by]).items() if name in inputs}
    cut = Program(inputs, (*inner, own), (by,), properties=properties, demands=program.demands)
    more, found = higher.jacobian(cut, own.name, [by], fresh)
    return [own, *more], found[by]


def folded(steps: Sequence[Step]) -> list[Step]:
    """The steps that the last needs, once each that has no sum is written out where it is read."""
    done: list[Step] = []
    looped = in_turns(steps)
    for step in steps:
        done.append(with_written_out(step, [each for each in done if each.name not in looped]))
    return only_needed(done, [done[-1].name])


def with_written_out(step: Step, others: Sequence[Step]) -> Step:
    plain = {o.name: o for o in others if isinstance(o, Equation) and o.reduce == "sum" and o.elementwise is not None}
    short = {name: other for name, other in plain.items() if len(entries(other.elementwise)) <= _MOST_VALUES}
    return (
        substituted(step, short, lambda name, places: at(short[name], places)) if isinstance(step, Equation) else step
    )


def borrowed(
    steps: Sequence[Step], names: Iterable[str], kept: Callable[[str], bool], fresh: higher.Fresh
) -> tuple[list[Step], dict[str, str]]:
    """The steps of a derivation that the `names` need, under new names, as far back as the arrays that are `kept`."""
    wanted = only_needed([step for step in steps if not kept(step.name)], names)
    renaming = {step.name: fresh() for step in wanted}
    return [higher.renamed(step, renaming) for step in wanted], renaming
