"""Fit the three models to a table of nodules, from end to end."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn import evaluation
from lungstrata.ggn.columns import looks_standardised, with_our_names
from lungstrata.ggn.model import PARTS, Formula, Model, Scale
from lungstrata.ggn.procedure import Fitted, Procedure
from lungstrata.ggn.reporting import cautions, fit_report
from lungstrata.ggn.sample import COPY, Sample, read_sample
from lungstrata.ggn.settings import TEST_FOLDS, Settings
from lungstrata.ggn.source import read_source
from lungstrata.ggn.study import Split, Study
from lungstrata.io.results import result_folder, write_json
from lungstrata.progress import Progress, silent
from lungstrata.stats.folds import stratified_folds
from lungstrata.stats.roc import delong_unpaired
from lungstrata.stats.selection import MOST_MISSING

LEAST_PATIENTS = 10
"""With each outcome."""
MOST_NODULES, MOST_CELLS = 20_000, 50_000_000

_CODES = 10


def fit(
    table: str | Path,
    out: str | Path,
    outcome: str,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Fit and cross-validate the paper's models, and write the model, its metrics and the report into ``out``.

    Args:
        table: CSV or Excel with a row a nodule: ``id``, the outcome, signs, ``patient`` if known, and either
            features or ``ct`` and ``mask``.
        out: The result folder.
        outcome: The column that says whether a nodule is invasive.
        settings: The study's choices.
        jobs: Scans worked on at once; by default one a core, if memory allows.
        progress: Told of each step.
    """
    settings = settings or Settings()
    record = {"table": Path(table).resolve(), "outcome": outcome, **asdict(settings)}
    with result_folder(Path(out), "ggn fit", record, ("model.json", "metrics.json", "report.html")) as results:
        source = read_source(table, results, settings, outcome=outcome, jobs=jobs, progress=progress)
        settings = source.settings
        sample = read_sample(with_our_names(source.table, settings), outcome, settings).without(source.excluded)
        study = analyse(sample, settings, progress)
        progress("Report", 0, 1)
        write_json(study.model.to_json(), results.path("model.json"))
        write_json(study.split.model.to_json(), results.path("split_model.json"))
        write_json(study.metrics, results.path("metrics.json"))
        report = fit_report(study, results, settings)
        source.add_to_report(report)
        report.write()
        progress("Report", 1, 1)
    return study


def analyse(sample: Sample, settings: Settings, progress: Progress = silent) -> Study:
    """All of the study but its files."""
    sample = _usable(sample, settings)
    y, diameter = sample.y.to_numpy(), sample.diameter()
    if diameter is not None and not _mostly_known(diameter, sample):
        diameter = None
    blocks = {
        part: x.to_numpy(float) for part, x in (("semantic", sample.signs), ("texture", sample.features)) if x.size
    }
    procedure = Procedure(
        y, sample.patients.to_numpy(), blocks, None if diameter is None else diameter.to_numpy(), settings
    )
    main = "combined" if len(blocks) == 2 else next(iter(blocks))
    for_folds, for_model, for_split = np.random.default_rng(settings.seed).spawn(3)

    validation = procedure.cross_validate(for_folds, progress)
    everyone = np.ones(len(y), bool)
    fits = procedure.fit(everyone, for_model)
    discrimination = evaluation.discriminate_held_out(validation.held_out)
    assessments = evaluation.assess(y, {part: held.scores[0] for part, held in validation.held_out.items()})
    split = _split(sample, procedure, settings, for_split)
    study = Study(
        sample, _model(sample, fits, everyone), main, fits, validation, discrimination, assessments, split, {}
    )
    metrics = evaluation.summarise(sample, main, discrimination, assessments)
    metrics["split"] = {"training": split.training.metrics(), "test": split.test.metrics()}
    return replace(study, metrics=evaluation.as_json(metrics | {"cautions": list(cautions(study))}))


def _usable(sample: Sample, settings: Settings) -> Sample:
    """Without nodules and columns that are mostly empty, and without features that only restate the outcome."""
    path = sample.table.path
    if len(sample.y) > MOST_NODULES or sample.features.size > MOST_CELLS:
        raise InputError(
            f"{path}: {len(sample.y):,} nodules by {sample.features.shape[1]:,} features is past the limit of "
            f"{MOST_NODULES:,} nodules or {MOST_CELLS:,} values; fit on a part, or choose features with --feature"
        )
    gaps = sample.features.isna()
    empty = gaps.loc[:, gaps.mean() < 0.5].mean(axis=1) > 0.5
    sample = sample.without(dict.fromkeys(sample.y.index[empty], "most of its features are missing"))
    invasive, others = sample.patients_by_outcome()
    if min(invasive, others) < max(LEAST_PATIENTS, settings.folds):
        remedy = f"use --folds {min(invasive, others)}" if min(invasive, others) >= LEAST_PATIENTS else "add patients"
        raise InputError(
            f"{path}: {invasive} patients have an invasive nodule and {others} another, and fitting needs "
            f"{max(LEAST_PATIENTS, settings.folds)} of each; {remedy}"
        )
    unfit = _unfit(sample.signs) | _restating(sample.features, sample.y) | _unfit(sample.features)
    signs, features = (block.loc[:, ~block.columns.isin(unfit)] for block in (sample.signs, sample.features))
    unused = {**sample.unused, **unfit}
    if not signs.size and not features.size:
        listed = "".join(f"{name}: {reason}; " for name, reason in list(unused.items())[:5])
        raise InputError(
            f"{path}: there is no feature or sign to fit on ({listed}{len(unused)} columns set aside); name your "
            "columns with --feature or --sign"
        )
    return replace(sample, signs=signs, features=features, unused=unused)


def _unfit(block: pd.DataFrame) -> dict[str, str]:
    gaps = block.isna().mean()
    constant = dict.fromkeys(block.columns[block.min() == block.max()], "the same in every nodule")
    return constant | {
        name: f"missing in {share:.0%} of the nodules" for name, share in gaps[gaps > MOST_MISSING].items()
    }


def _restating(features: pd.DataFrame, y: pd.Series) -> dict[str, str]:
    """A few codes that tell the outcome without error are its copy, or the grades that it was made from."""
    invasive, others = features[y == 1], features[y == 0]
    apart = features.columns[(invasive.min() > others.max()) | (invasive.max() < others.min())]
    return {name: COPY for name in apart if features[name].nunique() <= _CODES}


def _mostly_known(diameter: pd.Series, sample: Sample) -> bool:
    known = diameter.notna().groupby(sample.y)
    return bool(known.sum().min() >= LEAST_PATIENTS and known.mean().min() > 0.5)


def _model(sample: Sample, fits: Mapping[str, Fitted], training: np.ndarray) -> Model:
    formulas: dict[str, Formula | None] = dict.fromkeys(PARTS)
    scaling = {}
    for part in fits.keys() & PARTS:
        fitted = fits[part]
        block = sample.features if part == "texture" else sample.signs
        names = list(block.columns[fitted.terms]) if fitted.selection else fitted.terms
        intercept, *weights = fitted.regression.coefficients.tolist()
        formulas[part] = Formula(intercept, dict(zip(names, weights, strict=True)))
        if part == "texture" and fitted.selection:
            screen = fitted.selection.screen
            for name, column in zip(names, fitted.terms, strict=True):
                values = block[name][training]
                scaling[name] = Scale(*map(float, (screen.mean[column], screen.sd[column], values.min(), values.max())))
    return Model(
        formulas["semantic"],
        formulas["texture"],
        formulas["combined"],
        origin=f"fitted on {training.sum()} nodules",
        scaling=scaling,
        extraction=sample.table.extraction,
        standardised=looks_standardised(sample.features),
        synthetic=sample.table.synthetic,
    )


def _split(sample: Sample, procedure: Procedure, settings: Settings, rng: np.random.Generator) -> Split:
    y, patients = procedure.y, procedure.patients
    in_test = stratified_folds(y, TEST_FOLDS, groups=patients, rng=rng) == 0
    fits = procedure.fit(~in_test, rng)
    logits = {part: fitted.logits for part, fitted in fits.items()}
    training, test = (
        evaluation.discriminate(
            y[rows], {p: s[rows] for p, s in logits.items()}, patients[rows], settings.resamples, rng
        )
        for rows in (~in_test, in_test)
    )
    differences = {}
    for part in test.curves:
        a, b = (rows & ~np.isnan(logits[part]) for rows in (~in_test, in_test))
        differences[f"{part}, training", f"{part}, test"] = delong_unpaired(
            y[a], logits[part][a], y[b], logits[part][b], groups=(patients[a], patients[b])
        )
    table = evaluation.comparison_table(differences).rename(columns={"z": "t"})
    return Split(in_test, _model(sample, fits, ~in_test), logits, training, test, table)
