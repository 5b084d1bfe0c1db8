"""The search that a table and `train`'s options pose."""

# ruff: noqa: B008 (the groups of options are frozen)

from symgrad.tables.options import FitOptions, NetworkOptions
from symgrad.tables.training import choices, defaults, fitting
from symgrad.tables.training.problem import Problem
from symgrad.tuning import procedure, space
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Scorer


def search(
    problem: Problem,
    options: SearchOptions = SearchOptions(),
    design: NetworkOptions = NetworkOptions(),
    fit: FitOptions = FitOptions(),
) -> procedure.Findings:
    network, given = choices.network(problem, design, fit), choices.given(fit, design.model)
    model, own_rows = problem.model(network, {"noise": given.get("noise")}), None
    if isinstance(given.get("validation"), str):
        held = fitting.validation(problem, model, given["validation"])
        if isinstance(held, tuple):
            own_rows = held
        else:
            given["validation"] = held
    first = Candidate(network, given, len(problem.X))
    scorer = Scorer(
        model, problem.X, model.encode(problem.y), problem.description.seed, own_rows, problem.splits, problem.weights
    )
    return procedure.search(
        scorer, first, space.fixed_by({*design.given(), *given, *defaults.ruled_out(given)}), options
    )
