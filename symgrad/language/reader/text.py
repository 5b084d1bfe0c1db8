"""Equations and shapes as a user gives them, put in their standard form."""

import re
from collections.abc import Iterator, Mapping
from itertools import accumulate
from numbers import Integral
from typing import Any

from symgrad.ir.properties import PROPERTIES
from symgrad.language.catalogue import unknown
from symgrad.language.checks import checked_name, checked_size
from symgrad.language.sizes import written

MAX_EQUATIONS = 1000
MAX_CHARACTERS = 100_000
INDENT = "    "
# A colon in the range can only be in a slice.
LOOP = re.compile(r"for (\w+) in (?:[^:\[]|\[[^\]]*\])+:")


def checked_equations(equations: object) -> str:
    """One statement a line, without comments, and with a loop's body indented by four spaces."""
    if isinstance(equations, list | tuple) and all(isinstance(line, str) for line in equations):
        equations = "\n".join(equations)
    if not isinstance(equations, str):
        raise ValueError(f"equations must be text, such as 'c = sum(x**2)', not {equations!r:.60}")
    if len(equations) > MAX_CHARACTERS:
        raise ValueError(f"the equations may have at most {MAX_CHARACTERS:,} characters, not {len(equations):,}")
    texts = list(_statements(re.sub("#[^\n\r]*", "", equations)))
    if not 1 <= len(texts) <= MAX_EQUATIONS:
        raise ValueError(f"there must be from 1 to {MAX_EQUATIONS:,} equations, not {len(texts):,}")
    return "\n".join(texts)


def _statements(text: str) -> Iterator[str]:
    """A loop's body is the rest of its line, or else the indented lines that follow."""
    header = body = None  # how far the open loop and its body are indented
    for indent, statements in _lines(text):
        if header is not None and body is None:
            if indent <= header:
                break
            body = indent
        if body is not None and indent < body:
            header = body = None
        inside = body is not None
        for statement in statements:
            if loop := LOOP.match(statement):
                if inside:
                    raise ValueError("a loop cannot hold another; write the inner one as a sum, or in index form")
                yield loop.group().removesuffix(":").rstrip() + ":"
                statement, inside, header = statement[loop.end() :].strip(), True, indent
            if statement:
                yield INDENT * inside + statement
                header = header if body is not None else None
    if header is not None and body is None:
        raise ValueError("a loop needs a body: indent its equations, or put them after the colon")


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each line's indentation and statements. As in Python, a line goes on while a bracket is open."""
    indent, unclosed = 0, 0
    statements: list[list[str]] = []
    for line in re.split("[\n\r]", text.expandtabs()):
        if unclosed <= 0:
            indent, statements = len(line) - len(line.lstrip()), []
        for piece in line.split(";"):
            if unclosed <= 0:
                statements.append([])
                unclosed = 0
            statements[-1] += piece.split()
            unclosed += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
        if unclosed <= 0 and any(statements):
            yield indent, [" ".join(words) for words in statements if words]
    if unclosed > 0:
        yield indent, [" ".join(words) for words in statements if words]


def checked_arrays(shapes: object, properties: object) -> dict[str, dict[str, Any]]:
    """A declaration's `shapes` and `properties`. A shape's text may end in a property, as "N,K:onehot" does."""
    if not isinstance(properties, Mapping | None):
        raise ValueError(f"properties must be a dict such as {{'y': 'onehot'}}, not {properties!r:.60}")
    declared = dict(properties or {})
    if isinstance(shapes, Mapping):
        shapes = dict(shapes)
        for name, shape in shapes.items():
            if isinstance(shape, str) and ":" in shape:
                shapes[name], _, declared[name] = shape.partition(":")
    checked = checked_shapes(shapes)
    found = {name: _checked_property(name, own, checked.get(name, ())) for name, own in declared.items()}
    return {"shapes": checked, "properties": dict(sorted(found.items()))}


def _checked_property(name: str, property: object, shape: tuple[int | str, ...]) -> str:
    word = str(property).strip().lower().replace("-", "").replace("_", "")
    if word not in PROPERTIES:
        raise ValueError(f"in the shape of {name}: {unknown('property', str(property).strip(), tuple(PROPERTIES))}")
    if not PROPERTIES[word].fits(shape):
        needs = "a square matrix" if PROPERTIES[word].axes == 2 else "an axis"
        has = f"has shape {written(shape)}" if shape else "is a scalar"
        raise ValueError(f"{word} needs {needs}, and {name} {has}")
    return word


def checked_shapes(shapes: object) -> dict[str, tuple[int | str, ...]]:
    if not isinstance(shapes, Mapping | None):
        raise ValueError(f"shapes must be a dict such as {{'W': 'K,D'}}, not {shapes!r:.60}")
    return dict(sorted((checked_name(name), _checked_shape(name, shape)) for name, shape in (shapes or {}).items()))


def _checked_shape(name: str, shape: object) -> tuple[int | str, ...]:
    sizes: list[object]
    if isinstance(shape, str):
        text = shape.strip()
        if text.count("(") != text.count(")") or _is_bracketed(text):
            text = text.removeprefix("(").removesuffix(")")
        text = text.strip().removesuffix(",")
        words = [word.strip() for word in split_outside_brackets(text, ",×")] if text else []
        sizes = [int(word) if re.fullmatch("-?[0-9]{1,18}", word) else word for word in words]
    elif isinstance(shape, Integral):
        sizes = [shape]
    elif isinstance(shape, list | tuple):
        sizes = list(shape)
    else:
        raise ValueError(f"the shape of {name} must be like 'K,D' or (3, 'D'), not {shape!r:.60}")
    return tuple(_checked_size(name, size) for size in sizes)


def split_outside_brackets(text: str, separators: str) -> list[str]:
    pieces, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character in separators and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += character
    return pieces


def _is_bracketed(text: str) -> bool:
    """As (N, D) is, but not (N + 1) // 2."""
    depths = list(accumulate((sign == "(") - (sign == ")") for sign in text))
    return text.startswith("(") and all(depths[:-1])


def _checked_size(name: str, size: object) -> int | str:
    if isinstance(size, str) and re.search(r"[-+*/(]", size):
        from symgrad.language.reader import sizes

        try:
            formula = sizes.parse(size)
        except ValueError as error:
            raise ValueError(f"in the shape of {name}: {error}") from None
        return int(formula) if formula.is_number else str(formula)
    return checked_size(f"each size of {name}", size)
