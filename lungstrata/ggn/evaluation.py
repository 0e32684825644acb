"""How well scores do on nodules that played no part in making them. Fitting and validation share this."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lungstrata.ggn.model import PARTS
from lungstrata.ggn.sample import Sample
from lungstrata.report.roc import Curve
from lungstrata.report.style import group_colour
from lungstrata.stats import calibration, roc
from lungstrata.stats.held_out import HeldOut

COLOURS = dict(zip((*PARTS, "diameter"), map(group_colour, (2, 3, 1, 7)), strict=True))

_COMPARISON_COLUMNS = ["first", "second", "auc_difference", "ci_low", "ci_high", "z", "p"]


@dataclass(frozen=True, eq=False)
class Discrimination:
    """Each model's ROC curve with its AUC, and DeLong's test of each pair."""

    curves: dict[str, Curve]
    comparisons: pd.DataFrame

    def metrics(self) -> dict[str, dict[str, Any]]:
        return {part: {"auc": curve.auc, "auc_ci": curve.interval} for part, curve in self.curves.items()}

    def table(self) -> pd.DataFrame:
        rows = [(part, curve.auc, *(curve.interval or ())) for part, curve in self.curves.items()]
        return pd.DataFrame(rows, columns=["model", "auc", "ci_low", "ci_high"])

    def points(self) -> pd.DataFrame:
        parts = [
            pd.DataFrame({"model": part, "false_positive_rate": c.false_positive_rate, "sensitivity": c.sensitivity})
            for part, c in self.curves.items()
        ]
        return pd.concat(parts).drop_duplicates()


def discriminate(
    y: np.ndarray, scores: Mapping[str, np.ndarray], patients: np.ndarray, resamples: int, rng: np.random.Generator
) -> Discrimination:
    """Of fixed scores, with bootstrap intervals. A score counts where it is not NaN, if both outcomes are there."""
    curves, pairs = {}, {}
    for part, score in scores.items():
        if has_both(y[known := ~np.isnan(score)]):
            interval = roc.bootstrap_interval(
                y[known], score[known], groups=patients[known], resamples=resamples, rng=rng
            )
            false, true, _ = roc.roc_points(y[known], score[known])
            curves[part] = Curve(
                part.capitalize(), false, true, roc.auc(y[known], score[known]), interval, COLOURS[part]
            )
    for first, second in _pairs(curves):
        if has_both(y[known := ~np.isnan(scores[first] + scores[second])]):
            pairs[first, second] = roc.delong_paired(
                y[known], scores[first][known], scores[second][known], groups=patients[known]
            )
    return Discrimination(curves, comparison_table(pairs))


def discriminate_held_out(held_out: Mapping[str, HeldOut]) -> Discrimination:
    curves = {
        part: Curve(part.capitalize(), *held.curve(), held.auc(), held.interval(), COLOURS[part])
        for part, held in held_out.items()
    }
    pairs = {(first, second): held_out[first].compare(held_out[second]) for first, second in _pairs(held_out)}
    return Discrimination(curves, comparison_table(pairs))


def _pairs(parts: Collection[str]) -> Iterator[tuple[str, str]]:
    return combinations([part for part in (*reversed(PARTS), "diameter") if part in parts], 2)


def comparison_table(pairs: Mapping[tuple[str, str], roc.Comparison]) -> pd.DataFrame:
    rows = [(*names, test.difference, *test.interval, test.statistic, test.p) for names, test in pairs.items()]
    return pd.DataFrame(rows, columns=_COMPARISON_COLUMNS)


def has_both(y: np.ndarray) -> bool:
    return bool(0 < y.sum() < len(y))


@dataclass(frozen=True, eq=False)
class Assessment:
    """One model's probabilities beside the outcomes, for the nodules that have one."""

    y: np.ndarray
    probability: np.ndarray
    in_the_large: float
    line: tuple[float, float] | None
    test: calibration.HosmerLemeshow

    def calibration(self) -> dict[str, float]:
        return {
            "brier": float(np.mean((self.probability - self.y) ** 2)),
            "calibration_in_the_large": self.in_the_large,
            "calibration_slope": self.line[1] if self.line else np.nan,
            "hosmer_lemeshow": self.test.chi_square,
            "df": self.test.freedom,
            "hosmer_lemeshow_p": self.test.p,
        }

    def confusion(self) -> dict[str, float]:
        return calibration.confusion(self.y, self.probability)


def assess(y: np.ndarray, logits: Mapping[str, np.ndarray]) -> dict[str, Assessment]:
    assessments = {}
    for part, scores in logits.items():
        outcomes, logit = y[~np.isnan(scores)], scores[~np.isnan(scores)]
        line = calibration.calibration_line(outcomes, logit)
        assessments[part] = Assessment(
            outcomes,
            expit(logit),
            float(calibration.calibration_in_the_large(outcomes, logit).coefficients[0]),
            None if line is None else tuple(line.coefficients),
            calibration.hosmer_lemeshow(outcomes, expit(logit), fitted=False),
        )
    return assessments


def prediction_table(sample: Sample, logits: Mapping[str, np.ndarray]) -> pd.DataFrame:
    known = {"id": sample.y.index, "patient": sample.patients.to_numpy(), "invasive": sample.y.to_numpy(int)}
    return pd.DataFrame(known | {f"{part}_probability": expit(logit) for part, logit in logits.items()})


def summarise(
    sample: Sample, main: str, discrimination: Discrimination, assessments: Mapping[str, Assessment]
) -> dict[str, Any]:
    """The content of ``metrics.json``."""
    models = discrimination.metrics()
    for part, assessment in assessments.items():
        models[part] |= assessment.calibration() | assessment.confusion()
    return {
        **discrimination.metrics()[main],
        "model": main,
        "nodules": len(sample.y),
        "invasive": int(sample.y.sum()),
        "patients": sample.patients.nunique(),
        "excluded": len(sample.excluded),
        "synthetic": sample.table.synthetic,
        "models": models,
        "comparisons": discrimination.comparisons.to_dict("records"),
    }


def as_json(content: Any) -> Any:
    """Lists for tuples and None for NaN, which JSON does not have."""
    if isinstance(content, dict):
        return {key: as_json(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [as_json(value) for value in content]
    if isinstance(content, float):
        return float(content) if np.isfinite(content) else None
    return content
