"""The spellings that people use for a network's quantities, rewritten into the names of its equations."""

import ast
import copy
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import sympy as sp

from symgrad.calculus.primitives import abstract
from symgrad.calculus.slopes import slope
from symgrad.language import custom
from symgrad.language.catalogue import ACTIVATIONS
from symgrad.language.network import Network
from symgrad.language.reader import formulas, syntax
from symgrad.language.reader.names import places_of

Function = Callable[[sp.Expr], sp.Expr]

# The first lecture's names. Its one output makes β a row of W2.
LECTURE = {"w": "W1", "w0": "b1", "beta": "W2", "beta0": "b2", "z": "a1", "A": "h1", "R": "c"}
# How many indices each quantity of one row has, apart from the row's own.
_RANKS = {"x": 1, "z": 1, "A": 1, "f": 0, "y": 0, "R": 0}
_SPELT = re.compile(r"(beta|β|w|x|y|z|f|A|R)(?:_?(0)|_([a-z0-9]{1,2}))?(_bar)?")


def subscripted(value: ast.expr, places: list[ast.expr]) -> ast.expr:
    return ast.Subscript(value, places[0] if len(places) == 1 else ast.Tuple(places)) if places else value


def names_in(tree: ast.AST) -> list[str]:
    """With those of functions and of bound indices, as often as each stands there."""
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


def is_no_place(place: ast.expr) -> bool:
    """Whether it is None or ..., after which a subscript's places and the array's axes are out of step."""
    return isinstance(place, ast.Constant) and place.value in (None, ...)


def in_place_of(node: ast.expr, new: ast.expr) -> ast.expr:
    """`new`, at the place in the text where `node` stands, so that errors mark what was typed."""
    return ast.copy_location(copy.copy(new), node)


def children(node: ast.expr) -> Iterator[ast.expr]:
    """The operands of a node: neither a function's name nor a subscript's indices."""
    match node:
        case ast.Subscript(value):
            yield value
        case ast.Call(_, arguments):
            yield from arguments
        case _:
            yield from (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def rebuilt(node: ast.expr, change: Callable[[ast.expr], ast.expr]) -> ast.expr:
    """A copy of the node with each of its operands changed."""
    new = {id(child): change(child) for child in children(node)}
    result = copy.copy(node)
    for name, value in ast.iter_fields(node):
        setattr(
            result, name, [new.get(id(v), v) for v in value] if isinstance(value, list) else new.get(id(value), value)
        )
    return result


def written(tree: ast.AST) -> str:
    """With each ^ kept, which is not ** on a square matrix, and without the brackets that Python puts round a for."""
    tree = copy.deepcopy(tree)
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.BinOp) and isinstance(node.op, syntax.Caret):
            power = ast.unparse(node.right)
            node.right = ast.Name(f"^{power}" if re.fullmatch(r"-?[\w.]+", power) else f"^({power})")
    text = ast.unparse(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.GeneratorExp):
            text = text.replace(f"({ast.unparse(node)})", ast.unparse(node))
    return text.replace(" ** ^", "^")


def standard(tree: ast.expr, model: Any, free: Collection[str] = ()) -> ast.expr:
    """The tree in the names of the model's equations. `free` are the indices of the entry asked about."""
    if not isinstance(model, Network):
        return tree

    def visit(node: ast.expr) -> ast.expr:
        if model.notation == "islr" and (found := lecture_name(node, free)):
            return in_place_of(node, found)
        match node := rebuilt(node, visit):
            # Each layer has its own g, and the argument says which is meant.
            case ast.Call(ast.Name(name), [argument], []) if name.rstrip("'") == "g" and model.notation != "islr":
                if layers := re.findall(r"\b[aWb]([0-9]+)\b", ast.unparse(argument)):
                    own = ast.Name(f"g{max(map(int, layers))}{name[1:]}")
                    return in_place_of(node, ast.Call(own, [argument], []))
        return node

    return visit(tree)


def lecture_name(node: ast.expr, free: Collection[str]) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("f"), [ast.Name("x" | "x_i") | ast.Subscript(ast.Name("x"), ast.Name())], []):
            return ast.Name("f")
        case ast.Name(written):
            places = []
        case ast.Subscript(ast.Name(written)):
            places = places_of(node)
        case _:
            return None
    if not (spelt := _SPELT.fullmatch(written)):
        return None
    stem, zero, letters, bar = spelt.groups(default="")
    stem = stem.replace("β", "beta")
    if zero and stem not in ("w", "beta"):
        return None
    places = [ast.Constant(int(letter)) if letter.isdigit() else ast.Name(letter) for letter in letters] + places
    first = places[0].id if places and isinstance(places[0], ast.Name) else None
    if stem in _RANKS and first and (first == "i" not in free or (len(places) > _RANKS[stem] and first not in free)):
        places = places[1:]
    # The lecture counts from 1, and keeps 0 for the intercepts.
    numbers = [place.value if isinstance(place, ast.Constant) else None for place in places]
    if not zero and (stem, len(numbers), numbers[-1:]) in (("beta", 1, [0]), ("w", 2, [0])):
        zero, places = "0", places[:-1]
    if stem not in ("f", "y"):
        places = [ast.Constant(n - 1) if isinstance(n, int) and n > 0 else place for n, place in zip(numbers, places)]
    value: ast.expr = ast.Name(LECTURE.get(stem + zero, stem) + bar)
    return subscripted(value, [ast.Constant(0)] * (stem == "beta") + places)


def functions(model: Any, wanted: Collection[str]) -> dict[str, Function]:
    """Those of the `wanted` names that are a layer's function, g or g1, or have primes, as in g' and tanh'."""
    z = custom.z
    texts = {name: f"{name}(z)" for name in formulas.FUNCTIONS if name not in ("max", "min")} | ACTIVATIONS
    layers = {}
    if isinstance(model, Network):
        layers = {f"g{n}": getattr(layer, "activation", "softmax") for n, layer in enumerate(model.layers, 1)}
        layers = {name: text for name, text in layers.items() if text != "softmax"}
        curved = {name: text for name, text in layers.items() if text != "identity"}
        if len(set(curved.values())) == 1 and (len(curved) == 1 or "g" not in curved.values()):
            layers["g"] = next(iter(curved.values()))
    found = {}
    for name in wanted:
        stem = name.rstrip("'")
        primes = len(name) - len(stem)
        if primes > 2 or not (stem in layers or (primes and stem in texts)):
            continue
        if layers.get(stem) == "g":
            own = next(key for key in layers if layers[key] == "g") if stem == "g" else stem
            body = abstract("g" if model.notation == "islr" else own)(z)
        else:
            body = custom.activation_body(layers.get(stem) or texts[stem])
        for _ in range(primes):
            body = slope(body, z)
        found[name] = _applying(body)
    return found


def _applying(body: sp.Expr) -> Function:
    return lambda argument: body.xreplace({custom.z: formulas.value(argument)})
