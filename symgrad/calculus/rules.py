"""What the reverse rule of a `Call` is written with. Each works on the last axes, and leaves the leading ones be."""

from collections.abc import Callable, Mapping

import sympy as sp

from symgrad.ir.equations import Call, Equation, Index, Shape, Step, Term, entry
from symgrad.ir.indices import fresh_indices

OF_VECTORS = ("gaps", "gap_sums", "reciprocals")


def operand_axes(function: str) -> int:
    """How many of its first operand's axes a function works on."""
    return 1 if function in OF_VECTORS else 2


class Named:
    """A stack of arrays, which is called with the indices of an entry of one of them."""

    def __init__(self, name: str, leading: tuple[Index, ...]) -> None:
        self.name, self.leading = name, leading

    def __call__(self, *indices: sp.Expr) -> sp.Expr:
        return entry(self.name, *self.leading, *indices)


class Rule:
    """For C = f(A, ...). `steps` gathers the extra steps that the rule needs."""

    def __init__(self, call: Call, C_bar: str, shapes: Mapping[str, Shape], fresh_name: Callable[[], str]) -> None:
        self.call, self.fresh_name = call, fresh_name
        shape, rank = shapes[call.reads[0]], operand_axes(call.function)
        self.rows, self.columns = shape[-rank], shape[-1]
        self.leading = fresh_indices(shape[:-rank], set("ijklmn"))
        self.A, self.C, self.C_bar = map(self.named, (call.reads[0], call.name, C_bar))
        self.steps: list[Step] = []

    def named(self, name: str) -> Named:
        return Named(name, self.leading)

    def array(self, indices: tuple[Index, ...], *terms: Term) -> Named:
        self.steps.append(Equation(self.fresh_name(), (*self.leading, *indices), terms))
        return self.named(self.steps[-1].name)

    def applied(self, function: str, shape: Shape, *reads: Named) -> Named:
        whole = (*(index.size for index in self.leading), *shape)
        self.steps.append(Call(self.fresh_name(), whole, function, tuple(read.name for read in reads)))
        return self.named(self.steps[-1].name)
