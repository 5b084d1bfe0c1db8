"""Parsing a declaration's equations into lines, and finding its inputs from the text alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from symgrad.ir.equations import Shape, sizes_in
from symgrad.language.checks import checked_name
from symgrad.language.reader import names, numpy_calls, syntax
from symgrad.language.reader.formulas import CONSTANTS
from symgrad.language.reader.functions import part_of
from symgrad.language.reader.matrices import PARTS
from symgrad.language.reader.text import INDENT, LOOP

_LEFT = re.compile(r"([^\W\d]\w*) ?(\[[^=]*\])? ?([-+*/]?)=(?!=)(?=.*\S)")
_TARGET = r"[^\W\d]\w*(?: ?\[[^=\[\]]*\])?"
_SEVERAL = re.compile(rf"\(? ?({_TARGET}(?: ?, ?{_TARGET})+) ?\)? ?=(?!=)(?=.*\S)")
_UPDATES = {"+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div}


@dataclass(frozen=True, eq=False)
class Loop:
    """`for name in tree:`."""

    name: str
    text: str
    tree: ast.expr


@dataclass(frozen=True, eq=False)
class Line:
    """`name[row, *indices] = tree` as the user wrote it. The places in the trees count characters of `text`.

    There is a `row` where the line sets only one, as H[t] = h does in a loop.
    """

    name: str
    text: str
    tree: ast.expr
    indices: tuple[ast.Name, ...] = ()
    row: ast.expr | None = None
    loop: Loop | None = None

    @property
    def reads(self) -> list[ast.Name]:
        """The names of arrays that the line may read, from left to right."""
        return [node for node, role in self.uses() if role in ("array", "look-up")]

    def uses(self, sizes: Container[str] = ()) -> list[tuple[ast.Name, names.Role]]:
        turn = frozenset([self.loop.name] if self.loop else [])
        found = list(names.uses(self.tree, turn | {index.id for index in self.indices}, sizes))
        found += [(index, "index") for index in self.indices]
        found += names.uses(self.row, turn, sizes, "size") if self.row else ()
        return sorted(found, key=lambda use: use[0].col_offset)


def parse(equations: str) -> list[Line]:
    """The lines of equations in their standard form. Those of one loop share their `loop`."""
    lines, loop = [], None
    for text in equations.split("\n"):
        if header := LOOP.fullmatch(text):
            start = header.end(1) + len(" in ")
            loop = Loop(checked_name(header[1]), text, syntax.parse(" " * start + text[start:-1]))
        else:
            loop = loop if text.startswith(INDENT) else None
            lines += _lines(text.strip(), loop)
    return lines


def _lines(text: str, loop: Loop | None) -> list[Line]:
    """w, V = eigh(A) is a line for each name but _."""
    if not (left := _SEVERAL.match(text)):
        return [_line(text, loop)]
    targets, lines = re.findall(_TARGET, left[1]), []
    for place, target in enumerate(targets):
        if target == "_":
            continue
        # The right side stays where it is, for the marks in errors.
        line = _line(f"{target} =".ljust(left.end()) + text[left.end() :], loop)
        try:
            if len(PARTS.get(getattr(getattr(line.tree, "func", None), "id", ""), ())) != len(targets):
                raise ValueError("several names take the results of w, V = eigh(A) or U, s, Vt = svd(A), and no others")
            lines.append(replace(line, text=text, tree=part_of(line.tree, place)))  # type: ignore[arg-type]
        except ValueError as error:
            raise syntax.marked(str(error), text, 0, len(text)) from None
    if not lines or len({line.name for line in lines}) < len(lines):
        raise syntax.marked("the left side needs one or more names, and none twice", text, 0, left.end(1))
    # In a loop the matrix may be made from the last turn's results, which must last until all the lines have read them.
    read = {node.id for node in lines[0].reads}
    if loop and sum(line.name in read for line in lines) > 1:
        raise syntax.marked("this matrix reads its own results; name it in a line before", text, 0, len(text))
    return sorted(lines, key=lambda line: line.name in read)


def _line(text: str, loop: Loop | None) -> Line:
    left = _LEFT.match(text)
    if not left:
        wanted = "a loop, such as `for t in range(T):`" if text[:4] == "for " else "an equation, such as c = sum(x**2)"
        raise syntax.marked(f"expected {wanted}", text, 0, len(text))
    try:
        target = syntax.parse(text[: left.start(3)]) if left[2] or left[3] else None
        tree = numpy_calls.declared(syntax.parse(" " * left.end() + text[left.end() :]), text)
    except ValueError as error:
        raise ValueError(f"in the equation for {left[1][:40]}: {error}") from None
    if target and left[3]:
        tree = ast.BinOp(target, _UPDATES[left[3]](), tree, col_offset=0, end_col_offset=len(text))
    if left[2] and not (isinstance(target, ast.Subscript) and isinstance(target.value, ast.Name)):
        raise syntax.marked("a left side has one pair of brackets, as in Y[i, j]", text, 0, left.end(2))
    places = list(names.places_of(target)) if isinstance(target, ast.Subscript) else []
    while places and isinstance(places[-1], ast.Slice) and not any(ast.iter_child_nodes(places[-1])):
        places.pop()

    def is_index(place: ast.expr) -> bool:
        return isinstance(place, ast.Name) and not (loop and place.id == loop.name)

    row = places.pop(0) if places and not is_index(places[0]) else None
    for place in places:
        if not is_index(place):
            raise syntax.refusal("a left side takes indices, as in Y[i, j], or a loop's turn first", text, place)
    return Line(checked_name(left[1]), text, tree, tuple(places), row, loop)  # type: ignore[arg-type]


def numbers(shapes: Mapping[str, Shape]) -> set[str]:
    """The names that mean a number, unless they are an input's or an equation's: pi, and those of the sizes."""
    return {*CONSTANTS, *(size.name for size in sizes_in(shapes.values()))} - shapes.keys()


def inputs(lines: Sequence[Line], shapes: Mapping[str, Shape], varied: Iterable[str] = ()) -> dict[str, Shape]:
    """The names that are read but never defined, in order of appearance, with their shapes.

    None of the `numbers` is among them, unless it is `varied`.
    """
    assigned, again = {line.name for line in lines}, {line.name for line in lines if line.loop}
    sizes = {size.name for size in sizes_in(shapes.values()) if not shapes.get(size.name)}
    fixed = numbers(shapes).difference(assigned, varied)
    found: dict[str, Shape] = {}
    defined: set[str] = set()
    bound: list[tuple[str, str, int]] = []  # each index, with its line and its place there
    for line in lines:
        _check_ranges(line)
        if line.name in defined and line.name not in again:
            raise syntax.marked(f"{line.name} is defined twice; give each value its own name", line.text, 0)
        if line.row and line.name not in again:
            raise syntax.refusal("a left side takes indices, as in Y[i, j], or a loop's turn", line.text, line.row)
        uses = [(node, role, line.text) for node, role in line.uses(sizes)]
        if line.loop:
            header = names.uses(line.loop.tree, role="size")
            uses[:0] = [(node, role, line.loop.text) for node, role in header]
            uses.append((ast.Name(line.loop.name, col_offset=4, end_col_offset=5), "index", line.loop.text))
        for node, role, text in uses:
            if role == "index":
                bound.append((node.id, text, node.col_offset))
                if node.id in defined or node.id in sizes or (line.loop and node.id == line.name == line.loop.name):
                    raise _clash(*bound[-1], "a size" if node.id in sizes else "an array")
            elif role != "size" and node.id not in defined and node.id not in fixed:
                _check_input(node, role, line, text, assigned, shapes)
                found[checked_name(node.id)] = shapes.get(node.id, ())
        _check_rivals(line, found.keys() - shapes.keys())
        defined.add(line.name)
    for index in bound:
        if index[0] in found or (index[0] in shapes and index[0] not in assigned):
            raise _clash(*index, "an input")
    spare = {name.lower(): name for name in shapes if name not in found and name not in defined}
    for name in found:
        if name not in shapes and name.lower() in spare:
            raise ValueError(f"{spare[name.lower()]} has a shape and is never used, and {name} is used and has none")
    return found


def _clash(index: str, text: str, start: int, other: str) -> ValueError:
    return syntax.marked(f"{index} is an index here, so it cannot also name {other}", text, start, start + len(index))


def _check_input(
    node: ast.Name, role: str, line: Line, text: str, assigned: Container[str], shapes: Container[str]
) -> None:
    if node.id in assigned:
        advice = "; give it a start before the loop" * bool(line.loop)
        raise syntax.refusal(f"{node.id} is used before it is defined{advice}", text, node)
    if role == "look-up" and node.id not in shapes and (line.indices or line.row):
        advice = f"write sum(..., {node.id}), or give {node.id} a shape if it is an input to look up with"
        raise syntax.refusal(f"the index {node.id} is not on the left side or summed over; {advice}", text, node)


def _check_ranges(line: Line) -> None:
    """After `for v in x`, x would be taken for a size, and the sizes of its shape would be missed."""
    ranges = [(node.iter, line.text) for node in ast.walk(line.tree) if isinstance(node, ast.comprehension)]
    for node, text in ranges + ([(line.loop.tree, line.loop.text)] if line.loop else []):
        inner = node
        while isinstance(inner, ast.Call) and getattr(inner.func, "id", "") == "reversed" and inner.args:
            inner = inner.args[0]
        if not (isinstance(inner, ast.Call) and getattr(inner.func, "id", "") in ("range", "arange")):
            advice = "for the rows of x, write `for t in range(len(x))` and read x[t]"
            raise syntax.refusal(f"an index runs over a range, such as range(N) or range(1, N); {advice}", text, node)


def _check_rivals(line: Line, shapeless: Container[str]) -> None:
    """max(x[i], i) would be the larger of an entry and its place, which nobody means."""
    for node in ast.walk(line.tree):
        match node:
            case ast.Call(ast.Name("max" | "min" as how), [first, *_, ast.Name(name)]) if name in shapeless:
                if any(use.id == name and role != "array" for use, role in names.uses(first)):
                    advice = f"write {how}(... for {name} in range(...))"
                    raise syntax.refusal(f"{how} of two arguments is entry by entry; {advice}", line.text, node)
