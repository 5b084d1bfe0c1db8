"""NumPy's ways to lay entries out anew. All but a merge of axes, a padding and a joining only change subscripts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symgrad.calculus.primitives import Where
from symgrad.ir.equations import Index, Shape, Term, free_indices
from symgrad.ir.indices import delta
from symgrad.ir.ranges import never_negative
from symgrad.language.reader import sizes
from symgrad.language.reader.operations import Axis, chosen_axes
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.subscripts import viewed, zero_outside
from symgrad.language.reader.tensors import MOST_AXES, Mismatch, Tensor, axes_for, describe, gathered


def transpose(written: StepList, tensor: Tensor, axes: Axis = None) -> Tensor:
    if axes is None:
        return Tensor(tensor.axes[::-1], tensor.terms)
    order = axes if isinstance(axes, tuple) else (axes,)
    if len(chosen_axes(tensor, order)) != len(tensor.axes):
        raise Mismatch(f"transpose needs each axis of shape {describe(tensor.shape)} once, not {axes}")
    return Tensor(tuple(tensor.axes[number] for number in order), tensor.terms)


def flip(written: StepList, tensor: Tensor, axis: Axis = None) -> Tensor:
    flipped = chosen_axes(tensor, axis)
    return viewed(tensor, [i.size - 1 - i if i in flipped else i for i in tensor.axes], tensor.axes)


def reshape(written: StepList, tensor: Tensor, shape: Any) -> Tensor:
    wanted = _completed(written, tensor.shape, shape if isinstance(shape, tuple) else (shape,))
    axes = axes_for(wanted)
    old, new = ([axis for axis in each if axis.size != 1] for each in (tensor.axes, axes))
    groups = _groups(old, new)
    for before, after in groups:
        complaint = f"shape {describe(tensor.shape)} cannot be reshaped to {describe(wanted)}"
        written.demand_equal(_entries(before), _entries(after), complaint)
    at = dict.fromkeys(tensor.axes, sp.S.Zero)
    merges = [(before, after) for before, after in groups if len(before) > 1]
    if merges:
        source = written.entries(tensor).at([axis if axis in old else sp.S.Zero for axis in tensor.axes])[0].body
        long = [axes_for([_entries(after)])[0] if len(before) > 1 else before[0] for before, after in groups if before]
        groups = [group for group in groups if group[0]]
        deltas = (delta(axis, _position(before)) for axis, (before, _) in zip(long, groups) if len(before) > 1)
        over = tuple(axis for before, _ in merges for axis in before)
        tensor = written.step(Tensor(tuple(long), (Term(sp.Mul(source, *deltas), over),)))
        groups = [([axis], after) for axis, (_, after) in zip(long, groups)]
    at |= {before[0]: _position(after) for before, after in groups if before}
    return viewed(tensor, [at[axis] for axis in tensor.axes], axes)


def _completed(written: StepList, old: Shape, shape: tuple[Any, ...]) -> Shape:
    """The shape with its -1 worked out."""
    if len(shape) > MOST_AXES or not all(isinstance(size, sp.Expr) for size in shape) or shape.count(-1) > 1:
        raise ValueError(f"reshape takes a shape of at most {MOST_AXES} sizes, of which one may be -1")
    known = [sizes.length(size) for size in shape if size != -1]
    if len(known) == len(shape):
        return shape
    left, divisors = list(old), []
    for size in known:
        if size in left:
            left.remove(size)
        else:
            divisors.append(size)
    total, divisor = (written.simplest(sizes.product(each)) for each in (left, divisors))
    number, named = divisor.as_content_primitive()
    rest = sizes.quotient(total, named)
    if rest is None or (rest := sizes.quotient(rest, number)) == 0:
        raise Mismatch(f"shape {describe(old)} cannot be reshaped to {describe(shape)}: {divisor} must divide {total}")
    return tuple(written.simplest(rest) if size == -1 else size for size in shape)


def _entries(axes: Sequence[Index]) -> sp.Expr:
    return sizes.product(axis.size for axis in axes)


def _position(axes: Sequence[Index]) -> sp.Expr:
    """An entry's place in C order."""
    return sp.expand(sp.Add(*(axis * _entries(axes[n + 1 :]) for n, axis in enumerate(axes))))


def _groups(old: list[Index], new: list[Index]) -> list[tuple[list[Index], list[Index]]]:
    """The shortest runs of old and new axes that hold the same entries."""

    def alike(before: list[Index], after: list[Index]) -> bool:
        return sp.expand((_entries(before) - _entries(after)).replace(sp.floor, lambda u: u)) == 0

    for a in range(1, len(old)):
        for b in range(1, len(new)):
            if alike(old[:a], new[:b]) or alike(old[a:], new[b:]):
                return _groups(old[:a], new[:b]) + _groups(old[a:], new[b:])
    return [(old, new)]


def pad(written: StepList, tensor: Tensor, pad_width: Any) -> Tensor:
    widths = _widths(pad_width, tensor.shape)
    for width in (width for pair in widths for width in pair):
        if free_indices(width):
            raise ValueError("pad's widths cannot depend on an index")
        written.demand(width, "pad's widths cannot be negative")
    padded = [number for number, pair in enumerate(widths) if pair != (0, 0)]
    if not padded:
        return tensor
    axes = axes_for(size + before + after for size, (before, after) in zip(tensor.shape, widths))
    inner = zero_outside(written, tensor, padded).at([axis - before for axis, (before, _) in zip(axes, widths)])
    return written.step(Tensor(axes, inner))


def _widths(given: Any, shape: Shape) -> list[tuple[sp.Expr, sp.Expr]]:
    """NumPy broadcasts the widths to a pair for each axis."""
    rows = given if isinstance(given, tuple) else (given,)
    if all(isinstance(row, sp.Expr) for row in rows):
        rows = (rows,)
    pairs = all(
        isinstance(row, tuple) and len(row) in (1, 2) and all(isinstance(n, sp.Expr) for n in row) for row in rows
    )
    if not pairs or len(rows) not in (1, len(shape)):
        raise Mismatch(f"pad takes a width, a pair (before, after), or a pair for each axis of shape {describe(shape)}")
    return [(row[0], row[-1]) for row in (rows * len(shape))[: len(shape)]]


def _one_axis(function: str, tensor: Tensor, axis: Axis) -> int:
    if not isinstance(axis, int):
        raise ValueError(f"{function} takes one axis, as a whole number")
    return tensor.axes.index(chosen_axes(tensor, axis)[0])


def concatenate(written: StepList, arrays: Sequence[Tensor], axis: Axis = 0) -> Tensor:
    if axis is None:
        arrays, axis = [reshape(written, tensor, sp.S.NegativeOne) for tensor in arrays], 0
    number, first = _one_axis("concatenate", arrays[0], axis), arrays[0].shape
    for shape in (tensor.shape for tensor in arrays):
        if len(shape) != len(first) or any(a != b for n, (a, b) in enumerate(zip(shape, first)) if n != number):
            raise Mismatch(f"shapes {describe(first)} and {describe(shape)} cannot be joined along axis {axis}")
    if len(arrays) == 1:
        return arrays[0]
    total = sp.Add(*(tensor.shape[number] for tensor in arrays))
    axes = axes_for((*first[:number], total, *first[number + 1 :]))
    terms: list[Term] = []
    start = sp.S.Zero
    for tensor in arrays:
        at = [*axes[:number], axes[number] - start, *axes[number + 1 :]]
        terms += zero_outside(written, tensor, [number]).at(at)
        start += tensor.shape[number]
    return written.step(gathered(axes, terms))


def stack(written: StepList, arrays: Sequence[Tensor], axis: Axis = 0) -> Tensor:
    for tensor in arrays:
        if tensor.shape != arrays[0].shape:
            raise Mismatch(f"stack needs one shape, not {describe(arrays[0].shape)} and {describe(tensor.shape)}")
    new, *others = axes = axes_for([sp.Integer(len(arrays)), *arrays[0].shape])
    number = _one_axis("stack", Tensor.of(sp.S.Zero, axes), axis)
    layers = (delta(new, sp.Integer(n)) * written.plain(each).at(others)[0].body for n, each in enumerate(arrays))
    return written.step(Tensor.of(sp.Add(*layers), (*others[:number], new, *others[number:])))


def cumsum(written: StepList, tensor: Tensor, axis: Axis = None) -> Tensor:
    if axis is None:
        tensor, axis = reshape(written, tensor, sp.S.NegativeOne), 0
    along = tensor.axes[_one_axis("cumsum", tensor, axis)]
    if never_negative(1 - along.size):
        return tensor
    if written.scope.turn not in written.outer_of(tensor):
        return written.running_total(tensor, along)
    # A loop cannot hold another, so here each total is summed afresh.
    (earlier,) = axes_for([along.size])
    body = written.entries(tensor).at([earlier if index == along else index for index in tensor.axes])[0].body
    return written.step(Tensor(tensor.axes, (Term(Where(earlier <= along, body, 0), (earlier,)),)))
