"""The reductions that are built from others: over a stated range, and var, std and norm."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symgrad.calculus.primitives import Abs, Where
from symgrad.ir.equations import Index, Term
from symgrad.language.reader import formulas, operations, sizes
from symgrad.language.reader.operations import Axis
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Mismatch, Tensor, describe

# What stands in for a term that fails its range's condition.
NEUTRAL = {"sum": 0, "mean": 0, "prod": 1, "max": -sp.oo, "min": sp.oo, "logsumexp": -sp.oo}


def over_indices(written: StepList, how: str, tensor: Tensor, indices: Sequence[Index], test: sp.Basic) -> Tensor:
    """Reduce over indices that have just left the scope, where they pass the test."""
    tensor, axis = Tensor((*indices, *tensor.axes), tensor.terms), tuple(range(len(indices)))
    if how == "mean" and test == sp.true:
        return operations.mean(written, tensor, axis)
    if how == "mean":
        each = (Tensor(tensor.axes[len(indices) :], tensor.terms), Tensor.of(sp.S.One))
        return written.mapped(lambda a, b: a / b, [over_indices(written, "sum", t, indices, test) for t in each])
    if test == sp.true:
        return operations.reduced(written, tensor, axis, how=how)  # type: ignore[arg-type]
    body = (written.plain(tensor) if how == "sum" else written.entries(tensor)).body
    chosen = Where(test, body, NEUTRAL[how])
    if how in ("sum", "logsumexp") or test == sp.false:
        return operations.reduced(written, Tensor.of(chosen, tensor.axes), axis, how=how)  # type: ignore[arg-type]
    return written.step(Tensor(tensor.axes[len(indices) :], (Term(chosen, tuple(indices)),)), how)  # type: ignore[arg-type]


def var(written: StepList, tensor: Tensor, axis: Axis = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
    count = sp.Mul(*(index.size for index in operations.chosen_axes(tensor, axis)))
    if ddof > 0:
        written.demand(
            sizes.product(sp.Mul.make_args(count)) - ddof - 1, f"ddof={ddof} needs more entries than {count}"
        )
    tensor = written.entries(tensor)
    squares = written.mapped(lambda x, mean: (x - mean) ** 2, [tensor, operations.mean(written, tensor, axis, True)])
    return operations.scale(operations.reduced(written, squares, axis, keepdims), 1 / (count - ddof))


def std(written: StepList, tensor: Tensor, axis: Axis = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
    return _root(written, var(written, tensor, axis, keepdims, ddof))


def norm(written: StepList, tensor: Tensor, ord: object = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Its slope at the zero vector is 0, as each zero entry absorbs the root's infinite slope."""
    rank = len(operations.chosen_axes(tensor, axis))
    if ord is not None and (ord, rank) not in ((1, 1), (2, 1), ("fro", 2)):
        allowed = "ord=1 or 2 for a vector, and 'fro' for a matrix"
        raise Mismatch(f"norm takes {allowed}, not ord={ord!r:.20} for shape {describe(tensor.shape)}")
    parts = written.mapped(Abs if ord == 1 else lambda x: x**2, [tensor])
    total = operations.reduced(written, parts, axis, keepdims)
    return total if ord == 1 else _root(written, total)


def _root(written: StepList, tensor: Tensor) -> Tensor:
    return written.mapped(lambda square: formulas.call("sqrt", square), [tensor])
