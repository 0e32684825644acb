"""Vertebral levels that the user gives."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lungstrata.anatomy.composition import vertebral_body_centre
from lungstrata.anatomy.spine import LEVELS
from lungstrata.errors import InputError
from lungstrata.io.images import read_image
from lungstrata.io.landmarks import read_points, segment_labels
from lungstrata.volume import Volume, bounding_box


def read_levels(path: Path, labels: Sequence[int] | None) -> dict[int, np.ndarray]:
    """LPS centres of T5, T8 and T10, from named points, named segments, or a label map with these ``labels``."""
    if path.suffix.lower() == ".json":
        levels = {_level(name): point for name, point in read_points(path).items()}
    else:
        image = read_image(path)
        named = {_level(name): value for name, value in segment_labels(image).items()}
        spine, levels = Volume.from_image(image), {}
        for level, value in (dict(zip(LEVELS, labels, strict=True)) if labels else named).items():
            mask = spine.array == value
            if level in LEVELS and mask.any():
                vertebra = spine.with_array(mask).crop(bounding_box(mask))
                levels[level] = vertebra.to_world(vertebral_body_centre(vertebra.array, vertebra.spacing_mm))
    if not levels.keys() & set(LEVELS):
        raise InputError(
            f"{path}: there is no T5, T8 or T10 in it; name the points or segments so, "
            "or give their label values with --vertebra-labels"
        )
    return levels


def _level(name: str) -> int:
    """The number in a name such as ``T5``, ``vertebrae_T05`` or ``Th8 vertebra``; 0 for any other name."""
    match = re.search(r"(?<![a-z])th?(\d+)\b", name.lower())
    return int(match[1]) if match else 0
