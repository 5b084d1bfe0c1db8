"""Loops as a textbook writes them: a start, and then lines that are printed once for every turn."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import (
    Equation,
    Index,
    Program,
    Step,
    Term,
    arrays_in,
    entries,
    entry,
    free_indices,
    needed,
    parts,
    unused,
)
from symgrad.ir.loops import Recurrence, in_order
from symgrad.language.reader.filling import HISTORY
from symgrad.show.notation.arrays import Arrays, Start, Turn
from symgrad.show.notation.folding import Definition, axes
from symgrad.show.notation.guards import Understood, provided, with_starts


@dataclass(frozen=True)
class Loop:
    """`first` gives the values at the first turn of those `lines` that then define the turn after."""

    lines: tuple[Definition, ...]
    backward: bool
    first: tuple[Definition, ...] = ()

    @property
    def turn(self) -> Index:
        return self.lines[0].indices[0]


def _recurrences(steps: Sequence[Step]) -> list[Recurrence]:
    return [each for each in in_order(steps) if isinstance(each, Recurrence)]


def with_totals_as_sums(program: Program) -> Program:
    """Each s[t] = s[t − 1] + g[t] that has no name of its author's, such as a cumsum, as s[t] = Σ g[j] over j ≤ t."""
    alone = (loop.steps for loop in _recurrences(program.steps) if len(loop.steps) == 1)
    unnamed = (step for (step,) in alone if step.name in program.hidden or step.name.endswith(HISTORY))
    sums = {step.name: total for step in unnamed if isinstance(step, Equation) and (total := _as_sum(step))}
    if not sums:
        return program
    steps = tuple(sums.get(step.name, step) for step in program.steps)
    return replace(program, steps=steps, hidden=program.hidden | sums.keys())


def _as_sum(step: Equation) -> Equation | None:
    t, *rest = step.indices
    before, terms = entry(step.name, t - 1, *rest), []
    pieces = [Term(body, term.over) for term in step.terms for body in sp.Add.make_args(term.body)]
    if [piece for piece in pieces if step.name in arrays_in(piece.body)] != [Term(before)]:
        return None
    for piece in (piece for piece in pieces if piece != Term(before)):
        j = Index(f"{t.name}'", t.size)
        terms.append(Term(Where(j <= t, piece.body.xreplace({t: j}), 0), (j, *piece.over)))
    return replace(step, terms=tuple(terms))


def turns(steps: Sequence[Step], names: Collection[str], letters: Collection[str] = ()) -> dict[str, Turn]:
    """The turn of each array of a loop. Its letter is among the author's `letters`, or else none of the `names`."""
    found: dict[str, Turn] = {}
    earlier: dict[sp.Expr, str] = {}  # a derivative's loop keeps the letter of the loop that it comes from
    for loop in _recurrences(steps):
        own = [s.indices[0].name for s in loop.steps if isinstance(s, Equation) and s.indices[0].name in letters]
        taken, count = {*names, *letters}, loop.steps[0].shape[0]
        own += [earlier[count]] if count in earlier else []
        letter = next(iter(own + [c for c in "tsur" if c not in taken]), unused("t", taken))
        earlier.setdefault(count, letter)
        found |= {step.name: Turn(letter, loop.backward) for step in loop.steps}
    return found


def cut_points(steps: Sequence[Step], hidden: Collection[str]) -> set[str]:
    """Hidden steps that must keep their lines, as a cycle of hidden steps could be folded for ever."""
    found: set[str] = set()
    for loop in _recurrences(steps):
        # The state that a loop carries comes last in it.
        for step in loop.steps if loop.backward else reversed(loop.steps):
            foldable = [other for other in loop.steps if other.name in hidden and other.name not in found]
            if step in foldable and step.name in needed(foldable, step.reads):
                found.add(step.name)
    return found


def hidden_first(steps: Sequence[Step], hidden: Collection[str]) -> list[Step]:
    """The steps, each after the hidden ones that it reads. In a loop, those may be further on."""
    waiting, found = {step.name: step for step in steps}, []

    def visit(name: str) -> None:
        if step := waiting.pop(name, None):
            for read in step.reads:
                if read in hidden:
                    visit(read)
            found.append(step)

    for step in steps:
        visit(step.name)
    return found


def find_starts(lines: Collection[Definition], arrays: Arrays) -> None:
    """Tell `arrays` of each h₀ where these lines read h[t − 1] + δ(t, 0)·h₀, if that rids them of deltas."""
    totals = (total for line in lines if line.name in arrays.loops for total in line.value.atoms(sp.Add))
    for name, start in (found for total in sorted(totals, key=str) for found in _starts_in(total, arrays)):
        if name not in arrays.starts:
            before = sum(_deltas(line, arrays) for line in lines)
            arrays.starts[name] = start
            if sum(_deltas(line, arrays) for line in lines) >= before:
                del arrays.starts[name]


def _starts_in(total: sp.Add, arrays: Arrays) -> Iterator[tuple[str, Start]]:
    for weight, node in (term.as_coeff_Mul() for term in total.args):
        if isinstance(node, sp.Indexed) and arrays.lag(*parts(node)) == 1:
            name, (turn, *rest) = parts(node)
            first, own = sp.KroneckerDelta(turn + 1, 0), axes(arrays[name][1:])
            start = sp.Add(*(term / first / weight for term in total.args if first in sp.Mul.make_args(term)))
            start = start.xreplace({turn + 1: sp.S.Zero})
            whole = len(set(rest)) == len(rest) and [getattr(i, "size", None) for i in rest] == [i.size for i in own]
            if start != 0 and whole and free_indices(start) <= set(rest):
                yield name, Start(own, start.xreplace(dict(zip(rest, own))))


def _deltas(line: Definition, arrays: Arrays) -> int:
    return with_starts(line.value, arrays).count(sp.KroneckerDelta)


def grouped(steps: Sequence[Step], lines: Mapping[str, Definition]) -> Iterator[Definition | Loop]:
    """The lines in the order that they are worked out."""
    for each in in_order(steps):
        if isinstance(each, Recurrence):
            if own := tuple(lines[step.name] for step in each.steps if step.name in lines):
                yield Loop(own, each.backward)
        elif each.name in lines:
            yield lines[each.name]


def handed_on(loop: Loop, arrays: Arrays, unless: Collection[str] = ()) -> Loop:
    """h̄_t = Uᵀā_{t+1} + δ(t, T − 1)·g as h̄_{T−1} = g, and then h̄_{t−1} = Uᵀā_t at the end of each turn."""
    names, first, stay, last = {line.name for line in loop.lines}, [], [], []
    for line in loop.lines:
        lags = {arrays.lag(name, at) for name, at in map(parts, entries(line.value)) if name in names}
        if not loop.backward or lags != {1} or line.name in unless:
            stay.append(line)
            continue
        t, *rest = line.indices
        first.append(Definition(line.name, tuple(rest), line.at([t.size - 1]), turn=t.size - 1))
        earlier = line.value.xreplace({sp.KroneckerDelta(t, t.size - 1): sp.S.Zero}).xreplace({t: t - 1})
        last.append(replace(line, value=provided(earlier, [Understood(t, sp.S.One, sp.oo)]), turn=t - 1))
    return Loop((*stay, *last), loop.backward, tuple(first))


def starts(loop: Loop, readers: Iterable[Definition], arrays: Arrays) -> list[Definition]:
    """The loop's values before its first turn, as far back as anything reads them."""
    lags = dict.fromkeys((line.name for line in loop.lines), 0)
    for name, places in (parts(node) for line in readers for node in entries(line.value)):
        if name in lags:
            lags[name] = max(lags[name], arrays.lag(name, places))
    found = []
    for name, lag in lags.items():
        indices, value = arrays.starts.get(name) or Start(axes(arrays[name][1:]), sp.S.Zero)
        for back in range(1 if name in arrays.starts else lag, 0, -1):
            found.append(
                Definition(name, indices, value, turn=loop.turn.size - 1 + back if loop.backward else sp.S(-back))
            )
    return found
