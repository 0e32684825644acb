"""The record of how features were extracted, which travels in every row of a feature table and in every model.

A record is a PyRadiomics parameter file as JSON.
"""

import json
from collections.abc import Mapping
from typing import Any

LABEL_COLUMNS = ("patient", "reader", "timepoint", "synthetic")
"""The columns of a cohort table that go with its lesions into ``features.csv``."""

NOTE_COLUMNS = ("segment", "voxels", "image_unit", "mask_resampled", "note", "extraction")
"""Its other columns that are no features."""


def as_cell(record: Mapping[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":"))


def describe_difference(saved: Mapping[str, Any], given: Mapping[str, Any]) -> str | None:
    """The first setting that would give a feature of one name two values. Which features were chosen is no matter."""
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
