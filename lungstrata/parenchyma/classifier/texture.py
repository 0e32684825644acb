"""Describe a point of the lung by the histograms of its neighbourhood in the axial plane."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from lungstrata.parenchyma.classifier.harmonise import smooth
from lungstrata.volume import Volume

WINDOWS = (
    ("hu", 11.0, (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)),
    ("hu", 20.0, (0.05, 0.25, 0.5, 0.75)),
    ("detail", 14.0, (0.25, 0.5)),
)
"""What is sampled, the diameter of its disc in mm, and the quantiles that are kept of its histogram."""

FEATURE_COUNT = sum(len(quantiles) for *_, quantiles in WINDOWS)

_BINS = 96
_DETAIL_MM = 2.0
_LEAST_USABLE = 0.3


@dataclass(frozen=True, eq=False)
class Texture:
    """A harmonised CT as histogram bins. Voxels that are not parenchyma are in the extra bin ``_BINS``.

    Both scales are logarithmic above an offset: 20 HU parts two grades of emphysema, and means nothing in an opacity.

    Attributes:
        channels: ``hu``; and ``detail``, how far each voxel is from the mean of the 2 mm around it.
        pixel_mm: Along y and x.
    """

    channels: dict[str, np.ndarray]
    pixel_mm: np.ndarray

    @classmethod
    def of(cls, ct: Volume, usable: np.ndarray) -> "Texture":
        weight = smooth(ct.with_array(usable.astype(np.float32)), _DETAIL_MM).array[usable]
        mean = smooth(ct.with_array(ct.array * usable), _DETAIL_MM).array[usable] / weight
        hu = ct.array[usable]
        channels = {}
        for name, values, low, high in (("hu", hu + 1120, 100, 1220), ("detail", np.abs(hu - mean) + 15, 15, 400)):
            channels[name] = np.full(usable.shape, _BINS, np.uint8)
            place = np.log(values.clip(low, high) / low) / np.log(high / low)
            channels[name][usable] = np.minimum(place * _BINS, _BINS - 1)
        return cls(channels, ct.spacing_mm[1:])

    def describe(self, points: np.ndarray) -> np.ndarray:
        """``FEATURE_COUNT`` values from 0 to 1 for each (z, y, x) index; NaN where too little parenchyma is near."""
        points = np.ascontiguousarray(points, np.int64)
        parts = []
        for name, diameter_mm, quantiles in WINDOWS:
            radius_mm = diameter_mm / 2 + 1e-3  # with pixels of 1 or 1.75 mm, some lie exactly on the rim
            reach = int(radius_mm / self.pixel_mm[0])
            rows_mm = np.arange(-reach, reach + 1) * self.pixel_mm[0]
            half_widths = (np.sqrt((radius_mm**2 - rows_mm**2).clip(0)) / self.pixel_mm[1]).astype(np.int64)
            least = _LEAST_USABLE * float((2 * half_widths + 1).sum())
            parts.append(_quantiles(self.channels[name], points, half_widths, np.array(quantiles), least))
        return np.hstack(parts)


@njit(cache=True, nogil=True)
def _quantiles(
    bins: np.ndarray, points: np.ndarray, half_widths: np.ndarray, quantiles: np.ndarray, least: float
) -> np.ndarray:
    """Where the cumulative histogram of the disc around each point, linear within a bin, reaches each quantile."""
    out = np.empty((len(points), len(quantiles)), np.float32)
    counts = np.empty(_BINS + 1, np.int32)
    _, height, width = bins.shape
    reach = len(half_widths) // 2
    for n in range(len(points)):
        z, y, x = points[n, 0], points[n, 1], points[n, 2]
        counts[:] = 0
        total = 0
        for row in range(max(y - reach, 0), min(y + reach + 1, height)):
            half = half_widths[row - y + reach]
            first, last = max(x - half, 0), min(x + half + 1, width)
            total += last - first
            for column in range(np.uint64(first), np.uint64(last)):
                counts[bins[z, row, column]] += 1
        total -= counts[_BINS]
        level = below = 0
        for k in range(len(quantiles)):
            if total < least:
                out[n, k] = np.nan
                continue
            wanted = quantiles[k] * total
            while below + counts[level] < wanted:
                below += counts[level]
                level += 1
            out[n, k] = (level + (wanted - below) / counts[level]) / _BINS
    return out
