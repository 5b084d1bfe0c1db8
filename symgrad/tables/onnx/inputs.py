"""A table's own columns as a graph's inputs, and `Feature.inputs` of them all, side by side.

Columns of one kind go through the same nodes as one matrix, so that a wide table gives a small graph.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx

from symgrad.models.onnx.nodes import Nodes, type_of
from symgrad.tables.encoding.features import EMPTY, NEW, PERIODS, Feature, spans
from symgrad.tables.onnx import dates, labels
from symgrad.tables.reading import cells
from symgrad.tables.reading.formats import ZONE

Features = Sequence[Feature]


def declared(
    nodes: Nodes,
    features: Features,
    missing: Collection[str],
    real: np.dtype,
    packed: bool,
    shape: Sequence[int] | None,
) -> tuple[str, np.dtype]:
    """Declare the inputs. Gives the matrix that `Model.inputs` scales, and its type.

    `packed` columns come in a matrix of numbers and one of text, or if they have a `shape`, as X in that shape.
    """
    numeric = [feature for feature in features if _kind(feature) == "number"]
    written = [feature for feature in features if _kind(feature) != "number"]
    if not packed:
        for feature in features:
            nodes.input(feature.column, real if _kind(feature) == "number" else object, [])
    given = []
    for name, some, dtype in ("X" if shape else "numbers", numeric, real), ("text", written, object):
        if some and packed:
            given.append(nodes.add("Flatten", nodes.input(name, dtype, shape or [len(some)])))
        else:
            given.append(_stacked(nodes, [feature.column for feature in some]) if some else "")
        if some:
            columns = [_described(feature, name if packed else feature.column) for feature in some]
            nodes.notes["columns"] = [*nodes.notes.get("columns", []), *columns]
    # In float32, the days since 1970 would be off by minutes.
    inner = np.dtype(np.float64) if any(feature.format.kind != "text" for feature in written) else real
    encoding = _Encoding(nodes, features, frozenset(map(cells.tidy, missing)), inner)
    encoding.numbers(given[0], numeric, real)
    encoding.dates(given[1], written)
    encoding.durations(given[1], written)
    encoding.labels(given[1], written)
    return encoding.matrix(), inner


def _kind(feature: Feature) -> str:
    """A duration comes as text. As a number, a data frame would give it in whatever unit it stores."""
    return "duration" if feature.format.unit == cells.HOURS else feature.format.kind


def _stacked(nodes: Nodes, columns: Sequence[str]) -> str:
    axis = nodes.whole([1])
    return nodes.add("Concat", *(nodes.add("Unsqueeze", column, axis) for column in columns), axis=1)


def _described(feature: Feature, input_: str) -> dict[str, Any]:
    more = {"unit": feature.format.unit * (_kind(feature) != "duration"), "labels": sorted(feature.known)}
    known = {"name": feature.column, "input": input_, "kind": _kind(feature)}
    return known | {key: value for key, value in more.items() if value}


class _Encoding:
    """Gathers blocks of the network's inputs, each with the places where its columns belong."""

    def __init__(self, nodes: Nodes, features: Features, missing: Collection[str], real: np.dtype) -> None:
        self.nodes, self.add, self.missing, self.real = nodes, nodes.add, missing, real
        self.places = {feature.column: own for feature, own in zip(features, spans(features))}
        self.blocks: list[str] = []
        self.order: list[int] = []

    def matrix(self) -> str:
        joined = self.add("Concat", *self.blocks, axis=1)
        return joined if self.order == sorted(self.order) else self._taken(joined, np.argsort(self.order).tolist())

    def _taken(self, matrix: str, columns: Sequence[int]) -> str:
        return self.add("Gather", matrix, self.nodes.whole(columns), axis=1)

    def _cast(self, block: str) -> str:
        return self.add("Cast", block, to=type_of(self.real))

    def _put(self, block: str, places: Sequence[int]) -> None:
        self.blocks.append(self._cast(block))
        self.order += places

    def _gaps(self, empty: str, features: Features) -> None:
        if marked := [n for n, feature in enumerate(features) if feature.gaps]:
            self._put(self._taken(empty, marked), [self.places[features[n].column][-1] for n in marked])

    def _amounts(self, values: str, features: Features) -> None:
        self._put(values, [self.places[feature.column][0] for feature in features])
        self._gaps(self.add("IsNaN", values), features)

    def _one_hot(self, codes: str, unknown: str, places: Sequence[range]) -> None:
        """`places` are those of each column's zeros and ones."""
        owners = [n for n, own in enumerate(places) for _ in own]
        positions = self.nodes.whole([position for own in places for position in range(len(own))])
        ones = self._cast(self.add("Equal", self._taken(codes, owners), positions))
        block = self.add("Where", self._taken(unknown, owners), self.nodes.constant(np.nan, self.real), ones)
        self._put(block, [place for own in places for place in own])

    def numbers(self, values: str, features: Features, given: np.dtype) -> None:
        if not features:
            return
        codes = set(cells.codes(self.missing))
        for cell in self.missing:
            with suppress(ValueError):
                codes |= {float(cell)} & {np.inf, -np.inf}
        # A column of float32 holds -999.9 only roughly. A whole number's neighbour could be a true value, though.
        with np.errstate(over="ignore"):
            rough = {float(np.float32(code)) for code in codes if not (abs(code) < 2**53 and code.is_integer())}
        self._amounts(
            self._without(values, codes | {code for code in rough if 0 < abs(code) < np.inf}, given), features
        )

    def _without(self, values: str, codes: Collection[float], dtype: np.dtype) -> str:
        for code in sorted(code for code in codes if np.isinf(code) or abs(code) <= float(np.finfo(dtype).max)):
            is_code = self.add("Equal", values, self.nodes.constant(code, dtype))
            values = self.add("Where", is_code, self.nodes.constant(np.nan, dtype), values)
        return values

    def dates(self, text: str, written: Features) -> None:
        if not (chosen := [n for n, feature in enumerate(written) if feature.format.kind == "date"]):
            return
        add, features = self.add, [written[n] for n in chosen]
        zoned = [feature.format.unit == ZONE for feature in features]
        days, ahead = dates.days(self.nodes, self._taken(text, chosen), zoned, self.missing)
        # A date that stands for a gap does so however it is written.
        for order in dict.fromkeys(feature.format.order for feature in features):
            own = self.nodes.constant([feature.format.order == order for feature in features], bool)
            codes = [code.real for code in cells.date_codes(self.missing, order)]
            days = add("Where", own, self._without(days, codes, self.real), days) if codes else days
        self._amounts(days, features)
        clocks = add("Concat", days, add("Add", days, ahead), axis=1)
        waves, weeks = [], []
        for n, feature in enumerate(features):
            places = self.places[feature.column]
            clock = {cycle: n + len(features) * cycle.startswith("local") for cycle in feature.cycles}
            periodic = [cycle for cycle in feature.cycles if cycle in PERIODS]
            waves += [(clock[cycle], PERIODS[cycle], places[1 + 2 * k]) for k, cycle in enumerate(periodic)]
            weeks += [(clock[cycle], places[feature.amounts :][:7]) for cycle in clock if cycle not in PERIODS]
        if waves:
            columns, periods, sines = zip(*waves)
            turns = add("Div", self._taken(clocks, columns), self._double(periods))
            angles = add("Mul", add("Sub", turns, add("Floor", turns)), self._double(2 * np.pi))
            self._put(add("Sin", angles), sines)
            self._put(add("Cos", angles), [place + 1 for place in sines])
        if weeks:
            columns, weekdays = zip(*weeks)
            day = add("Floor", self._taken(clocks, columns))
            number = add("Mod", add("Cast", day, to=onnx.TensorProto.INT64), self.nodes.whole(7))
            self._one_hot(number, add("IsNaN", day), weekdays)

    def durations(self, text: str, written: Features) -> None:
        if chosen := [n for n, feature in enumerate(written) if _kind(feature) == "duration"]:
            hours = dates.hours(self.nodes, self._taken(text, chosen), self.missing)
            self._amounts(self._without(hours, cells.codes(self.missing), self.real), [written[n] for n in chosen])

    def _double(self, values: Any) -> str:
        return self.nodes.constant(values, np.float64)

    def labels(self, text: str, written: Features) -> None:
        # The answers to a survey's questions, say, share one look-up.
        alike: dict[object, list[int]] = {}
        for n, feature in enumerate(written):
            if feature.format.kind == "text":
                alike.setdefault((feature.known, feature.format.literal), []).append(n)
        if not alike:
            return
        add, features = self.add, [written[n] for some in alike.values() for n in some]
        parts = (
            labels.codes(self.nodes, self._taken(text, some), written[some[0]], self.missing) for some in alike.values()
        )
        codes = add("Concat", *parts, axis=1)
        empty, new = (add("Equal", codes, self.nodes.whole(code)) for code in (EMPTY, NEW))
        unmarked = self.nodes.constant([not feature.gaps for feature in features], bool)
        places = [self.places[feature.column][: len(feature.labels)] for feature in features]
        self._one_hot(codes, add("Or", new, add("And", empty, unmarked)), places)
        self._gaps(empty, features)
