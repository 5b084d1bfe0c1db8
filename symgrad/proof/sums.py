"""A sum of a product of tables, without the table of every product."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symgrad.proof.arithmetic import Array, Floats

_UNPLANNED = 20_000  # products in a sum that is quicker done than planned


@lru_cache(maxsize=1 << 12)
def summing(
    shapes: tuple[tuple[int, ...], ...], lengths: tuple[int, ...], kept: tuple[int, ...], selects: tuple[bool, ...]
) -> Callable[[Sequence[Array], Floats], Array]:
    """For tables of these shapes, the sum along the axes not `kept`. A zero in a table that `selects` hides a NaN."""
    axes = [[axis for axis, size in enumerate(shape) if size != 1] for shape in shapes]
    used = {axis for each in axes for axis in each}
    repeats = math.prod(size for axis, size in enumerate(lengths) if axis not in used and axis not in kept)
    left = [axis for axis in kept if axis in used]
    shape = [size if axis in left else 1 for axis, size in enumerate(lengths)]
    plan: Any = ("greedy", 2**62) if math.prod(lengths[axis] for axis in used) > _UNPLANNED else False

    def contracted(tables: Iterable[Array]) -> Array:
        operands = [operand for table, along in zip(tables, axes) for operand in (table.squeeze(), along)]
        return np.asarray(np.einsum(*operands, left, optimize=plan))

    def summed(tables: Sequence[Array], numbers: Floats) -> Array:
        total, finite = contracted(tables), numbers.finite
        if any(selects) and not finite(total).all():
            # A sum is spoilt only by a product that has a factor which is not finite, and no zero that selects.
            alive = [np.asarray((table != 0) | (not select), bool) for table, select in zip(tables, selects)]
            live = contracted(np.asarray(each, float) for each in alive)
            sound = contracted(np.asarray(each & finite(table), float) for each, table in zip(alive, tables))
            total = np.where(live == sound, contracted(np.where(finite(table), table, 0) for table in tables), total)
        return np.asarray(total if repeats == 1 else total * repeats).reshape(shape)

    return summed
