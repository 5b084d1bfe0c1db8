"""A formula as a tree of operations on whole arrays, kept tidy as it is built. Vectors are columns.

The operations:
- leaves: `number`, `constant`, `symbol`, `setting` (a named size or rate),
  `ones`, `zeros`, `identity`, `unit` (a column of the identity);
- entry by entry, on arrays of one shape and scalars: `add`, `times`, `power`, `call`, `cases`, `infix`,
  `between` (low ≤ place < high) and `holds` (1 or 0, by a condition);
- layout: `part` (an array, and a place or a `slice` for each of its first axes), `flip`, `cumsum`, `reshape`, `pad`
  `join`, and `table` (its cells, row by row, and as its label how many make a row);
- linear algebra: `product`, `transpose`, `inverse`, `diag`, `diagonal`, `trace`, `norm`, `pick`, `reduce`, `softmax`,
  `function`, `kron` (of matrices, columns and rows), and `einsum` for what none of these can say;
- index form: `entry`, `over` (a sum or another reduction: its body, an `index` or a `bounded` one for each named
  index, and conditions, which may be `unsaid`), `partial`, and `array` (the
  whole array that has these entries).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from symgrad.ir.equations import Shape, bar

ENTRYWISE = ("add", "times", "power", "call", "cases", "infix", "holds")


@dataclass(frozen=True)
class Node:
    op: str
    args: tuple[Node, ...] = ()
    label: Any = None
    shape: Shape = ()
    symmetric: bool = False

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.op, self.args, self.label, self.shape))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_row(self) -> bool:
        """A transposed vector, which only ever stands inside a product."""
        return self.op == "transpose" and self.rank == 1

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def number(value: Any) -> Node:
    return Node("number", label=sp.S(value))


def symbol(name: str, shape: Shape = ()) -> Node:
    return Node("symbol", label=name, shape=shape)


def ones(size: sp.Expr) -> Node:
    return Node("ones", shape=(size,))


def unsaid(condition: Node, value: Node, otherwise: Node) -> Node:
    """A choice of which a reader is shown only the `value`."""
    return entrywise("cases", [otherwise, Node("infix", (condition,), "not"), value], "guard")


def is_bar(node: Node) -> bool:
    while node.op in ("transpose", "entry", "part"):
        node = node.args[0]
    return node.op == "symbol" and node.label.endswith(bar(""))


def is_reciprocal(node: Node) -> bool:
    return node.op == "power" and node.args[1].op == "number" and bool(node.args[1].label < 0)


def reciprocal(node: Node) -> Node:
    return power(node.args[0], number(-node.args[1].label))


def entrywise(op: str, args: Iterable[Node], label: Any = None) -> Node:
    args = tuple(args)
    return Node(op, args, label, max((arg.shape for arg in args), key=len, default=()))


def factors(node: Node) -> tuple[sp.Expr, list[Node]]:
    """The number in front, and the other entrywise factors."""
    rest = list(node.args) if node.op == "times" else [node]
    return (rest[0].label, rest[1:]) if rest[0].op == "number" else (sp.S.One, rest)


def times(*nodes: Node) -> Node:
    """The entrywise product: a number, then scalars, then arrays, each in the order given."""
    coefficient, rest = sp.S.One, []
    for node in nodes:
        own, others = factors(node)
        coefficient *= own
        rest += others
    for place, root in enumerate(rest):
        # SymPy writes 1/√2 as √2/2.
        of_number = root.op == "power" and root.args[0].op == "number" and root.args[1] == number(sp.S.Half)
        if of_number and coefficient.is_Rational and coefficient.q % root.args[0].label == 0:
            coefficient *= root.args[0].label
            rest[place] = power(root.args[0], number(-sp.S.Half))
    rest = sorted(_under_one_root(rest), key=lambda node: node.rank > 0)
    if coefficient != 1 or not rest:
        rest.insert(0, number(coefficient))
    return rest[0] if len(rest) == 1 else entrywise("times", rest)


def _under_one_root(nodes: list[Node]) -> list[Node]:
    """SymPy writes √(2πv) as √2·√π·√v."""
    if sum(node.op == "power" for node in nodes) < 2:
        return nodes
    for exponent in (number(sp.S.Half), number(-sp.S.Half)):
        roots = [node for node in nodes if node.op == "power" and node.args[1] == exponent and not node.rank]
        fixed = [
            root for root in roots if all(part.op in ("number", "constant", "times") for part in root.args[0].walk())
        ]
        if len(roots := fixed + [root for root in roots if root not in fixed][:1]) > 1:
            whole = power(times(*(root.args[0] for root in roots)), exponent)
            nodes = [node for node in nodes if node not in roots] + [whole]
    return nodes


def add(*nodes: Node) -> Node:
    """The sum, with like terms joined, a number or sign that they all share taken out, and a positive term first."""
    weights: dict[Node, sp.Expr] = {}
    for term in (term for node in nodes for term in (node.args if node.op == "add" else [node])):
        coefficient, rest = factors(term)
        # Two numbers stay apart, as in 1 − 0.4.
        core = times(*rest) if rest else number(abs(coefficient))
        weights[core] = weights.get(core, sp.S.Zero) + (coefficient if rest else sp.sign(coefficient))
    terms = [times(number(weight), core) for core, weight in weights.items()]
    if len(terms) == 1:
        return terms[0]
    coefficients = [factors(term)[0] for term in terms]
    shared = (len(set(map(abs, coefficients))) == 1 and abs(coefficients[0])) or sp.S.One
    shared *= -1 if all(coefficient < 0 for coefficient in coefficients) else 1
    terms = [times(number(1 / shared), term) for term in terms]
    if len(terms) == 2 and terms[0].op == "transpose" and terms[0].args[0] == terms[1]:
        terms.reverse()
    first = next(place for place, term in enumerate(terms) if factors(term)[0] >= 0)
    terms.insert(0, terms.pop(first))
    return times(number(shared), entrywise("add", terms))


def power(base: Node, exponent: Node) -> Node:
    """√(‖x‖²) is ‖x‖."""
    if base.op == "power" and base.args[0].op == "norm" and exponent.op == base.args[1].op == "number":
        base, exponent = base.args[0], number(base.args[1].label * exponent.label)
    return base if exponent == number(1) else entrywise("power", [base, exponent])


def scaled(node: Node) -> tuple[list[Node], Node]:
    """An array as its scalar factors and the rest."""
    if node.op != "times":
        return [], node
    return [arg for arg in node.args if not arg.rank], times(*(arg for arg in node.args if arg.rank))


def product(*nodes: Node) -> Node:
    """The matrix product. It may start with a row only if it ends with a column."""
    scalars: list[Node] = []
    chain: list[Node] = []
    for node in nodes:
        own, array = scaled(node)
        scalars += own
        for link in array.args if array.op == "product" else [array]:
            undoes = (
                chain
                and link.rank == chain[-1].rank == 2
                and link.shape == chain[-1].shape
                and inverse(link) == chain[-1]
            )
            if undoes:
                chain[-1] = Node("identity", shape=link.shape)
            else:
                chain.append(link)
    chain = [link for link in chain if link.op != "identity"] or chain[:1]
    if len(chain) == 1:
        return times(*scalars, chain[0])
    rows = () if chain[0].is_row else chain[0].shape[:1]
    columns = chain[-1].shape[-1:] if chain[-1].rank == 2 or chain[-1].is_row else ()
    return times(*scalars, Node("product", tuple(chain), shape=rows + columns))


def _terms(total: Node) -> list[Node]:
    return [scaled(term)[1] for term in total.args]


@lru_cache(maxsize=1 << 12)
def transposes(node: Node) -> int:
    """How hard a formula's transposes make it to read. They are easiest on the factors of a product."""
    total = sum(map(transposes, node.args))
    if node.op == "transpose" and node.rank == 2:
        linear = all(
            term.op in ("symbol", "product", "inverse", "transpose", "identity") for term in _terms(node.args[0])
        )
        # (A + BC)ᵀ is hard, but (P − Y)ᵀ and (X − 𝟏μᵀ)ᵀ are not.
        easy = all(
            term.op == "symbol" or all(arg.rank == 1 for arg in term.args or [term]) for term in _terms(node.args[0])
        )
        return total + (8 if node.args[0].op == "add" and linear and not easy else 1)
    if node.op in ENTRYWISE:
        arrays = [arg for arg in node.args if arg.rank]
        crowded = 1 if node.op == "add" else 0 if node.op == "times" and len(arrays) == 1 else 5
        return total + crowded * sum(scaled(arg)[1].op == "transpose" for arg in arrays)
    return total


@lru_cache(maxsize=1 << 12)
def transpose(node: Node) -> Node:
    """The transpose, written with as few ᵀ as may be."""
    if node.op == "transpose":
        return node.args[0]
    of_matrix = node.op == "inverse" or (node.op, node.label) == ("function", "expm")
    symmetric = node.symmetric or (of_matrix and transpose(node.args[0]) == node.args[0])
    if not node.rank or node.op in ("identity", "diag") or symmetric:
        return node
    scalars, array = scaled(node)
    if scalars:
        return times(*scalars, transpose(array))
    shape = node.shape[::-1]
    if node.op == "product":
        return Node("product", tuple(map(transpose, reversed(node.args))), shape=shape)
    if node.op == "over" and node.rank == 2:
        return replace(node, args=(transpose(node.args[0]), *node.args[1:]), shape=shape)
    outside = Node("transpose", (node,), shape=shape)
    if node.rank == 2 and node.op in ENTRYWISE:
        inside = replace(node, args=tuple(map(transpose, node.args)), shape=shape)
        if node.op == "add":
            inside = add(*inside.args)
        return min(outside, inside, key=transposes)
    return outside


def inverse(node: Node) -> Node:
    if node.op == "transpose":
        return transpose(inverse(node.args[0]))
    return node.args[0] if node.op == "inverse" else Node("inverse", (node,), shape=node.shape)


def diag(vector: Node) -> Node:
    scalars, array = scaled(vector)
    shape = vector.shape * 2
    return times(*scalars, Node("identity", shape=shape) if array.op == "ones" else Node("diag", (array,), shape=shape))


def trace(matrix: Node) -> Node:
    scalars, array = scaled(matrix)
    return times(*scalars, Node("trace", (min(array, transpose(array), key=transposes),)))


def dot(left: Node, right: Node) -> Node:
    return min(product(transpose(left), right), product(transpose(right), left), key=transposes)
