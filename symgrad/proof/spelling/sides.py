"""A line as its sides, without the notes in its margin."""

import ast
import re
from dataclasses import dataclass, replace

from symgrad.ir.equations import bar
from symgrad.language.reader import syntax
from symgrad.proof.notation import names_in
from symgrad.proof.spelling.characters import Typed
from symgrad.proof.spelling.parser import Parser
from symgrad.proof.spelling.values import GRID
from symgrad.proof.spelling.vocabulary import Vocabulary

_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")
_UPDATE = re.compile(r"\s*(\w+)(\[[^=]*\])?\s*[-+]=")
_ASSIGNED = re.compile(r"←|:=|≔")
_TURNS = re.compile(r"if \w ≥ \d+")
_PROSE = re.compile(
    r"(?!(if|else|for|in|and|or|plus|minus|times|over|divided|multiplied|squared|transposed?)\b)"
    r"[(\[]?[^\W\d]([\w ,:'\u0300-\u036f⁽⁾]|(?<=[a-z]{2})-(?=[a-z]{2}))*[)\].]?"
)
_SIGNS = "+-*/@=·×⊙⊘⊗(,"
PLAIN_LEFT = "a left side takes plain indices and =; write each entry as one sum, as in "
PLAIN_LEFT += "E_bar[v] = sum(A_bar[t] for t in range(T) if w[t] == v)"
AN_UPDATE = "this is an update, and check judges only gradients; give the gradient that it uses"
_NOT_EQUALS = "check judges only gradients, and no updates; write a gradient with a plain ="


@dataclass(frozen=True)
class Parsed:
    """Each side comes with its place in what was typed. `unknown` are the words that the model lacks.

    A line that `ends_in_grid` had an array of values as a further side.
    """

    sides: list[tuple[ast.expr, tuple[int, int]]]
    bookish: bool
    unknown: list[str]
    ends_in_grid: bool


def parsed(text: str, vocabulary: Vocabulary, indices: tuple[str, ...] = ()) -> Parsed:
    syntax.check_length(text)
    typed = _without_notes(vocabulary.typed(text), vocabulary)
    if update := _UPDATE.match(typed.text):
        is_forward = update[1] in vocabulary.arrays and not update[1].endswith(bar(""))
        raise typed.error(AN_UPDATE if is_forward else PLAIN_LEFT, 0, update.end())
    if assigned := _ASSIGNED.search(typed.text):
        raise typed.error(AN_UPDATE if assigned[0] == "←" else _NOT_EQUALS, assigned.start(), assigned.end())
    before, _, last = typed.text.rpartition("=")
    # After a left side alone, the array is all that is claimed.
    if ends_in_grid := "=" in before and bool(GRID.match(last.strip())):
        typed = replace(typed, text=before)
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
            parser.summed += tuple(names_in(sides[0][0]))
    parser.take(r"[.,;]\s*\Z")
    if parser.ahead < len(typed.text):
        raise parser.stuck()
    return Parsed(sides, parser.bookish, parser.unknown, ends_in_grid)


def _without_notes(typed: Typed, vocabulary: Vocabulary) -> Typed:
    """A note follows a # or a gap of two spaces, at the end of a line. For an array's own shape, one space will do."""
    lines = []
    for line in typed.text.split("\n"):
        kept = line.partition("#")[0].rstrip()
        end = len(kept)
        for gap in reversed(list(_GAP.finditer(kept))):
            if kept[gap.start() - 1] in _SIGNS or not _is_note(kept[gap.end() : end], vocabulary):
                break
            end = gap.start()
        if end == len(kept) and (" × " in kept or "scalar" in kept):
            notes = (note for note in vocabulary.shape_notes if kept.endswith(f" {note}"))
            before = kept.removesuffix(max(notes, key=len, default="")).rstrip()
            end = len(before) if before and before[-1] not in _SIGNS else end
        lines.append(kept[:end].ljust(len(line)))
    return replace(typed, text=" ".join(lines))


def _is_note(cell: str, vocabulary: Vocabulary) -> bool:
    """A shape, a count of operations, the turns that a line is for, or words that are no formula."""
    if _TURNS.fullmatch(cell) or cell.strip("()[]") == "scalar" not in vocabulary.own:
        return True
    if _PROSE.fullmatch(cell):
        words = re.findall(r"\b[A-Za-z]{2,}\b", cell)
        known = (vocabulary.own, vocabulary.loose, vocabulary.functions)
        strange = [word for word in words if not any(word in table for table in known)]
        if sum(not vocabulary.own.keys() >= set(word) for word in strange) > 1:
            return True
    sizes = re.sub(r" ops?$|min(?=\()", "", cell)
    if cell[0] in "+-/×·" or not (" × " in cell or cell.endswith((" op", " ops"))):
        return False
    at = 0
    while at < len(sizes):
        ends = (end for end, word in vocabulary.words(sizes, at, False) if word.name in vocabulary.values)
        if not (at := next(ends, (at + 1) * (sizes[at] in "0123456789 ×+-/()[]⌊⌋,.·½⅓¼¾⁰¹²³⁴⁵⁶⁷⁸⁹"))):
            return False
    return True
