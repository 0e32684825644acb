"""Global texture: 31 normalised central moments of a lesion's intensity, and five invariants to rotation.

The weight w is the intensity rescaled to 0–255 within the lesion. Each voxel is a solid block, and with u the distance
from w's centroid, ``μ_pqr = ∫ w uₓᵖ u_yᑫ u_zʳ`` and ``η_pqr = μ_pqr / μ_000^(1 + (p + q + r)/3)``.
"""

from math import factorial, prod

import numpy as np
from numba import njit

from lungstrata.radiomics.names import MOMENT_ORDERS

_P, _Q, _R = np.transpose(MOMENT_ORDERS)
_ORDER = _P + _Q + _R
_MULTINOMIAL = np.array([factorial(sum(powers)) / prod(map(factorial, powers)) for powers in MOMENT_ORDERS])
_NORMS = np.array([_MULTINOMIAL * (order == _ORDER) for order in (3, 4)])


def moments(values: np.ndarray, low: float, high: float, rows: np.ndarray, spacing_mm: np.ndarray) -> list[float]:
    """From the values in the order of ``rows`` (z, y, first x, length). A uniform lesion has no moments."""
    if low == high:
        return [np.nan] * (len(MOMENT_ORDERS) + 5)
    central = _central_moments(values, low, rows, spacing_mm) * (255 / (high - low))
    eta = central[_R, _Q, _P] / central[0, 0, 0] ** (1 + _ORDER / 3)
    xx, xy, xz, yy, yz, zz = eta[:6].tolist()
    minors = xx * yy + xx * zz + yy * zz - xy**2 - xz**2 - yz**2
    determinant = xx * yy * zz + 2 * xy * xz * yz - xx * yz**2 - yy * xz**2 - zz * xy**2
    return [*eta.tolist(), xx + yy + zz, minors, determinant, *(_NORMS @ eta**2).tolist()]


@njit(cache=True, nogil=True)
def _integrals(index: float, spacing_mm: float) -> tuple[float, float, float, float, float]:
    """Of u⁰ to u⁴ over the voxel that lies ``index`` voxels from the centroid."""
    u, h, spread = index * spacing_mm, spacing_mm, spacing_mm * spacing_mm / 4
    return h, h * u, h * (u * u + spread / 3), h * u * (u * u + spread), h * (u**4 + 2 * u * u * spread + spread**2 / 5)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _central_moments(values: np.ndarray, low: float, rows: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """``μ[r, q, p]`` of ``values − low``."""
    total = centre_z = centre_y = centre_x = 0.0
    rest = values
    for k in range(len(rows)):
        weight = turning = 0.0
        for x in range(rows[k, 3]):
            weight += rest[x] - low
            turning += (rest[x] - low) * x
        rest = rest[rows[k, 3] :]
        total += weight
        centre_z += weight * rows[k, 0]
        centre_y += weight * rows[k, 1]
        centre_x += weight * rows[k, 2] + turning

    central, plane = np.zeros((5, 5, 5)), np.zeros((5, 5))
    rest = values
    for k in range(len(rows)):
        m0 = m1 = m2 = m3 = m4 = 0.0
        first = rows[k, 2] - centre_x / total
        for x in range(rows[k, 3]):
            weight, (i0, i1, i2, i3, i4) = rest[x] - low, _integrals(first + x, spacing_mm[2])
            m0, m1, m2, m3, m4 = (
                m0 + weight * i0,
                m1 + weight * i1,
                m2 + weight * i2,
                m3 + weight * i3,
                m4 + weight * i4,
            )
        rest = rest[rows[k, 3] :]
        along_x, along_y = (m0, m1, m2, m3, m4), _integrals(rows[k, 1] - centre_y / total, spacing_mm[1])
        for q in range(5):
            for p in range(5):
                plane[q, p] += along_y[q] * along_x[p]
        if k + 1 == len(rows) or rows[k + 1, 0] != rows[k, 0]:
            along_z = _integrals(rows[k, 0] - centre_z / total, spacing_mm[0])
            for q in range(5):
                for p in range(5):
                    for r in range(5):
                        central[r, q, p] += along_z[r] * plane[q, p]
                    plane[q, p] = 0
    return central
