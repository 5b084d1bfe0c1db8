"""Class labels as JSON, such that they come back with their types."""

from typing import Any

import numpy as np

PLAIN = (str, bool, int, float)


def to_json(classes: np.ndarray) -> dict[str, Any]:
    if classes.dtype.kind in "mM":
        return {"dtype": classes.dtype.name, "values": classes.astype(np.int64).tolist()}
    values = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    for label in values:
        if not isinstance(label, PLAIN):
            raise ValueError(f"cannot save the label {label!r}: use text, numbers, booleans or NumPy dates")
    return {"dtype": "str" if classes.dtype.kind in "UT" else classes.dtype.name, "values": values}


def from_json(data: dict[str, Any]) -> np.ndarray:
    dtype, values = np.dtype(data["dtype"]), data["values"]
    # A text type with a length of its own would let a small file ask for any amount of memory.
    if not (dtype.kind in "biufmMO" or data["dtype"] == "str") or not all(isinstance(v, PLAIN) for v in values):
        raise ValueError("its labels are not text, numbers, booleans or dates")
    return np.array(list(values), dtype)
