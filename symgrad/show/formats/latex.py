"""LaTeX, as a document for pdflatex and as the formulas of a Markdown page."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

from symgrad.show.formats.document import Document, Line, Prose
from symgrad.show.notation.boxes import (
    GREEK,
    WIDEST,
    Atom,
    Bar,
    Box,
    Built,
    Fence,
    Row,
    Script,
    accented,
    cells,
    columns,
    is_tall,
    row,
    width,
)

_LETTERS = {letter: f"\\{word} " for word, letter in GREEK.items()}
SIGNS = {
    "−": "-",
    "·": r"\cdot ",
    "×": r"\times ",
    "⊙": r"\odot ",
    "⊗": r"\otimes ",
    "⊘": r"\oslash ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "≠": r"\ne ",
    "←": r"\leftarrow ",
    "∂": r"\partial ",
    "∇": r"\nabla ",
    "∞": r"\infty ",
    "√": r"\surd ",
    "⌊": r"\lfloor ",
    "⌋": r"\rfloor ",
    "…": r"\dots ",
    "⋮": r"\vdots ",
    "⋱": r"\ddots ",
    "‖": r"\Vert ",
    "|": r"\vert ",
    "ᵀ": r"\top ",
    "′": r"\prime ",
    "½": r"\tfrac{1}{2}",
    "⅓": r"\tfrac{1}{3}",
    "¼": r"\tfrac{1}{4}",
    "¾": r"\tfrac{3}{4}",
    **{special: "\\" + special for special in "_#$%&{}"},
}
ACCENTS = {
    "\u0300": "grave",
    "\u0301": "acute",
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0308": "ddot",
    "\u030c": "check",
}


def _character(character: str) -> str:
    return _LETTERS.get(character) or SIGNS.get(character, character)


def _for_pdflatex(character: str) -> str:
    """pdflatex has no glyph for most of Unicode, so a letter that it lacks is written as its code."""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"{{\{ACCENTS[marks[0]]}{{{base}}}}}"
    return rf"{{\mathtt{{[U{ord(character):04X}]}}}}"


def _atom(atom: Atom) -> str:
    if atom.kind == "prose":
        return rf"\text{{{atom.text}}}"
    if atom.kind == "name" and (marked := accented(atom.text)) and marked[1] in ACCENTS:
        return rf"\{ACCENTS[marked[1]]}{{{_character(marked[0]).strip()}}}"
    text = "".join(map(_character, atom.text))
    match atom.kind:
        case "gap":
            return r"\,"
        case "big":
            return r"\sum" if atom.text == "Σ" else r"\prod"
        case "word":
            return rf"\mathrm{{{text}}}"
        case "bold":
            return rf"\mathbf{{{text}}}"
        case "name" if len(atom.text) > 1:
            return rf"\mathit{{{text}}}"
        case "binary" | "relation":
            return f" {text.strip()} "
        case "mark" if atom.text in "×⊙=":
            return f"{{{text.strip()}}}"
    return text


def render(box: Box, *, breakable: bool = False) -> str:
    """Brackets are never \\left and \\right, inside which a line could not break."""

    def inner(part: Box) -> str:
        return render(part, breakable=breakable)

    match box:
        case Atom():
            return _atom(box)
        case Row(items):
            return (r"\penalty900 " if breakable and width(box) > WIDEST else "").join(map(inner, items))
        case Bar(base):
            return rf"\{'bar' if columns(base.text) == 1 else 'overline'}{{{_atom(base).strip()}}}"
        case Fence(content, left, right):
            opening, closing = (r"\Bigl", r"\Bigr") if is_tall(content) else ("", "")
            return opening + _character(left) + inner(content) + closing + _character(right)
        case Script(base, below, above):
            scripts = (f"{sign}{{{render(part).strip()}}}" for sign, part in (("_", below), ("^", above)) if part)
            return inner(base).rstrip() + "".join(scripts)
        case Built("matrix", lines):
            table = r" \\ ".join(" & ".join(map(render, cells(line))) for line in lines)
            return rf"\left[\begin{{array}}{{{'r' * len(cells(lines[0]))}}} {table} \end{{array}}\right]"
        case Built("vector", (content,)):
            return render(content)
        case Built("stack", lines):
            return r"\substack{" + r" \\ ".join(map(render, lines)) + "}"
        case Built(flat=flat) if isinstance(flat, Atom) or (breakable and width(box) > WIDEST):
            return inner(flat)
        case Built("fraction", (top, bottom)):
            return rf"\frac{{{render(top)}}}{{{render(bottom)}}}"
        case Built("root", (content,)):
            return rf"\sqrt{{{render(content)}}}"
        case Built("cases", parts):
            rows = (f"{render(value)} & {render(condition)}" for value, condition in zip(parts[::2], parts[1::2]))
            return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"
    raise TypeError(box)


def _sentence(prose: Prose) -> str:
    return "".join(
        part.replace("\u00a0", " ") if isinstance(part, str) else f"${render(part).strip()}$" for part in prose.parts
    )


def _notes(line: Line) -> str:
    return r",\quad ".join(map(render, line.notes))


def _formula(line: Line) -> str:
    left = r"\quad " * line.in_loop + render(line.left)
    formulas = [
        (rf"\hphantom{{{left}}}" if place else left) + render(part, breakable=True)
        for place, part in enumerate(line.parts)
    ]
    notes = [""] * (len(formulas) - 1) + [_notes(line)]
    return "\n".join(rf"\formula{{{formula.strip()}}}{{{note}}}" for formula, note in zip(formulas, notes))


def _blocks(blocks: Iterable[Line | Prose]) -> Iterator[str]:
    for flows, run in groupby(blocks, key=lambda block: isinstance(block, Line) and block.flows and [block.in_loop]):
        if not flows:
            yield from (_formula(block) if isinstance(block, Line) else f"\n{_sentence(block)}\n" for block in run)
            continue
        stated = (render(row(line.left, *line.parts)).strip() for line in run if isinstance(line, Line))
        yield rf"\stated{{{2.5 if flows[0] else 1.5}em}}{{" + "\n".join(rf"\given{{{each}}}" for each in stated) + "}"


def page(document: Document) -> str:
    from symgrad.templating import render as fill

    sections = [(section.heading, list(_blocks(section.blocks))) for section in document.sections]
    text = fill("derivation.tex.j2", title=document.title, sections=sections)
    return "".join(character if character.isascii() else _for_pdflatex(character) for character in text)


def _display(line: Line) -> str:
    left, parts = render(line.left), [render(part).strip() for part in line.parts]
    # In square brackets after a matrix, a shape would look like another matrix.
    opening, closing = ("(", ")") if parts[-1].count(r"\end{array}") else (r"\left[", r"\right]")
    note = rf" \qquad {opening}{_notes(line)}{closing}" if line.notes else ""
    if len(parts) == 1:
        return f"$$\n{left.strip()} {parts[0]}{note}\n$$"
    rows = " \\\\\n".join(f"&{part}" for part in parts)
    return f"$$\n\\begin{{aligned}}\n{left.strip()} {rows}{note}\n\\end{{aligned}}\n$$"


def markdown(document: Document) -> str:
    blocks = [f"# {document.title}"]
    for section in document.sections:
        blocks.append(f"## {section.heading}")
        blocks += [_display(block) if isinstance(block, Line) else _sentence(block) for block in section.blocks]
    return "\n\n".join(blocks) + "\n"
