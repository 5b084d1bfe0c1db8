"""Equations and shapes as a user gives them, put in their standard form. Nothing here needs SymPy."""

import re
from collections.abc import Mapping
from numbers import Integral

from symgrad.language.checks import checked_name, checked_size

MAX_EQUATIONS = 1000
MAX_CHARACTERS = 100_000


def checked_equations(equations: object) -> str:
    """One equation a line, without comments. As in Python, a line goes on while a bracket is open."""
    if isinstance(equations, list | tuple) and all(isinstance(line, str) for line in equations):
        equations = "\n".join(equations)
    if not isinstance(equations, str):
        raise ValueError(f"equations must be text, such as 'c = sum(x**2)', not {equations!r:.60}")
    if len(equations) > MAX_CHARACTERS:
        raise ValueError(f"the equations may have at most {MAX_CHARACTERS:,} characters, not {len(equations):,}")
    lines: list[list[str]] = []
    unclosed = 0
    for piece in re.split("[;\n\r]", re.sub("#[^\n\r]*", "", equations)):
        if unclosed <= 0:
            lines.append([])
            unclosed = 0
        lines[-1] += piece.split()
        unclosed += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
    texts = [" ".join(words) for words in lines if words]
    if not 1 <= len(texts) <= MAX_EQUATIONS:
        raise ValueError(f"there must be from 1 to {MAX_EQUATIONS:,} equations, not {len(texts):,}")
    return "\n".join(texts)


def checked_shapes(shapes: object) -> dict[str, tuple[int | str, ...]]:
    if not isinstance(shapes, Mapping | None):
        raise ValueError(f"shapes must be a dict such as {{'W': 'K,D'}}, not {shapes!r:.60}")
    return dict(sorted((checked_name(name), _checked_shape(name, shape)) for name, shape in (shapes or {}).items()))


def _checked_shape(name: str, shape: object) -> tuple[int | str, ...]:
    sizes: list[object]
    if isinstance(shape, str):
        text = shape.strip().removeprefix("(").removesuffix(")").strip().removesuffix(",")
        words = [word.strip() for word in re.split("[,×]", text)] if text else []
        sizes = [int(word) if re.fullmatch("-?[0-9]{1,18}", word) else word for word in words]
    elif isinstance(shape, Integral):
        sizes = [shape]
    elif isinstance(shape, list | tuple):
        sizes = list(shape)
    else:
        raise ValueError(f"the shape of {name} must be like 'K,D' or (3, 'D'), not {shape!r:.60}")
    return tuple(checked_size(f"each size of {name}", size) for size in sizes)
