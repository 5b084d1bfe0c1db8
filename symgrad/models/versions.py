"""The oldest format that holds a model. An earlier symgrad then opens all that it can, and refuses the rest."""

from symgrad.models.model import Model

# The options of `fit` that version 1 lacks, each with the number that a fit's state holds if it is not used.
LATER_OPTIONS = {"weight_decay": -1, "clip": 0, "schedule": -1}


def least(model: Model) -> int:
    """Version 1 has stacks of Dense layers. It has equations too, but in a smaller language."""
    state = model.trained.state
    used = any(name in state and (state[name] != off).any() for name, off in LATER_OPTIONS.items())
    options = {**(model.table or {}).get("fit", {}), **(model.estimator or {}).get("parameters", {})}
    named = options.keys() & LATER_OPTIONS or options.get("optimizer") == "adamw"
    return 2 if used or named or not getattr(model.network, "is_dense", False) else 1
