"""A formula tree in the language that `Graph` and `check` read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp

from symgrad.ir.equations import Shape, Size
from symgrad.show.notation import tree
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node

# Python's precedence, loosest first.
CHOICE, TEST, SUM, PRODUCT, SIGN, POWER, ATOM = range(7)
Written = tuple[str, int]


def write(node: Node, tightness: int = CHOICE) -> str:
    text, own = _written(node)
    return text if own >= tightness else f"({text})"


def statement(left: Node, right: Node) -> str:
    """The right side, after the left if that has subscripts to name."""
    return f"{write(left)} = {write(right)}" if left.args else write(right)


def with_sizes_apart(node: Node, shapes: Mapping[str, Shape]) -> Node:
    """Where an array has the name of a size, the name reads as the array, so the size becomes `len(...)`.

    Beside an array called pi, π is given in digits.
    """
    if node.op == "constant" and str(node.label) in shapes:
        return tree.symbol(repr(float(node.label)))
    if node.op == "setting" and node.label in shapes:
        for name, shape in shapes.items():
            if Size(node.label) in shape:
                before = ", ".join("0" * shape.index(Size(node.label)))
                return tree.symbol(f"len({name}[{before}])" if before else f"len({name})")
        raise ValueError(f"{node.label} names both an array and a rate; rename one of them")
    return replace(node, args=tuple(with_sizes_apart(arg, shapes) for arg in node.args))


def allowing_for_rounding(node: Node) -> Node:
    """A value that is worked out again to find a tie may be rounded otherwise than when it was found to be the best."""
    if node.op != "holds" or not _is_arithmetic(node.args[0].args[0]):
        return node
    value, best = node.args[0].args
    gap = tree.entrywise("add", [value, tree.times(tree.number(-1), best)])
    slack = tree.times(tree.number(sp.Rational(1, 10**13)), tree.entrywise("call", [best], "abs"))
    return replace(node, args=(tree.entrywise("infix", [tree.entrywise("call", [gap], "abs"), slack], "<="),))


def _is_arithmetic(node: Node) -> bool:
    if node.op in ("entry", "part"):
        return _is_arithmetic(node.args[0])
    return node.op not in ("symbol", "call", "transpose", "reshape", "flip") or any(map(_is_arithmetic, node.args))


def _call(function: str, *args: Node | str) -> Written:
    return f"{function}({', '.join(arg if isinstance(arg, str) else write(arg) for arg in args)})", ATOM


def _written(node: Node) -> Written:
    args, label = node.args, node.label
    match node.op:
        case "symbol" | "setting" | "index":
            return label, ATOM
        case "number" if label.q > 4 and sp.Rational(repr(float(label))) == label:
            return repr(float(label)), SIGN if label < 0 else ATOM
        case "number":
            return str(label), PRODUCT if "/" in str(label) else SIGN if label < 0 else ATOM
        case "constant":
            return "pi" if label == sp.pi else repr(float(label)), ATOM
        case "ones" | "zeros":
            return _call(node.op, _sizes(node.shape))
        case "identity":
            return _call("eye", _sizes(node.shape[:1]))
        case "unit":
            return f"eye({_sizes(node.shape[:1])})[{_place(label, node.shape[0], args[0])}]", ATOM
        case "floor":
            return f"{write(args[0], PRODUCT)} // {write(args[1], ATOM)}", PRODUCT
        case "entry" if args[0].op == "delta":
            return f"1 if {write(args[1])} == {write(args[2])} else 0", CHOICE
        case "entry" | "part":
            return f"{write(args[0], ATOM)}[{', '.join(map(write, args[1:]))}]", ATOM
        case "slice":
            return ":".join(map(write, args)) or ":", ATOM
        case "over":
            return _reduction(node)
        case "array" if label:
            return _written(label)
        case "array":
            raise ValueError("a matrix function's operand has no formula of its own here; give it a name")
        case "join":
            return _call("concatenate", f"[{', '.join(map(write, args))}]", *[f"axis={label}"] * (node.rank > 1))
        case "table":
            return _table(node), ATOM
        case "flip" | "cumsum":
            return _call(node.op, *args, *[f"axis={label}"] * (node.rank > 1))
        case "pad":
            return _call("pad", *args, f"({', '.join(map(_sizes, label))}{',' * (len(label) == 1)})")
        case "reshape":
            return _call("reshape", *args, _sizes(node.shape) if node.rank > 1 else "(-1,)")
        case "holds":
            return f"1 if {write(args[0], TEST)} else 0", CHOICE
        case "between":
            return "{} <= {} < {}".format(*(write(arg, SUM) for arg in args)), TEST
        case "unsaid":
            return _written(args[0])
        case "add":
            return _sum(args), SUM
        case "times":
            return _times(node)
        case "power" if tree.is_reciprocal(node):
            return _times(node)
        case "power" if args[1] == tree.number(sp.S.Half):
            return _call("sqrt", args[0])
        case "power" if args[0].op == "norm" and args[0].label == args[1].label == 2:
            return _call("sum", tree.power(args[0].args[0], args[1]))
        case "power":
            return f"{write(args[0], ATOM)}**{write(args[1], ATOM)}", POWER
        case "norm" if label == 2:
            return _call("sqrt", Node("power", (node, tree.number(2))))
        case "norm":
            return _call("sum", tree.entrywise("call", args, "abs"))
        case "product":
            return _product(args)
        case "transpose":
            return _written(args[0]) if node.is_row else (f"{write(args[0], ATOM)}.T", ATOM)
        case "call" | "function":
            return _call(label, *args)
        case "inverse" | "diag" | "diagonal" | "trace":
            return _call({"inverse": "inv", "diagonal": "diag"}.get(node.op, node.op), *args)
        case "reduce" | "softmax":
            name, along = label
            kept = ["keepdims=True"] * (node.op == "reduce" and node.rank == args[0].rank)
            return _call(name, *args, *([f"axis={along[0] if len(along) == 1 else along}"] if along else []), *kept)
        case "kron":
            return reduce(lambda left, right: f"kron({left}, {right})", map(_as_matrix, args)), ATOM
        case "einsum":
            return _call("einsum", repr(label), *args)
        case "pick":
            places = (":" if at is None else _place(at, size) for at, size in zip(label, args[0].shape))
            return f"{write(args[0], ATOM)}[{', '.join(places)}]", ATOM
        case "infix" if label == "not":
            return f"not {write(args[0], ATOM)}", TEST
        case "infix":
            return f" {label} ".join(map(_test if label in ("and", "or") else lambda arg: write(arg, SUM), args)), TEST
        case "cases" if label == "guard" and args[1].label == "not":
            return f"{write(args[2], TEST)} if {write(args[1].args[0], TEST)} else {write(args[0])}", CHOICE
        case "cases":
            branches = (
                f"{write(value, TEST)} if {write(test, TEST)} else " for value, test in zip(args[::2], args[1::2])
            )
            return "".join(branches) + write(args[-1]), CHOICE
    raise NotImplementedError(f"no source for {node.op}")


def _table(node: Node) -> str:
    cells = list(map(write, node.args))
    rows = [", ".join(cells[start : start + node.label]) for start in range(0, len(cells), node.label)]
    if node.args[0].rank:
        return f"concatenate([{', '.join(f'concatenate([{each}], axis=1)' for each in rows)}], axis=0)"
    return f"[{', '.join(rows if node.rank == 1 else (f'[{each}]' for each in rows))}]"


def _as_matrix(node: Node) -> str:
    return write(node) if node.rank == 2 else f"{write(node, ATOM)}[{'None, :' if node.is_row else ':, None'}]"


def _sum(terms: Sequence[Node]) -> str:
    terms = _broadcast(terms)
    text = write(terms[0], SUM)
    for term in terms[1:]:
        negative = tree.factors(term)[0] < 0
        text += f" {'-' if negative else '+'} {write(tree.times(tree.number(-1 if negative else 1), term), PRODUCT)}"
    return text


def _broadcast(terms: Sequence[Node]) -> Sequence[Node]:
    """Beside a whole matrix, NumPy repeats a row or a column unasked."""

    def short(term: Node) -> Node:
        coefficient, (*scalars, last) = tree.factors(term) if term.op != "number" else (1, [term])
        if last.op != "product" or last.rank < 2 or any(scalar.rank for scalar in scalars):
            return term
        chain = last.args
        if chain[0].op == "ones" and chain[1].is_row:
            vector = tree.product(*map(tree.transpose, reversed(chain[1:])))
        elif chain[-1].is_row and chain[-1].args[0].op == "ones":
            vector = tree.symbol(f"{write(tree.product(*chain[:-1]), ATOM)}[:, None]")
        else:
            return term
        return tree.times(tree.number(coefficient), *scalars, vector)

    shorter = [short(term) for term in terms]
    return shorter if any(term.rank == 2 for term in shorter) else terms


def _times(node: Node) -> Written:
    coefficient, rest = tree.factors(node)
    top, bottom = sp.fraction(abs(coefficient))
    above = [tree.number(top)] * (top != 1) + [factor for factor in rest if not tree.is_reciprocal(factor)]
    below = [tree.number(bottom)] * (bottom != 1) + [tree.reciprocal(f) for f in rest if tree.is_reciprocal(f)]
    # `2 * A @ x` may go without brackets, and `A * B @ C` may not.
    alone = sum(bool(factor.rank) for factor in above) == 1
    loose = [factor.op == "product" and (len(above) == 1 or (alone and bool(factor.rank))) for factor in above]
    text = " * ".join(write(factor, PRODUCT if free else SIGN) for factor, free in zip(above, loose)) or "1"
    return "-" * bool(coefficient < 0) + text + "".join(f" / {write(factor, SIGN)}" for factor in below), PRODUCT


def _product(chain: Sequence[Node]) -> Written:
    if cut := next((place for place, link in enumerate(chain) if place and link.is_row), None):
        left, right = tree.product(*chain[:cut]), tree.product(*map(tree.transpose, reversed(chain[cut:])))
        if left.op == right.op == "ones":
            return f"ones({_sizes(left.shape + right.shape)})", ATOM
        return _call("outer", left, right)
    if chain[0].is_row:
        chain = [chain[0].args[0], *chain[1:]]
    if len(chain) == 3 and chain[0].op == chain[2].op == "ones":
        return _call("sum", chain[1])
    if len(chain) == 2 and "ones" in (chain[0].op, chain[1].op):
        array, axis = (chain[0], 1) if chain[1].op == "ones" else (chain[1], 0)
        if array.op == "transpose":
            array, axis = array.args[0], 1 - axis
        return _call("sum", array, *[f"axis={axis}"] * (array.rank == 2))
    texts = [write(link, ATOM) for link in chain]
    if chain[-1].op == "ones":
        texts[-2:] = [_product(chain[-2:])[0]]
    elif chain[0].op == "ones":
        texts[:2] = [_product(chain[:2])[0]]
    return " @ ".join(texts), PRODUCT


def _reduction(node: Node) -> Written:
    body, *rest = node.args
    named = [arg for arg in rest if arg.op in ("index", "bounded")]
    ranges = "".join(f" for {index.label} in range({write(index.args[0])})" for index in named)
    tests = " and ".join(map(_test, rest[len(named) :]))
    return _call(node.label, write(body, TEST) + ranges + (tests and f" if {tests}"))


def _test(node: Node) -> str:
    """One of several that are joined by `and` or `or`."""
    return write(node, SUM if node.label in ("and", "or") else TEST)


def _sizes(shape: Shape) -> str:
    texts = [write(IndexForm().place(size)) for size in shape]
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _place(at: sp.Expr, size: sp.Expr, node: Node | None = None) -> str:
    """An index that is N − 1 was −1 when it was written."""
    return str(at - size) if (at - size).is_Integer and not at.is_Integer else write(node or IndexForm().place(at))
