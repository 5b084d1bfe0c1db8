"""Dates and durations that have a type of their own, as the very numbers that their text would give."""

import numpy as np

_HOUR = 3_600_000_000


def microseconds(values: np.ndarray) -> np.ndarray:
    return values.astype(f"{values.dtype.kind}8[us]", copy=False)


def hours(durations: np.ndarray) -> np.ndarray:
    return _in_units(durations, _HOUR)


def days(utc: np.ndarray, local: np.ndarray | None = None) -> np.ndarray:
    """As `cells.days`, with NaN for a gap."""
    since = _in_units(utc, 24 * _HOUR)
    if local is None:
        return since
    ahead = np.nan_to_num(_in_units(microseconds(local) - microseconds(utc), 24 * _HOUR))
    return since + 1j * ahead if ahead.any() else since


def _in_units(values: np.ndarray, unit: int) -> np.ndarray:
    return np.where(np.isnat(values), np.nan, microseconds(values).astype(np.int64) / unit)
