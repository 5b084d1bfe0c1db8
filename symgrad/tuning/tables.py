"""The search that a table and `train`'s options pose."""

# ruff: noqa: B008 (the groups of options are frozen)

from pathlib import Path

from symgrad.declare import sources
from symgrad.tables import choices, dataset
from symgrad.tables.options import FitOptions, NetworkOptions
from symgrad.tables.problem import Problem
from symgrad.tuning import conduct, space
from symgrad.tuning.candidates import Candidate
from symgrad.tuning.options import SearchOptions
from symgrad.tuning.scoring import Bench


def search(
    problem: Problem,
    options: SearchOptions = SearchOptions(),
    design: NetworkOptions = NetworkOptions(),
    fit: FitOptions = FitOptions(),
) -> conduct.Findings:
    network, training = choices.network(problem, design), choices.fit(problem, fit, design.model)
    model, own_rows = problem.model(network, {}), None
    if isinstance(training.get("validation"), str):
        held = dataset.share_or_file(training["validation"], "--validation")
        if isinstance(held, Path):
            X, y = problem.encoded(held)
            own_rows = X, model.encode(y)
        else:
            training["validation"] = held
    given = fit.given()
    if design.model and design.model.lower().endswith(".toml"):
        given |= sources.training_options(design.model)
    first = Candidate(network, {name: training[name] for name in given}, len(problem.X))
    bench = Bench(model, problem.X, model.encode(problem.y), problem.description.seed, own_rows)
    return conduct.search(bench, first, space.fixed_by({*design.given(), *given}), options)
