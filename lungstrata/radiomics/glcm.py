"""Features of the symmetric co-occurrence matrices, as means over the directions that have any pair."""

import numpy as np
from numba import njit

_ROUNDING_BITS = 1e-13


@njit(cache=True, nogil=True, error_model="numpy")
def _entropy(counts: np.ndarray, total: float) -> float:
    bits = 0.0
    for i in range(len(counts)):
        if counts[i]:
            bits -= counts[i] * np.log2(counts[i] / total)
    return bits / total


@njit(cache=True, nogil=True, error_model="numpy")
def glcm(pairs: np.ndarray, starts: np.ndarray, top: int) -> np.ndarray:
    """All but MCC. Most are moments of the level, the sum or the difference of a pair."""
    features, directions = np.zeros(23), 0
    for direction in range(len(starts) - 1):
        cells = pairs[starts[direction] : starts[direction + 1]]
        if len(cells) == 0:
            continue
        singles, sums, differences = np.zeros(top + 1), np.zeros(2 * top + 1), np.zeros(top)
        total = level_sum = gap_sum = squares = largest = information = 0.0
        for k in range(len(cells)):
            high, low, count = cells[k, 0], cells[k, 1], float(cells[k, 2])
            singles[high] += count
            singles[low] += count
            sums[high + low] += count
            differences[high - low] += count
            total += count
            level_sum += count * (high + low)
            gap_sum += count * (high - low)
            entry = count * (1 + (high == low))  # a pair of unlike levels is spread over two entries of the matrix
            squares += count * entry
            largest = max(largest, entry)
            information += count * np.log2(entry)
        mean, gap = level_sum / total / 2, gap_sum / total

        tendency = shade = prominence = 0.0
        for k in range(len(sums)):
            offset = k - 2 * mean
            term = sums[k] / total * offset * offset
            tendency, shade, prominence = tendency + term, shade + term * offset, prominence + term * offset * offset
        contrast = gap_variance = inverse = moment = scaled_inverse = scaled_moment = inverse_variance = 0.0
        for k in range(top):
            share = differences[k] / total
            if share > 0:
                contrast += share * k * k
                gap_variance += share * (k - gap) ** 2
                inverse += share / (1 + k)
                moment += share / (1 + k * k)
                scaled_inverse += share / (1 + k / top)
                scaled_moment += share / (1 + (k / top) ** 2)
                inverse_variance += (k > 0) * share / max(k * k, 1)
        variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
        single, joint = _entropy(singles, 2 * total), np.log2(2 * total) - information / total
        mutual = 2 * single - joint if 2 * single - joint > _ROUNDING_BITS else 0.0
        correlation = covariance / variance if variance else 1.0
        imc1 = -mutual / single if mutual else 0.0

        values = (
            covariance + mean * mean, prominence, shade, tendency, contrast, correlation,
            gap, _entropy(differences, total), gap_variance, inverse, moment, scaled_moment, scaled_inverse,
            imc1, np.sqrt(-np.expm1(-2 * mutual)), inverse_variance, mean,
            squares / (2 * total * total), joint, largest / (2 * total), 2 * mean, _entropy(sums, total), variance,
        )  # fmt: skip
        for k in range(len(features)):
            features[k] += values[k]
        directions += 1
    for k in range(len(features)):
        features[k] /= directions
    return features
