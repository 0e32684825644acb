"""One level of the undecimated coif1 transform on a box, equal to the last bit to PyWavelets' on the whole image."""

from collections.abc import Iterator

import numpy as np
from numba import njit

from lungstrata.volume import Box

_LOW = np.array([
    -0.015655728135791993, -0.07273261951252645, 0.3848648468648578,
    0.8525720202116004, 0.3378976624574818, -0.07273261951252645,
])  # fmt: skip
_LOW_SINGLE = (_LOW / np.sqrt(2)).astype(np.float32) * np.float32(np.sqrt(2))  # rounded twice, as PyWavelets' are
_SIGNS = np.array([-1, 1, -1, 1, -1, 1], np.int8)
_BEFORE, _AFTER = 2, 3


def wavelet_bands(voxels: np.ndarray, box: Box) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the box of each of the eight bands."""
    # The image repeats itself, after an odd axis has been made even with a copy of its first slice.
    indices = [
        np.arange(axis.start - _BEFORE, axis.stop + _AFTER) % (size + size % 2) % size
        for axis, size in zip(box, voxels.shape, strict=True)
    ]
    if all(np.all(np.diff(along) == 1) for along in indices):
        block = voxels[tuple(slice(along[0], along[-1] + 1) for along in indices)]
    else:
        block = voxels[np.ix_(*indices)]
    low = _LOW_SINGLE if voxels.dtype == np.float32 else _LOW
    block = np.array(block, low.dtype, order="C")
    wanted = tuple(slice(axis.stop - axis.start) for axis in box)

    def split(values: np.ndarray, name: str) -> Iterator[tuple[str, np.ndarray]]:
        axis = 2 - len(name)
        if axis < 0:
            yield name, values[wanted]
            return
        for letter, taps in ("L", low), ("H", low[::-1] * _SIGNS):
            band = np.empty_like(values)
            _convolve(values.ravel(), taps, values.strides[axis] // values.itemsize, band.ravel())
            if box[axis].stop == voxels.shape[axis] and voxels.shape[axis] % 2 == 0:
                # For the image's last voxel alone, PyWavelets adds the terms in another order.
                last = np.moveaxis(values, axis, 0)[:-7:-1]
                np.moveaxis(band, axis, 0)[-6] = sum(taps[j] * last[j] for j in (2, 1, 0, 3, 4, 5))
            yield from split(band, name + letter)

    return split(block, "")


@njit(cache=True, nogil=True)
def _convolve(flat: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    """``out[i] = Σ taps[j] · flat[i + (5 − j) · step]``, summed in that order: the rounding decides a zero's bin."""
    a, b, c, d, e = flat[5 * step :], flat[4 * step :], flat[3 * step :], flat[2 * step :], flat[step:]
    t0, t1, t2, t3, t4, t5 = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]
    for i in range(len(a)):
        out[i] = t0 * a[i] + t1 * b[i] + t2 * c[i] + t3 * d[i] + t4 * e[i] + t5 * flat[i]
    out[len(a) :] = 0
