"""Telling the bulk of a column from a few extreme values, such as a code of 9999999999."""

from dataclasses import replace

import numpy as np

from symgrad.models.scaling import Scaling

# Shares of a column's standard deviation. A bulk that is narrower than the first has been swamped, and one that is
# narrower than the second is no ordinary column's, however skewed.
SWAMPED, SLIVER = 0.2, 1e-4
_SAMPLE = 5000


def width(ordered: np.ndarray) -> float:
    return float(ordered[-1]) - float(ordered[0]) if len(ordered) else 0.0


def bulk(ordered: np.ndarray) -> np.ndarray:
    """Without a hundredth of the values at each end, and without a far code at either that fills more rows."""
    inner = ordered[(ends := len(ordered) // 100 + 1) : -ends]
    between = inner[(inner > ordered[:1]) & (inner < ordered[-1:])]
    return between if 2 * len(between) > len(ordered) and 0 < width(between) < SLIVER * width(inner) else inner


def _sampled_bulk(column: np.ndarray) -> np.ndarray:
    some = column[:: len(column) // _SAMPLE + 1]
    return bulk(np.sort(some[~np.isnan(some)]).astype(np.float64))


def is_swamped(column: np.ndarray, deviation: float) -> bool:
    return len(inner := _sampled_bulk(column)) >= 8 and 0 < width(inner) < SWAMPED * deviation


def recentred(scaling: Scaling, X: np.ndarray) -> Scaling:
    """X's scaling, with the median for the centre and the fill of each column whose bulk is a sliver.

    Only near 0 does float32 tell such close values apart, for a basis to spread them out again.
    """
    fill, centre = scaling.fill.copy(), scaling.centre.copy()
    for j, column in enumerate(X.T):
        if 0 < width(inner := _sampled_bulk(column)) < SLIVER * scaling.scale[j] < np.inf:
            fill[j] = centre[j] = inner[len(inner) // 2]
    return replace(scaling, fill=fill, centre=centre)
