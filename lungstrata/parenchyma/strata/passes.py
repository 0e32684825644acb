"""The two passes of affinity propagation of Raghunath et al. (2014), with ANOSIM between them.

Departure: clusters that ANOSIM finds separate never share a stratum. R stops at 1, so in a cohort of distinct types
the median preference costs no more than joining any two clusters, and the paper's second pass would join them all.

Departure: where most lungs are nearly alike, the median D² is that of two healthy lungs, and nearly every diseased one
would be its own exemplar. The first pass then takes the mean D², which the minority counts in.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from lungstrata.stats.affinity import Clusters, affinity_propagation
from lungstrata.stats.anosim import pairwise_r

LARGE_COHORT, CANDIDATES = 2000, 1000
"""Over the first number of patients, only the second may become exemplars: the first pass grows with n, not n²."""

_MOST_RAISED = 1.0  # D² when a quarter of every region changes its pattern: such a lung may always stand alone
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

    def ranked(self, ranks: np.ndarray) -> "Passes":
        """Numbered anew by a rank for each stratum. Equal ranks keep their order."""
        strata = ranks.argsort(kind="stable").argsort()[self.strata - 1] + 1
        order = _mean_by(self.clusters - 1, strata).argsort(kind="stable")
        clusters = order.argsort()[self.clusters - 1] + 1
        return Passes(clusters, strata, self.exemplars[order], self.r[np.ix_(order, order)], self.converged)


def two_passes(
    distances: np.ndarray, obstructiveness: np.ndarray, separation: float, rows: np.ndarray | None = None
) -> Passes:
    """Cluster patients, join the clusters, and number both by their members' mean ``obstructiveness``.

    The patients are these ``rows`` of the matrix and of ``obstructiveness``; by default all.
    """
    rows = np.arange(len(distances)) if rows is None else rows
    obstructiveness = obstructiveness[rows]
    first = first_pass(distances, obstructiveness, rows)
    r = pairwise_r(distances, first.labels, rows)
    groups, converged = second_pass(r, separation)
    stratum_of = _mean_by(groups[first.labels], obstructiveness).argsort(kind="stable").argsort()[groups]
    order = np.lexsort((_mean_by(first.labels, obstructiveness), stratum_of))
    return Passes(
        clusters=order.argsort()[first.labels] + 1,
        strata=stratum_of[first.labels] + 1,
        exemplars=rows[first.exemplars[order]],
        r=r[np.ix_(order, order)],
        converged=first.converged and converged,
    )


def first_pass(distances: np.ndarray, obstructiveness: np.ndarray, rows: np.ndarray) -> Clusters:
    """Cluster these rows of the matrix. ``obstructiveness`` and the result count along ``rows``."""
    candidates = _candidates(distances, obstructiveness, rows)
    similarities = distances[np.ix_(rows, rows[candidates])]
    np.negative(np.square(similarities, out=similarities), out=similarities)
    typical = rows[_cross_section(obstructiveness, LARGE_COHORT)]
    return affinity_propagation(similarities, first_preference(distances[np.ix_(typical, typical)]), candidates)


def first_preference(distances: np.ndarray) -> float:
    """Less the median of D², or its mean, up to 1, where that is larger."""
    squares = np.square(squareform(distances, checks=False))
    return -float(max(np.median(squares), min(squares.mean(), _MOST_RAISED)))


def _candidates(distances: np.ndarray, obstructiveness: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Half are a cross-section. Each of the rest is the patient least like all so far, so no rare type is missed."""
    if len(rows) <= LARGE_COHORT:
        return np.arange(len(rows))
    chosen, gaps = list(_cross_section(obstructiveness, CANDIDATES // 2)), np.full(len(rows), np.inf)
    for place in range(CANDIDATES):
        if place == len(chosen):
            chosen.append(gaps.argmax())
        np.minimum(gaps, distances[rows[chosen[place]], rows], out=gaps)
        gaps[chosen[place]] = -1
    return np.sort(chosen)


def _cross_section(obstructiveness: np.ndarray, most: int) -> np.ndarray:
    """Patients at even steps from the most fibrotic to the most obstructive."""
    count = len(obstructiveness)
    return obstructiveness.argsort(kind="stable")[np.linspace(0, count - 1, min(count, most)).round().astype(int)]


def second_pass(r: np.ndarray, separation: float) -> tuple[np.ndarray, bool]:
    """Each cluster's group, from 0, and whether the pass converged. Within a group every R is under ``separation``.

    No cluster may take a separate one as its exemplar. Two separate clusters may still take the same third; complete
    linkage then divides that group. Two lone patients have no R, and count as separate, as the first pass left them.
    """
    if len(r) == 1:
        return np.zeros(1, int), True
    r = np.nan_to_num(r, nan=1).clip(min=0)
    similarities = -np.square(r)
    preference = float(np.median(squareform(similarities, checks=False)))
    joined = affinity_propagation(np.where(r >= separation, _FORBIDDEN, similarities), preference)
    apart = np.where(joined.labels[:, None] == joined.labels, r, 1)
    groups = fcluster(linkage(squareform(apart, checks=False), "complete"), np.nextafter(separation, 0), "distance")
    return groups - 1, joined.converged


def _mean_by(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(labels, values) / np.bincount(labels)
