"""A page for each scored nodule, and a report on them all."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import lungstrata
from lungstrata.features.preview import LEGEND
from lungstrata.features.reporting import describe as describe_recipe
from lungstrata.ggn.cases import GROUND_GLASS, SOLID, Found
from lungstrata.ggn.model import PARTS
from lungstrata.ggn.nodule import GUIDELINE_SCOPE
from lungstrata.ggn.nomogram import build_nomogram
from lungstrata.ggn.nomogram_figure import draw_nomogram
from lungstrata.ggn.scoring import Scored, Scores
from lungstrata.ggn.signs import sign_label, sign_levels
from lungstrata.ggn.summary import MEANING, describe, headline_part, in_words, reasons, sign_names
from lungstrata.io.images import read_volume
from lungstrata.io.results import Results
from lungstrata.report import Report

_PAGE = 8.27, 11.0
"""In inches: as wide as A4 and as high as US Letter, so that it fits both."""
_MARGIN, _LINE = 0.55, 0.165
_COLOURS = {GROUND_GLASS: "#56B4E9", SOLID: "#E69F00"}
_LUNG_WINDOW_HU = -1350, 150
_MOST_ROWS = 200


def write_sheets(path: Path, scores: Scores, solid_hu: float) -> None:
    with PdfPages(path, metadata={"CreationDate": None}) as pages:
        for each in scores.nodules:
            pages.savefig(sheet(each, scores, solid_hu))


def sheet(scored: Scored, scores: Scores, solid_hu: float) -> Figure:
    figure, row, score, top = Figure(_PAGE), scored.row, scored.score, _MARGIN

    def write(text: str, size: float = 9, **style: Any) -> None:
        nonlocal top
        lines = textwrap.wrap(
            text, round(970 / size * (0.88 if style.get("weight") else 1)), max_lines=5, placeholder="…"
        )
        place = _MARGIN / _PAGE[0], 1 - top / _PAGE[1]
        figure.text(*place, "\n".join(lines), size=size, va="top", linespacing=1.3, parse_math=False, **style)
        top += _LINE * size / 9 * len(lines) + 0.05 * bool(lines)

    def panel(left: float, width: float, height: float) -> Axes:
        return figure.add_axes((left / _PAGE[0], 1 - (top + height) / _PAGE[1], width / _PAGE[0], height / _PAGE[1]))

    write(textwrap.shorten(f"Nodule {scored.found.id}", 60, placeholder="…"), 14, weight="bold")
    synthetic = "Synthetic data. " * scores.synthetic
    write(f"{synthetic}LungStrata {lungstrata.__version__}. For research use only.", 8, color="0.35")
    _draw_sections([panel(_MARGIN + 2.42 * number, 2.32, 2.0) for number in range(3)], scored.found)
    top += 2.08
    write(
        f"Blue: the nodule. Orange: its solid part, from {solid_hu:g} HU up, without vessels. Lines: the axes.",
        7.5,
        color="0.35",
    )
    for line in describe(row):
        write(line)
    signs = {name: row[name] for name in sign_names(scores.model)}
    write(" ".join(f"{sign_label(n)}: {'unanswered' if s is None else sign_levels(n)[s]}." for n, s in signs.items()))
    part = headline_part(score)
    write(f"Probability of invasiveness: {in_words(score.of(part))} ({part} model)", 11, weight="bold")
    write(
        " ".join(f"{name.capitalize()}: {in_words(score.of(name))}." for name in PARTS)
        + f" Model: {scores.model.origin}."
    )
    write(
        " ".join(
            [row["cautions"], *(f"{note[0].upper()}{note[1:]}." for note in (*reasons(score), *score.notes))]
        ).strip(),
        8,
        color="#A33A00",
    )
    write(f"Fleischner 2017: {row['scan_advice'] or row['advice']}")
    if nomogram := build_nomogram(scores.model, part, scored.values):
        height = min(0.5 * len(nomogram.axes), _PAGE[1] - _MARGIN - top - 0.6)
        draw_nomogram(panel(_MARGIN, _PAGE[0] - 2 * _MARGIN, height), nomogram)
        top += height + 0.05
    write(f"{MEANING} {GUIDELINE_SCOPE}", 7.5, color="0.35")
    return figure


def _draw_sections(panels: list[Axes], found: Found) -> None:
    """Axial through the long axis, then coronal and sagittal through its middle."""
    ct, parts = (read_volume(found.folder / f"{name}.nrrd") for name in ("ct", "parts"))
    ends = {name: ct.to_index(points) for name, points in found.axes.items()}
    middle = np.rint(ends["long"].mean(axis=0)).astype(int)
    for axis, (axes, title) in enumerate(zip(panels, ("Axial", "Coronal", "Sagittal"), strict=True)):
        grey, labels = (volume.array.take(middle[axis], axis) for volume in (ct, parts))
        down_mm, across_mm = np.delete(ct.spacing_mm, axis)
        origin: Any = "lower" if axis else "upper"
        axes.imshow(
            grey, cmap="gray", clim=_LUNG_WINDOW_HU, aspect=down_mm / across_mm, origin=origin, interpolation="bilinear"
        )
        for label, colour in _COLOURS.items():
            if (labels >= label).any():
                axes.contour(labels >= label, [0.5], colors=[colour], linewidths=0.9)
        for line in (ends["long"], ends["short"]) if axis == 0 else ():
            axes.plot(line[:, 2], line[:, 1], color="#F0E442", linewidth=0.8)
        axes.text(0.03, 0.97, title, transform=axes.transAxes, va="top", color="white", size=7, backgroundcolor="black")
        axes.set_axis_off()


def write_overview(results: Results, scores: Scores, solid_hu: float) -> None:
    report = Report(results, "Nodule scores", synthetic=scores.synthetic)
    report.text(f"Model: {scores.model.origin}. {MEANING}")
    for reason in dict.fromkeys(note for each in scores.nodules for note in (each.score.texture.reason,) if note):
        report.text(f"No texture probability: {reason}.", caution=True)
    rows = [
        {name: each.row[name] for name in ("id", "attenuation", "diameter_mm", "solid_diameter_mm", "nodule_type")}
        | {part: in_words(each.score.of(part)) for part in PARTS}
        | {"advice_and_cautions": f"{each.row['scan_advice'] or each.row['advice']} {each.row['cautions']}"}
        for each in scores.nodules[:_MOST_ROWS]
    ]
    first = f"The first {_MOST_ROWS} nodules. " * (len(scores.nodules) > _MOST_ROWS)
    caption = f"{first}A range means that a sign is unanswered. All measures are in scores.csv. {GUIDELINE_SCOPE}"
    report.table("overview", pd.DataFrame(rows, dtype=object), caption)
    add_masks(report, scores, solid_hu)
    report.write()


def add_masks(report: Report, scores: Scores, solid_hu: float) -> None:
    report.heading("Nodules")
    report.text(
        "A nodule's diameter is the mean of the long and short axis of its largest axial section. Its solid part is "
        f"the tissue from {solid_hu:g} HU up, without vessels. {describe_recipe(scores.recipe)}"
    )
    if scores.excluded:
        report.table(
            "unmeasured", pd.DataFrame(scores.excluded, columns=["id", "reason"]), "Nodules that could not be measured."
        )
    report.gallery([(each.found.id, each.found.folder / "preview.jpg") for each in scores.nodules], LEGEND)
