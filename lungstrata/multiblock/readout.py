"""From components to class scores, classes and votes.

In all of it t holds a block's training scores and u the undeflated block times its loadings, both (components, rows).
``member`` (classes, rows) marks the classes of the training rows.
"""

from typing import Literal

import numpy as np

from lungstrata.multiblock.residuals import add, dot, kernel

Distance = Literal["max", "centroid", "mahalanobis"]
Vote = Literal["weighted", "majority"]

UNDECIDED = -1


@kernel
def _invert(matrix: np.ndarray) -> None:
    """Gauss-Jordan in place, for a matrix that needs no pivoting. An empty component's row and column stay 0."""
    size = len(matrix)
    for a in range(size):
        factor = 1 / matrix[a, a] if matrix[a, a] != 0 else 0.0
        matrix[a, a] = 1.0
        for c in range(size):
            matrix[a, c] *= factor
        for b in range(size):
            if b != a:
                factor, matrix[b, a] = matrix[b, a], 0.0
                for c in range(size):
                    matrix[b, c] -= factor * matrix[a, c]


@kernel
def regression(t: np.ndarray, u: np.ndarray, member: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices that turn a row of u into its variates, and into its class scores less the priors."""
    size, classes = len(t), len(member)
    inverse, to_scores = np.empty((size, size)), np.zeros((size, classes))
    for a in range(size):
        for b in range(size):
            inverse[a, b] = dot(t[a], u[b])
    _invert(inverse)
    for b in range(size):
        total, squares = t[b].sum(), dot(t[b], t[b])
        for k in range(classes):
            covariance = dot(t[b], member[k]) - priors[k] * total
            for a in range(size):
                to_scores[a, k] += inverse[a, b] * covariance
        for a in range(size):
            inverse[a, b] *= squares
    return inverse, to_scores


@kernel
def boundaries(t: np.ndarray, member: np.ndarray, mahalanobis: bool) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets, such that ``variates @ slopes + offsets`` is largest for the class whose centroid is nearest.

    The Mahalanobis distance is the textbook one, under the pooled covariance within classes.
    """
    size, classes = len(t), len(member)
    centroids, metric = np.empty((classes, size)), np.zeros((size, size))
    for a in range(size):
        metric[a, a] = 1.0
        for k in range(classes):
            centroids[k, a] = dot(t[a], member[k]) / dot(member[k], member[k])
    if mahalanobis:
        for a in range(size):
            for b in range(size):
                metric[a, b] = dot(t[a], t[b]) * (1 + 1e-10 * (a == b))  # classes may have no spread at all
                for k in range(classes):
                    metric[a, b] -= dot(member[k], member[k]) * centroids[k, a] * centroids[k, b]
        _invert(metric)
    slopes, offsets = np.empty((size, classes)), np.zeros(classes)
    for a in range(size):
        for k in range(classes):
            slopes[a, k] = dot(metric[a], centroids[k])
            offsets[k] -= slopes[a, k] * centroids[k, a] / 2
    return slopes, offsets


@kernel
def correlation(a: np.ndarray, b: np.ndarray, count: int) -> float:
    """The size of the correlation of two scores over the ``count`` training rows; 0 if either is empty."""
    sum_a, sum_b = a.sum(), b.sum()
    spreads = (dot(a, a) - sum_a**2 / count) * (dot(b, b) - sum_b**2 / count)
    return abs(dot(a, b) - sum_a * sum_b / count) / np.sqrt(spreads) if spreads > 0 else 0.0


@kernel
def judge(
    t: np.ndarray,
    u: np.ndarray,
    last_t: np.ndarray,
    last_u: np.ndarray,
    member: np.ndarray,
    priors: np.ndarray,
    rows: np.ndarray,
    by_centroid: bool,
    mahalanobis: bool,
    scores: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Predict ``rows`` with each choice for the last component, as ``fit_component`` returns them.

    t (blocks + 1, components, rows) and u (blocks, components, rows) hold the earlier components, and room for the
    last. Those rows are filled in ``scores`` less the priors (choices, rows, blocks, classes), and in ``classes`` and
    the vote's ``weights`` (choices, rows, blocks).
    """
    n_blocks, size, n = u.shape
    count, nearness = int(member.sum()), np.empty(len(member))
    for choice in range(len(last_t)):
        for j in range(n_blocks + 1):
            for row in range(n):
                t[j, size - 1, row] = last_t[choice, j, row]
        for j in range(n_blocks):
            for row in range(n):
                u[j, size - 1, row] = last_u[choice, j, row]
            weight = 0.0
            for a in range(size):
                weight += correlation(t[j, a], t[n_blocks, a], count) / size
            to_variates, to_scores = regression(t[j], u[j], member, priors)
            slopes, offsets = to_scores, priors
            if by_centroid:
                on_variates, offsets = boundaries(t[j], member, mahalanobis)
                slopes = np.zeros(to_scores.shape)
                for a in range(size):
                    for b in range(size):
                        add(slopes[a], to_variates[a, b], on_variates[b])
            for row in rows:
                best = 0
                for k in range(len(member)):
                    total, nearness[k] = 0.0, offsets[k]
                    for a in range(size):
                        total += u[j, a, row] * to_scores[a, k]
                        nearness[k] += u[j, a, row] * slopes[a, k]
                    scores[choice, row, j, k] = total
                    best = k if nearness[k] > nearness[best] + 1e-12 else best
                classes[choice, row, j], weights[choice, row, j] = best, weight


def count_votes(classes: np.ndarray, weights: np.ndarray, n_classes: int, vote: Vote) -> np.ndarray:
    """The class that wins among the blocks, which are the last axis of ``classes`` and ``weights``.

    A tied majority vote is ``UNDECIDED``; a tied weighted vote goes to the last of the classes.
    """
    winner, most = np.zeros(classes.shape[:-1], int), np.full(classes.shape[:-1], -1.0)
    tied = np.zeros(winner.shape, bool)
    for k in range(n_classes):
        named = classes == k
        # Even a block of no weight outvotes a class that no block names.
        votes = named * (weights + 1e-12 if vote == "weighted" else 1.0) @ np.ones(classes.shape[-1])
        tied = np.where(votes > most, False, tied | (votes == most))
        winner, most = np.where(votes >= most, k, winner), np.maximum(votes, most)
    return np.where(tied, UNDECIDED, winner) if vote == "majority" else winner
