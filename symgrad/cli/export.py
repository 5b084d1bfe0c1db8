"""`symgrad export`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from symgrad.files import check_outputs

_MOST_LISTED = 100


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A saved model.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL.onnx", help="The ONNX file to write.")],
    inputs: Annotated[
        str | None,
        typer.Option(
            metavar="columns|packed|encoded",
            help="How a model of a table takes its columns: an input for each (columns), one for all numbers and one "
            "for all text (packed), or the encoded matrix X. By default columns, or packed for images and sequences.",
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="float32|float64",
            help="The type of the numbers that go in and out. By default float64 for a table's columns, "
            "and float32 for X unless a column needs more digits.",
        ),
    ] = None,
    shaped: Annotated[
        bool, typer.Option("--shaped", help="Take images or sequences in their shape, not flat.")
    ] = False,
) -> None:
    """Write a trained model as ONNX, with its preprocessing."""
    check_outputs([output], [file])
    from symgrad.extras import require

    require("onnx", "onnx")
    from symgrad.models.columns import are_placed
    from symgrad.models.export import export
    from symgrad.models.files import load_model
    from symgrad.tables.loaded import from_model

    model = load_model(file)
    model = model if model.table is None else from_model(model)
    exported = export(model, output, dtype=dtype, shaped=shaped, inputs=inputs)
    print(f"Wrote {output}", file=sys.stderr)
    notes = {note.key: json.loads(note.value) for note in exported.metadata_props}
    columns = notes.get("columns") or [{"name": name, "input": "X"} for name in model.features or ()]
    for line in _listing(exported.graph, columns, are_placed(model.network)):
        print(line)
    if len(exported.graph.input) > _MOST_LISTED:
        print(f"With --inputs packed, one matrix holds the numbers of these {len(columns):,} inputs.", file=sys.stderr)


def _listing(graph: Any, columns: list[dict[str, Any]], placed: bool) -> Iterator[str]:
    held: dict[str, list[dict[str, Any]]] = {}
    for column in columns:
        held.setdefault(column["input"], []).append(column)
    matrices = [value for value in graph.input if len(value.type.tensor_type.shape.dim) > 1]
    for value in graph.input:
        yield f"input   {_typed(value)}" + ("" if matrices else _holds(held[value.name][0]))
    for value in graph.output:
        yield f"output  {_typed(value)}"
    for value in matrices:
        own, where = held.get(value.name, []), f" of {value.name}" * (len(matrices) > 1)
        # Those of an image or a sequence are simply the table's, in order.
        for n in sorted({0, len(own) - 1}) if own and placed else range(len(own)):
            yield f"column  {n}{where}: {own[n]['name']!r}{_holds(own[n])}"


def _typed(value: Any) -> str:
    import onnx

    tensor = value.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name.replace("object", "text")
    shape = " × ".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
    return f"{value.name if value.name.isidentifier() else repr(value.name)}: {dtype}, {shape}"


def _holds(column: dict[str, Any]) -> str:
    from symgrad.tables.reading.names import listed, quoted

    if column.get("kind") == "date":
        return "; ISO 8601" + f" with {column.get('unit')}" * ("unit" in column)
    if column.get("kind") == "duration":
        return "; a duration, such as '1 days 02:30:00' or '26:30:00'"
    if "labels" in column:
        return f"; {listed(column['labels'], 4)}"
    return f"; without its unit, {quoted(column['unit'])}" if "unit" in column else ""
