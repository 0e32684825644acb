"""Features of a lesion's form alone."""

import numpy as np
from numba import njit

from lungstrata.radiomics.mesh import area_and_volume


def shape(inside: np.ndarray, spacing_mm: np.ndarray) -> list[float]:
    padded = np.pad(inside, 1)
    area, volume = area_and_volume(padded, spacing_mm)
    in_slice, in_column, in_row, overall = _diameters(padded, spacing_mm)
    least, minor, major = 4 * np.sqrt(np.maximum(np.linalg.eigvalsh(_covariance(inside, spacing_mm)), 0))
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    return [
        minor / major, least / major, least, major, in_column, in_row, in_slice, overall, volume, minor, sphericity,
        area, area / volume, np.count_nonzero(inside) * spacing_mm.prod(), volume / np.sqrt(np.pi * area**3),
        sphericity**3, 1 / sphericity,
    ]  # fmt: skip


def _covariance(inside: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Of the voxels' places, from the mask's three projections."""
    covariance = np.empty((3, 3))
    for summed, (a, b) in enumerate([(1, 2), (0, 2), (0, 1)]):
        shares = inside.sum(axis=summed, dtype=np.int32) / np.count_nonzero(inside)
        first, second = shares.sum(axis=1), shares.sum(axis=0)
        u, v = (np.arange(len(along)) - np.arange(len(along)) @ along for along in (first, second))
        covariance[a, a], covariance[b, b] = first @ u**2, second @ v**2
        covariance[a, b] = covariance[b, a] = u @ shares @ v
    return covariance * np.outer(spacing_mm, spacing_mm)


def _diameters(padded: np.ndarray, spacing_mm: np.ndarray) -> list[float]:
    """The widest span of the mesh's vertices that share a z, a y, an x, and of all.

    A vertex lies midway between two unlike voxels. Only a corner of the convex hull can end the widest span, and a
    corner of the whole hull is one in each of its three planes.
    """
    found = []
    for axis in range(3):
        crossings = np.diff(padded, axis=axis)
        found.append(2 * np.column_stack(np.unravel_index(np.flatnonzero(crossings), crossings.shape)))
        found[-1][:, axis] += 1
    vertices = np.concatenate(found)  # in half voxels
    spans, votes = [], np.zeros(len(vertices), np.int64)
    for axes in ([0, 1, 2], [1, 0, 2], [2, 0, 1]):
        turned = np.ascontiguousarray(vertices[:, axes])
        order = np.argsort(turned[:, 0] << 42 | turned[:, 1] << 21 | turned[:, 2])
        spans.append(_widest_in_planes(turned, order, spacing_mm[axes] / 2, votes))
    return [*spans, _widest(vertices, np.flatnonzero(votes == 3), spacing_mm / 2)]


@njit(cache=True, nogil=True)
def _widest(points: np.ndarray, chosen: np.ndarray, unit_mm: np.ndarray) -> float:
    widest = 0.0
    for i in range(len(chosen)):
        for j in range(i):
            square = 0.0
            for axis in range(3):
                square += ((points[chosen[i], axis] - points[chosen[j], axis]) * unit_mm[axis]) ** 2
            widest = max(widest, square)
    return np.sqrt(widest)


@njit(cache=True, nogil=True)
def _widest_in_planes(points: np.ndarray, order: np.ndarray, unit_mm: np.ndarray, votes: np.ndarray) -> float:
    """Among points that share their first coordinate. Each plane's hull (by Andrew's chain) votes for its corners."""
    hull, widest, start = np.empty(2 * len(points), np.int64), 0.0, 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and points[order[stop], 0] == points[order[start], 0]:
            continue
        size = 0
        for first, last, step in ((start, stop, 1), (stop - 1, start - 1, -1)):
            floor = size
            for k in range(first, last, step):
                c = order[k]
                while size >= floor + 2:
                    a, b = hull[size - 2], hull[size - 1]
                    left = (points[b, 1] - points[a, 1]) * (points[c, 2] - points[a, 2])
                    if left > (points[b, 2] - points[a, 2]) * (points[c, 1] - points[a, 1]):
                        break
                    size -= 1
                hull[size] = c
                size += 1
            size -= 1  # the other chain starts here
        size = max(size, 1)
        for k in range(size):
            votes[hull[k]] += 1
        widest, start = max(widest, _widest(points, hull[:size], unit_mm)), stop
    return widest
