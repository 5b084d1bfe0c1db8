"""Operations as loops: a product or a map, with the operations that can ride on it while it is in registers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symgrad.calculus.primitives import Relu, Where
from symgrad.calculus.primitives import Step as Heaviside
from symgrad.ir.equations import Call, Equation, Index, Step, parts
from symgrad.plan.memory import Memory, Pair
from symgrad.plan.placing import Placed
from symgrad.plan.turns import runs

_MOST_FUSED = 40


@dataclass
class Loop:
    """Statements over the same indices, in the order of memory. The first may be a sum of `products`.

    The last index runs across the lanes if the loop is `wide`. Otherwise each statement's own sum does.
    `cut` is the place of the index of which only some rows are taken.
    """

    statements: list[Equation]
    wide: bool
    cut: int | None
    products: list[Pair] = field(default_factory=list)
    zeros: str = ""  # which of the product's factors, "A" and "B", may be largely zero

    @property
    def reads(self) -> set[str]:
        """From memory."""
        made = [each.name for each in self.statements]
        return {name for place, each in enumerate(self.statements) for name in each.reads if name not in made[:place]}


@dataclass
class Turns:
    """The loops of a recurrence, which are all run for each value of the `turn`."""

    turn: Index
    loops: list[Loop | Call]

    @property
    def reads(self) -> set[str]:
        return {name for loop in self.loops for name in loop.reads}


def sparse_arrays(operations: Iterable[Step], given: Iterable[str]) -> set[str]:
    """Those that may be largely zero. The compiled code counts the zeros before it skips any."""
    found = set(given)

    def zeroes(factor: sp.Expr) -> bool:
        if isinstance(factor, Where) and factor.args[1] == 0:
            return any(map(zeroes, sp.Mul.make_args(factor.args[2])))
        return isinstance(factor, Relu | Heaviside) or (isinstance(factor, sp.Indexed) and parts(factor)[0] in found)

    for operation in operations:
        body = operation.elementwise if isinstance(operation, Equation) else None
        if body is not None and any(map(zeroes, sp.Mul.make_args(body))):
            found.add(operation.name)
    return found


def fused(
    operations: Sequence[Step], along: Mapping[str, Index], memory: Memory, sparse: Collection[str], alone: bool = False
) -> list[Loop | Turns | Call]:
    """`along` gives the index by which each operation is cut. If `alone`, each has a loop to itself."""
    found: list[Loop | Turns | Call] = []
    for turn, run in runs(operations):
        loops = _fused(run, along, memory, sparse, alone)
        found += [Turns(turn, loops)] if turn else loops
    return found


def _fused(
    operations: Sequence[Step], along: Mapping[str, Index], memory: Memory, sparse: Collection[str], alone: bool
) -> list[Loop | Call]:
    loops: list[Loop | Call] = []
    for operation in operations:
        if isinstance(operation, Call):
            loops.append(operation)
            continue
        order, index, products = memory.order(operation), along.get(operation.name), memory.products(operation)
        matrices = [] if memory.is_tiled(operation) else products
        wide = bool(matrices or (order and memory.across(operation) == order[-1]))
        zeros = "".join(side for _, *pair in matrices[:1] for side, f in zip("AB", pair) if parts(f)[0] in sparse)
        loop = Loop([operation], wide, order.index(index) if index in order else None, products, zeros)
        last = loops[-1] if loops and not (alone or products) else None
        if isinstance(last, Loop) and _joins(last, loop, memory):
            last.statements.append(operation)
        else:
            loops.append(loop)
    return loops


def _joins(loop: Loop, new: Loop, memory: Memory) -> bool:
    """Whether the loop has the same shape, and has in its registers all that the new statement needs from it."""
    (equation,) = new.statements
    order = memory.order(equation)
    alike = [index.size for index in order] == [index.size for index in memory.order(loop.statements[0])]
    if not alike or (loop.wide, loop.cut) != (new.wide, new.cut) or len(loop.statements) == _MOST_FUSED:
        return False
    made = {statement.name: statement for statement in loop.statements}
    for name, indices in equation.accesses:
        if name in made:
            same = dict(zip(memory.order(made[name]), order))
            own = tuple(same.get(index, index if index.size != 1 else 0) for index in made[name].indices)
            if indices != own or isinstance(made[name], Placed):
                return False
    return True
