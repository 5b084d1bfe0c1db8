"""From a formula tree to its layout: symbols, scripts, fractions, and just the brackets that are needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby

import sympy as sp

from symgrad.ir.equations import Shape
from symgrad.show.notation import tree
from symgrad.show.notation.arithmetic import Arithmetic
from symgrad.show.notation.boxes import (
    COMMA,
    MINUS,
    SPACE,
    TRANSPOSE,
    Atom,
    Box,
    Built,
    Fence,
    Row,
    Script,
    joined,
    raised,
    row,
    script,
    tight,
)
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.scripts import COLON, limits, subscript
from symgrad.show.notation.symbols import (
    ATOM,
    BIG,
    CONDITION,
    HADAMARD,
    POWER,
    PRODUCT,
    SUM,
    Placed,
    beside,
    function,
    held,
    name,
    number,
    partial,
    table,
)
from symgrad.show.notation.tree import Node

_INFIX = {"<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
SIGNS: dict[str, Box] = {
    "identity": Atom("I", "bold"),
    "ones": Atom("1", "bold"),
    "unit": Atom("e", "bold"),
    "delta": Atom("δ"),
    "pi": Atom("π"),
    "oo": Atom("∞", "mark"),
    "-oo": Atom("−∞", "mark"),
}
_CALLED = ("call", "function", "softmax", "reshape", "flip", "cumsum", "pad")
_BIG = {"sum": Atom("Σ", "big"), "prod": Atom("Π", "big")}


class Typesetter(Arithmetic):
    """`names`, `settings` and `signs` override how some arrays, some sizes and rates, and the `SIGNS` are written."""

    def __init__(
        self,
        names: Mapping[str, Box] | None = None,
        settings: Mapping[str, Box] | None = None,
        signs: Mapping[str, Box] | None = None,
    ) -> None:
        self.names, self.signs = names or {}, {**SIGNS, **(signs or {})}
        self.settings = self.names if settings is None else settings

    def scalar(self, expr: sp.Expr) -> Box:
        return self.box(IndexForm().node(expr))

    def size(self, size: sp.Expr, tightness: int = CONDITION) -> Box:
        return self.box(IndexForm().place(size), tightness)

    def shape(self, shape: Shape) -> Box:
        if not shape:
            return Atom("scalar", "prose")
        sizes = (self.size(size, PRODUCT) for size in (*shape, sp.S.One)[: max(2, len(shape))])
        return joined(sizes, Atom("×", "binary"))

    def placed(self, node: Node) -> Placed:
        args, label = node.args, node.label
        match node.op:
            case "symbol":
                return self.names.get(label) or name(label), ATOM
            case "setting":
                return self.settings.get(label) or name(label, lowered=True), ATOM
            case "number":
                return number(label)
            case "index" | "bounded":
                return Atom(label), ATOM
            case "word":
                return Atom(label, "word"), ATOM
            case "constant":
                return self.signs.get(str(label)) or Atom(str(label), "word"), ATOM
            case "delta" | "identity" | "ones":
                return self.signs[node.op], ATOM
            case "zeros":
                return Atom("0", "number" if node.shape == (1,) else "bold"), ATOM
            case "unit":
                return script(self.signs["unit"], tight(self.box(args[0]))), ATOM
            case "floor":
                return Fence(
                    row(self.box(args[0], PRODUCT), Atom("/", "mark"), self.box(args[1], ATOM)), "⌊", "⌋"
                ), ATOM
            case "holds":
                return Fence(self.box(args[0]), "[", "]"), ATOM
            case "between":
                low, place, high = map(self.box, args)
                return row(low, Atom("≤", "relation"), place, Atom("<", "relation"), high), CONDITION
            case "slice":
                return joined(map(self.box, args), COLON) if args else COLON, ATOM
            case "join" | "pad" | "reshape" | "flip" | "cumsum":
                return self._laid_out(node)
            case "table":
                return table([self.box(cell) for cell in args], label), ATOM
            case "add":
                return self._sum(args), SUM
            case "times":
                return self._times(node)
            case "power":
                return self._times(node) if tree.is_reciprocal(node) else self._power(*args)
            case "product":
                shown = [link for link in args if (link.args[0] if link.is_row else link) != tree.ones(sp.S.One)]
                if len(shown) == 1:
                    return self.placed(shown[0])
                return beside(
                    [self._repeated(link, len([*run])) for link, run in groupby(shown or args)], False, self.apart
                ), PRODUCT
            case "transpose":
                return self._transposed(args[0]), POWER
            case "inverse":
                return script(self.box(args[0], ATOM), above=row(MINUS, Atom("1", "number"))), POWER
            case "call" if label == "abs":
                return Fence(self.box(args[0]), "|", "|"), ATOM
            case "call" | "function":
                return self._call(function(label), args)
            case "diag" | "diagonal" | "trace":
                return self._call(Atom("tr" if node.op == "trace" else "diag", "word"), args)
            case "norm":
                kind = Atom("1", "label") if label == 1 else Atom("F") if args[0].rank == 2 else None
                bars = Fence(self.box(args[0]), "‖", "‖")
                return Script(bars, kind) if kind else bars, ATOM
            case "reduce" | "softmax":
                word = Atom(label[0], "word")
                lines = label[1] and Atom("rows" if label[1] == (1,) else "columns", "word")
                return self._call(Script(word, lines) if lines else word, args)
            case "pick":
                return self._picked(node)
            case "entry" | "part":
                return self._entry(args[0], [self.box(index) for index in args[1:]]), ATOM
            case "over" if label in _BIG:
                return row(Script(_BIG[label], limits(args[1:], self.box)), SPACE, self.box(args[0], BIG)), BIG
            case "over":
                return self._call(Script(Atom(label, "word"), limits(args[1:], self.box)), args[:1])
            case "array":
                return Script(Fence(self.box(args[0]), "[", "]"), joined(map(self.box, args[1:]), COMMA)), ATOM
            case "range":
                first = row(self.box(args[1]), Atom("=", "mark"), Atom("1", "number"))
                return row(Script(Atom("Σ", "big"), first, self.box(args[2])), SPACE, self.box(args[0], BIG)), BIG
            case "partial":
                return partial(*(self.box(arg, POWER) for arg in args)), PRODUCT
            case "kron":
                return joined((self.box(arg, PRODUCT) for arg in args), Atom("⊗", "binary")), HADAMARD
            case "chain":
                return joined((self.box(arg, PRODUCT) for arg in args), Atom("·", "binary")), HADAMARD
            case "infix" if label == "not":
                return row(Atom("not ", "prose"), self.box(args[0], ATOM)), CONDITION
            case "infix":
                sign = Atom(f" {label} ", "prose") if label.isalpha() else Atom(_INFIX.get(label, label), "relation")
                return joined(
                    (self.box(arg, ATOM if str(arg.label) in ("and", "or") else CONDITION) for arg in args), sign
                ), CONDITION
            case "cases":
                return self.placed(args[-1]) if label == "guard" else (self._cases(args), ATOM)
        raise NotImplementedError(f"no notation for {node.op}")

    def _repeated(self, matrix: Node, times: int) -> Box:
        if times == 1:
            return self.box(matrix, PRODUCT)
        return raised(self.box(matrix, ATOM), Atom(str(times), "number"))

    def _call(self, function: Box, args: Sequence[Node]) -> Placed:
        return row(function, Fence(joined(map(self.box, args), COMMA))), POWER

    def _laid_out(self, node: Node) -> Placed:
        boxes = list(map(self.box, node.args))
        if node.op == "join" and node.rank <= 2:
            # The length of one block of zeros follows from the rest, but not those of two.
            lengths = {n: part.shape[node.label] for n, part in enumerate(node.args) if part.op == "zeros"}
            for n, length in lengths.items() if len(lengths) > 1 and set(lengths.values()) != {1} else ():
                boxes[n] = script(boxes[n], subscript([self.size(length)]))
            return Fence(joined(boxes, COMMA if node.label else row(Atom(";", "mark"), SPACE)), "[", "]"), ATOM
        if node.op == "pad" and len(widths := {each for pair in node.label for each in pair}) == 1:
            boxes.append(self.size(*widths))
        elif node.op == "pad":
            boxes += [Fence(joined(map(self.size, pair), COMMA)) for pair in node.label]
        elif node.rank > 1:
            axis = row(Atom("axis", "word"), Atom("=", "mark"), Atom(str(node.label), "number"))
            boxes.append(self.shape(node.shape) if node.op == "reshape" else axis)
        word = {"join": "concatenate", "reshape": "reshape" if node.rank > 1 else "flatten"}.get(node.op, node.op)
        return row(Atom(word, "word"), Fence(joined(boxes, COMMA))), POWER

    def _entry(self, array: Node, at: Sequence[Box]) -> Box:
        return script(self.box(array, POWER if array.op in ("function", "softmax") else ATOM), subscript(at))

    def _picked(self, node: Node) -> Placed:
        """A row that is picked out is a vector like any other, and so a column."""
        array = node.args[0]
        if all(at is None or size == 1 for at, size in zip(node.label, array.shape)):
            box, tightness = self.placed(array)
        else:
            box, tightness = self._entry(array, [COLON if at is None else self.size(at) for at in node.label]), ATOM
        return (script(held((box, tightness), ATOM), above=TRANSPOSE), POWER) if _picks_row(node) else (box, tightness)

    def _transposed(self, node: Node) -> Box:
        if node.op == "inverse":
            return script(self.box(node.args[0], ATOM), above=row(MINUS, TRANSPOSE))
        if _picks_row(node):
            marked = self._picked(node)[0]
            assert isinstance(marked, Script)
            above = marked.above.items[0] if isinstance(marked.above, Row) else None
            return Script(marked.base, marked.below, above) if marked.below or above else marked.base
        return script(self.box(node, POWER if node.op in _CALLED else ATOM), above=TRANSPOSE)

    def _cases(self, args: Sequence[Node]) -> Box:
        parts = [
            row(Atom("if ", "prose"), self.box(arg)) if place % 2 else self.box(arg) for place, arg in enumerate(args)
        ]
        flat = [row(value, SPACE, condition) for value, condition in zip(parts[::2], parts[1::2])]
        line = Fence(joined([*flat, parts[-1]], Atom(", else ", "prose")))
        return Built("cases", (*parts, Atom("otherwise", "prose")), line)


def _picks_row(node: Node) -> bool:
    return node.op == "pick" and len(node.label) == 2 and node.label[1] is None
