"""NumPy's array operations, on tensors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

import sympy as sp

from symgrad.ir.equations import Index, Reduce, Term, free_indices
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Mismatch, Tensor, axes_for, broadcast, describe, gathered, summed

Axis = int | tuple[int, ...] | None
MOST_OPERANDS = 12


def add(left: Tensor, right: Tensor) -> Tensor:
    axes = axes_for(broadcast([left.shape, right.shape]))
    return gathered(axes, left.spread(axes) + right.spread(axes))


def scale(tensor: Tensor, factor: sp.Expr) -> Tensor:
    return gathered(tensor.axes, (Term(factor * term.body, term.over) for term in tensor.terms))


def is_coefficient(factor: Tensor, tensor: Tensor) -> bool:
    """Whether a scalar can move inside a tensor's sums without being copied."""
    if factor.axes or not factor.is_plain or tensor.is_plain or free_indices(factor.body):
        return False
    return factor.body.is_number or len(tensor.terms) == 1


def contract(written: StepList, operands: Sequence[tuple[Tensor, Sequence[sp.Expr]]], axes: Sequence[Index]) -> Tensor:
    """The product of the operands' entries, summed over the indices that are not in `axes`."""
    tensors = [tensor if _is_product(tensor) else written.step(tensor) for tensor, _ in operands]
    while sum(map(_arrays, tensors)) > max(written.longest_product, len(tensors)):
        longest = max(range(len(tensors)), key=lambda n: _arrays(tensors[n]))
        tensors[longest] = written.step(tensors[longest])
    terms = [tensor.at(indices)[0] for tensor, (_, indices) in zip(tensors, operands)]
    over = dict.fromkeys(i for _, indices in operands for i in indices if isinstance(i, Index) and i not in axes)
    product = Term(sp.Mul(*(term.body for term in terms)), tuple(index for term in terms for index in term.over))
    return gathered(axes, summed([product], list(over)))


def _is_product(tensor: Tensor) -> bool:
    """Whether a tensor costs nothing to work out again inside a product. A diagonal one is always left there."""
    if len(tensor.terms) > 1:
        return False
    factors = sp.Mul.make_args(tensor.body)
    return any(isinstance(factor, sp.KroneckerDelta) for factor in factors) or all(
        isinstance(factor, sp.Indexed) or not factor.has(Index) for factor in factors
    )


def _arrays(tensor: Tensor) -> int:
    """How many arrays a product multiplies. A sum counts too, so that it can be kept out of a short product."""
    (term,) = tensor.terms
    return max(sum(factor.has(sp.Indexed) for factor in sp.Mul.make_args(term.body)), 2 if term.over else 1)


def matmul(written: StepList, left: Tensor, right: Tensor) -> Tensor:
    both = f"shapes {describe(left.shape)} and {describe(right.shape)}"
    if not left.axes or not right.axes:
        raise Mismatch(f"@ cannot multiply {both}: a name with no shape is a scalar, which needs *")
    inner = right.shape[-2:][0]
    if left.shape[-1] != inner:
        raise Mismatch(f"@ cannot multiply {both}: {left.shape[-1]} is not {inner}")
    stack = axes_for(broadcast([left.shape[:-2], right.shape[:-2]]))
    row, bound, column = axes_for(left.shape[-2:-1]), axes_for([inner]), axes_for(right.shape[1:][-1:])

    def leading(tensor: Tensor) -> list[sp.Expr]:
        return [axis if axis.size == size else sp.S.Zero for axis, size in zip(stack[::-1], tensor.shape[-3::-1])][::-1]

    operands = [(left, [*leading(left), *row, *bound]), (right, [*leading(right), *bound, *column])]
    return contract(written, operands, stack + row + column)


def chain(written: StepList, operands: Sequence[Tensor]) -> Tensor:
    """A @ B @ ... from the left, except that matrices which end in a vector are applied to it one by one."""
    ranks = [len(operand.axes) for operand in operands]
    fits = all(a.shape[-1:] == b.shape[:1] for a, b in pairwise(operands))
    start = next((n for n, rank in enumerate(ranks) if rank != 2), 0)
    if fits and start and ranks[start] == 1:
        product = operands[start]
        for matrix in reversed(operands[:start]):
            product = matmul(written, matrix, product)
    else:
        start, product = 0, operands[0]
    for operand in operands[start + 1 :]:
        product = matmul(written, product, operand)
    return product


def einsum(written: StepList, subscripts: str, operands: Sequence[Tensor]) -> Tensor:
    subscripts = subscripts.replace(" ", "")
    if not re.fullmatch(r"[A-Za-z,]*(->[A-Za-z]*)?", subscripts):
        raise ValueError("einsum's subscripts are letters, as in 'ij,jk->ik'")
    sources, arrow, target = subscripts.partition("->")
    words = sources.split(",")
    if len(words) != len(operands) or len(words) > MOST_OPERANDS:
        raise ValueError(f"einsum has subscripts for {len(words)} of {len(operands)} arrays (at most {MOST_OPERANDS})")
    if not arrow:
        target = "".join(sorted(letter for letter in set(sources) - {","} if sources.count(letter) == 1))
    if len(set(target)) < len(target) or not set(target) <= set(sources):
        raise ValueError("each letter after einsum's -> must occur there once, and also before it")
    sizes: dict[str, tuple[sp.Expr, Tensor]] = {}
    for word, operand in zip(words, operands):
        if len(word) != len(operand.axes) or len({*zip(word, operand.shape)}) > len({*word}):
            raise Mismatch(f"einsum's subscripts {word!r} do not fit shape {describe(operand.shape)}")
        for letter, size in zip(word, operand.shape):
            known, owner = sizes.setdefault(letter, (size, operand))
            if known == 1:
                sizes[letter] = size, operand
            elif size not in (known, 1):
                both = f"{describe(owner.shape)} and {describe(operand.shape)}"
                raise Mismatch(f"einsum's {letter} is both {known} and {size}, in shapes {both}")
    index = dict(zip(sizes, axes_for(size for size, _ in sizes.values())))
    placed = [
        (
            operand,
            [index[letter] if index[letter].size == size else sp.S.Zero for letter, size in zip(word, operand.shape)],
        )
        for word, operand in zip(words, operands)
    ]
    axes = [index[letter] for letter in target]
    if len(placed) > 1:
        return contract(written, placed, axes)
    over = [axis for axis in index.values() if axis not in axes]
    return gathered(axes, summed(operands[0].at(placed[0][1]), over))


def outer(written: StepList, left: Tensor, right: Tensor) -> Tensor:
    if len(left.axes) != 1 or len(right.axes) != 1:
        raise Mismatch(f"outer needs two vectors, not shapes {describe(left.shape)} and {describe(right.shape)}")
    return einsum(written, "i,j->ij", [left, right])


def diag(written: StepList, tensor: Tensor) -> Tensor:
    if len(tensor.axes) == 1:
        i, j = axes_for(tensor.shape * 2)
        return Tensor.of(sp.KroneckerDelta(i, j) * written.plain(tensor).at([i])[0].body, (i, j))
    return _diagonal("diag", tensor)


def _diagonal(function: str, tensor: Tensor) -> Tensor:
    if len(tensor.axes) != 2 or tensor.shape[0] != tensor.shape[1]:
        # NumPy's own take the first two axes of a stack, or refuse it.
        advice = f"; for a stack, write an index, as in {function}(S[k])" * (len(tensor.axes) > 2)
        raise Mismatch(f"{function} needs a square matrix, not shape {describe(tensor.shape)}{advice}")
    (i,) = axes_for(tensor.shape[:1])
    return gathered([i], summed(tensor.at([i, i])))


def trace(written: StepList, tensor: Tensor) -> Tensor:
    return reduced(written, _diagonal("trace", tensor))


def chosen_axes(tensor: Tensor, axis: Axis) -> list[Index]:
    if axis is None:
        return list(tensor.axes)
    numbers = axis if isinstance(axis, tuple) else (axis,)
    rank = len(tensor.axes)
    if not all(-rank <= number < rank for number in numbers):
        raise Mismatch(f"shape {describe(tensor.shape)} has no axis {axis}")
    if len({number % rank for number in numbers}) < len(numbers):
        raise ValueError(f"axis={axis} names an axis twice")
    return [tensor.axes[number] for number in sorted(number % rank for number in numbers)]


def reduced(
    written: StepList, tensor: Tensor, axis: Axis = None, keepdims: bool = False, how: Reduce = "sum"
) -> Tensor:
    over = chosen_axes(tensor, axis)
    rest = tuple(index for index in tensor.axes if index not in over)
    if how == "sum":
        result = gathered(rest, summed(tensor.terms, over))
    elif over:
        body = written.entries(tensor).at(tensor.axes)[0].body
        result = written.step(Tensor(rest, (Term(body, tuple(over)),)), how)
    else:
        result = tensor
    if keepdims:
        return Tensor(tuple(i if i in rest else axes_for([sp.S.One])[0] for i in tensor.axes), result.terms)
    return result


def mean(written: StepList, tensor: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    count = sp.Mul(*(index.size for index in chosen_axes(tensor, axis)))
    return scale(reduced(written, tensor, axis, keepdims), 1 / count)


def logsumexp(written: StepList, tensor: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    return reduced(written, tensor, axis, keepdims, "logsumexp")


def softmax(written: StepList, tensor: Tensor, axis: Axis = None) -> Tensor:
    over = chosen_axes(tensor, axis)
    if not over:
        return Tensor.of(sp.S.One, tensor.axes)
    logits = written.entries(tensor)
    total = logsumexp(written, logits, axis)
    return Tensor.of(sp.exp(logits.body - total.body), logits.axes)
