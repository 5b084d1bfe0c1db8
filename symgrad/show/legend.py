"""What the less usual signs on a page mean."""

from collections.abc import Container, Iterator
from itertools import pairwise

from symgrad.show.formats.document import Section, prose
from symgrad.show.notation import tree
from symgrad.show.notation.boxes import Atom, Box, Fence, Script, row
from symgrad.show.notation.tree import Node
from symgrad.show.notation.typeset import SIGNS, Typesetter

_LEGEND: dict[str, tuple[Box, str]] = {
    "times": (Atom("⊙", "mark"), " multiplies entry by entry"),
    "divided": (Atom("⊘", "mark"), " divides entry by entry"),
    "ones": (Atom("1", "bold"), " is a column of ones"),
    "unit": (Atom("e", "bold"), " is a column of the identity, counted from 0"),
    "sizes": (Script(Fence(Atom("·", "mark"), "‖", "‖"), Atom("1", "label")), " adds up the entries' absolute values"),
    "step": (Atom("step", "word"), " is 1 above zero and otherwise 0"),
    "tril": (Atom("tril", "word"), " keeps the lower triangle"),
    "delta": (Atom("δ"), " is 1 where its two indices are equal and otherwise 0"),
    "holds": (
        Fence(Atom("·", "mark"), "[", "]"),
        " is 1 where it holds and otherwise 0, so entries that tie share a bar equally",
    ),
    "part": (
        Script(Atom("x"), Atom("t")),
        " among whole arrays is that row, taken as a column, or that matrix of a stack",
    ),
    "slice": (
        Script(Atom("x"), row(Atom("a"), Atom(":", "mark"), Atom("b"))),
        " is the slice from a up to but not including b, counted from 0",
    ),
    "join": (
        Fence(row(Atom("u"), Atom(";", "mark"), Atom("v")), "[", "]"),
        " puts one above the other, and a comma side by side",
    ),
    "kron": (Atom("⊗", "mark"), " is the Kronecker product"),
    "repeated": (Script(Atom("A"), above=Atom("2", "number")), " is a matrix's product with itself"),
    "statistics": (
        row(
            *(Script(Atom("mean", "word"), Atom("rows", "word")), Atom(" or ", "prose")),
            Script(Atom("sum", "word"), Atom("columns", "word")),
        ),
        " has a value for each row or column, and beside a matrix these and vectors repeat to fit, as in NumPy",
    ),
    "pad": (Atom("pad", "word"), " adds that many zeros before and after, along each axis"),
    "cumsum": (Atom("cumsum", "word"), " gives the running totals"),
    "flip": (Atom("flip", "word"), " reverses the order"),
    "reshape": (
        row(Atom("flatten", "word"), Atom(" and ", "prose"), Atom("reshape", "word")),
        " keep the entries in order, with the last index changing fastest",
    ),
}
_FUNCTIONS = {
    "eigvalsh": " gives the eigenvalues of a matrix's symmetric part, in ascending order",
    "eigenvectors": " has the unit eigenvectors of a matrix's symmetric part as its columns, by ascending eigenvalue",
    "svdvals": " gives the singular values, in descending order",
    "svd_u": " has the left singular vectors of the thin SVD as its columns",
    "svd_vt": " has the right singular vectors of the thin SVD as its rows",
    "gaps": " of a vector has, in row i and column j, one over (entry j minus entry i), and 0 on the diagonal",
    "gap_sums": " of a vector has, in row i and column j, one over (entry j plus entry i), and 0 on the diagonal",
    "reciprocals": " gives one over each entry",
    "expm": " is the matrix exponential",
    "gammaln": " is the logarithm of the gamma function's absolute value",
    "digamma": " is the derivative of gammaln",
    "polygamma": " of n and z is the nth derivative of digamma at z, or derivative n + 1 of gammaln",
}
_LEGEND |= {name: (Atom(name, "word"), meaning) for name, meaning in _FUNCTIONS.items()}


def sections(signs: Container[str], typesetter: Typesetter) -> list[Section]:
    meanings = [(typesetter.signs.get(sign, box), text) for sign, (box, text) in _LEGEND.items() if sign in signs]
    if "identity" in signs and typesetter.signs["identity"] != SIGNS["identity"]:
        meanings.append((typesetter.signs["identity"], " is the identity"))
    parts: list[str | Box] = [part for meaning in meanings for part in ("; ", *meaning)]
    parts = parts[1:]
    entrywise = ["Functions, powers and choices act on each entry. "] if "entrywise" in signs else []
    return [Section("Notation", (prose(*entrywise, *parts, *["."] * bool(parts)),))] if parts or entrywise else []


def signs_in(side: Node) -> set[str]:
    return {sign for node in _seen(side) for sign in _signs(node)} if tree.factors(side)[0] != 0 else set()


def _seen(node: Node) -> Iterator[Node]:
    yield node
    for arg in node.args[-1:] if node.label == "guard" else node.args:
        yield from _seen(arg)


def _signs(node: Node) -> set[str]:
    signs = {node.label if node.op in ("call", "function") else node.op} - {"times"}
    if node.op == "table":
        signs.add("join")
    if node.op == "product" and any(first == second for first, second in pairwise(node.args)):
        signs.add("repeated")
    if node.op == "reduce" and node.label[0] in ("mean", "sum") and node.label[1]:
        signs.add("statistics")
    if node.op == "norm" and node.label == 1:
        signs.add("sizes")
    if node.op == "slice" and not node.args:
        signs.remove("slice")
    if node.op == "part" and node.args[1].op == "slice":
        signs.remove("part")
    if node.rank and node.op in ("call", "power", "cases") and node.label != "guard":
        signs.add("divided" if tree.is_reciprocal(node) else "entrywise")
    if node.op == "times" and sum(bool(arg.rank) and not tree.is_reciprocal(arg) for arg in node.args) > 1:
        signs.add("times")
    return signs
