"""The meaning of subscripts, of sums over them, and of partial derivatives."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sympy as sp

from symgrad.ir.equations import Index, Shape, bar
from symgrad.language.reader import syntax
from symgrad.language.reader.building import call
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.names import places_of
from symgrad.language.reader.steps import StepList
from symgrad.proof import notation
from symgrad.proof.notation import is_no_place, names_in, subscripted
from symgrad.proof.spelling import nodes
from symgrad.proof.spelling.products import ONE, Products, Value
from symgrad.proof.spelling.unknowns import Unknowns
from symgrad.proof.spelling.vocabulary import Vocabulary


class Indexed(Products):
    """`free` are the indices of the entry that is asked about."""

    def __init__(self, vocabulary: Vocabulary, text: str, bookish: bool, free: Sequence[str] = ()) -> None:
        super().__init__(Unknowns(vocabulary.shapes), bookish)
        self.vocabulary, self.text, self.free = vocabulary, text, free
        self.bound: set[str] = set(free)
        self.axes: dict[str, list[sp.Expr]] = defaultdict(list)  # the sizes of those that each index runs along alone
        self.uses: dict[str, int] = defaultdict(int)
        self.shifts: dict[str, list[tuple[ast.expr, sp.Expr]]] = defaultdict(list)
        self.partners: dict[str, set[str]] = defaultdict(set)  # in a δ
        self.placed: set[str] = set()  # in a δ, or in a condition under a Σ
        self.is_sure = True  # whether every shape was found
        self._steps = StepList(vocabulary.shapes)

    def value(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def error(self, message: str, node: ast.expr) -> ValueError:
        return syntax.refusal(message, self.text, node) if hasattr(node, "col_offset") else ValueError(message)

    def reader(self, tree: ast.expr, values: Sequence[Value] = ()) -> Reader:
        """The reader of equations for this tree, to which the `values` are `_0`, `_1` and so on."""
        steps = self._steps.trial()
        steps.shapes |= {f"_{n}": self.unknowns.shape(value.shape) for n, value in enumerate(values)}
        steps.inputs = steps.inputs | {f"_{n}" for n in range(len(values))}
        steps.tried, steps.lenient = {}, True
        indices = {name: Index(name, 1) for name in names_in(tree) if name in self.bound or name in self.uses}
        return Reader(steps, self.text, {**self.vocabulary.sizes, **indices})

    def measured(self, stand_in: ast.expr, values: Sequence[Value]) -> Shape:
        """The shape of one operation. One that does not fit is left for the reader to refuse, with its place."""
        try:
            return self.reader(stand_in, values).array(stand_in).shape
        except ValueError:
            self.is_sure = False
            return ()

    def whole(self, node: ast.expr) -> sp.Expr | None:
        try:
            return self.reader(node).whole(node)
        except ValueError:
            return None

    def standard(self, node: ast.expr) -> tuple[str, list[ast.expr]] | None:
        """The array and the places that a name or its entry has in the model's equations."""
        if self.vocabulary.is_lecture:
            node = notation.lecture_name(node, self.free) or node
        match node:
            case ast.Name(name) if name in self.vocabulary.shapes:
                return name, []
            case ast.Subscript(ast.Name(name)) if name in self.vocabulary.shapes:
                return name, places_of(node)
        return None

    def named(self, node: ast.Name) -> Value:
        if node.id not in self.bound and (found := self.standard(node)):
            return Value(node, self.vocabulary.shapes[found[0]][len(found[1]) :])
        if node.id not in self.vocabulary.values and node.id != "pi":
            self.uses[node.id] += 1
        return Value(node)

    def place(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Slice):
            return Value(ast.Slice(*(end and self.place(end).node for end in (node.lower, node.upper, node.step))))
        match node:
            case nodes.Setting(name) | ast.Name(name) if name in self.vocabulary.values - self.vocabulary.whole:
                return Value(ast.copy_location(ast.Name(name), node))
        return self.value(node)

    def subscript(self, node: ast.Subscript) -> Value:
        if isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
            return Value(ast.Subscript(self.value(node.value).node, self.place(node.slice).node))
        if isinstance(node, nodes.Below) and isinstance(node.value, ast.List) and len(node.value.elts) == 1:
            return self._entries(node.value.elts[0], places_of(node), node)
        array, places = self.value(node.value), list(map(self.place, places_of(node)))
        if self.bookish and len(places) > 1 and type(node) is ast.Subscript and any(map(self._is_real, places)):
            return self.beside(array, self.joined(places, 1, list(map(nodes.zero, places_of(node)))))
        written = [each.node for each in places]
        kept = isinstance(node.slice, ast.Tuple) and len(written) == 1
        plain = ast.Subscript(array.node, ast.Tuple(written)) if kept else subscripted(array.node, written)
        if self.vocabulary.is_lecture and (found := self.standard(plain)):
            shapes = {id(each.node): each for each in places}
            array = Value(array.node, self.vocabulary.shapes[found[0]])
            places = [shapes.get(id(each), Value(each)) for each in found[1]]
        picks_row = isinstance(node, nodes.Below) and array.rank == 2 == len(places) and _is_all(places[1].node)
        shape = self.selected(array, places)
        row = len(shape) == 1 and (picks_row or array.row)
        return Value(plain, shape, row, row and (picks_row or array.strict))

    def _is_real(self, place: Value) -> bool:
        """Such an array is no subscript, so W[A, B] is W times A and B side by side."""
        name, function = (self.standard(place.node) or [""])[0], getattr(place.node, "func", None)
        return bool(place.rank) and name not in self.vocabulary.whole and getattr(function, "id", "") != "arange"

    def selected(self, array: Value, places: Sequence[Value]) -> Shape:
        spread = any(is_no_place(each.node) for each in places)
        for each, size in zip(places, () if spread else array.shape):
            self.along(each.node, size)
        if not spread and not any(each.rank or isinstance(each.node, ast.Slice) for each in places):
            return array.shape[len(places) :]

        def stand_in(n: int, each: Value) -> ast.expr:
            if isinstance(each.node, ast.Slice | ast.Constant):
                return each.node
            return ast.Name(f"_{n}") if each.rank else ast.Constant(0)

        tree = subscripted(ast.Name("_0"), [stand_in(*each) for each in enumerate(places, 1)])
        return self.measured(tree, [array, *places])

    def along(self, place: ast.expr, size: sp.Expr) -> None:
        if isinstance(place, ast.Name):
            self.axes[place.id].append(size)
        elif isinstance(place, ast.BinOp):
            for name in set(names_in(place)):
                self.shifts[name].append((place, size))

    def delta(self, node: nodes.Sign) -> Value:
        if len(node.places) != 2:
            raise self.error("δ is Kronecker's and takes two indices, as in δ_ij; the model has no δ of its own", node)
        one, other = (self.place(each).node for each in node.places)
        self.placed.update(names_in(one), names_in(other))
        if isinstance(one, ast.Name) and isinstance(other, ast.Name):
            self.partners[one.id].add(other.id)
            self.partners[other.id].add(one.id)
        if "delta" not in self.vocabulary.arrays:
            return Value(call("delta", one, other))
        return Value(ast.IfExp(ast.Compare(one, [ast.Eq()], [other]), ast.Constant(1), ast.Constant(0)))

    @contextmanager
    def binding(self, letters: Sequence[str]) -> Iterator[None]:
        """What is learnt of these indices inside is forgotten after."""
        tables: tuple[dict[str, Any], ...] = (self.axes, self.uses, self.shifts, self.partners)
        before = [{letter: table.pop(letter) for letter in letters if letter in table} for table in tables]
        outside, self.bound = self.bound, self.bound | set(letters)
        yield
        self.bound = outside
        for table, kept in zip(tables, before):
            for letter in letters:
                table.pop(letter, None)
            table.update(kept)

    def big(self, node: nodes.Big) -> Value:
        with self.binding(node.letters):
            body, tests = self.value(node.body), [self.value(test).node for test in node.tests]
            sizes = [{self.unknowns.size(size) for size in self.axes[letter]} for letter in node.letters]
            spans = [self._span(node, n, body.node, tests) for n in range(len(node.letters))]
        self.placed.update(*map(names_in, tests))
        plain = node.how not in ("max", "min") and not tests and not any(node.ends)
        # Where the axes differ and nothing guards the reads, the reader of equations says that they do.
        if plain and all(own and (span is None or span[1]) for own, span in zip(sizes, spans)):
            return Value(call(node.how, body.node, *map(ast.Name, node.letters)), body.shape, body.row, body.strict)
        if None in spans:
            letter = node.letters[spans.index(None)]
            raise self.error(f"no one axis tells the range of {letter}; state it, as in Σ_{{{letter}<N}}", node)
        ranges = [
            ast.comprehension(ast.Name(letter), span[0], [], 0) for letter, span in zip(node.letters, spans) if span
        ]
        ranges[-1].ifs = tests
        return Value(call(node.how, ast.GeneratorExp(body.node, ranges)), body.shape, body.row, body.strict)

    def _span(self, node: nodes.Big, n: int, body: ast.expr, tests: list[ast.expr]) -> tuple[ast.expr, bool] | None:
        """An index's range, and whether that is simply the one axis that it runs along."""
        letter, first, last = node.letters[n], node.firsts[n], node.lasts[n]
        if node.ends[n]:
            return call("range", self.place(node.ends[n]).node), False
        sizes = list(dict.fromkeys(self.unknowns.shape(self.axes[letter])))
        simple = len(sizes) == 1
        if first or last:
            low, high = (end and self.place(end).node for end in (first or ast.Constant(1), last))
            start, stop = self.whole(low), self.whole(high) if high else None
            unnamed = isinstance(high, ast.Name) and stop is None and self.uses.pop(high.id, 0)
            # A textbook counts the whole of an axis from 1.
            whole = start in (0, 1) and (unnamed or not high or (stop is not None and stop + 1 - start in sizes))
            if not whole and high:
                return call("range", low, ast.BinOp(high, ast.Add(), ast.Constant(1))), False
            if not whole:
                raise self.error(f"give the last value of {letter} too, as in Σ_{{{letter}=1}}^{{N-1}}", node)
        sizes = sizes or [size for other in sorted(self.partners[letter]) for size in self.axes.get(other, ())][:1]
        if not sizes and not self.shifts[letter] and letter.upper() in self.vocabulary.sizes:
            sizes = [self.vocabulary.sizes[letter.upper()]]
        ordered = [a for a in sizes if all((a - b).is_nonnegative for b in sizes)]
        if len(sizes) > 1 and not (ordered and (tests or any(isinstance(n, ast.IfExp) for n in ast.walk(body)))):
            ordered = [a for a in sizes if all((b - a).is_nonnegative for b in sizes)] * self.vocabulary.has_shifts
        if not ordered:
            return None
        return self.unknowns.call("range", ordered[0]), simple

    def _entries(self, body: ast.expr, places: list[ast.expr], node: ast.expr) -> Value:
        """[A_{2i,2j}]_{i, j} is the array with those entries, for as far as every read stays inside."""
        letters = [place.id for place in places if isinstance(place, ast.Name)]
        with self.binding(letters):
            value, shape = self.value(body), tuple(self._reach(letter) for letter in letters)
        if value.rank or None in shape or not 0 < len(set(letters)) == len(places) <= 2:
            raise self.error("this array needs one index for each axis, and an axis for each index to run along", node)
        sized = self.unknowns.call
        units = [subscripted(sized("eye", size), [ast.Name(letter)]) for letter, size in zip(letters, shape)]
        term = ast.BinOp(value.node, ast.Mult(), call("outer", *units) if len(units) == 2 else units[0])
        ranges = [ast.comprehension(ast.Name(letter), sized("range", n), [], 0) for letter, n in zip(letters, shape)]
        return Value(call("sum", ast.GeneratorExp(term, ranges)), shape)

    def _reach(self, letter: str) -> sp.Expr | None:
        if sizes := self.axes[letter] or [
            n for other in sorted(self.partners[letter]) for n in self.axes.get(other, ())
        ]:
            return sizes[0]
        index = Index(letter, 1)
        for place, size in self.shifts[letter]:
            if (at := self.whole(place)) is not None and at.atoms(Index) == {index} and (step := at.coeff(index)):
                first = at.xreplace({index: 0})
                return sp.floor(((size - 1 - first) if step > 0 else -first) / step) + ONE
        return None

    def variable(self, node: ast.expr) -> tuple[str, list[Value]]:
        """The array in a partial derivative, and its places."""
        if isinstance(node, ast.Name) and not node.id:
            return "", []
        if self.vocabulary.is_lecture and isinstance(node, ast.Call) and ast.unparse(node.func) == "g":
            name, places = self.variable(node.args[0]) if len(node.args) == 1 else ("", [])
            if name == notation.LECTURE["z"]:
                return notation.LECTURE["A"], places
        places = list(map(self.place, places_of(node))) if isinstance(node, ast.Subscript) else []
        array = node.value if isinstance(node, ast.Subscript) else node
        found = self.standard(subscripted(array, [place.node for place in places]))
        if not found or found[0].endswith(bar("")):
            raise self.error("a derivative is of one of the model's arrays, and by another", node)
        return found[0], [Value(place) for place in found[1]]


def _is_all(place: ast.expr) -> bool:
    return isinstance(place, ast.Slice) and not (place.lower or place.upper or place.step)
