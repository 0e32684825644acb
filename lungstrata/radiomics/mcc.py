"""The maximal correlation coefficient of the co-occurrence matrices.

With P a matrix and D its row sums, ``A = D^-½ P D^-½`` is symmetric and has the eigenvalue 1 on √D. The coefficient is
the largest magnitude among its other eigenvalues. Lanczos' method on A² finds it in a few dozen products with the
matrix's cells, where a full decomposition would cost the cube of the number of levels.
"""

import numpy as np
from numba import njit

_GUARD = float(np.spacing(1))
"""PyRadiomics adds this to each product of row sums, which shows in the sixth digit for a large lesion."""

_RESIDUAL = 1e-8
"""Bounds the relative error; the true error is nearer its square."""


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def mcc(pairs: np.ndarray, starts: np.ndarray, top: int) -> float:
    """The mean over the directions that have any pair."""
    total, directions = 0.0, 0
    diagonal, beside = np.empty(4 * top + 50), np.zeros(4 * top + 51)
    start = np.empty(top + 1)
    for i in range(top + 1):
        start[i] = np.sin(1.0 + i * i)  # any vector without a pattern
    for direction in range(len(starts) - 1):
        cells = pairs[starts[direction] : starts[direction + 1]]
        if len(cells) == 0:
            continue
        roots, weights, count = np.zeros(top + 1), np.empty(len(cells)), 0.0
        for k in range(len(cells)):
            roots[cells[k, 0]] += cells[k, 2]
            roots[cells[k, 1]] += cells[k, 2]
            count += 2 * cells[k, 2]
        for i in range(top + 1):
            roots[i] = np.sqrt(roots[i] / count)
        for k in range(len(cells)):
            weights[k] = cells[k, 2] / count / np.sqrt((roots[cells[k, 0]] * roots[cells[k, 1]]) ** 2 + _GUARD)

        previous, vector, half, following = np.zeros(top + 1), np.zeros(top + 1), np.empty(top + 1), start.copy()
        length, largest = np.sqrt(_dot(start, start)), 0.0
        for step in range(len(diagonal)):
            for i in range(top + 1):
                previous[i], vector[i] = vector[i], following[i] / length
            _multiply(cells, weights, roots, vector, half)
            _multiply(cells, weights, roots, half, following)
            diagonal[step] = _dot(half, half)
            for i in range(top + 1):
                following[i] -= diagonal[step] * vector[i] + beside[step] * previous[i]
            beside[step + 1] = length = np.sqrt(_dot(following, following))
            if length < 1e-7 or (step > 3 and step % 2):
                largest, last_component = _largest_eigenvalue(diagonal[: step + 1], beside)
                if length * last_component <= _RESIDUAL * largest + 1e-18:
                    break
        total += np.sqrt(min(max(largest, 0.0), 1.0))
        directions += 1
    return total / directions


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, nogil=True, fastmath={"contract"})
def _multiply(cells: np.ndarray, weights: np.ndarray, roots: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """By A without its eigenvalue 1."""
    known = _dot(roots, vector)
    for i in range(len(out)):
        out[i] = -known * roots[i]
    for k in range(len(cells)):
        high, low, weight = np.uint32(cells[k, 0]), np.uint32(cells[k, 1]), weights[k]
        out[high] += weight * vector[low]
        out[low] += weight * vector[high]


@njit(cache=True, nogil=True, error_model="numpy")
def _largest_eigenvalue(diagonal: np.ndarray, beside: np.ndarray) -> tuple[float, float]:
    """Of a tridiagonal matrix, by Laguerre's method from above, and the last component of its unit eigenvector.

    ``beside[k]`` joins rows k − 1 and k, and ``beside[0]`` is zero.
    """
    size, value = len(diagonal), 0.0
    for k in range(size):
        value = max(value, 1.001 * (diagonal[k] + beside[k] + beside[k + 1]))
    for _ in range(100):
        # The characteristic polynomial is the product of the pivots; its logarithm's derivatives are sums over them.
        inverse = slope = bend = first = second = 0.0
        for k in range(size):
            coupling = beside[k] * beside[k] * inverse
            pivot = value - diagonal[k] - coupling
            if not pivot > 0:  # rounding has carried the value past the root
                first = np.inf
                break
            inverse = 1 / pivot
            slope, bend = (1 + coupling * slope) * inverse, coupling * (bend - 2 * slope * slope) * inverse
            first += slope
            second += slope * slope - bend
        change = size / (first + np.sqrt(max((size - 1) * (size * second - first * first), 0.0)))
        if not change > 1e-15 * value:
            break
        value -= change
    below, component, squares = 0.0, 1.0, 1.0
    for k in range(size - 1, 0, -1):
        below, component = component, ((value - diagonal[k]) * component - beside[k + 1] * below) / beside[k]
        squares += component * component
    return value, 1 / np.sqrt(squares)
