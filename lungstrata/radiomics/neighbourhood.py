"""What each voxel's 26 neighbours say: its dependence, its difference from their mean, and which are like it."""

import numpy as np
from numba import njit

_CHUNK = 4096


@njit(cache=True, nogil=True)
def survey(
    levels: np.ndarray, places: np.ndarray, steps: np.ndarray, neighbours: np.ndarray, top: int, tolerance: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Look round every voxel.

    Returns:
        The cells of (level, 1 + neighbours within ``tolerance`` of it).
        For each level, the summed distance of its voxels from the mean of their neighbours.
        For each voxel, a bit for each step back that leads to the same level.
    """
    dependence, distances = np.zeros((top + 1, 28), np.int32), np.zeros(top + 1)
    alike = np.empty(len(places), np.uint16)
    near, bits, sums = np.empty(_CHUNK, np.int16), np.empty(_CHUNK, np.uint16), np.empty(_CHUNK, np.int32)
    reach, voxel = np.int16(min(tolerance, top)), 0
    while voxel < len(places):
        # A stretch of the array at a time, lesion or not, as whole vectors cost less than the voxels one by one.
        first = np.int64(places[voxel])
        own = levels[first : min(first + _CHUNK, places[-1] + 1)]
        near[:], bits[:], sums[:] = 1, 0, 0
        for direction in range(len(steps)):
            behind, ahead, bit = levels[first - steps[direction] :], levels[first + steps[direction] :], 1 << direction
            for i in range(len(own)):
                lowest, highest = max(np.int16(own[i] - reach), np.int16(1)), np.int16(own[i] + reach)
                a, b = behind[i], ahead[i]
                near[i] += np.int16((a >= lowest) & (a <= highest)) + np.int16((b >= lowest) & (b <= highest))
                bits[i] |= bit if a == own[i] else 0
                sums[i] += np.int16(a + b)
        while voxel < len(places) and places[voxel] < first + len(own):
            at = np.uint32(places[voxel] - first)
            grey = np.uint32(own[at])
            dependence[grey, np.uint32(near[at])] += 1
            alike[voxel] = bits[at]
            if neighbours[voxel]:
                distances[grey] += abs(grey - sums[at] / neighbours[voxel])
            voxel += 1
    cells, cell = np.empty((dependence.size, 3), np.int32), 0
    for level in range(top + 1):
        for size in range(28):
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = level, size, dependence[level, size]
            cell += dependence[level, size] > 0
    return cells[:cell], distances, alike


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def ngtdm(counts: np.ndarray, distances: np.ndarray) -> tuple[float, float, float, float, float]:
    """The features of the neighbouring grey tone difference matrix (Amadasun and King, 1989)."""
    levels, shares, weighted = np.empty(len(counts)), np.empty(len(counts)), np.empty(len(counts))
    present, voxels, distance, roughness = 0, 0.0, 0.0, 0.0
    for level in range(len(counts)):
        voxels += counts[level]
    for level in range(len(counts)):
        if counts[level]:
            levels[present], shares[present] = level, counts[level] / voxels
            weighted[present] = shares[present] * distances[level]
            distance, roughness, present = distance + distances[level], roughness + weighted[present], present + 1
    imbalance = complexity = contrast = strength = 0.0
    for i in range(present):
        for j in range(i):
            gap, both = levels[i] - levels[j], shares[i] + shares[j]
            imbalance += 2 * abs(levels[i] * counts[int(levels[i])] - levels[j] * counts[int(levels[j])]) / voxels
            complexity += 2 * gap * (weighted[i] + weighted[j]) / both
            contrast += 2 * gap * gap * shares[i] * shares[j]
            strength += 2 * gap * gap * both
    busyness = roughness / imbalance if imbalance else 0.0
    coarseness = 1 / roughness if roughness else 1e6
    contrast *= distance / voxels / max(present * (present - 1), 1)
    strength = strength / distance if distance else 0.0
    return busyness, coarseness, complexity / voxels, contrast, strength
