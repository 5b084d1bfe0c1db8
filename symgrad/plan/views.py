"""Which arrays are stored, and how much of each.

A copy, a transpose, a multiple or a cheap broadcast is read in place. Of a diagonal or repeated array only the distinct
entries are kept, and only the diagonal is computed of a matrix that is read nowhere else.
"""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.calculus.primitives import Step as Heaviside
from symgrad.calculus.primitives import Tied
from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entries, entry, free_indices, parts
from symgrad.ir.indices import collapsed, renamed, split_deltas
from symgrad.ir.ranges import Within, may_leave, without_implied
from symgrad.ir.rewriting import Names, at, only_needed, substituted
from symgrad.plan.calls import with_factorisations
from symgrad.plan.memory import is_array
from symgrad.plan.operands import indices_of
from symgrad.plan.placing import placement
from symgrad.plan.sharing import is_costly
from symgrad.plan.turns import is_turn, turn_of

_MOST_INLINED = 4  # entries


def economised(
    steps: Sequence[Step], results: Collection[str], names: Names, shapes: Mapping[str, Shape]
) -> list[Step]:
    """Steps that give the same `results`. An axis of length 1 is always read at 0."""
    steps = only_needed(with_factorisations(only_needed(steps, results), names, shapes), results)
    whole = {*results, *(name for step in steps if isinstance(step, Call) for name in step.reads)}
    whole |= {step.name for step in steps if turn_of(step)}
    # What is compared with its maximum must have the same bits each time.
    bodies = (term.body for step in steps if isinstance(step, Equation) for term in step.terms)
    compared = {parts(node)[0] for body in bodies for tie in body.atoms(Tied) for node in entries(tie)}
    views: dict[str, Equation] = {}
    cheap: dict[str, Equation] = {}
    kept: list[Step] = []
    for step in steps:
        if isinstance(step, Equation):
            # A result that mirrors another is sooner worked out again than gathered.
            mirrors = step.name in results and is_array(step.terms[0].body) and len(step.terms) == 1
            step = _through(ChainMap(views, cheap) if mirrors else views, step, shapes)
            if step.name in results and step.elementwise is not None and not is_costly(step.elementwise):
                cheap[step.name] = step
            if _is_view(step, step.name in compared) and not _pads(step, shapes):
                views[step.name] = step
            elif step.name not in whole and step.reduce == "sum" and (compact := _compact(step, names)):
                views[step.name], step = compact[::-1]
        kept.append(step)
    return _only_diagonals(_into_scatters(only_needed(kept, results), whole), whole, names)


def _pads(step: Equation, shapes: Mapping[str, Shape]) -> bool:
    """Testing the edges once is quicker than at every read."""
    tests = (
        test for node in entries(step.terms[0].body) if parts(node)[0] in shapes for test in may_leave(node, shapes)
    )
    return not all(is_turn(index) for test in tests for index in free_indices(test))


def _is_view(step: Equation, exact: bool) -> bool:
    """Whether working an entry out again costs less than keeping it."""
    if step.reduce != "sum" or (body := step.elementwise) is None:
        return False
    read = entries(body)
    if any(entries(node) != [node] for node in read):
        return False  # a look-up gathers from all over its table
    if body.is_number or body.as_coeff_Mul()[1] in read:
        return True
    spreads = all(len(free_indices(node)) < len(free_indices(body)) for node in read) and len(free_indices(body)) > 1
    return spreads and not exact and len(read) <= _MOST_INLINED and not body.atoms(sp.Function, sp.Pow)


def _through(views: Mapping[str, Equation], step: Equation, shapes: Mapping[str, Shape]) -> Equation:
    absorbing = step.absorbing or any(views[name].absorbing for name in step.reads if name in views)

    def read(name: str, places: Sequence[sp.Expr]) -> sp.Expr:
        """A derivative may read even a fixed place outside an array."""
        fixed = ((p, size) for p, size in zip(places, views[name].shape) if not (free_indices(p) or entries(p)))
        return sp.Mul(at(views[name], places), *(Within(place, size) for place, size in fixed))

    step = substituted(step, views, read)
    single = {index: sp.S.Zero for term in step.terms for index in (*step.indices, *term.over) if index.size == 1}
    terms = [Term(term.body.xreplace(single), tuple(i for i in term.over if i not in single)) for term in step.terms]
    if step.reduce == "sum":
        terms = [without_implied(piece, shapes) for term in terms for piece in collapsed(term)] or [Term(sp.S.Zero)]
    return replace(step, terms=tuple(terms), absorbing=absorbing)


def _compact(step: Equation, names: Names) -> tuple[Equation, Equation] | None:
    """The step without the axes along which it is constant or diagonal, and the whole in terms of that."""
    deltas, terms = [], step.terms
    pieces = [Term(piece, term.over) for term in terms for piece in sp.Add.make_args(term.body)]
    splits = [split_deltas(piece, step.indices) for piece in pieces]
    if splits and splits[0][0] and all(found == splits[0][0] for found, _ in splits):
        deltas, terms = splits[0][0], tuple(rest for _, rest in splits)
    used = indices_of(term.body for term in terms)
    needed: tuple[Index, ...] = tuple(index for index in step.indices if index in used or index.size == 1)
    if needed == step.indices:
        return None
    part = replace(step, name=names.part(step.name, "distinct"), indices=needed, terms=terms)
    own = (0 if index.size == 1 else index for index in needed)
    return part, replace(step, terms=(Term(sp.Mul(*deltas, entry(part.name, *own))),), absorbing=False)


def _into_scatters(steps: list[Step], whole: Collection[str]) -> list[Step]:
    """A factor that only a scatter's result is multiplied by, as a pool's bar is by ReLU's slope, joins its terms."""
    readers = Counter(name for step in steps for name in step.reads)
    scatters: dict[str, Equation] = {}
    found: dict[str, Step] = {}
    for step in steps:
        body = step.elementwise if isinstance(step, Equation) and not turn_of(step) else None
        own = [f for f in sp.Mul.make_args(body or 1) if isinstance(f, sp.Indexed) and parts(f)[0] in scatters]
        if body is not None and own and isinstance(step, Equation):
            scatter, rest = scatters[parts(own[0])[0]], body / own[0]
            cheap = all(isinstance(function, Heaviside) for function in rest.atoms(sp.Function))
            alone = scatter.name not in (parts(node)[0] for node in entries(rest))
            if cheap and alone and own[0].indices == step.indices and scatter.shape == step.shape:
                term = renamed(scatter.terms[0], scatter.indices, step.indices)
                absorbing = step.absorbing or scatter.absorbing
                step = replace(step, terms=(Term(rest * term.body, term.over),), absorbing=absorbing)
                del found[scatter.name]
        if isinstance(step, Equation) and step.name not in whole and readers[step.name] == len(step.terms) == 1:
            placed = placement(step.terms[0], step.indices) if step.reduce == "sum" else None
            scatters |= {step.name: step} if placed and not placed[2].over else {}
        found[step.name] = step
    return list(found.values())


def _only_diagonals(steps: list[Step], whole: Collection[str], names: Names) -> list[Step]:
    reads: dict[str, list[tuple[sp.Expr, ...]]] = defaultdict(list)
    diagonals: dict[str, str] = {}
    kept: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Equation):
            square = step.name not in whole and len(step.indices) == 2 and step.shape[0] == step.shape[1]
            if square and all(i == j for i, j in reads[step.name]):
                (i, j), diagonals[step.name] = step.indices, names.part(step.name, "diagonal")
                step = replace(step.mapped(lambda body: body.xreplace({j: i})), name=diagonals[step.name], indices=(i,))  # noqa: B023
            for name, indices in step.accesses:
                reads[name].append(indices)
        kept.append(step)
    return [
        substituted(step, diagonals, lambda name, indices: entry(diagonals[name], indices[0]))
        if isinstance(step, Equation)
        else step
        for step in reversed(kept)
    ]
