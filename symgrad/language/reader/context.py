"""One more expression in the context of any program."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symgrad.ir.equations import Equation, Index, Program, Shape, named_values
from symgrad.language.reader import syntax
from symgrad.language.reader.expressions import Reader
from symgrad.language.reader.names import shifted
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Tensor


def expression(
    context: Program,
    text: str,
    name: str = "_answer",
    *,
    tree: ast.expr | None = None,
    inputs: Mapping[str, Shape] | None = None,
    indices: Sequence[Index] = (),
    functions: Mapping[str, Callable[[sp.Expr], sp.Expr]] | None = None,
    lenient: bool = True,
    exact: bool = True,
    starts: Sequence[Equation] = (),
) -> Program:
    """`context`, with further steps that end in `name = text`.

    The text may use every name of the context that is not hidden, its sizes and settings, the further `inputs`
    (such as bars), and the further element-wise `functions` (such as g and g'). It may subscript with `indices`,
    which become the first axes of the result. Shapes that do not fit raise `tensors.Mismatch`, a ValueError.
    A rewritten `tree` is read in place of the text, which errors still mark. It is read as a line of a
    backward pass, so zeros absorb, and if `lenient` a shifted index that leaves its array reads 0.
    If `exact`, one of the `indices` that is never shifted may subscript only axes of its own size.
    An array that has one of the `starts` reads that just before its first row.
    As in a textbook, ^ on a square matrix is its power, and a @ b.T of two vectors is their outer product.
    """
    given = {**context.inputs, **{key: shape for key, shape in (inputs or {}).items() if key not in context.shapes}}
    visible = {key: shape for key, shape in {**context.shapes, **given}.items() if key not in context.hidden}
    written = StepList(
        visible,
        taken=[*context.hidden, name],
        outer=indices,
        literal=True,
        lenient=lenient,
        inputs=given,
        earlier=context.steps,
        properties=context.properties,
        judge=lambda doubt: True,
    )
    written.uneven = lenient and not exact
    written.starts = {start.name: start for start in starts if set(start.reads) <= visible.keys()}
    for demand in context.demands:
        if isinstance(demand, sp.Eq):
            written.demand_equal(*demand.args)
    symbols = named_values(replace(context, inputs=given))
    try:
        values = {str(symbol): symbol for symbol in (*symbols, *indices)}
        reader, tree = Reader(written, text, values, functions), tree or syntax.parse(text)
        reader.exact = frozenset(index for index in indices if exact and index.name not in shifted(tree))
        tensor = reader.array(tree)
    except RecursionError:
        raise ValueError("this formula is nested too deeply") from None
    written.define(name, Tensor((*indices, *tensor.axes), tensor.terms))
    steps = (replace(step, absorbing=True) if isinstance(step, Equation) else step for step in written.steps)
    demands = tuple(dict.fromkeys(context.demands + written.demands))
    hidden = context.hidden | written.hidden
    return Program(given, (*context.steps, *steps), context.wrt, hidden, demands=demands, starts=context.starts)
