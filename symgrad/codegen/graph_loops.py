"""A graph's operations as Python statements, with neighbouring loops fused and spent arrays reused."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import sympy as sp

from symgrad.algebra.equations import Call, Equation, Index, Scalar, Shape, Size, Term, entries, entry, parts
from symgrad.codegen.expressions import Literal, python
from symgrad.codegen.graph_plan import Operation, Product

# Passes can be cut into functions only between nests.
MOST_FUSED = 40


class Names:
    """A distinct Python name for each array, size and index, which may share a name in the equations."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._used = set(reserved)
        self._given: dict[tuple[str, str], str] = {}

    def __call__(self, name: str, kind: str = "array") -> str:
        if (kind, name) not in self._given:
            stem = "".join(c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
            stem = stem if stem.isidentifier() else f"v{stem}"
            self._given[kind, name] = next(new for n in count() if (new := stem + "_" * n) not in self._used)
            self._used.add(self._given[kind, name])
        return self._given[kind, name]

    def whole(self, number: sp.Expr) -> str:
        """An index, a size, or a number of places from the end."""
        symbols = {s: sp.Symbol(self(s.name, type(s).__name__)) for s in number.atoms(Index, Size)}
        return str(number.xreplace(symbols))

    def shape(self, shape: Shape) -> str:
        sizes = ", ".join(map(self.whole, shape))
        return sizes if len(shape) == 1 else f"({sizes})"


@dataclass
class Nest:
    """Equations of one term that run in the same loops."""

    loops: tuple[Index, ...]
    members: list[Equation] = field(default_factory=list)

    def join(self, equation: Equation) -> bool:
        """Add an equation, if it has these loops and reads from the others only the entry just made."""
        loops = _loops(equation)
        if len(self.members) == MOST_FUSED or [index.size for index in loops] != [index.size for index in self.loops]:
            return False
        same = dict(zip(loops, self.loops))
        (term,) = equation.terms
        term = Term(term.body.xreplace(same), tuple(same[index] for index in term.over))
        ready = {member.left for member in self.members if not member.terms[0].over}
        names = {member.name for member in self.members}
        if any(parts(node)[0] in names and node not in ready for node in entries(term.body)):
            return False
        self.members.append(replace(equation, indices=tuple(same[i] for i in equation.indices), terms=(term,)))
        return True


def _loops(equation: Equation) -> tuple[Index, ...]:
    """All of an equation's indices, in the order that walks through memory."""
    (term,) = equation.terms
    indices = equation.indices + term.over
    covering = [parts(node)[1] for node in entries(term.body) if term.over and node.atoms(Index) == set(indices)]
    return tuple(dict.fromkeys(i for i in covering[0] if i in indices)) if covering else indices


def _fused(operations: Sequence[Operation]) -> list[Nest | Call | Product]:
    blocks: list[Nest | Call | Product] = []
    for operation in operations:
        if not isinstance(operation, Equation):
            blocks.append(operation)
        elif not (blocks and isinstance(blocks[-1], Nest) and blocks[-1].join(operation)):
            blocks.append(nest := Nest(_loops(operation)))
            nest.join(operation)
    return blocks


@dataclass
class Writer:
    """`notes` go above each operation, errors call hidden arrays as they are `described`, and `single` is float32."""

    operations: Sequence[Operation]
    results: Collection[str]
    notes: Mapping[str, Sequence[str]]
    described: Mapping[str, str]
    names: Names
    literal: Literal
    single: bool

    def __post_init__(self) -> None:
        self._last_reader = {name: operation.name for operation in self.operations for name in operation.reads}
        self._spare = {operation.name for operation in self.operations} - set(self.results)
        self.operations = [self._handed_over(operation) for operation in self.operations]
        self._unstored: set[str] = set()
        self._factored: set[str] = set()
        self._invertible: set[str] = set()

    def _handed_over(self, operation: Operation) -> Operation:
        """A result that copies a working array becomes that array, which is then never overwritten."""
        if isinstance(operation, Equation) and operation.name in self.results and len(operation.reads) == 1:
            (source,) = operation.reads
            if source in self._spare and operation.terms == (Term(entry(source, *operation.indices)),):
                self._spare.remove(source)
                return Product(operation.name, operation.shape, ((source, False),))
        return operation

    def lines(self) -> Iterator[str]:
        for block in _fused(self.operations):
            yield ""
            if isinstance(block, Nest):
                yield from self._nest(block)
            else:
                yield from self._comments(block.name)
                yield from self._call(block) if isinstance(block, Call) else [self._product(block)]

    def _comments(self, name: str) -> list[str]:
        return [f"# {note}" for note in self.notes.get(name, ())]

    def _product(self, product: Product) -> str:
        operands = [self.names(name) + ".T" * transposed for name, transposed in product.operands]
        function = "chain" if len(operands) == 3 else "matmul"
        matrices = len(operands) > 1 and len(product.shape) == 2
        value = f"{function}({', '.join(operands)})" if matrices else " @ ".join(operands)
        if product.absorbing:
            value = f"mended({value}, {', '.join(operands)})"
        return f"{self.names(product.name)} = {value}"

    def _call(self, call: Call) -> Iterator[str]:
        function, out = call.function.removesuffix("_transposed"), self.names(call.name)
        matrix, *others = map(self.names, call.reads)

        def refusal(test: str, fault: str) -> list[str]:
            message = f"{function} has no answer: {self.described.get(call.reads[0], call.reads[0])} {fault}"
            return [f"if {test}:", f"    raise np.linalg.LinAlgError({message!r})"]

        if function in ("tril", "cholesky"):
            value = f"{function}({matrix})"
        else:
            factors = self.names(f"{call.reads[0]}_lu", "factors")
            if matrix not in self._factored:
                self._factored.add(matrix)
                yield f"{factors} = lu({matrix})"
            if function not in ("det", "signdet", "cofactor") and matrix not in self._invertible:
                self._invertible.add(matrix)
                yield from refusal(f"singular({factors})", "is singular")
            if function == "logdet":
                yield from refusal(f"negative({factors})", "has a negative determinant, so it is not positive definite")
            options = [f"{call.function != function}"] if function == "solve" else []
            value = f"{function}({', '.join([factors, *others, *options])})"
        yield f"{out} = {self._rounded(value, call.shape)}"
        if function == "cholesky":
            yield from refusal(f"{out}[0, 0] < 0", "is not positive definite")

    def _rounded(self, value: str, shape: Shape) -> str:
        """A float64 result in the module's type."""
        if not self.single:
            return value
        return f"{value}.astype(real)" if shape else f"real({value})"

    def _nest(self, nest: Nest) -> Iterator[str]:
        names = {member.name for member in nest.members}
        before, inside, after = [], [], []
        for member in nest.members:
            out, shape = self.names(member.name), self.names.shape(member.shape)
            (term,) = member.terms
            if term.over:
                total = self.names(f"{member.name}64", "total") if self.single else out
                start = "0.0" if member.reduce == "sum" else "-np.inf"
                empty = f"np.zeros({shape})" if member.reduce == "sum" else f"np.full({shape}, {start})"
                before.append(f"{total} = {empty if member.shape else start}")
                after += [f"{out} = {self._rounded(total, member.shape)}"] * self.single
                left, value = self._at(total, member.indices), self._python(term.body)
                statement = f"{left} += {value}" if member.reduce == "sum" else f"{left} = maximum({left}, {value})"
            else:
                if member.name in self._spare and self._last_reader.get(member.name) in names:
                    self._unstored.add(member.name)
                elif member.shape:
                    allocate = "empty" if len(member.shape) > 1 else "np.empty"
                    before.append(f"{out} = {self._spent(nest, member) or f'{allocate}({shape}, real)'}")
                value = self._python(term.body)
                constant = not member.shape and not entries(term.body)
                statement = f"{self._write(member.left)} = {f'real({value})' if constant else value}"
            inside += [*self._comments(member.name), statement]
        # A formula goes above all the work for it.
        opening = len(self._comments(nest.members[0].name))
        yield from inside[:opening] + before
        for depth, index in enumerate(nest.loops):
            yield f"{'    ' * depth}for {self.names.whole(index)} in range({self.names.whole(index.size)}):"
        yield from ("    " * len(nest.loops) + line for line in inside[opening:])
        yield from after

    def _spent(self, nest: Nest, member: Equation) -> str | None:
        """An array that `member` can overwrite, since each entry is last read just as its replacement is made."""
        read = [parts(node) for other in nest.members for node in entries(other.terms[0].body)]
        for name in member.reads:
            free = name in self._spare and name not in self._unstored and self._last_reader[name] == member.name
            if free and all(indices == member.indices for other, indices in read if other == name):
                return self.names(name)
        return None

    def _python(self, body: sp.Expr) -> str:
        return python(body, self._write, self.literal)

    def _write(self, node: sp.Expr) -> str:
        if isinstance(node, sp.Indexed | Scalar):
            name, indices = parts(node)
            return self._at(self.names(name), () if name in self._unstored else indices)
        return f"float({self.names.whole(node)})" if isinstance(node, Size) else self.names.whole(node)

    def _at(self, array: str, indices: Sequence[sp.Expr]) -> str:
        return f"{array}[{', '.join(map(self.names.whole, indices))}]" if indices else array
