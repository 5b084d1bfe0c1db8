"""Where the boxes and arrows of a graph's picture go: steps from left to right, and inputs above them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_HEIGHT = 46
_CHARACTER = 9
_GAP = 44
_TOP, _BETWEEN = 7, 59  # above the inputs, and between the two rows
_LINE, _DIGIT = 15, 7.3  # of the numbers on a card
# The backward arrow runs this far from the forward one.
_APART = 5


class Vertex(NamedTuple):
    """An array: how it is written, the arrays that it is computed from, and whether it has a bar.

    With worked numbers, it has the lines of its `value` and of its `bar`.
    """

    label: str
    shape: str
    reads: Sequence[str]
    has_bar: bool
    value: Sequence[str] = ()
    bar: Sequence[str] = ()


class Card(NamedTuple):
    vertex: Vertex
    x: int
    y: int
    width: int
    height: int

    @property
    def numbers(self) -> list[tuple[str, int, str]]:
        """Each line of numbers: which way it flows, how far it is below the card's middle, and its text."""
        lines = [*(("forward", text) for text in self.vertex.value), *(("backward", text) for text in self.vertex.bar)]
        first = _HEIGHT - self.height // 2 + 9
        return [(flow, first + _LINE * n + 4 * (flow == "backward"), text) for n, (flow, text) in enumerate(lines)]


@dataclass(frozen=True)
class Drawing:
    """`forward` and `backward` are SVG paths."""

    width: int
    height: int
    cards: tuple[Card, ...]
    forward: tuple[str, ...]
    backward: tuple[str, ...]
    has_loop: bool


def draw(inputs: Mapping[str, Vertex], steps: Mapping[str, Vertex]) -> Drawing:
    cards: dict[str, Card] = {}
    above, below = (max(map(_height, row.values()), default=_HEIGHT) for row in (inputs, steps))
    step_row = _TOP + above + _BETWEEN + below // 2
    free_above = free_below = 8  # where each row has room again
    for name, step in steps.items():
        new = [read for read in step.reads if read in inputs and read not in cards]
        span = sum(_width(inputs[read]) + 12 for read in new) - 12
        centre = max(free_below + _width(step) // 2, free_above + span // 2 if new else 0)
        cards[name] = Card(step, centre, step_row, _width(step), below)
        free_below = centre + _width(step) // 2 + _GAP
        for read in new:
            free_above = max(free_above, centre - span // 2)
            width, height = _width(inputs[read]), _height(inputs[read])
            cards[read] = Card(inputs[read], free_above + width // 2, _TOP + above - height // 2, width, height)
            free_above += width + 12

    place = {name: number for number, name in enumerate(steps)}
    forward, backward, lowest = [], [], step_row + below // 2
    for name, step in steps.items():
        from_above = sorted((read for read in step.reads if read in inputs), key=lambda read: cards[read].x)
        for read in step.reads:
            start, end = cards[read], cards[name]
            if read in inputs:
                slot = (from_above.index(read) + 0.5) / len(from_above) - 0.5
                there, back = (_drop(start, end, round(slot * end.width), shift) for shift in (-_APART, _APART))
            elif place[name] - place[read] == 1:
                there, back = (_across(start, end, shift) for shift in (-_APART, _APART))
            else:
                depth = min(24 + 12 * abs(place[name] - place[read]), 130) + 12 * (place[read] >= place[name])
                there, back = (_under(start, end, depth, shift) for shift in (-_APART, _APART))
                lowest = max(lowest, step_row + below // 2 + depth)
            forward.append(_path(there))
            if start.vertex.has_bar and step.has_bar:
                backward.append(_path(back[::-1]))
    width = max(free_above, free_below - _GAP + 8)
    has_loop = any(place.get(read, -1) >= place[name] for name, step in steps.items() for read in step.reads)
    return Drawing(width, lowest + 8, tuple(cards.values()), tuple(forward), tuple(backward), has_loop)


Curve = list[tuple[int, int]]


def _width(vertex: Vertex) -> int:
    numbers = (round(_DIGIT * len(text)) + 14 for text in (*vertex.value, *vertex.bar))
    return max(60, _CHARACTER * len(vertex.label) + 20, 7 * len(vertex.shape) + 14, *numbers)


def _height(vertex: Vertex) -> int:
    lines = len(vertex.value) + len(vertex.bar)
    return _HEIGHT + (_LINE * lines + 6) // 2 * 2 * bool(lines)


def _drop(start: Card, end: Card, slot: int, shift: int) -> Curve:
    top, bottom = start.y + start.height // 2, end.y - end.height // 2
    middle = (top + bottom) // 2 - (shift if abs(end.x - start.x) > 80 else 0)
    return [
        (start.x + shift, top),
        (start.x + shift, middle),
        (end.x + slot + shift, middle),
        (end.x + slot + shift, bottom),
    ]


def _across(start: Card, end: Card, shift: int) -> Curve:
    left, right = start.x + start.width // 2, end.x - end.width // 2
    return [(x, start.y + shift) for x in (left, left + 8, right - 8, right)]


def _under(start: Card, end: Card, depth: int, shift: int) -> Curve:
    """A loop's arrow runs back to an earlier card, or to its own."""
    y, aside = start.y + start.height // 2, (14 - shift) * (-1 if start.x > end.x else 1)
    aside, depth = (aside, depth + shift) if start is not end else (14 + shift, depth + shift)
    first, last = start.x + aside, end.x - aside
    return [(first, y), (first, y + depth), (last, y + depth), (last, y)]


def _path(curve: Curve) -> str:
    return "M{} C{} {} {}".format(*(f"{x},{y}" for x, y in curve))
