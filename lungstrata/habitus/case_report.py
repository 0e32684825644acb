"""The part of a report that accounts for each case."""

from collections.abc import Mapping

from lungstrata.chest.preview import LEGEND
from lungstrata.habitus.pipeline import Pipeline
from lungstrata.report import Report

MOST_PICTURES = 300
"""Each adds about 30 kB to the page."""


def add_cases(report: Report, pipeline: Pipeline, verdicts: Mapping[str, str]) -> None:
    """Write the measures, exclusions and each case's files, and show each case with its verdict."""
    report.heading("Cases")
    report.table("measures", pipeline.measures().reset_index(), "", show=False)
    report.table("cases", pipeline.write_cases(), "", show=False)
    report.table("excluded", pipeline.exclusions(), "Excluded scans.", show=bool(pipeline.excluded))
    shown = list(pipeline.segmented)
    if len(shown) > MOST_PICTURES:
        excluded = [name for name in shown if name not in verdicts][: MOST_PICTURES // 2]
        worst_first = sorted(verdicts, key=lambda name: pipeline.registered[name].row["reference_lung_dice"])
        shown = (excluded + worst_first)[:MOST_PICTURES]
        report.text(
            f"Shown are {len(shown)} of {len(pipeline.segmented)} scans: {len(excluded)} excluded ones, then those "
            "whose lungs match the reference's least. Every scan's picture is preview.jpg in its folder under cases."
        )
    pictures = []
    for name in shown:
        step, label = pipeline.segmented[name], f"{name}: excluded."
        if name in verdicts:
            row = step.row | pipeline.registered[name].row
            label = (
                f"{name}: {verdicts[name]}. Lungs {row['lung_volume_ml'] / 1000:.1f} l, turned by "
                f"{row['rotation_deg']:.0f}°, Dice with the reference "
                f"{row['reference_lung_dice']:.2f}{', outline cut' if row['outline_cut'] else ''}."
            )
        if step.row["masks_corrected"]:
            label += " Masks corrected."
        pictures.append((label, step.folder / "preview.jpg"))
    report.gallery(pictures, LEGEND)
