"""Analysis of similarities (Clarke, 1993): how far groups lie apart, from the ranks of distances alone."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform
from scipy.stats import rankdata


@dataclass(frozen=True)
class Anosim:
    """``r`` is 1 when every distance between groups exceeds every distance within, and near 0 for random groups."""

    r: float
    p: float


def anosim(distances: np.ndarray, groups: np.ndarray, *, permutations: int = 999, seed: int = 0) -> Anosim:
    """R and its permutation p-value for a square matrix. Both are NaN without pairs both within and between groups."""
    codes = np.unique(groups, return_inverse=True)[1]
    rows, columns = np.triu_indices(len(codes), 1)
    ranks, within = rankdata(distances[rows, columns]), codes[rows] == codes[columns]
    if within.all() or not within.any():
        return Anosim(np.nan, np.nan)
    rng, observed = np.random.default_rng(seed), ranks[within].sum()
    shuffles = (rng.permutation(codes) for _ in range(permutations))
    as_tight = sum(ranks[shuffled[rows] == shuffled[columns]].sum() <= observed for shuffled in shuffles)
    r = (ranks[~within].mean() - ranks[within].mean()) / (len(ranks) / 2)
    return Anosim(float(r), float(as_tight + 1) / (permutations + 1))


def pairwise_r(distances: np.ndarray, groups: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """R for every two groups taken alone, in the groups' sorted order. NaN where both have one member.

    R equals the share of (between, within) pairs of distances in which the first is larger, less the share in which it
    is smaller. So nothing is ranked, and a distance between two groups that exceeds all within them is only counted.
    ``rows`` are those of the matrix that ``groups`` describes; by default all.
    """
    rows = np.arange(len(groups)) if rows is None else rows
    members = [rows[groups == group] for group in np.unique(groups)]
    within = [np.sort(squareform(distances[np.ix_(part, part)], checks=False)) for part in members]
    widest = np.array([inside[-1] if len(inside) else -np.inf for inside in within])
    sizes, by_group = np.array([len(part) for part in members]), np.concatenate(members)
    r = np.where(sizes[:, None] + sizes > 2, 1.0, np.nan)
    np.fill_diagonal(r, 0)
    for a, part in enumerate(members[:-1]):
        closest = distances[part[0]].copy()
        for row in part[1:]:
            np.minimum(closest, distances[row], out=closest)
        overlap = np.minimum.reduceat(closest[by_group], sizes.cumsum() - sizes) <= np.maximum(widest[a], widest)
        for b in a + 1 + np.flatnonzero(overlap[a + 1 :]):
            between = distances[np.ix_(part, members[b])]
            close = np.sort(between[between <= max(widest[a], widest[b])])
            pairs = between.size * (within[a].size + within[b].size)
            r[a, b] = r[b, a] = (pairs - _inversions(close, within[a]) - _inversions(close, within[b])) / pairs
    return r


def _inversions(between: np.ndarray, within: np.ndarray) -> int:
    """Of two sorted arrays: 2 for each pair in which ``between`` is smaller, and 1 for each tie."""
    if len(within) <= len(between):
        return sum(int(between.searchsorted(within, side).sum()) for side in ("left", "right"))
    return 2 * between.size * within.size - _inversions(within, between)
