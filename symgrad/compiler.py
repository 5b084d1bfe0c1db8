"""From a declaration to its module's source.

layers, presets, text ─ equations ─ grad ─ batch ─ plan ─ emit ─ templates ─ source
"""

from typing import Any

from symgrad.emit import graph, network
from symgrad.language import translate
from symgrad.language.graph import Graph
from symgrad.plan.plans import NetworkPlans, graph_plan


def source(model: Any, dtype: str) -> str:
    if isinstance(model, Graph):
        program = translate.program(model)
        return graph.source(program, graph_plan(program), dtype)
    learner = translate.learner(model)
    plans = NetworkPlans(learner)
    passes = {
        "prediction": plans.inference("f"),
        "propagation": plans.training(),
        "evaluation": plans.inference(learner.cost),
    }
    return network.source(learner, passes, dtype)
