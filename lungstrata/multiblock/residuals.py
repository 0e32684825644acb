"""Products with standardised, deflated blocks, which are never formed.

In one training fold, what remains of a block after some components is

    R = observed ∘ (X − basis' slopes) ∘ scale

on the training rows. The first row of ``basis`` is all ones, so that the first of ``slopes`` is the features' means;
the later rows are the components' scores. All folds thus share one X, which stays in the processor's cache.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
kernel = njit(**_OPTIONS, _nrt=True)
lean_kernel = njit(**_OPTIONS, _nrt=False)
"""For code that allocates nothing. It is quicker for not counting the references to its slices."""

_CONSTANT = 1e-12  # a spread below this share of a feature's size is rounding error


class Blocks(NamedTuple):
    """Blocks side by side. ``centre`` is taken off only to keep sums accurate; each fold finds its own means."""

    rows: np.ndarray
    """(rows, features) less ``centre``, and 0 where a value is missing."""
    columns: np.ndarray
    """Its transpose."""
    centre: np.ndarray
    edges: np.ndarray
    """Block j has the features from ``edges[j]`` to ``edges[j + 1]``."""
    gap_edges: np.ndarray
    gap_rows: np.ndarray
    """Feature f is missing in the rows ``gap_rows[gap_edges[f] : gap_edges[f + 1]]``."""


class Residuals(NamedTuple):
    """One training fold's view of the blocks."""

    train: np.ndarray
    """The numbers of the training rows."""
    mask: np.ndarray
    """(rows,) 1 in a training row and 0 elsewhere."""
    scale: np.ndarray
    """(features,) 1 / SD, or 0 for a feature that is constant in this fold, which drops it."""
    basis: np.ndarray
    """(blocks, 1 + components, rows)"""
    slopes: np.ndarray
    """(1 + components, features)"""
    scratch: np.ndarray
    """As long as the rows and the features."""


def as_block(values: np.ndarray) -> Blocks:
    """One block from (rows, features), with NaN for a missing value."""
    columns, (n, width) = np.array(values.T, float, order="C"), values.shape
    gaps = np.flatnonzero(np.isnan(columns))
    gap_edges = gaps.searchsorted(n * np.arange(width + 1))
    middle = np.maximum(n - np.diff(gap_edges) - 1, 0) // 2
    centre = np.nan_to_num(np.sort(columns)[np.arange(width), middle])
    columns -= centre[:, None]
    columns.flat[gaps] = 0
    return Blocks(columns.T.copy(), columns, centre, np.array([0, width]), gap_edges, gaps % n)


def side_by_side(parts: list[Blocks], *, merge: bool = False) -> Blocks:
    """Single blocks as several, or with ``merge`` as one."""
    edges = np.cumsum([0, *(len(part.centre) for part in parts)])
    return Blocks(
        np.hstack([part.rows for part in parts]),
        np.vstack([part.columns for part in parts]),
        np.concatenate([part.centre for part in parts]),
        edges[[0, -1]] if merge else edges,
        np.concatenate([[0], *(np.diff(part.gap_edges) for part in parts)]).cumsum(),
        np.concatenate([part.gap_rows for part in parts]),
    )


@lean_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@lean_kernel
def add(out: np.ndarray, factor: float, values: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += factor * values[i]


@lean_kernel
def combine(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, first: int, out: np.ndarray) -> None:
    """``out = weights @ matrix[rows, first : first + len(out)]``, six rows a pass. Most of the time is spent here."""
    count, end = len(rows), first + len(out)
    for at in range(0, count, 6):
        last = count - 1
        a, wa = matrix[rows[at], first:end], weights[at]
        b, wb = matrix[rows[min(at + 1, last)], first:end], weights[at + 1] if at + 1 < count else 0.0
        c, wc = matrix[rows[min(at + 2, last)], first:end], weights[at + 2] if at + 2 < count else 0.0
        d, wd = matrix[rows[min(at + 3, last)], first:end], weights[at + 3] if at + 3 < count else 0.0
        e, we = matrix[rows[min(at + 4, last)], first:end], weights[at + 4] if at + 4 < count else 0.0
        f, wf = matrix[rows[min(at + 5, last)], first:end], weights[at + 5] if at + 5 < count else 0.0
        if at == 0:
            for i in range(len(out)):
                out[i] = wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] + we * e[i] + wf * f[i]
        else:
            for i in range(len(out)):
                out[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] + we * e[i] + wf * f[i]


@kernel
def _seen(blocks: Blocks, first: int, end: int, t: np.ndarray) -> np.ndarray:
    """For each of these features, the sum of t squared over the rows that have it."""
    seen = np.full(end - first, dot(t, t))
    if blocks.gap_edges[end] > blocks.gap_edges[first]:
        for f in range(first, end):
            for gap in range(blocks.gap_edges[f], blocks.gap_edges[f + 1]):
                seen[f - first] -= t[blocks.gap_rows[gap]] ** 2
    return seen


@kernel
def standardise(blocks: Blocks, fold: Residuals) -> None:
    """Fill in the means and scales of the training rows' observed values."""
    mean, scale, centre, train = fold.slopes[0], fold.scale, blocks.centre, fold.train
    nothing, last = np.zeros(len(mean)), len(train) - 1
    for at in range(0, len(train), 3):
        a = blocks.rows[train[at]]
        b = blocks.rows[train[at + 1]] if at + 1 <= last else nothing
        c = blocks.rows[train[at + 2]] if at + 2 <= last else nothing
        for f in range(len(mean)):
            mean[f] += a[f] + b[f] + c[f]
            scale[f] += a[f] * a[f] + b[f] * b[f] + c[f] * c[f]
    counts = _seen(blocks, 0, len(mean), fold.mask)
    for f in range(len(mean)):
        count, squares = counts[f], scale[f]
        mean[f] /= count if count > 0 else 1.0
        spread = squares - count * mean[f] ** 2
        varies = (spread > _CONSTANT * squares) & (spread > count * (_CONSTANT * centre[f]) ** 2)
        scale[f] = np.sqrt((count - 1) / spread) if varies else 0.0


@lean_kernel
def covariances(blocks: Blocks, fold: Residuals, block: int, depth: int, z: np.ndarray, out: np.ndarray) -> None:
    """``out = R' z``, with ``depth`` rows of the basis taken off. z is 0 outside the training rows."""
    first, end, basis = blocks.edges[block], blocks.edges[block + 1], fold.basis[block]
    weights = fold.scratch[: len(fold.train)]
    for i in range(len(weights)):
        weights[i] = z[fold.train[i]]
    combine(blocks.rows, fold.train, weights, first, out)
    for h in range(depth):
        add(out, -dot(basis[h], z), fold.slopes[h, first:end])
    if blocks.gap_edges[end] > blocks.gap_edges[first]:
        for f in range(first, end):
            for gap in range(blocks.gap_edges[f], blocks.gap_edges[f + 1]):
                row = blocks.gap_rows[gap]
                for h in range(depth):
                    out[f - first] += z[row] * basis[h, row] * fold.slopes[h, f]
    scale = fold.scale[first:end]
    for f in range(len(out)):
        out[f] *= scale[f]


@lean_kernel
def project(
    blocks: Blocks, fold: Residuals, block: int, depth: int, features: np.ndarray, w: np.ndarray, out: np.ndarray
) -> None:
    """``out = R[:, features] @ w``, in every row. A missing value counts as 0."""
    columns, scale, gap_edges, basis, slopes = (
        blocks.columns,
        fold.scale,
        blocks.gap_edges,
        fold.basis[block],
        fold.slopes,
    )
    factors = fold.scratch
    for at in range(len(features)):
        factors[at] = w[at] * scale[features[at]]
    out[:] = 0.0
    combine(columns, features, factors, 0, out)
    for h in range(depth):
        total = 0.0
        for at in range(len(features)):
            f = features[at]
            total += factors[at] * slopes[h, f]
            for gap in range(gap_edges[f], gap_edges[f + 1]):
                row = blocks.gap_rows[gap]
                out[row] += factors[at] * slopes[h, f] * basis[h, row]
        add(out, -total, basis[h])


@lean_kernel
def score(
    blocks: Blocks, fold: Residuals, block: int, depth: int, features: np.ndarray, w: np.ndarray, out: np.ndarray
) -> bool:
    """The training rows' scores for a unit vector w: each row's regression on w over the features that it has.

    Returns whether all rows have all the features, so that the scores are simply ``R w``.
    """
    project(blocks, fold, block, depth, features, w, out)
    for row in range(len(out)):
        out[row] *= fold.mask[row]
    gaps = 0
    for f in features:
        gaps += blocks.gap_edges[f + 1] - blocks.gap_edges[f]
    if gaps == 0:
        return True
    seen = fold.scratch[: len(out)]
    seen[:] = 1.0
    for at in range(len(features)):
        for gap in range(blocks.gap_edges[features[at]], blocks.gap_edges[features[at] + 1]):
            seen[blocks.gap_rows[gap]] -= w[at] ** 2
    for row in range(len(out)):
        out[row] = out[row] / seen[row] if seen[row] > 1e-9 else 0.0
    return False


@kernel
def deflate(blocks: Blocks, fold: Residuals, block: int, depth: int, t: np.ndarray) -> None:
    """Take the scores t off a block, as row ``depth`` of its basis. Each feature is regressed where it is observed."""
    first, end, least = blocks.edges[block], blocks.edges[block + 1], _CONSTANT * dot(t, t)
    slopes, scale, seen = fold.slopes[depth, first:end], fold.scale[first:end], _seen(blocks, first, end, t)
    covariances(blocks, fold, block, depth, t, slopes)
    add(fold.basis[block, depth], 1.0, t)
    for f in range(len(slopes)):
        slopes[f] = slopes[f] / (seen[f] * scale[f]) if (scale[f] > 0) & (seen[f] > least) else 0.0
