"""Connected components and watersheds of 3D masks, and sums over their labels."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def _root(parents: np.ndarray, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@njit(cache=True, nogil=True)
def _label(rows: np.ndarray, height: int, in_plane: bool) -> tuple[np.ndarray, np.ndarray]:
    """Find the runs of each row, and join those that overlap a run in the row before or the slice below."""
    count, width = rows.shape
    edges, first = np.empty(count * (width + 2), np.int32), np.zeros(count + 1, np.int64)
    n = 0
    for row in range(count):
        line, inside = rows[row], False
        for x in range(width):
            if line[x] != inside:
                edges[n], inside = x, not inside
                n += 1
        if inside:
            edges[n] = width
            n += 1
        first[row + 1] = n // 2
    runs, parents = edges[:n].reshape(-1, 2), np.arange(n // 2)
    for row in range(count):
        for other in (row - 1 if row % height else -1, -1 if in_plane else row - height):
            a, b = first[row], first[max(other, 0)]
            while other >= 0 and a < first[row + 1] and b < first[other + 1]:
                if runs[a, 0] < runs[b, 1] and runs[b, 0] < runs[a, 1]:
                    one, two = _root(parents, a), _root(parents, b)
                    parents[max(one, two)] = min(one, two)
                a, b = (a + 1, b) if runs[a, 1] < runs[b, 1] else (a, b + 1)
    labels, numbers, sizes = (
        np.zeros(rows.shape, np.int32),
        np.zeros(len(runs), np.int32),
        np.zeros(len(runs) + 1, np.int64),
    )
    last = 0
    for row in range(count):
        for run in range(first[row], first[row + 1]):
            root = _root(parents, run)
            if root == run:
                last += 1
                numbers[run] = last
            labels[row, runs[run, 0] : runs[run, 1]] = numbers[root]
            sizes[numbers[root]] += runs[run, 1] - runs[run, 0]
    return labels, sizes[: last + 1]


def components(mask: np.ndarray, *, in_plane: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Labels of the face-connected components, as SciPy's, and the voxel count of each (0 for the background)."""
    labels, sizes = _label(np.ascontiguousarray(mask).reshape(-1, mask.shape[2]), mask.shape[1], in_plane)
    return labels.reshape(mask.shape), sizes


def largest(mask: np.ndarray) -> np.ndarray:
    """The largest connected component; empty if the mask is."""
    labels, sizes = components(mask)
    return (labels == int(sizes.argmax())) & mask


@njit(cache=True, nogil=True)
def count_by_label(labels: np.ndarray, where: np.ndarray, size: int) -> np.ndarray:
    """``np.bincount(labels[where], minlength=size)`` without the copies, and with 0 for the background."""
    counts = np.zeros(size, np.int64)
    flat_labels, flat_where = labels.ravel(), where.ravel()
    current = total = 0  # a label goes on for long stretches, so its count is kept in a register
    for i in range(flat_labels.size):
        if flat_labels[i] != current:
            counts[current] += total
            current, total = flat_labels[i], 0
        total += flat_where[i]
    counts[current] += total
    counts[0] = 0
    return counts


@njit(cache=True, nogil=True)
def look_up(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``table[labels]`` without widening the labels first."""
    flat = labels.ravel()
    out = np.empty(flat.size, table.dtype)
    for i in range(flat.size):
        out[i] = table[np.uint32(flat[i])]
    return out.reshape(labels.shape)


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
            reached[voxel] = 0
            for step in steps:
                if free[voxel + step]:
                    push(voxel, 0)
                    break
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
    reached = _flood(
        np.pad(height, 1).ravel(), labels.ravel(), np.pad(within & (seeds == 0), 1).ravel(), np.r_[steps, -steps]
    )
    return labels[1:-1, 1:-1, 1:-1].copy(), reached.reshape(labels.shape)[1:-1, 1:-1, 1:-1]
