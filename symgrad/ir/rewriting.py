"""What every pass over a program needs: new names, and putting one thing for another."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Step, entries, free_indices, needed, parts
from symgrad.ir.ranges import Within


class Names:
    """Gives out names that are not taken. `origins` says which step each new array holds a part of."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)
        self.origins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def new(self, stem: str, origin: str | None = None) -> str:
        name = stem
        while name in self.taken:
            self._counts[stem] += 1
            name = f"{stem}{self._counts[stem] + 1}"
        self.taken.add(name)
        if origin:
            self.origins[name] = self.origins.get(origin, origin)
        return name

    def part(self, whole: str, kind: str) -> str:
        return self.new(f"{self.origins.get(whole, whole)}_{kind}", whole)


def at(equation: Equation, indices: Sequence[sp.Expr]) -> sp.Expr:
    """An element-wise equation's value at these indices, which is 0 where they leave it."""
    value = sp.Add(*(term.body for term in equation.terms)).xreplace(dict(zip(equation.indices, indices)))
    moving = (Within(place, size) for place, size in zip(indices, equation.shape) if free_indices(sp.S(place)))
    return sp.Mul(value, *(test for test in moving if test != 1 and not (test.args and entries(test.args[0]))))


def substituted(
    equation: Equation, names: Container[str], value: Callable[[str, tuple[sp.Expr, ...]], sp.Expr]
) -> Equation:
    """The equation with each entry of the named arrays replaced."""
    if not any(name in names for name in equation.reads):
        return equation

    def changed(body: sp.Expr) -> sp.Expr:
        read = ((node, *parts(node)) for node in entries(body))
        return body.xreplace({node: value(name, tuple(map(changed, at))) for node, name, at in read if name in names})

    return equation.mapped(changed)


def only_needed(steps: Sequence[Step], results: Iterable[str]) -> list[Step]:
    read = needed(steps, results)
    return [step for step in steps if step.name in read]


def rewritten(program: Program, steps: Sequence[Step]) -> Program:
    """The program with these steps for its own. Those with new names are hidden, or dropped if nothing reads them."""
    kept = tuple(only_needed(steps, program.shapes))
    return replace(program, steps=kept, hidden=program.hidden | ({step.name for step in kept} - program.shapes.keys()))


def running(indices: Iterable[sp.Expr]) -> tuple[Index, ...]:
    """The indices that need a loop: those of axes longer than 1."""
    return tuple(index for index in indices if isinstance(index, Index) and index.size != 1)
