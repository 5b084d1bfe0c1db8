"""A table with a target."""

# ruff: noqa: B008 (the groups of options are frozen)

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from symgrad.models import columns as placing
from symgrad.tables.encoding import roles as casting
from symgrad.tables.encoding.roles import Flag, Role
from symgrad.tables.encoding.target import Target, choose
from symgrad.tables.options import Dialect, TableOptions
from symgrad.tables.reading import cells, formats, names
from symgrad.tables.reading.columns import Column, Labels, absent
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.frames import Frame, Table
from symgrad.tables.reading.reader import Reader, opened

TEST_SHARE = 0.2
_CAPITALS = re.compile(r"(?!TRUE$|FALSE$|YES$)[A-Z]{2,5}")


@dataclass(frozen=True)
class Dataset:
    """Some `rows` of a file's columns. Subsets share the columns, so they cost no memory."""

    columns: dict[str, Column]  # the inputs
    formats: dict[str, Format]
    target: Target
    targets: np.ndarray  # for every row of the file
    rows: np.ndarray
    keep: frozenset[str] = frozenset()  # columns that are not to be taken for identifiers
    identifiers: tuple[str, ...] = ()  # those so plain that they were not read
    notes: tuple[str, ...] = ()
    header: tuple[str, ...] = ()  # all the file's columns
    placed: placing.Columns | None = None  # if the columns are the entries of a network's x
    roles: dict[Flag, Role] = field(default_factory=dict)
    aside: dict[Flag, Column] = field(default_factory=dict)  # the columns of the roles

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> "Dataset":
        return replace(self, rows=self.rows[positions])

    def column(self, name: str) -> Column:
        return self.columns[name][self.rows]

    def varied(self) -> list[str]:
        """The columns that differ among these rows. One that is either one value or empty does: it says which."""
        return [name for name in self.columns if not _constant(self.column(name))]

    def by_role(self) -> dict[Flag, Column]:
        return {flag: column[self.rows] for flag, column in self.aside.items()}

    @property
    def y(self) -> np.ndarray:
        """Amounts in the user's units, or class numbers."""
        return self.targets[self.rows] if self.target.classes is None else self.targets[self.rows].astype(np.int32)


def _constant(column: Column) -> bool:
    values = column.codes if isinstance(column, Labels) else column
    return bool(absent(column).all() or (values == values[0]).all())


def load(
    path: Table,
    target: str,
    options: TableOptions = TableOptions(),
    dialect: Dialect = Dialect(),
    network: Any = None,
    settled: Mapping[str, Format] | None = None,
) -> Dataset:
    """The rows of a file that have a target. `network` is the user's own, and `settled` formats are not guessed."""
    with opened(path, [target], dialect) as reader:

        def spelled(lists: Sequence[str] | None) -> list[str]:
            return [reader.names[i] for i in reader.find(names.split(lists or [], reader.names)).values()]

        target = reader.names[reader.find([target])[target]]
        # A name that two columns share can be ignored, though it could not be used.
        unique = list(dict.fromkeys(reader.names))
        ignored = {unique[i] for i in names.find(names.split(options.ignore or [], unique), unique, str(path)).values()}
        if target in ignored:
            raise ValueError(f"{names.quoted(target)} is the target, so it cannot be ignored")
        categories, keep = spelled(options.categories), frozenset(spelled(options.keep))
        cast = casting.named(options, reader, target)
        ignored |= casting.known(cast).keys()  # a time stays an input
        labelled = [*categories, target] if options.task == "classification" else categories
        inputs = [name for name in unique if name != target and name not in ignored]
        given = {name: form for name, form in (settled or {}).items() if name not in ignored}
        known = {name: formats.any_labels() for name in labelled if name not in ignored}
        known |= {name: form for name, form in given.items() if name not in known or form.kind == "text"}
        placed = None
        if network is not None and placing.are_placed(network):
            if labels := [name for name in inputs if name in known]:
                raise ValueError(
                    f"this network takes each column as a number, so {names.quoted(labels[0])} cannot be a category"
                )
            network = placing.with_width(network, len(inputs))
            placed, reader.limits = placing.of(network), placing.limits(network, inputs)
            known |= {name: Format("number") for name in inputs}
        amounts = {cast.get("time"), target if options.task == "regression" else None}
        typed = {reader.names[i] for i in reader.file.labelled} - amounts - ignored
        known = {name: formats.any_labels() for name in unique if name in typed} | known
        wanted = list(dict.fromkeys([*inputs, *cast.values()]))
        columns = reader.whole(wanted, target, known | casting.known(cast), keep | set(cast.values()))
    gaps: list[str] = []
    for name, column in columns.items():
        if isinstance(column, Labels):
            literal = _literal(name, column, dialect.label or (), name == target)
            columns[name] = column.without(cells.NO_LABEL.difference(literal))
            reader.formats[name] = replace(reader.formats.get(name, Format("text")), literal=literal)
            if name == target:
                gaps = sorted(cells.NO_LABEL.difference(literal).intersection(column.labels))
    cases = _cases(columns)
    column = columns.pop(target)
    if absent(column).all():
        raise ValueError(f"the target {names.quoted(target)} is empty in every row")
    chosen, reason = choose(target, column, reader.formats[target], reader.sample, options.task)
    roles = {flag: Role(name, reader.formats[name]) for flag, name in cast.items()}
    data = _dataset(path, columns, reader, chosen, column, inputs, roles)
    task = f"{chosen.task.capitalize()}: {names.quoted(target)} {reason}."
    empty = [f"In the target, {names.listed(gaps)} counts as empty (--label makes it a class)."] * bool(gaps)
    notes = (task, *empty, *cases, *data.notes)
    return replace(data, keep=keep, identifiers=tuple(reader.identifiers), notes=notes, placed=placed)


def _cases(columns: Mapping[str, Column]) -> list[str]:
    """A note on labels that differ only in letter case. They may be slips, or they may be genotypes."""
    pairs: dict[str, list[str]] = {}
    for name, column in columns.items():
        first: dict[str, str] = {}
        for label in column.labels if isinstance(column, Labels) else ():
            if (other := first.setdefault(label.casefold(), label)) != label:
                pairs[name] = [other, label]
                break
    if not pairs:
        return []
    example = names.listed(next(iter(pairs.values())))
    return [f"Kept labels apart that differ only in letter case (such as {example}), in: {names.listed([*pairs])}."]


def _literal(name: str, column: Labels, given: Sequence[str], is_target: bool) -> tuple[str, ...]:
    """The cells that are labels in this column, though elsewhere they are empty. NA is one among codes like EU."""
    literal = cells.NO_LABEL.intersection(given, column.labels)
    others = [label for label in column.labels if label not in cells.NO_LABEL]
    if "NA" in column.labels and "NA" not in literal and others and all(map(_CAPITALS.fullmatch, others)):
        # In an input, a gap is a label like the others. In the target it is not, and R writes one as NA.
        if is_target and not absent(column).any():
            doubt = f"'NA' could be a class like {names.quoted(others[0])}, or a gap"
            raise ValueError(f"in the target {names.quoted(name)}, {doubt}; say which with --label NA or --missing NA")
        literal |= {"NA"}
    return tuple(sorted(literal))


def load_like(
    path: Table,
    known: Mapping[str, Format],
    target: Target,
    dialect: Dialect,
    network: Any = None,
    roles: Mapping[Flag, Role] | None = None,
) -> Dataset:
    """A file whose columns are known already, such as a file of test rows."""
    roles = dict(roles or {})
    wanted = {**known, **{role.column: role.format for role in roles.values()}}
    with opened(path, [*wanted, target.name], dialect.over({"header": True})) as reader:
        if network is not None and placing.are_placed(network):
            reader.limits = placing.limits(placing.with_width(network, len(known)), known)
        columns = reader.whole(list(wanted), target.name, {**wanted, target.name: target.format})
    return _dataset(path, columns, reader, target, columns.pop(target.name), known, roles)


def _dataset(
    path: Table,
    columns: dict[str, Column],
    reader: Reader,
    target: Target,
    y: Column,
    inputs: Iterable[str],
    roles: dict[Flag, Role],
) -> Dataset:
    targets = target.values(y, str(path))
    rows = np.flatnonzero(~np.isnan(targets))
    if not len(rows):
        raise ValueError(f"{path} has no row with a value for {names.quoted(target.name)}")
    dropped = len(targets) - len(rows)
    notes = reader.file.notes()
    notes += [f"Dropped {dropped:,} row{'s' * (dropped > 1)} of {path.name} with no target."] * bool(dropped)
    aside = casting.columns_of(roles, columns)
    rows, gaps = casting.usable(roles, aside, rows, path.name)
    columns = {name: columns[name] for name in inputs if name in columns}
    data = Dataset(columns, reader.formats, target, targets, rows, notes=(*notes, *gaps), header=tuple(reader.names))
    return replace(data, roles=roles, aside=aside)


class HeldFrame(str):
    """A frame of rows for --test or --validation. As text, which is all that a model file keeps, it is its title."""

    frame: Frame

    @staticmethod
    def title_for(flag: str) -> str:
        return f"the {flag.lstrip('-')} frame"

    @classmethod
    def of(cls, table: Any, flag: str) -> "HeldFrame":
        held = cls(cls.title_for(flag))
        held.frame = Frame(table, str(held))
        return held


def share_or_file(option: str, flag: str) -> float | Table:
    if isinstance(option, HeldFrame):
        return option.frame
    if option == HeldFrame.title_for(flag):
        raise ValueError(f"the model was trained with a frame for {flag}; to resume, give those rows again")
    try:
        share = float(option)
    except ValueError:
        if not Path(option).exists():
            raise ValueError(f"{flag} takes a share, such as 0.2, or a file; there is no file {option}") from None
        return Path(option)
    if not 0 <= share < 1:
        raise ValueError(f"{flag} takes a share from 0 up to 1, such as 0.2, not {option}")
    return share
