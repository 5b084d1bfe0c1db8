"""A plan's loops as lines of Python."""

import keyword
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count
from textwrap import shorten

import sympy as sp

from symgrad.emit.scalars import FUNCTIONS, python
from symgrad.emit.sizes import Sizes
from symgrad.ir.equations import Call, Equation, Index, Scalar, Term, entries, free_indices, parts
from symgrad.plan.batch import ROW, ROWS
from symgrad.plan.fuse import Loop, Turns
from symgrad.plan.placing import Placed
from symgrad.plan.plans import Plan
from symgrad.plan.sweeps import Sweep
from symgrad.plan.turns import runs_backward
from symgrad.show.formats.text import line
from symgrad.show.loops import turns

_CALLED = (*FUNCTIONS, "product", "tiled", "Sum", "each", "loop", "singly", "lanes", "turns", "examples", "within")
_FOLDS = {"sum": "total", "max": "largest", "min": "smallest", "prod": "multiplied"}
_CALLED += (*_FOLDS.values(), "meet", "first_thread", "math", "T", "clear")
_LONGEST_REPEATED = 96  # characters; a bar with many terms may be continued as many times
_LETTERS = "ijklmpqrstuwabcdefghoxyz"


Block = list[str]  # lines


def under(head: str, lines: Iterable[str]) -> Block:
    return [head, *(f"    {line}" for line in lines)] if head else list(lines)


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


class LoopWriter:
    def __init__(self, plan: Plan, arrays: Identifiers, sizes: Sizes) -> None:
        self.sizes = sizes
        self.plan, self.memory, self.arrays, self.stored = plan, plan.memory, arrays, plan.stored
        self._computed = {plan.origins.get(operation.name, operation.name) for operation in plan.operations}
        self._explained: dict[str, str] = {}
        self._locals: dict[str, str] = {}
        self._last = ""
        self._turns = turns(list(plan.formulas.values()), plan.shapes)
        self._fixed: dict[Index, str] = {ROW: "i"} if self.memory.is_fixed(ROW) else {}

    def formulas(self, name: str) -> list[str]:
        """Of the step that an array belongs to, after those of any that it reads in place, unless they stand above."""
        origin, found = self.plan.origins.get(name, name), []
        waiting = [origin]
        for each in waiting:
            if each in self.plan.formulas and each not in self._explained:
                step = self.plan.formulas[each]
                self._explained[each] = line(step, shapes=self.plan.shapes, loops=self._turns)
                found.append(self._explained[each] + "  (not stored)" * (each != origin))
                waiting += [read for read in step.reads if read not in self._computed]
        if not found and origin in self.plan.formulas and origin != self._last:
            return [f"{shorten(self._explained[origin], _LONGEST_REPEATED, placeholder=' …')}  (continued)"]
        return found[::-1]

    def block(self, loop: Loop | Turns | Call, sweep: Sweep, shared: bool = False) -> Block:
        """A `shared` loop is divided among the threads, unless its order matters or they could add to one entry."""
        assert not isinstance(loop, Call)  # `CallWriter` writes those
        self._along = sweep.along
        serial = isinstance(loop, Turns) or not all(getattr(each, "covers", True) for each in loop.statements)
        if shared and serial and not sweep.along:
            return under("for _ in first_thread():", self.block(loop, sweep))
        if isinstance(loop, Turns):
            self._fixed[loop.turn] = "t"
            lines = [line for each in loop.loops for line in self.block(each, sweep, shared)]
            del self._fixed[loop.turn]
            backward = ", backward=True" * runs_backward(loop.turn)
            return under(f"for t in turns({self.sizes.value(loop.turn.size)}{backward}):", lines)
        clearing = [line for each in loop.statements for line in self._clearing(each)]
        return clearing + self._loop(loop, sweep, shared)

    def _clearing(self, equation: Equation) -> Block:
        if not isinstance(equation, Placed) or equation.covers:
            return []
        if ROW in equation.indices and ROW not in equation.axes:
            return [f"v.{self.arrays[equation.name]}.clear()"]
        zeros = Equation(equation.name, equation.axes, (Term(sp.S.Zero),))
        order, self._locals = self.memory.order(zeros), {}
        letters, wide = self._letters(order), bool(order) and self.memory.across(zeros) == order[-1]
        target = self._entry(zeros.name, zeros.indices, letters)
        return under(self._head(zeros, letters, wide, False), [f"{target} = 0.0"])

    def _head(self, equation: Equation, letters: dict[Index, str], wide: bool, shared: bool) -> str:
        lengths = [self._length(index, equation) for index in letters] + ["shared=True"] * shared
        kind = (("loop", "singly"), ("lanes", "each"))[wide][len(letters) > 1]
        return f"for {', '.join(letters.values())} in {kind}({', '.join(lengths)}):" if letters else ""

    def _loop(self, loop: Loop, sweep: Sweep, shared: bool) -> Block:
        first, self._last, self._locals = loop.statements[0], "", {}
        letters = self._letters(self.memory.order(first))
        variables, opening = list(letters.values()), []
        if loop.products and self.memory.is_tiled(first):
            given = ", ".join([*variables, "dot"]) if variables else "(dot,)"
            opening, head = under(f"for {given} in tiled(", self._tiled(loop, letters)), "):"
        elif loop.products:
            head = f"for {', '.join(variables)}, dot in product({self._product(loop, letters, shared)}):"
        elif letters:
            head = self._head(first, letters, loop.wide, shared)
        else:  # an optimiser steps a whole vector
            head = "for _ in lanes(1, shared=True):" if shared and sweep.along else ""
        names, lines = Identifiers((*_CALLED, *_LETTERS, "v", "n", "rows", "dot")), []
        for place, equation in enumerate(loop.statements):
            own = dict(zip(self.memory.order(equation), variables))
            lines += [f"# {formula}" for formula in self.formulas(equation.name)]
            self._last = self.plan.origins.get(equation.name, equation.name)
            if isinstance(equation, Placed):
                for at, term in zip(equation.places, equation.terms):
                    target, value = self._entry(equation.name, at, own, True), self._term(term, equation, own, True)
                    lines.append(f"{target} {'=' if equation.covers else '+='} {value}")
                continue
            if loop.products and not place:
                value = python(
                    loop.products[0][0] * Scalar("dot"),
                    lambda s: "dot" if isinstance(s, Scalar) else self.sizes.value(s),
                )
            else:
                value = " + ".join(self._term(term, equation, own, loop.wide) for term in equation.terms)
            targets = [self._entry(equation.name, equation.indices, own)] * (equation.name in self.stored)
            if any(equation.name in later.reads for later in loop.statements[place + 1 :]):
                if value == "dot" and not targets and equation.name in self.plan.origins:
                    self._locals[equation.name] = "dot"
                    continue
                targets.append(self._locals.setdefault(equation.name, names[equation.name]))
            lines.append(" = ".join([*targets, value]))
        return opening + under(head, lines)

    def _letters(self, indices: Iterable[Index], used: Collection[str] = ()) -> dict[Index, str]:
        """In a network, i is kept for the examples."""
        pool = chain(_LETTERS[self.memory.network :], map("i{}".format, count()))
        spare = (c for c in pool if c not in used and c not in self._fixed.values())
        return {index: "i" if index.size == ROWS else next(spare) for index in indices}

    def _length(self, index: Index, equation: Equation) -> str:
        return "rows" if self._along.get(equation.name) == index else self.sizes.value(index.size)

    def _product(self, loop: Loop, letters: dict[Index, str], shared: bool) -> str:
        equation, words, arrays, ranges = loop.statements[0], [], [], {}
        own = letters | self._fixed
        for term, (_, *pair) in zip(equation.terms, loop.products):
            own |= self._letters((index for index in term.over if index not in own), own.values())
            words.append(",".join("".join(own.get(index, "0") for index in array.indices) for array in pair))
            arrays += [f"v.{self.arrays[parts(array)[0]]}" for array in pair]
        for index, letter in own.items():
            if self._along.get(equation.name) == index or index.size in self.plan.choices:
                ranges[letter] = f"{letter}={self._length(index, equation)}"
        options = [f'zeros="{loop.zeros}"'] * bool(loop.zeros) + ["absorbing=True"] * equation.absorbing
        options += ['fixed={"t": t}'] * ("t" in self._fixed.values())
        into = next(each for each in loop.statements if each.name in self.stored)
        if self.memory.network and type(into) is Equation and len(into.indices) == len(letters) == 2:
            options.insert(0, f"into=v.{self.arrays[into.name]}" + ".T" * self.memory.is_reversed(into.shape))
        subscripts = f'"{"+".join(words)}->{"".join(letters.values())}"'
        return ", ".join([subscripts, *arrays, *ranges.values(), *options, *["shared=True"] * shared])

    def _tiled(self, loop: Loop, letters: dict[Index, str]) -> Block:
        """Its arguments, a line each."""
        equation, lines = loop.statements[0], []
        for term, (_, *pair) in zip(equation.terms, loop.products):
            factors = [factor for factor in pair if factor != 1]
            axes = [each for name, at in map(parts, factors) for each in zip(at, self.memory.shapes[name])]
            tested = free_indices(sp.Tuple(*(at for at, size in axes if not self.memory.is_inside(at, size))))
            # The indices that can leave an array go outside the others, which follow the order of memory.
            lying = dict.fromkeys(index for at, _ in axes for index in sorted(free_indices(at), key=str))
            summed = sorted((i for i in lying if i in term.over and i != ROW), key=lambda index: index not in tested)
            over = self._letters(summed, letters.values())
            read = ", ".join(self._entry(*parts(factor), letters | over) for factor in factors)
            options = [f"{letter}={self._length(index, equation)}" for index, letter in over.items()]
            options += [f"tested={len(tested & set(summed))}"] * bool(tested)
            function = f"lambda {', '.join((letters | over).values())}: [{read}]"
            lines.append(f"Sum({', '.join([function, *options])}),")
        first, second = (free_indices(sp.Tuple(*(each[side] for each in loop.products))) for side in (1, 2))
        sides = [[c for index, c in letters.items() if index not in other] for other in (second, first)]
        options = [f"{letter}={self._length(index, equation)}" for index, letter in letters.items()]
        options += [f"sides={tuple(map(' '.join, sides))}", *["absorbing=True"] * equation.absorbing]
        return [*lines, ", ".join(options + ["over_examples=True"] * (ROW not in equation.indices)) + ","]

    def _entry(self, name: str, at: Sequence[sp.Expr], letters: dict[Index, str], placed: bool = False) -> str:
        """What is `placed` in a part of an axis must not run on to the end of its last vector."""
        key = []
        for place, size in zip(map(sp.S, at), self.memory.shapes[name]):
            text = self._value(place, letters)
            part = placed and isinstance(place, Index) and place.size != size and ROW not in self._fixed
            key.append(text if self.memory.is_inside(place, size) and not part else f"within({text})")
        return f"v.{self.arrays[name]}[{', '.join(key) or '0'}]"

    def _value(self, node: sp.Expr, letters: dict[Index, str]) -> str:
        """Of an entry, or of a whole number made of indices and sizes."""
        if not entries(node):
            return self.sizes.subscript(node, self._fixed | letters)
        if node not in entries(node):  # a look-up in a slice or a reshaping
            return python(node, lambda part: self._value(part, letters))
        name, at = parts(node)
        return self._locals.get(name) or self._entry(name, at, letters)

    def _term(self, term: Term, equation: Equation, letters: dict[Index, str], wide: bool) -> str:
        across = None if wide else self.memory.across(equation)
        over = self._letters(sorted(term.over, key=lambda index: index == across), letters.values())

        def loops() -> Iterator[str]:
            for index, letter in over.items():
                yield f"for {letter} in {'lanes' if index == across else 'loop'}({self._length(index, equation)})"

        body = python(term.body, lambda node: self._value(node, letters | over))
        return f"{_FOLDS[equation.reduce]}({' '.join([body, *loops()])})" if over else body
