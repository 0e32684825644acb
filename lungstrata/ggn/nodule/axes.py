"""Calipers on the slices of a mask."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungstrata.volume import Volume

_FINER = 5
"""Sections are measured on pixels this many times finer than the scan's."""
_ANGLES = np.radians(np.arange(180))


@dataclass(frozen=True)
class Axis:
    """A measured line between two LPS points."""

    start_mm: tuple[float, ...]
    end_mm: tuple[float, ...]

    @property
    def length_mm(self) -> float:
        return math.dist(self.start_mm, self.end_mm)


def largest_section_axes(mask: Volume) -> tuple[Axis, Axis]:
    """The long and short axis on the slice of greatest area; of several such slices, the middle one."""
    areas = mask.array.sum(axis=(1, 2))
    largest = np.flatnonzero(areas == areas.max())
    return section_axes(mask, int(largest[len(largest) // 2]))


def longest_axis(mask: Volume) -> Axis:
    """The longest long axis of any slice."""
    slices = np.flatnonzero(mask.array.any(axis=(1, 2)))
    return max((section_axes(mask, int(z))[0] for z in slices), key=lambda axis: axis.length_mm)


def section_axes(mask: Volume, z: int) -> tuple[Axis, Axis]:
    """The longest line across one slice of a mask, and the longest at right angles to it."""
    pixel_mm = mask.spacing_mm[1:]
    points = _border(mask.array[z]) * pixel_mm
    directions = np.c_[np.sin(_ANGLES), np.cos(_ANGLES)]
    widest = points @ directions[np.ptp(points @ directions.T, axis=0).argmax()]
    long = points[[widest.argmin(), widest.argmax()]]

    along = (long[1] - long[0]) / np.linalg.norm(long[1] - long[0])
    across = np.array([-along[1], along[0]])
    offsets, width = points - long[0], 1.5 * pixel_mm.max() / _FINER
    strips = np.rint(offsets @ along / width).astype(int).clip(0)
    low, high = np.full(strips.max() + 1, np.inf), np.full(strips.max() + 1, -np.inf)
    np.minimum.at(low, strips, offsets @ across)
    np.maximum.at(high, strips, offsets @ across)
    strip = (high - low).argmax()
    short = long[0] + strip * width * along + np.outer([low[strip], high[strip]], across)

    long_mm, short_mm = (mask.to_world(np.c_[[z, z], ends / pixel_mm]).tolist() for ends in (long, short))
    return Axis(*map(tuple, long_mm)), Axis(*map(tuple, short_mm))


def _border(section: np.ndarray) -> np.ndarray:
    """Continuous indices along a section's outline, with the pixels' corners rounded off and its area kept.

    Calipers on the corners themselves would add most of a pixel to every length.
    """
    pixels = np.argwhere(section)
    first, last = pixels.min(axis=0), pixels.max(axis=0) + 1
    padded = np.pad(section[first[0] : last[0], first[1] : last[1]], 1).astype(np.float32)
    smooth = ndimage.gaussian_filter(np.kron(padded, np.ones((_FINER, _FINER))), 0.7 * _FINER, mode="constant")
    rank = smooth.size - len(pixels) * _FINER**2
    inside = smooth >= np.partition(smooth.ravel(), rank)[rank] - 1e-9
    rows, columns = np.argwhere(inside[1:] != inside[:-1]), np.argwhere(inside[:, 1:] != inside[:, :-1])
    return (np.r_[rows + np.array([1, 0.5]), columns + np.array([0.5, 1])]) / _FINER + first - 1.5
