"""A line as its sides, without the notes in its margin."""

import ast
import re
from dataclasses import dataclass, replace

from symgrad.language.reader import syntax
from symgrad.proof.spelling.characters import Typed
from symgrad.proof.spelling.parser import Parser
from symgrad.proof.spelling.vocabulary import Vocabulary

_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")
_UPDATE = re.compile(r"\s*\w+(\[[^=]*\])?\s*[-+]=")
_NOTE = re.compile(r"[(\[]?scalar[)\]]?|.* ops?|if \w ≥ \d+|(as|since|by|not given|using|from) .*")
_WORDS = re.compile(r"[(\[]?[A-Za-z]{2,}( [A-Za-z]{2,})+[)\].]?")
PLAIN_LEFT = "a left side takes plain indices and =; write each entry as one sum, as in "
PLAIN_LEFT += "E_bar[v] = sum(A_bar[t] for t in range(T) if w[t] == v)"


@dataclass(frozen=True)
class Parsed:
    """Each side comes with its place in what was typed. `unknown` are the words that the model lacks."""

    sides: list[tuple[ast.expr, tuple[int, int]]]
    bookish: bool
    unknown: list[str]


def parsed(text: str, vocabulary: Vocabulary, indices: tuple[str, ...] = ()) -> Parsed:
    syntax.check_length(text)
    typed = _without_notes(vocabulary.typed(text), vocabulary)
    if update := _UPDATE.match(typed.text):
        raise typed.error(PLAIN_LEFT, 0, update.end())
    parser, sides = Parser(typed, vocabulary), []
    parser.summed = indices
    parser.take("=(?!=)")  # a line of a chain may be pasted by itself
    while True:
        start = parser.ahead
        sides.append((parser.expression(), typed.span(start, parser.at)))
        syntax.check_depth(sides[-1][0], text)
        if not parser.take("=(?!=)"):
            break
        if len(sides) == 1:
            parser.summed += tuple(node.id for node in ast.walk(sides[0][0]) if isinstance(node, ast.Name))
    parser.take(r"[.,;]\s*\Z")
    if parser.ahead < len(typed.text):
        raise parser.stuck()
    return Parsed(sides, parser.bookish, parser.unknown)


def _without_notes(typed: Typed, vocabulary: Vocabulary) -> Typed:
    """A note follows a gap of two spaces or more, at the end of a line. So does all after a #."""
    lines = []
    for line in typed.text.split("\n"):
        kept = line.partition("#")[0].rstrip()
        for gap in reversed(list(_GAP.finditer(kept))):
            if not _is_note(kept[gap.end() :], vocabulary) or kept[gap.start() - 1] in "+-*/@=·×⊙⊘⊗(,":
                break
            kept = kept[: gap.start()]
        lines.append(kept.ljust(len(line)))
    return replace(typed, text=" ".join(lines))


def _is_note(cell: str, vocabulary: Vocabulary) -> bool:
    if _NOTE.fullmatch(cell):
        return True
    if _WORDS.fullmatch(cell):
        return not any(word in vocabulary.own or word in vocabulary.functions for word in re.findall(r"\w+", cell))
    # A shape names nothing but sizes.
    at, cell = 0, cell.replace("min(", "(")
    while at < len(cell) and " × " in cell:
        ends = (end for end, word in vocabulary.words(cell, at, False) if word.name in vocabulary.values)
        if not (at := next(ends, (at + 1) * (cell[at] in "0123456789 ×+-/()[]⌊⌋,·²³⁴"))):
            return False
    return at > 0 and cell[0] not in "+-/×·"
