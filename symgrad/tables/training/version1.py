"""A table's inputs as version 1 chose them. Its studies record only a digest of those, so they must be found again."""

import re
from dataclasses import replace

import numpy as np

from symgrad.tables.encoding import dataset
from symgrad.tables.encoding.dataset import Dataset
from symgrad.tables.encoding.encoder import Encoder
from symgrad.tables.options import Dialect
from symgrad.tables.reading import formats, identifiers
from symgrad.tables.reading.columns import Column, Labels
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.frames import Table
from symgrad.tables.reading.reader import opened
from symgrad.tables.training import choices, division, importance, problem
from symgrad.tables.training.problem import Problem
from symgrad.tables.training.procedure import Options, limited

_TIME = re.compile(r"(^|[\W_])(t|x|time|step|year|month|week|day|hour|age)s?$", re.I)


def problem_of(path: Table, target: str, options: Options) -> Problem:
    """Times are in UTC, a duration is text or a bare count, NA is a gap, and fewer numbers are identifiers."""
    table, network = choices.table(options.table, options.design), choices.declared(options.design)
    test, seed = table.test or str(dataset.TEST_SHARE), table.seed or 0
    with limited(options):
        data = dataset.load(path, target, table, options.dialect, network, _formats(path, target, options.dialect))
        held = dataset.share_or_file(test, "--test")
        share = held if isinstance(held, float) else 0
        dropped = _identifiers(division.split(data, share, seed)[0])
        columns = {name: _in_utc(column) for name, column in data.columns.items() if name not in dropped}
        data = replace(data, columns=columns, keep=frozenset(columns), identifiers=(*data.identifiers, *dropped))
        training, _ = division.split(data, share, seed)
        posed = problem.of(data, test, seed, options.dialect, Encoder.learn(training, medians=False), network)
    if table.importance:
        importance.check(posed)
    return posed


def _formats(path: Table, target: str, dialect: Dialect) -> dict[str, Format]:
    """Of the columns that would be read in another way today."""
    with opened(path, [target], dialect) as reader:
        file, aim = reader.file, reader.find([target])[target]
        found = {reader.names[i]: Format("number") for i in file.timed.keys() & file.numeric}
        spelt = [i for i in range(len(reader.names)) if i not in file.numeric and i != aim]
        for i, texts in zip(spelt, next(file.blocks()).texts(spelt)):
            form = formats.infer(reader.sampled(texts))
            if form and (form.kind != "number" or ":" in form.unit):
                found[reader.names[i]] = Format("date" if form.kind == "date" else "text", mixed=form.mixed)
    return found


def _in_utc(column: Column) -> Column:
    return column if isinstance(column, Labels) else column.real


def _identifiers(training: Dataset) -> list[str]:
    varied, y, rows = training.varied(), training.y, len(training.targets)

    def identifies(name: str, column: Column) -> bool:
        if isinstance(column, Labels):
            return identifiers.identifies(name, column, y, rows, False)
        if training.formats[name].kind == "date" or len(varied) == 1:
            return False
        ordered = np.sort(column)
        if (ordered != np.round(ordered)).any() or not np.diff(ordered).all():
            return False
        counts_rows = len(column) >= 10 and ordered[-1] - ordered[0] < 1.1 * rows
        return identifiers.named_so(name) or bool(counts_rows and not _TIME.search(name))

    return [name for name in varied if name not in training.keep and identifies(name, training.column(name))]
