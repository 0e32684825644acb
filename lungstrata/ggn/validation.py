"""Try a saved or the published model on a new cohort, and recalibrate it there."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn import evaluation, sections
from lungstrata.ggn.columns import (
    SPHERICITY,
    looks_standardised,
    require_numbers,
    with_compactness,
    with_our_names,
)
from lungstrata.ggn.model import COMPACTNESS, PARTS, PUBLISHED, Formula, Model, Scale
from lungstrata.ggn.sample import Sample, read_sample
from lungstrata.ggn.settings import Settings
from lungstrata.ggn.source import Source, read_source
from lungstrata.io.data_table import require_same_extraction
from lungstrata.io.results import Results, result_folder, write_json
from lungstrata.progress import Progress, silent
from lungstrata.report import Report

Recalibration = Literal["logistic", "intercept"]

LEAST_PATIENTS, LEAST_TO_RECALIBRATE = 3, 10
"""With each outcome."""

_ADVISED_NODULES = 100


@dataclass(frozen=True, eq=False)
class Validation:
    """The nodules, the content of ``metrics.json``, and the recalibrated model if one was asked for."""

    sample: Sample
    metrics: dict[str, Any]
    recalibrated: Model | None


def validate(
    model: Model | str | Path,
    table: str | Path,
    out: str | Path,
    outcome: str,
    settings: Settings | None = None,
    *,
    recalibrate: Recalibration | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Validation:
    """Score a table's nodules with a model that has not seen them, and write its metrics and report into ``out``.

    Args:
        model: A model, its file or folder, or the word ``published``.
        table: CSV or Excel with a row a nodule: ``id``, the outcome, and the model's features and signs.
        out: The result folder.
        outcome: The column that says whether a nodule is invasive.
        settings: How the table is read, the bootstrap's size and the seed.
        recalibrate: Also write a ``model.json`` whose intercept and slope, or intercept alone, suit this cohort.
        jobs: Scans worked on at once, if the table has ``ct`` and ``mask`` in place of features.
        progress: Told of each step.
    """
    settings, given = settings or Settings(), model
    if not isinstance(model, Model):
        if str(model) != PUBLISHED and Path(out).resolve() in (Path(model).resolve(), Path(model).resolve().parent):
            raise InputError(f"{out} holds the model, which the results would replace; choose another output folder")
        model = Model.read(model)
    record = {"model": given, "table": Path(table).resolve(), "outcome": outcome, "recalibrate": recalibrate}
    record |= {key: asdict(settings)[key] for key in ("positive", "ignore", "columns", "resamples", "seed")}
    with result_folder(Path(out), "ggn validate", record, ("metrics.json", "report.html")) as results:
        source = read_source(table, results, settings, outcome=outcome, model=model, jobs=jobs, progress=progress)
        validation, report = _validate(model, source, results, outcome, recalibrate)
        source.add_to_report(report)
        report.write()
    return validation


def _validate(
    model: Model, source: Source, results: Results, outcome: str, recalibrate: Recalibration | None
) -> tuple[Validation, Report]:
    table, settings = source.table, source.settings
    if recalibrate not in (None, "logistic", "intercept"):
        raise InputError(f"recalibrate is {recalibrate!r}; give 'logistic' or 'intercept'")
    if model.features:
        require_same_extraction(model.extraction, table)
    table = with_our_names(table, settings, (*model.signs, *model.features))
    require_numbers(table, model.features)
    signs = [name for name in model.signs if name in table.values]
    sample = read_sample(table, outcome, replace(settings, signs=signs)).without(source.excluded)
    model, features, cautions = _match(model, sample)
    sample, logits, main, unscored = _score(model, sample, features)
    cautions += [*unscored, *_about_cohort(model, sample, features)]

    y, diameter = sample.y.to_numpy(), sample.diameter()
    scores = logits | ({} if diameter is None else {"diameter": diameter.to_numpy()})
    rng = np.random.default_rng(settings.seed)
    discrimination = evaluation.discriminate(y, scores, sample.patients.to_numpy(), settings.resamples, rng)
    assessments = evaluation.assess(y, logits)
    metrics = evaluation.summarise(sample, main, discrimination, assessments) | {"cautions": cautions}

    report = Report(results, "Validation of a nodule model", synthetic=table.synthetic or model.synthetic)
    report.text(sections.headline(sample, main, discrimination, "in this cohort"))
    for caution in cautions:
        report.text(caution, caution=True)
    sections.add_cohort(report, sample, settings.seed)
    report.heading("Discrimination")
    sections.add_discrimination(report, discrimination, "Validation cohort", "ROC curves with bootstrap intervals.")
    report.table("predictions", evaluation.prediction_table(sample, logits), "", show=False)
    sections.add_probabilities(
        report, sample, assessments, main, "These are the model's probabilities as it was given."
    )
    updated = None
    if recalibrate:
        intercept, slope = _correction(sample, assessments[main], recalibrate)
        updated = _recalibrated(model, main, intercept, slope, sample)
        metrics["recalibration"] = {"intercept": intercept, "slope": slope}
        write_json(updated.to_json(), results.path("model.json"))
        report.heading("Recalibrated model")
        report.text(
            f"In model.json, the {main} model's logit is {intercept:.3f} + {slope:.3f} × the old one. That leaves the "
            "AUC as it is. Its calibration can only be judged on yet another cohort."
            + " The file holds that model alone."
            * (updated.parts != model.parts)
        )
    else:
        report.heading("Model")
    for part in (shown := updated or model).parts:
        report.text(sections.equation(part, shown.formula(part)))
    sections.add_nomograms(report, shown, main)
    report.heading("Methods")
    report.text(
        f"The model ({model.origin}) was applied without refitting. Intervals come from {settings.resamples:,} "
        "bootstrap samples of patients, and AUCs were compared by DeLong's test, clustered by patient. "
        f"{'' if diameter is None else f'The baseline was {diameter.name} alone. '}{sections.TESTS} "
        f"The random seed was {settings.seed}."
    )
    metrics = evaluation.as_json(metrics)
    write_json(metrics, results.path("metrics.json"))
    return Validation(sample, metrics, updated), report


def _match(model: Model, sample: Sample) -> tuple[Model, pd.DataFrame, list[str]]:
    """The model and its features from the table, on the same scale; and what a reader must know of that."""
    values = sample.table.values
    features = (with_compactness(values) if COMPACTNESS in model.features else values).loc[sample.y.index]
    features, cautions = features.reindex(columns=model.features), []
    standardised = looks_standardised(sample.features)
    if model.unscaled and standardised:
        if COMPACTNESS not in values and SPHERICITY in sample.features:
            features[COMPACTNESS] = sample.features[SPHERICITY]
            cautions.append("Sphericity stands in for Compactness1, which is nearly a linear function of it.")
        if ((features.min() < 0) & (features.max() > 0) & (features.mean().abs() < 1.5)).all():
            scaling = {name: Scale(0, 1, float(z.min()), float(z.max())) for name, z in features.items()}
            cautions.append("The table's features look z-scored already, and go into the texture formula as they are.")
            return replace(model, scaling=scaling, standardised=True), features, cautions
        return model, features, []
    z = {name: (features[name] - scale.mean) / scale.sd for name, scale in model.scaling.items()}
    shifted = [name for name in z if abs(z[name].mean()) > 1.5 or z[name].std() > 5 or z[name].std() < 0.2]
    if shifted and standardised != model.standardised:
        kinds = ("z-scores", "raw features") if standardised else ("raw features", "z-scores")
        raise InputError(
            f"{sample.table.path}: the table holds {kinds[0]}, and the model was made on {kinds[1]} (see "
            f"{shifted[0]}); give both the features as extracted"
        )
    cautions += [
        f"{name} differs much from the model's cohort: its z-scores have mean {z[name].mean():.1f} and SD "
        f"{z[name].std():.2g}. Check its units, the extraction settings and the scanner."
        for name in shifted
    ]
    return model, features, cautions


def _score(
    model: Model, sample: Sample, features: pd.DataFrame
) -> tuple[Sample, dict[str, np.ndarray], str, list[str]]:
    """The nodules that the fullest usable model scores, each usable model's log odds, its name, and why others fail."""
    rows = pd.concat([sample.signs, features], axis=1).to_dict("index")
    scores = {nodule: model.score(row, standardised=model.standardised) for nodule, row in rows.items()}
    lacking = {
        part: {nodule: score.of(part).reason for nodule, score in scores.items() if score.of(part).reason}
        for part in model.parts
    }
    failed = {
        part: pd.Series(reasons).mode()[0] if reasons else "there are too few patients"
        for part, reasons in lacking.items()
        if min(sample.without(reasons).patients_by_outcome()) < LEAST_PATIENTS
    }
    usable = [p for p in model.parts if p not in failed and (model.formula(p).weights or p == model.parts[-1])]
    if not usable:
        causes = "; ".join(f"{part}: {reason}" for part, reason in failed.items() if part != "combined")
        raise InputError(
            f"{sample.table.path}: no part of the model scores {LEAST_PATIENTS} patients with each outcome ({causes}). "
            "Add what is missing, or name your columns with --column OURS=YOURS"
        )
    main = usable[-1]
    sample = sample.without(lacking[main])
    logits = {part: np.array([scores[nodule].of(part).logit for nodule in sample.y.index], float) for part in usable}
    logits = {part: x for part, x in logits.items() if evaluation.has_both(sample.y.to_numpy()[~np.isnan(x)])}
    cautions = [f"The {part} model cannot be tried: {reason}." for part, reason in failed.items() if part != "combined"]
    if "combined" in failed:
        cautions.append(f"The combined model cannot be tried, so the result is the {main} model's.")
    return sample, logits, main, cautions


def _about_cohort(model: Model, sample: Sample, features: pd.DataFrame) -> Iterator[str]:
    if (rarer := int(sample.y.value_counts().min())) < _ADVISED_NODULES:
        yield f"The rarer outcome has {rarer} nodules. With fewer than {_ADVISED_NODULES}, calibration is imprecise."
    if model.synthetic:
        yield "The model was made on synthetic data."
    same = [abs(scale.z(features[name].mean())) < 1e-6 for name, scale in model.scaling.items()]
    if same and all(same) and not model.origin.startswith(PUBLISHED):
        yield "These seem to be the very nodules that the model was fitted on. If so, the figures here are optimistic."
    if model.extraction and model.features and not sample.table.extraction:
        yield "The table does not say how its features were extracted; make sure that it was as in model.json."


def _correction(sample: Sample, assessed: evaluation.Assessment, kind: Recalibration) -> tuple[float, float]:
    """The intercept and slope to apply to the log odds."""
    if (fewest := min(sample.patients_by_outcome())) < LEAST_TO_RECALIBRATE:
        raise InputError(
            f"{sample.table.path}: {fewest} patients have the rarer outcome, too few to recalibrate on; give at least "
            f"{LEAST_TO_RECALIBRATE}, or validate without --recalibrate"
        )
    if kind == "intercept" or assessed.line is None:
        return assessed.in_the_large, 1.0
    if assessed.line[1] <= 0:
        raise InputError(
            f"{sample.table.path}: the calibration slope is {assessed.line[1]:.2f}, so recalibrating would reverse the "
            "model; check the outcome's coding, or fit a new model with `ggn fit`"
        )
    return float(assessed.line[0]), float(assessed.line[1])


def _recalibrated(model: Model, main: str, intercept: float, slope: float, sample: Sample) -> Model:
    """The combined model keeps its inputs as they are. If one of those is recalibrated, it stands alone."""
    old = model.formula(main)
    new = Formula(intercept + slope * old.intercept, {name: slope * weight for name, weight in old.weights.items()})
    changes: dict[str, Any] = {} if main == "combined" else dict.fromkeys(PARTS)
    if main == "semantic":
        changes |= {"scaling": {}, "extraction": None, "standardised": False}
    origin = f"{model.origin}, recalibrated on {len(sample.y)} nodules"
    changes[main] = new
    return replace(model, **changes, origin=origin, synthetic=model.synthetic or sample.table.synthetic)
