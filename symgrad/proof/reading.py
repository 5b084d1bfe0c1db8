"""A formula in matrix or index form, as further steps of a program."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Term, entry
from symgrad.language.reader.context import expression
from symgrad.language.reader.tensors import Mismatch, axes_for, describe
from symgrad.proof.notation import Function, children, in_place_of, places_of, rebuilt, subscripted

_DELTAS = ("delta", "δ")


def _summing(node: ast.expr, body: ast.expr, letters: Sequence[str]) -> ast.expr:
    return in_place_of(node, ast.Call(ast.Name("sum"), [body, *map(ast.Name, letters)], []))


class Reading:
    """Adds named indices to array expressions: it finds their sizes, and sums over those that are not `free`.

    `sum(t, m)` sums over m. So does `sum(t)`, or a product alone, if m is repeated in it and appears nowhere else.
    Errors mark `text`, which the trees were read from before any rewriting.
    """

    def __init__(
        self, context: Program, text: str, functions: Mapping[str, Function], free: Sequence[Index] = ()
    ) -> None:
        self.program, self.text, self.functions = context, text, functions
        self.indices = {index.name: index for index in free}

    def define(self, name: str, tree: ast.expr) -> Program:
        """The program with `name = tree`. Its first axes are the free indices."""
        plain = self._plain(self._with_sums(tree, set(self.indices)))
        self._write(name, plain, list(self.indices.values()))
        return self.program

    def free_indices(self, tree: ast.expr) -> tuple[Index, ...]:
        """Take all the tree's indices as free."""
        self._plain(tree)
        return tuple(self.indices.values())

    def _write(self, name: str, tree: ast.expr, indices: Sequence[Index]) -> tuple[sp.Expr, ...]:
        self.program = expression(self.program, self.text, name, tree=tree, indices=indices, functions=self.functions)
        return self.program.shapes[name][len(indices) :]

    def _helper(self, tree: ast.expr) -> tuple[str, list[Index], tuple[sp.Expr, ...]]:
        """A step for part of the formula: its name, its indices, and the shape of its other axes."""
        name = f"_part{len(self.program.steps)}"
        indices = [self.indices[letter] for letter in self._letters(tree) if letter in self.indices]
        return name, indices, self._write(name, tree, indices)

    def _delta(self, node: ast.expr) -> list[ast.expr] | None:
        match node:
            case ast.Call(ast.Name(name), [_, _] as pair) | ast.Subscript(ast.Name(name), ast.Tuple([_, _] as pair)):
                return list(pair) if name in _DELTAS and name not in self.program.shapes else None
        return None

    def _letters(self, node: ast.expr) -> Counter[str]:
        """How often each index is used, apart from those that a sum inside names."""
        if over := self._summed_over(node):
            inside = self._letters(next(children(node)))
            return Counter({letter: n for letter, n in inside.items() if letter not in over})
        places = self._delta(node) or (places_of(node) if isinstance(node, ast.Subscript) else [])
        own = Counter(place.id for place in places if isinstance(place, ast.Name))
        return sum(map(self._letters, children(node)), own)

    @staticmethod
    def _summed_over(node: ast.expr) -> list[str]:
        match node:
            case ast.Call(ast.Name("sum"), [_, *rest], []) if all(isinstance(index, ast.Name) for index in rest):
                return [ast.unparse(index) for index in rest]
        return []

    def _with_sums(self, node: ast.expr, known: set[str]) -> ast.expr:
        """The tree with every sum over an index spelt out."""
        known = known | set(self._summed_over(node))
        loose = {letter: n for letter, n in self._letters(node).items() if letter not in known}
        if not loose:
            return node
        match node:
            case ast.Call(ast.Name("sum"), [body], []):
                # An inner sum(...) that holds every use of an index takes that index.
                inner = [n for n in ast.walk(body) if isinstance(n, ast.Call) and ast.unparse(n.func) == "sum"]
                own = [a for a, n in loose.items() if all(self._letters(call)[a] < n for call in inner)]
                return _summing(node, self._with_sums(body, known | set(own)), own)
            case ast.BinOp(op=ast.Mult() | ast.Div() | ast.MatMult()) | ast.Subscript():
                counts = [self._letters(child) for child in children(node)]
                own = [letter for letter, n in loose.items() if all(count[letter] < n for count in counts)]
                own = [letter for letter in own if not self._always_summed(node, letter)]
            case _:
                own = list(loose) if self._delta(node) else []
        for letter in own:
            if loose[letter] < 2:
                raise Mismatch(f"the index {letter} is not summed over, and is not an index of the gradient")
        inside = rebuilt(node, lambda child: self._with_sums(child, known | set(own)))
        return _summing(node, inside, own) if own else inside

    def _always_summed(self, node: ast.expr, letter: str) -> bool:
        """Whether each use of the index is inside some sum(...), as in sum(u[m]) * sum(v[m])."""
        if not self._letters(node)[letter] or (isinstance(node, ast.Call) and ast.unparse(node.func) == "sum"):
            return True
        direct = sum(self._letters(child)[letter] for child in children(node)) < self._letters(node)[letter]
        return not direct and all(self._always_summed(child, letter) for child in children(node))

    def _plain(self, node: ast.expr) -> ast.expr:
        """An array expression, with each sum over indices and each delta written as a step or in its terms."""
        if over := self._summed_over(node):
            return in_place_of(node, self._sum(next(children(node)), over))
        if pair := self._delta(node):
            sizes = [self.indices[i.id].size for i in pair if isinstance(i, ast.Name) and i.id in self.indices]
            if not sizes:
                raise ValueError("delta needs an index that is already in use, as in delta(i, m)")
            side = ast.Constant(int(sizes[0])) if sizes[0].is_number else ast.Name(str(sizes[0]))
            node = in_place_of(node, subscripted(ast.Call(ast.Name("eye"), [side], []), pair))
        node = rebuilt(node, self._plain)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "outer":
            return rebuilt(node, self._flattened)
        if isinstance(node, ast.Subscript):
            places = [place for place in places_of(node) if ast.unparse(place) != "None"]
            if any(isinstance(place, ast.Name) and place.id not in self.indices for place in places):
                name = ast.unparse(node.value)
                shape = self.program.shapes[name] if name in self.program.shapes else self._helper(node.value)[2]
                if len(places) > len(shape):
                    typed = self.text[node.col_offset : node.end_col_offset] if hasattr(node, "col_offset") else name
                    raise Mismatch(f"{typed} has too many indices for shape {describe(shape)}")
                for place, size in zip(places, shape):
                    if isinstance(place, ast.Name):
                        self.indices.setdefault(place.id, Index(place.id, size))
        return node

    def _flattened(self, node: ast.expr) -> ast.expr:
        """NumPy's outer takes a row or a column as a vector, and the weights of one output are a row."""
        before = self.program
        shape, self.program = self._helper(node)[2], before
        if len(shape) != 2 or 1 not in shape:
            return node
        places: list[ast.expr] = [ast.Constant(0), ast.Slice()]
        return subscripted(node, places if shape[0] == 1 else places[::-1])

    def _sum(self, body: ast.expr, over: list[str]) -> ast.expr:
        outside = self.indices
        self.indices = {letter: index for letter, index in outside.items() if letter not in over}
        part, indices, shape = self._helper(self._plain(body))
        for letter in over:
            if letter not in self.indices:
                raise Mismatch(f"the sum over {letter} has no {letter} in it")
        self.indices = {**{a: index for a, index in self.indices.items() if a not in over}, **outside}
        kept, axes = [index for index in indices if index.name not in over], axes_for(shape)
        bound = tuple(index for index in indices if index.name in over)
        total = Equation(f"{part}_sum", (*kept, *axes), (Term(entry(part, *indices, *axes), bound),))
        self.program = replace(self.program, steps=(*self.program.steps, total))
        return subscripted(ast.Name(total.name), [ast.Name(index.name) for index in kept])
