"""Analysis of similarities (Clarke, 1993): how far groups lie apart, from the ranks of distances alone."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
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


def pairwise_r(distances: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """R for every two groups taken alone, in the groups' sorted order. NaN where both have one member.

    R equals the share of (between, within) pairs of distances in which the first is larger, less the share in which it
    is smaller. So nothing is ranked: each block of the matrix is sorted once.
    """
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    within = [np.sort(distances[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)]) for rows in members]
    r = np.zeros((len(members), len(members)))
    for a, b in combinations(range(len(members)), 2):
        between, inside = np.sort(distances[np.ix_(members[a], members[b])], None), np.r_[within[a], within[b]]
        pairs = between.size * inside.size
        smaller, not_larger = (between.searchsorted(inside, side).sum() for side in ("left", "right"))
        r[a, b] = r[b, a] = (pairs - not_larger - smaller) / pairs if pairs else np.nan
    return r
