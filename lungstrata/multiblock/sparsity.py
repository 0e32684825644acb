"""Soft thresholding down to a number of features."""

import numpy as np

from lungstrata.multiblock.residuals import lean_kernel

LANES = 64
NOTHING = 1e-9  # a covariance below this is what rounding leaves of a block that is used up

_TIE = 1e-10  # covariances this close are equal: proportional features differ by rounding alone


@lean_kernel
def _insert(top: np.ndarray, last: int, size: float) -> None:
    """Put ``size`` in its place in the falling list ``top``, which loses its entry ``last``."""
    while last > 0 and top[last - 1] < size:
        top[last] = top[last - 1]
        last -= 1
    top[last] = size


@lean_kernel
def _shortlist(a: np.ndarray, keep: int, top: np.ndarray, features: np.ndarray) -> int:
    """Find the ``keep + 1`` largest sizes in a, as ``top``, and list some features among which are theirs.

    The features are dealt into lanes. Only the lanes with the largest maxima can hold any, so only they are searched.
    """
    lanes = top[len(top) - LANES :]
    for lane in range(LANES):
        lanes[lane] = 0.0
    for start in range(0, len(a), LANES):
        part = a[start : start + LANES]
        for lane in range(len(part)):
            size = abs(part[lane])
            lanes[lane] = size if size > lanes[lane] else lanes[lane]
    top[: keep + 1] = 0.0
    for size in lanes:
        if size > top[keep]:
            _insert(top, keep, size)
    bar, listed = max(top[keep], NOTHING), 0
    top[: keep + 1] = 0.0
    for lane in range(LANES):
        if lanes[lane] >= bar:
            for f in range(lane, len(a), LANES):
                if abs(a[f]) >= bar and abs(a[f]) > top[keep]:
                    _insert(top, keep, abs(a[f]))
                    features[listed] = f
                    listed += 1
    return listed


@lean_kernel
def sparsify(a: np.ndarray, keep: int, first: int, top: np.ndarray, features: np.ndarray, w: np.ndarray) -> int:
    """Shrink a by the largest size below its ``keep``-th largest, into a unit vector of ``features`` and ``w``.

    Returns the number of features, which a tie for the last place raises above ``keep``. They are numbered from
    ``first``. ``top`` is scratch, ``LANES`` longer than a.
    """
    least, shrink, listed = NOTHING, 0.0, 0
    if keep < len(a):
        listed = _shortlist(a, keep, top, features)
        least, shrink = max(top[keep - 1] * (1 - _TIE), NOTHING), top[keep]
    if keep >= len(a) or shrink >= least:
        shrink, listed = 0.0, 0
        for f in range(len(a)):
            if abs(a[f]) >= least:
                features[listed] = f
                listed += 1
            else:
                shrink = max(shrink, abs(a[f]))
    count, squares = 0, 0.0
    for at in range(listed):
        value = a[features[at]]
        if abs(value) >= least:
            features[count], w[count] = first + features[at], value - shrink if value > 0 else value + shrink
            squares += w[count] ** 2
            count += 1
    for at in range(count):
        w[at] /= np.sqrt(squares)
    return count
