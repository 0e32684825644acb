"""The report of ``parenchyma assign``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from lungstrata.io.results import Results
from lungstrata.parenchyma.glyph import glyph_image
from lungstrata.parenchyma.model import Model
from lungstrata.parenchyma.patterns import LABELS, PATTERNS
from lungstrata.parenchyma.strata import figures
from lungstrata.parenchyma.strata.description import CHECKED_CLASSES, kind
from lungstrata.report import Report

if TYPE_CHECKING:
    from lungstrata.parenchyma.assignment import Assignment

_MOST_FIGURES = 10
_MOST_ROWS = 2000
_MOST_STRIPS = 500
_STRIP_PX = 150


def write_report(
    results: Results, result: Assignment, model: Model, volumes_ml: np.ndarray, history: pd.DataFrame, synthetic: bool
) -> None:
    """``volumes_ml`` starts with the scans of ``result.strata``, and ``history`` names its rows."""
    report, strata = Report(results, "Assigned strata", synthetic=synthetic), result.strata
    unlike = strata["stratum"].isna()
    report.text(
        f"Scans with a stratum: {(~unlike).sum()}. Resembling none: {unlike.sum()}. Excluded: {len(result.excluded)}."
    )
    for caution in result.cautions:
        report.text(caution, caution=True)

    report.heading("Scans")
    if len(strata) <= _MOST_FIGURES:
        titles = [f"{figures.shortened(row.id, 28)}\n{_named(row.stratum)}" for row in strata.itertuples()]
        figure, note = figures.glyphs_figure(volumes_ml[: len(strata)], titles), ""
    else:
        groups = {s: rows.index.to_numpy() for s, rows in strata.groupby("stratum", dropna=False)}
        kept, note = figures.thinned(list(groups.values()))
        drawn = np.sort(np.concatenate(kept))
        tiles = figures.glyph_tiles(volumes_ml[drawn], strata["id"][drawn])
        blocks = [
            (f"{_named(stratum).capitalize()} (n = {len(rows)})", [tiles[i] for i in drawn.searchsorted(some)])
            for (stratum, rows), some in zip(groups.items(), kept, strict=True)
        ]
        figure = figures.sheet_figure(blocks)
    report.figure("glyphs", figure, figures.GLYPH_KEY + note)
    _add_table(
        report,
        "strata",
        strata,
        "The description is of the stratum's mean lung. A scan resembles none when its distance exceeds the limit.",
    )
    if len(result.changes):
        _add_changes(report, results, result.changes, volumes_ml, history)

    report.heading("The model's strata")
    titles = [f"Stratum {number}\n{kind(lung_ml)}" for number, lung_ml in enumerate(model.means_ml, 1)]
    report.figure("stratum_glyphs", figures.glyphs_figure(model.means_ml, titles), "Each stratum's mean lung.")
    report.heading("Methods")
    report.text(
        f"Each scan took the stratum of the nearest of the model's {len(model.limits)} exemplars, by the dissimilarity "
        "of regional pattern volumes after Raghunath et al. (PLoS ONE 9(3):e93229, 2014), unless it lay beyond the "
        "reach of that exemplar's cluster."
    )
    if model.classifier:
        report.text(CHECKED_CLASSES)
    if len(result.excluded):
        report.heading("Excluded")
        report.table("excluded", result.excluded, "Scans that could not be used.")
    report.write()


def _add_changes(
    report: Report, results: Results, changes: pd.DataFrame, volumes_ml: np.ndarray, history: pd.DataFrame
) -> None:
    report.heading("Changes")
    report.text(
        f"The stratum changed in {changes['stratum_changed'].sum()} of {len(changes)} comparisons. A scan near a "
        "border changes its stratum with little change of the lung, and another depth of breath or another kernel "
        "changes the patterns without any change of the disease."
    )
    points = {f"{pattern}_change_points": LABELS[pattern] for pattern in PATTERNS}
    shown = changes[["patient", "days", "earlier_stratum", "stratum", "lung_change_ml"]].assign(
        **{label: changes[name].map("{:+z.1f}".format).str.replace("-", "−") for name, label in points.items()}
    )
    _add_table(
        report,
        "changes_in_brief",
        shown.round({"lung_change_ml": 0}).astype({"lung_change_ml": int}),
        "Each scan against the one before it. Patterns change in points of the lung's volume; changes.csv has more.",
    )
    patients, strips = history.groupby("patient"), []
    for number, (patient, scans) in enumerate(list(patients)[:_MOST_STRIPS], 1):
        lungs_ml = volumes_ml[scans["row"]]
        when = [f"scan {s.visit}" if pd.isna(s.date) else f"{s.date:%Y-%m-%d}" for s in scans.itertuples()]
        titles = [f"{day}: {_named(stratum)}" for day, stratum in zip(when, scans["stratum"], strict=True)]
        if len(patients) <= _MOST_FIGURES:
            report.figure(f"change_{number}", figures.glyphs_figure(lungs_ml, titles), f"{patient}, scan by scan.")
            continue
        strip = Image.new("RGB", (_STRIP_PX * len(lungs_ml), _STRIP_PX))
        for place, lung_ml in enumerate(lungs_ml):
            tile = glyph_image(lung_ml, _STRIP_PX, full_ml=lungs_ml.sum(axis=(1, 2)).max(), labels=True)
            strip.paste(tile, (_STRIP_PX * place, 0))
        strip.save(path := results.path(f"figures/change_{number}.png"))
        strips.append((f"{patient}. {' → '.join(titles)}", path))
    if strips:
        report.gallery(strips, f"{len(strips)} of {len(patients)} patients, scan by scan.")


def _add_table(report: Report, name: str, table: pd.DataFrame, caption: str) -> None:
    report.table(name, table, caption, show=len(table) <= _MOST_ROWS)
    if len(table) > _MOST_ROWS:
        report.text(f"The table's {len(table):,} rows are in {name}.csv.")


def _named(stratum: int | None) -> str:
    return "no stratum" if pd.isna(stratum) else f"stratum {stratum}"
