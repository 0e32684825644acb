"""Choosing a few of many features for an outcome of ones and zeros."""

from dataclasses import dataclass

import numpy as np
from scipy import special

MOST_MISSING = 0.2
"""A feature that is missing in a larger share of the cases is no candidate."""

_LEAST_REDUNDANCY = 0.001


@dataclass(frozen=True, eq=False)
class Screen:
    """Each feature among some of the cases, with its gaps filled by its mean.

    Attributes:
        mean: Its mean.
        sd: Its sample SD.
        r2: The share of the outcome's variance that it explains; NaN if it is constant or too often missing.
        cases: Their number.
    """

    mean: np.ndarray
    sd: np.ndarray
    r2: np.ndarray
    cases: int

    @property
    def f(self) -> np.ndarray:
        """The F statistic, which is the square of Student's t."""
        return (self.cases - 2) * self.r2 / np.maximum(1 - self.r2, 1e-15)

    def p(self) -> np.ndarray:
        return special.fdtrc(1, self.cases - 2, self.f)

    def significant(self, level: float, *, adjust: bool) -> np.ndarray:
        """The features with p under ``level``, after Benjamini and Hochberg's adjustment if asked."""
        f = self.f
        passing = np.flatnonzero(f > special.ndtri(level / 2) ** 2)  # no other can pass, and p-values are slow
        p = special.fdtrc(1, self.cases - 2, f[passing])
        return passing[(benjamini_hochberg(p, int(np.isfinite(f).sum())) if adjust else p) < level]


class Candidates:
    """Features (cases, features) with NaN for gaps, laid out so that many subsets of the cases are screened quickly."""

    def __init__(self, x: np.ndarray) -> None:
        self._x = np.ascontiguousarray(x.T, float)
        gaps = np.isnan(self._x)
        # Sums about the median lose no digits, whatever a subset leaves out. It cancels from every result.
        self._centre = np.sort(self._x, axis=1)[np.arange(len(self._x)), (~gaps).sum(axis=1) // 2]
        self._centred = np.where(gaps, 0, self._x - self._centre[:, None])
        self._squares = self._centred**2
        self._gapped = np.flatnonzero(gaps.any(axis=1))
        self._gaps = gaps[self._gapped].astype(float)

    def screen(self, y: np.ndarray, cases: np.ndarray) -> Screen:
        """Nothing of the result depends on a case for which the mask ``cases`` is False."""
        count, inside = int(cases.sum()), cases.astype(float)
        outcome = np.where(cases, y - y[cases].mean(), 0)
        known = np.full(len(self._x), float(count))
        known[self._gapped] -= self._gaps @ inside
        mean = self._centred @ inside / np.maximum(known, 1)
        squares, products = self._squares @ inside, self._centred @ outcome
        products[self._gapped] += mean[self._gapped] * (self._gaps @ outcome)
        spread = np.maximum(squares - known * mean**2, 0)
        mean += self._centre
        varies = spread > 1e-12 * squares + 1e-24 * count * mean**2  # beyond rounding, here or in the features
        usable = varies & (count - known <= MOST_MISSING * count)
        r2 = products**2 / np.where(usable, spread * (outcome @ outcome), np.nan)
        return Screen(mean, np.sqrt(spread / (count - 1)), np.minimum(r2, 1), count)

    def filled(self, features: np.ndarray, screen: Screen) -> np.ndarray:
        """Some features (features, all cases), with the screen's means in their gaps."""
        x = self._x[features]
        return np.where(np.isnan(x), screen.mean[features, None], x) if len(self._gapped) else x

    def z_scores(self, features: np.ndarray, screen: Screen) -> np.ndarray:
        z = self.filled(features, screen)
        z -= screen.mean[features, None]
        z /= screen.sd[features, None]
        return z


def benjamini_hochberg(p: np.ndarray, tests: int) -> np.ndarray:
    """Adjusted p-values. ``p`` may be only the smallest of so many ``tests``; what passes a level is then the same."""
    order = p.argsort()
    adjusted = np.empty(len(p))
    adjusted[order[::-1]] = np.minimum.accumulate((p[order] * tests / np.arange(1, len(p) + 1))[::-1])
    return np.minimum(adjusted, 1)


def mrmr(z: np.ndarray, relevance: np.ndarray, most: int) -> list[int]:
    """Minimum redundancy, maximum relevance, as the quotient FCQ of Ding and Peng (2005).

    Each step takes the row of z-scores with the most relevance over its mean absolute correlation with those taken.
    A copy of a row that has been taken is passed over; of copies, the first is taken.
    """
    chosen: list[int] = []
    free, redundancy = np.ones(len(z), bool), np.zeros(len(z))
    while len(chosen) < most and free.any():
        merit = np.where(free, relevance / redundancy if chosen else relevance, -1)
        chosen.append(int((merit >= merit.max() * (1 - 1e-9)).argmax()))
        correlation = abs(z @ z[chosen[-1]]) / (z.shape[1] - 1)
        redundancy += np.maximum(correlation, _LEAST_REDUNDANCY)
        free &= correlation < 1 - 1e-9
    return chosen
