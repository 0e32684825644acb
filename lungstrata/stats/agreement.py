"""How well readers agree."""

import numpy as np
from scipy import stats


def icc(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """ICC(2,1) of ``(subjects, readers, measures)``, with the ends of its 95% interval (McGraw and Wong, 1996).

    That is two-way random effects, absolute agreement, one reader. A subject that lacks a reader's value is left out of
    that measure. Fewer than two subjects, or no variation at all, give NaN.
    """
    whole = np.isfinite(values).all(axis=1, keepdims=True)
    n, k = whole.sum(axis=(0, 1)), values.shape[1]
    with np.errstate(all="ignore"):
        shifted = np.where(whole, values - np.take_along_axis(values[:, :1], whole.argmax(axis=0)[None], 0), 0)
        centred = whole * (shifted - shifted.sum(axis=(0, 1)) / (n * k))
        subjects, readers = centred.mean(axis=1, keepdims=True), centred.sum(axis=0) / n
        between, bias = k * (subjects**2).sum(axis=(0, 1)) / (n - 1), n * (readers**2).sum(axis=0) / (k - 1)
        error = (whole * (centred - subjects - readers) ** 2).sum(axis=(0, 1)) / ((n - 1) * (k - 1))
        estimate = (between - error) / (between + (k - 1) * error + k * (bias - error) / n)

        a, b = k * estimate * bias, (n * (1 - estimate) + k * estimate * (n - 1)) * error
        freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
        rest = k * bias + (k * n - k - n) * error
        low, high = (
            n * (scaled - error) / (rest + n * scaled)
            for scaled in (between / stats.f.ppf(0.975, n - 1, freedom), between * stats.f.ppf(0.975, freedom, n - 1))
        )
    exact = estimate > 1 - 1e-12
    return estimate, np.where(exact, 1.0, low), np.where(exact, 1.0, high)
