"""Arithmetic on sizes without SymPy. A size that rests on names is text, such as H-F+1, for the reader to parse."""

import math
import re

Size = int | str
Shape = tuple[Size, ...]


def plus(size: Size, other: Size) -> Size:
    if isinstance(other, str):
        return plus(other, size) if isinstance(size, int) else f"{size}+{other}"
    if isinstance(size, int):
        return size + other
    if found := re.fullmatch(r"(.*)([+-][0-9]+)", size):
        size, other = found[1], other + int(found[2])
    return f"{size}{other:+}" if other else size


def minus(size: Size, other: Size) -> Size:
    return plus(size, -other) if isinstance(other, int) else f"{size}-{_bracketed(other)}"


def product(*sizes: Size) -> Size:
    if len(sizes) == 1:
        return sizes[0]
    number = math.prod(size for size in sizes if isinstance(size, int))
    named = [_bracketed(size) for size in sizes if isinstance(size, str)]
    return "*".join([str(number)] * (number != 1) + named) if named else number


def quotient(size: Size, divisor: int) -> Size:
    """Rounded down."""
    if isinstance(size, int):
        return size // divisor
    return size if divisor == 1 else f"{_bracketed(size)}//{divisor}"


def windows(length: Size, window: Size, stride: int) -> Size:
    """How many windows fit along an axis."""
    if window == stride:
        return quotient(length, stride)
    return plus(quotient(minus(length, window), stride), 1)


def written(shape: Shape) -> str:
    """As Python writes a tuple."""
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def _bracketed(size: str) -> str:
    return size if size.isidentifier() else f"({size})"
