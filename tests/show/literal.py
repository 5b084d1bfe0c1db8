"""Runs a printed formula as Python with NumPy. It shares nothing with the reader. No subscript may leave its array."""

import ast
import builtins
import math
import types
from dataclasses import replace

import numpy as np
from scipy import special

from symgrad.show.formats import source
from symgrad.show.notation.index_form import IndexForm
from symgrad.show.notation.tree import Node


def at(array, places):
    places = places if isinstance(places, tuple) else (places,)
    sizes = iter(np.shape(array))
    for place in (place for place in places if place is not None):
        size = next(sizes)
        if isinstance(place, slice):
            assert place == slice(None) or 0 <= place.start < place.stop <= size, (place, size)
        else:
            assert 0 <= place < size, (place, size)
    return array[tuple(place if place is None or isinstance(place, slice) else int(place) for place in places)]


def choose(test, first, second):
    return np.where(test, first(), second()) if np.ndim(test) else first() if test else second()


def reduction(whole, entrywise=None):
    def reduced(array, *others, **options):
        if others:
            return entrywise(array, *others)
        if isinstance(array, types.GeneratorType):
            terms = list(array)
            return whole(np.array(np.broadcast_arrays(*terms)), axis=0) if terms else whole(np.zeros(0))
        return whole(array, **options)

    return reduced


FUNCTIONS = {
    **vars(np),
    "sum": reduction(np.sum),
    "mean": reduction(np.mean),
    "prod": reduction(np.prod),
    "max": reduction(np.max, np.maximum),
    "min": reduction(np.min, np.minimum),
    "logsumexp": reduction(special.logsumexp),
    "softmax": special.softmax,
    "sigmoid": special.expit,
    "softplus": lambda z: np.logaddexp(z, 0),
    "relu": lambda z: np.maximum(z, 0),
    "step": lambda z: 1.0 * (z > 0),
    "range": builtins.range,
    "inf": math.inf,
    "_at": at,
    "_choose": choose,
    "_s": np.s_,
}


class _Strict(ast.NodeTransformer):
    def visit_Subscript(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name("_at"), [node.value, ast.Subscript(ast.Name("_s"), node.slice)], [])

    def visit_IfExp(self, node):
        self.generic_visit(node)
        test, first, second = map(ast.unparse, (node.test, node.body, node.orelse))
        return ast.parse(f"_choose({test}, lambda: {first}, lambda: {second})", mode="eval").body


def loosened(node):
    if node.op == "pick":  # so that x[N - 1] is not written x[-1]
        places = (Node("slice") if at is None else IndexForm().place(at) for at in node.label)
        node = Node("part", (*node.args, *places), shape=node.shape)
    if node.op == "unit":
        node = Node("part", (Node("identity", shape=node.shape * 2), *node.args), shape=node.shape)
    return source.allowing_for_rounding(replace(node, args=tuple(map(loosened, node.args))))


def compiled(node):
    return compile(
        ast.unparse(_Strict().visit(ast.parse(source.write(loosened(node)), mode="eval"))), "formula", "eval"
    )


def value(code, names):
    return eval(code, {"__builtins__": {}, **FUNCTIONS, **names})
