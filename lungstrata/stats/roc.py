"""ROC analysis. ``y`` is 1 for a positive case and 0 for a negative one; a higher score speaks for 1.

Rows with the same value in ``groups``, such as one patient's lesions, are not taken as independent.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lungstrata.errors import InputError

Z_95 = 1.959963984540054
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Auc:
    """An AUC with DeLong's variance, which is NaN if a class has one case."""

    value: float
    variance: float

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.clip(self.value + np.array([-Z_95, Z_95]) * math.sqrt(self.variance), 0, 1)
        return float(low), float(high)


@dataclass(frozen=True)
class Comparison:
    """The first AUC minus the second, with its 95% interval, its z or t statistic and a two-sided p."""

    difference: float
    interval: tuple[float, float]
    statistic: float
    p: float


def auc(y: ArrayLike, score: ArrayLike) -> float:
    """The chance that a positive case scores above a negative one. A tie counts half."""
    positive, scores = _checked(y, score)
    return float(placements(positive, scores)[positive].mean())


def roc_points(y: ArrayLike, score: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """1 − specificity, sensitivity, and the threshold from which a score is called positive; from (0, 0) to (1, 1)."""
    positive, scores = _checked(y, score)
    values, rank = np.unique(scores, return_inverse=True)
    false, true = (
        np.append(0, np.bincount(rank[part], minlength=len(values))[::-1].cumsum()) / part.sum()
        for part in (~positive, positive)
    )
    return false, true, np.append(np.inf, values[::-1])


def placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each case, the share of the other class that it is rightly ordered against. Each class averages the AUC."""
    result = np.empty(len(scores))
    for part, sign in ((positive, 1), (~positive, -1)):
        own, others = sign * scores[part], np.sort(sign * scores[~part])
        result[part] = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))
    return result


def placement_variance(positive: np.ndarray, placed: np.ndarray, groups: ArrayLike | None = None) -> float:
    """The variance of an AUC from its placements, or of a difference of AUCs from the difference of theirs.

    This is Obuchowski's estimate for clustered data (Biometrics 1997), and DeLong's (1988) if each row is a group.
    """
    members = _members(groups, len(positive))
    count, sums, variance = members.max() + 1, [], 0.0
    for part in (positive, ~positive):
        holders = len(np.unique(members[part]))
        if holders < 2:
            return math.nan
        sums.append(np.bincount(members[part], placed[part] - placed[part].mean(), count) / part.sum())
        variance += holders / (holders - 1) * (sums[-1] @ sums[-1])
    return max(0.0, float(variance + 2 * count / (count - 1) * (sums[0] @ sums[1])))


def delong(y: ArrayLike, score: ArrayLike, *, groups: ArrayLike | None = None) -> Auc:
    positive, scores = _checked(y, score)
    placed = placements(positive, scores)
    return Auc(float(placed[positive].mean()), placement_variance(positive, placed, groups))


def delong_paired(y: ArrayLike, first: ArrayLike, second: ArrayLike, *, groups: ArrayLike | None = None) -> Comparison:
    """DeLong's test of two scores on the same cases."""
    positive, scores = _checked(y, first)
    placed = placements(positive, scores) - placements(*_checked(y, second))
    return compare(float(placed[positive].mean()), placement_variance(positive, placed, groups))


def delong_unpaired(
    first_y: ArrayLike,
    first: ArrayLike,
    second_y: ArrayLike,
    second: ArrayLike,
    *,
    groups: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
) -> Comparison:
    """DeLong's test for different cases, on Welch's t distribution as in pROC."""
    a, b = delong(first_y, first, groups=groups[0]), delong(second_y, second, groups=groups[1])
    sizes = [_members(g, np.size(y)).max() + 1 for g, y in zip(groups, (first_y, second_y), strict=True)]
    variance, freedom = a.variance + b.variance, math.inf
    if variance > 0:
        freedom = variance**2 / (a.variance**2 / (sizes[0] - 1) + b.variance**2 / (sizes[1] - 1))
    return compare(a.value - b.value, variance, freedom)


def compare(difference: float, variance: float, freedom: float = math.inf) -> Comparison:
    """Test a difference of AUCs. Without any variance, equal AUCs have p = 1 and unequal ones have no p."""
    error = math.sqrt(variance)
    statistic = difference / error if error > 1e-12 else 0.0 if abs(difference) < 1e-12 and error >= 0 else math.nan
    reach = float(special.stdtrit(freedom, 0.975)) * error
    p = float(2 * special.stdtr(freedom, -abs(statistic)))
    return Comparison(difference, (difference - reach, difference + reach), statistic, p)


def bootstrap_interval(
    y: ArrayLike, score: ArrayLike, *, groups: ArrayLike | None = None, resamples: int = 2000, rng: np.random.Generator
) -> tuple[float, float]:
    """The 95% percentile interval of the AUC, resampling whole groups within each class.

    ``score`` may have a row for each repeat of a cross-validation; the interval is then that of the rows' mean AUC.
    The scores count as fixed, so this leaves out how much a refitted model would vary. The draw depends on the order
    of the cases, so sort them by id first.
    """
    checked = [_checked(y, row) for row in np.atleast_2d(np.asarray(score, float))]
    positive = checked[0][0]
    members = _members(groups, len(positive))
    # Groups with both classes are a stratum of their own, so that every resample has both.
    strata = (np.bincount(members, positive) > 0) + 2 * (np.bincount(members, ~positive) > 0)
    areas, step = np.zeros(resamples), max(1, _CELLS_AT_ONCE // len(positive))
    for start in range(0, resamples, step):
        drawn = np.empty((min(step, resamples - start), len(strata)))
        for stratum in np.unique(strata):
            size = np.count_nonzero(strata == stratum)
            picks = rng.integers(size, size=(len(drawn), size)) + size * np.arange(len(drawn))[:, None]
            drawn[:, strata == stratum] = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        weights = drawn.T[members]
        for _, scores in checked:
            areas[start : start + step] += _weighted_aucs(positive, scores, weights) / len(checked)
    low, high = np.percentile(areas, (2.5, 97.5)).clip(0, 1)
    return float(low), float(high)


def _weighted_aucs(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """An AUC for each column of case weights."""
    negatives = np.flatnonzero(~positive)[scores[~positive].argsort()]
    below = np.zeros((len(negatives) + 1, weights.shape[1]))
    np.cumsum(weights[negatives], axis=0, out=below[1:])
    left, right = (scores[negatives].searchsorted(scores[positive], side) for side in ("left", "right"))
    own = weights[positive]
    return np.einsum("ij,ij->j", own, below[left] + below[right]) / (2 * own.sum(axis=0) * below[-1])


def _checked(y: ArrayLike, score: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, scores = np.asarray(y), np.asarray(score, float)
    if labels.ndim != 1 or labels.shape != scores.shape:
        raise InputError(
            f"the outcomes have shape {labels.shape} and the scores {scores.shape}; give one for each case"
        )
    positive = labels == 1
    if not (positive | (labels == 0)).all() or positive.all() or not positive.any():
        raise InputError("a ROC curve needs outcomes of 1 and 0, and some of each")
    if np.isnan(scores).any():
        raise InputError(f"{np.isnan(scores).sum()} scores are missing; leave those cases out of the ROC curve")
    return positive, scores


def _members(groups: ArrayLike | None, count: int) -> np.ndarray:
    members = np.arange(count) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if len(members) != count:
        raise InputError(f"there are {len(members)} group labels for {count} cases; give one for each")
    return members
