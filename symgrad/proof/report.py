"""What `verify` and `check` answer with."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from textwrap import indent
from typing import Literal

from rich.cells import cell_len, set_cell_size


@dataclass(frozen=True)
class Check:
    """One claim and what was found. `group` is the heading that it prints under."""

    name: str
    passed: bool
    detail: str
    group: str = ""

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True, repr=False)
class Report:
    """True if there are checks and every one passed."""

    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(self.checks)

    @property
    def failures(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.passed)

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        blocks = []
        for heading, group in groupby(self.checks, key=lambda check: check.group):
            checks = list(group)
            width = max(cell_len(check.name) for check in checks)
            lines = [f"{'✓' if check else '✗'} {set_cell_size(check.name, width)}  {check.detail}" for check in checks]
            blocks.append(f"{heading}\n{indent(chr(10).join(lines), '  ')}".lstrip("\n"))
        failed = len(self.failures)
        total = f"{len(self)} check{'s' * (len(self) != 1)}"
        return "\n\n".join([*blocks, f"{failed} of {total} FAILED." if failed else f"{total} passed."])


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    """A report on one formula. `method` says how it was judged; `slip` is the kind of mistake, where one fits.

    `hint` is the advice that is printed. `mended` is the formula with that advice taken, and is not printed.
    """

    method: Literal["proved", "numerical", "shape"]
    slip: str | None = None
    counterexample: str | None = None
    hint: str | None = None
    mended: str | None = None

    def __str__(self) -> str:
        (check,) = self.checks
        return f"{'✓ Right' if check else '✗ Wrong'}: {check.name}\n{indent(check.detail, '  ')}"
