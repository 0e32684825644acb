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


def affinity_propagation(similarities: np.ndarray, preference: float) -> Clusters:
    """Cluster a square matrix, whose diagonal is ignored. Every row gets the label of its most similar exemplar.

    If the messages keep oscillating under heavy damping, the last exemplars are used and ``converged`` is false.
    """
    count, jittered = len(similarities), np.array(similarities, float)
    np.fill_diagonal(jittered, preference)
    scale = np.abs(jittered).max()
    if count == 1 or scale == 0:
        return Clusters(np.zeros(count, int), np.zeros(1, int), converged=True)
    # Equal candidates would share their support for ever. Ties go to fewer clusters, and then to earlier rows.
    jittered -= 1e-7 * scale * (np.arange(count) / count)
    jittered[np.diag_indices(count)] -= 1e-6 * scale
    for damping, steady, most in _ATTEMPTS:
        evidence, converged = _pass_messages(jittered, damping, steady, most)
        if converged:
            break
    exemplars = np.flatnonzero(evidence > 0) if evidence.max() > 0 else evidence.argmax(keepdims=True)
    labels = _nearest(similarities, exemplars)
    groups = (np.flatnonzero(labels == label) for label in range(len(exemplars)))
    exemplars = np.sort([rows[jittered[np.ix_(rows, rows)].sum(axis=0).argmax()] for rows in groups])
    return Clusters(_nearest(similarities, exemplars), exemplars, converged)


def _nearest(similarities: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
    labels = similarities[:, exemplars].argmax(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    return labels


@numba.njit(cache=True, nogil=True)
def _pass_messages(s: np.ndarray, damping: float, steady: int, most: int) -> tuple[np.ndarray, bool]:
    """Each row's a(k,k) + r(k,k), positive for an exemplar, and whether the signs settled. With damping:

    r(i,k) = s(i,k) − max over j ≠ k of (a(i,j) + s(i,j))
    a(i,k) = min(0, r(k,k) + Σ over j ∉ {i,k} of max(0, r(j,k))), and a(k,k) = Σ over j ≠ k of max(0, r(j,k))
    """
    n, fresh, unchanged = len(s), 1 - damping, 0
    a, r = np.zeros((n, n)), np.zeros((n, n))
    support, next_support, evidence = np.zeros(n), np.zeros(n), np.zeros(n)
    for _ in range(most):
        unchanged += 1
        found = False
        for i in range(n):
            ai, ri, si = a[i], r[i], s[i]
            own = damping * ai[i] + fresh * (support[i] - ri[i])
            for k in range(n):
                ai[k] = damping * ai[k] + fresh * min(0.0, support[k] - max(0.0, ri[k]))
            ai[i] = own
            if (own + ri[i] > 0) != (evidence[i] > 0):
                unchanged = 0
            evidence[i] = own + ri[i]
            found |= evidence[i] > 0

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
            next_support[i] += min(0.0, ri[i])
        if found and unchanged >= steady:
            return evidence, True
        support, next_support = next_support, np.zeros(n)
    return evidence, False
