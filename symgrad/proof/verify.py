"""`sg.verify`: evidence, by independent means, that a model's gradients are right."""

from dataclasses import replace
from typing import Any

from symgrad.calculus.grad import grad
from symgrad.calculus.penalties import penalties
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.language.sources import resolve
from symgrad.proof import lectures, second
from symgrad.proof.abstract import stems
from symgrad.proof.compiled import check_graph, check_network
from symgrad.proof.derived import check_formulas
from symgrad.proof.jacobians import check_inner
from symgrad.proof.kinds import checked_kind
from symgrad.proof.printed import Printed, read_back
from symgrad.proof.report import Check, Report
from symgrad.show.passes import printed

_LECTURES = {"islr": (lectures.first, lectures.dropout_is_ridge), "mlpr": (lectures.second,)}


def verify(model: Any = None, *, kind: str = "gradient", compiled: bool = True) -> Report:
    """A report that is true if every check passed.

    With no model, the derivation is proved equal to every formula of both lectures. A model's derived formulas,
    and its compiled module, are tested against numerical differentiation. `compiled=False` leaves out the
    module, and Numba with it; so does an abstract g, which cannot be compiled. With `kind` "hessian" or
    "jacobian", those formulas and functions are tested.
    """
    if checked_kind(kind) != "gradient":
        if model is None:
            raise ValueError(f"to verify a {kind.title()}, give a model")
        return Report(tuple(tested(resolve(model), kind, compiled)))
    if model is None:
        return Report(tuple(check for proofs in _LECTURES.values() for proof in proofs for check in proof()))
    model = resolve(model)
    proofs = [proof for name, proofs in _LECTURES.items() if model == resolve(name) for proof in proofs]
    return Report((*(check for proof in proofs for check in proof()), *tested(model, kind, compiled)))


def tested(model: Any, kind: str, compiled: bool) -> list[Check]:
    """The checks of the model itself, which say nothing of any lecture."""
    if kind != "gradient" and isinstance(model, Graph):
        model = replace(model, upstream=False)  # a Jacobian or a Hessian takes no bar
    learner = None if isinstance(model, Graph) else translate.learner(model)
    program = learner.row if learner else translate.program(model)
    abstract = bool(stems(program.steps))
    against = "against numerical differentiation" + ", with a stand-in for g" * abstract
    of = f"The printed {kind.title()}, {against}" + " of the gradient above" * (kind == "hessian" and not abstract)
    blocks = [] if kind == "gradient" else second.check_printed(model, learner, kind, of)
    derived, checks = grad(program), check_inner(program, learner)
    # A Hessian is measured by differences of the gradient, so that is tested too.
    if kind != "jacobian":
        checks += check_formulas(
            program, read_back(printed(model)), derived, learner, f"The printed formulas, {against}"
        )
    if kind == "gradient" and learner and (penalty := penalties(learner)):
        checks += check_formulas(
            penalty.forward, Printed(penalty.backward), penalty, None, "The penalties' formulas, likewise"
        )
    checks += blocks
    if abstract or not compiled:
        return checks
    from symgrad import cache

    module = cache.compile(model, dtype="float64")
    if learner:
        checks += check_network(module, learner, derived)
        return checks if kind == "gradient" else checks + second.check_network(module, learner, kind)
    if kind == "gradient":
        return checks + check_graph(module, program, derived)
    return checks + second.check_graph(module, program, kind)
