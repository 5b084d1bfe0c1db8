"""The functions that a graph's formulas are written in."""

import math
import sys
from typing import Any

import numba
import numpy as np

from symgrad.runtime.caching import jit

exp, expm1, log, log1p, sqrt, power, erf = np.exp, np.expm1, np.log, np.log1p, np.sqrt, np.power, math.erf
sin, cos, tan, sinh, cosh, tanh = np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh
maximum, minimum = np.maximum, np.minimum

MADV_HUGEPAGE = 14
madvise: Any = (
    numba.types.ExternalFunction("madvise", numba.int32(numba.intp, numba.intp, numba.int32))
    if sys.platform == "linux" and not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
    else jit(lambda start, length, advice: 0)
)


@jit
def where(condition: bool, a: Any, b: Any) -> Any:
    return a if condition else b


@jit
def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """A large array asks for huge pages, as NumPy's own do. Else its first use can take longer than the arithmetic."""
    array = np.empty(shape, dtype)
    if array.nbytes >= 2**22:
        start = np.intp(array.ctypes.data)
        madvise(start - start % 4096, array.nbytes, MADV_HUGEPAGE)
    return array


@jit
def matmul(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.dot(A, B, empty((A.shape[0], B.shape[1]), A.dtype))


@jit
def mended(C: np.ndarray, A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """C = AB, with each NaN worked out again so that a product with an exact zero is zero."""
    for place, value in np.ndenumerate(C):
        if value != value:
            row, column = A[place[0]], B[(slice(None), *place[1:])]
            C[place] = np.where((row == 0) | (column == 0), 0.0, row * column).sum()
    return C


@jit
def chain(A: np.ndarray, B: np.ndarray, C: np.ndarray) -> np.ndarray:
    """ABC, in the order that takes fewer multiplications."""
    (m, n), (p, q) = A.shape, C.shape
    return matmul(matmul(A, B), C) if m * p * (n + q) <= n * q * (m + p) else matmul(A, matmul(B, C))
