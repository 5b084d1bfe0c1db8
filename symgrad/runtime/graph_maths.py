"""The functions that a graph's formulas are written in."""

import math
from typing import Any

import numpy as np

from symgrad.runtime.caching import jit

exp, expm1, log, log1p, sqrt, power, erf = np.exp, np.expm1, np.log, np.log1p, np.sqrt, np.power, math.erf
sin, cos, tan, sinh, cosh, tanh = np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh
maximum, minimum = np.maximum, np.minimum


@jit
def where(condition: bool, a: Any, b: Any) -> Any:
    return a if condition else b


@jit
def chain(A: np.ndarray, B: np.ndarray, C: np.ndarray) -> np.ndarray:
    """ABC, in the order that takes fewer multiplications."""
    (m, n), (p, q) = A.shape, C.shape
    return (A @ B) @ C if m * p * (n + q) <= n * q * (m + p) else A @ (B @ C)
