"""An array that a loop fills, as H[t + 1] = ... does, is several steps. A reader's H̄ counts the reads of them all."""

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Equation, Program, parts

HISTORY = "_turns"  # ends the name of a loop's array, where its author's name is taken


def filled(program: Program) -> dict[str, sp.Indexed]:
    """Each array that is put together after its loop, and the entry of the loop's own array that it copies.

    The result is not among them, since its bar is the one that is given.
    """
    found = {}
    for step in program.steps[:-1]:
        if isinstance(step, Equation) and step.indices and step.name + HISTORY in program.shapes:
            pieces = (piece for term in step.terms for piece in sp.Add.make_args(term.body))
            match [piece for piece in pieces if not isinstance(piece, Where)]:
                case [sp.Indexed() as own] if (
                    parts(own)[0] == step.name + HISTORY and own.indices[1:] == step.indices[1:]
                ):
                    if own.indices[0].diff(step.indices[0]) in (1, -1):
                        found[step.name] = own
    return found
