"""The sixteen features that matrices of grey level against size share: of runs, of zones and of dependence."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def emphasis(cells: np.ndarray, starts: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The mean over the ``used`` matrices, whose cells are rows of level, size and count."""
    top = largest = matrices = 0
    for k in range(starts[-1]):
        top, largest = max(top, cells[k, 0]), max(largest, cells[k, 1])
    features, by_level, by_size = np.zeros(16), np.zeros(top + 1), np.zeros(largest + 1)
    for matrix in range(len(used)):
        if not used[matrix]:
            continue
        own = cells[starts[matrix] : starts[matrix + 1]]
        total = level_sum = size_sum = 0.0
        for k in range(len(own)):
            count = float(own[k, 2])
            total, level_sum, size_sum = total + count, level_sum + count * own[k, 0], size_sum + count * own[k, 1]
            by_level[own[k, 0]] += count
            by_size[own[k, 1]] += count
        high = low = large = small = large_high = large_low = small_high = small_low = 0.0
        level_variance = size_variance = entropy = level_peak = size_peak = 0.0
        for k in range(len(own)):
            level, size, share = float(own[k, 0]), float(own[k, 1]), own[k, 2] / total
            bright, dark, big, little = level * level, 1 / (level * level), share * size * size, share / (size * size)
            high, low, large, small = high + share * bright, low + share * dark, large + big, small + little
            large_high, large_low = large_high + big * bright, large_low + big * dark
            small_high, small_low = small_high + little * bright, small_low + little * dark
            level_variance += share * (level - level_sum / total) ** 2
            size_variance += share * (size - size_sum / total) ** 2
            entropy -= share * np.log2(share)
            level_peak += share * by_level[own[k, 0]]
            size_peak += share * by_size[own[k, 1]]
        for k in range(len(own)):
            by_level[own[k, 0]] = by_size[own[k, 1]] = 0
        values = (
            level_peak, level_variance, high, low, large, large_high, large_low, small, small_high, small_low, entropy,
            size_peak, size_peak / total, size_variance, level_peak / total, total / size_sum,
        )  # fmt: skip
        for k in range(len(features)):
            features[k] += values[k]
        matrices += 1
    for k in range(len(features)):
        features[k] /= matrices
    return features
