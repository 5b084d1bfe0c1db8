"""A person's working: several lines, each of which gives a bar."""

import re

MOST_LINES = 30
_LEFT_SIDE = re.compile(r"\s*[^\s=<>!+*@]+(\s*/\s*[^\s=]+)?\s*=(?!=)")


def lines_of(formula: str) -> list[str]:
    """Lines are parted by `;` or a line's end. One that has no left side goes on from the line before."""
    if not isinstance(formula, str):
        return [formula]
    depth, outside = 0, []
    for character in formula:
        depth += (character in "([{") - (character in ")]}")
        outside.append("_" if depth > 0 else character)
    bare = "".join(outside)
    breaks = list(re.finditer(r"(?<!\\);|\n", bare))
    breaks = [found for found in breaks[:1000] if _LEFT_SIDE.match(bare, found.end())]
    if not _LEFT_SIDE.match(bare):
        return [formula]
    starts, ends = [0, *(found.end() for found in breaks)], [*(found.start() for found in breaks), len(formula)]
    lines = [line for start, end in zip(starts, ends) if (line := formula[start:end].strip().rstrip(";"))]
    if len(lines) > MOST_LINES:
        raise ValueError(f"working may have at most {MOST_LINES} lines")
    return lines if len(lines) > 1 else [formula]
