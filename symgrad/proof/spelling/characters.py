"""Text or LaTeX as one string of Unicode, in which each character remembers its place in what was typed."""

import ast
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass
from typing import TypeVar

from symgrad.language.reader import syntax
from symgrad.show.formats import latex
from symgrad.show.formats.text import RAISED
from symgrad.show.notation.boxes import GREEK

Character = tuple[str, int, int]  # with the start and the end of what it was typed as
Node = TypeVar("Node", bound=ast.AST)
MACRON = "\u0304"
SPACES = re.compile(r"\s*")
# Functions that may stand straight before their argument, as in log x. Each is a LaTeX command too.
TAKE_NO_BRACKETS = {"exp", "log", "ln", "sin", "cos", "tan", "sec", "arctan", "sinh", "cosh", "tanh", "sech"}
TAKE_NO_BRACKETS |= {"det", "logdet", "tr", "Tr", "trace", "sign", "sgn"}

_COMMANDS = {
    **{command.strip()[1:]: sign for sign, command in latex.SIGNS.items() if re.fullmatch(r"\\\w+ ?", command)},
    **GREEK,
    **{f"var{word}": GREEK[word] for word in ("epsilon", "theta", "phi")},
    **{"sum": "∑", "prod": "∏", "leq": "≤", "geq": "≥", "neq": "≠", "circ": "⊙", "intercal": "ᵀ", "dagger": "†"},
    **{"|": "‖", "lVert": "‖", "rVert": "‖", "lvert": "|", "rvert": "|", "{": "{", "}": "}", "ast": "*", "ell": "ℓ"},
    **{"langle": "⟨", "rangle": "⟩", "lt": "<", "gt": ">", "div": "/", "gets": "←"},
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["!", "(", ")", "[", "]", "left", "right", "limits", "displaystyle", "nonumber"], ""),
    **{size + side: "" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")},
}
_ACCENTS = {word: mark for mark, word in latex.ACCENTS.items()} | {"bar": MACRON, "overline": MACRON, "vec": ""}
_ACCENTS |= {"widehat": _ACCENTS["hat"], "widetilde": _ACCENTS["tilde"]}
_FONTS = re.compile(r"math(rm|it|bf|sf|tt|bb|cal)|text(rm|it|bf)?|operatorname|boldsymbol|bm")
_COMMAND = re.compile(r"\\(?:penalty\d+|([A-Za-z]+)|(.))", re.DOTALL)
_MARGIN = re.compile(r"\\qquad\s*(\\left\[.*\\right\]|\(.*(\\times|scalar).*\))(?=[\s$]*($|\n))")
_UNSAID = re.compile(r"\s*(\\text\{\s*)?(if|otherwise|else)\b")
_ALIKE = {"−": "-", "–": "-", "\u0305": MACRON, "′": "'", "’": "'", "″": "''", "⊤": "ᵀ", "⋅": "·", "∙": "·", "∘": "⊙"}
_ALIKE |= {"∥": "‖", "∗": "*", "÷": "/", "𝟙": "𝟏", "ℓ": "ℓ", "\u00a0": " ", "\t": "    ", "$": " "}
_UP = {_ALIKE.get(low, low): _ALIKE.get(high, high) for low, high in RAISED.items()}
LOWERED = {high: low for low, high in _UP.items() if high != "'"}


@dataclass(frozen=True)
class Typed:
    """`text` is what is parsed, and `original` is what errors show."""

    original: str
    text: str
    characters: list[Character]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The part of the original that a part of the text came from."""
        if start >= len(self.characters):
            return len(self.original), len(self.original)
        # A layer's number has moved ahead of the subscript that it was typed after.
        last = self.characters[max(start, end - 12) : max(end, start + 1)]
        return self.characters[start][1], max(stop for _, _, stop in last)

    def error(self, message: str, start: int, end: int = 0) -> ValueError:
        return syntax.marked(message, self.original, *self.span(start, end))

    def placed(self, node: Node, start: int, end: int) -> Node:
        node.col_offset, node.end_col_offset = self.span(start, end)  # type: ignore[attr-defined]
        return node


def typed(text: str, kept: Container[str] = ()) -> Typed:
    """Accents follow their letters, and look-alikes become one, apart from the `kept` letters of a model's names."""
    characters = _Converter(text, kept).run()
    return Typed(text, _text(characters), characters)


def is_letter(character: str) -> bool:
    return character.isalpha() and character not in LOWERED


def _text(characters: list[Character]) -> str:
    return "".join(character for character, _, _ in characters)


class _Converter:
    def __init__(self, text: str, kept: Container[str]) -> None:
        self.text, self.kept, self.at, self.depth = text, kept, 0, 0
        self.is_latex = "\\" in text
        self.rows: list[str] = []  # what the next \\ stands for, in each stack or list of cases that is open

    def run(self, closing: str = "") -> list[Character]:
        out: list[Character] = []
        below = (0, -1)  # where the last subscript in braces lies
        while self.at < len(self.text) and self.text[self.at] != closing:
            start, sign = self.at, self.text[self.at]
            if sign in "_^" and self.text[start + 1 : start + 2] in ("{", "\\"):
                self.at += 1
                script = self._argument()
                if sign == "_":
                    first = len(out)
                    out += [("_", start, start + 1), *self._braced(script, start + 1)]
                    below = first, len(out)
                else:
                    self._raise(out, script, start, below[0] if below[1] == len(out) else None)
            else:
                out += self._next()
        return out

    def _as(self, text: str, start: int) -> list[Character]:
        return [(character, start, self.at) for character in text]

    def _braced(self, inner: list[Character], start: int) -> list[Character]:
        return [("{", start, start + 1), *inner, ("}", self.at - 1, self.at)]

    def _raise(self, out: list[Character], script: list[Character], start: int, below: int | None) -> None:
        """As in print, the layer and the primes of W_{ij}^{(2)} stay with the name."""
        if turned := re.fullmatch(r"(\[\d+\]) ?[Tᵀ]", _text(script)):  # as in W^{[2]T}
            out += [("^", start, start + 1), *script[: turned.end(1)], *self._as("ᵀ", start)]
            return
        label = re.match(r"(\(\d+\))?'*", _text(script)).end()  # type: ignore[union-attr]
        if below is None:
            short = re.search(r"_\w$", _text(out[-2:]))
            below = len(out) - 2 * bool(short)
        out[below:below] = self._as("".join(_UP[sign] for sign in _text(script[:label])), start)
        if all(sign in _UP and sign not in "()" for sign, _, _ in script[label:]):
            out += self._as("".join(_UP[sign] for sign in _text(script[label:])), start)
        else:
            out += [("^", start, start + 1), *self._braced(script[label:], start + 1)]

    def _next(self) -> list[Character]:
        start, sign = self.at, self.text[self.at]
        if sign == "\\":
            return self._command()
        if sign == "{":
            inner = self._argument()
            alone = sum(not unicodedata.combining(each) for each in _text(inner).strip()) <= 1
            return inner if alone else self._braced(inner, start)
        self.at += 1
        if sign == "&" and self.is_latex:
            if self.rows[-1:] == [";"]:
                return self._as(",", start)
            asks = self.rows[-1:] == [", else "] and not _UNSAID.match(self.text, self.at)
            return self._as(" if " if asks else " ", start)
        if sign not in self.kept:
            sign = _ALIKE.get(sign) or (unicodedata.normalize("NFKD", sign) if is_letter(sign) else sign)
        return self._as(sign, start)

    def _argument(self) -> list[Character]:
        """What is in the next braces, or else the next character or command."""
        self._skip()
        start, self.depth = self.at, self.depth + 1
        if self.depth > syntax.MAX_BRACKETS:
            raise syntax.marked(f"brackets may be nested at most {syntax.MAX_BRACKETS} deep", self.text, start)
        if start >= len(self.text):
            raise syntax.marked("cannot read this formula: an argument is missing", self.text, start)
        if self.text[start] == "{":
            self.at += 1
            inner = self.run("}")
            if self.at >= len(self.text):
                raise syntax.marked("cannot read this formula: '{' was never closed", self.text, start)
            self.at += 1
        else:
            inner = self._next()
        self.depth -= 1
        return inner

    def _skip(self) -> None:
        self.at = SPACES.match(self.text, self.at).end()  # type: ignore[union-attr]

    def _command(self) -> list[Character]:
        start = self.at
        if margin := _MARGIN.match(self.text, start):
            self.at = margin.end()
            return []
        if not (found := _COMMAND.match(self.text, start)):
            raise syntax.marked("cannot read this formula: a command is missing", self.text, start)
        self.at, word = found.end(), found[1] or found[2] or "!"
        if word in _COMMANDS:
            sign = self._as(_ALIKE.get(_COMMANDS[word], _COMMANDS[word]), start)
            self.at += self.text.startswith(" ", self.at) and not found[2]
            return sign
        if word in _ACCENTS:
            return self._accented(self._argument(), _ACCENTS[word], start)
        if _FONTS.fullmatch(word):
            inner = self._argument()
            if code := re.fullmatch(r"\[U(0?[0-9A-F]{4,5})\]", _text(inner)):
                return self._as(typed(chr(int(code[1], 16)), self.kept).text, start)
            bold = word in ("mathbf", "mathbb", "boldsymbol", "bm") and {"1": "𝟏", "0": "𝟎"}.get(_text(inner))
            unsaid = self.rows and _text(inner).strip() in ("otherwise", "else")
            return self._as(bold, start) if bold else [] if unsaid else inner
        return self._layout(word, start)

    def _accented(self, inner: list[Character], mark: str, start: int) -> list[Character]:
        """A bar over a word is a bar over each of its letters, and one over W_2 or W^{(2)} is over the W."""
        stem = re.match(r"(?:(?!_\{|_\w$)[\w\u0300-\u036f])*", _text(inner))[0]  # type: ignore[index]
        stem = stem.split("⁽")[0].rstrip("ᵀ")
        if not stem or not re.fullmatch(r"(⁽\S*⁾)?(_\w|_\{[^{}]*\})?ᵀ?", _text(inner[len(stem) :])):
            raise syntax.marked("an accent goes over one name", self.text, start, self.at)
        marked = re.sub(r"(.[\u0300-\u036f]*)", rf"\1{mark}", stem)
        return self._as(marked, start) + inner[len(stem) :]

    def _layout(self, word: str, start: int) -> list[Character]:
        match word:
            case "frac" | "tfrac" | "dfrac":
                top, bottom = self._argument(), self._argument()
                derivative = all(re.fullmatch(r"∂.*|d ?[^-+ ]+", _text(part).strip()) for part in (top, bottom))
                if not (derivative and _text(top).strip()[0] == _text(bottom).strip()[0]):
                    top, bottom = self._braced(top, start), self._braced(bottom, start)
                return self._braced([*top, *self._as("/", start), *bottom], start)
            case "sqrt" if not self.text.startswith("[", self.at):
                root = self._as("√", start)
                return self._braced([*root, *self._braced(self._argument(), start)], start)
            case "substack":
                self.rows.append(":")
                inner = self._argument()
                del self.rows[-1:]
                return inner
            case "\\":
                sign = self.rows[-1] if self.rows else "\n"
                self.rows[-1:] = ["," if sign == ":" else sign] if self.rows else []
                return self._as(sign, start)
            case "begin" | "end":
                kind = _text(self._argument())
                if kind == "cases":
                    self.rows = [*self.rows, ", else "] if word == "begin" else self.rows[:-1]
                    return self._as("(" if word == "begin" else ")", start)
                if kind in ("array", "matrix", "bmatrix", "pmatrix"):
                    self.rows = [*self.rows, ";"] if word == "begin" else self.rows[:-1]
                    if (word, kind) == ("begin", "array"):
                        self._argument()
                    return self._as("[" if word == "begin" else ";]", start)
                if kind.rstrip("*") in ("aligned", "align", "equation", "split"):
                    return []
            case "hphantom":
                self._argument()
                return []
            case "formula":
                line, _ = self._argument(), self._argument()
                return line + self._as("\n", start)
            case _ if word in (*TAKE_NO_BRACKETS, "max", "min"):
                return self._as(f" {word}", start)
        raise syntax.marked(f"check does not read this LaTeX: \\{word[:40]}", self.text, start, self.at)
