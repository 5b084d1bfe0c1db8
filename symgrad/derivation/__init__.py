"""`derive`: a model's formulas, in any form and format."""

from typing import Any

from symgrad.derivation.blocks import BlockDerivation
from symgrad.derivation.gradient import Derivation
from symgrad.language.sources import resolve
from symgrad.proof.kinds import checked_kind


def derive(model: Any, kind: str = "gradient") -> Derivation:
    """The formulas of a network or graph, or of a preset, shorthand or file that names one.

    `kind` is "gradient", "jacobian" or "hessian".
    """
    kind, model = checked_kind(kind), resolve(model)
    return Derivation(model) if kind == "gradient" else BlockDerivation(model, kind)
