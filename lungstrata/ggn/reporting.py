"""The report of a fit."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd

from lungstrata.ggn import figures, sections
from lungstrata.ggn.evaluation import assess, prediction_table
from lungstrata.ggn.sample import COPY
from lungstrata.ggn.settings import INNER_FOLDS, LEVEL, Settings
from lungstrata.ggn.signs import SIGNS
from lungstrata.ggn.study import Study
from lungstrata.io.results import Results
from lungstrata.report import Report
from lungstrata.stats.roc import auc

_SHOWN_TERMS = 25
_NODULES_PER_TERM = 10
_SUSPECT_AUC = 0.98


def fit_report(study: Study, results: Results, settings: Settings) -> Report:
    sample = study.sample
    report = Report(results, "Invasiveness of ground-glass nodules", synthetic=sample.table.synthetic)
    report.text(sections.headline(sample, study.main, study.discrimination, "on held-out nodules"))
    for caution in study.metrics["cautions"]:
        report.text(caution, caution=True)
    sections.add_cohort(report, sample, settings.seed)
    unused = pd.DataFrame(sample.unused.items(), columns=["column", "reason"])
    caption = "Columns that selection was not offered. --feature and --sign change that."
    report.table("unused_columns", unused, caption, show=0 < len(unused) <= 30)
    _add_models(report, study)
    report.heading("Nomogram")
    sections.add_nomograms(report, study.model, study.main)

    report.heading("Discrimination")
    sections.add_discrimination(
        report,
        study.discrimination,
        f"Held out in {settings.repeats} × {settings.folds} folds",
        "Mean ROC curve of the held-out folds. Selection and fitting were repeated in each training fold.",
    )
    report.table("cross_validation", study.folds(), "", show=False)
    first = {part: held.scores[0] for part, held in study.validation.held_out.items()}
    report.table("predictions", prediction_table(sample, first), "", show=False)
    source = (
        "This and the next two sections use each nodule's held-out probability from the first repeat (predictions.csv)."
    )
    sections.add_probabilities(report, sample, study.assessments, study.main, source)
    _add_split(report, study, settings)
    report.heading("Methods")
    report.text(_methods(study, settings))
    return report


def _add_models(report: Report, study: Study) -> None:
    report.heading("Models")
    if "texture" in study.fits and (steps := study.fits["texture"].selection):
        report.text(
            f"Features: {study.sample.features.shape[1]:,} candidates, {len(steps.significant):,} significant, "
            f"{len(steps.shortlist)} kept by mRMR, {len(steps.chosen)} taken by forward selection."
        )
    for part in study.model.parts:
        report.text(sections.equation(part, study.model.formula(part)))
    report.table(
        "coefficients",
        study.coefficients(),
        "The models fitted on all nodules, with Wald tests. An odds ratio is for a sign's presence, one SD of a "
        "feature, a probability of 1 against 0, or one unit of diameter. The terms were selected on these same "
        "nodules, so their p-values are too small and their intervals too narrow.",
    )
    if study.model.scaling:
        rows = [{"feature": name, **asdict(scale)} for name, scale in study.model.scaling.items()]
        report.table("scaling", pd.DataFrame(rows), "z = (value − mean) / sd. model.json has all the digits.")
    selection = study.selection()
    report.table("selection", selection, "", show=False)
    chosen = selection["step"].notna()
    shown = selection[
        chosen | ((selection["folds_shortlisted"] > 0) & ((~chosen).cumsum() <= _SHOWN_TERMS - chosen.sum()))
    ]
    if len(shown):
        report.figure(
            "selection",
            figures.selection_figure(shown),
            "How often a sign or feature reached forward selection, and how often that took it. A dot marks the saved "
            "model's terms. Correlated features stand in for each other. selection.csv has every candidate.",
        )


def _add_split(report: Report, study: Study, settings: Settings) -> None:
    split, sample = study.split, study.sample
    report.heading("8:2 split")
    report.text(
        f"As in the paper, the procedure was also run once on {(~split.in_test).sum()} nodules (split_model.json) and "
        f"tested on the other {split.in_test.sum()}. So small a test set depends on the luck of the split, and the "
        "training set's figures are optimistic: quote the cross-validated AUC."
    )
    sets = {"training": split.training, "test": split.test}
    figure = figures.roc_panels({"Training set (optimistic)": split.training, "Test set": split.test})
    report.figure("split_roc", figure, "ROC curves with bootstrap intervals.")
    names = np.where(split.in_test, "test", "training")
    report.table("split_auc", _stacked({n: s.table() for n, s in sets.items()}), "AUC with its 95% bootstrap interval.")
    if len(split.test.comparisons):
        report.table("split_delong", _stacked({n: s.comparisons for n, s in sets.items()}), "DeLong's paired test.")
    report.table("split_training_against_test", split.differences, "DeLong's unpaired test.")
    y, matrices = sample.y.to_numpy(), {}
    for name, found in sets.items():
        assessed = assess(y[names == name], {part: split.logits[part][names == name] for part in found.curves})
        matrices[name] = pd.DataFrame([{"model": part, **a.confusion()} for part, a in assessed.items()])
    report.table("split_confusion", _stacked(matrices), "Confusion matrices at 0.5.")
    groups = pd.Series(names, sample.y.index) + " set"
    sections.add_characteristics(report, "split_characteristics", sample, groups, "The two sets.", settings.seed)
    report.table("split_predictions", prediction_table(sample, split.logits).assign(set=names), "", show=False)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["set"]).reset_index("set")


def _listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def cautions(study: Study) -> Iterator[str]:
    yield from _about_models(study)
    yield from _about_table(study)


def _about_models(study: Study) -> Iterator[str]:
    low, _ = study.discrimination.curves[study.main].interval or (0, 0)
    if low <= 0.5:
        yield f"The {study.main} model is not shown to do better than chance."
    for part, fitted in study.fits.items():
        folds = study.validation.fits[part]
        empty, kind = sum(not fold.terms for fold in folds), "sign" if part == "semantic" else "feature"
        if not fitted.terms:
            cause = f"No {kind} survives selection" if fitted.selection else "Nothing predicts the outcome"
            yield f"{cause}, so the {part} model gives every nodule the same probability."
        elif empty:
            yield f"The {part} model had no predictor in {empty} of {len(folds)} training folds; their AUC is 0.5."
        if fitted.regression.separated:
            yield (
                f"The {part} model's terms separate the outcomes without error, in all nodules or in some. Its "
                "coefficients are Firth's, and their Wald tests are unreliable."
            )
    if (combined := study.model.combined) and len(combined.weights) == 1:
        yield f"The combined model rests on the {min(combined.weights)} model alone; the other adds nothing."
    y = study.sample.y
    for name in (*study.model.signs, *study.model.features):
        values = (study.sample.signs if name in study.model.signs else study.sample.features)[name]
        if abs((area := auc(y, values.fillna(values.mean()))) - 0.5) >= _SUSPECT_AUC - 0.5:
            yield f"{name} alone has an AUC of {max(area, 1 - area):.2f}. If it comes from the outcome, --ignore it."
    rarer, terms = int(y.value_counts().min()), len(study.model.features)
    if rarer < _NODULES_PER_TERM * terms:
        yield f"The texture model has {terms} terms for {rarer} nodules of the rarer outcome; expect it to be unstable."


def _about_table(study: Study) -> Iterator[str]:
    sample = study.sample
    if sample.signs.empty:
        yield f"There is no semantic or combined model: the table has no usable sign ({', '.join(SIGNS)}, or --sign)."
    if sample.features.empty:
        yield "There is no texture or combined model: the table has no usable feature. --feature names yours."
    elif sample.guessed:
        yield (
            f"The columns are not named as PyRadiomics names them, so these were taken as texture features: "
            f"{_listed(sample.features)}. The model uses {_listed(study.model.features, 50) or 'none'}. If one is "
            "clinical, leave it out with --ignore, or name the features with --feature."
        )
    if copies := [name for name, reason in sample.unused.items() if reason == COPY]:
        yield f"Left out as copies of the outcome: {_listed(copies)}."
    if signs := [f"{name} ({reason})" for name, reason in sample.unused.items() if name in SIGNS]:
        yield f"Signs left out: {_listed(signs)}."
    for kind, block in (("an unanswered sign", sample.signs), ("a missing feature", sample.features)):
        if count := block.isna().any(axis=1).sum():
            yield (
                f"Nodules with {kind}: {count}. Here the training nodules' mean stands in for it; the saved model "
                "gives no probability that depends on a missing value."
            )
    if sample.features.shape[1] >= 10:
        by_patient = sample.patients.groupby(pd.util.hash_pandas_object(sample.features, index=False))
        if len(twins := sample.y.index[by_patient.transform("nunique") > 1]):
            yield f"These rows repeat another patient's features, which makes the AUC optimistic: {_listed(twins)}."
    if study.model.standardised and study.model.features:
        yield "The features look z-scored already. The model suits tables scaled alike, and cannot score a scan."
    if sample.diameter() is not None and "diameter" not in study.fits:
        yield "There is no diameter-only baseline: too few nodules have a diameter."


def _methods(study: Study, settings: Settings) -> str:
    sample, text = study.sample, [f"Models were built after {sections.PAPER}"]
    if "texture" in study.fits:
        text.append(
            f"Of {sample.features.shape[1]:,} features, as z-scores, those whose R² with the outcome had a "
            f"Benjamini-Hochberg p under {LEVEL} were reduced by mRMR (F statistic over mean absolute correlation) to "
            f"at most {settings.most_features}, and entered a logistic model by forward selection on AIC."
        )
    if "semantic" in study.fits:
        text.append(
            f"Of the signs ({', '.join(sample.signs)}), those with p under {LEVEL} entered a logistic model by forward "
            "selection on AIC."
        )
    if "combined" in study.fits:
        text.append(
            f"The combined model was a logistic regression on the two models' out-of-fold probabilities ({INNER_FOLDS} "
            "inner folds), without any that got no positive weight."
        )
    if "diameter" in study.fits and (diameter := sample.diameter()) is not None:
        text.append(f"The baseline was a logistic model of {diameter.name}, known for {diameter.count()} nodules.")
    grouping = "that kept each patient's nodules together"
    if sample.patients.is_unique:
        grouping = "(each nodule counted as another patient's)"
    text.append(
        f"Mean imputation, scaling, selection and fitting were all repeated within {settings.repeats} repeats of "
        f"stratified {settings.folds}-fold cross-validation {grouping}. The AUC is the mean over the held-out folds. "
        "Its variance is DeLong's, clustered by patient, plus that between repeats and between the folds' models, and "
        f"its interval is of Newcombe's score type. In the 8:2 split, intervals come from {settings.resamples:,} "
        f"bootstrap samples of patients. The final models were fitted on all nodules. {sections.TESTS} "
        f"The random seed was {settings.seed}."
    )
    return " ".join(text)
