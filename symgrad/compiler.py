"""From a declaration to its module's source.

layers, presets, text ─ equations ─ grad ─ batch ─ plan ─ emit ─ templates ─ source
"""

from collections.abc import Sequence
from typing import Any

from symgrad.calculus.higher import derived
from symgrad.emit import graph, network
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.plan.plans import NetworkPlans, graph_plan


def source(model: Any, dtype: str, functions: Sequence[str]) -> str:
    """Of the `functions` that a graph cannot have, the first is an error, and any other is one when it is called."""
    if isinstance(model, Graph):
        program, planned, refused = translate.program(model), {}, {}
        for kind in functions:
            try:
                found = derived(program, kind)
            except ValueError as error:
                if not planned:
                    raise
                refused[kind] = str(error)
            else:
                planned[kind] = found, graph_plan(program, found)
        return graph.source(program, planned, refused, dtype)
    learner = translate.learner(model)
    plans = NetworkPlans(learner)
    passes = {
        "prediction": plans.inference("f"),
        "propagation": plans.training(),
        "evaluation": plans.inference(learner.cost),
    }
    return network.source(learner, passes, dtype)
