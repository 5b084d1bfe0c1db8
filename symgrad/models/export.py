"""A trained model as ONNX: its scalings round the forward equations that its trainer was generated from."""

import json
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import onnx

from symgrad import __version__
from symgrad.cache import type_name
from symgrad.files import replacing
from symgrad.models import columns, targets
from symgrad.models.container import Path
from symgrad.models.model import Model
from symgrad.models.onnx import members
from symgrad.models.onnx.nodes import Nodes, per_row, type_of
from symgrad.models.scaling import Scaling

OPSET = 18
TEXT_OPSETS = {"": 20, "ai.onnx.ml": 2}
LAYOUTS = ("columns", "packed", "encoded")
REFUSAL = (
    "a row has no class: X holds NaN or infinity, has a date that is not ISO 8601 or lacks its zone, "
    "has a look-up out of range, or overflows the network"
)
MAX_PARAMETERS = 500_000_000  # an ONNX file holds at most 2 GiB


@runtime_checkable
class TakesColumns(Protocol):
    """A model of a table. Only the package that reads tables knows what their cells mean."""

    def onnx_inputs(
        self, nodes: Nodes, real: np.dtype, packed: bool, shape: Sequence[int] | None
    ) -> tuple[str, np.dtype]:
        """Declare the inputs. Gives the matrix that `Model.inputs` scales, and its type."""


def export(
    model: Any, path: Path, *, dtype: str | None = None, shaped: bool = False, inputs: str | None = None
) -> onnx.ModelProto:
    """Write a model or a fitted estimator as ONNX. `dtype` is that of the numbers in its inputs and outputs.

    A model of a table takes each of its `"columns"` as an input, or with `inputs="packed"` a matrix of the numbers
    and one of the text, or with `inputs="encoded"` its `features` as the matrix X. Any other model takes X, and so does
    one whose columns are an image or a sequence: as flat rows, or with `shaped` in the shape of the network's input.
    """
    exported = to_onnx(model, dtype=dtype, shaped=shaped, inputs=inputs)
    with replacing(path) as draft:
        draft.write_bytes(exported.SerializeToString())
    return exported


def to_onnx(
    model: Any, *, dtype: str | None = None, shaped: bool = False, inputs: str | None = None
) -> onnx.ModelProto:
    model = getattr(model, "model_", model)  # a fitted estimator's
    if not isinstance(model, Model):
        if not hasattr(model, "to_model"):
            raise ValueError(f"cannot export a {type(model).__name__}: give a model, as from train, tune or load")
        model = model.to_model()
    dtype = None if dtype is None else type_name(dtype)
    if sum(len(fit.theta) for team in model.parts.teams for fit in team.fits or [model.trained]) > MAX_PARAMETERS:
        raise ValueError(f"an ONNX file holds at most {MAX_PARAMETERS:,} parameters")
    nodes, width = Nodes(), targets.sizes(model.network)[1]
    x, inner, real = _given(nodes, model, dtype, shaped, inputs)
    if any(team.basis for team in model.parts.teams):  # a narrow bin would magnify the rounding
        x, inner = nodes.add("Cast", x, to=onnx.TensorProto.DOUBLE), np.dtype(np.float64)
    x = _in_range(nodes, _scaled(nodes, x, model.inputs, inner), _placed(model), inner)
    x = nodes.add("Cast", x, to=onnx.TensorProto.FLOAT)
    f = members.outputs(nodes, model if model.classes is None else model.up_to_logits, x, real)
    # A bound, a branch or a saturated unit could hide an input that is not finite.
    f = nodes.add("Add", f, nodes.add("Cast", _zero_if_finite(nodes, x), to=type_of(real)))
    answers = (_values if model.classes is None else _classes)(nodes, model, f, width, real)
    outputs = [
        per_row(nodes.add("Identity", value, output=nodes.free(name)), kind, shape)
        for name, (value, kind, shape) in answers.items()
    ]
    has_text = any(each.type.tensor_type.elem_type == onnx.TensorProto.STRING for each in nodes.inputs.values())
    opsets = TEXT_OPSETS if has_text else {"": OPSET}
    domains = {node.domain for node in nodes.nodes}
    exported = onnx.helper.make_model_gen_version(
        onnx.helper.make_graph(nodes.nodes, "symgrad", list(nodes.inputs.values()), outputs, nodes.used_constants()),
        opset_imports=[onnx.helper.make_opsetid(domain, opsets[domain]) for domain in sorted(domains)],
        producer_name="symgrad",
        producer_version=__version__,
    )
    notes = nodes.notes | {
        "network": model.network.to_dict(),
        "features": model.features,
        "classes": None if model.classes is None else _labels(model.classes).tolist(),
    }
    onnx.helper.set_model_props(exported, {name: json.dumps(note) for name, note in notes.items() if note is not None})
    return exported


def _given(
    nodes: Nodes, model: Model, dtype: str | None, shaped: bool, layout: str | None
) -> tuple[str, np.dtype, np.dtype]:
    """The matrix that `Model.inputs` scales and its type, and the type of the caller's numbers."""
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"inputs must be 'columns', 'packed' or 'encoded', not {layout!r}")
    shape = model.network.input_shape if shaped and _placed(model) else model.inputs.centre.shape
    narrow = "float32" if _fits_float32(model.inputs) and _fits_float32(model.target) else "float64"
    if layout == "encoded" or (layout is None and model.table is None):
        real = np.dtype(dtype or narrow)
        return nodes.add("Flatten", nodes.input("X", real, shape)), real, real
    if model.table is None:
        raise ValueError(f"the model was not made from a table, so its input is X and cannot be {layout!r}")
    if not isinstance(model, TakesColumns):
        raise ValueError("a model of a table is exported as symgrad.load gives it")
    if _placed(model) and layout != "columns":
        real = np.dtype(dtype or narrow)
        return *model.onnx_inputs(nodes, real, True, shape), real
    if shaped and len(shape) > 1:
        raise ValueError("inputs that are 'columns' cannot be shaped")
    # A data frame holds float64, and `predict` does not round a number before it is scaled.
    real = np.dtype(dtype or "float64")
    return *model.onnx_inputs(nodes, real, layout == "packed", None), real


def _placed(model: Model) -> columns.Columns | None:
    return None if model.parts.teams[0].basis else columns.of(model.network)


def _fits_float32(scaling: Scaling | None) -> bool:
    """Whether float32 holds each column to a thousandth of its spread. It does not hold a timestamp so."""
    if scaling is None:
        return True
    offsets = abs(scaling.centre)
    spreads = scaling.scale[np.isfinite(scaling.scale)]
    return bool((offsets < np.minimum(2**14 * scaling.scale, 1e30)).all() and (abs(np.log10(spreads)) < 30).all())


def _scaled(nodes: Nodes, x: str, scaling: Scaling, real: np.dtype) -> str:
    given, centre = x, scaling.centre.astype(real)
    # The second subtraction takes off what the rounding of the centre left.
    for part in centre, scaling.centre - centre:
        if part.any():
            x = nodes.add("Sub", x, nodes.constant(part, real, "centre"))
    if (scaling.scale != 1).any():
        x = nodes.add("Div", x, nodes.constant(scaling.scale, real, "scale"))
    if scaling.fills:
        fill = nodes.constant((scaling.fill - scaling.centre) / scaling.scale, real, "fill")
        x = nodes.add("Where", nodes.add("IsNaN", given), fill, x)
    return x


def _in_range(nodes: Nodes, x: str, placed: columns.Columns | None, real: np.dtype) -> str:
    """With NaN for each look-up that is not a whole number in its range."""
    if placed is None or not placed.limits.any():
        return x
    nearest = nodes.add("Min", nodes.add("Floor", nodes.add("Abs", x)), nodes.constant(placed.limits - 1, real))
    fine = nodes.add("Or", nodes.add("Equal", x, nearest), nodes.constant(placed.limits == 0, bool))
    return nodes.add("Where", fine, x, nodes.constant(np.nan, real))


def _zero_if_finite(nodes: Nodes, matrix: str) -> str:
    """A column that holds 0 for each finite row, and NaN for the rest."""
    return nodes.add("ReduceSum", nodes.add("Sub", matrix, matrix), nodes.whole([1]))


Answers = dict[str, tuple[str, np.dtype, tuple[int, ...]]]


def _column(nodes: Nodes, matrix: str, column: int) -> str:
    return nodes.add("Gather", matrix, nodes.whole(column), axis=1)


def _values(nodes: Nodes, model: Model, f: str, width: int, real: np.dtype) -> Answers:
    gaussian = model.network.facts.spread
    shape = () if width == 1 or gaussian else model.network.output_shape
    values = f if shape else _column(nodes, f, 0)
    spread = nodes.add("Exp", _column(nodes, f, 1)) if gaussian else None
    if model.target is not None:
        scale, centre = nodes.constant(model.target.scale, real), nodes.constant(model.target.centre, real)
        values = nodes.add("Add", nodes.add("Mul", values, scale), centre)
        spread = spread and nodes.add("Mul", spread, scale)
    if len(shape) > 1:
        values = nodes.add("Reshape", values, nodes.whole([-1, *shape]))
    return {"prediction": (values, real, shape)} | ({"spread": (spread, real, ())} if spread else {})


def _classes(nodes: Nodes, model: Model, a: str, width: int, real: np.dtype) -> Answers:
    """From the logits `a`."""
    labels = np.array([0, 1], np.int64) if model.multilabel else _labels(np.asarray(model.classes))
    zero = _zero_if_finite(nodes, a)
    if model.multilabel:
        p = nodes.add("Exp", _log_sigmoid(nodes, a, real))
        number = nodes.add("Cast", nodes.add("Greater", a, zero), to=onnx.TensorProto.INT64)
    else:
        scores = a = nodes.add("Concat", zero, a, axis=1) if width == 1 else a
        if width > 1 and model.network.last == "sigmoid":
            scores = _log_sigmoid(nodes, a, real)
        p = nodes.add("Softmax", scores, axis=1)
        number, zero = nodes.add("ArgMax", a, axis=1, keepdims=0), _column(nodes, zero, 0)
    # No label can stand for "none", but an index out of bounds is an error, and a runtime reports the node's name.
    number = nodes.add("Where", nodes.add("IsNaN", zero), nodes.whole(len(labels)), number)
    chosen = nodes.add("Gather", nodes.constant(labels, None, "classes"), number, name=REFUSAL)
    shapes = ((width,), (width,)) if model.multilabel else ((), (len(labels),))
    return {"prediction": (chosen, labels.dtype, shapes[0]), "probabilities": (p, real, shapes[1])}


def _log_sigmoid(nodes: Nodes, a: str, real: np.dtype) -> str:
    tail = nodes.add("Add", nodes.constant(1, real), nodes.add("Exp", nodes.add("Neg", nodes.add("Abs", a))))
    return nodes.add("Sub", nodes.add("Min", a, nodes.constant(0, real)), nodes.add("Log", tail))


def _labels(classes: np.ndarray) -> np.ndarray:
    """Numbers and booleans as they are, and any other label as text."""
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    return labels if labels.dtype.kind in "biuf" else labels.astype(str).astype(object)
