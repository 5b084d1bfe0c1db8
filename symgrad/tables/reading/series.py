"""One column in memory, from NumPy, pandas, Polars or Arrow, or as Python's objects.

Each library's own routines do the work for each cell. A library is imported only for a column that came from it.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from numbers import Complex, Real
from typing import Any, Literal

import numpy as np

from symgrad.tables.reading.columns import distinct, floats

# A column of "cells" is told by its text, as a file's is. One that is "nested" cannot be used.
Kind = Literal["number", "date", "duration", "boolean", "category", "cells", "nested"]
Coded = tuple[np.ndarray, list[Any]]

_KINDS: dict[str, Kind] = {"b": "boolean", "M": "date", "m": "duration", "c": "nested", "V": "nested"}
_KINDS |= dict.fromkeys("iuf", "number")
_GAPS = {"NoneType", "NAType", "NaTType"}


class Series:
    """`values` is the library's own column. Nothing here writes to it."""

    kind: Kind
    zoned = False

    def __init__(self, values: Any) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def coded(self, rows: slice) -> Coded:
        """Each cell's position among the different values, and those in order of appearance, gaps included."""
        raise NotImplementedError

    def numbers(self, rows: slice) -> np.ndarray:
        """Those of the kind "number", with NaN for a gap."""
        raise NotImplementedError

    def times(self, rows: slice, local: bool = False) -> np.ndarray:
        """Durations, or dates in UTC or by the `local` clock, in NumPy's types."""
        raise NotImplementedError


def library(thing: Any) -> str:
    """The package of its class, or of a class that it extends."""
    homes = (each.__module__.partition(".")[0] for each in type(thing).__mro__)
    return next((home for home in homes if home in ("pandas", "polars", "pyarrow")), "")


def series_of(column: Any) -> Series | None:
    """None for what does not have one cell a row."""
    if isinstance(column, Series):
        return column
    if isinstance(column, str | bytes | Mapping | set) or not isinstance(column, Iterable):
        return None
    if len(getattr(column, "shape", [0])) != 1:
        return None
    if home := library(column):
        return {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}[home](column)
    if np.ma.isMaskedArray(column):
        return _unmasked(column)
    if not hasattr(column, "__array__"):
        return _Objects(np.fromiter(column, object))  # np.array would change the cells of a list that mixes types
    array = np.asarray(column)
    return _Objects(array) if array.dtype.kind in "OT" else _NumPy(array)


def _unmasked(column: Any) -> Series:
    if column.dtype.kind in "fmM":
        return _NumPy(column.filled(np.array("nan" if column.dtype.kind == "f" else "NaT", column.dtype)))
    cells = column.data.astype(object)
    cells[np.ma.getmaskarray(column)] = None
    return _Objects(cells)


def is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal) and not issubclass(kind, bool | np.timedelta64)


class _NumPy(Series):
    def __init__(self, values: np.ndarray) -> None:
        self.values, self.kind = values, _KINDS.get(values.dtype.kind, "cells")

    def coded(self, rows: slice) -> Coded:
        different, firsts, codes = np.unique(self.values[rows], return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        return np.argsort(order)[codes], list(different[order])

    def numbers(self, rows: slice) -> np.ndarray:
        return floats(self.values[rows])

    def times(self, rows: slice, local: bool = False) -> np.ndarray:
        return self.values[rows]


class _Objects(Series):
    def __init__(self, values: np.ndarray) -> None:
        self.values = values = values.astype(object, copy=False)
        types = set(map(type, values))
        self.gaps = {each for each in types if each.__name__ in _GAPS}
        self.types = types = types - self.gaps
        if any(map(_is_nested, types)):
            self.kind = "nested"
        elif all(map(is_number, types)):
            self.kind = "number"
        else:
            self.kind = "boolean" if types <= {bool, np.bool_} else "cells"

    def coded(self, rows: slice) -> Coded:
        cells = self.values[rows]
        # True equals 1, and a time equals itself in another zone, so these are told apart by how they are written.
        others = self.types - {float}
        mixed = len(others) > 1 or any(issubclass(each, datetime) for each in others)
        if not mixed and not (float in self.types and others & {bool, np.bool_}):
            return distinct(cells.tolist())
        codes, _ = distinct(list(map(repr, cells)))
        return codes, cells[np.unique(codes, return_index=True)[1]].tolist()

    def numbers(self, rows: slice) -> np.ndarray:
        cells = self.values[rows]
        if self.gaps:
            cells = np.where(np.fromiter(map(self.gaps.__contains__, map(type, cells)), bool), np.nan, cells)
        try:
            return cells.astype(np.float64)
        except OverflowError:  # a whole number of hundreds of digits, which the reader then names
            return np.array([float(str(cell)) for cell in cells])


def _is_nested(kind: type) -> bool:
    is_complex = issubclass(kind, Complex) and not issubclass(kind, Real)
    return is_complex or (issubclass(kind, Collection) and not issubclass(kind, str | bytes))


def _from_pandas(column: Any) -> Series:
    import pandas as pd

    array = column.array if isinstance(column, pd.Series | pd.Index) else column
    if isinstance(array.dtype, pd.ArrowDtype):
        return _from_arrow(array.__arrow_array__())
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return _Objects(values) if (values := column.to_numpy()).dtype == object else _NumPy(values)
    return _Pandas(array)


class _Pandas(Series):
    """One of its extension arrays."""

    def __init__(self, values: Any) -> None:
        self.values, self.zoned = values, getattr(values.dtype, "tz", None) is not None
        self.kind = "category" if values.dtype.name == "category" else _KINDS.get(values.dtype.kind, "cells")

    def coded(self, rows: slice) -> Coded:
        codes, different = self.values[rows].factorize(use_na_sentinel=False)
        return codes, list(different)

    def numbers(self, rows: slice) -> np.ndarray:
        short = getattr(self.values.dtype, "numpy_dtype", None) == np.float32
        return self.values[rows].to_numpy(np.float32 if short else np.float64, na_value=np.nan)

    def times(self, rows: slice, local: bool = False) -> np.ndarray:
        part = self.values[rows]
        if self.zoned:
            part = part.tz_localize(None) if local else part.tz_convert(None)
        return np.asarray(part)


def _from_polars(column: Any) -> Series:
    return _Objects(np.fromiter(column, object)) if column.dtype.is_object() else _Polars(column)


class _Polars(Series):
    def __init__(self, values: Any) -> None:
        import polars as pl

        self.values, dtype = values, values.dtype
        self.zoned = getattr(dtype, "time_zone", None) is not None
        kinds: dict[Any, Kind] = {pl.Date: "date", pl.Datetime: "date", pl.Duration: "duration", pl.Boolean: "boolean"}
        kinds |= {pl.Categorical: "category", pl.Enum: "category"}
        other: Kind = "number" if dtype.is_numeric() else "nested" if dtype.is_nested() else "cells"
        self.kind = kinds.get(dtype.base_type(), other)

    def coded(self, rows: slice) -> Coded:
        import polars as pl

        part = self.values[rows]
        numbered = part.to_frame("value").with_row_index("row")
        earliest = numbered.select(pl.col("row").first().over("value")).to_series().to_numpy()
        is_first = earliest == np.arange(len(part))
        different = part.gather(np.flatnonzero(is_first))
        values = list(different.to_numpy()) if part.dtype.is_float() else different.to_list()
        return (np.cumsum(is_first) - 1)[earliest], values

    def numbers(self, rows: slice) -> np.ndarray:
        import polars as pl

        part = self.values[rows]
        if part.dtype.is_decimal():
            part = part.cast(pl.String)  # so that it is rounded once, as a file's text is
        return floats((part if part.dtype.is_float() else part.cast(pl.Float64)).to_numpy())

    def times(self, rows: slice, local: bool = False) -> np.ndarray:
        return (self.values[rows].dt.replace_time_zone(None) if local else self.values[rows]).to_numpy()


def _from_arrow(column: Any) -> Series:
    import pyarrow as pa

    if isinstance(column.type, pa.BaseExtensionType) or pa.types.is_run_end_encoded(column.type):
        return _Objects(np.fromiter(column.to_pylist(), object))
    return _Arrow(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


class _Arrow(Series):
    def __init__(self, values: Any) -> None:
        from pyarrow import types

        self.values, self.zoned = values, getattr(values.type, "tz", None) is not None
        tests: dict[Kind, list[Any]] = {
            "number": [types.is_integer, types.is_floating, types.is_decimal, types.is_null],
            "date": [types.is_timestamp, types.is_date],
            "duration": [types.is_duration],
            "boolean": [types.is_boolean],
            "category": [types.is_dictionary],
            "nested": [types.is_nested, types.is_interval],
        }
        self.kind = next((kind for kind in tests if any(test(values.type) for test in tests[kind])), "cells")

    def coded(self, rows: slice) -> Coded:
        from pyarrow import decimal256, types

        part = self.values[rows].combine_chunks()
        if self.kind == "category":
            codes, used = _NumPy(part.indices.cast("int64").fill_null(-1).to_numpy()).coded(slice(None))
            return codes, [part.dictionary[int(code)].as_py() if code >= 0 else None for code in used]
        if types.is_floating(part.type) or types.is_null(part.type):
            return _NumPy(self.numbers(rows)).coded(slice(None))
        if types.is_decimal(part.type):
            part = part.cast(decimal256(76, part.type.scale))  # the short types cannot be encoded
        encoded = part.dictionary_encode(null_encoding="encode")
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def numbers(self, rows: slice) -> np.ndarray:
        from pyarrow import types

        part = self.values[rows]
        if types.is_decimal(part.type):
            part = part.cast("string")  # so that it is rounded once, as a file's text is
        return floats((part if types.is_floating(part.type) else part.cast("float64", safe=False)).to_numpy())

    def times(self, rows: slice, local: bool = False) -> np.ndarray:
        from pyarrow import compute

        return (compute.local_timestamp(self.values[rows]) if local else self.values[rows]).to_numpy()
