"""A textbook's habits with indices, spelt out in the language of equations."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from symgrad.ir.equations import Equation, Index, Program, entries, named_values
from symgrad.ir.ranges import is_plain
from symgrad.language.reader.building import call
from symgrad.language.reader.context import expression
from symgrad.language.reader.names import places_of, summed_over, terms_of
from symgrad.language.reader.tensors import Mismatch
from symgrad.proof.notation import Function, children, in_place_of, is_no_place, rebuilt, subscripted

_DELTAS = ("delta", "δ")


def _summing(node: ast.expr, body: ast.expr, letters: Sequence[str]) -> ast.expr:
    return in_place_of(node, call("sum", body, *map(ast.Name, letters)))


def has_shifts(program: Program) -> bool:
    """Whether a subscript is shifted, or runs along only part of its axis."""
    bodies = (term.body for step in program.steps if isinstance(step, Equation) for term in step.terms)
    reads = (node for body in bodies for node in entries(body) if len(entries(node)) == 1)
    return not all(is_plain(node, program.shapes) for node in reads)


def bound_by(node: ast.AST) -> list[str]:
    """The indices that a sum or a for binds."""
    if isinstance(node, ast.GeneratorExp):
        return [ast.unparse(each.target) for each in node.generators]
    return [index.id for index in summed_over(node)] if isinstance(node, ast.Call) else []


class Reading:
    """Sums over the indices that are not `free`.

    `sum(t, m)` sums over m. So does `sum(t)`, or a product alone, if m is repeated in it and appears nowhere else.
    A name in a subscript is an index unless it is a size, or one of the inputs that hold `whole` numbers.
    Errors mark `text`, which the trees were read from before any rewriting.
    """

    def __init__(
        self,
        context: Program,
        text: str,
        functions: Mapping[str, Function],
        free: Sequence[Index],
        whole: Collection[str],
    ) -> None:
        self.context, self.text, self.functions, self.free = context, text, functions, free
        # Where the model pads or slices, an index may well run along part of an axis.
        self._serial, self._exact = count(), not has_shifts(context)
        self._values = {*whole, *map(str, named_values(context))}

    def define(self, name: str, tree: ast.expr, *, lenient: bool = True) -> Program:
        """The context with `name = tree`. Its first axes are the free indices."""
        return self._write(name, self._plain(self._with_sums(tree, {index.name for index in self.free})), lenient)

    def _write(self, name: str, tree: ast.expr, lenient: bool = True) -> Program:
        return expression(
            self.context,
            self.text,
            name,
            tree=tree,
            indices=self.free,
            functions=self.functions,
            lenient=lenient,
            exact=self._exact,
            starts=self.context.starts,
        )

    def _delta(self, node: ast.expr) -> list[ast.expr] | None:
        match node:
            case ast.Call(ast.Name(name), [_, _] as pair) | ast.Subscript(ast.Name(name), ast.Tuple([_, _] as pair)):
                return list(pair) if name in _DELTAS and name not in self.context.shapes else None
        return None

    def _letters(self, node: ast.expr) -> Counter[str]:
        """How often each index is used, apart from those that a sum inside names."""
        if over := bound_by(node):
            within = self._letters(next(children(node)))
            return Counter({letter: n for letter, n in within.items() if letter not in over})
        if pair := self._delta(node):
            return Counter(letter for place in pair for letter in _names(place) if letter not in self._values)
        places = places_of(node) if isinstance(node, ast.Subscript) else []
        own = Counter(letter for place in places for letter in _names(place) if letter not in self._values)
        if isinstance(node, ast.Compare):
            terms = (term for side in children(node) for term in terms_of(side) if isinstance(term, ast.Name))
            own.update(term.id for term in terms if term.id not in self._values | self.context.shapes.keys())
        return sum(map(self._letters, children(node)), own)

    def _with_sums(self, node: ast.expr, known: set[str]) -> ast.expr:
        """The tree with every sum over an index spelt out."""
        known = known | set(bound_by(node))
        loose = {letter: n for letter, n in self._letters(node).items() if letter not in known}
        if not loose:
            return node
        match node:
            case ast.Call(ast.Name("sum"), [body], []) if not isinstance(body, ast.GeneratorExp):
                # An inner sum(...) that holds every use of an index takes that index.
                inner = [n for n in ast.walk(body) if isinstance(n, ast.Call) and ast.unparse(n.func) == "sum"]
                own = [a for a, n in loose.items() if all(self._letters(each)[a] < n for each in inner)]
                return _summing(node, self._with_sums(body, known | set(own)), own)
            case ast.BinOp(op=ast.Mult() | ast.Div() | ast.MatMult()) | ast.Subscript() | ast.Call(ast.Name("outer")):
                counts = [self._letters(child) for child in children(node)]
                own = [letter for letter, n in loose.items() if all(count[letter] < n for count in counts)]
                own = [letter for letter in own if not self._always_summed(node, letter)]
            case _:
                own = list(loose) if self._delta(node) else []
        for letter in own:
            if loose[letter] < 2:
                raise Mismatch(f"the index {letter} is not summed over, and is not an index of the gradient")
        within = node if self._delta(node) else rebuilt(node, lambda child: self._with_sums(child, known | set(own)))
        return _summing(node, within, own) if own else within

    def _always_summed(self, node: ast.expr, letter: str) -> bool:
        """Whether each use of the index is inside some sum(...), as in sum(u[m]) * sum(v[m])."""
        if not self._letters(node)[letter] or (isinstance(node, ast.Call) and ast.unparse(node.func) == "sum"):
            return True
        direct = sum(self._letters(child)[letter] for child in children(node)) < self._letters(node)[letter]
        return not direct and all(self._always_summed(child, letter) for child in children(node))

    def _plain(self, node: ast.expr) -> ast.expr:
        """With each delta as a condition, and each quotient in a subscript too."""
        for letter in summed_over(node):
            if letter.id not in self._letters(next(children(node))) and letter.id not in self._values:
                raise Mismatch(f"the sum over {letter.id} has no {letter.id} in it")
        if pair := self._delta(node):
            same = ast.Compare(pair[0], [ast.Eq()], pair[1:])
            return in_place_of(node, ast.IfExp(in_place_of(node, same), ast.Constant(1), ast.Constant(0)))
        node = rebuilt(node, self._plain)
        if isinstance(node, ast.Subscript):
            return self._without_quotients(node)
        return (
            rebuilt(node, self._flattened) if isinstance(node, ast.Call) and ast.unparse(node.func) == "outer" else node
        )

    def _without_quotients(self, node: ast.Subscript) -> ast.expr:
        """u[n // 2] is the sum of u[q] over the one q, if any, with 0 ≤ n − 2q < 2."""
        places, ranges = list(places_of(node)), []
        for axis, place in enumerate(places):
            if not (isinstance(place, ast.BinOp) and isinstance(place.op, ast.FloorDiv)):
                continue
            if set(_names(place)) - self._values and not any(map(is_no_place, places[:axis])):
                top, by, places[axis] = place.left, place.right, ast.Name(f"_q{next(self._serial)}")
                rest = ast.BinOp(top, ast.Sub(), ast.BinOp(by, ast.Mult(), places[axis]))
                size = ast.Subscript(ast.Attribute(node.value, "shape"), ast.Constant(axis))
                test = ast.Compare(ast.Constant(0), [ast.LtE(), ast.Lt()], [rest, by])
                ranges.append(ast.comprehension(places[axis], call("range", size), [test], 0))
        terms = ast.GeneratorExp(in_place_of(node, subscripted(node.value, places)), ranges)
        return in_place_of(node, call("sum", terms)) if ranges else node

    def _flattened(self, node: ast.expr) -> ast.expr:
        """NumPy's outer takes a row or a column as a vector, and the weights of one output are a row."""
        try:
            shape = self._write("_part", node).shapes["_part"][len(self.free) :]
        except ValueError:  # it has an index that a sum outside binds
            return node
        if len(shape) != 2 or 1 not in shape:
            return node
        places: list[ast.expr] = [ast.Constant(0), ast.Slice()]
        return subscripted(node, places if shape[0] == 1 else places[::-1])


def _names(place: ast.expr) -> Iterator[str]:
    """Those that a subscript is made of, in its look-ups and the ends of its slices too."""
    for term in terms_of(place):
        if isinstance(term, ast.Name):
            yield term.id
        elif isinstance(term, ast.Subscript | ast.Slice):
            ends = places_of(term) if isinstance(term, ast.Subscript) else filter(None, (term.lower, term.upper))
            yield from (name for end in ends for name in _names(end))
