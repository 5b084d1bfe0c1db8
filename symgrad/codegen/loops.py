"""A schedule's loops as lines of Python."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symgrad.algebra.equations import Equation, Index, Setting, Size, Term, parts
from symgrad.algebra.zeros import absorbed
from symgrad.codegen.expressions import python
from symgrad.codegen.passes import claim
from symgrad.codegen.schedule import Factor, Loop, Statement, running
from symgrad.show.text import line


@dataclass(frozen=True)
class Block:
    """A `for` line, and the statements under it, each with its formula."""

    head: str
    statements: list[tuple[str, str]]


def named(node: sp.Expr) -> str:
    return f"n[{node.name!r}]"


def _array(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and name[0] != "_"
    return f"v.{name}" if plain else f"vars(v)[{name!r}]"


def _letters(letter: str, indices: Sequence[Index]) -> dict[Index, str]:
    return {index: letter + str(place) * (len(indices) > 1) for place, index in enumerate(indices, 1)}


def _whole(number: sp.Expr) -> str:
    """A length, or a place that may be counted from the end of an axis."""
    offset, size = sp.S(number).as_coeff_Add()
    return str(offset) if size == 0 else named(size) + (f" - {-offset}" if offset else "")


def _length(index: Index) -> str:
    return _whole(index.size)


def _operands(loop: Loop, into: Factor) -> str:
    def operand(factor: Factor) -> str:
        return _array(factor.name) + ".T" * factor.transposed

    factors = [operand(factor) for product in loop.products for factor in product]
    options = [f'zeros="{loop.zeros}"'] * bool(loop.zeros) + ["absorbing=True"] * loop.statements[0].equation.absorbing
    return ", ".join([*factors, f"into={operand(into)}", *options])


class Writer:
    """`reserved` holds the names that a local variable must not hide."""

    def __init__(self, parameters: set[str], reserved: set[str]) -> None:
        self.parameters = parameters
        self.reserved = {*reserved, *keyword.kwlist, "v", "n", "i", "j", "k", "p", "rows", "dot", "abs", "vars"}
        self.reserved |= {f"{letter}{place}" for letter in "jkp" for place in range(1, 33)}
        self.locals: dict[str, str] = {}

    def _entry(self, name: str, at: Sequence[sp.Expr], letters: dict[Index, str], example: bool) -> str:
        # An index without a letter is that of an axis of length 1.
        key = [letters.get(index, "0") if isinstance(index, Index) else _whole(index) for index in at]
        return f"{_array(name)}[{', '.join(['i'] * example + key) or '0'}]"

    def _body(self, body: sp.Expr, letters: dict[Index, str]) -> str:
        def write(node: sp.Expr) -> str:
            if isinstance(node, Size | Setting):
                return named(node)
            if isinstance(node, Index):
                return letters.get(node, "0")
            name, at = parts(node)
            return self.locals.get(name) or self._entry(name, at, letters, name not in self.parameters)

        return python(body, write)

    def _term(self, term: Term, equation: Equation, letters: dict[Index, str], outer: Sequence[str]) -> str:
        over = _letters("p" if "j" in letters.values() else "j", running(term.over))
        loops = [f"for {letter} in loop({_length(index)})" for index, letter in over.items()]
        if over and not letters and not outer:  # the lanes are free, so the sum can run across them
            loops[-1] = loops[-1].replace(" in loop(", " in lanes(", 1)
        body = self._body(absorbed(term.body) if equation.absorbing else term.body, letters | over)
        reduction = "largest" if equation.reduce == "max" else "total"
        return f"{reduction}({' '.join([body, *outer, *loops])})" if outer or loops else body

    def _value(self, statement: Statement, letters: dict[Index, str], outer: Sequence[str] = ()) -> str:
        equation = statement.equation
        summands = [self._term(term, equation, letters, outer) for term in statement.rest]
        return " + ".join(summands).replace("+ -", "- ")

    def over_examples(self, loop: Loop, stored: set[str]) -> Block:
        indices = running(loop.statements[0].equation.indices)
        variables = ", ".join(["i", *_letters("k", indices).values()])
        if loop.products:
            into = next(each.equation.name for each in loop.statements if each.equation.name in stored)
            head = f"for {variables}, dot in product({_operands(loop, Factor(into))}):"
        else:
            head = f"for {variables} in {'each' if indices else 'loop'}({', '.join(['rows', *map(_length, indices)])}):"
        self.locals, taken, statements = {}, set(self.reserved), []
        for place, statement in enumerate(loop.statements):
            equation = statement.equation
            letters = _letters("k", running(equation.indices))
            value = self._value(statement, letters)
            if loop.products and not place:
                value = f"dot + {value}" if value else "dot"
            targets = [self._entry(equation.name, equation.indices, letters, True)] * (equation.name in stored)
            if any(equation.name in later.equation.reads for later in loop.statements[place + 1 :]):
                targets.append(claim(equation.name, taken))
                self.locals[equation.name] = targets[-1]
            statements.append((line(equation), " = ".join([*targets, value or "0"])))
        return Block(head, statements)

    def over_parameter(self, loop: Loop) -> Block:
        """A parameter's first axis is the one that is contiguous in θ, so it goes innermost."""
        (statement,), self.locals = loop.statements, {}
        equation = statement.equation
        indices = running(equation.indices)[::-1]
        letters = dict(zip(indices, "jk"[-len(indices) :]))
        variables, value = ", ".join(letters.values()), self._value(statement, letters, ["for i in loop(rows)"])
        if loop.products:
            operands = _operands(loop, into=Factor(equation.name, transposed=True))
            head = f"for {variables}, dot in product({operands}, shared=True):"
            value = f"dot + {value}" if value else "dot"
        else:
            lengths = ", ".join(map(_length, indices)) or "1"
            head = f"for {variables or '_'} in {'each' if len(indices) > 1 else 'lanes'}({lengths}, shared=True):"
        target = self._entry(equation.name, equation.indices, letters, example=False)
        return Block(head, [(line(equation), f"{target} = {value or '0'}")])
