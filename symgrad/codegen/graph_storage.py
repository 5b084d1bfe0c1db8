"""Which of a graph's arrays are stored, and how much of each.

A copy or a transpose is read in place. Of a diagonal or broadcast array only the distinct entries are kept, and
only the diagonal is computed of a matrix that is read nowhere else.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.algebra.equations import Call, Equation, Index, Step, Term, entries, entry, parts
from symgrad.algebra.tensors import summed


def economised(steps: Sequence[Step], results: Collection[str]) -> list[Step]:
    """Steps that give the same `results`. They keep their names, though some lose axes and some are left out."""
    steps = _with_transposed_solves(steps)
    whole = {*results, *(name for step in steps if isinstance(step, Call) for name in step.reads)}
    views: dict[str, Equation] = {}
    kept: list[Step] = []
    for step in steps:
        if isinstance(step, Equation):
            step = _through(views, step)
            if _is_view(step):
                views[step.name] = step
            elif step.name not in whole and step.reduce == "sum":
                step, views[step.name] = _compact(step)
        kept.append(step)
    return _only_what_is_read(kept, results, whole)


def split_deltas(term: Term, indices: Sequence[Index]) -> tuple[list[sp.Expr], Term]:
    """The deltas that tie a term's free indices, and the rest of it, with each tied index replaced."""
    deltas, body = [], term.body
    while tie := _tie(body, indices):
        delta, index, value = tie
        deltas.append(delta)
        body = body.xreplace({index: value})
    return deltas, Term(body, term.over)


def _tie(body: sp.Expr, indices: Sequence[Index]) -> tuple[sp.Expr, Index, sp.Expr] | None:
    for factor in sp.Mul.make_args(body):
        if isinstance(factor, sp.KroneckerDelta) and factor.atoms(Index) <= set(indices):
            for index, value in (factor.args, factor.args[::-1]):
                if index in indices and getattr(value, "size", index.size) == index.size:
                    return factor, index, value
    return None


def _with_transposed_solves(steps: Sequence[Step]) -> list[Step]:
    """Solving with Aᵀ can use the factors of A."""
    transposes = {
        step.name: step.reads[0]
        for step in steps
        if isinstance(step, Equation) and len(step.indices) == 2 and len(step.reads) == 1
        if step.terms == (Term(entry(step.reads[0], *step.indices[::-1])),)
    }
    return [
        replace(step, function="solve_transposed", reads=(transposes[step.reads[0]], step.reads[1]))
        if isinstance(step, Call) and step.function == "solve" and step.reads[0] in transposes
        else step
        for step in steps
    ]


def _is_view(step: Equation) -> bool:
    if len(step.terms) != 1 or step.terms[0].over:
        return False
    body = step.terms[0].body
    return body == 0 if body.is_number and step.indices else any(node in (body, -body) for node in entries(body))


def _rewritten(step: Equation, change: Callable[[str, tuple[sp.Expr, ...]], sp.Expr | None]) -> Equation:
    terms = []
    for term in step.terms:
        changes = {node: new for node in entries(term.body) if (new := change(*parts(node))) is not None}
        terms.append(Term(term.body.xreplace(changes), term.over))
    if step.reduce == "sum":
        terms = summed(terms) or [Term(sp.S.Zero)]
    return replace(step, terms=tuple(terms))


def _through(views: dict[str, Equation], step: Equation) -> Equation:
    def change(name: str, indices: tuple[sp.Expr, ...]) -> sp.Expr | None:
        view = views.get(name)
        return view and view.terms[0].body.xreplace(dict(zip(view.indices, indices)))

    return _rewritten(step, change)


def _compact(step: Equation) -> tuple[Equation, Equation]:
    """The step without the axes along which it is constant or diagonal, and the whole in terms of that."""
    deltas, terms = [], step.terms
    pieces = [Term(piece, term.over) for term in terms for piece in sp.Add.make_args(term.body)]
    splits = [split_deltas(piece, step.indices) for piece in pieces]
    if splits and splits[0][0] and all(found == splits[0][0] for found, _ in splits):
        deltas, terms = splits[0][0], tuple(rest for _, rest in splits)
    needed = tuple(index for index in step.indices if any(term.body.has(index) for term in terms))
    part = replace(step, indices=needed, terms=terms)
    return part, replace(step, terms=(Term(sp.Mul(*deltas, part.left)),))


def _only_what_is_read(steps: list[Step], results: Collection[str], whole: Collection[str]) -> list[Step]:
    reads: dict[str, list[tuple[sp.Expr, ...]]] = defaultdict(list, {name: [] for name in results})
    diagonals: set[str] = set()
    kept: list[Step] = []
    for step in reversed(steps):
        if step.name not in reads:
            continue
        if isinstance(step, Call):
            reads.update({name: reads[name] for name in step.reads})
        else:
            if (
                step.name not in whole
                and len(step.indices) == 2
                and all(_on_diagonal(step, at) for at in reads[step.name])
            ):
                i, j = step.indices
                step = replace(
                    step, indices=(i,), terms=tuple(Term(t.body.xreplace({j: i}), t.over) for t in step.terms)
                )
                diagonals.add(step.name)
            for name, indices in (parts(node) for term in step.terms for node in entries(term.body)):
                reads[name].append(indices)
        kept.append(step)

    def change(name: str, indices: tuple[sp.Expr, ...]) -> sp.Expr | None:
        return entry(name, indices[0]) if name in diagonals else None

    return [
        _rewritten(step, change) if diagonals & set(step.reads) and isinstance(step, Equation) else step
        for step in kept[::-1]
    ]


def _on_diagonal(step: Equation, at: tuple[sp.Expr, ...]) -> bool:
    return at[0] == at[1] and step.shape[0] == step.shape[1]
