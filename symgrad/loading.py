"""`sg.load`: a model file as what was saved in it."""

from typing import Any

from symgrad.models.container import Path
from symgrad.models.files import load_model


def load(path: Path) -> Any:
    """What was saved: an estimator as that estimator, and anything else as a `Model`."""
    model = load_model(path)
    # The package that wrote a part of the file is the one that can read it.
    if model.estimator is not None:
        from symgrad import estimators

        return estimators.from_model(model)
    if model.table is not None:
        from symgrad.tables import loaded

        return loaded.from_model(model)
    return model
