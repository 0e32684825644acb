"""The two passes of affinity propagation of Raghunath et al. (2014), with ANOSIM between them.

Departure: clusters that ANOSIM finds separate never share a stratum. R stops at 1, so in a cohort of distinct types
the median preference costs no more than joining any two clusters, and the paper's second pass would join them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from lungstrata.stats.affinity import Clusters, affinity_propagation
from lungstrata.stats.anosim import pairwise_r

_FORBIDDEN = -10.0  # far below any preference, which is −1 at the least


@dataclass(frozen=True, eq=False)
class Passes:
    """Strata count from 1, from fibrotic to obstructive. So do clusters, stratum by stratum.

    Attributes:
        clusters: Each patient's first-pass cluster.
        strata: Each patient's stratum.
        exemplars: Each cluster's exemplar, as a row of the distance matrix.
        r: ANOSIM's R between clusters; NaN between two of one member each.
        converged: Whether both passes did.
    """

    clusters: np.ndarray
    strata: np.ndarray
    exemplars: np.ndarray
    r: np.ndarray
    converged: bool


def two_passes(distances: np.ndarray, obstructiveness: np.ndarray, separation: float) -> Passes:
    """Cluster patients, join the clusters, and number both by their members' mean ``obstructiveness``."""
    first = first_pass(distances)
    r = pairwise_r(distances, first.labels)
    groups, converged = second_pass(r, separation)
    stratum_of = _mean_by(groups[first.labels], obstructiveness).argsort(kind="stable").argsort()[groups]
    order = np.lexsort((_mean_by(first.labels, obstructiveness), stratum_of))
    return Passes(
        clusters=order.argsort()[first.labels] + 1,
        strata=stratum_of[first.labels] + 1,
        exemplars=first.exemplars[order],
        r=r[np.ix_(order, order)],
        converged=first.converged and converged,
    )


def first_pass(distances: np.ndarray) -> Clusters:
    similarities = -np.square(distances)
    return affinity_propagation(similarities, _median(similarities))


def second_pass(r: np.ndarray, separation: float) -> tuple[np.ndarray, bool]:
    """Each cluster's group, from 0, and whether the pass converged. Within a group every R is under ``separation``.

    No cluster may take a separate one as its exemplar. Two separate clusters may still take the same third; complete
    linkage then divides that group. Two lone patients have no R, and count as separate, as the first pass left them.
    """
    if len(r) == 1:
        return np.zeros(1, int), True
    r = np.nan_to_num(r, nan=1).clip(min=0)
    similarities = -np.square(r)
    joined = affinity_propagation(np.where(r >= separation, _FORBIDDEN, similarities), _median(similarities))
    apart = np.where(joined.labels[:, None] == joined.labels, r, 1)
    groups = fcluster(linkage(squareform(apart, checks=False), "complete"), np.nextafter(separation, 0), "distance")
    return groups - 1, joined.converged


def _median(similarities: np.ndarray) -> float:
    """Without the diagonal."""
    return float(np.median(squareform(similarities, checks=False)))


def _mean_by(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values) / np.bincount(labels)
