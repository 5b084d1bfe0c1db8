"""A costly function that several steps need, as a value and its slopes do, is worked out once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import sympy as sp

from symgrad.calculus.primitives import Abs, Group, Maximum, Minimum, Relu, Sign, Tied, Where
from symgrad.calculus.primitives import Step as Heaviside
from symgrad.ir.equations import Equation, Index, Step, Term, entries, entry, free_indices, parts
from symgrad.ir.ranges import Within
from symgrad.ir.rewriting import Names

_CHEAP = (Abs, Group, Maximum, Minimum, Relu, Sign, Heaviside, Tied, Where, Within, sp.KroneckerDelta)


def with_shared_functions(steps: Sequence[Step], names: Names) -> list[Step]:
    uses: Counter[sp.Expr] = Counter()
    alone: set[sp.Expr] = set()
    for term in (term for step in steps if isinstance(step, Equation) for term in step.terms):
        sites = set(_costly(term.body))
        uses.update({_pattern(node)[0] for node, _ in sites})
        # In a product, exp(z) may be too large for the type where the product is not.
        alone.update(_pattern(node)[0] for node, factor in sites if not (factor and isinstance(node, sp.exp)))
    shared = {pattern for pattern in alone if uses[pattern] > 1}
    known: dict[sp.Expr, str] = {}
    found: list[Step] = []

    def rewritten(body: sp.Expr, whole: Equation) -> sp.Expr:
        changes = {}
        for node in (node for node, _ in _costly(body) if _pattern(node)[0] in shared):
            pattern, indices = _pattern(node)
            if pattern not in known:
                known[pattern] = names.part(whole.name, type(node).__name__.lower())
                inner = node.func(*(rewritten(argument, whole) for argument in node.args))
                found.append(Equation(known[pattern], indices, (Term(inner),)))
            changes[node] = entry(known[pattern], *indices)
        return body.xreplace(changes)

    for step in steps:
        found.append(step.mapped(lambda body: rewritten(body, step)) if isinstance(step, Equation) else step)  # noqa: B023
    return found


def is_costly(body: sp.Expr) -> bool:
    return any(_costly(body)) or any(not (power.exp.is_Integer and power.exp > 0) for power in body.atoms(sp.Pow))


def _costly(body: sp.Basic, factor: bool = False) -> Iterator[tuple[sp.Expr, bool]]:
    """Each costly function in a body, and whether it multiplies another array."""
    if isinstance(body, sp.Function) and not isinstance(body, _CHEAP) and entries(body):
        yield body, factor
    for argument in () if isinstance(body, sp.Indexed) else body.args:
        yield from _costly(argument, body.is_Mul and sum(bool(entries(each)) for each in body.args) > 1)


@lru_cache(maxsize=1 << 14)
def _pattern(node: sp.Expr) -> tuple[sp.Expr, tuple[Index, ...]]:
    """The function with its indices numbered, and those indices, in the order of its largest array."""
    read = sorted(entries(node), key=lambda each: -len(parts(each)[1]))
    placed = [index for each in read for place in parts(each)[1] for index in sorted(free_indices(place), key=str)]
    indices = tuple(dict.fromkeys([*placed, *sorted(node.atoms(Index), key=str)]))
    return node.xreplace({index: Index(f"_{n}", index.size) for n, index in enumerate(indices)}), indices
