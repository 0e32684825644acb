"""Moving voxels between grids."""

import numpy as np
from numba import njit

from lungstrata.volume import Volume

AIR_HU = -1024


@njit(cache=True, nogil=True, fastmath={"contract"})
def _blend(source: np.ndarray, taps: tuple, floor: np.float32) -> np.ndarray:
    """Separable filter: along each axis ``out[i] = Σ weights[i, k] * max(source[index[i, k]], floor)``."""
    (z_index, z_weights), (y_index, y_weights), (x_index, x_weights) = taps
    out = np.empty((len(z_index), len(y_index), len(x_index)), np.float32)
    plane, row = np.empty(source[0].size, np.float32), np.empty(source.shape[2], np.float32)
    for z in range(len(z_index)):
        plane[:] = 0
        for k in range(z_index.shape[1]):
            weight, layer = z_weights[z, k], source[z_index[z, k]].ravel()
            if weight:
                for i in range(plane.size):
                    plane[i] += weight * max(np.float32(layer[i]), floor)
        for y in range(len(y_index)):
            row[:] = 0
            for k in range(y_index.shape[1]):
                weight, line = y_weights[y, k], plane[y_index[y, k] * row.size :]
                for i in range(row.size):
                    row[i] += weight * line[i]
            for x in range(len(x_index)):
                total = np.float32(0)
                for k in range(x_index.shape[1]):
                    total += x_weights[x, k] * row[x_index[x, k]]
                out[z, y, x] = total
    return out


def _taps(centres: np.ndarray, size: int, half_width: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices and weights of a triangular filter at each centre."""
    index = np.floor(centres - half_width).astype(int)[:, None] + 1 + np.arange(int(np.ceil(2 * half_width)))
    weights = np.maximum(1 - np.abs(index - centres[:, None]) / half_width, 0)
    return index.clip(0, size - 1).astype(np.uint32), (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def isotropic(volume: Volume, spacing_mm: float, *, blur_mm: float | None = None) -> Volume:
    """The volume on cubic float32 voxels along its own axes, with values below air raised to air.

    Values are averaged with a triangular filter that reaches ``blur_mm`` (by default the new spacing) to each side,
    and at least one old voxel, which is linear interpolation.
    """
    scaling, taps = np.eye(4), []
    for axis, (size, old_mm) in enumerate(zip(volume.array.shape, np.round(volume.spacing_mm, 5), strict=True)):
        step = spacing_mm / old_mm
        count = int((size - 1) / step + 1e-6) + 1
        start = (size - 1 - (count - 1) * step) / 2
        scaling[axis, [axis, 3]] = step, start
        taps.append(_taps(start + step * np.arange(count), size, max(1, (blur_mm or spacing_mm) / old_mm)))
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    return Volume(_blend(np.ascontiguousarray(array), tuple(taps), np.float32(AIR_HU)), volume.affine @ scaling)


@njit(cache=True, nogil=True, inline="always")
def interpolate(array: np.ndarray, z: float, y: float, x: float) -> float:
    """Trilinear value at a continuous index, which is first clamped to the array."""
    depth, height, width = array.shape
    z, y, x = min(max(z, 0.0), depth - 1.0), min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
    k, j, i = int(z), int(y), int(x)
    k1, j1, i1 = min(k + 1, depth - 1), min(j + 1, height - 1), min(i + 1, width - 1)
    z, y, x = z - k, y - j, x - i
    near = (array[k, j, i] * (1 - x) + array[k, j, i1] * x) * (1 - y)
    near += (array[k, j1, i] * (1 - x) + array[k, j1, i1] * x) * y
    far = (array[k1, j, i] * (1 - x) + array[k1, j, i1] * x) * (1 - y)
    far += (array[k1, j1, i] * (1 - x) + array[k1, j1, i1] * x) * y
    return near * (1 - z) + far * z


@njit(cache=True, nogil=True)
def _warp(source: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    for k in range(out.shape[0]):
        for j in range(out.shape[1]):
            start = matrix[:3, 0] * k + matrix[:3, 1] * j + matrix[:3, 3]
            for i in range(out.shape[2]):
                z, y, x = start[0] + matrix[0, 2] * i, start[1] + matrix[1, 2] * i, start[2] + matrix[2, 2] * i
                if -0.5 <= z <= len(source) - 0.5:
                    out[k, j, i] = interpolate(source, z, y, x)


def warp(source: Volume, grid: Volume, transform: np.ndarray | None = None) -> Volume:
    """``source`` interpolated linearly at the voxels of ``grid``, as float32.

    ``transform`` is a 4×4 matrix from the grid's LPS points to the source's, as in ITK. Above and below the
    source the result is 0; beside it, its edge goes on.
    """
    matrix = np.linalg.inv(source.affine) @ (np.eye(4) if transform is None else transform) @ grid.affine
    out = np.zeros(grid.array.shape, np.float32)
    _warp(np.ascontiguousarray(source.array, np.float32), matrix, out)
    return grid.with_array(out)


@njit(cache=True, nogil=True)
def _refine(
    ct: np.ndarray, possible: np.ndarray, certain: np.ndarray, at: tuple, low: float, high: float
) -> np.ndarray:
    out = np.zeros(ct.shape, np.uint8)
    (z, near_z), (y, near_y), (x, near_x) = at
    for k in range(len(z)):
        for j in range(len(y)):
            if near_z[k] < 0 or near_y[j] < 0:
                continue
            labels = possible[near_z[k], near_y[j]]
            for i in range(len(x)):
                if near_x[i] < 0 or not labels[near_x[i]]:
                    continue
                if low <= ct[k, j, i] < high or interpolate(certain, z[k], y[j], x[i]) >= 0.5:
                    out[k, j, i] = labels[near_x[i]]
    return out


def refine(ct: Volume, possible: Volume, certain: np.ndarray, range_hu: tuple[float, float]) -> Volume:
    """Carry a coarse label map to the CT's own voxels, and let those decide where its border lies.

    A voxel takes its label in ``possible`` if it lies in ``certain`` (a mask on that same coarse grid, whose axes
    are the CT's) or its value is within ``range_hu``.
    """
    matrix = np.linalg.inv(possible.affine) @ ct.affine
    at = []
    for axis, (size, coarse_size) in enumerate(zip(ct.array.shape, possible.array.shape, strict=True)):
        position = np.round(matrix[axis, axis] * np.arange(size) + matrix[axis, 3], 4)
        nearest = np.rint(position).clip(0, coarse_size - 1).astype(np.int64)
        at.append((position, np.where(np.abs(position - nearest) < 1, nearest, -1)))
    low, high = map(float, range_hu)
    labels = possible.array.astype(np.uint8)
    return ct.with_array(_refine(ct.array, labels, certain.astype(np.uint8), tuple(at), low, high))
