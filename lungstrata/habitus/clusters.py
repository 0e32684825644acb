"""From distances to phenotypes (Xu et al. 2023, section 2.3)."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from lungstrata.errors import InputError
from lungstrata.habitus.settings import MAX_CLUSTERS
from lungstrata.progress import Progress, silent
from lungstrata.stats.stability import jaccard_stability, subsamples

LEAST_SCANS = 4

_RESAMPLING = "Resampling"


@dataclass(frozen=True, eq=False)
class Clustering:
    """Phenotypes, and how their number was reached.

    Attributes:
        labels: Each scan's phenotype. 1 is the largest; of equal sizes, the tighter comes first.
        tree: SciPy's linkage matrix.
        residual: The residual dissimilarity in HU², indexed by the number of clusters.
        elbow: The number at that curve's elbow, whether or not it was used.
    """

    labels: np.ndarray
    tree: np.ndarray
    residual: pd.Series
    elbow: int

    def residual_table(self) -> pd.DataFrame:
        return self.residual.rename_axis("clusters").reset_index(name="residual_dissimilarity_hu2")

    @property
    def count(self) -> int:
        return int(self.labels.max())


def cluster(distances: np.ndarray, clusters: int | None = None) -> Clustering:
    """Complete linkage, cut into ``clusters`` groups or at the elbow of the residual dissimilarity."""
    if not _is_symmetric(distances) or distances.diagonal().any():
        raise InputError("distances must be a square, symmetric matrix with zeros on its diagonal")
    if len(distances) < max(LEAST_SCANS, clusters or 0):
        raise InputError(f"{len(distances)} scans are too few; give at least {max(LEAST_SCANS, clusters or 0)}")
    if not np.isfinite(distances).all():
        raise InputError("the distance matrix has missing values; leave out the scans that do not overlap the rest")
    tree = _link(distances, np.arange(len(distances)))
    # Past half the cohort most clusters are pairs or single scans, whose spread is zero by definition.
    longest = max(min(MAX_CLUSTERS, len(distances) // 2), 3)
    counts = range(1, max(longest, clusters or 0) + 1)
    residual = pd.Series([residual_dissimilarity(distances, _cut(tree, count)) for count in counts], index=counts)
    elbow = find_elbow(residual.to_numpy()[:longest])
    # One great first drop hides later ones from the chord. A split that halves the residual is no tail, however small.
    for count in range(elbow + 1, longest + 1):
        if residual[count] < residual[count - 1] / 2 and np.bincount(_cut(tree, count)).min() >= 3:
            elbow = count
    groups = _cut(tree, clusters or elbow)
    order = sorted(np.unique(groups), key=lambda g: (-(groups == g).sum(), _spread(distances, groups == g)[0]))
    return Clustering(np.argsort(order)[groups] + 1, tree, residual, elbow)


def _is_symmetric(matrix: np.ndarray) -> bool:
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        return False
    bands = (slice(start, start + 256) for start in range(0, len(matrix), 256))  # NumPy copies what it compares
    return all(np.array_equal(matrix[band], matrix[:, band].T, equal_nan=True) for band in bands)


def _pairs(distances: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The distances among these rows in SciPy's condensed form, made without a square copy."""
    pairs, at = np.empty(len(members) * (len(members) - 1) // 2), 0
    for place, member in enumerate(members, 1):
        later = members[place:]
        pairs[at : at + len(later)] = distances[member].take(later)
        at += len(later)
    return pairs


def _link(distances: np.ndarray, members: np.ndarray) -> np.ndarray:
    return hierarchy.linkage(_pairs(distances, members), "complete")


def _cut(tree: np.ndarray, count: int) -> np.ndarray:
    """Exactly ``count`` groups, numbered from 0 in the order of their first members, even where merges tie."""
    by_order = np.c_[tree[:, :2], np.arange(len(tree)), tree[:, 3]]
    return pd.factorize(hierarchy.fcluster(by_order, len(tree) - count + 0.5, "distance"))[0]


def residual_dissimilarity(distances: np.ndarray, labels: np.ndarray) -> float:
    """Equation 2: the average over clusters of mean × SD of the distances within.

    The SD is the population's, so a cluster of one or two scans contributes zero.
    """
    return float(np.mean([np.prod(_spread(distances, labels == label)) for label in np.unique(labels)]))


def _spread(distances: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    if members.sum() < 2:
        return 0.0, 0.0
    within = _pairs(distances, np.flatnonzero(members))
    return within.mean(), within.std()


def find_elbow(residual: np.ndarray) -> int:
    """The number of clusters, at least 2, at which the curve lies furthest below the line between its ends."""
    chord = np.linspace(residual[0], residual[-1], len(residual))
    return int((chord - residual)[1:-1].argmax()) + 2


def stability(
    distances: np.ndarray, labels: np.ndarray, *, resamples: int, seed: int, progress: Progress = silent
) -> pd.DataFrame:
    """How well each phenotype comes back when a subsample is clustered into as many groups.

    The measure is Hennig's: the Jaccard index of the phenotype and the new group most like it.
    """
    count, repeats = labels.max(), []
    progress(_RESAMPLING, 0, resamples)
    for drawn in subsamples(len(labels), resamples, seed, least=count):
        repeats.append((drawn, _cut(_link(distances, drawn), count)))
        progress(_RESAMPLING, len(repeats), resamples)
    table = jaccard_stability(labels, repeats)
    return table.set_axis(pd.RangeIndex(1, count + 1, name="phenotype")).reset_index()


def embed(distances: np.ndarray, *, seed: int) -> np.ndarray:
    """``(n, 2)`` UMAP coordinates, for display only."""
    with warnings.catch_warnings(action="ignore"):  # about features that a precomputed metric and a seed turn off
        from umap import UMAP

        neighbours = int(np.clip(len(distances) // 2, 3, 15))
        return UMAP(neighbours, metric="precomputed", init="pca", random_state=seed).fit_transform(distances)
