"""The dissimilarity of two lungs: our reconstruction of equation 1 of Raghunath et al. (2014) from its description.

With p the patterns' shares (of the lung, or of region j) and v the regions' shares of the lung's volume:

    d(A,B) = Σᵢ |pᵢ(A) − pᵢ(B)| + Σⱼ vⱼ(A) · (|vⱼ(A) − vⱼ(B)| + Σᵢ |pᵢⱼ(A) − pᵢⱼ(B)|)
    D(A,B) = (d(A,B) + d(B,A)) / 2

In an empty region every pattern's share is 0.
"""

import numpy as np

_PAIRS_AT_ONCE, _MOST_COLUMNS = 4096, 512  # so that the working arrays stay in the processor's cache


def pattern_shares(volumes_ml: np.ndarray) -> np.ndarray:
    """(..., 6, 7) volumes to each pattern's share of the whole lung, (..., 7)."""
    return volumes_ml.sum(axis=-2) / volumes_ml.sum(axis=(-2, -1))[..., None]


def dissimilarities(volumes_ml: np.ndarray, others_ml: np.ndarray | None = None) -> np.ndarray:
    """D between (n, 6, 7) and (m, 6, 7) volumes, as (n, m); by default among the first. No lung may be empty."""
    shares, sizes = _shares(volumes_ml)
    other_shares, other_sizes = (shares, sizes) if others_ml is None else _shares(others_ml)
    result = np.empty((sizes.shape[1], other_sizes.shape[1]))
    width = min(result.shape[1], _MOST_COLUMNS)
    height = _PAIRS_AT_ONCE // width
    tiles = (
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, len(result), height)
        for left in range(top if others_ml is None else 0, result.shape[1], width)
    )
    for rows, columns in tiles:
        differences = shares[..., rows, None] - other_shares[..., None, columns]
        patterns = np.abs(differences, out=differences).sum(axis=1)
        a, b = sizes[:, rows, None], other_sizes[:, None, columns]
        result[rows, columns] = patterns[0] + ((a + b) / 2 * (np.abs(a - b) + patterns[1:])).sum(axis=0)
        if others_ml is None:
            result[columns, rows] = result[rows, columns].T
    return result


def _shares(volumes_ml: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """p as (the lung and then its 6 regions, 7, n), and v as (6, n)."""
    regions_ml = volumes_ml.sum(axis=2, keepdims=True)
    regional = volumes_ml / np.where(regions_ml > 0, regions_ml, 1)
    shares = np.concatenate([pattern_shares(volumes_ml)[:, None], regional], axis=1)
    return shares.transpose(1, 2, 0).copy(), (regions_ml[..., 0] / regions_ml.sum(axis=1)).T.copy()
