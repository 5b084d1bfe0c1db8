"""A graph's functions: their arguments, their results and their errors."""

import math
import reprlib
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, NoReturn

import numpy as np

from symgrad.runtime.graphs.declaration import FAULT_CODES, PLACES, Declaration
from symgrad.runtime.graphs.helpers import Helpers
from symgrad.runtime.graphs.loops import Loops
from symgrad.runtime.graphs.running import COUNTERS, HELPERS, NOT_FINITE, follow
from symgrad.runtime.graphs.schedule import Schedule
from symgrad.runtime.limits import limit_blas
from symgrad.runtime.properties import as_array, check_property
from symgrad.runtime.simd.exporting import exported
from symgrad.runtime.simd.processor import cores, installed_memory
from symgrad.runtime.simd.routines import compiled
from symgrad.runtime.simd.staging import FAULT_KINDS
from symgrad.runtime.sizes import check_look_up, with_derived

MOST_KEPT = 2**28  # bytes of working memory that stay between calls, which spares their first touch
FAULTS = (
    "",
    "{function} has no answer: {matrix} is singular",
    "{function} has no answer: {matrix} has a negative determinant, so it is not positive definite",
    "{function} has no answer: {matrix} is not positive definite",
    "{function} has no answer: LAPACK did not converge for {matrix}",
    "there is no derivative here: the {function} of {matrix} repeat{or_zero}, so their vectors are not unique; "
    "a cost of eigvalsh or svdvals alone has a gradient",
)


def converted(name: str, value: Any, dtype: np.dtype) -> np.ndarray:
    """An array in C order, with no copy if it is one."""
    array = as_array(name, value)
    if array.dtype is dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    with np.errstate(over="ignore"):
        return array.astype(dtype, "C")


class TooLarge(MemoryError, ValueError):
    pass


def refuse_call(reason: str, /, *arguments: Any, **given: Any) -> NoReturn:
    raise ValueError(reason)


def refusal(reason: str) -> Callable[..., NoReturn]:
    """Stands for a function that this graph cannot have."""
    return partial(refuse_call, reason)


def function_named(name: str) -> "Function":
    return globals()[name].__self__


class Function:
    def __init__(self, graph: Declaration) -> None:
        self.graph, self.dtype = graph, np.dtype(graph.real)
        self.spare: list[np.ndarray] = []
        self.helpers = Helpers()
        self.scalars = [place for place, own in enumerate(graph.results.values()) if not graph.shapes[own]]
        self.varied = [key[0] for key in graph.results if key]
        self.prepared = lru_cache(maxsize=32)(self._prepare)

    def __reduce__(self) -> tuple[Any, ...]:
        return function_named, (self.graph.name,)

    @cached_property
    def _code(self) -> tuple[Loops, dict[str, int], Any]:
        helpers = compiled(self.dtype, "helpers", HELPERS, 2, shared=True)
        return Loops(self.graph), helpers, exported(self.dtype, follow, 1, objects=4, shared=True)

    def _prepare(self, *shapes: tuple[int, ...]) -> tuple[Any, ...]:
        n = self._sizes(dict(zip(self.graph.arguments, shapes)))
        results = [tuple(n.get(size, size) for size in self.graph.shapes[name]) for name in self.graph.results.values()]  # type: ignore[arg-type]
        held = sum(map(math.prod, results)) * self.dtype.itemsize
        self._check_room(held, "its result")
        loops, helpers, run = self._code
        schedule = Schedule(loops, n, helpers)
        working = schedule.heap.size + schedule.threads * schedule.own_bytes + 128
        self._check_room(held + working, "its result and the arrays on the way")
        return run, n, schedule.numbers, results, schedule.threads, working, schedule.factoring > 0

    def _check_room(self, needed: int, what: str) -> None:
        if needed > (there := installed_memory()):
            instead = {
                "hessian": "; hvp gives its product with a direction",
                "jacobian": "; jvp gives its product with a direction",
            }
            raise TooLarge(
                f"{self.graph.name} needs {needed / 1e9:,.1f} GB for {what}, "
                f"and this machine has {there / 1e9:,.1f} GB{instead.get(self.graph.name, '')}"
            )

    def _sizes(self, given: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
        sizes: dict[Any, tuple[int, str]] = {}
        for name, lengths in given.items():
            shape = self.graph.shapes[self.graph.arguments[name]]
            wanted = f"have shape {shape}".replace("'", "") if shape else "be a scalar"
            fault = f"{name} must {wanted}, but has shape {lengths}"
            if len(lengths) != len(shape) or any(
                isinstance(size, int) and size != n for size, n in zip(shape, lengths)
            ):
                raise ValueError(fault)
            for size, length in zip(shape, lengths):
                known, source = sizes.setdefault(size, (length, f"{name}, of shape {lengths}"))
                if length != known:
                    raise ValueError(f"{fault}; {size} is {known} in {source}")
                if length < (least := self.graph.least.get(str(size), 1)):
                    raise ValueError(f"{fault}; {size} must be at least {least}")
        n = {size: length for size, (length, _) in sizes.items() if isinstance(size, str)}
        n = with_derived(n, self.graph.derived, self.graph.demands)
        for size, (length, source) in sizes.items():
            if n.get(size, size) != length:
                raise ValueError(f"{size} is {length} in {source}, but the other sizes make it {n[size]}")
        for size in filter(str.isidentifier, n):
            if n[size] < (least := self.graph.least.get(size, 1)):
                raise ValueError(f"the shapes make {size} {n[size]}, and it must be at least {least}")
        return n

    def _refuse(self, given: Mapping[str, Any]) -> None:
        """Name an argument that is missing or spare, if there is one."""
        names, parts = self.graph.arguments, self.graph.directions.values()
        if given.keys() != names.keys():
            missing = names.keys() - given
            fault = f"{min(missing)} is missing" if missing else f"{min(given.keys() - names)} was also given"
            raise ValueError(
                f"{self.graph.name} takes {', '.join(name for name in names if name not in parts)}, and {fault}"
            ) from None

    def value(self, /, **given: Any) -> Any:
        """The last equation's value. Each argument is given by its name."""
        return self._run(given)[0]

    def value_and_grad(self, /, **given: Any) -> tuple[Any, dict[str, Any]]:
        """The cost, and a dict of the gradients by name. Each argument is given by its name."""
        results = self._run(given)
        return results.pop(0), dict(zip(self.varied, results))

    def jacobian(self, /, **given: Any) -> dict[str, Any]:
        """A dict of arrays by name, each shaped as the last equation and then as that input."""
        return dict(zip(self.varied, self._run(given)))

    def hessian(self, /, **given: Any) -> dict[str, dict[str, Any]]:
        """A dict of dicts: `H["W"]["b"]` is shaped as W and then as b."""
        blocks: dict[str, dict[str, Any]] = {name: {} for name in self.varied}
        for (row, column), block in zip(self.graph.results, self._run(given)):
            blocks[row][column] = block
        return blocks

    def jvp(self, direction: Mapping[str, Any], /, **given: Any) -> tuple[Any, Any]:
        """The value, and its slope along a direction: a dict of arrays by name. One that is left out is 0."""
        value, slope = self._run(self._with_direction(direction, given))
        return value, slope

    def hvp(self, direction: Mapping[str, Any], /, **given: Any) -> dict[str, Any]:
        """The Hessian times a direction, as a dict by name. The Hessian is never formed."""
        return dict(zip(self.varied, self._run(self._with_direction(direction, given))))

    def _with_direction(self, direction: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        parts = self.graph.directions
        if not (isinstance(direction, Mapping) and direction and direction.keys() <= parts.keys()):
            raise ValueError(f"a direction is a dict of arrays for {', '.join(parts)}, not {reprlib.repr(direction)}")
        for name, own in parts.items():
            given[own] = direction[name] if name in direction else np.zeros(np.shape(given.get(name, 0)), self.dtype)
        return given

    def _run(self, given: dict[str, Any]) -> list[Any]:
        dtype, arrays, shapes = self.dtype, [], []
        try:
            for name in self.graph.arguments:
                array = given[name]
                # The flag says C order, aligned and writeable.
                if not (type(array) is np.ndarray and array.dtype is dtype and array.flags.carray):
                    array = converted(name, array, dtype)
                arrays.append(array)
                shapes.append(array.shape)
        except (LookupError, TypeError, ValueError, OverflowError):
            self._refuse(given)
            raise
        if len(given) != len(arrays):
            self._refuse(given)
        run, n, table, results, threads, needed, factors = self.prepared(*shapes)
        for look_up in self.graph.look_ups:
            if np.asarray(given[look_up[0]]).dtype == bool:
                raise ValueError(
                    f"{look_up[0]} is used as an index, so it cannot be a mask; multiply by a mask instead"
                )
            check_look_up(look_up[0], arrays[list(self.graph.arguments).index(look_up[0])], look_up, n, dtype)
        for name, declared in self.graph.properties.items():
            check_property(name, arrays[list(self.graph.arguments).index(name)], declared)
        for shape in results:
            arrays.append(np.empty(shape, dtype))
        try:
            memory = self.spare.pop()
        except IndexError:
            memory = table[:0]
        if len(memory) < needed:
            memory = np.empty(needed, np.uint8)
        held, counters = tuple(arrays), table
        if threads > 1:
            counters = np.zeros(COUNTERS, np.int64)
            self.helpers.offer(run, [(table, held, memory, counters, k) for k in range(1, min(threads, cores()))])
        if factors:
            with limit_blas(cores()):
                failure = run(table, held, memory, counters, 0)
        else:
            failure = run(table, held, memory, counters, 0)
        if len(memory) <= MOST_KEPT:
            self.spare.append(memory)
        found = arrays[len(shapes) :]
        if failure:
            self._explain(failure, arrays[: len(shapes)], found)
        for place in self.scalars:
            found[place] = found[place][()]
        return found

    def _explain(self, failure: int, arguments: list[np.ndarray], results: list[np.ndarray]) -> None:
        """Raise the error, unless it is that of a matrix in a branch not taken."""
        if failure == NOT_FINITE:
            name, array = next(each for each in zip(self.graph.arguments, arguments) if not np.isfinite(each[1]).all())
            place = np.argwhere(~np.isfinite(array))[0].tolist()
            what = "NaN" if np.isnan(array[tuple(place)]) else f"infinite in {self.dtype}"
            row = f" in row {place[0]}" if place else ""
            raise ValueError(f"{name} must be finite, but{row} {name}{place or ''} is {what}")
        if any(np.isnan(result).any() for result in results):
            number, fault = divmod(failure, FAULT_CODES)
            (sweep, loop), (place, kind) = divmod(number, PLACES), divmod(fault, FAULT_KINDS)
            function, matrix, _ = self.graph.matrices[self.graph.sweeps[sweep].loops[loop].__name__][place]
            or_zero = " or are zero" * (function != "eigenvalues")
            raise np.linalg.LinAlgError(FAULTS[kind].format(function=function, matrix=matrix, or_zero=or_zero))
