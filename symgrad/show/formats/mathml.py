"""MathML, which browsers draw with no script and no network, and the HTML page round it."""

from collections.abc import Iterable, Iterator
from typing import Any

from markupsafe import Markup, escape

from symgrad.show.formats.document import Document, Line
from symgrad.show.formats.drawing import Drawing
from symgrad.show.notation.boxes import (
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
    is_tall,
    width,
)
from symgrad.templating import render as fill

_ATOMS = {
    "name": "<mi>{}</mi>",
    "word": '<mi mathvariant="normal">{}</mi>',
    "bold": '<mi mathvariant="normal" class="bold">{}</mi>',
    "number": "<mn>{}</mn>",
    "label": "<mn>{}</mn>",
    "prose": "<mtext>{}</mtext>",
    "binary": '<mo form="infix" lspace="0.22em" rspace="0.22em">{}</mo>',
    "relation": '<mo form="infix" lspace="0.28em" rspace="0.28em" stretchy="false">{}</mo>',
    "mark": '<mo lspace="0" rspace="0" stretchy="false">{}</mo>',
    "big": '<mo lspace="0" rspace="0">{}</mo>',
    "gap": '<mspace width="0.17em"></mspace>',
}
_ACCENTS = {"\u0302": "ˆ", "\u0303": "˜"}
# A space would be trimmed, and the modifier letter ᵀ would be raised twice.
_GLYPHS = str.maketrans({" ": "\u00a0", "ᵀ": "⊤"})


def render(box: Box) -> str:
    """One element."""
    match box:
        case Atom(text, "big"):
            return _ATOMS["big"].format("∑" if text == "Σ" else "∏")
        case Atom(text, "name") if (marked := accented(text)) and marked[1] in _ACCENTS:
            accent = f'<mo stretchy="false">{_ACCENTS[marked[1]]}</mo>'
            return f'<mover accent="true">{render(Atom(marked[0]))}{accent}</mover>'
        case Atom(text, "name") if len(text) > 1:
            return f'<mi class="long">{escape(text)}</mi>'
        case Atom(text, kind):
            return _ATOMS[kind].format(escape(text.translate(_GLYPHS)))
        case Row(items):
            return f"<mrow>{''.join(map(render, items))}</mrow>"
        case Bar(base):
            return f'<mrow class="bar">{render(base)}</mrow>'
        case Fence(inner, left, right):
            bracket = f'<mo lspace="0" rspace="0" stretchy="{str(is_tall(inner)).lower()}">{{}}</mo>'
            return f"<mrow>{bracket.format(left)}{render(inner)}{bracket.format(right)}</mrow>"
        case Script(base, below, above):
            tags = (
                ("munder", "mover", "munderover") if getattr(base, "kind", "") == "big" else ("msub", "msup", "msubsup")
            )
            tag = tags[2 if below and above else 1 if above else 0]
            return f"<{tag}>{''.join(render(part) for part in (base, below, above) if part)}</{tag}>"
        case Built("fraction", (top, bottom), flat):
            small = ' displaystyle="false"' if isinstance(flat, Atom) else ""
            return f"<mfrac{small}>{render(top)}{render(bottom)}</mfrac>"
        case Built("root", (inner,)):
            return f"<msqrt>{render(inner)}</msqrt>"
        case Built("matrix", lines):
            table = "".join(f"<mtr>{''.join(f'<mtd>{render(c)}</mtd>' for c in cells(line))}</mtr>" for line in lines)
            return f'<mrow class="matrix"><mtable>{table}</mtable></mrow>'
        case Built("vector", (inner,)):
            return render(inner)
        case Built("stack", lines):
            return (
                f'<mtable class="stack">{"".join(f"<mtr><mtd>{render(line)}</mtd></mtr>" for line in lines)}</mtable>'
            )
        case Built("cases", parts):
            rows = (f"<mtr><mtd>{render(a)}</mtd><mtd>{render(b)}</mtd></mtr>" for a, b in zip(parts[::2], parts[1::2]))
            return f"<mrow><mo>{{</mo><mtable>{''.join(rows)}</mtable></mrow>"
    raise TypeError(box)


def _items(box: Box) -> Iterator[Box]:
    if isinstance(box, Row):
        for item in box.items:
            yield from _items(item)
    elif isinstance(box, Built) and box.kind not in ("matrix", "vector") and width(box) > WIDEST:
        yield from _items(box.flat)
    elif isinstance(box, Fence) and width(box) > WIDEST:
        yield from (Atom(box.left, "mark"), *_items(box.inner), Atom(box.right, "mark"))
    else:
        yield box


def _math(box: Box, display: bool = True) -> Markup:
    """Browsers break no line inside <math>, so there is a new one after each operator outside short brackets."""
    runs: list[list[Box]] = [[]]
    for item in _items(box):
        runs[-1].append(item)
        if isinstance(item, Atom) and item.kind == "binary":
            runs.append([])
    style = ' displaystyle="true"' if display else ""
    return Markup("<wbr>".join(f"<math{style}>{render(Row(tuple(run)))}</math>" for run in runs))


def _block(block: Any) -> dict[str, Any]:
    if isinstance(block, Line):
        notes = [_math(note, display=False) for note in block.notes]
        return {
            "left": _math(block.left),
            "parts": list(map(_math, block.parts)),
            "notes": notes,
            "in_loop": block.in_loop,
            "flows": block.flows,
        }
    return {"prose": [part if isinstance(part, str) else _math(part, display=False) for part in block.parts]}


def page(document: Document, drawing: Drawing, checks: Iterable[Any]) -> str:
    sections = [(section.heading, list(map(_block, section.blocks))) for section in document.sections]
    return fill("derivation.html.j2", title=document.title, sections=sections, drawing=drawing, checks=list(checks))
