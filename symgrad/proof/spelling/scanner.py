"""Moving along a formula's characters, and telling where one name ends and the next begins."""

import ast
import re
import unicodedata

from symgrad.language.reader import syntax
from symgrad.language.reader.names import REDUCTIONS
from symgrad.proof.spelling.characters import SPACES, TAKE_NO_BRACKETS, Node, Typed, is_letter
from symgrad.proof.spelling.vocabulary import Vocabulary, Word

VALUES = "check judges a formula for all inputs, and not its values at one point"
_OPENING = "([{⌊⟨"
_CLOSING = ")]}⌋⟩"
_BELOW = re.compile(r"_(?:\{[^{}]{0,200}|\w{1,6})")
_PYTHON_INDICES = re.compile(r"(?<=[A-Za-z0-9_)\]])\[([^\[\];=]*)|\bfor\s+(\w+)")
# What may stand between a function's name and its argument: primes, a power, or a subscript as in max_j.
_APPLIED = re.compile(r"'*(?:[²³⁴]|\^\{?[2-9]\}?)?\s*[({]|_(?:\{|\w+\s*\(|\w\s)")
_WITHOUT_BRACKETS = re.compile(r"(?:[²³⁴]|\^\{?[2-9]\}?)?(?:\s+(?!(?:if|else|for|and|or|in)\b)\w|\s*[|‖])")


class Scanner:
    """`bookish` turns true at the first thing that only a textbook would write."""

    def __init__(self, typed: Typed, vocabulary: Vocabulary) -> None:
        self.typed, self.text, self.vocabulary = typed, typed.text, vocabulary
        self.at = 0
        self.bookish = False
        self.in_subscript = 0
        self.unknown: list[str] = []
        self.inside, self.last_bar = self._brackets(), self.text.rfind("|")
        self.closers: list[str] = []
        below = "".join(_BELOW.findall(self.text))
        self._letters = {letter for letter in below if letter.islower() and letter not in vocabulary.own}
        # What Python's subscripts name may be an index, however it is spelt.
        self._indices = set(re.findall(r"\w+", " ".join(a or b for a, b in _PYTHON_INDICES.findall(self.text))))
        self._splits: dict[tuple[int, bool], tuple[int, Word] | None] = {}

    def _brackets(self) -> dict[int, set[str]]:
        """The signs that stand directly in each pair of brackets, by where it opens."""
        found: dict[int, set[str]] = {}
        opened: list[int] = []
        for sign in re.finditer(rf"[<>=!]=|[{re.escape(_OPENING + _CLOSING)};=<>≤≥≠]", self.text):
            if sign[0] in _OPENING:
                opened.append(sign.start())
                found[sign.start()] = set()
                if len(opened) > syntax.MAX_BRACKETS:
                    raise self.typed.error(f"brackets may be nested at most {syntax.MAX_BRACKETS} deep", sign.start())
            elif sign[0] in _CLOSING:
                del opened[-1:]
            elif opened:
                found[opened[-1]].add(sign[0])
        return found

    @property
    def ahead(self) -> int:
        """Where the next character that is no space stands."""
        return SPACES.match(self.text, self.at).end()  # type: ignore[union-attr]

    def peek(self, pattern: str, touching: bool = False) -> re.Match[str] | None:
        return re.compile(pattern).match(self.text, self.at if touching else self.ahead)

    def take(self, pattern: str, touching: bool = False) -> str:
        if found := self.peek(pattern, touching):
            self.at = found.end()
        return found[0] if found else ""

    def close(self, sign: str, opened: int) -> None:
        if not self.take(re.escape(sign)):
            if self.ahead >= len(self.text):
                raise self.typed.error(f"cannot read this formula: {self.text[opened]!r} was never closed", opened)
            raise self.stuck()

    def stuck(self) -> ValueError:
        sign = self.text[self.ahead : self.ahead + 1]
        if sign and sign in _CLOSING and not self.inside:
            return self.typed.error(f"cannot read this formula: unmatched {sign!r}", self.ahead)
        if sign and sign in "⎡⎢⎣…⋮":
            return self.typed.error(VALUES, self.ahead)
        known = not sign or sign.isalnum() or sign in _OPENING + _CLOSING + "+-*/@^<>=,.:;&|'_·×⊙⊘⊗≤≥≠‖"
        problem = None if known else syntax.problem("other", sign)
        return self.typed.error(problem or "cannot read this formula: is an operator or a value missing?", self.ahead)

    def made(self, node: Node, start: int) -> Node:
        return self.typed.placed(node, start, self.at)

    def continues(self, at: int) -> bool:
        """Whether the character here would be part of a word before it."""
        sign = self.text[at : at + 1]
        if sign in ("Σ", "Π"):  # unless the model has a Sigma, it ends the word
            return sign in self.vocabulary.own
        return bool(sign) and (is_letter(sign) or sign in "0123456789" or bool(unicodedata.combining(sign)))

    def word(self) -> Word | None:
        """The first name in a run of letters, if all of the run is made of names. The longest that allows that wins."""
        start = end = self.at = self.ahead
        mode = bool(self.in_subscript)
        if (start, mode) not in self._splits:
            while self.continues(end):
                end += 1
            whole = self.text[start:end] in self._indices
            for at in range(max(end, start + 1) - 1, start - 1, -1):
                self._splits[at, mode] = None if whole and at > start else self._first(at, at == start, not whole)
        if not (found := self._splits[start, mode]):
            return None
        self.at, word = found
        self.bookish |= not (self.text[start : self.at].isascii() or word.name == self.text[start : self.at])
        return word

    def _first(self, at: int, begins: bool, loose: bool) -> tuple[int, Word] | None:
        mode, letter = bool(self.in_subscript), self.text[at : at + 1]
        choices = list(self.vocabulary.words(self.text, at, loose and not mode))
        if letter.isalpha() and (mode or letter in self._letters) and not self.text.startswith("_", at + 1):
            choices.append((at + 1, Word("index", letter)))
        for end, word in choices:
            if word.kind == "function":
                if self._is_applied(word, at, end, begins):
                    return end, word
            elif word.closing and not re.compile(rf"_(\{{[^{{}}]*\}}|\w+?){word.closing}").match(self.text, end):
                continue
            elif word.open:
                return end, word
            elif re.compile("[⁽₀-₉]").match(self.text, end) or (
                word.name == "unit" and self.text[end : end + 1] not in ("_", "^")
            ):
                continue
            elif (
                not self.continues(end)
                or (not self.continues(end - 1) and is_letter(self.text[end]))
                or self._splits.get((end, mode))
            ):
                return end, word
        return None

    def _is_applied(self, word: Word, at: int, end: int, begins: bool) -> bool:
        if self.text[at:end] in self.vocabulary.own:  # as `mean` may be both
            return bool(re.compile(r"'*\(|_(rows|columns|\{(rows|columns)\})\(").match(self.text, end))
        if self.text.startswith("_", end) and word.name not in (*REDUCTIONS, "softmax"):
            return False
        bare = begins and word.name in TAKE_NO_BRACKETS and _WITHOUT_BRACKETS.match(self.text, end)
        return bool(bare or _APPLIED.match(self.text, end))

    def stranger(self) -> ast.Name:
        """A word that is not the model's. It may be an index; if not, the reader of equations says what is known."""
        start = self.at = self.ahead
        while self.continues(self.at) or (self.text.startswith("_", self.at) and not self.peek(r"_\{", True)):
            self.at += 1
        self.take(r"(⁽[^⁾]{0,9}⁾|[₀-₉]+)?('+(?=\())?", True)
        if self.at == start:
            raise self.stuck()
        name = self.text[start : self.at]
        if name.startswith("__"):
            raise self.typed.error("this cannot be a name", start, self.at)
        self.unknown.append(name + "_" * self.text.startswith("_", self.at))
        return self.made(ast.Name(unicodedata.normalize("NFC", name)), start)
