"""Whether predicted probabilities can be taken at their word, and what acting on them gains. ``y`` is 1 or 0."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lungstrata.stats.logistic import Logistic, fit_logistic


@dataclass(frozen=True, eq=False)
class HosmerLemeshow:
    """The cases, events and expected events of each group, and the test; p is NaN if the groups are too few."""

    cases: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    chi_square: float
    freedom: int
    p: float


def hosmer_lemeshow(y: np.ndarray, probability: np.ndarray, *, groups: int = 10, fitted: bool) -> HosmerLemeshow:
    """Group by quantiles of the probability, closed on the right; if it takes few values, by value.

    A model ``fitted`` to these cases has two degrees of freedom fewer than groups. Held-out cases lose none.
    """
    breaks = np.unique(probability)
    if len(breaks) > groups:
        breaks = np.quantile(probability, np.arange(1, groups) / groups)
    member = np.unique(breaks.searchsorted(probability), return_inverse=True)[1]
    cases, observed, expected = np.bincount(member), np.bincount(member, y), np.bincount(member, probability)
    chi_square = float(((observed - expected) ** 2 / np.maximum(expected * (1 - expected / cases), 1e-12)).sum())
    freedom = max(len(cases) - 2 * fitted, 0)
    p = float(special.chdtrc(freedom, chi_square)) if freedom else np.nan
    return HosmerLemeshow(cases, observed, expected, chi_square, freedom, p)


def calibration_line(y: np.ndarray, logit: np.ndarray) -> Logistic | None:
    """The outcome regressed on the predicted log odds, ideally with intercept 0 and slope 1; None if all are equal."""
    return fit_logistic(logit[:, None], y) if np.ptp(logit) > 1e-9 else None


def calibration_in_the_large(y: np.ndarray, logit: np.ndarray) -> Logistic:
    """What must be added to every predicted log odds for the events to be as many as predicted."""
    return fit_logistic(np.empty((len(y), 0)), y, offset=logit)


def loess(x: np.ndarray, y: np.ndarray, at: np.ndarray, span: float = 2 / 3) -> np.ndarray:
    """Local lines with tricube weights and no robustness steps, which would take the rarer outcome for outliers."""
    offsets = x - at[:, None]
    nearest = max(int(span * len(x) + 1e-9), 2) - 1
    reach = np.maximum(np.partition(abs(offsets), nearest, axis=1)[:, nearest, None], 1e-12)
    weights = (1 - np.minimum(abs(offsets) / reach, 1) ** 3) ** 3 + 1e-12 * (abs(offsets) <= reach)
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1)
    offsets -= centre[:, None]
    spread = (weights * offsets**2).sum(axis=1)
    return weights @ y - centre * ((weights * offsets) @ y) / np.where(spread > 1e-14, spread, np.inf)


def net_benefit(y: np.ndarray, probability: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """True positives less false ones weighted by the threshold's odds, per case (Vickers and Elkin, 2006)."""
    treated = probability >= thresholds[:, None]
    return (treated @ y - treated @ (1 - y) * thresholds / (1 - thresholds)) / len(y)


def confusion(y: np.ndarray, probability: np.ndarray, threshold: float = 0.5) -> dict[str, float]:
    """The four counts and the rates that follow, calling a case positive from the threshold up."""
    tn, fp, fn, tp = np.bincount(2 * y.astype(int) + (probability >= threshold), minlength=4).tolist()
    shares = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    shares["accuracy"] = (tp + tn, fp + fn)
    rates = {name: right / (right + wrong) if right + wrong else np.nan for name, (right, wrong) in shares.items()}
    return {"true_positive": tp, "false_negative": fn, "false_positive": fp, "true_negative": tn, **rates}
