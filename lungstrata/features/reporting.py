"""The report on a cohort's features."""

import json

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.features.comparison import agreement, changes
from lungstrata.features.preview import LEGEND
from lungstrata.features.recipe import ENGINES, Recipe
from lungstrata.features.study import Study, title
from lungstrata.io.csv_output import write_table
from lungstrata.io.extraction import as_cell, of_delta
from lungstrata.io.results import Results
from lungstrata.report import Report
from lungstrata.report.style import group_colour, new_figure, tidy

_ICC_GRADES = {"poor": 0.5, "moderate": 0.75, "good": 0.9}
"""Upper ends, after Koo and Li (2016)."""


def write_report(results: Results, study: Study, recipe: Recipe) -> None:
    table = pd.DataFrame(study.rows).assign(segment=study.pairing)
    report = Report(results, "Radiomic features", synthetic="synthetic" in table and bool(table["synthetic"].any()))
    report.text(f"{len(study.names):,} features of {len(table):,} lesions are in features.csv.")
    if resampled := table["mask_resampled"].sum():
        report.text(f"{resampled} masks had another grid than their image, and were resampled to it.")
    if study.excluded:
        excluded = pd.DataFrame(study.excluded, columns=["id", "reason"])
        report.table("excluded", excluded, "Cases that have no row.")
    if notes := [(title(row), row["note"]) for row in study.rows if row["note"]]:
        report.table(
            "notes", pd.DataFrame(notes, columns=["lesion", "note"]), "Lesions with missing values or a caution."
        )
    if table["extraction"].nunique() > 1:
        mixed = "the images are stored in different axis orders, which changes wavelet features"
        if (table.groupby("id")["extraction"].nunique() > 1).any() and {"timepoint", "reader"} & set(table):
            raise InputError(f"{mixed}, so one lesion's rows cannot be compared; add --axes LPS")
        report.text(f"No model will take this table, as {mixed}. Add --axes LPS.", caution=True)
    if "timepoint" in table:
        _changes(report, results, table, study.names)
    if "reader" in table:
        _agreement(report, table, study.names)
    report.heading("Methods")
    report.text(describe(recipe, suv=bool((table["image_unit"] == "SUVbw").any())))
    report.heading("Masks")
    report.gallery(study.previews, LEGEND)
    report.write()


def describe(recipe: Recipe, *, suv: bool = False) -> str:
    """A methods paragraph."""
    engine = "LungStrata, with PyRadiomics' definitions" if recipe.engine == ENGINES[0] else "PyRadiomics"
    preset = f"the preset {recipe.preset}" if recipe.preset else "these parameters"
    return (
        f"Features were computed in 3D by {engine}, with {preset}: {as_cell(recipe.record).replace(',', ', ')}. "
        "A voxel belongs to a lesion if its centre does."
        + " Images from DICOM were converted to body-weight SUV."
        * suv
    )


def _changes(report: Report, results: Results, table: pd.DataFrame, names: list[str]) -> None:
    report.heading("Changes")
    if table["timepoint"].nunique() < 2:
        report.text("There are no delta features, as only one time point has any lesion.", caution=True)
        return
    deltas, alone = changes(table, names)
    first = table.drop_duplicates("id").set_index("id")
    carried = {name: deltas["id"].map(first[name]) for name in ("patient", "synthetic", "extraction") if name in table}
    carried["extraction"] = carried["extraction"].map(lambda cell: as_cell(of_delta(json.loads(cell))))
    write_table(deltas.assign(**carried), results.path("delta.csv"))
    report.text(f"delta.csv has (post − pre) / |pre| for {len(deltas)} lesions. Where pre is zero, it has no value.")
    if alone:
        report.text(f"These lack a time point, and are not in it: {', '.join(alone)}.", caution=True)


def _agreement(report: Report, table: pd.DataFrame, names: list[str]) -> None:
    report.heading("Agreement between readers")
    found = agreement(table, names) if table["reader"].nunique() > 1 else None
    if found is None or found["icc"].isna().all():
        report.text(
            "There is no ICC: it needs two readers or more, who all outlined two lesions or more.", caution=True
        )
        return
    report.table("icc", found, "", show=False)
    known = found["icc"].dropna()
    report.text(
        "icc.csv has each feature's ICC(2,1), for the absolute agreement of one reader, with its 95% interval. It "
        f"rests on the {found['lesions'].max()} lesions that all {found['readers'].max()} readers outlined. The "
        f"median is {known.median():.2f}, and {(known >= _ICC_GRADES['moderate']).mean():.0%} of the features reach "
        "0.75."
    )
    figure = new_figure(6, 2.8)
    axes = tidy(figure.subplots())
    axes.hist(known.clip(lower=0), bins=40, range=(0, 1), color=group_colour(1))
    for end in _ICC_GRADES.values():
        axes.axvline(end, color="0.4", linewidth=0.7, linestyle=":")
    axes.set(xlabel="ICC (negative values at 0)", ylabel="Features", xlim=(0, 1))
    report.figure("icc", figure, "The lines part poor, moderate, good and excellent agreement.")
