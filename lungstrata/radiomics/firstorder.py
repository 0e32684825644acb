"""Statistics of a lesion's values, whatever their places."""

import numpy as np
from numba import njit


def firstorder(ordered: np.ndarray, counts: np.ndarray, shift: float, voxel_mm3: float) -> list[float]:
    """From the sorted values and the count of each grey level."""
    p10, p25, median, p75, p90 = (_percentile(ordered, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    low, high = ordered[0], ordered[-1]
    mean, deviation, variance, third, fourth = _moments(ordered)
    middle = ordered[ordered.searchsorted(p10) : ordered.searchsorted(p90, "right")]
    robust_deviation = _moments(middle)[1] if len(middle) else np.nan
    skewness, kurtosis = (third / variance**1.5, fourth / variance**2) if variance else (0.0, 0.0)
    mean_square = variance + (mean + shift) ** 2
    energy = mean_square * len(ordered)
    shares = counts[counts > 0] / len(ordered)
    return [
        p10, p90, energy, p75 - p25, kurtosis, high, deviation, mean, median, low, high - low, robust_deviation,
        mean_square**0.5, skewness, energy * voxel_mm3, variance, variance**0.5, -shares @ np.log2(shares),
        shares @ shares,
    ]  # fmt: skip


def _percentile(ordered: np.ndarray, share: float) -> float:
    """NumPy's, to the last bit, as the robust deviation asks which values lie between two of them."""
    index, part = divmod((len(ordered) - 1) * share, 1)
    below, above = ordered[int(index) : int(index) + 2].tolist()
    return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _moments(values: np.ndarray) -> tuple[float, float, float, float, float]:
    """The mean, the mean absolute deviation, and central moments 2 to 4."""
    count, total = len(values), 0.0
    for i in range(count):
        total += values[i]
    mean = values[0] if values[0] == values[-1] else total / count
    first = second = third = fourth = 0.0
    for i in range(count):
        offset = values[i] - mean
        square = offset * offset
        first += abs(offset)
        second += square
        third += square * offset
        fourth += square * square
    return mean, first / count, second / count, third / count, fourth / count
