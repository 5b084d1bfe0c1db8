"""`derive`: a model's formulas, in any form and format."""

from typing import Any

from symgrad.derivation.blocks import BlockDerivation
from symgrad.derivation.gradient import Derivation
from symgrad.language.catalogue import unknown
from symgrad.language.sources import resolve

_KINDS = ("gradient", "jacobian", "hessian")


def derive(model: Any, kind: str = "gradient") -> Derivation:
    """The formulas of a network or graph, or of a preset, shorthand or file that names one.

    `kind` is "gradient", "jacobian" or "hessian".
    """
    if kind not in _KINDS:
        raise unknown("kind", str(kind), _KINDS)
    return Derivation(resolve(model)) if kind == "gradient" else BlockDerivation(resolve(model), kind)
