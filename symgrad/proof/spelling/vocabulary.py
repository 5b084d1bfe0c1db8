"""The ways that a model's names may be written. Those in print come from the printer's own tables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from symgrad.ir.equations import Program, Shape, bar, named_values
from symgrad.ir.ranges import look_ups
from symgrad.language.graph import Trainable
from symgrad.language.reader import numpy_calls
from symgrad.language.reader.functions import FUNCTIONS
from symgrad.proof import notation
from symgrad.proof.reading import has_shifts
from symgrad.proof.spelling.characters import LOWERED, Typed, typed
from symgrad.show import lecture
from symgrad.show.formats import latex, text
from symgrad.show.notation import symbols
from symgrad.show.notation.boxes import Box, Script
from symgrad.show.notation.typeset import Typesetter

_COSTS = ("c", "C", "E", "J", "L", "Q", "R", "l", "ℓ", "cost", "loss", "Loss")


@dataclass(frozen=True)
class Word:
    """An `array`, a `value` (a size or a rate), a `function`, a `sign` or an `index`.

    The spelling `v_{c,` is `open`: the subscript goes on. In σ_i², the name σ² has its `closing` after the subscript.
    """

    kind: str
    name: str
    open: bool = False
    closing: str = ""


class Vocabulary:
    """`own` spellings are the model's and the printer's. The `loose` ones, such as dY, give way to them."""

    def __init__(self, model: Any, program: Program, letters: Typesetter, further: Mapping[str, Shape] = {}) -> None:
        self.model, self.is_lecture = model, getattr(model, "notation", None) == "islr"
        named = {name: shape for name, shape in program.shapes.items() if name not in program.hidden}
        self.shapes = {**further, **named, **{bar(name): shape for name, shape in named.items()}}
        self.cost = None if program.takes_bar else program.steps[-1].name
        self.is_network, self.has_shifts = isinstance(model, Trainable), has_shifts(program)
        self.sizes = {str(symbol): symbol for symbol in named_values(program)}
        self.values = {*self.sizes, *letters.settings}
        self.whole = {look_up.name for look_up in look_ups(program)}
        theirs = [each for name in notation.LECTURE for each in (name, bar(name))] * self.is_lecture
        self.arrays = {*self.shapes, *theirs}
        self._kept = {letter for name in (*self.arrays, *self.values) for letter in name}
        self._letters = letters
        self.own: dict[str, Word] = {}
        self.loose: dict[str, Word] = {}
        self.functions: dict[str, Word] = {}
        self._add_names(letters, theirs)
        self._add_functions()
        self._lengths = sorted({*map(len, (*self.own, *self.loose, *self.functions))}, reverse=True)

    def typed(self, text: str) -> Typed:
        return typed(text, self._kept)

    @cached_property
    def shape_notes(self) -> set[str]:
        """The shape of each array as it is printed, bare and in brackets."""
        notes = {self.typed(text.render(self._letters.shape(shape))).text for shape in set(self.shapes.values())}
        return {each for note in notes - self.own.keys() for each in (note, f"({note})", f"[{note}]")}

    def words(self, text: str, at: int, loose: bool = True) -> Iterator[tuple[int, Word]]:
        """Those that start at this place, longest first, each with its end."""
        for length in self._lengths:
            if len(spelling := text[at : at + length]) == length:
                tables = (self.functions, self.own, *[self.loose] * loose)
                yield from ((at + length, table[spelling]) for table in tables if spelling in table)

    def printed_alike(self, word: str) -> Word | None:
        """The name that prints as this one would: `y_hat` is `yhat`, and `lambda` is `λ`."""
        spelling = self.typed(text.render(symbols.name(word))).text
        return self.own.get(spelling) or self.loose.get(spelling)

    def rank(self, name: str) -> int:
        """How many subscripts it may have. In the first lecture, one more may say which example."""
        if self.is_lecture and name.removesuffix(bar("")) in (*notation.LECTURE, "x", "y", "f"):
            return 2
        return len(self.shapes.get(name, ()))

    def is_cost(self, name: str) -> bool:
        """Any usual letter will do, unless the model has another use for it."""
        if self.is_lecture and name == "R":
            return True
        return name == self.cost or (name in _COSTS and name not in self.arrays)

    def _spellings(self, box: Box) -> list[str]:
        return [self.typed(render(box).strip()).text for render in (text.render, latex.render)]

    def _add(self, table: dict[str, Word], box: Box, word: Word) -> None:
        for spelling in self._spellings(box):
            table.setdefault(spelling, word)
            if word.kind != "array" or not isinstance(box, Script):
                continue
            if box.below and spelling.endswith("}"):
                table.setdefault(f"{spelling[:-1]},", replace(word, open=True))
            elif spelling[-1].isdigit() and spelling[-1] in LOWERED:
                table.setdefault(spelling[:-1], replace(word, closing=spelling[-1]))

    def _add_names(self, letters: Typesetter, theirs: list[str]) -> None:
        for kind, names in (("array", self.arrays), ("value", self.values)):
            for name in sorted(names):
                self.own.setdefault(name, Word(kind, name))
        boxes = {name: letters.names[name] for name in self.shapes if name in letters.names}
        boxes |= {name: lecture.SYMBOLS.get(name) or symbols.name(name) for name in theirs}
        for name, box in boxes.items():
            self._add(self.own, box, Word("array", name))
        for name, box in letters.settings.items():
            self._add(self.own, box, Word("value", name))
        for sign in ("identity", "ones", "unit", "delta", "pi"):
            self._add(self.own if sign == "ones" else self.loose, letters.signs[sign], Word("sign", sign))
        self.loose |= {"𝟎": Word("sign", "zeros"), "pi": Word("sign", "pi")}
        self.loose.setdefault("I", Word("sign", "identity"))
        if "δ" not in self.own:
            self.loose.setdefault("delta", Word("sign", "delta"))
        for name in sorted(self.arrays):
            self._add_loose(name, Word("array", name))
        if self.is_network:
            for name, spelling in (("f", "y_hat"), ("f", "yhat"), (bar("f"), bar("yhat"))):
                self._add(self.loose, symbols.name(spelling), Word("array", name))
                self.loose.setdefault(spelling, Word("array", name))
        for spelling, word in [*self.own.items(), *self.loose.items()]:
            if word.kind == "array" and bar(word.name) in self.arrays and "d" not in self.arrays:
                self.loose.setdefault(f"d{spelling}", replace(word, name=bar(word.name)))

    def _add_loose(self, name: str, word: Word) -> None:
        """W2 as W₂, W_2, W^(2) or W^[2], unless there is a W of which that could be an entry or a power."""
        self.loose.setdefault(typed(name).text, word)
        plain = name.removesuffix(bar(""))
        if plain != name:
            self.loose.setdefault(f"{plain}bar", word)
        numbered = re.fullmatch(r"(.*[^\d_])(\d+)", plain)
        if numbered and (numbered[1] not in self.arrays or plain == "w0"):
            stem, layer = numbered[1] + name.removeprefix(plain), numbered[2]
            stems = {*self._spellings(symbols.name(stem)), *[stem] * (plain == name)}
            for spelling in (each + end.format(layer) for each in stems for end in _LAYERS):
                self.loose.setdefault(spelling, word)
            self.loose.setdefault(f"{numbered[1]}_{layer}{name.removeprefix(plain)}", word)
            self._add(self.loose, symbols.name(name, lowered=True), word)
        if not numbered or numbered[1] not in self.arrays:
            self._add(self.loose, symbols.name(name), word)

    def _add_functions(self) -> None:
        layers = [f"g{n}" for n in range(1, len(getattr(self.model, "layers", ())) + 1)]
        for name in (*FUNCTIONS, *numpy_calls.NAMES, "range", "reversed", "floor", *layers):
            # A function that only check knows gives way to the model's name.
            if name not in self.own or name in FUNCTIONS:
                self.functions[name] = Word("function", name)
        for name in layers:
            self._add(self.functions, symbols.function(name), Word("function", name))
        if "g" not in self.own:
            self.functions["g"] = Word("function", "g")
        if "σ" not in self.own:
            self.functions |= dict.fromkeys(["σ", "sigma"], Word("function", "sigmoid"))


_LAYERS = ("_{}", "_{{{}}}", "^({})", "^[{}]", "^{{[{}]}}")
