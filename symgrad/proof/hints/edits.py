"""Small changes to a formula as it was written, each with the kind of slip that it would mend."""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations, product
from typing import NamedTuple

from symgrad.language.reader.names import places_of, terms_of
from symgrad.proof.hints.trees import MOST_NODES, nodes_of, other_way, quoted, replaced, terms_in
from symgrad.proof.notation import children, names_in, subscripted, written

_STRICTER: dict[type, type[ast.cmpop]] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


class Edit(NamedTuple):
    """`advice` says what to change. Only the `tree` has the change made."""

    kind: str
    tree: ast.expr
    advice: str


def of_products(tree: ast.expr) -> Iterator[Edit]:
    """In a family's advice, {} stands for the part that it changes."""
    # Xᵀr is also r @ X, but whoever wrote Xr has lost a transpose.
    for family in (_transposed_for_a_product, _reordered, _transposed, _other_edits):
        for node in nodes_of(tree):
            for kind, new, advice in family(node):
                yield Edit(kind, replaced(tree, {node: new}), advice.replace("{}", quoted(tree, node)))


def of_terms(tree: ast.expr) -> Iterator[Edit]:
    for total, term in terms_in(tree):
        rest = total.left if term is total.right else total.right
        negated = term is total.left and isinstance(total.op, ast.Sub)
        without = replaced(tree, {total: ast.UnaryOp(ast.USub(), rest) if negated else rest})
        yield Edit("extra term", without, f"the term {quoted(tree, term)} does not belong")


def of_arrays(tree: ast.expr, arrays: Sequence[str]) -> Iterator[Edit]:
    """The formula, or one of its terms, may lack one of the `arrays` as a factor or a divisor."""
    terms = (term for _, term in terms_in(tree) if not isinstance(term, ast.Constant))
    for node, name in product([tree, *terms], arrays):
        part = "your formula" if node is tree else f"the term {quoted(tree, node)}"
        for op, role in [(ast.Mult(), "factor")] + [(ast.Div(), "divisor")] * (name not in names_in(node)):
            new = replaced(tree, {node: ast.BinOp(node, op, ast.Name(name))})
            yield Edit("missing factor", new, f"{part} lacks the {role} {name}")


def of_matrices(tree: ast.expr, matrices: Sequence[str]) -> Iterator[Edit]:
    """A product with one of the `matrices` may have been left out."""
    for node, name in product(sorted(nodes_of(tree), key=lambda node: -len(nodes_of(node))), matrices):
        for matrix in () if isinstance(node, ast.Constant) else (ast.Name(name), _turned(ast.Name(name))):
            for left, right in ((matrix, node), (node, matrix)):
                new = replaced(tree, {node: ast.BinOp(left, ast.MatMult(), right)})
                yield Edit("missing factor", new, f"your formula lacks a matrix product with {name} or its transpose")


def of_blocks(tree: ast.expr, vectors: Sequence[str]) -> Iterator[Edit]:
    """What a Hessian or a Jacobian often lacks: a transposed twin, a diag, or an outer product of these `vectors`."""

    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(name), list(arguments), [])

    def with_terms(place: ast.expr, vector: ast.expr) -> Iterator[Edit]:
        terms = {"an outer product": call("outer", vector, vector), "a diagonal matrix": call("diag", vector)}
        for sign, (what, term) in product((ast.Sub(), ast.Add()), terms.items()):
            new = replaced(tree, {place: ast.BinOp(place, sign, term)})
            yield Edit("missing term", new, f"a term is missing, which is {what}")

    def with_twin(node: ast.expr, half: ast.expr) -> Iterator[Edit]:
        for _, twin, _ in islice(_transposed(half), 1):
            new = replaced(tree, {node: ast.BinOp(half, ast.Add(), twin)})
            if half is node:
                yield Edit("missing term", new, f"a term is missing: {quoted(tree, node)} comes transposed as well")
            else:
                yield Edit("transpose", new, f"{quoted(tree, node)} is two terms, and one should be transposed")

    yield Edit("missing diag", call("diag", tree), "your formula gives only the diagonal of the matrix")
    for node in nodes_of(tree):
        match node:
            case ast.BinOp(ast.Constant(2), ast.Mult(), half) | (
                ast.Name() | ast.Attribute() | ast.Subscript() as half
            ):
                yield from with_twin(node, half)
            case ast.Call(ast.Name("diag" | "outer"), [vector, *_]):
                for place in dict.fromkeys([node, tree]):
                    yield from with_terms(place, vector)
    yield from with_twin(tree, tree)
    mean = ast.BinOp(ast.BinOp(tree, ast.Add(), _turned(tree)), ast.Div(), ast.Constant(2))
    yield Edit("transpose", mean, "take the mean of your formula and its transpose")
    for name in vectors:
        yield from with_terms(tree, ast.Name(name))


def of_indices(tree: ast.expr) -> Iterator[Edit]:
    """Changes to subscripts, ranges and conditions. A shifted subscript changes in its condition too."""
    nodes = list(islice(ast.walk(tree), 10 * MOST_NODES + 1))
    if len(nodes) > 10 * MOST_NODES:
        return
    reads = [places_of(node) for node in nodes if isinstance(node, ast.Subscript)]

    def alike(place: ast.expr) -> list[ast.AST]:
        """All that are spelt as it is, unless it is a bare index."""
        text = ast.unparse(place)
        return [n for n in nodes if isinstance(n, ast.BinOp) and ast.unparse(n) == text] or [place]

    for places in reads:
        pairs = [place for place in places if _joins_two_names(place)]
        for some in [pairs] * (len(pairs) > 1) + [[place] for place in pairs]:
            yield _putting("flip", tree, {n: other_way(place) for place in some for n in alike(place)})
    for by, places in product((-1, 1), reads):
        moving = [place for place in places if any(isinstance(term, ast.Name) for term in terms_of(place))]
        shifts: list[ast.expr] = [place for place in moving if isinstance(place, ast.BinOp)]
        for some in [shifts] * (len(shifts) > 1) + [[place] for place in moving]:
            yield _putting("off by one", tree, {n: _moved(place, by) for place in some for n in alike(place)})
    for node in nodes:
        match node:
            case ast.BinOp(ast.Name(), ast.Add() | ast.Sub(), ast.Constant()) if any(
                node in places for places in reads
            ):
                yield _putting("direction of a shift", tree, {node: other_way(node)})
            case ast.Call(ast.Name("range"), ends) if 0 < len(ends) < 3:
                start, stop = ends if len(ends) == 2 else (ast.Constant(0), *ends)
                for first, last in ((0, 1), (0, -1), (-1, 0), (1, 0), (-1, -1)):
                    new = [_moved(start, first), _moved(stop, last)]
                    new = new[1:] if ast.unparse(new[0]) == "0" else new
                    yield _putting("off by one", tree, {node: ast.Call(node.func, new, [])})
            case ast.Compare(left, ops, others):
                for n in (n for n, op in enumerate(ops) if type(op) in _STRICTER):
                    changed = [*ops[:n], _STRICTER[type(ops[n])](), *ops[n + 1 :]]
                    yield _putting("off by one", tree, {node: ast.Compare(left, changed, others)})


def _joins_two_names(place: ast.expr) -> bool:
    joins = isinstance(place, ast.BinOp) and isinstance(place.op, ast.Add | ast.Sub)
    return joins and isinstance(place.right, ast.Name) and bool(terms_of(place.left))  # type: ignore[attr-defined]


def _moved(place: ast.expr, by: int) -> ast.expr:
    match place:
        case ast.Constant(int(number)):
            return ast.Constant(number + by) if number + by >= 0 else ast.UnaryOp(ast.USub(), ast.Constant(1))
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, ast.Constant(int(number))):
            place, by = left, by + (number if isinstance(op, ast.Add) else -number)
    return ast.BinOp(place, ast.Add() if by > 0 else ast.Sub(), ast.Constant(abs(by))) if by else place


def _putting(kind: str, tree: ast.expr, changes: Mapping[ast.AST, ast.expr]) -> Edit:
    """With nodes replaced anywhere, even in subscripts."""
    reads = {id(place): node for node in ast.walk(tree) if isinstance(node, ast.Subscript) for place in places_of(node)}
    each = (
        f"{written(new)} for {written(old)}" + (f" in {quoted(tree, reads[id(old)])}" if id(old) in reads else "")
        for old, new in changes.items()
    )
    changed = copy.deepcopy(tree, {id(old): copy.deepcopy(new) for old, new in changes.items()})
    return Edit(kind, changed, f"put {' and '.join(dict.fromkeys(each))}")


def _chain(node: ast.expr) -> list[ast.expr]:
    """The factors of a matrix product, without their signs."""
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.UnaryOp():
            return [factor for child in children(node) for factor in _chain(child)]
        case ast.BinOp(ast.Constant() | ast.UnaryOp(operand=ast.Constant()), ast.Mult(), right):
            return _chain(right)
    return [node]


def _reordered(node: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    advice = "the factors of {} are in the wrong order"
    match node:
        case ast.Call(ast.Name("outer" | "kron" as name), [left, right]):
            advice += ", which gives its transpose" * (name == "outer")
            yield "order of a product", ast.Call(node.func, [right, left], []), advice
        case ast.BinOp(op=ast.MatMult()):
            factors = _chain(node)
            orders = permutations(factors) if len(factors) < 5 else [factors, factors[::-1]]
            for order in islice(orders, 1, None):
                yield "order of a product", replaced(node, dict(zip(factors, order))), advice


def _turned(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Attribute) else ast.Attribute(node, "T")


def _transposed_for_a_product(node: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        last = node.left
        while isinstance(last, ast.BinOp) and isinstance(last.op, ast.Mult):
            last = last.right
        if isinstance(last, ast.Name):
            yield "transpose", replaced(node, {last: _turned(last)}), f"{last.id} should be transposed in {{}}"


def _transposed(node: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    match node:
        case ast.Subscript(value, ast.Tuple([ast.Constant(None), ast.Slice(None, None, None) as whole])):
            yield "transpose", subscripted(value, [whole, ast.Constant(None)]), f"{written(value)} should be a column"
        case ast.Subscript(value) if len(places := places_of(node)) == 2:
            yield "transpose", subscripted(value, places[::-1]), "the indices of {} are the wrong way round"
        case ast.Constant():
            pass
        case _:
            yield "transpose", _turned(node), f"{{}} should {'not ' * isinstance(node, ast.Attribute)}be transposed"
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        factors = _chain(node)
        for some, which in ((factors, "each factor"), ([factors[0], factors[-1]], "the first and the last factor")):
            new = replaced(node, {factor: _turned(factor) for factor in some})
            yield "transpose", new, f"transpose {which} of {{}}"


def _other_edits(node: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    def product_of(new: ast.expr, kind: str) -> tuple[str, ast.expr, str]:
        return "kind of product", new, f"{{}} should be {kind}"

    match node:
        case ast.BinOp(left, ast.Mult(), right):
            yield product_of(ast.BinOp(left, ast.MatMult(), right), "a matrix product")
            yield product_of(ast.Call(ast.Name("outer"), [left, right], []), "an outer product")
            for kept, dropped in ((left, right), (right, left)):
                kind = "constant factor" if isinstance(dropped, ast.Constant) else "extra factor"
                yield kind, kept, f"the factor {written(dropped)} does not belong in {{}}"
            if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult):
                for kept, pair in ((left.left, (left.right, right)), (right, (left.left, left.right))):
                    yield "extra factor", kept, f"the factors {' and '.join(map(written, pair))} do not belong in {{}}"
        case ast.BinOp(left, ast.Div(), right):
            kind = "constant factor" if isinstance(right, ast.Constant) else "extra factor"
            yield kind, left, f"the divisor {written(right)} does not belong in {{}}"
        case ast.BinOp(left, ast.MatMult(), right):
            yield product_of(ast.BinOp(left, ast.Mult(), right), "a product entry by entry")
            column = right.value if isinstance(right, ast.Attribute) else right
            yield product_of(ast.Call(ast.Name("outer"), [left, column], []), "an outer product")
        case ast.Call(ast.Name(name), [_] as arguments):
            primed = name.endswith("'")
            advice = "{} has a prime too many" if primed else "{} stands where its derivative belongs"
            yield "prime", ast.Call(ast.Name(name[:-1] if primed else f"{name}'"), arguments, []), advice
