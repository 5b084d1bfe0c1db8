"""A plan's calls as lines of Python, a matrix at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symgrad.emit.loops import Block, Identifiers, LoopWriter, under
from symgrad.emit.sizes import Sizes
from symgrad.ir.equations import Call, Program, Shape, Step
from symgrad.plan.calls import FACTORISATIONS, Stacked
from symgrad.plan.fuse import Loop, Turns
from symgrad.plan.plans import Plan
from symgrad.plan.sweeps import Sweep
from symgrad.show.formats.text import line


@dataclass(frozen=True)
class Routine:
    """`room` gives the doubles that it works in, from the sizes of one result and then of one first operand."""

    name: str
    file: str
    room: Callable[..., sp.Expr] | None = None
    option: str = ""


def _solve_room(*sizes: sp.Expr) -> sp.Expr:
    return sp.Mul(*sizes[:-2])


def _svd_room(rows: sp.Expr, k: sp.Expr, m: sp.Expr, n: sp.Expr) -> sp.Expr:
    return m * n + 72 * (m + n) + (0 if rows == 1 else 5 * k * k)


_LINEAR, _SPECTRAL = "kernels.linear", "kernels.spectral"
ROUTINES = {
    **{name: Routine(name, _LINEAR) for name in ("lu", "det", "signdet", "logdet")},
    "logabsdet": Routine("logdet", _LINEAR, option="absolute=True"),
    "solve": Routine("solve", _LINEAR, _solve_room),
    "solve_transposed": Routine("solve", _LINEAR, _solve_room, "transposed=True"),
    "inv": Routine("inv", _LINEAR, lambda n, *_: 2 * n * n),
    "cofactor": Routine("cofactor", _LINEAR, lambda n, *_: 2 * n * (n + 1)),
    "cholesky": Routine("cholesky", _LINEAR, lambda n, *_: n * n),
    "eigh": Routine("eigh", _SPECTRAL, lambda _, n, *__: 2 * n * (n + 40)),
    "eigh_values": Routine("eigh", _SPECTRAL, lambda _, n, *__: n * (n + 80), "vectors=False"),
    "svd": Routine("svd", _SPECTRAL, _svd_room),
    "svd_values": Routine("svd", _SPECTRAL, _svd_room, "vectors=False"),
    **{name: Routine("spectrum", _SPECTRAL) for name in ("eigvalsh", "svdvals")},
    **{name: Routine(name, _SPECTRAL) for name in ("eigenvectors", "svd_u", "svd_vt", "reciprocals")},
    "gaps": Routine("inverse_gaps", _SPECTRAL),
    "gap_sums": Routine("inverse_gaps", _SPECTRAL, option="sums=True"),
    "expm": Routine("expm", "kernels.exponential", lambda n, *_: n * (7 * n + 5)),
}
_VALUES = {"eigvalsh": "eigenvalues", "svdvals": "singular values"}


def room_of(step: Step) -> str:
    return f"{step.name} room"


class CallWriter(LoopWriter):
    """`doubles` gathers the arrays that LAPACK works in, and `matrices` what each function's faults are about."""

    def __init__(self, plan: Plan, arrays: Identifiers, sizes: Sizes, program: Program) -> None:
        super().__init__(plan, arrays, sizes)
        self.program = program
        self.doubles: dict[str, Shape] = {}
        self.matrices: dict[str, list[tuple[str, str, tuple[int | str, ...]]]] = {}
        self._calls = {each.name: each for each in plan.operations if isinstance(each, Call)}

    def function(self, name: str, loop: Loop | Turns | Call, sweep: Sweep) -> Block:
        self._function = name
        return self.block(loop, sweep)

    def block(self, loop: Loop | Turns | Call, sweep: Sweep, shared: bool = False) -> Block:
        if isinstance(loop, Call):
            assert isinstance(loop, Stacked)
            return self._call(loop, sweep)
        return super().block(loop, sweep, shared)

    def _call(self, call: Stacked, sweep: Sweep) -> Block:
        routine, cut = ROUTINES[call.function], sweep.along.get(call.name)
        own = self._letters(index for index in call.indices if index not in self._fixed and index.size != 1)

        def part(name: str, at: tuple[sp.Expr, ...], transposed: bool = False) -> str:
            places = ", ".join((own | self._fixed).get(place, "0") for place in at)
            return f"v.{self.arrays[name]}" + f".part({places})" * bool(at) + ".T" * transposed

        arguments = [part(call.name, call.indices)]
        if call.function in FACTORISATIONS:
            self.doubles[call.name] = call.shape
        if routine.room:
            first = self.memory.shapes[call.reads[0]][-2:]
            along = () if cut is None else (cut,)  # so that each thread has its own
            size = routine.room(*call.shape[len(call.indices) :], *first)
            self.doubles[room_of(call)] = (*(index.size for index in along), size)
            arguments.append(part(room_of(call), along))
        arguments += [part(*place, view.transposed) for place, view in zip(call.places, call.views)]
        known = self.matrices.setdefault(self._function, [])
        arguments += [routine.option] * bool(routine.option) + [f"place={len(known)}"] * bool(known)
        known.append((*self._subject(call), self.sizes.shape(call.shape or (sp.S.One,))))
        lengths = ", ".join("rows" if index == cut else self.sizes.value(index.size) for index in own)
        head = f"for {', '.join(own.values())} in {'singly' if len(own) > 1 else 'loop'}({lengths}):" * bool(own)
        formulas = [f"# {formula}" for formula in self.formulas(call.name)]
        return under(head, [*formulas, f"{routine.name}({', '.join(arguments)})"])

    def _subject(self, call: Call) -> tuple[str, str]:
        """The function and the matrix that its fault names."""
        function, source = ROUTINES[call.function].name, self._calls.get(call.reads[0])
        if function in ("inverse_gaps", "reciprocals"):
            if source is None or source.function not in _VALUES:
                return "eigenvalues or singular values", "a matrix"
            function, source = _VALUES[source.function], self._calls[source.reads[0]]
        matrix = (source if source and source.function in FACTORISATIONS else call).reads[0]
        typed = matrix in self.program.shapes and matrix not in self.program.hidden
        formula = self.plan.formulas.get(matrix)  # none if it is a function that several steps share
        return function, matrix if typed else f"the matrix {line(formula)}" if formula else "its matrix"
