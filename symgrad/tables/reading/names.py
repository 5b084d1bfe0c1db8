"""Finding a table's columns by the names that a user or a model gives them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from symgrad.tables.reading.cells import tidy


def header(cells: Iterable[str]) -> list[str]:
    return [tidy(cell) or f"unnamed {position}" for position, cell in enumerate(cells, 1)]


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + more


def quoted(text: str) -> str:
    """A user's text in a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def find(wanted: Sequence[str], names: Sequence[str], file: str, advice: str = "") -> dict[str, int]:
    """The position of each wanted column. Letter case matters only where it tells two columns apart."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    spoken_for = {tidy(name) for name in wanted}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        if name not in spoken_for:
            folded.setdefault(name.casefold(), []).append(position)
    found = {name: exact.get(tidy(name)) or folded.get(tidy(name).casefold(), []) for name in wanted}
    if missing := [name for name in wanted if not found[name]]:
        near = get_close_matches(missing[0], [name for name in names if name not in spoken_for], n=1, cutoff=0.75)
        hint = f"did you mean {quoted(near[0])}?" if near else f"its columns are {listed(names, 20)}"
        raise ValueError(f"{file} has no column {listed(missing, 20)}; {hint}{advice}")
    if twice := [name for name in wanted if len(found[name]) > 1]:
        raise ValueError(f"{file} has more than one column called {listed(twice)}; give each its own name")
    return {name: positions[0] for name, positions in found.items()}


def split(options: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names in options such as "a,b". An option that is itself a column's name stays whole."""
    whole = {name.casefold() for name in names}
    lists = [[option] if tidy(option).casefold() in whole else option.split(",") for option in options]
    return [tidy(name) for parts in lists for name in parts if name.strip()]
