"""Keeping different things from printing alike."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from symgrad.ir.equations import Program, Shape, bar, named_values
from symgrad.language.reader.filling import HISTORY
from symgrad.language.reader.functions import FUNCTIONS
from symgrad.show.formats.text import render
from symgrad.show.notation import symbols
from symgrad.show.notation.boxes import Atom, Bar, Box, Fence, script
from symgrad.show.notation.typeset import SIGNS, Typesetter

# What a sign gives way to, when the model has a name that looks like it.
_SPELT_OUT: dict[str, Box] = {
    "identity": Atom("eye", "word"),
    "unit": Atom("unit", "word"),
    "delta": Atom("Kronecker", "word"),
    "pi": Fence(Atom("3.14159...", "number")),
}


def for_model(
    model: Any, program: Program, shapes: Mapping[str, Shape], looped: Collection[str], parts: Collection[str] = ()
) -> tuple[Typesetter, dict[str, str]]:
    """The lettering of a page that has these arrays, and the aliases of those that are `parts` of its blocks."""
    settings = {*getattr(model, "named_settings", ()), *map(str, named_values(program))}
    aliases = numbered(parts, {*shapes, *settings}.difference(parts))
    return typesetter(shapes, settings, looped, aliases, {name for name in shapes if not shapes[name]}), aliases


def typesetter(
    arrays: Collection[str],
    settings: Collection[str],
    looped: Collection[str] = (),
    aliases: Mapping[str, str] = {},
    scalars: Collection[str] = (),
) -> Typesetter:
    """One that tells these arrays, these sizes and rates, and symgrad's own signs apart.

    An array with an alias is shown by that name.
    """
    plain = {name.removesuffix(bar("")) for name in arrays}
    # A layer's number is raised to leave room for indices. Where no numbered name has any, it is x₁.
    lowered = all(name in scalars for name in plain if re.fullmatch(r".*[^\d_]\d+", name))
    names = {name: _lettered(aliases.get(name, name), name in looped, lowered, plain) for name in arrays}
    values = {name: symbols.name(name, lowered=True) for name in settings}
    # beta beside β stays as it was typed.
    for group in _alike(names, values):
        if len({name for _, name in group}) > 1:
            for boxes, name in group:
                stem = name.removesuffix(bar(""))
                if stem.isascii():
                    boxes[stem] = Atom(stem)
                    names.update({bar(stem): Bar(Atom(stem))} if boxes is names else {})
    taken = set(map(_looks, names.values()))
    values = {name: script(box, Atom("const", "word")) if _looks(box) in taken else box for name, box in values.items()}
    for (_, first), (_, second), *_ in _alike(names, values):
        raise ValueError(f"{first} and {second} would be printed alike; rename one of them")
    taken.update(map(_looks, values.values()))
    # e_0 is a column of the identity, and δ_ij is also an entry of an array called δ.
    stems = {text.partition("_")[0] for text in taken}
    signs = {sign: box for sign, box in _SPELT_OUT.items() if _looks(SIGNS[sign]) in stems}
    lettering = Typesetter(names, values, signs)
    lettering.apart = _apart(taken, "d" in values)
    return lettering


def _apart(looks: Collection[str], has_size_d: bool) -> frozenset[str]:
    """The pairs of letters that would spell a longer name, as a·b does beside an `ab`, or a function, or dW."""
    letters = {text[0] for text in looks if len(text) == 1 or not text[1].isalpha()}
    words = (word for word in (*looks, *FUNCTIONS, "dot", "ln", "mm", "tr") if letters.issuperset(word))
    return frozenset([*(word[:2] for word in words), *(f"d{letter}" for letter in letters if has_size_d)])


def numbered(names: Iterable[str], taken: Collection[str]) -> dict[str, str]:
    """Aliases G1, G2, ... for arrays that no author named, with a letter that is not in use."""
    stems = {name.removesuffix(bar("")).rstrip("0123456789_") for name in taken}
    letter = next((letter for letter in "GPQSCMBZ" if letter not in stems), None)
    return {name: f"{letter}{number}" for number, name in enumerate(names, 1)} if letter else {}


def _lettered(name: str, looped: bool, lowered: bool, arrays: Collection[str]) -> Box:
    if looped:
        return _in_a_loop(name)
    if name.removesuffix(bar("")) != "sigma2":
        return symbols.name(name, lowered=lowered, beside=arrays)
    # With no other σ, it is the variance.
    if sum(bool(re.fullmatch(r"(sigma|σ)\d*", other)) for other in arrays) == 1:
        return script(symbols.name(name.replace("2", "")), above=Atom("2", "number"))
    return symbols.name(name, lowered=True)


def _in_a_loop(name: str) -> Box:
    """The names that a loop makes up must leave room for the turn's subscript: c_turns is c′, and h_1 is h⁽¹⁾."""
    stem = name.removesuffix(bar(""))
    barred = name.removeprefix(stem)
    if stem.endswith(HISTORY):
        return script(symbols.name(stem.removesuffix(HISTORY) + barred), above=Atom("′", "mark"))
    if numbered := re.fullmatch(r"(.+)_([0-9]+)", stem):
        return script(symbols.name(numbered[1] + barred), above=Fence(Atom(numbered[2], "number")))
    return symbols.name(name)


def _looks(box: Box) -> str:
    """Its text. Raised and lowered digits stay apart, but µ and μ do not."""
    return "".join(unicodedata.normalize("NFKD", c) if c.isalpha() and c != "ᵀ" else c for c in render(box))


def _alike(*tables: dict[str, Box]) -> list[list[tuple[dict[str, Box], str]]]:
    groups = defaultdict(list)
    for table in tables:
        for name, box in table.items():
            groups[_looks(box)].append((table, name))
    return [group for group in groups.values() if len(group) > 1]
