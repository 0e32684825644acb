"""Grey levels: a lesion's values in bins that are numbered from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit

from lungstrata.errors import InputError

MAX_BINS = 2000
"""On the original image. A width of 0.1 SUV needs 250 for the hottest of tumours, and 25 HU needs 160 for metal."""

_MAX_FILTERED_BINS = 4 * MAX_BINS  # the low band is 2.8 times as wide as the original


def bin_edges(lowest: np.generic, highest: np.generic, options: Mapping[str, Any]) -> np.ndarray:
    """PyRadiomics' edges. Those of a single-precision image are rounded as it rounds them under NumPy 2."""
    low: Any = lowest if lowest.dtype == np.float32 else float(lowest.item())
    high: Any = highest if lowest.dtype == np.float32 else float(highest.item())
    if options["binCount"]:
        edges = np.histogram_bin_edges(np.array([low, high]), options["binCount"]).astype(float)
        return np.append(edges[:-1], np.inf)
    width = options["binWidth"]
    if high - low > _MAX_FILTERED_BINS * width:
        raise _too_many(low, high, width)
    edges = np.arange(low - low % width, high + 2 * width, width).astype(float)
    if len(edges) < 2 or not edges[1] > edges[0]:
        raise InputError(f"binWidth {width:g} is below the precision of values near {high:.4g}; give a wider one")
    return np.append(edges, np.inf)


def require_fitting_width(values: np.ndarray, options: Mapping[str, Any]) -> None:
    """Refuse a bin width that was meant for another unit than that of the original image's ``values``."""
    low, high, width = float(values.min()), float(values.max()), options["binWidth"]
    if options["binCount"]:
        return
    if high - low > MAX_BINS * width:
        raise _too_many(low, high, width)
    if low // width == high // width:
        raise InputError(
            f"binWidth {width:g} puts all the lesion's values ({low:.4g} to {high:.4g}) in one bin, which leaves no "
            "texture; give a narrower one (for SUV, the preset ctc-pet)"
        )


def _too_many(low: float, high: float, width: float) -> InputError:
    return InputError(
        f"binWidth {width:g} cuts the lesion's values ({low:.6g} to {high:.6g}) into {(high - low) / width:,.0f} bins, "
        f"and the limit is {MAX_BINS:,}; give a wider one, or, if this is PET in Bq/mL, give its DICOM folder or SUV"
    )


@njit(cache=True, nogil=True)
def assign_levels(values: np.ndarray, edges: np.ndarray, places: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Write each value's level to its place in ``levels``, and return the count of each level from 0 up."""
    counts = np.zeros(len(edges), np.int64)
    first, scale, last = edges[0], 1 / (edges[1] - edges[0]), len(edges) - 1
    for i in range(len(values)):
        value = values[i]
        level = max(min(int((value - first) * scale) + 1, last), 1)
        while value >= edges[level]:
            level += 1
        while level > 1 and value < edges[level - 1]:
            level -= 1
        levels[places[i]] = level
        counts[level] += 1
    while counts[last] == 0:
        last -= 1
    return counts[: last + 1]
