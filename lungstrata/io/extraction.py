"""The record of how features were extracted, which travels in every row of a feature table and in every model.

A record is a PyRadiomics parameter file as JSON. Where features depend on how an image is stored, ``axes`` says how it
was. Only the standard library is imported.
"""

import json
from collections.abc import Mapping
from typing import Any

LABEL_COLUMNS = ("patient", "reader", "timepoint", "synthetic")
"""The columns of a cohort table that go with its lesions into ``features.csv``."""

NOTE_COLUMNS = ("segment", "voxels", "image_unit", "mask_resampled", "note", "contour_origin", "extraction")
"""Its other columns that are no features."""


def as_cell(record: Mapping[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":"))


def of_delta(record: Mapping[str, Any]) -> dict[str, Any]:
    """Changes have the names of the features that they are changes of."""
    return {**record, "delta": True}


def describe_difference(saved: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    """The first setting that would give a feature of one name two values. Which features were chosen is no matter."""
    if bool(saved.get("delta")) != bool(given.get("delta")):
        return "the model takes {}, and these are {}".format(
            *("changes" if each.get("delta") else "features of one scan" for each in (saved, given))
        )
    if saved.get("axes") and given.get("axes") not in (None, saved["axes"]):
        return f"the features were made with --axes {given['axes']}, and the model's with {saved['axes']}"
    ours, theirs = saved.get("setting", {}), given.get("setting", {})
    for name in sorted({*ours, *theirs}):
        if ours.get(name) != theirs.get(name):
            found, needed = (settings.get(name, "unset") for settings in (theirs, ours))
            return f"the features were made with {name} {found}, and the model's with {needed}"
    for image, options in saved.get("imageType", {}).items():
        other = given.get("imageType", {}).get(image, options)
        if {**(options or {}), "sigma": None} != {**(other or {}), "sigma": None}:  # a sigma is in the feature's name
            return f"the {image} features were made with {other}, and the model's with {options}"
    return None
