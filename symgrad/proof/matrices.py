"""The interpreter's `Call`s, a matrix at a time. What is undefined is NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgrad.proof.arithmetic import Array, Floats

_ROUNDINGS = 8  # for each row, within which two values count as one


def called(numbers: Floats, function: str, shape: tuple[int, ...], *operands: Array) -> Array:
    result = numbers.array(np.zeros(shape))
    for place in np.ndindex(operands[0].shape[:-2]):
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
    try:
        match function:
            case "cholesky":
                return numbers.cholesky((matrix + matrix.T) / 2)
            case "solve":
                return numbers.inv(matrix) @ others[0]
            case "eigvalsh" | "eigenvectors":
                values, vectors = numbers.eigh((matrix + matrix.T) / 2)
                return _snapped(numbers, values, len(matrix)) if function == "eigvalsh" else vectors * _signs(vectors)
            case "svdvals":
                rising = np.concatenate([numbers.array([0]), numbers.svd(matrix)[1][::-1]])
                return _snapped(numbers, rising, max(matrix.shape))[:0:-1]
            case "svd_u" | "svd_vt":
                left, _, right = numbers.svd(matrix)
                return left * _signs(left) if function == "svd_u" else right * _signs(left)[:, None]
        return getattr(numbers, function)(matrix)
    except (ValueError, ZeroDivisionError, RuntimeError):  # NumPy's LinAlgError, and mpmath's failures to converge
        return undefined


def _snapped(numbers: Floats, rising: Array, rows: int) -> Array:
    """Each value that only rounding parts from the one before is made equal to it."""
    least, snapped = _ROUNDINGS * rows * numbers.epsilon * abs(rising).max(), rising.copy()
    for n in range(1, len(rising)):
        if rising[n] - rising[n - 1] <= least:
            snapped[n] = snapped[n - 1]
    return snapped


def _signs(vectors: Array) -> Array:
    """Of each column's entry of largest size. Of several that are nearly as large, the first counts."""
    entries = np.asarray(vectors, dtype=float)
    first = (abs(entries) >= abs(entries).max(0) * (1 - 1e-9)).argmax(0)
    return np.where(entries[first, np.arange(len(first))] < 0, -1, 1)
