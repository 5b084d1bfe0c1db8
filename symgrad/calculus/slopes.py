"""The derivative of one scalar body with respect to one of its entries."""

from functools import lru_cache

import sympy as sp

from symgrad.calculus.primitives import Power, Sigmoid
from symgrad.calculus.spellings import stabilised
from symgrad.ir.equations import entries
from symgrad.ir.ranges import Within


def slope(body: sp.Expr, node: sp.Expr) -> sp.Expr:
    """∂body/∂node, with every other entry held fixed, even one of the same array."""
    # With the entries numbered, layers that share an activation share the work.
    numbered = {each: sp.Symbol(f"_{n}", real=True) for n, each in enumerate(entries(body))}
    numbered |= {test: sp.Symbol(f"_test{n}", real=True) for n, test in enumerate(_tests(body))}
    found = _slope(body.xreplace(numbered), numbered[node])
    return found.xreplace({symbol: each for each, symbol in numbered.items()})


def _tests(body: sp.Expr) -> list[sp.Expr]:
    """Those that are constants to a derivative, whatever their subscripts hold."""
    return sorted((test for test in body.atoms(Within, sp.KroneckerDelta) if entries(test)), key=str)


@lru_cache(maxsize=4096)
def _slope(body: sp.Expr, x: sp.Symbol) -> sp.Expr:
    guarded = body.replace(
        lambda node: node.is_Pow and not node.exp.is_Integer and not node.base.is_number,
        lambda node: Power(*node.args),
    )
    found = guarded.diff(x).replace(Power, sp.Pow)
    return stabilised(_with_one_sigmoid(found))


def mirrored_sigmoids(body: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """1 − σ(u) for each σ(−u) of a body that has σ(u) too."""
    present = body.atoms(Sigmoid)
    return {
        each: 1 - Sigmoid(-each.args[0])
        for each in present
        if each.args[0].could_extract_minus_sign() and Sigmoid(-each.args[0]) in present
    }


def _with_one_sigmoid(found: sp.Expr) -> sp.Expr:
    """Use σ(−u) = 1 − σ(u) where that cancels terms, as it does in binary cross-entropy."""
    mirrored = mirrored_sigmoids(found)
    if not mirrored or sp.count_ops(found) > 30:
        return found
    candidate = sp.Add(*(sp.expand_mul(term, deep=False) for term in sp.Add.make_args(found.xreplace(mirrored))))
    linear = not any(isinstance(power.base, Sigmoid) for power in candidate.atoms(sp.Pow))
    return candidate if linear and sp.count_ops(candidate) < sp.count_ops(found) else found
