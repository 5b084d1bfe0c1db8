"""Small changes to a formula as it was written, each with the kind of slip that it would mend."""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, permutations, product

from symgrad.language.reader.names import places_of, terms_of
from symgrad.proof.notation import children, rebuilt, subscripted

MOST_NODES = 150  # of a formula in which edits are tried

_STRICTER: dict[type, type[ast.cmpop]] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


def of_products(tree: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
    """The kind, the new formula, and any remark on it."""
    nodes = list(islice(_nodes(tree), MOST_NODES + 1))
    for family in (_reordered, _transposed, _other_edits) if len(nodes) <= MOST_NODES else ():
        for node in nodes:
            for kind, new in family(node):
                turned = kind.startswith("order") and ast.unparse(new).startswith("outer(")
                yield kind, _replaced(tree, {node: new}), ", which is its transpose" * turned


def of_blocks(tree: ast.expr, vectors: Sequence[str]) -> Iterator[tuple[str, ast.expr, str]]:
    """What a Hessian or a Jacobian often lacks: a transposed twin, a diag, or an outer product of these `vectors`."""
    nodes = list(islice(_nodes(tree), MOST_NODES + 1))
    if len(nodes) > MOST_NODES:
        return

    def call(name: str, *arguments: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(name), list(arguments), [])

    def terms(vector: ast.expr) -> Iterator[tuple[ast.operator, ast.expr]]:
        return product((ast.Sub(), ast.Add()), (call("outer", vector, vector), call("diag", vector)))

    yield "missing diag", call("diag", tree), ""
    for node in nodes:
        match node:
            case ast.BinOp(ast.Constant(2), ast.Mult(), half) | (
                ast.Name() | ast.Attribute() | ast.Subscript() as half
            ):
                for _, twin in islice(_transposed(half), 1):
                    yield "transpose", _replaced(tree, {node: ast.BinOp(half, ast.Add(), twin)}), ""
            case ast.Call(ast.Name("diag" | "outer"), [vector, *_]):
                for (sign, term), place in product(terms(vector), dict.fromkeys([node, tree])):
                    yield "missing term", _replaced(tree, {place: ast.BinOp(place, sign, term)}), ""
    both = ast.BinOp(tree, ast.Add(), _turned(tree))
    yield from (("transpose", each, "") for each in (both, ast.BinOp(both, ast.Div(), ast.Constant(2))))
    for name in vectors:
        yield from (("missing term", ast.BinOp(tree, sign, term), "") for sign, term in terms(ast.Name(name)))


def of_indices(tree: ast.expr) -> Iterator[tuple[str, ast.expr, str]]:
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
            yield "flip", _changed(tree, {n: _other_way(place) for place in some for n in alike(place)}), ""
    for by, places in product((-1, 1), reads):
        moving = [place for place in places if any(isinstance(term, ast.Name) for term in terms_of(place))]
        shifts: list[ast.expr] = [place for place in moving if isinstance(place, ast.BinOp)]
        for some in [shifts] * (len(shifts) > 1) + [[place] for place in moving]:
            yield "off by one", _changed(tree, {n: _moved(place, by) for place in some for n in alike(place)}), ""
    for node in nodes:
        match node:
            case ast.BinOp(ast.Name(), ast.Add() | ast.Sub(), ast.Constant()) if any(
                node in places for places in reads
            ):
                yield "direction of a shift", _changed(tree, {node: _other_way(node)}), ""
            case ast.Call(ast.Name("range"), ends) if 0 < len(ends) < 3:
                start, stop = ends if len(ends) == 2 else (ast.Constant(0), *ends)
                for first, last in ((0, 1), (0, -1), (-1, 0), (1, 0), (-1, -1)):
                    new = [_moved(start, first), _moved(stop, last)]
                    new = new[1:] if ast.unparse(new[0]) == "0" else new
                    yield "off by one", _changed(tree, {node: ast.Call(node.func, new, [])}), ""
            case ast.Compare(left, ops, others):
                for n in (n for n, op in enumerate(ops) if type(op) in _STRICTER):
                    changed = [*ops[:n], _STRICTER[type(ops[n])](), *ops[n + 1 :]]
                    yield "off by one", _changed(tree, {node: ast.Compare(left, changed, others)}), ""


def _joins_two_names(place: ast.expr) -> bool:
    joins = isinstance(place, ast.BinOp) and isinstance(place.op, ast.Add | ast.Sub)
    return joins and isinstance(place.right, ast.Name) and bool(terms_of(place.left))  # type: ignore[attr-defined]


def _other_way(place: ast.expr) -> ast.expr:
    assert isinstance(place, ast.BinOp)
    return ast.BinOp(place.left, ast.Sub() if isinstance(place.op, ast.Add) else ast.Add(), place.right)


def _moved(place: ast.expr, by: int) -> ast.expr:
    match place:
        case ast.Constant(int(number)):
            return ast.Constant(number + by) if number + by >= 0 else ast.UnaryOp(ast.USub(), ast.Constant(1))
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, ast.Constant(int(number))):
            place, by = left, by + (number if isinstance(op, ast.Add) else -number)
    return ast.BinOp(place, ast.Add() if by > 0 else ast.Sub(), ast.Constant(abs(by))) if by else place


def _changed(tree: ast.expr, changes: Mapping[ast.AST, ast.expr]) -> ast.expr:
    """A copy with nodes replaced anywhere, even in subscripts."""
    return copy.deepcopy(tree, {id(old): copy.deepcopy(new) for old, new in changes.items()})


def _nodes(node: ast.expr) -> Iterator[ast.expr]:
    """Each node before its operands. A name that is subscripted or transposed is one with what it carries."""
    yield node
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
        return
    for child in children(node):
        yield from _nodes(child)


def _replaced(tree: ast.expr, changes: Mapping[ast.expr, ast.expr]) -> ast.expr:
    return changes[tree] if tree in changes else rebuilt(tree, lambda child: _replaced(child, changes))


def _chain(node: ast.expr) -> list[ast.expr]:
    """The factors of a matrix product, without their signs."""
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.UnaryOp():
            return [factor for child in children(node) for factor in _chain(child)]
        case ast.BinOp(ast.Constant() | ast.UnaryOp(operand=ast.Constant()), ast.Mult(), right):
            return _chain(right)
    return [node]


def _reordered(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Call(ast.Name("outer" | "kron"), [left, right]):
            yield "order of a product", ast.Call(node.func, [right, left], [])
        case ast.BinOp(op=ast.MatMult()):
            factors = _chain(node)
            orders = permutations(factors) if len(factors) < 5 else [factors, factors[::-1]]
            for order in islice(orders, 1, None):
                yield "order of a product", _replaced(node, dict(zip(factors, order)))


def _turned(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Attribute) else ast.Attribute(node, "T")


def _transposed(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Subscript(value) if len(places := places_of(node)) == 2:
            yield "transpose", subscripted(value, places[::-1])
        case ast.Constant():
            pass
        case _:
            yield "transpose", _turned(node)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        factors = _chain(node)
        for some in (factors, [factors[0], factors[-1]]):
            yield "transpose", _replaced(node, {factor: _turned(factor) for factor in some})


def _other_edits(node: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            yield "sign", ast.BinOp(left, ast.Sub() if isinstance(op, ast.Add) else ast.Add(), right)
            yield "sign", ast.BinOp(ast.UnaryOp(ast.USub(), left), op, right)
        case ast.BinOp(left, ast.Mult(), right):
            yield "kind of product", ast.BinOp(left, ast.MatMult(), right)
            yield "kind of product", ast.Call(ast.Name("outer"), [left, right], [])
            for kept, dropped in ((left, right), (right, left)):
                yield "constant factor" if isinstance(dropped, ast.Constant) else "extra factor", kept
        case ast.BinOp(left, ast.MatMult(), right):
            yield "kind of product", ast.BinOp(left, ast.Mult(), right)
            yield "kind of product", ast.Call(ast.Name("outer"), [left, _turned(right)], [])
        case ast.Call(ast.Name(name), [_] as arguments):
            yield "prime", ast.Call(ast.Name(name[:-1] if name.endswith("'") else f"{name}'"), arguments, [])
