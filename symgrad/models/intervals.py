"""Conformal intervals, from how far a model missed on rows that it did not train on."""

import math
from numbers import Real

import numpy as np

MOST_ROWS = 20_000  # more would hardly sharpen a quantile
_MOST_BANDS = 8
_ROWS_A_BAND = 250


def misses(predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Two rows: the predictions in rising order, and the size of each one's error."""
    order = np.argsort(predicted, kind="stable")
    order = order[:: math.ceil(len(order) / MOST_ROWS)]
    return np.array([predicted[order], abs(y - predicted)[order]], np.float64)


def half_widths(known: np.ndarray, predicted: np.ndarray, level: float) -> np.ndarray:
    """Errors often grow with the prediction, so each band of predictions has a width of its own."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"an interval's level lies between 0 and 1, such as 0.9, not {level!r}")
    earlier, errors = known
    needed = math.ceil(level / (1 - level) * (1 - 1e-9))
    if len(errors) < needed:
        raise ValueError(
            f"an interval at {level:g} needs {needed:,} rows held out in training, and there were {len(errors):,}"
        )
    bands = int(np.clip(len(errors) // max(_ROWS_A_BAND, 25 * needed), 1, _MOST_BANDS))
    starts = np.searchsorted(earlier, earlier[len(errors) * np.arange(1, bands) // bands])
    # Equal predictions stay in one band, which may leave the one before it too small.
    starts = starts[np.diff(starts, prepend=0) >= len(errors) // bands // 2]
    widths = [
        np.sort(band)[min(math.ceil((len(band) + 1) * level - 1e-9), len(band)) - 1]
        for band in np.split(errors, starts)
    ]
    return np.take(widths, np.searchsorted(earlier[starts], predicted, side="right"))
