"""How a scan falls outside what Raghunath et al. accepted: thin slices, a soft kernel, no contrast, a full breath."""

import math
import re
from collections.abc import Mapping
from typing import Any

_ENHANCED_HU = 70
"""Unenhanced blood is at about 40 HU, and the lung around a vessel blurs that lower."""

_THICKEST_MM = 2.5
_COARSEST_PIXEL_MM = 1.05
_NOISIEST_HU = 35
_DENSEST_LUNG_HU = -720
_SHARP_KERNEL = re.compile(
    r"(?<![a-z0-9])(?:[bihu][a-z]?(?:[6-9]\d|5[7-9])[a-z]?|lung|bone(?:plus)?|edge|sharp|fc[358]\d|y[a-f]|[del])(?![a-z0-9])",
    re.IGNORECASE,
)


def contrast(stated: object, vessel_hu: float) -> str:
    """``yes`` or ``no`` if the table or the header says so; else ``likely`` or ``not seen``, by the vessels' HU."""
    if stated is not None:
        return "yes" if stated else "no"
    return "likely" if vessel_hu > _ENHANCED_HU else "not seen"


def cautions(row: Mapping[str, Any]) -> list[str]:
    """For a row of ``cases.csv``."""
    found = []
    if (thickness_mm := row["slice_thickness_mm"] or row["slice_spacing_mm"]) > _THICKEST_MM + 0.01:
        found.append(f"Thick slices ({thickness_mm:g} mm, over 2.5) blur fine patterns.")
    elif row["slice_spacing_mm"] > 2 * _THICKEST_MM:
        found.append(
            f"The slices are {row['slice_spacing_mm']:g} mm apart, so the volumes rest on a sample, and bowel gas can "
            "join the lung as severe LAA."
        )
    if row["pixel_spacing_mm"] > _COARSEST_PIXEL_MM:
        found.append(f"Coarse pixels ({row['pixel_spacing_mm']:g} mm) hide mild LAA and fine reticulation.")
    if math.isnan(row["noise_hu"]):
        found.append("The scan shows no soft tissue to read its noise in, so it was not smoothed.")
    elif _SHARP_KERNEL.search(row["kernel"] or ""):
        found.append(f"Sharp kernel ({row['kernel']}): it was smoothed, but may still raise LAA.")
    elif row["noise_hu"] > _NOISIEST_HU:
        found.append(
            f"High noise ({row['noise_hu']:.0f} HU), as from a sharp kernel or a low dose: it was smoothed, but may "
            "still raise LAA."
        )
    if row["contrast"] in ("yes", "likely"):
        known = "Contrast" if row["contrast"] == "yes" else f"Likely contrast (vessels at {row['vessel_hu']:.0f} HU)"
        found.append(f"{known} makes the lung denser: less LAA, more ground glass.")
    if row["mean_lung_hu"] > _DENSEST_LUNG_HU:
        found.append(
            f"Dense lungs (mean {row['mean_lung_hu']:.0f} HU): without a full breath in, normal lung reads as ground "
            "glass or reticular."
        )
    return found
