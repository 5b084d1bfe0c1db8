"""`symgrad export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from symgrad.files import check_outputs


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved model.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="The ONNX file to write.")],
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="float32|float64",
            help="The type of the input and outputs. By default float32, unless a column needs more digits.",
        ),
    ] = None,
    shaped: Annotated[
        bool, typer.Option("--shaped", help="Take images or sequences in their shape, not flat.")
    ] = False,
) -> None:
    """Write a trained model as ONNX, with its numeric preprocessing."""
    check_outputs([output], [file])
    from symgrad.extras import require

    require("onnx", "onnx")
    import onnx

    from symgrad.models.columns import are_placed
    from symgrad.models.export import export
    from symgrad.models.files import load_model

    model = load_model(file)
    graph = export(model, output, dtype=dtype, shaped=shaped).graph
    print(f"Wrote {output}", file=sys.stderr)
    for role, values in ("input ", graph.input), ("output", graph.output):
        for value in values:
            tensor = value.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name.replace("object", "text")
            shape = " × ".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
            print(f"{role}  {value.name}: {dtype}, {shape}")
    names = model.features or ()
    # Those of an image or a sequence are simply the table's, in order.
    for column in sorted({0, len(names) - 1}) if names and are_placed(model.network) else range(len(names)):
        print(f"column  {column}: {names[column]!r}")
