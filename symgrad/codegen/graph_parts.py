"""Long passes as several functions, since Numba's work on one function grows faster than its length."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass

# Passes of up to twice this many lines stay whole, which makes a call cheapest.
PART_LINES = 150


@dataclass(frozen=True)
class Part:
    """Statements that need the names in `takes`. Later ones need those in `gives`, and none of the `spent`."""

    lines: Sequence[str]
    takes: list[str]
    gives: list[str]
    spent: list[str]


def split(lines: Sequence[str], given: Collection[str], results: Collection[str]) -> list[Part]:
    """The parts of passes that lead from `given` to `results`, cut at blank lines. Short passes have none."""
    if len(lines) <= 2 * PART_LINES:
        return []
    pieces: list[list[str]] = [[]]
    for line in lines:
        if not line and len(pieces[-1]) >= PART_LINES:
            pieces.append([])
        pieces[-1].append(line)
    uses = [_uses(piece) for piece in pieces]
    variables = set(given).union(*(made for _, made in uses))
    parts, needed = [], set(results)
    for piece, (read, made) in zip(pieces[::-1], uses[::-1]):
        takes = (read - made) & variables
        parts.append(Part(piece, sorted(takes), sorted(made & needed), sorted(takes - needed)))
        needed = (needed - made) | takes
    return parts[::-1]


def _uses(lines: Sequence[str]) -> tuple[set[str], set[str]]:
    """The names that the statements read, and those that they bind. Only an index is bound in two places."""
    names = [node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.Name)]
    return {name.id for name in names}, {name.id for name in names if isinstance(name.ctx, ast.Store)}
