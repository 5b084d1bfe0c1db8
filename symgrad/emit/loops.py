"""A plan's loops as lines of Python."""

import keyword
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from textwrap import shorten

import sympy as sp

from symgrad.emit.scalars import FUNCTIONS, python
from symgrad.ir.equations import Equation, Index, Scalar, Setting, Size, Term, parts
from symgrad.plan.batch import ROWS
from symgrad.plan.fuse import Loop
from symgrad.plan.plans import Plan
from symgrad.plan.sweeps import Sweep
from symgrad.show.formats.text import line

_CALLED = (*FUNCTIONS, "product", "each", "loop", "singly", "lanes", "total", "largest", "meet", "T")
_LONGEST_REPEATED = 96  # characters; a bar with many terms may be continued as many times
_LETTERS = "ijklmpqrstuwabcdefghoxyz"


@dataclass(frozen=True)
class Block:
    """A `for` line, if there is an index, and the statements under it, each with the formulas that go above it."""

    head: str
    statements: list[tuple[list[str], str]]


class Identifiers(dict[str, str]):
    """A distinct Python name for each name in the equations."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.used = {*keyword.kwlist, *reserved}

    def __missing__(self, name: str) -> str:
        stem = "".join(c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
        stem = stem if stem.isidentifier() else f"v{stem}"
        self[name] = next(new for n in count() if (new := stem + "_" * n) not in self.used)
        self.used.add(self[name])
        return self[name]


def attributes(reserved: Iterable[str] = ()) -> Identifiers:
    """For the arrays in `v`. None has the name of anything else that a loop mentions."""
    return Identifiers((*_CALLED, *reserved))


def named(node: sp.Expr) -> str:
    return "rows" if node == ROWS else f"n[{node.name!r}]"


def whole(number: sp.Expr) -> str:
    """A length, or a place that may be counted from the end of an axis."""
    offset, size = sp.S(number).as_coeff_Add()
    return str(offset) if size == 0 else named(size) + (f" - {-offset}" if offset else "")


class LoopWriter:
    def __init__(self, plan: Plan, arrays: Identifiers) -> None:
        self.plan, self.memory, self.arrays, self.stored = plan, plan.memory, arrays, plan.stored
        self._computed = {plan.origins.get(operation.name, operation.name) for operation in plan.operations}
        self._explained: dict[str, str] = {}
        self._locals: dict[str, str] = {}
        self._last = ""

    def formulas(self, name: str) -> list[str]:
        """Of the step that an array belongs to, after those of any that it reads in place, unless they stand above."""
        origin, found = self.plan.origins.get(name, name), []
        waiting = [origin]
        for each in waiting:
            if each in self.plan.formulas and each not in self._explained:
                step = self.plan.formulas[each]
                self._explained[each] = line(step)
                found.append(self._explained[each] + "  (not stored)" * (each != origin))
                waiting += [read for read in step.reads if read not in self._computed]
        if not found and origin in self.plan.formulas and origin != self._last:
            return [f"{shorten(self._explained[origin], _LONGEST_REPEATED, placeholder=' …')}  (continued)"]
        return found[::-1]

    def block(self, loop: Loop, sweep: Sweep, shared: bool = False) -> Block:
        """A `shared` loop is divided among the threads."""
        first, self._last = loop.statements[0], ""
        order, self._along = self.memory.order(first), sweep.along
        letters = self._letters(order)
        variables = list(letters.values())
        lengths = [self._length(index, first) for index in order] + ["shared=True"] * shared
        if loop.products:
            head = f"for {', '.join(variables)}, dot in product({self._product(loop, letters, shared)}):"
        elif loop.wide:
            head = f"for {', '.join(variables)} in {'each' if order[1:] else 'lanes'}({', '.join(lengths)}):"
        elif order:
            head = f"for {', '.join(variables)} in {'singly' if order[1:] else 'loop'}({', '.join(lengths)}):"
        else:  # an optimiser steps a whole vector
            head = "for _ in lanes(1, shared=True):" if shared and sweep.along else ""

        self._locals, names, statements = {}, Identifiers((*_CALLED, *_LETTERS, "v", "n", "rows", "dot")), []
        comments: list[str] = []
        for place, equation in enumerate(loop.statements):
            own = dict(zip(self.memory.order(equation), variables))
            comments += self.formulas(equation.name)
            self._last = self.plan.origins.get(equation.name, equation.name)
            if loop.products and not place:
                value = python(
                    loop.products[0][0] * Scalar("dot"), lambda s: "dot" if isinstance(s, Scalar) else named(s)
                )
            else:
                value = " + ".join(self._term(term, equation, own, loop.wide) for term in equation.terms)
            targets = [self._entry(equation.name, equation.indices, own)] * (equation.name in self.stored)
            if any(equation.name in later.reads for later in loop.statements[place + 1 :]):
                if value == "dot" and not targets and equation.name in self.plan.origins:
                    self._locals[equation.name] = "dot"
                    continue
                targets.append(self._locals.setdefault(equation.name, names[equation.name]))
            statements.append((comments, " = ".join([*targets, value])))
            comments = []
        return Block(head, statements)

    def _letters(self, indices: Iterable[Index], used: Collection[str] = ()) -> dict[Index, str]:
        """In a network, i is kept for the examples."""
        spare = (c for c in chain(_LETTERS[self.memory.network :], map("i{}".format, count())) if c not in used)
        return {index: "i" if index.size == ROWS else next(spare) for index in indices}

    def _length(self, index: Index, equation: Equation) -> str:
        return "rows" if self._along.get(equation.name) == index else whole(index.size)

    def _product(self, loop: Loop, letters: dict[Index, str], shared: bool) -> str:
        equation, words, arrays, ranges = loop.statements[0], [], [], {}
        own = dict(letters)
        for term, (_, *pair) in zip(equation.terms, loop.products):
            own |= self._letters((index for index in term.over if index not in own), own.values())
            words.append(",".join("".join(own.get(index, "0") for index in array.indices) for array in pair))
            arrays += [f"v.{self.arrays[parts(array)[0]]}" for array in pair]
        for index, letter in own.items():
            if self._along.get(equation.name) == index or index.size in self.plan.choices:
                ranges[letter] = f"{letter}={self._length(index, equation)}"
        options = [f'zeros="{loop.zeros}"'] * bool(loop.zeros) + ["absorbing=True"] * equation.absorbing
        into = next(each for each in loop.statements if each.name in self.stored)
        if self.memory.network and len(into.indices) == len(letters) == 2:
            options.insert(0, f"into=v.{self.arrays[into.name]}" + ".T" * self.memory.is_reversed(into.shape))
        subscripts = f'"{"+".join(words)}->{"".join(letters.values())}"'
        return ", ".join([subscripts, *arrays, *ranges.values(), *options, *["shared=True"] * shared])

    def _entry(self, name: str, at: Sequence[sp.Expr], letters: dict[Index, str]) -> str:
        # An index without a letter is that of an axis of length 1.
        key = [letters.get(index, "0") if isinstance(index, Index) else whole(index) for index in at]
        return f"v.{self.arrays[name]}[{', '.join(key) or '0'}]"

    def _term(self, term: Term, equation: Equation, letters: dict[Index, str], wide: bool) -> str:
        across = None if wide else self.memory.across(equation)
        over = self._letters(sorted(term.over, key=lambda index: index == across), letters.values())

        def write(node: sp.Expr) -> str:
            if isinstance(node, Size | Setting):
                return named(node)
            if isinstance(node, Index):
                return (letters | over).get(node, "0")
            name, at = parts(node)
            return self._locals.get(name) or self._entry(name, at, letters | over)

        def loops() -> Iterator[str]:
            for index, letter in over.items():
                yield f"for {letter} in {'lanes' if index == across else 'loop'}({self._length(index, equation)})"

        body = python(term.body, write)
        return f"{'largest' if equation.reduce == 'max' else 'total'}({' '.join([body, *loops()])})" if over else body
