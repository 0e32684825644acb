"""Named points and segments, as Slicer saves them."""

import json
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError


def read_points(path: Path) -> dict[str, np.ndarray]:
    """LPS millimetres of each placed point in a Slicer markups file (.mrk.json), by its label."""
    try:
        return {
            point["label"]: np.array(point["position"], float).reshape(3)
            * ((-1, -1, 1) if markup.get("coordinateSystem") == "RAS" else 1)
            for markup in json.loads(path.read_bytes())["markups"]
            for point in markup["controlPoints"]
            if point.get("positionStatus", "defined") == "defined"
        }
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: not a Slicer point list; save the points as .mrk.json") from None


def segment_labels(image: sitk.Image) -> dict[str, int]:
    """Label value of each segment of a Slicer .seg.nrrd, by its name. Other label maps have none."""
    segments = (match[1] for key in image.GetMetaDataKeys() if (match := re.fullmatch(r"(Segment\d+)_Name", key)))
    return {image.GetMetaData(f"{key}_Name"): int(image.GetMetaData(f"{key}_LabelValue")) for key in segments}
