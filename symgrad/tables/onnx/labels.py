"""`Feature.codes` in ONNX: each cell's position among its column's labels, or that it is empty or new."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial, reduce

import numpy as np
import onnx

from symgrad.models.onnx.nodes import Nodes
from symgrad.tables.encoding.features import EMPTY, NEW, Feature
from symgrad.tables.onnx import patterns
from symgrad.tables.reading.cells import NO_LABEL

LONGEST_LABEL = 1000  # characters; a longer one must be written exactly
_LONGEST_PATTERN = 8000  # beyond this, RE2 runs out of room for its states, and is slow
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def codes(nodes: Nodes, cells: str, feature: Feature, missing: Collection[str]) -> str:
    exact, folded = feature.positions
    empty = {*NO_LABEL.difference(feature.format.literal), *missing}
    # onnxruntime turns these gaps of a data frame into text.
    empty |= {gap for gap in ("None", "NaT") if gap.casefold() not in folded}
    # And a timestamp into this, where the label has just its day.
    written = {f"{key} 00:00:00": position for key, position in exact.items() if _DAY.fullmatch(key)}
    written |= exact | {label: position for position, label in enumerate(feature.known)} | dict.fromkeys(empty, EMPTY)
    found = nodes.add(
        "LabelEncoder",
        cells,
        domain="ai.onnx.ml",
        keys_strings=sorted(written),
        values_int64s=[written[key] for key in sorted(written)],
        default_int64=NEW,
    )
    # Patterns are slow beside a look-up, so they see only the cells that it did not find.
    is_new = partial(nodes.add, "Equal", nodes.whole(NEW))
    rest = nodes.add("Where", is_new(found), cells, nodes.text(""))
    short = {key: position for key, position in exact.items() if len(key) <= LONGEST_LABEL}
    last = {key: position for key, position in short.items() if folded[key.casefold()] == position}
    in_turn = [
        {"|".join(map(patterns.cell, sorted(empty))): EMPTY},
        {patterns.label(key): position for key, position in short.items() if key not in last},
        {patterns.in_any_case(key): position for key, position in last.items()},
    ]
    for some in (some for choices in in_turn for some in _batches(choices)):
        found = nodes.add("Where", is_new(found), _matched(nodes, rest, some), found)
    return found


def _batches(choices: Mapping[str, int]) -> Iterator[dict[str, int]]:
    batch: dict[str, int] = {}
    length = 0
    for pattern, code in choices.items():
        if batch and length + len(pattern) > _LONGEST_PATTERN:
            yield batch
            batch, length = {}, 0
        batch[pattern], length = code, length + len(pattern)
    if batch:
        yield batch


def _matched(nodes: Nodes, cells: str, choices: Mapping[str, int]) -> str:
    """The code of the one pattern that a cell matches. Each match gives a bit of its number: 8 tell 255 apart."""
    bits = []
    for bit in (1 << n for n in range(len(choices).bit_length())):
        pattern = patterns.any_of(each for number, each in enumerate(choices, 1) if number & bit)
        matches = nodes.add("Cast", nodes.add("RegexFullMatch", cells, pattern=pattern), to=onnx.TensorProto.INT64)
        bits.append(nodes.add("Mul", matches, nodes.whole(bit)) if bit > 1 else matches)
    return nodes.add("Gather", nodes.whole(np.array([NEW, *choices.values()])), reduce(partial(nodes.add, "Add"), bits))
