"""From a declaration to its module's source.

layers, presets, text ─ equations ─ grad ─ batch ─ plan ─ emit ─ templates ─ source
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symgrad.calculus import companions
from symgrad.calculus.higher import Derived, derived
from symgrad.calculus.kinks import beside_kinks
from symgrad.calculus.learner import Learner
from symgrad.calculus.shortcuts import with_shortcuts
from symgrad.emit import graph, network
from symgrad.ir.equations import Program
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.plan.plans import NetworkPlans, Plan, graph_plan


def source(model: Any, dtype: str, functions: Sequence[str]) -> str:
    """Of the `functions` that a model cannot have, the first is an error, and any other is one when it is called."""
    if isinstance(model, Graph):
        program = translate.program(model)
        return graph.source(program, *_each(functions, partial(_graph_function, program, dtype)), dtype)
    return network.source(*_each(functions, partial(_network_part, translate.learner(model), dtype)), dtype)


def _each(functions: Sequence[str], plan: Callable[[str], Any]) -> tuple[dict[str, Any], dict[str, str]]:
    planned: dict[str, Any] = {}
    refused = {}
    for name in functions:
        try:
            planned[name] = plan(name)
        except ValueError as error:
            if not planned:
                raise
            refused[name] = str(error)
    return planned, refused


def _for_curvature(program: Program, dtype: str) -> Program:
    return beside_kinks(with_shortcuts(program), float(np.finfo(dtype).eps))


def _graph_function(program: Program, dtype: str, kind: str) -> tuple[Derived, Plan]:
    second = kind in ("hessian", "hvp")
    found = derived(_for_curvature(program, dtype) if second else program, kind)
    return found, graph_plan(program, found)


def _network_part(learner: Learner, dtype: str, name: str) -> tuple[Learner, dict[str, Plan]]:
    if name == "input_gradient":
        learner = companions.input_gradient(learner)
        return learner, {"prediction": NetworkPlans(learner).inference("f")}
    if name == "hvp":
        learner = companions.hvp(replace(learner, row=_for_curvature(learner.row, dtype)))
        return learner, {"propagation": NetworkPlans(learner).training()}
    plans = NetworkPlans(learner)
    return learner, {
        "prediction": plans.inference("f"),
        "propagation": plans.training(),
        "evaluation": plans.inference(learner.cost),
    }
