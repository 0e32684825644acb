"""One component of block sPLS-DA (Singh et al., Bioinformatics 35, 2019), for many choices of ``keep`` at once.

A sweep visits each block j and then the outcome: ``a = R_j' Σ_k design[j, k] t_k``; the blocks soft-threshold a down
to ``keep`` features; ``w_j = a / |a|`` and ``t_j = R_j w_j``. The start, the order and the stopping rule are those of
mixOmics 6.10, because the sweeps stop about 1e-3 short of the fixed point.

A sparse t_k is a sum of a few of R_k's columns, and the same few recur from sweep to sweep and from one ``keep`` to the
next. So their products with the other blocks are remembered, and a sweep adds up a few rows instead of a whole block.
"""

from typing import NamedTuple

import numpy as np

from lungstrata.multiblock.residuals import (
    Blocks,
    Residuals,
    add,
    combine,
    covariances,
    dot,
    kernel,
    lean_kernel,
    project,
    score,
)
from lungstrata.multiblock.sparsity import LANES, NOTHING, sparsify

_MOST_REMEMBERED = 12  # features in one score; with more, the whole product is the quicker


class _Work(NamedTuple):
    """The state of the sweeps. Block j's features and their loadings are listed from ``edges[j]`` on."""

    loadings: np.ndarray
    features: np.ndarray
    w: np.ndarray
    sizes: np.ndarray
    # R_j' t_k is the sum of ``terms[k]`` rows of the memory, ``term_rows[k]``, times ``term_weights[k]``.
    terms: np.ndarray
    term_rows: np.ndarray
    term_weights: np.ndarray
    # The row of the memory that holds a feature's products, or 0; and last, the first free row.
    row_of: np.ndarray
    # Scratch
    rows: np.ndarray
    weights: np.ndarray
    found: np.ndarray
    a: np.ndarray
    top: np.ndarray
    z: np.ndarray


@lean_kernel
def _normalise(w: np.ndarray) -> None:
    length = np.sqrt(dot(w, w))
    factor = 1 / length if length > NOTHING else 0.0
    for i in range(len(w)):
        w[i] *= factor


@kernel
def _leading_direction(products: np.ndarray, first: int, scale: np.ndarray, aligned: bool) -> np.ndarray:
    """The first right singular vector of ``R' outcome``, whose columns are the rows of ``products`` from ``first`` on.

    If ``aligned``, its last entry is positive; otherwise it has the sign that LAPACK gives it in R.
    """
    classes, end = len(products), first + len(scale)
    matrix = np.zeros((classes if aligned else len(scale), classes))
    used = classes if aligned else 0
    if aligned:
        for k in range(classes):
            for other in range(classes):
                matrix[k, other] = dot(products[k, first:end], products[other, first:end])
    else:
        for f in range(len(scale)):
            if scale[f] > 0:
                for k in range(classes):
                    matrix[used, k] = products[k, first + f]
                used += 1
    direction = np.linalg.svd(matrix[: max(used, 1)], full_matrices=False)[2][0]
    out = np.empty(classes)
    for k in range(classes):
        out[k] = -direction[k] if aligned and direction[classes - 1] < 0 else direction[k]
    return out


@kernel
def _start(
    blocks: Blocks, fold: Residuals, depth: int, outcome: np.ndarray, aligned: bool, memory: np.ndarray
) -> np.ndarray:
    """The starting loadings, the outcome's last. ``R' outcome`` goes into the first rows of ``memory``."""
    classes, width = len(outcome), blocks.edges[-1]
    start, each_class = np.zeros(width + classes), np.arange(classes)
    for j in range(len(blocks.edges) - 1):
        first, end = blocks.edges[j], blocks.edges[j + 1]
        for k in range(classes):
            covariances(blocks, fold, j, depth, outcome[k], memory[k, first:end])
        direction, w = _leading_direction(memory[:classes], first, fold.scale[first:end], aligned), start[first:end]
        if j == 0:
            add(start[width:], 1.0, direction)
        combine(memory, each_class, direction, first, w)
        _normalise(w)
        covariance = 0.0
        for k in range(classes):
            covariance += dot(w, memory[k, first:end]) * start[width + k]
        if aligned and covariance < 0:
            for f in range(len(w)):
                w[f] = -w[f]
    return start


@lean_kernel
def _remember(
    blocks: Blocks, fold: Residuals, block: int, depth: int, design: np.ndarray, z: np.ndarray, out: np.ndarray
) -> None:
    """The products of z, which comes from ``block``, with the blocks tied to it."""
    for j in range(len(design) - 1):
        if design[j, block] != 0:
            covariances(blocks, fold, j, depth, z, out[blocks.edges[j] : blocks.edges[j + 1]])


@lean_kernel
def _is_tied(design: np.ndarray, block: int) -> bool:
    return dot(design[block, :-1], design[block, :-1]) > 0


@lean_kernel
def _update_block(
    blocks: Blocks,
    fold: Residuals,
    j: int,
    depth: int,
    design: np.ndarray,
    keep: int,
    before: np.ndarray,
    memory: np.ndarray,
    work: _Work,
    t: np.ndarray,
) -> float:
    """Renew block j's loadings and its scores t. Returns the squared distance from the loadings ``before``."""
    n_blocks, first, end, width = len(design) - 1, blocks.edges[j], blocks.edges[j + 1], blocks.edges[-1]
    loadings, features, w, found = work.loadings, work.features[first:end], work.w[first:end], work.found
    rows, weights, term_rows, term_weights = work.rows, work.weights, work.term_rows, work.term_weights
    count = classes = len(before) - width
    for k in range(classes):
        rows[k], weights[k] = k, design[j, n_blocks] * before[width + k]
    for k in range(n_blocks):
        for term in range(work.terms[k] if design[j, k] != 0 else 0):
            rows[count], weights[count] = term_rows[k, term], design[j, k] * term_weights[k, term]
            count += 1
    combine(memory, rows[:count], weights, first, work.a[: end - first])
    size = sparsify(work.a[: end - first], keep, first, work.top, found, w)

    agreement = 0.0 if size else 1.0
    for at in range(size):
        agreement += w[at] * before[found[at]]
    for at in range(work.sizes[j]):
        loadings[features[at]] = 0.0
    for at in range(size):
        features[at], loadings[found[at]] = found[at], w[at]
    work.sizes[j] = size
    linear = score(blocks, fold, j, depth, features[:size], w, t)

    if _is_tied(design, j):
        row_of = work.row_of
        if linear and size <= min(_MOST_REMEMBERED, len(memory) - row_of[-1]):
            work.terms[j], weights[0] = size, 1.0
            for at in range(size):
                if row_of[features[at]] == 0:
                    score(blocks, fold, j, depth, features[at : at + 1], weights, work.z)
                    _remember(blocks, fold, j, depth, design, work.z, memory[row_of[-1]])
                    row_of[features[at]] = row_of[-1]
                    row_of[-1] += 1
                term_rows[j, at], term_weights[j, at] = row_of[features[at]], w[at]
        else:
            work.terms[j], term_rows[j, 0], term_weights[j, 0] = 1, classes + n_blocks + j, 1.0
            _remember(blocks, fold, j, depth, design, t, memory[classes + n_blocks + j])
    return 2 - 2 * agreement  # both are unit vectors


@kernel
def fit_component(
    blocks: Blocks,
    fold: Residuals,
    depth: int,
    outcome: np.ndarray,
    design: np.ndarray,
    keeps: np.ndarray,
    aligned: bool,
    tol: float,
    most_sweeps: int,
    memory: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fit component number ``depth`` once for each row of ``keeps`` (choices, blocks).

    Args:
        outcome: (classes, rows) what remains of the standardised class indicators; 0 outside the training rows.
        design: (blocks + 1, blocks + 1), with the outcome last.
        memory: (classes + 2 × blocks or more, features) to work in.

    Returns:
        The scores (choices, blocks + 1, rows), 0 outside the training rows; the undeflated blocks times their loadings
        (choices, blocks, rows); the sweeps of each choice, negative if they did not converge; and the last choice's
        loadings (features + classes).
    """
    n_blocks, (classes, n), width, edges = len(design) - 1, outcome.shape, blocks.edges[-1], blocks.edges
    scores, projections = np.zeros((len(keeps), n_blocks + 1, n)), np.zeros((len(keeps), n_blocks, n))
    sweeps, most_terms = np.zeros(len(keeps), np.int64), classes + n_blocks * _MOST_REMEMBERED
    work = _Work(
        loadings=np.zeros(width + classes),
        features=np.arange(width),
        w=np.empty(width),
        sizes=np.zeros(n_blocks, np.int64),
        terms=np.zeros(n_blocks, np.int64),
        term_rows=np.zeros((n_blocks, _MOST_REMEMBERED), np.int64),
        term_weights=np.zeros((n_blocks, _MOST_REMEMBERED)),
        row_of=np.zeros(width + 1, np.int64),
        rows=np.zeros(most_terms, np.int64),
        weights=np.empty(most_terms),
        found=np.zeros(width, np.int64),
        a=np.empty(width),
        top=np.empty(width + LANES),
        z=np.empty(n),
    )
    work.row_of[-1] = classes + 2 * n_blocks
    w_outcome, renewed, each_class = work.loadings[width:], np.empty(classes), np.arange(classes)

    start = _start(blocks, fold, depth, outcome, aligned, memory)
    for j in range(1, n_blocks):  # the first block's start is replaced before anything reads its scores
        if _is_tied(design, j):
            score(blocks, fold, j, depth, work.features[edges[j] : edges[j + 1]], start[edges[j] :], work.z)
            _remember(blocks, fold, j, depth, design, work.z, memory[classes + j])

    for choice in range(len(keeps)):
        t = scores[choice]
        for j in range(n_blocks):
            work.terms[j], work.term_rows[j, 0], work.term_weights[j, 0] = 1, classes + j, 1.0
        for sweep in range(1, most_sweeps + 1):
            before, change, moved = start if sweep == 1 else work.loadings, 0.0, 0.0
            for j in range(n_blocks):
                step = _update_block(blocks, fold, j, depth, design, keeps[choice, j], before, memory, work, t[j])
                change = max(change, step)
            for k in range(classes):
                renewed[k] = 0.0
                for j in range(n_blocks):
                    renewed[k] += design[n_blocks, j] * dot(outcome[k], t[j])
            _normalise(renewed)
            for k in range(classes):
                moved += (renewed[k] - before[width + k]) ** 2
                w_outcome[k] = renewed[k]
            converged = max(change, moved) < tol
            sweeps[choice] = sweep if converged else -sweep
            if converged:
                break

        combine(outcome, each_class, w_outcome, 0, t[n_blocks])
        for j in range(n_blocks):
            chosen = work.features[edges[j] : edges[j] + work.sizes[j]]
            project(blocks, fold, j, 1, chosen, work.w[edges[j] :], projections[choice, j])
    return scores, projections, sweeps, work.loadings
