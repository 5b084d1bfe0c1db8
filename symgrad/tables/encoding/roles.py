"""The columns that --groups, --time and --weight name, which say how the rows are divided and how much each counts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from symgrad.tables.options import TableOptions
from symgrad.tables.reading import formats
from symgrad.tables.reading.cells import identity
from symgrad.tables.reading.columns import Column, Labels, absent
from symgrad.tables.reading.formats import Format
from symgrad.tables.reading.names import listed, quoted
from symgrad.tables.reading.reader import Reader

Flag = Literal["groups", "time", "weight"]
FLAGS: tuple[Flag, ...] = ("groups", "time", "weight")
_PERIOD = re.compile(r"(\d{4})([-/ ]{0,2}[QMWH]|[-/])(\d\d?)", re.I)  # 2024-03, 2024Q1, 2024-W07


@dataclass(frozen=True)
class Role:
    column: str
    format: Format


def named(options: TableOptions, reader: Reader, target: str) -> dict[Flag, str]:
    """The column that each option names, as the table spells it."""
    found: dict[Flag, str] = {}
    taken = {target: "the target"}
    for flag in FLAGS:
        if (given := getattr(options, flag)) is not None:
            found[flag] = name = reader.names[reader.find([given])[given]]
            if name in taken:
                raise ValueError(f"{quoted(name)} cannot be both {taken[name]} and --{flag}")
            taken[name] = f"--{flag}"
    return found


def known(names: Mapping[Flag, str]) -> dict[str, Format]:
    """Groups are read as labels, which keep every digit of a long number."""
    kinds = {"groups": formats.any_labels(), "weight": Format("number")}
    return {name: kinds[flag] for flag, name in names.items() if flag in kinds}


def columns_of(roles: Mapping[Flag, Role], columns: Mapping[str, Column]) -> dict[Flag, Column]:
    """Times are numbers, though they may be written as months or quarters, which are read as labels."""
    found = {flag: columns[role.column] for flag, role in roles.items()}
    if isinstance(time := found.get("time"), Labels):
        periods = [period for label in time.labels if (period := _PERIOD.fullmatch(label))]
        if len(periods) < len(time.labels) or len({period[2].upper() for period in periods}) > 1:
            fault = f"{quoted(roles['time'].column)} is read as labels: {listed(time.labels, 3)}"
            raise ValueError(f"--time needs numbers, dates, or periods such as 2024-03 or 2024Q1, and {fault}")
        found["time"] = time.mapped([100 * int(period[1]) + int(period[3]) for period in periods], np.nan)
    return found


def usable(
    roles: Mapping[Flag, Role], columns: Mapping[Flag, Column], rows: np.ndarray, file: str
) -> tuple[np.ndarray, list[str]]:
    """Those of the rows that have a time and a weight, with notes on the gaps."""
    notes = []
    for flag, column in columns.items():
        name, column = quoted(roles[flag].column), column[rows]
        lacking = absent(column)
        if lacking.all():
            raise ValueError(f"--{flag} names {name}, which is empty in every row of {file} that is used")
        if isinstance(column, Labels):
            note = f"Rows of {file} with no {name} count as a group each: {lacking.sum():,}."
            notes += [note] * bool(lacking.any())
            continue
        if flag == "weight":
            if (column < 0).any() or not (column > 0).any():
                raise ValueError(f"--weight needs weights above 0, and {name} holds {np.nanmin(column):g} in {file}")
            lacking |= column == 0
        if dropped := int(lacking.sum()):
            what = "empty or 0" if flag == "weight" else "empty"
            notes.append(f"Dropped {dropped:,} row{'s' * (dropped > 1)} of {file} in which {name} is {what}.")
            rows = rows[~lacking]
    return rows, notes


def group_numbers(column: Labels) -> np.ndarray:
    """A row with no label is a group of its own."""
    gaps = absent(column)
    return np.where(gaps, len(column.labels) + np.cumsum(gaps) - 1, column.codes).astype(np.int32)


def check_apart(first: Mapping[Flag, Column], second: Mapping[Flag, Column], one: str, other: str) -> None:
    """Refuse rows that the user divided, if they share groups or if the `second` are not the later."""
    if isinstance(ours := first.get("groups"), Labels) and isinstance(theirs := second["groups"], Labels):
        seen = {identity(label) for label in _present(ours)}
        if shared := [label for label in _present(theirs) if identity(label) in seen]:
            cure = "keep each group on one side, or leave out --groups"
            raise ValueError(f"{one} and {other} share the group{'s' * (len(shared) > 1)} {listed(shared, 3)}; {cure}")
    before, after = first.get("time"), second.get("time")
    if not isinstance(before, np.ndarray) or not isinstance(after, np.ndarray):
        return
    if early := np.count_nonzero(after.real <= before.real.max()):
        fault = f"{other} must all be later than {one}, and {early:,} {'is' if early == 1 else 'are'} not"
        raise ValueError(f"with --time, {fault}")


def _present(column: Labels) -> list[str]:
    return [column.labels[code] for code in np.flatnonzero(column.counts())]
