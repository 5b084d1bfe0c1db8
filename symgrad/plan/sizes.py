"""What a module must demand of the sizes that it is given."""

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgrad.ir.equations import Program, Size
from symgrad.ir.ranges import demands, never_negative


def limits(program: Program) -> tuple[dict[Size, int], list[Boolean]]:
    """The least value of each size that must be above 1, as x[3] needs of its length, and the other demands."""
    least: dict[Size, int] = {}
    others = []
    for demand in demands(program):
        room = sp.expand(demand.gts - demand.lts) if isinstance(demand, sp.Ge | sp.Le) else None
        constant, size = room.as_coeff_Add() if room is not None else (0, None)
        if isinstance(size, Size):
            least[size] = max(least.get(size, 1), int(sp.ceiling(-constant)))
        elif room is None or not never_negative(room):
            others.append(demand)
    return least, others
