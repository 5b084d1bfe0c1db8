"""Two kinds of number for the interpreter: float64, and as many digits as are asked for.

Both give NaN outside a function's domain, and never raise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from scipy import linalg, special

from symgrad.calculus import gamma

Array = np.ndarray
_GAMMAS = ("gammaln", "polygamma")


class Floats:
    """NumPy's float64."""

    digits, precise = 16, False

    def __init__(self) -> None:
        self.epsilon: Any = np.finfo(np.float64).eps

    def array(self, values: Any) -> Array:
        return np.asarray(values, dtype=np.float64)

    def number(self, constant: sp.Expr) -> Any:
        return np.float64(float(constant)) if constant.is_extended_real else np.float64("nan")

    def apply(self, name: str, *arguments: Array) -> Array:
        return getattr(special if name in ("erf", *_GAMMAS) else np, "arctan" if name == "atan" else name)(*arguments)

    def finite(self, values: Array) -> Array:
        return np.isfinite(values)

    def det(self, matrix: Array) -> Any:
        return np.linalg.det(matrix)

    def logdet(self, matrix: Array) -> Any:
        sign, logarithm = np.linalg.slogdet(matrix)
        return logarithm if sign > 0 else np.nan

    def logabsdet(self, matrix: Array) -> Any:
        return self.logdet(np.concatenate([matrix[:1] * self.signdet(matrix), matrix[1:]]))

    def signdet(self, matrix: Array) -> Any:
        return self.array(1 if self.finite(np.asarray(self.logdet(matrix))) else -1)

    def inv(self, matrix: Array) -> Array:
        return np.linalg.inv(matrix)

    def cholesky(self, matrix: Array) -> Array:
        return np.linalg.cholesky(matrix)

    def cofactor(self, matrix: Array) -> Array:
        left, singular, right = np.linalg.svd(matrix)
        others = np.where(np.eye(len(matrix), dtype=bool), 1, singular).prod(1)
        return np.linalg.det(left @ right) * (left * others) @ right

    def eigh(self, matrix: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.eigh(matrix))

    def svd(self, matrix: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.svd(matrix, full_matrices=False))

    def expm(self, matrix: Array) -> Array:
        return linalg.expm(matrix)


class Digits(Floats):
    """mpmath's numbers in arrays of objects. Thousands of times slower, so for small programs only."""

    precise = True
    # Past this, exp and sin would work to millions of digits.
    LARGEST_ARGUMENT = 1e30

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.context = mpmath.MPContext()
        self.context.dps = digits
        self.epsilon = +self.context.eps

    def array(self, values: Any) -> Array:
        return self._each(self.context.convert, np.asarray(values, dtype=object))

    def number(self, constant: sp.Expr) -> Any:
        if constant in (sp.oo, -sp.oo):
            return self.context.convert(float(constant))
        return self.context.convert(constant.evalf(self.digits + 5)) if constant.is_real else self.context.nan

    def apply(self, name: str, *arguments: Array) -> Array:
        function = partial(getattr(gamma, name), self.context) if name in _GAMMAS else getattr(self.context, name)
        tame = name in ("log", "log1p", "atan")

        def real(*numbers: Any) -> Any:
            if name == "exp" and numbers[0] == self.context.ninf:
                return self.context.zero
            if not (self.context.isfinite(numbers[0]) and (tame or abs(numbers[-1]) < self.LARGEST_ARGUMENT)):
                return self.context.nan
            try:
                result = function(*numbers)
            except ZeroDivisionError:
                return self.context.nan
            return result if isinstance(result, self.context.mpf) else self.context.nan

        return self._each(real, *arguments)

    def finite(self, values: Array) -> Array:
        return self._each(self.context.isfinite, values).astype(bool)

    def det(self, matrix: Array) -> Any:
        try:
            return self.context.convert(self.context.det(self._matrix(matrix)))
        except TypeError:  # how mpmath fails when a column has no pivot
            return self.context.zero

    def logdet(self, matrix: Array) -> Any:
        return self.apply("log", self.det(matrix))

    def inv(self, matrix: Array) -> Array:
        if self.det(matrix) == 0:
            raise ValueError("singular")
        return self.array(self.context.inverse(self._matrix(matrix)).tolist())

    def cholesky(self, matrix: Array) -> Array:
        return self.array(self.context.cholesky(self._matrix(matrix), tol=0).tolist())

    def cofactor(self, matrix: Array) -> Array:
        if (det := self.det(matrix)) != 0:
            return self.inv(matrix).T * det
        minors = (np.delete(np.delete(matrix, i, 0), j, 1) for i, j in np.ndindex(matrix.shape))
        dets = self.array([self.det(minor) if minor.size else 1 for minor in minors])
        return dets.reshape(matrix.shape) * (-1) ** np.indices(matrix.shape).sum(0)

    def eigh(self, matrix: Array) -> tuple[Array, ...]:
        values, vectors = (self.array(part.tolist()) for part in self.context.eigsy(self._matrix(matrix)))
        return values[:, 0], vectors

    def svd(self, matrix: Array) -> tuple[Array, ...]:
        if len(matrix) < matrix.shape[1]:
            return tuple(part.T for part in reversed(self.svd(matrix.T)))
        left, values, right = (self.array(part.tolist()) for part in self.context.svd_r(self._matrix(matrix)))
        return left, values[:, 0], right

    def expm(self, matrix: Array) -> Array:
        if abs(matrix).max() > self.LARGEST_ARGUMENT:
            raise ValueError("too large")
        return self.array(self.context.expm(self._matrix(matrix)).tolist())

    def _matrix(self, values: Array) -> Any:
        return self.context.matrix(values.tolist())

    @staticmethod
    def _each(function: Callable[..., Any], *arguments: Array) -> Array:
        return np.asarray(np.frompyfunc(function, len(arguments), 1)(*arguments), dtype=object)
