"""Choosing a table's inputs from its training rows, and turning any rows into a matrix of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symgrad.models import extremes
from symgrad.models.blocks import blocks
from symgrad.models.columns import Columns
from symgrad.models.scaling import Scaling
from symgrad.tables.encoding.dataset import Dataset
from symgrad.tables.encoding.features import PERIODS, Feature, spans
from symgrad.tables.reading.cells import HOURS, identity
from symgrad.tables.reading.columns import Column, Labels, absent
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.identifiers import identifies, recurs
from symgrad.tables.reading.names import listed

MOST_LABELS = 1000
MOST_INPUTS = 50_000
_CELLS_A_COLUMN = 2**26  # a long table gives each text column fewer 0/1 columns
_CELLS_AT_ONCE = 2**20
_IDENTIFIERS = "Dropped, as they only identify a row (--keep uses them)"
_REPEATED = "Dropped, as they are identifiers that recur ({}--categories uses them as labels)"
_REPEATED_LABELS = "Used as labels, though they are identifiers that recur ({}--ignore leaves them out)"
_SWAMPED = "A few extreme values swamp the rest (correct them, or count a code as empty with --missing), in"
_GROUPS = "--groups gives the score for new ones; "
# An input is far out beyond this many standard deviations, if it is also well beyond all those of training.
_FAR = 6


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    scaling: Scaling
    notes: tuple[str, ...] = ()

    @classmethod
    def learn(cls, data: Dataset, medians: bool = True) -> "Encoder":
        """The inputs, fills and scales that these rows alone suggest. Without `medians`, every centre is a mean."""
        if data.placed is not None:
            return cls._in_place(data, data.placed)
        features, scalings = [], []
        remarks = {_IDENTIFIERS: list(data.identifiers)}
        varied = dict.fromkeys(data.varied())
        y = data.y
        advice = "" if "groups" in data.roles else _GROUPS
        for name in varied:
            column, form = data.column(name), data.formats[name]
            optional = name not in data.keep and form.kind != "date"
            of_a_row = optional and identifies(name, column, y, len(data.targets), len(varied) == 1)
            recurring = optional and recurs(name, column)
            if recurring and not isinstance(column, Labels):
                remarks.setdefault(_REPEATED.format(advice), []).append(name)
                continue
            if of_a_row:
                remarks[_IDENTIFIERS].append(name)
                continue
            if recurring and advice:
                remarks.setdefault(_REPEATED_LABELS.format(advice), []).append(name)
            feature = _text(name, column, form) if isinstance(column, Labels) else _amount(name, column, form)
            scalings.append(scaling := _scaling(feature, column, medians))
            if not isinstance(column, Labels):
                ends = np.array([np.nanmin(column.real), np.nanmax(column.real)], np.float64)
                feature = replace(feature, reach=float(abs((ends - scaling.centre[0]) / scaling.scale[0]).max()))
                if np.isfinite(scaling.scale[0]) and extremes.is_swamped(column.real, scaling.scale[0]):
                    remarks.setdefault(_SWAMPED, []).append(name)
            features.append(feature)
            for remark in _remarks(feature, column):
                remarks.setdefault(remark, []).append(name)
        if constant := [name for name in data.columns if name not in varied]:
            remarks["Dropped, as they never vary"] = constant
        notes = tuple(f"{remark}: {listed(names)}." for remark, names in remarks.items() if names)
        if not features:
            raise ValueError(" ".join(["no column is left to predict from.", *notes]))
        encoder = cls(tuple(features), Scaling.joined(scalings), notes)
        if encoder.width > MOST_INPUTS:
            raise ValueError(f"the columns give {encoder.width:,} inputs; the limit is {MOST_INPUTS:,}")
        return encoder

    @classmethod
    def _in_place(cls, data: Dataset, placed: Columns) -> "Encoder":
        """Each column as one input, whatever it holds."""
        scalings, counts, ends = [], [], []
        for name in data.columns:
            column = np.asarray(data.column(name))
            scalings.append(Scaling.learn(column[:, None], keep_binary=False))
            counts.append(np.count_nonzero(~np.isnan(column)))
            ends.append([np.fmin.reduce(column), np.fmax.reduce(column)])
        scaling = placed.scaling(Scaling.joined(scalings), np.array(counts))
        reach = np.zeros(placed.channels.max() + 1)
        np.fmax.at(reach, placed.channels, abs(scaling.apply(np.transpose(ends), np.float64)).max(axis=0))
        features = (
            Feature(name, data.formats[name], reach=float(reach[k])) for name, k in zip(data.columns, placed.channels)
        )
        gaps = [name for name, count in zip(data.columns, counts) if count < len(data)]
        notes = [_placed_note(placed)]
        notes += [f"Filled the empty cells of: {listed(gaps)}."] * bool(gaps)
        return cls(tuple(features), scaling, tuple(notes))

    @property
    def width(self) -> int:
        return len(self.scaling.centre)

    @property
    def formats(self) -> dict[str, Format]:
        return {feature.column: feature.format for feature in self.features}

    def names(self) -> list[str]:
        return [name for feature in self.features for name in feature.names()]

    def matrix(self, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
        """The rows' inputs, filled and scaled, in float32."""
        X = np.empty((len(rows), self.width), np.float32)
        for part in blocks(len(rows), self.width, _CELLS_AT_ONCE, fewest=256):
            parts = [feature.inputs(columns[feature.column][rows[part]]).T for feature in self.features]
            with np.errstate(over="ignore"):
                block = self.scaling.apply(np.vstack(parts).T, out=X[part])
            if not np.isfinite(block).all():
                row, position = np.argwhere(~np.isfinite(block))[0]
                empty = np.isnan(block[row, position])
                fault = (
                    "an empty cell, which this model cannot fill" if empty else "a value far beyond those of training"
                )
                raise ValueError(f"column {listed([self.names()[position]])} has {fault}")
        return X

    def far_out(self, X: np.ndarray) -> list[str]:
        """The columns in which these encoded rows go far beyond those of training."""
        reach = np.maximum(X.max(axis=0, initial=0), -X.min(axis=0, initial=0))
        standardised = (self.scaling.centre != 0) | (self.scaling.scale != 1)
        starts = (own.start for own in spans(self.features))
        return [
            feature.column
            for feature, start in zip(self.features, starts)
            if feature.amounts and standardised[start] and reach[start] > max(_FAR, 1.5 * feature.reach)
        ]

    def __call__(self, data: Dataset) -> np.ndarray:
        return self.matrix(data.columns, data.rows)


def far_out_note(columns: Sequence[str], rows: str, bounded: bool = False) -> list[str]:
    effect = f"have only a bounded effect on some {rows}" if bounded else f"make the predictions for some {rows} unsafe"
    return [f"Values far beyond those of training {effect}, in: {listed(columns)}."] * bool(columns)


def _placed_note(placed: Columns) -> str:
    scales, looked_up = len(set(placed.channels[placed.limits == 0])), np.count_nonzero(placed.limits)
    scaled = "" if not scales else ", with one scale" if scales == 1 else ", with a scale for each channel"
    words = f" It looks up {looked_up:,} of them, which the linear baseline takes as amounts." * bool(looked_up)
    return f"The {len(placed.limits):,} columns are the network's input, in order{scaled}.{words}"


def _text(name: str, column: Labels, form: Format) -> Feature:
    counts, gaps = column.counts(), bool(absent(column).any())
    most = min(MOST_LABELS, max(32, _CELLS_A_COLUMN // len(column)))
    commonest = np.argsort(-counts, kind="stable")[:most]
    labels = sorted((column.labels[code] for code in commonest if counts[code]), key=identity)
    if len(labels) == 2:
        return Feature(name, form, gaps, (labels[1],), reference=labels[0])
    return Feature(name, form, gaps, tuple(labels))


def _amount(name: str, column: np.ndarray, form: Format) -> Feature:
    values = column[~np.isnan(column)]
    cycles = []
    if form.kind == "date":
        # A cycle that the rows do not go round tells nothing new, and misleads beyond them.
        local, values = values.real + values.imag, values.real
        span, zones = np.ptp(values), np.ptp(local - values) > 1e-6
        cycles += ["year"] * bool(span >= 0.9 * PERIODS["year"] and len(np.unique(values % PERIODS["year"] // 15)) > 2)
        cycles += ["day"] * bool(span >= 0.5 and np.ptp(values % 1) > 1e-6)
        cycles += ["local day"] * bool(zones and np.ptp(local % 1) > 1e-6)
        week = "local week" if (local != values).any() else "week"
        cycles += [week] * bool(span >= 7 and np.ptp(np.floor(local) % 7) > 0)
    return Feature(name, form, len(values) < len(column), cycles=tuple(cycles))


def _scaling(feature: Feature, column: Column, medians: bool) -> Scaling:
    """Amounts are standardised. A 0/1 stays as it is, and where it is not known it gets its mean."""
    parts = []
    if not isinstance(column, Labels):
        amounts = feature.inputs(column)[:, : feature.amounts]
        plain = Scaling.learn(amounts, keep_binary=False)
        parts.append(extremes.recentred(plain, amounts) if medians else plain)
    if flags := len(feature.names()) - feature.amounts:
        ones, known = np.zeros((2, flags))
        for part in blocks(len(column), flags, _CELLS_AT_ONCE):
            block = feature.inputs(column[part])[:, feature.amounts :]
            ones, known = ones + (block == 1).sum(axis=0), known + (block >= 0).sum(axis=0)
        parts.append(Scaling(ones / known, np.zeros(flags), np.ones(flags)))
    return Scaling.joined(parts)


def _remarks(feature: Feature, column: Column) -> list[str]:
    capped = isinstance(column, Labels) and np.count_nonzero(column.counts()) > max(2, len(feature.labels))
    remarks = {
        "Read as dates": feature.format.kind == "date",
        "Read as hours": feature.format.unit == HOURS,
        "Read as labels, though they mix numbers with text": feature.format.mixed,
        f"Read {listed(feature.format.literal)} as a label (--missing counts it as empty) in": feature.format.literal,
        "Filled the empty cells of": feature.gaps,
        f"Kept the {len(feature.labels):,} commonest labels of": capped,
    }
    return [remark for remark, applies in remarks.items() if applies]
