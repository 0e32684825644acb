"""Binary morphology on cubic voxels. Radii are in voxels, and space outside the array is background.

SciPy's and ITK's ball operations take seconds on a chest; these take milliseconds.
"""

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

MAX_RADIUS = 11
"""Squared distances are summed in a byte, which holds twice this radius squared."""

_FAR = MAX_RADIUS**2 + 1
_IN_PLANE = np.zeros((3, 3, 3), bool)
_IN_PLANE[1] = ndimage.generate_binary_structure(2, 1)


@njit(cache=True, nogil=True)
def _relax(target: np.ndarray, source: np.ndarray, cost: np.uint8) -> None:
    for i in range(target.size):
        target[i] = min(target[i], np.uint8(source[i] + cost))


@njit(cache=True, nogil=True)
def _spread(squared: np.ndarray, step: int, reach: int) -> np.ndarray:
    """One axis of a distance transform: ``out[r, i] = min over |k| <= reach of squared[r, i + k*step] + k²``."""
    out = squared.copy()
    for row in range(len(squared)):
        for k in range(1, min(reach + 1, squared.shape[1] // step)):
            _relax(out[row, k * step :], squared[row, : -k * step], np.uint8(k * k))
            _relax(out[row, : -k * step], squared[row, k * step :], np.uint8(k * k))
    return out


def dilate(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    """Voxels within ``radius`` of the mask; with ``in_plane``, of the mask in their own axial slice."""
    if radius > MAX_RADIUS:
        raise ValueError(f"radius {radius} is over {MAX_RADIUS}")
    depth, height, width = mask.shape
    squared = np.ascontiguousarray(~mask).view(np.uint8) * np.uint8(_FAR)
    squared = _spread(squared.reshape(depth, -1), width, int(radius)).reshape(mask.shape)
    # Rows are too short to vectorise well, so x is swapped with y and spread in the same way.
    squared = _spread(squared.swapaxes(1, 2).reshape(depth, -1), height, int(radius))
    if not in_plane:
        squared = _spread(squared.reshape(1, -1), height * width, int(radius))
    return np.ascontiguousarray((squared <= int(radius**2)).reshape(depth, width, height).swapaxes(1, 2))


def erode(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    """Voxels further than ``radius`` from the background. The faces of the array do not erode."""
    return ~dilate(~mask, radius, in_plane=in_plane)


def opening(mask: np.ndarray, radius: float, *, in_plane: bool = False) -> np.ndarray:
    return dilate(erode(mask, radius, in_plane=in_plane), radius, in_plane=in_plane)


def closing(mask: np.ndarray, radius: float) -> np.ndarray:
    pad = int(radius) + 1
    return erode(dilate(np.pad(mask, pad), radius), radius)[pad:-pad, pad:-pad, pad:-pad]


def components(mask: np.ndarray, *, in_plane: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Labels of the face-connected components, and the voxel count of each label (0 for the background)."""
    labels, count = ndimage.label(mask, _IN_PLANE if in_plane else None)
    return labels, count_by_label(labels, mask, count + 1)


@njit(cache=True, nogil=True)
def count_by_label(labels: np.ndarray, where: np.ndarray, size: int) -> np.ndarray:
    """``np.bincount(labels[where], minlength=size)`` without the copies."""
    counts = np.zeros(size, np.int64)
    flat_labels, flat_where = labels.ravel(), where.ravel()
    for i in range(flat_labels.size):
        if flat_where[i]:
            counts[flat_labels[i]] += 1
    return counts


@njit(cache=True, nogil=True)
def look_up(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``table[labels]`` without widening the labels first."""
    flat = labels.ravel()
    out = np.empty(flat.size, table.dtype)
    for i in range(flat.size):
        out[i] = table[flat[i]]
    return out.reshape(labels.shape)


def largest(mask: np.ndarray) -> np.ndarray:
    """The largest connected component; empty if the mask is."""
    labels, sizes = components(mask)
    return (labels == sizes.argmax()) & mask


@njit(cache=True, nogil=True)
def _flood(height: np.ndarray, labels: np.ndarray, free: np.ndarray, steps: np.ndarray) -> np.ndarray:
    reached = np.full(height.size, 255, np.uint8)
    following = np.empty(height.size, np.int32)  # one first-in, first-out list of voxels a level
    first, last = np.full(256, -1, np.int32), np.full(256, -1, np.int32)

    def push(voxel: int, level: int) -> None:
        reached[voxel], following[voxel] = level, -1
        if first[level] < 0:
            first[level] = voxel
        else:
            following[last[level]] = voxel
        last[level] = voxel

    for voxel in range(height.size):
        if labels[voxel]:
            push(voxel, 0)
    for level in range(256):
        voxel = first[level]
        while voxel >= 0:
            for step in steps:
                other = voxel + step
                if free[other] and not labels[other]:
                    labels[other] = labels[voxel]
                    push(other, max(level, height[other]))
            voxel = following[voxel]
    return reached


def flood(height: np.ndarray, seeds: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Watershed: grow labelled seeds through a mask, lowest uint8 ``height`` first.

    Returns the labels, and the water level at which each voxel was reached (255 if never).
    """
    labels = np.pad(seeds.astype(np.int32), 1)
    steps = np.array(labels.strides) // labels.itemsize
    reached = _flood(np.pad(height, 1).ravel(), labels.ravel(), np.pad(within, 1).ravel(), np.r_[steps, -steps])
    return labels[1:-1, 1:-1, 1:-1].copy(), reached.reshape(labels.shape)[1:-1, 1:-1, 1:-1]


def between(mask: np.ndarray, axis: int) -> np.ndarray:
    """Voxels from the first to the last mask voxel of each line along ``axis``."""
    size = mask.shape[axis]
    first = np.where(mask.any(axis, keepdims=True), mask.argmax(axis, keepdims=True), size).astype(np.int16)
    last = (size - 1 - np.flip(mask, axis).argmax(axis, keepdims=True)).astype(np.int16)
    index = np.arange(size, dtype=np.int16).reshape([-1 if a == axis else 1 for a in range(mask.ndim)])
    return (index >= first) & (index <= last)


def row_ends(mask: np.ndarray) -> np.ndarray:
    """Indices of the first and last mask voxel in each row: all that can be a corner of its convex hull."""
    used = mask.any(axis=-1)
    rows = np.argwhere(used)
    first, last = mask.argmax(axis=-1)[used], mask.shape[-1] - 1 - mask[..., ::-1].argmax(axis=-1)[used]
    return np.r_[np.c_[rows, first], np.c_[rows, last]]


@njit(cache=True, nogil=True)
def _fill_half_spaces(planes: np.ndarray, out: np.ndarray) -> None:
    """Set the voxels with ``plane · (z, y, x, 1) <= 0`` for every plane."""
    for z in range(out.shape[0]):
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
        planes = np.unique(ConvexHull(row_ends(mask)).equations, axis=0)
    except (QhullError, ValueError):
        return mask
    hull = np.zeros(mask.shape, bool)
    _fill_half_spaces(planes, hull)
    return hull
