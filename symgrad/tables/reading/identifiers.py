"""Telling a column that only identifies or counts the rows from one that measures something.

Row numbers give the target away wherever the rows were sorted by it, so they are known by their values. Their name
depends on the program that wrote them.
"""

import re

import numpy as np

from symgrad.tables.reading.columns import Column, Labels

_ID = re.compile(r"(?i:(^|[\W_])(id|uid|key|idx|index|no|nr|number)$|^(id|unnamed)([\W_]|$)|^(row|#)\w*$)|[a-z]I[dD]$")
_TIME = re.compile(r"(^|[\W_])(t|time|step|year|month|week|day|hour|age)s?$", re.I)
_FEWEST_ROWS = 10
# Of numbers that recur, a name must say more: an index or a number may well be an amount.
_PEOPLE = "person|subject|subj|patient|participant|respondent|individual|customer|cust|client|user|employee|student"
_THINGS = (
    "household|hh|family|school|firm|company|store|shop|account|order|product|item|device|site|player|case|session"
)
_NAMES_ONE = re.compile(
    rf"(?i:(^|[\W_])(id|uu?id|guid)$|^id[\W_]|^({_PEOPLE}|nr|pid)$|({_PEOPLE}|{_THINGS})[\W_]?id$"
    rf"|(^|[\W_])({_PEOPLE}|{_THINGS})[\W_]?(no|nr|num|number|key|code)\.?$)|[a-z]I[dD]$"
)
# As a number, a household may be its size and a school its years.
_MAY_NAME_ONE = re.compile(_THINGS, re.I)
_MANY = 30


def named_so(name: str) -> bool:
    return _ID.search(name) is not None


def recurs(name: str, column: Column) -> bool:
    """Whether the column says who or what a row is about, and some have several rows. A flag of two values does not."""
    if not (sure := _NAMES_ONE.search(name)) and (isinstance(column, Labels) or not _MAY_NAME_ONE.fullmatch(name)):
        return False
    values = column.codes[column.codes >= 0] if isinstance(column, Labels) else column[~np.isnan(column)]
    different = len(np.unique(values))
    if not 2 < different < len(values) or (values != np.round(values)).any():
        return False
    in_runs = different >= _FEWEST_ROWS and np.count_nonzero(np.diff(values)) == different - 1
    return bool(sure or in_runs or different >= _MANY)


def identifies(name: str, column: Column, y: np.ndarray, file_rows: int, alone: bool) -> bool:
    """`column` and `y` hold some of the file's rows, in order. The column may be `alone` in having anything to say."""
    if isinstance(column, Labels):
        counts = column.counts()
        return counts.sum() > 2 and np.count_nonzero(counts == 1) >= 0.9 * counts.sum()
    if (column[:100] % 1 > 0).any():
        return False
    known = ~np.isnan(column)
    values = column[known]
    if len(values) < 2 or (values != np.round(values)).any():
        return False
    steps, gaps = np.diff(values), np.diff(np.sort(values)).astype(np.float64)
    if not gaps.all():  # the numbers start again in each of several tables that were joined
        return (
            named_so(name) and len(values) >= _FEWEST_ROWS and bool(np.median(steps) == 1 and np.mean(steps > 0) > 0.9)
        )
    if named_so(name):
        return True
    if len(values) < _FEWEST_ROWS:
        return False
    in_order = (steps > 0).all() or (steps < 0).all()
    from_the_start = 0 <= values.min() <= min(5 * gaps.mean(), gaps.sum() / 4)
    counting = gaps.min() == 1 and gaps.sum() < (5 if from_the_start else 1.1) * file_rows
    if not (in_order or (counting and from_the_start)):
        return False
    timed = _TIME.search(name) is not None
    if counting and not (alone or timed or name == "x"):
        return True
    # An amount may well rise with time, or along a grid such as 0, 20, 40.
    if y.dtype.kind == "f" and (timed or not (gaps % 5).any()):
        return False
    return (from_the_start or not timed) and _is_sorted(y[known][np.argsort(values)], gaps)


def _is_sorted(y: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether the classes come in runs, or the amounts in order by uneven steps, which no smooth curve takes."""
    if y.dtype.kind != "f":
        shares = np.bincount(y) / len(y)
        return bool(np.mean(y[1:] != y[:-1]) < (1 - shares @ shares) / 2)
    slopes = np.diff(y / (np.abs(y).max() or 1)) / gaps
    return bool(
        ((slopes >= 0).all() or (slopes <= 0).all()) and np.median(abs(np.diff(slopes))) >= np.median(abs(slopes)) / 3
    )
