"""Reading index form: subscripts, look-ups, and reductions over named indices."""

from __future__ import annotations

import ast
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Equation, Index, Scalar, entries, parts
from symgrad.ir.ranges import may_leave, never_negative
from symgrad.language.reader import inference, names, reductions, sizes, subscripts
from symgrad.language.reader.places import PlaceReader
from symgrad.language.reader.scopes import Scope, highest, lowest
from symgrad.language.reader.tensors import Mismatch, Tensor, axes_for, describe


class IndexReader(PlaceReader):
    """The part of `expressions.Reader` that binds and uses indices. The `exact` ones only subscript whole axes."""

    exact: frozenset[Index] = frozenset()

    def condition(self, node: ast.expr) -> Tensor:
        raise NotImplementedError

    def subscript(self, node: ast.Subscript) -> Tensor:
        row = self.written.rows.get(getattr(node.value, "id", ""))
        tensor = None if row else self.array(node.value)
        places = [self.place(place, self._look_up) for place in names.places_of(node)]
        if row and places and isinstance(places[0], sp.Expr):
            found, places[0] = row(self.written, places[0]), sp.S.Zero
            tensor = Tensor(axes_for([sp.S.One]) + found.axes, found.terms)
        tensor = tensor or self.array(node.value)
        for place, size in subscripts.aligned(places, tensor.shape):
            if isinstance(place, Index) and place in self.exact and place.size != size:
                raise Mismatch(f"{place} runs over {place.size}, not {size}, in shape {describe(tensor.shape)}")
        found = subscripts.subscript(self.written, tensor, places)
        start = self.written.starts.get(getattr(node.value, "id", "")) if self.written.lenient else None
        return self._with_start(found, start, places) if start and places else found

    def _with_start(self, found: Tensor, start: Equation, places: list[subscripts.Place]) -> Tensor:
        """In an answer, h[t − 1] at the first turn is what h started as."""
        turn = places[0]
        if not isinstance(turn, sp.Expr) or never_negative(lowest(turn)) or never_negative(-1 - highest(turn)):
            return found
        row = Tensor((*axes_for([sp.S.One]), *start.indices), start.terms)
        first = subscripts.subscript(self.written, row, [sp.S.Zero, *places[1:]])
        both = self.written.mapped(lambda a, b: a + sp.KroneckerDelta(sp.expand(turn + 1), 0) * b, [found, first])
        return self.written.step(both)

    def reduction(self, how: str, node: ast.Call) -> Tensor:
        """sum(term, i, j), or sum(term for i in range(N) if condition)."""
        (body, *others), outside = node.args, self.written.scope
        if how not in names.REDUCTIONS:
            raise ValueError(f"a for can stand in {', '.join(names.REDUCTIONS)}, but not in {how}")
        if node.keywords or (isinstance(body, ast.GeneratorExp) and others):
            raise ValueError(f"{how} over indices takes no other argument")
        tests: list[sp.Basic] = []
        with self.written.within(outside):
            if isinstance(body, ast.GeneratorExp):
                for loop in body.generators:
                    tests += [sp.Ge(guard, 0) for guard in self.enter(loop).guards]
                    tests += map(self._test, loop.ifs)
                body = body.elt
            elif over := names.summed_over(node):
                for name, index in zip(over, inference.settle(self, over, body)):
                    self.written.scope = self.written.scope.binding(name.id, index)
            else:
                raise ValueError(f"a for must be the only argument of {how}")
            indices = self.written.scope.indices[len(outside.indices) :]
            tensor = self.array(body)
        return reductions.over_indices(self.written, how, tensor, indices, sp.And(*tests))

    def comparing(self, node: ast.Compare) -> Scope:
        """The scope for a comparison's sides. Beside an index, a size's name means that size."""
        scope = self.written.scope
        indices = {*scope.values, *(name for name, value in self.values.items() if isinstance(value, Index))}
        if not names.compares_an_index(node, indices):
            return scope
        terms = (term for side in (node.left, *node.comparators) for term in names.terms_of(side))
        named = {term.id: self.whole(term) for term in terms if isinstance(term, ast.Name) and self.is_whole(term)}
        return replace(scope, values={**scope.values, **named})

    def _test(self, node: ast.expr) -> sp.Basic:
        test = self.condition(node)
        if test.axes:
            raise self.placed(Mismatch(f"a condition is one truth, not shape {describe(test.shape)}"), node)
        return test.body

    def _stays_inside(self, node: sp.Expr) -> bool:
        """As a slice does, and a padding does not."""
        rooms = (room for test in may_leave(node, self.written.shapes) for room in subscripts.rooms(*test.args))
        return all(sizes.at_least_zero(lowest(room)) in (sp.true, *self.written.demands) for room in rooms)

    def _look_up(self, node: ast.expr) -> Tensor:
        """An array of subscripts. A name for some of an input's entries, as in v = w[1:], is seen through."""
        tensor = self.array(node)
        steps = {step.name: step for step in self.written.steps}
        while tensor.is_plain and isinstance(tensor.body, sp.Indexed | Scalar):
            name, at = parts(tensor.body)
            if name in self.written.inputs:
                return tensor
            step = steps.get(name)
            if not isinstance(step, Equation) or (source := step.elementwise) is None or step.reduce != "sum":
                break
            reads = [tensor.body, *entries(source)]
            if not all(map(self._stays_inside, reads)) or any(map(entries, at)):
                break
            tensor = Tensor(tensor.axes, Tensor.of(source, step.indices).at(at))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "arange":
            return tensor
        raise self.placed(ValueError("an index is a whole number, or an input that holds them; this is computed"), node)
