"""NumPy's linear algebra, on the last two axes of tensors."""

from __future__ import annotations

import sympy as sp

from symgrad.calculus.rules import OF_VECTORS
from symgrad.ir.equations import Shape
from symgrad.language.reader import layout, operations, sizes
from symgrad.language.reader.steps import StepList
from symgrad.language.reader.tensors import Mismatch, Tensor, axes_for, broadcast, describe

# The results of those that give several, each of which is a function of its own.
PARTS = {"eigh": ("eigvalsh", "eigenvectors"), "svd": ("svd_u", "svdvals", "svd_vt")}
FUNCTIONS = ("inv", "det", "logdet", "cholesky", "tril", "cofactor", "expm", *PARTS["eigh"], *PARTS["svd"], *OF_VECTORS)


def _sides(function: str, matrix: Tensor, square: bool = True) -> Shape:
    if len(matrix.axes) < 2 or (square and matrix.shape[-2] != matrix.shape[-1]):
        raise Mismatch(f"{function} needs a {'square ' * square}matrix, not shape {describe(matrix.shape)}")
    return matrix.shape[-2:]


def applied(written: StepList, matrix: Tensor, function: str) -> Tensor:
    if function in OF_VECTORS:
        if not matrix.axes:
            raise Mismatch(f"{function} needs a vector, not a scalar")
        return written.call(function, [matrix], matrix.shape + matrix.shape[-1:] * (function != "reciprocals"))
    rows, columns = _sides(function, matrix, square=function not in ("tril", *PARTS["svd"]))
    count = sp.Min(rows, columns)
    shapes: dict[str, Shape] = {"det": (), "logdet": (), "eigvalsh": (count,), "svdvals": (count,)}
    shapes |= {"svd_u": (rows, count), "svd_vt": (count, columns)}
    return written.call(function, [matrix], matrix.shape[:-2] + shapes.get(function, (rows, columns)))


def solve(written: StepList, matrix: Tensor, right: Tensor) -> Tensor:
    """As in NumPy 2, the right side is a stack of matrices wherever it can be. Otherwise it may be one of vectors."""
    side, _ = _sides("solve", matrix)
    vectors = len(right.axes) == 1 or (len(right.axes) == len(matrix.axes) - 1 and right.shape[-2] != side)
    rank = 1 if vectors else 2
    if not right.axes or right.shape[-rank] != side:
        raise Mismatch(f"solve cannot match shapes {describe(matrix.shape)} and {describe(right.shape)}")
    spare = [i for i in written.outer_of(right) if i not in (*written.outer_of(matrix), written.scope.turn)]
    if len(right.axes) == 1 and spare:
        # Vectors that share a matrix are the columns of one right side, so that it is factored once.
        (column,) = axes_for([spare[-1].size])
        columns = Tensor((*right.axes, spare[-1]), right.terms).at([*right.axes, column])
        solved = solve(written, matrix, _stacked(Tensor((*right.axes, column), columns), matrix.shape[:-2], 2))
        return Tensor(solved.axes[:-1], solved.at([*solved.axes[:-1], spare[-1]]))
    leading = broadcast([matrix.shape[:-2], right.shape[:-rank]])
    matrix, right = _stacked(matrix, leading, 2), _stacked(right, leading, rank)
    return written.call("solve", [matrix, right], right.shape)


def _stacked(tensor: Tensor, leading: Shape, rank: int) -> Tensor:
    axes = axes_for(leading + tensor.shape[-rank:])
    return Tensor(axes, tensor.spread(axes))


def triu(written: StepList, matrix: Tensor) -> Tensor:
    def turned(tensor: Tensor) -> Tensor:
        return Tensor((*tensor.axes[:-2], *tensor.axes[:-3:-1]), tensor.terms)

    _sides("triu", matrix, square=False)
    return turned(applied(written, turned(matrix), "tril"))


def matrix_power(written: StepList, matrix: Tensor, n: int) -> Tensor:
    _sides("matrix_power", matrix)
    if n == 0:
        return Tensor.of(sp.KroneckerDelta(*matrix.axes[-2:]), matrix.axes)
    power = base = written.entries(applied(written, matrix, "inv") if n < 0 else matrix)
    for digit in f"{abs(n):b}"[1:]:
        power = written.entries(power)
        power = operations.matmul(written, power, power)
        if digit == "1":
            power = operations.matmul(written, written.entries(power), base)
    return power


def raised(written: StepList, matrix: Tensor, exponent: Tensor) -> Tensor:
    """A textbook's X^n."""
    if exponent.axes or not (exponent.is_plain and exponent.body.is_Integer and abs(exponent.body) < 2**31):
        raise ValueError("^ on a square matrix is the matrix power, and takes a whole number; ** is entry by entry")
    return matrix_power(written, matrix, int(exponent.body))


def kron(written: StepList, left: Tensor, right: Tensor) -> Tensor:
    rank = max(len(left.axes), len(right.axes))
    slow, fast = (axes_for((sp.S.One,) * (rank - len(each.axes)) + each.shape) for each in (left, right))
    a, b = (written.plain(each).spread(axes)[0].body for each, axes in ((left, slow), (right, fast)))
    pairs = list(zip(slow, fast))
    product = Tensor.of(a * b, [axis for pair in pairs for axis in pair])
    if not pairs:
        return product
    return layout.reshape(written, product, tuple(sizes.product([i.size, j.size]) for i, j in pairs))
