"""What one cell's text means: nothing, a number, a date or a label."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

# A column of labels has fewer ways to say nothing than a column of numbers: "None" and "-" are fair labels.
NO_LABEL = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N"})
NO_NUMBER = re.compile(r"[-–—.?]*|#?n[./]?a\.?|n\.d\.|na[nt]|none|null|nil|missing|unknown|#[a-z/0]+[!?]", re.I)

# Full-width characters, and the typographer's minus signs, apostrophe and spaces. NFKC would turn 10² into 102.
_PLAIN = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | str.maketrans("−–’\xa0\u202f", "--'  ")
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}|[A-Z]{{3}}(?= )) ?(?P<inner_sign>[-+]?))?"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][-+]?[0-9]+)?(?P<last_sign>-?)"
    rf" ?(?P<after>{_CURRENCY}|[%‰]|°[CF]?|(?![²³¹⁰-⁹¼-¾⅐-⅞])[^\W\d_]{{1,12}}(?:/[^\W\d_]{{1,5}})?|[kcm]?m[23])?"
)
# The digits of a number under each decimal mark. Groups of two are the Indian 1,23,456.
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}([{other}' ])(?:\d{{2,3}}\1)*\d{{3}})(?:[{mark}]\d*)?")
    for mark, other in [(".", ","), (",", ".")]
}

_BARE = r"[-+]?(?:[0-9]++{0}?[0-9]*+|{0}[0-9]+)(?:[eE][-+]?[0-9]+)?"
PLAIN_NUMBERS = {mark: re.compile(_BARE.format(f"[{mark}]" if mark else "(?:)")) for mark in (".", ",", None)}
_NO_MONEY = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")  # zero, in a spreadsheet's accounting format
_DURATION = re.compile(r"([0-9]{1,9})((?::[0-5][0-9]){1,2})(\.[0-9]+)?")
# As pandas, Python and DuckDB write them. The time is added to the days, even where those are negative.
_DAYS_AND_TIME = re.compile(r"(-?[0-9]{1,8}) days?,? \+?([0-9]{1,2}):([0-5][0-9]):([0-5][0-9])(?:\.([0-9]+))?")
HOURS = "0:00:00"  # the unit of such durations

_MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
_MONTHS += ["august", "september", "october", "november", "december"]
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
_DAYS = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>19\d\d|20\d\d)-(?P<month>\d\d)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
    r"(?P<day>\d\d?)\.?[- ](?P<name>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
    r"(?P<name>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
]
_DATES = [re.compile(rf"{day}(?:,?[ t]{_CLOCK})?") for day in _DAYS] + [re.compile(_CLOCK)]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def tidy(cell: str) -> str:
    """The cell with one spelling of accents and of spaces, and no padding."""
    return " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").split())


def identity(label: str) -> str:
    """What stays the same when a spreadsheet saves a label again: TRUE is true, and 1.0 is 1."""
    if label.lower() in ("true", "false"):
        return label.lower()
    return label[:-2] if label.endswith((".0", ",0")) and label[:-2].lstrip("-").isdecimal() else label


def is_blank(cell: str) -> bool:
    """Whether a cell in a column of numbers or dates says that it has no value."""
    return cell in NO_LABEL or NO_NUMBER.fullmatch(cell) is not None


def plain(cell: str, decimal: str | None) -> float:
    """The value of bare digits, with at most this decimal mark. NaN if the cell is empty, and otherwise infinity."""
    if PLAIN_NUMBERS[decimal].fullmatch(cell):
        return float(cell.replace(",", "."))
    return math.inf if cell else math.nan


def number(cell: str, decimal: str) -> tuple[float, str] | None:
    """The cell's value and the unit written beside it, or None if it is not a number with this decimal mark."""
    if math.isfinite(value := plain(cell, decimal)):
        return value, ""
    text = cell.translate(_PLAIN)
    if nothing := _NO_MONEY.fullmatch(text):
        return 0.0, nothing[1] or nothing[2]
    if duration := _DURATION.fullmatch(text):  # in the unit of its first part
        first, rest, fraction = duration.groups("")
        parts = map(float, f"{first}{rest}{fraction}".split(":"))
        return sum(part / 60**k for k, part in enumerate(parts)), "0" + ":00" * rest.count(":")
    if long := _DAYS_AND_TIME.fullmatch(text):
        whole_days, hours, minutes, seconds = map(int, long.groups()[:4])
        microseconds = int((long[5] or "").ljust(6, "0")[:6])
        return timedelta(whole_days, seconds, microseconds, 0, minutes, hours) / timedelta(hours=1), HOURS
    if text.endswith(")"):
        text = re.sub(rf"^({_CURRENCY} ?)?\((.*)\)$", r"-\1\2", text)
    match = _NUMBER.fullmatch(text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]) or (match["before"] and match["after"]):
        return None
    sign = match["sign"] + (match["inner_sign"] or "") + match["last_sign"]
    if len(sign) > 1:
        return None
    digits = re.sub(f"[^0-9{decimal}]", "", match["digits"]).replace(",", ".")
    return float(sign + digits + (match["exponent"] or "")), match["before"] or match["after"] or ""


def codes(missing: Iterable[str]) -> list[float]:
    """The numbers, such as -999, among the cells that count as empty."""
    return [read[0] for cell in missing if (read := number(cell, "."))]


def date_codes(missing: Iterable[str], order: str | None) -> list[complex]:
    """Likewise the dates, such as 1900-01-01, in `days`."""
    return [days(when) for cell in missing if (when := moment(cell, order or "dmy"))]


def moment(cell: str, order: str) -> datetime | None:
    """The date or time, if the cell is one. `order`, "dmy" or "mdy", settles 01/02/2024."""
    try:
        iso = len(cell) >= 10 and cell[4] == cell[7] == "-"
        return datetime.fromisoformat(cell) if iso else _moment(cell.lower(), order)
    except ValueError:
        return None


def is_date(cell: str) -> bool:
    return bool(moment(cell, "dmy") or moment(cell, "mdy"))


def days(when: datetime) -> complex:
    """Days since 1970 began, in UTC. The imaginary part is how far the local clock is ahead, in days too."""
    since, ahead = when.replace(tzinfo=when.tzinfo or UTC) - _EPOCH, when.utcoffset() or timedelta()
    return complex(since / timedelta(days=1), ahead / timedelta(days=1))


def _moment(cell: str, order: str) -> datetime:
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)
    if not match:
        raise ValueError(cell)
    parts = {"year": "1970", "month": "1", "day": "1", "hour": "0", "minute": "0", "second": "0"}
    parts |= {name: part for name, part in match.groupdict().items() if part}
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["next"])[:: 1 if order == "dmy" else -1]
    if "name" in parts:
        parts["month"] = str([month.startswith(parts["name"]) for month in _MONTHS].index(True) + 1)
    year, hour = int(parts["year"]), int(parts["hour"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX has it
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    day = date(year, int(parts["month"]), int(parts["day"]))
    return datetime.combine(day, time(hour, int(parts["minute"]))) + timedelta(seconds=float(parts["second"]))
