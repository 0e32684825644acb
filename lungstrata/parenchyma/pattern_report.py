"""The reports of ``classify`` and ``train``."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lungstrata.io.paths import safe_name
from lungstrata.io.results import Results
from lungstrata.parenchyma.classifier.harmonise import MOST_NOISE_HU
from lungstrata.parenchyma.classifier.held_out import GAP_MM
from lungstrata.parenchyma.pattern_preview import LEGEND
from lungstrata.parenchyma.patterns import COLOURS, LABELS, PATTERNS, REGIONS
from lungstrata.parenchyma.saved_classifier import Classifier
from lungstrata.report import Report
from lungstrata.report.style import new_figure, tidy

_MODELLED = ("ground_glass", "reticular", "honeycomb")
_MOST_ROWS = 200
_METHOD = (
    f"Each slice was smoothed until the noise in soft tissue was at most {MOST_NOISE_HU:g} HU. Airways and large "
    "vessels were removed. Points 2 mm apart were described by the histograms of HU within 11 and 20 mm wide axial "
    "discs and by the local contrast, without the pleural edge, and took the pattern of the nearest exemplar."
)


def report_patterns(
    results: Results,
    rows: Sequence[Mapping[str, Any]],
    volumes_ml: np.ndarray,
    excluded: Sequence[tuple[str, str]],
    classifier: Classifier,
    *,
    synthetic: bool,
) -> None:
    report, table = Report(results, "Parenchymal patterns", synthetic=synthetic), pd.DataFrame(rows)
    report.text(f"{len(table)} classified, {len(excluded)} excluded. The volumes are in regions.csv.")
    _say_what_was_checked(report, classifier.painted)
    _list_excluded(report, excluded)
    if (cautioned := table.loc[table["cautions"] != "", ["id", "cautions"]]).size:
        report.table("cautions", cautioned, "Scans to read with care.")

    report.heading("Patterns")
    percents = {f"{name}_percent": label for name, label in LABELS.items()}
    shown = table[["id"]].assign(**{label: table[name].map("{:.1f}".format) for name, label in percents.items()})
    report.table("percents", shown, "Percent of the classified lung.", show=len(table) <= _MOST_ROWS)
    totals_ml = volumes_ml.sum(axis=2, keepdims=True)
    shares = (volumes_ml / np.where(totals_ml > 0, totals_ml, 1)).sum(axis=0)
    shares *= 100 / np.count_nonzero(totals_ml, axis=0).clip(1)
    figure = new_figure(7, 2.8)
    axes, regions = tidy(figure.subplots()), [name.replace("_", " ").capitalize() for name in REGIONS]
    for name, widths, ends in zip(PATTERNS, shares.T, shares.cumsum(axis=1).T, strict=True):
        axes.barh(regions, widths, left=ends - widths, color=COLOURS[name], label=LABELS[name])
    axes.set(xlabel="Percent of the region", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(loc="outside right center", frameon=False)
    report.figure("regions", figure, "Patterns by region" + (", averaged over the scans." if len(table) > 1 else "."))

    report.heading("Methods")
    report.text(
        f"The seven patterns are those of Raghunath et al. (2014); the classifier ({classifier.exemplars.fingerprint}) "
        f"is LungStrata's own, not CALIPER, and their percentages are not interchangeable. {_METHOD} A majority vote "
        "among neighbouring points followed. The six regions are the left and right lung, cut by two axial planes into "
        "thirds of the height of both lungs together."
    )
    report.heading("Scans")
    report.gallery([(name, results.path(f"cases/{safe_name(name)}/preview.jpg")) for name in table["id"]], LEGEND)
    report.write()


def report_training(results: Results, metrics: Mapping[str, Any], excluded: Sequence[tuple[str, str]]) -> None:
    report = Report(results, "Pattern classifier from painted examples", synthetic=metrics["synthetic"])
    report.text(metrics["summary"])
    _say_what_was_checked(report, metrics["patterns"])
    for caution in metrics["cautions"]:
        report.text(caution, caution=True)
    _list_excluded(report, excluded)
    report.heading("Held-out agreement")
    rows = [
        {"painted": LABELS[name], **{key: own[key] for key in ("points", "patients", "recall")}}
        | {LABELS[answer]: count for answer, count in own["classified_as"].items()}
        for name, own in metrics["patterns"].items()
    ]
    report.table("confusion", pd.DataFrame(rows), "How the held-out points of each painted pattern were classified.")
    report.heading("Methods")
    held_out = (
        "whole patients, in up to ten folds"
        if metrics["held_out"] == "patients"
        else f"a quarter of each pattern's extent at a time, with all examples within {GAP_MM} mm of it"
    )
    report.text(
        f"{_METHOD} Examples were painted in {metrics['scans']} scan(s) of {metrics['patients']} patient(s). Each "
        "painted pattern lost the built-in exemplars that they contradict, and gained k-means centres of its points "
        f"where these were mislabelled. Agreement was measured point by point, holding out {held_out}. "
        f"The classifier's fingerprint is {metrics['classifier']}."
    )
    report.write()


def _say_what_was_checked(report: Report, painted: Collection[str]) -> None:
    def listed(names: Collection[str]) -> str:
        return ", ".join(LABELS[name] for name in names)

    if painted:
        report.text(f"Fitted to your painted examples, and checked against those alone: {listed(painted)}.")
    if checked := [name for name in PATTERNS if name not in (*painted, *_MODELLED)]:
        report.text(
            f"Fitted on and checked against expert labels, the Chest Imaging Platform's emphysema patches: "
            f"{listed(checked)}." + " That check was made without the painted exemplars." * bool(painted)
        )
    if modelled := [name for name in _MODELLED if name not in painted]:
        report.text(
            f"Not checked against any expert labels: {listed(modelled)}. Their exemplars come from physical models. "
            "Look at the label maps before you use these numbers. Consolidation and masses count as ground glass.",
            caution=True,
        )


def _list_excluded(report: Report, excluded: Sequence[tuple[str, str]]) -> None:
    if excluded:
        report.table("excluded", pd.DataFrame(excluded, columns=["id", "reason"]), "Cases that were left out.")
