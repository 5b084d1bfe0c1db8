"""What a user may choose about a table, its network and its fit. None leaves the choice to symgrad.

The command line makes an option of each field, so this file imports nothing heavy.
"""

# ruff: noqa: RUF009 (option is a field)

import os
from dataclasses import dataclass, field, make_dataclass, replace
from itertools import combinations
from numbers import Real
from typing import Any, Literal, Self

from symgrad.runtime.training.options import WRITTEN, kind_of


def option(description: str, metavar: str | None = None) -> Any:
    return field(default=None, metadata={"help": description, "metavar": metavar})


@dataclass(frozen=True)
class OptionGroup:
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def over(self, earlier: dict[str, Any]) -> Self:
        """These choices, with `earlier` ones where they make none."""
        return replace(self, **(earlier | self.given()))


@dataclass(frozen=True)
class Dialect(OptionGroup):
    """Reading the file"""

    encoding: str | None = option("The text's encoding, such as cp1252 or utf-16. UTF-8 by default.", "NAME")
    decimal: Literal["point", "comma"] | None = option("The decimal mark, where the file leaves it open.")
    dates: Literal["dmy", "mdy"] | None = option("Day or month first, where the file leaves it open.")
    missing: list[str] | None = option("A cell to count as empty, such as -999. Repeat for each.", "TEXT")
    label: list[str] | None = option("A cell that is a label, such as NA or Total. Repeat for each.", "TEXT")
    header: bool | None = option("Whether a row names the columns. With none, they are called 1, 2, ...")


@dataclass(frozen=True)
class TableOptions(OptionGroup):
    """Columns and rows"""

    task: Literal["regression", "classification"] | None = option("By default, chosen from the target's values.")
    ignore: list[str] | None = option("Columns to leave out, separated by commas.", "COLUMNS")
    keep: list[str] | None = option("Columns to use, though they seem only to identify a row.", "COLUMNS")
    categories: list[str] | None = option("Columns that hold labels, though they look like numbers.", "COLUMNS")
    test: str | None = option("The share of rows held out for the score (0.2), or a file of them.", "SHARE|FILE")
    groups: str | None = option("Keep the rows of each group, such as a person, on one side of every split.", "COLUMN")
    time: str | None = option("Hold out the latest rows, by this column, in every split.", "COLUMN")
    weight: str | None = option("How much each row counts, in training and in the scores.", "COLUMN")
    importance: bool | None = option("Measure how much the test error rises when each column is shuffled.")
    seed: int | None = option("Fixes the test rows, the first weights, the order and dropout. 0 by default.", "N")


@dataclass(frozen=True)
class NetworkOptions(OptionGroup):
    """Network (by default, chosen for the table's size)"""

    hidden: str | None = option("The hidden layers' widths, such as 64,64; 0 for a linear model.", "WIDTHS")
    model: str | None = option("A whole network: shorthand such as 4-16:relu-1, islr, mlpr or a TOML file.", "MODEL")
    activation: str | None = option("The hidden layers' activation: a name, or a formula in z.")
    loss: str | None = option("A loss's name, or a formula in f and y.")
    dropout: str | None = option("The share of units dropped: one rate, or one for each hidden layer.", "RATES")
    ridge: str | None = option("The penalty on squared weights, for all layers or for each.", "VALUES")
    lasso: str | None = option("The penalty on absolute weights, for all layers or for each.", "VALUES")


# Those of `fit`, with two that may be more than numbers here. The seed is the table's.
_FIT = {
    name: (kind_of(name) | None, option(each.metadata["help"])) for name, each in WRITTEN.items() if name != "seed"
} | {
    "batch_size": (str | None, option("Rows in each update; all for full-batch descent.", "N|all")),
    "validation": (str | None, option("The share of training rows that decide when to stop, or a file.", "SHARE|FILE")),
    "members": (int | None, option("How many networks are averaged.", "N")),
    "bins": (int | None, option("Quantile bins for each column of numbers; 0 for plain standardised inputs.", "N")),
    "linear": (bool | None, option("Let a linear model join the average, where validation favours it.")),
    "noise": (float | None, option("Add Gaussian noise of this spread to what the network is given.", "SPREAD")),
}
_Fit: Any = make_dataclass("Fit", [(name, a, b) for name, (a, b) in _FIT.items()], bases=(OptionGroup,), frozen=True)


@dataclass(frozen=True)
class FitOptions(_Fit):
    """Fit (by default, chosen for the table's size)"""


def check_apart(tables: dict[str, Any]) -> None:
    """One file or frame in two of these roles would let the rows that are held out shape the model."""
    for (first, one), (second, other) in combinations(tables.items(), 2):
        if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
            if os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other):
                raise ValueError(f"{other} is both {first} and {second}; rows held out need their own file, or a share")
        elif one is other and not isinstance(one, Real | None):
            raise ValueError(f"one frame is both {first} and {second}; rows held out need their own, or a share")
