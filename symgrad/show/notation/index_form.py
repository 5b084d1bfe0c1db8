"""The index form, which names every entry."""

from __future__ import annotations

import sympy as sp

from symgrad.ir.equations import Index, free_indices, parts
from symgrad.show.notation import layout, matrix_form, tree
from symgrad.show.notation.folding import Applied, Binder, as_quotient
from symgrad.show.notation.guards import Among, Range
from symgrad.show.notation.layout import NoMatrixForm
from symgrad.show.notation.lettering import Lettering
from symgrad.show.notation.tree import Node


class IndexForm(Lettering):
    """Writes one line."""

    def node(self, expr: sp.Basic) -> Node:
        return (expr.is_Add and self._in_turn(expr)) or super().node(expr)

    def _in_turn(self, total: sp.Expr) -> Node | None:
        """Terms that share out an axis between them, as one choice."""
        ranged = (test.args[0] for term in total.args for test in term.as_coeff_Mul()[1].args if type(test) is Range)
        if not isinstance(axis := next(ranged, None), Index):
            return None
        try:
            filled = layout.by_window(total, (axis,), self.shapes)
        except NoMatrixForm:
            return None
        run = () not in filled and layout.end_to_end([window for (window,) in filled], self.shapes)
        if not run or len(run) != len(filled):
            return None
        tests = (self.condition(Range(axis, window.low or -sp.oo, window.high)) for window in run)
        branches = [part for window, test in zip(run, tests) for part in (self.node(filled[window,]), test)]
        return tree.entrywise("cases", branches[:-1])

    def leaf(self, expr: sp.Expr) -> Node:
        if isinstance(expr, Index):
            return Node("index", label=self.letters[expr])
        if isinstance(expr, sp.Indexed):
            name, at = parts(expr)
            return self.entry(tree.symbol(name), at)
        if isinstance(expr, sp.KroneckerDelta):
            return self.entry(
                Node("delta"),
                sorted(
                    expr.args,
                    key=lambda at: (not isinstance(at, Index), not free_indices(at), self.letters.get(at, "")),
                ),
            )
        if isinstance(expr, Binder):
            inner = self.within(expr.over)
            body, *conditions = expr.body.args if isinstance(expr.body, Among) else [expr.body]
            return inner.reduced(expr, expr.over, inner.node(body), conditions)
        return self._applied(expr)

    def _applied(self, expr: Applied) -> Node:
        """An inverse and its like have no index form, so their operands are written whole."""

        def whole(array: Binder) -> Node:
            try:
                node = matrix_form.MatrixForm(self).whole(array.body, array.over)
            except NoMatrixForm:
                node = None
            if node and matrix_form.exists(node):
                return node
            inner = self.within(array.over)
            return Node(
                "array", (inner.node(array.body), *map(inner.node, array.over)), node, tuple(i.size for i in array.over)
            )

        if expr.function == "softmax":
            return self.node(as_quotient(expr))
        return self.entry(matrix_form.function(expr.function, list(map(whole, expr.operands)), expr.lengths), expr.at)
