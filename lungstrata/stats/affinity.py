"""Affinity propagation (Frey and Dueck, 2007).

The updates and the final choice of exemplars are those of scikit-learn. The messages are passed in one compiled sweep
over the matrix, because a stability analysis clusters a cohort dozens of times.
"""

from dataclasses import dataclass

import numba
import numpy as np

# Damping, the iterations for which the exemplars must stay the same, and the most iterations. Tried in turn.
_ATTEMPTS = ((0.8, 40, 500), (0.95, 150, 2000))


@dataclass(frozen=True, eq=False)
class Clusters:
    """``labels`` count from 0, and ``exemplars[label]`` is the row that stands for a cluster."""

    labels: np.ndarray
    exemplars: np.ndarray
    converged: bool


def affinity_propagation(similarities: np.ndarray, preference: float, candidates: np.ndarray | None = None) -> Clusters:
    """Cluster a matrix's rows. Every row gets the label of its most similar exemplar.

    If the messages keep oscillating under heavy damping, the last exemplars are used and ``converged`` is false.

    Args:
        similarities: Of every row to every candidate. That of a row to itself is ignored.
        preference: What stands in for it.
        candidates: The rows that may become exemplars, in rising order: one for each column. By default all may.
    """
    count, jittered = similarities.shape[1], np.array(similarities, float, order="C")
    candidates = np.arange(count) if candidates is None else candidates
    selves = candidates, np.arange(count)
    jittered[selves] = preference
    scale = max(jittered.max(), -jittered.min())
    if count == 1 or scale == 0:
        return Clusters(np.zeros(len(jittered), int), candidates[:1], converged=True)
    # Equal candidates would share their support for ever. Ties go to fewer clusters, and then to earlier rows.
    jittered -= 1e-7 * scale * (np.arange(count) / count)
    jittered[selves] -= 1e-6 * scale
    column_of = np.full(len(jittered), -1)
    column_of[candidates] = np.arange(count)
    for damping, steady, most in _ATTEMPTS:
        evidence, converged = _pass_messages(jittered, column_of, damping, steady, most)
        if converged:
            break

    def nearest(columns: np.ndarray) -> np.ndarray:
        labels = similarities[:, columns].argmax(axis=1)
        labels[candidates[columns]] = np.arange(len(columns))
        return labels

    def most_central(members: np.ndarray) -> int:
        columns = np.flatnonzero(members[candidates])
        return columns[jittered[np.ix_(members, columns)].sum(axis=0).argmax()]

    labels = nearest(np.flatnonzero(evidence > 0) if evidence.max() > 0 else evidence.argmax(keepdims=True))
    chosen = np.sort([most_central(labels == label) for label in range(labels.max() + 1)])
    return Clusters(nearest(chosen), candidates[chosen], converged)


@numba.njit(cache=True, nogil=True)
def _pass_messages(
    s: np.ndarray, column_of: np.ndarray, damping: float, steady: int, most: int
) -> tuple[np.ndarray, bool]:
    """Each candidate's a(k,k) + r(k,k), positive for an exemplar, and whether the signs settled. With damping:

    r(i,k) = s(i,k) − max over j ≠ k of (a(i,j) + s(i,j))
    a(i,k) = min(0, r(k,k) + Σ over j ∉ {i,k} of max(0, r(j,k))), and a(k,k) = Σ over j ≠ k of max(0, r(j,k))
    """
    n, fresh, unchanged = s.shape[1], 1 - damping, 0
    a, r = np.zeros(s.shape), np.zeros(s.shape)
    support, next_support, evidence = np.zeros(n), np.zeros(n), np.zeros(n)
    for _ in range(most):
        unchanged += 1
        found = False
        for i in range(len(s)):
            ai, ri, si, me = a[i], r[i], s[i], column_of[i]
            own = damping * ai[me] + fresh * (support[me] - ri[me])
            for k in range(n):
                ai[k] = damping * ai[k] + fresh * min(0.0, support[k] - max(0.0, ri[k]))
            if me >= 0:
                ai[me] = own
                if (own + ri[me] > 0) != (evidence[me] > 0):
                    unchanged = 0
                evidence[me] = own + ri[me]
                found |= evidence[me] > 0

            best, first, second = 0, -np.inf, -np.inf
            for k in range(n):
                value = ai[k] + si[k]
                if value > second:
                    if value > first:
                        best, first, second = k, value, first
                    else:
                        second = value
            at_best = damping * ri[best] + fresh * (si[best] - second)
            for k in range(n):
                ri[k] = damping * ri[k] + fresh * (si[k] - first)
            ri[best] = at_best
            for k in range(n):
                next_support[k] += max(0.0, ri[k])
            if me >= 0:
                next_support[me] += min(0.0, ri[me])
        if found and unchanged >= steady:
            return evidence, True
        support, next_support = next_support, np.zeros(n)
    return evidence, False
