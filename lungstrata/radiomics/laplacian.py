"""ITK's scale-normalised Laplacian of Gaussian of a whole image, computed on a box of it.

ITK uses Deriche's recursive filter (INRIA report 1893, 1993). Its response at a distance of k voxels is
``Re(c₁ p₁ᵏ + c₂ p₂ᵏ)``, so all that lies beyond one face of the box acts through two complex sums. Each axis is folded
into the box's own voxels and those 2 × 4 real numbers, and the filter is then three small matrix products.
"""

import numpy as np
from numba import njit

from lungstrata.volume import Box

KERNEL_TYPES = (np.int16, np.int32, np.float32, np.float64)

_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_SECOND_DERIVATIVE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
_CACHED_VOXELS = 65_536
_REACH_SIGMAS = 13
"""What lies farther weighs less than ITK's own rounding to single precision."""


def laplacian(voxels: np.ndarray, spacing_mm: np.ndarray, box: Box, sigma_mm: float) -> np.ndarray:
    """The box of the filtered image, in single precision as ITK's is."""
    z, y, x = (_Axis(box[axis], voxels.shape[axis], sigma_mm / spacing_mm[axis]) for axis in range(3))
    corner, depth, width = (z.read.start, y.read.start, x.read.start), z.sums.shape[1], x.sums.shape[1]
    if voxels.dtype not in KERNEL_TYPES:
        voxels, corner = voxels[z.read, y.read, x.read].astype(float), (0, 0, 0)
    voxels = voxels.view()
    voxels.flags.writeable = False  # one compiled version then serves both kinds of array
    count = max(_CACHED_VOXELS // (y.folded * width), 1)
    planes, buffer = np.empty((depth, y.folded, x.folded)), np.empty((count, y.folded, width))
    for first in range(0, depth, count):
        slab, target = buffer[: depth - first], planes[first : first + count]
        _fold_rows(voxels, corner[0] + first, *corner[1:], y.own.start, y.sums, slab)
        target[..., :-8], target[..., -8:] = slab[..., x.own], slab @ x.sums.T
    planes = planes.reshape(depth, -1)
    folded = np.concatenate([planes[z.own], z.sums @ planes])

    smooth_z, curved_z = ((matrix @ folded).reshape(-1, y.folded, x.folded) for matrix in (z.smooth, z.curved))
    result = np.empty([axis.stop - axis.start for axis in box], np.float32)
    count = max(_CACHED_VOXELS // (4 * len(planes[0])), 1)
    for first in range(0, len(result), count):
        smooth, curved = smooth_z[first : first + count], curved_z[first : first + count]
        curved_zy = y.smooth @ curved + y.curved @ smooth
        result[first : first + count] = curved_zy @ x.smooth.T + (y.smooth @ smooth) @ x.curved.T
    return result


class _Axis:
    """The filter along one axis.

    Attributes:
        read: The indices of the image that matter.
        own: Which of those are the box's n.
        sums: From those to the eight sums.
        folded: n + 8.
        smooth: From these n + 8 numbers to the n smoothed ones.
        curved: Likewise, to σ² times the second derivative.
    """

    def __init__(self, wanted: slice, size: int, sigma_voxels: float) -> None:
        count, reach = wanted.stop - wanted.start, int(_REACH_SIGMAS * sigma_voxels) + 2
        poles = np.exp(_EXPONENTS / sigma_voxels)
        powers = np.exp(np.arange(max(count, reach + 1))[:, None] * (_EXPONENTS / sigma_voxels))

        self.read = slice(max(wanted.start - reach, 0), min(wanted.stop + reach, size))
        before, after = wanted.start - self.read.start, self.read.stop - wanted.stop
        self.folded, self.own = count + 8, slice(before, before + count)
        self.sums = np.zeros((8, before + count + after))
        for rows, outwards in (self.sums[:4], slice(before, None, -1)), (self.sums[4:], slice(-after - 1, None)):
            weights = powers[: rows[:, outwards].shape[1]].copy()
            weights[-1] /= 1 - poles  # the last voxel goes on for ever, as ITK has it at the image's edge
            weights[0] -= 1  # and the first is the box's own
            rows[:, outwards] = weights.view(float).T

        # The Gaussian sums to one. The derivative sums to zero, and is exact on a parabola.
        sums, parabola = (1 + poles) / (1 - poles), poles * (1 + poles) / (1 - poles) ** 3
        gaussian = _GAUSSIAN / (_GAUSSIAN @ sums).real
        derivative = _SECOND_DERIVATIVE - gaussian * (_SECOND_DERIVATIVE @ sums).real
        derivative *= sigma_voxels**2 / (derivative @ parabola).real
        distances = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        self.smooth, self.curved = (
            np.hstack([terms.real.sum(axis=1)[distances], terms.conj().view(float), terms[::-1].conj().view(float)])
            for terms in (powers[:count] * gaussian, powers[:count] * derivative)
        )


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _fold_rows(voxels: np.ndarray, z0: int, y0: int, x0: int, before: int, sums: np.ndarray, out: np.ndarray) -> None:
    """Fold along y each slice of the block that starts at (z0, y0, x0). This is the pass that reads the most voxels."""
    count, width, left = out.shape[1] - 8, np.uint64(out.shape[2]), np.uint64(x0)
    for z in range(len(out)):
        plane, target = voxels[z0 + z, y0:], out[z]
        for y in range(count):
            for x in range(width):
                target[y, x] = plane[before + y, left + x]
        target[count:] = 0
        for side, start, stop in ((0, 0, before + 1), (4, before + count - 1, sums.shape[1])):
            for y in range(start, stop, 4):
                y1, y2, y3 = min(y + 1, stop - 1), min(y + 2, stop - 1), min(y + 3, stop - 1)
                for k in range(side, side + 4, 2):
                    a0, a1, a2, a3 = (
                        sums[k, y],
                        sums[k, y1] * (y1 > y),
                        sums[k, y2] * (y2 > y1),
                        sums[k, y3] * (y3 > y2),
                    )
                    b0, b1 = sums[k + 1, y], sums[k + 1, y1] * (y1 > y)
                    b2, b3 = sums[k + 1, y2] * (y2 > y1), sums[k + 1, y3] * (y3 > y2)
                    for x in range(width):
                        v0, v1 = np.float64(plane[y, left + x]), np.float64(plane[y1, left + x])
                        v2, v3 = np.float64(plane[y2, left + x]), np.float64(plane[y3, left + x])
                        target[count + k, x] += a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
                        target[count + k + 1, x] += b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3
