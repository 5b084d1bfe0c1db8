"""How numbers and arrays are laid out, and abridged when they are large."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from symgrad.proof.arithmetic import Array
from symgrad.show.formats.text import render
from symgrad.show.notation import symbols
from symgrad.show.notation.boxes import COMMA, TRANSPOSE, Atom, Box, Built, Fence, Row, Script, joined, width
from symgrad.show.notation.symbols import ATOM, SUM, Placed

WIDEST = 72  # characters in an array
MOST_ROWS = 12  # and columns, that are shown whole
_COLUMN = 4  # entries; a longer vector lies on its side, if it fits
_ON_A_CARD, _CARD_ROWS, _CARD_WIDTH = 4, 5, 22  # digits, rows and characters
DOTS = Atom("…", "mark")


def chosen(count: int, most: int, first: int = 3, last: int = 2) -> Sequence[int | None]:
    """All the places, or if there are over `most`, those at the ends with None between."""
    return range(count) if count <= most else [*range(first), None, *range(count - last, count)]


def numeral(value: float, digits: int) -> Placed:
    if math.isnan(value):
        return Atom("undefined", "prose"), ATOM
    if math.isinf(value):
        return (Atom("∞", "mark"), ATOM) if value > 0 else (Atom("−∞", "mark"), SUM)
    # No digit before the point is rounded away, unless a power of ten takes their place.
    rounded = round(value) if 10 ** (digits - 1) <= abs(value) < 1e9 else float(f"{value:.{digits}g}")
    return symbols.number(sp.Float(float(rounded)) if rounded else sp.S.Zero)


class Numerals:
    """`abridged` and `rounded` say whether any entries, and any digits, have been left out so far."""

    def __init__(self, digits: int) -> None:
        self.digits, self.abridged, self.rounded = digits, False, False

    def number(self, value: float) -> Placed:
        self.rounded |= not math.isclose(float(f"{value:.{self.digits}g}"), value, rel_tol=1e-14)
        return numeral(float(value), self.digits)

    def places(self, count: int, most: int, first: int = 3, last: int = 2) -> Sequence[int | None]:
        self.abridged |= count > most
        return chosen(count, most, first, last)

    def box(self, array: Array) -> Box:
        """A number, a vector or a matrix."""
        if array.size == 1:
            return self.number(array.item())[0]
        if array.ndim == 2:
            return self._matrix(array)
        cells = [self.number(value)[0] for value in array[: 2 * MOST_ROWS + 1]]
        fits = len(cells) == len(array) and _across(cells) <= WIDEST
        if len(array) <= MOST_ROWS and not fits:
            return self._matrix(array[:, None])
        if len(array) <= _COLUMN:
            return Built("vector", (self._matrix(array[:, None]),), _listed(cells))
        lying = self._matrix(array[None, :], 2 * MOST_ROWS)
        return Built("vector", (Script(lying, above=TRANSPOSE),), lying.flat)

    def panels(self, array: Array) -> list[slice]:
        """The columns that go on each line, for a matrix that is shown whole but is too wide for one."""
        if array.ndim != 2 or max(array.shape) > MOST_ROWS:
            return [slice(None)]
        widest = [max((self.number(value)[0] for value in column), key=_length) for column in array.T]
        for most in range(len(widest), 0, -1):
            step = math.ceil(len(widest) / math.ceil(len(widest) / most))
            found = [slice(n, min(n + step, len(widest))) for n in range(0, len(widest), step)]
            if all(_across(widest[panel]) <= WIDEST for panel in found):
                break
        return found

    def _matrix(self, array: Array, most: int = MOST_ROWS) -> Built:
        count = array.shape[1]
        rows = self.places(len(array), MOST_ROWS if count <= most else 6)
        for limits in ((most, 3, 2), (5, 3, 1), (4, 2, 1), (2, 1, 1)):
            cells = [[self._cell(array, i, j) for j in chosen(count, *limits)] for i in rows]
            if _across([max(column, key=_length) for column in zip(*cells)]) <= WIDEST:
                break
        self.abridged |= count > limits[0]
        flat = _listed([_listed(line) for line in cells]) if len(cells) > 1 else _listed(cells[0])
        return Built("matrix", tuple(Row(tuple(line)) for line in cells), flat)

    def _cell(self, array: Array, i: int | None, j: int | None) -> Box:
        if i is None:
            return Atom("⋱" if j is None else "⋮", "mark")
        return DOTS if j is None else self.number(array[i, j])[0]

    def matrices(
        self, array: Array, most: int, channels_last: bool
    ) -> Iterator[tuple[tuple[int | None, ...], Array] | None]:
        """An array of over two axes, a matrix at a time, with None for the two axes that run. A bare None is a gap."""
        pairs = list(zip(array.shape, array.shape[1:]))
        # An image or a filter is square, and otherwise has more entries than it has channels.
        usual = len(pairs) - 1 - channels_last
        axis = max(range(len(pairs)), key=lambda n: (pairs[n][0] == pairs[n][1] > 1, math.prod(pairs[n]), n == usual))
        stack = np.moveaxis(array, (axis, axis + 1), (-2, -1))
        most = most if max(pairs[axis]) <= MOST_ROWS else 2
        for place in self.places(math.prod(stack.shape[:-2]), most, 1, 1):
            if place is None:
                yield None
            else:
                at = tuple(map(int, np.unravel_index(place, stack.shape[:-2])))
                yield (*at[:axis], None, None, *at[axis:]), stack[at]


def _length(box: Box) -> int:
    return max(width(box), len(render(box)))


def _across(cells: Sequence[Box]) -> int:
    return sum(_length(cell) + 2 for cell in cells)


def _listed(cells: Sequence[Box]) -> Box:
    return Fence(joined(cells, COMMA), "[", "]")


def on_a_card(array: Array, digits: int, channels_last: bool) -> tuple[str, ...]:
    """A few short lines for the picture. A vector is a column, and of a stack only the first matrix is shown."""
    digits = min(digits, _ON_A_CARD)
    if np.ndim(array) > 2:
        first, *rest = Numerals(digits).matrices(array, 2, channels_last)
        return *on_a_card(first[1], digits, channels_last), *["…"] * bool(rest)  # type: ignore[index]
    table = np.reshape(array, (len(array) if np.ndim(array) else 1, -1))

    def cell(i: int | None, j: int | None) -> str:
        if i is None or j is None:
            return "⋮" if j is not None else "…" if i is not None else ""
        return render(numeral(float(table[i, j]), digits)[0])

    for most in (_CARD_ROWS, 3):
        cells = [[cell(i, j) for j in chosen(table.shape[1], most, 1, 1)] for i in chosen(len(table), _CARD_ROWS, 2, 1)]
        widths = [max(map(len, column)) for column in zip(*cells)]
        if sum(widths) <= _CARD_WIDTH:
            break
    return tuple("  ".join(text.rjust(room) for text, room in zip(line, widths)) for line in cells)
