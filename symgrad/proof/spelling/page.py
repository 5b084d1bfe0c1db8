"""The names that a model's derivation prints."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from symgrad.ir.equations import Equation, Program, Step, Term, bar
from symgrad.ir.loops import in_turns
from symgrad.proof.spelling.sides import Parsed, parsed
from symgrad.proof.spelling.vocabulary import Vocabulary
from symgrad.show import naming
from symgrad.show.blocks import Blocks
from symgrad.show.notation.folding import Applied, Binder
from symgrad.show.notation.typeset import Typesetter
from symgrad.show.passes import Passes, printed

_NEEDS_LINES = re.compile(r"[∂′]|\\partial|\\prime")


@dataclass(frozen=True)
class Page:
    """In `program`, no step that has a line is hidden. `parts` gives each other line's step among `steps`."""

    program: Program
    vocabulary: Vocabulary
    parts: dict[str, str] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    folded: frozenset[str] = frozenset()  # named steps that are written out in other lines, as a running total is


def for_line(model: Any, program: Program, kind: str, wrt: Any, formula: str) -> tuple[Page, Parsed]:
    """The derivation itself is made only for a printed line with a name that no equation defines."""
    page = _as_declared(model, program)
    indices = tuple(re.findall(r"[^\W\d_]", re.sub(r"^[^\[_]*", "", wrt))) if isinstance(wrt, str) else ()
    typed = f"{wrt} {formula}"
    try:
        found = parsed(formula, page.vocabulary, indices)
        strange = any(len(word) > 1 for word in found.unknown) or (
            in_turns(program.steps) and _NEEDS_LINES.search(typed)
        )
        if not strange or (typed.isascii() and "\\" not in typed and "{" not in typed):
            return page, found
    except ValueError:
        if not isinstance(formula, str) or not re.search(r"[⁽₀-₉′]|\^\{\(|\\prime", typed):
            raise
    with suppress(ValueError):  # too large to print
        page = _as_printed(model, program, kind)
    return page, parsed(formula, page.vocabulary, indices)


def _as_declared(model: Any, program: Program) -> Page:
    """It needs no derivation, and lacks the lines that the printer names itself."""
    named = {name: shape for name, shape in program.shapes.items() if name not in program.hidden}
    looped = in_turns(program.steps)
    try:
        shapes = named | {bar(name): shape for name, shape in named.items()}
        letters, _ = naming.for_model(model, program, shapes, {*looped, *map(bar, looped)})
    except ValueError:  # the model cannot be printed, as two of its names would look alike
        letters = Typesetter()
    return Page(program, Vocabulary(model, program, letters))


def _as_printed(model: Any, program: Program, kind: str) -> Page:
    passes = printed(model) if kind == "gradient" else Blocks(model, kind)
    shapes = {name: passes.shapes[name] for name in (*passes.program.inputs, *passes.lines)}
    shared = [line.name for line in passes.shared] if isinstance(passes, Blocks) else []
    letters, aliases = naming.for_model(model, program, shapes, passes.shapes.loops, shared)
    same = {line.name for line in passes.forward if program.shapes.get(line.name) == shapes[line.name]}
    program = replace(program, hidden=program.hidden - same, starts=program.starts + _starts(program, passes))
    known = {each for name in program.shapes.keys() - program.hidden for each in (name, bar(name))}
    results = passes.results.values() if isinstance(passes, Blocks) else ()
    parts = {aliases.get(name, name): name for name in passes.lines if name not in known and name not in results}
    names = {**letters.names, **{alias: letters.names[name] for alias, name in parts.items()}}
    further = {alias: shapes[name] for alias, name in parts.items()}
    vocabulary = Vocabulary(model, program, Typesetter(names, letters.settings, letters.signs), further)
    return Page(program, vocabulary, parts, passes.steps, frozenset(passes.program.hidden - same))


def _starts(program: Program, passes: Passes) -> tuple[Equation, ...]:
    """Those that the page states and the equations do not, as where a loop fills the later rows of an array."""
    known = {start.name for start in program.starts}
    starts = ((name, start) for name, start in passes.shapes.starts.items() if name not in known)
    return tuple(Equation(name, at, (Term(value),)) for name, (at, value) in starts if not value.has(Applied, Binder))
