"""The time zones and the units of durations, for which Parquet has no type.

pandas, Polars and Arrow keep them in the file as an Arrow schema, which DuckDB does not read. It is a FlatBuffer, laid
out by Message.fbs and Schema.fbs of Arrow's format.
"""

import base64
import struct
from dataclasses import dataclass

_TIMESTAMP, _DURATION = 10, 18
_UNITS = ["s", "ms", "us", "ns"]


@dataclass(frozen=True)
class _Table:
    data: bytes
    start: int

    def read(self, kind: str, at: int) -> int:
        return int(struct.unpack_from(f"<{kind}", self.data, at)[0])

    def followed(self, at: int) -> int:
        return at + self.read("I", at)

    def slot(self, number: int) -> int:
        """Where a field lies, or 0 if it has its default."""
        index, entry = self.start - self.read("i", self.start), 4 + 2 * number
        offset = self.read("H", index + entry) if entry < self.read("H", index) else 0
        return offset and self.start + offset

    def whole(self, number: int, kind: str, default: int) -> int:
        return self.read(kind, at) if (at := self.slot(number)) else default

    def table(self, number: int) -> "_Table":
        return _Table(self.data, self.followed(self.slot(number)))

    def text(self, number: int) -> str:
        if not (at := self.slot(number)):
            return ""
        start = self.followed(at)
        return self.data[start + 4 : start + 4 + min(self.read("I", start), 100)].decode()


def zones_and_units(encoded: bytes, columns: int) -> tuple[dict[int, str], dict[int, str]]:
    """Both by a column's position. A schema that is damaged, or is not that of these columns, gives none."""
    zones, units = {}, {}
    try:
        data = base64.b64decode(encoded).removeprefix(b"\xff" * 4)[4:]
        schema = _Table(data, _Table(data, 0).followed(0)).table(2)
        fields = schema.followed(schema.slot(1))
        for position in range(columns if schema.read("I", fields) == columns else 0):
            field = _Table(data, schema.followed(fields + 4 + 4 * position))
            kind = field.whole(2, "B", 0)
            if kind == _TIMESTAMP and (zone := field.table(3).text(1)):
                zones[position] = zone
            elif kind == _DURATION:
                units[position] = _UNITS[field.table(3).whole(0, "H", 1)]
    except (struct.error, ValueError, IndexError):
        return {}, {}
    return zones, units
