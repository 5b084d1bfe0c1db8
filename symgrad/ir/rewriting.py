"""What every pass over a program needs: new names, and putting one thing for another."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

import sympy as sp

from symgrad.ir.equations import Equation, Index, Step, entries, needed, parts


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
    """An element-wise equation's value at these indices."""
    return sp.Add(*(term.body for term in equation.terms)).xreplace(dict(zip(equation.indices, indices)))


def substituted(
    equation: Equation, names: Container[str], value: Callable[[str, tuple[sp.Expr, ...]], sp.Expr]
) -> Equation:
    """The equation with each entry of the named arrays replaced."""
    if not any(name in names for name in equation.reads):
        return equation
    return equation.mapped(
        lambda body: body.xreplace({e: value(*parts(e)) for e in entries(body) if parts(e)[0] in names})
    )


def only_needed(steps: Sequence[Step], results: Iterable[str]) -> list[Step]:
    read = needed(steps, results)
    return [step for step in steps if step.name in read]


def running(indices: Iterable[sp.Expr]) -> tuple[Index, ...]:
    """The indices that need a loop: those of axes longer than 1."""
    return tuple(index for index in indices if isinstance(index, Index) and index.size != 1)
