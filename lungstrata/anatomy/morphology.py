"""Binary morphology on cubic voxels. Radii are in voxels, and space outside the array is background.

SciPy's and ITK's ball operations take seconds on a chest; these take milliseconds.
"""

import numpy as np
from numba import njit
from scipy.spatial import ConvexHull, QhullError

MAX_RADIUS = 11
"""Squared distances are summed in a byte, which holds twice this radius squared."""

_FAR = MAX_RADIUS**2 + 1


@njit(cache=True, nogil=True)
def _relax(target: np.ndarray, source: np.ndarray, cost: np.uint8) -> None:
    for i in range(target.size):
        target[i] = min(target[i], np.uint8(source[i] + cost))


@njit(cache=True, nogil=True)
def _spread(squared: np.ndarray, step: int, reach: int) -> np.ndarray:
    """One axis of a distance transform: ``out[i] = min over |k| <= reach of squared[i + k * step] + k²``."""
    out = squared.copy()
    for k in range(1, min(reach + 1, len(squared) // step)):
        _relax(out[k * step :], squared[: -k * step], np.uint8(k * k))
        _relax(out[: -k * step], squared[k * step :], np.uint8(k * k))
    return out


@njit(cache=True, nogil=True)
def _within(mask: np.ndarray, of: bool, squared_radius: int, z_reach: int) -> np.ndarray:
    """``of`` in the voxels near a voxel that equals ``of``, and its opposite in the others."""
    depth, height, width = mask.shape
    reach = int(np.sqrt(squared_radius))
    pitch = width + reach  # with a gap after each row, a whole slice can be spread along x in one sweep
    planes, plane = np.empty((depth, height * pitch), np.uint8), np.full(height * pitch, _FAR, np.uint8)
    for z in range(depth):
        for y in range(height):
            source, target = mask[z, y], plane[y * pitch :]
            for x in range(width):
                target[x] = 0 if source[x] == of else _FAR
        spread = _spread(_spread(plane, 1, reach), pitch, reach)
        for i in range(len(spread)):
            planes[z, i] = spread[i]
    out = np.empty(mask.shape, np.bool_)
    for z in range(depth):
        plane = planes[z].copy()
        for other in range(max(z - z_reach, 0), min(z + z_reach + 1, depth)):
            _relax(plane, planes[other], np.uint8((other - z) ** 2))
        for y in range(height):
            line, result = plane[y * pitch :], out[z, y]
            for x in range(width):
                result[x] = (line[x] <= squared_radius) == of
    return out


def _ball(mask: np.ndarray, of: bool, radius: float, in_plane: bool) -> np.ndarray:
    if radius > MAX_RADIUS:
        raise ValueError(f"radius {radius} is over {MAX_RADIUS}")
    return _within(np.ascontiguousarray(mask), of, int(radius**2), 0 if in_plane else int(radius))


def dilate(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    """Voxels within ``radius`` of the mask; with ``in_plane``, of the mask in their own axial slice."""
    return _ball(mask, True, radius, in_plane)


def erode(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    """Voxels further than ``radius`` from the background. The faces of the array do not erode."""
    return _ball(mask, False, radius, in_plane)


def opening(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    return dilate(erode(mask, radius, in_plane=in_plane), radius, in_plane=in_plane)


def closing(mask: np.ndarray, radius: float) -> np.ndarray:
    pad = int(radius) + 1
    return erode(dilate(np.pad(mask, pad), radius), radius)[pad:-pad, pad:-pad, pad:-pad]


def between(mask: np.ndarray, axis: int) -> np.ndarray:
    """Voxels from the first to the last mask voxel of each line along ``axis``."""
    size = mask.shape[axis]
    first = np.where(mask.any(axis, keepdims=True), mask.argmax(axis, keepdims=True), size).astype(np.int16)
    last = (size - 1 - np.flip(mask, axis).argmax(axis, keepdims=True)).astype(np.int16)
    index = np.arange(size, dtype=np.int16).reshape([-1 if a == axis else 1 for a in range(mask.ndim)])
    return (index >= first) & (index <= last)


def shadow(mask: np.ndarray) -> np.ndarray:
    """The mask and all that lies beneath it."""
    out = mask.copy()
    for z in range(len(out) - 2, -1, -1):
        out[z] |= out[z + 1]
    return out


def row_ends(mask: np.ndarray) -> np.ndarray:
    """Indices of the first and last mask voxel in each row: all that can be a corner of its convex hull."""
    used = mask.any(axis=-1)
    rows = np.argwhere(used)
    first, last = mask.argmax(axis=-1)[used], mask.shape[-1] - 1 - mask[..., ::-1].argmax(axis=-1)[used]
    return np.r_[np.c_[rows, first], np.c_[rows, last]]


@njit(cache=True, nogil=True)
def _fill_half_spaces(facets: np.ndarray, lowest: np.ndarray, highest: np.ndarray, out: np.ndarray) -> None:
    """Set the voxels with ``facet · (z, y, x, 1) <= 0`` for every facet that reaches their slice."""
    for z in range(lowest.min(), highest.max() + 1):
        planes = facets[(lowest <= z) & (z <= highest)]
        for y in range(out.shape[1]):
            low, high = 0.0, out.shape[2] - 1.0
            for plane in range(len(planes)):
                slope = planes[plane, 2]
                rest = planes[plane, 0] * z + planes[plane, 1] * y + planes[plane, 3] - 1e-6
                if slope * high + rest > 0:
                    if slope * low + rest > 0:
                        high = -1.0
                        break
                    high = -rest / slope
                elif slope * low + rest > 0:
                    low = -rest / slope
            out[z, y, int(np.ceil(low)) : int(np.floor(high)) + 1] = True


def convex_hull(mask: np.ndarray) -> np.ndarray:
    """The filled 3D convex hull. A flat or empty mask is returned as it is."""
    try:
        surface = ConvexHull(row_ends(mask))
    except (QhullError, ValueError):
        return mask
    hull = np.zeros(mask.shape, bool)
    slices = surface.points[surface.simplices, 0].astype(np.int64)
    _fill_half_spaces(surface.equations, slices.min(axis=1), slices.max(axis=1), hull)
    return hull
