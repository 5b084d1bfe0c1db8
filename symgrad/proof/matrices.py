"""The interpreter's `Call`s, a matrix at a time. What is undefined is NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgrad.calculus.rules import OF_VECTORS, operand_axes
from symgrad.proof.arithmetic import Array, Floats

_ROUNDINGS = 64  # for each value, within which two values count as one


def called(numbers: Floats, function: str, shape: tuple[int, ...], *operands: Array) -> Array:
    result = numbers.array(np.zeros(shape))
    for place in np.ndindex(operands[0].shape[: -operand_axes(function)]):
        result[(*place, ...)] = _one(numbers, function, [operand[place] for operand in operands])
    return result


def _one(numbers: Floats, function: str, operands: Sequence[Array]) -> Any:
    matrix, *others = operands
    undefined = numbers.array(np.nan)
    if function == "tril":
        return np.where(np.tri(len(matrix), matrix.shape[1], dtype=bool), matrix, numbers.array(0))
    if function == "solve":
        undefined = np.where(np.asarray(others[0] != 0, bool).any(0), undefined, numbers.array(0))
    if not numbers.finite(matrix).all():
        return undefined
    if function in OF_VECTORS:
        return _reciprocals(numbers, function, matrix)
    try:
        match function:
            case "cholesky":
                return numbers.cholesky((matrix + matrix.T) / 2)
            case "solve":
                return numbers.inv(matrix) @ others[0]
            case "eigvalsh" | "eigenvectors":
                values, vectors = numbers.eigh((matrix + matrix.T) / 2)
                return values if function == "eigvalsh" else vectors * _signs(vectors)
            case "svdvals":
                return numbers.svd(matrix)[1]
            case "svd_u" | "svd_vt":
                left, _, right = numbers.svd(matrix)
                return left * _signs(left) if function == "svd_u" else right * _signs(left)[:, None]
        return getattr(numbers, function)(matrix)
    except (ValueError, ZeroDivisionError, RuntimeError):  # NumPy's LinAlgError, and mpmath's failures to converge
        return undefined


def _reciprocals(numbers: Floats, function: str, values: Array) -> Array:
    diagonal: Array
    if function == "reciprocals":
        below, diagonal = values, np.zeros(len(values), bool)
    else:
        below, diagonal = values + values[:, None] * (-1 if function == "gaps" else 1), np.eye(len(values), dtype=bool)
    lost = np.asarray(abs(below) <= _ROUNDINGS * len(values) * numbers.epsilon * abs(values).max(), bool)
    return np.where(diagonal, numbers.array(0), 1 / np.where(lost, numbers.array(np.nan), below))


def _signs(vectors: Array) -> Array:
    """Of each column's entry of largest size. Of several that are nearly as large, the first counts."""
    entries = np.asarray(vectors, dtype=float)
    first = (abs(entries) >= abs(entries).max(0) * (1 - 1e-9)).argmax(0)
    return np.where(entries[first, np.arange(len(first))] < 0, -1, 1)
