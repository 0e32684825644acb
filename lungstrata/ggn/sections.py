"""The parts that the reports of fitting and of validation share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lungstrata.ggn import figures
from lungstrata.ggn.evaluation import Assessment, Discrimination
from lungstrata.ggn.model import PARTS, Formula, Model
from lungstrata.ggn.nomogram import build_nomogram
from lungstrata.ggn.nomogram_figure import nomogram_figure
from lungstrata.ggn.sample import Sample
from lungstrata.report import Report
from lungstrata.stats.calibration import confusion, net_benefit
from lungstrata.stats.groups import MOST_CATEGORIES, characteristics

PAPER = "Chen, Yao et al."
TESTS = (
    "Numbers were compared by Welch's t-test if Shapiro-Wilk found both groups normal and otherwise by Mann-Whitney, "
    "and categories by chi-square or Fisher's exact test."
)


def headline(sample: Sample, main: str, discrimination: Discrimination, how: str) -> str:
    curve = discrimination.curves[main]
    low, high = curve.interval or (np.nan, np.nan)
    return (
        f"{len(sample.y)} nodules of {sample.patients.nunique()} patients were used, {sample.y.sum():.0f} of them "
        f"invasive by the column {sample.outcome}; {len(sample.excluded)} were excluded. The {main} model's "
        f"AUC {how} is {curve.auc:.3f} (95% CI {low:.3f} to {high:.3f})."
    )


def add_cohort(report: Report, sample: Sample, seed: int) -> None:
    report.heading("Cohort")
    groups = sample.y.map({0: "not invasive", 1: "invasive"})
    add_characteristics(report, "characteristics", sample, groups, "By outcome.", seed)
    excluded = sample.exclusions()
    report.table("excluded", excluded, "Nodules that were left out.", show=0 < len(excluded) <= 50)


def add_characteristics(report: Report, name: str, sample: Sample, groups: pd.Series, caption: str, seed: int) -> None:
    table = characteristics(sample.described(), groups, seed=seed, by_normality=True)
    report.table(name, table, f"{caption} The tests count each nodule once, and are not adjusted for their number.")


def add_discrimination(report: Report, discrimination: Discrimination, title: str, caption: str) -> None:
    report.figure("roc", figures.roc_panels({title: discrimination}), caption)
    report.table("roc", discrimination.points(), "", show=False)
    report.table("auc", discrimination.table(), "AUC with its 95% interval.")
    if len(discrimination.comparisons):
        report.table("delong", discrimination.comparisons, "DeLong's test of the first model's AUC minus the second's.")


def add_probabilities(
    report: Report, sample: Sample, assessments: Mapping[str, Assessment], main: str, source: str
) -> None:
    """Confusion matrices, calibration, the decision curve and the jitter plot. ``main`` has scored every nodule."""
    report.heading("Classification")
    report.text(source)
    rows = [{"model": part, **assessed.confusion()} for part, assessed in assessments.items()]
    report.table("confusion", pd.DataFrame(rows), "Confusion matrices, calling a nodule invasive from 0.5 up.")
    _add_types(report, sample, assessments[main], main)

    report.heading("Calibration")
    report.figure(
        "calibration",
        figures.calibration_figure({part: assessments[part] for part in PARTS if part in assessments}),
        "Observed against predicted. Dots are Hosmer-Lemeshow's groups; marks along the edges are nodules. There is "
        "no loess curve for a model with ten probabilities or fewer, or that gives a third of the nodules the same.",
    )
    report.table(
        "calibration",
        pd.DataFrame([{"model": part, **assessed.calibration()} for part, assessed in assessments.items()]),
        "Ideally calibration in the large (log odds to be added) is 0 and the slope 1; a slope under 1 means that the "
        "probabilities are too extreme. As the models were not fitted to these nodules, df is the number of groups.",
    )

    report.heading("Decision curve")
    y, thresholds = sample.y.to_numpy(), np.arange(100) / 100
    whole = {part: assessed.probability for part, assessed in assessments.items() if len(assessed.y) == len(y)}
    benefits = {part: net_benefit(y, p, thresholds) for part, p in (whole | {"treat_all": np.ones(len(y))}).items()}
    benefit = pd.DataFrame({"threshold": thresholds, **benefits})
    caption = "Net benefit of treating the nodules from a threshold up, for the models that score every nodule."
    report.figure("decision_curve", figures.decision_figure(benefit), caption)
    report.table("decision_curve", benefit, "", show=False)


def _add_types(report: Report, sample: Sample, assessed: Assessment, main: str) -> None:
    known = sample.types()
    if known is None or known.nunique() > MOST_CATEGORIES:
        figure = figures.jitter_figure(assessed, np.full(len(assessed.y), "all"), main)
        report.figure("jitter", figure, "Each nodule's probability. A nodule_type column would divide this by type.")
        return
    types = known.fillna("unknown").to_numpy(str)
    report.figure(
        "jitter",
        figures.jitter_figure(assessed, types, main),
        "Each nodule's probability. In the paper, type 1 is under 6 mm; type 2 is 6 mm or more with a solid part under "
        "6 mm; type 3 has a solid part of 6 mm or more.",
    )
    rows = [
        {"type": t, **confusion(assessed.y[types == t], assessed.probability[types == t])} for t in np.unique(types)
    ]
    report.table("confusion_by_type", pd.DataFrame(rows), f"The {main} model in each type of nodule.")


def add_nomograms(report: Report, model: Model, main: str) -> None:
    """The main model's as ``nomogram``, and the others that it draws on."""
    charts = {part: build_nomogram(model, part) for part in (main, *model.parts)}
    for part, chart in charts.items():
        if chart:
            caption = f"The {part} model. Add each predictor's points, and read the probability under their total."
            if part == "combined":
                caption += " Its inputs are the other models' probabilities."
            if part == "texture":
                caption += (
                    " Features are z-scores, as in the table."
                    if model.standardised
                    else " Features are in their own units."
                )
            report.figure("nomogram" if part == main else f"nomogram_{part}", nomogram_figure(chart), caption)
    if not charts[main]:
        report.text(f"The {main} model has no predictor, and so no nomogram.")


def equation(part: str, formula: Formula) -> str:
    shape = {"texture": "z({})", "combined": "P({})"}.get(part, "{}")
    terms = [f"{'−' if w < 0 else '+'} {abs(w):.4g} × {shape.format(name)}" for name, w in formula.weights.items()]
    return " ".join(
        [f"{part.capitalize()}: logit = {formula.intercept:.4g}".replace("-", "−", formula.intercept < 0), *terms]
    )
