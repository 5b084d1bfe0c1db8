"""Equal ways to write a formula: a gradient with its common factors taken out, and a line in its author's order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, permutations

from symgrad.show.notation import tree
from symgrad.show.notation.tree import Node

_MOST_ORDERS = 24


def collected(node: Node) -> Node:
    """Ax + Aᵀx as (A + Aᵀ)x: a sum, with what several of its terms share taken out."""
    if node.op == "times":
        return tree.times(*map(collected, node.args))
    if node.op == "join":
        return replace(node, args=tuple(map(collected, node.args)))
    if node.op != "add" or not node.rank:
        return node
    for side in ("right", "left", "scale"):
        groups: dict[Node, dict[int, Node]] = {}
        for place, term in enumerate(node.args):
            if split := _split(term, side):
                groups.setdefault(split[0], {})[place] = split[1]
        for shared, rests in groups.items():
            if len(rests) > 1:
                inner = collected(tree.add(*rests.values()))
                ordered = (inner, shared) if side == "right" else (shared, inner)
                merged = tree.times(*ordered) if side == "scale" else tree.product(*ordered)
                others = (term for place, term in enumerate(node.args) if place not in rests)
                return collected(tree.add(merged, *others))
    return node


def _split(term: Node, side: str) -> tuple[Node, Node] | None:
    """A factor that could be shared, and the rest of the term."""
    if not term.rank:
        return None
    scalars, array = tree.scaled(term)
    if side == "scale":
        sign = tree.number(-1 if tree.factors(term)[0] < 0 else 1)
        scale = tree.times(sign, *scalars)
        return None if scale == tree.number(1) else (scale, tree.times(sign, array))
    if array.op != "product":
        return None
    shared, rest = (array.args[-1], array.args[:-1]) if side == "right" else (array.args[0], array.args[1:])
    return None if rest[0].is_row else (shared, tree.times(*scalars, tree.product(*rest)))


def as_written(node: Node, words: Sequence[str]) -> Node:
    """SymPy forgets the order of terms and factors. `words` are the names and numbers on the author's line."""
    if not words:
        return node
    arrays = {part.label for part in node.walk() if part.op == "symbol"}
    own = set(_words(node)).intersection(words)
    return _in_order(node, [word for word in words if word in arrays], [word for word in words if word in own])


def _words(*parts: Node) -> list[str]:
    """The arrays, the functions, and the numbers that start a sum, in the order that they are printed."""
    found = []
    for part in (each for node in parts for each in node.walk()):
        if part.op in ("symbol", "call", "function", "reduce", "softmax"):
            found.append(part.label[0] if isinstance(part.label, tuple) else part.label)
        elif part.op == "add":
            found += [str(abs(term.label)) for term in part.args[:1] if term.op == "number"]
    return found


def _in_order(node: Node, words: Sequence[str], all_words: Sequence[str]) -> Node:
    if not node.args:
        return node
    node = replace(node, args=tuple(_in_order(arg, words, all_words) for arg in node.args))

    def names(*parts: Node) -> list[str]:
        return [leaf.label for part in parts for leaf in part.walk() if leaf.op == "symbol" and leaf.label in words]

    def differs(*parts: Node) -> bool:
        """Whether the names in these parts come in an order that is nowhere on the line."""
        return f" {' '.join(names(*parts))} " not in f" {' '.join(words)} "

    def strays(parts: Sequence[Node]) -> bool:
        """Whether the functions and numbers rule this order out, where the names leave a choice."""
        remaining = iter(all_words)
        return not all(word in remaining for word in _words(*parts) if word in all_words)

    def unlikeness(order: Sequence[Node]) -> tuple[bool, bool]:
        return strays(order), strays(order) and bool(tree.factors(order[0])[0] < 0)

    def closest(spellings: Iterable[Node]) -> Node:
        return min(spellings, key=lambda spelling: (differs(spelling), tree.transposes(spelling)))

    def reordered(parts: Sequence[Node]) -> list[Node]:
        """Those with no name, such as numbers, stay where they are."""
        named = [part for part in parts if names(part)]
        orders = (order for order in islice(permutations(named), _MOST_ORDERS) if not differs(*order))
        by_last_name = sorted(named, key=lambda part: max(map(words.index, names(part))))
        moved = iter(min([*orders, by_last_name], key=unlikeness))
        return [next(moved) if part in named else part for part in parts]

    if node.op == "add":
        return replace(node, args=tuple(reordered(node.args)))
    if node.op == "times":
        return tree.times(*sorted(reordered(node.args), key=lambda factor: factor.op == "over"))
    if node.op == "product" and not node.rank:
        return closest([node, replace(node, args=tuple(map(tree.transpose, reversed(node.args))))])
    if node.op == "trace" and node.args[0].op == "product":
        chains = (node.args[0].args, tree.transpose(node.args[0]).args)
        turns = (chain[n:] + chain[:n] for chain in chains for n in range(len(chain)) if chain[n].rank == 2)
        return closest([node, *(Node("trace", (tree.product(*turn),)) for turn in turns if turn[-1].rank == 2)])
    return node
