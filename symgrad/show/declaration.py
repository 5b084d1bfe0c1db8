"""What a page takes from a declaration: its program, and its author's letters and order of words."""

import re
from collections.abc import Container
from dataclasses import replace

import sympy as sp

from symgrad.calculus.learner import Learner
from symgrad.calculus.primitives import Group
from symgrad.ir.equations import Program, entry
from symgrad.ir.properties import while_varying
from symgrad.language import translate
from symgrad.language.graph import Graph, Trainable
from symgrad.show.doubts import without_doubts
from symgrad.show.notation.folding import Definition, axes


def without_totals(program: Program) -> Program:
    """Differentiation would use Σ y = 1 unseen, but a page shows that step."""
    return replace(program, properties=while_varying(program.properties, program.inputs))


def declared(model: Graph | Trainable) -> tuple[Program, list[Definition], str]:
    """Its program, for one row if it is a network; how some inputs are to be written; and its text."""
    if isinstance(model, Graph):
        return without_doubts(translate.program(model)), [], model.equations
    learner = translate.learner(model)
    return without_doubts(learner.row), _scaled_masks(learner), model.wording.equations


def _scaled_masks(learner: Learner) -> list[Definition]:
    """SymPy has made m/(1 − 0.4) into 5m/3. Each of these is a mask times 1, written so as to undo that."""
    definitions = []
    for mask in learner.masks:
        if mask.rate.is_number:
            at = axes(learner.row.shapes[mask.name])
            kept = Group(sp.Add(1, -mask.rate, evaluate=False))
            definitions.append(Definition(mask.name, at, entry(mask.name, *at) * (1 - mask.rate) / kept))
    return definitions


def index_letters(equations: str, names: Container[str]) -> list[str]:
    """The letters that stand in subscripts or after `for`, and are none of the `names`."""
    subscripts = " ".join(re.findall(r"(?<=\w\[)[^]]*|(?<=\bfor )\w+", equations))
    return [word for word in dict.fromkeys(re.findall(r"\b[a-z]\b", subscripts)) if word not in names]


def words(equations: str) -> dict[str, tuple[str, ...]]:
    """The names and numbers on each line, under the first of them."""
    lines = (re.findall(r"[^\W\d]\w*|(?<![\[.\d])\d+", equation) for equation in equations.splitlines())
    return {line[0]: tuple(line[1:]) for line in lines if line}
