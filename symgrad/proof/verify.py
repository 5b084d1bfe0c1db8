"""`sg.verify`: evidence, by independent means, that a model's gradients are right."""

from typing import Any

from symgrad.calculus.grad import grad
from symgrad.calculus.penalties import penalties
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.language.sources import resolve
from symgrad.proof import lectures
from symgrad.proof.compiled import check_graph, check_network
from symgrad.proof.derived import check_formulas
from symgrad.proof.interpret import has_abstract
from symgrad.proof.printed import Printed, read_back
from symgrad.proof.report import Check, Report
from symgrad.show.passes import printed

_LECTURES = {"islr": (lectures.first, lectures.dropout_is_ridge), "mlpr": (lectures.second,)}


def verify(model: Any = None, *, compiled: bool = True) -> Report:
    """A report that is true if every check passed.

    With no model, the derivation is proved equal to every formula of both lectures. A model's derived formulas,
    and its compiled module, are tested against numerical differentiation. `compiled=False` leaves out the
    module, and Numba with it; so does an abstract g, which cannot be compiled.
    """
    if model is None:
        return Report(tuple(check for proofs in _LECTURES.values() for proof in proofs for check in proof()))
    model = resolve(model)
    proofs = [proof for name, proofs in _LECTURES.items() if model == resolve(name) for proof in proofs]
    return Report((*(check for proof in proofs for check in proof()), *_tested(model, compiled)))


def _tested(model: Any, compiled: bool) -> list[Check]:
    learner = None if isinstance(model, Graph) else translate.learner(model)
    program = learner.row if learner else translate.program(model)
    abstract = has_abstract(program.steps)
    group = "The printed formulas, against numerical differentiation" + ", with a stand-in for g" * abstract
    derived = grad(program)
    checks = check_formulas(program, read_back(printed(model)), derived, learner, group)
    if learner and (penalty := penalties(learner)):
        checks += check_formulas(
            penalty.forward, Printed(penalty.backward), penalty, None, "The penalties' formulas, likewise"
        )
    if abstract or not compiled:
        return checks
    from symgrad import cache

    module = cache.compile(model, dtype="float64")
    return checks + (check_network(module, learner, derived) if learner else check_graph(module, program, derived))
