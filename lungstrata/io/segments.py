"""Named segments from a label map, a Slicer segmentation, an RTSTRUCT or a DICOM SEG."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.io.images import Scan, read_image
from lungstrata.io.paths import split_image_name

MAX_SEGMENTS = 500

Segments = dict[str, Callable[[], sitk.Image]]
"""For each name, what makes its mask of 0 and 1. A mask has a grid of its own, which may be only a crop."""


def read_segments(path: Path, scan: Scan) -> Segments:
    """All segments in a file, or in the one RTSTRUCT or SEG of a folder.

    A label map's segments are named by their values; if it has only one, by the file's name as well.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path")
    if split_image_name(path)[1]:
        named = list(_from_image(path))
    else:
        from lungstrata.io.dicom_segments import read_dicom_segments

        named = read_dicom_segments(path, scan)
    if not named:
        raise InputError(f"{path}: there is no segment in it; draw one, and save it again")
    totals, seen, segments = Counter(name for name, _ in named), Counter[str](), {}
    for name, make in named:
        seen[name] += 1
        segments[name if totals[name] == 1 else f"{name} ({seen[name]})"] = make
    return segments


def choose(
    segments: Segments, names: Sequence[str], path: Path, label: int | None = None, *, single: bool = False
) -> Segments:
    """The segments with these names, in any letter case where that leaves no doubt, or with these label values.

    Without names: the ``label``, if one is given and the mask is a plain label map; or else all.
    """
    if label and not names and any(map(label_of, segments.values())):
        names = [str(label)]
    chosen = {}
    for name in names:
        matches = [name] if name in segments else [own for own in segments if own.casefold() == name.strip().casefold()]
        if not matches and name.isdecimal():
            matches = [own for own in segments if label_of(segments[own]) == int(name)]
        if len(matches) != 1:
            raise InputError(f"{path}: no one segment is named {name!r}; choose from: {', '.join(list(segments)[:40])}")
        chosen[matches[0]] = segments[matches[0]]
    if single and len(chosen or segments) > 1:
        listed = ", ".join(list(segments)[:40])
        raise InputError(f"{path}: it has several segments ({listed}); choose one with --segment, or a segment column")
    return chosen or segments


def read_one_segment(path: Path, scan: Scan, name: str | None) -> tuple[str, sitk.Image]:
    """The name and mask of the segment so named, or of the only one."""
    ((name, make),) = choose(read_segments(path, scan), [name] if name else [], path, single=True).items()
    return name, make()


def label_of(make: Callable[[], sitk.Image]) -> int | None:
    """A segment's value, if it is from a plain label map."""
    return make.label if isinstance(make, _Label) else None


class _Label:
    """One value of one layer of an image."""

    def __init__(self, image: sitk.Image, layer: int, label: int) -> None:
        self._image, self._layer, self.label = image, layer, label

    def __call__(self) -> sitk.Image:
        layered = self._image.GetNumberOfComponentsPerPixel() > 1
        return (sitk.VectorIndexSelectionCast(self._image, self._layer) if layered else self._image) == self.label


def _from_image(path: Path) -> Iterable[tuple[str, Callable[[], sitk.Image]]]:
    image = read_image(path, as_mask=True)
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    numbers = sorted(int(match[1]) for key in fields if (match := re.fullmatch(r"Segment(\d+)_Name", key)))
    for number in numbers:  # before version 4.11, Slicer gave each segment a layer of its own
        layer, label = fields.get(f"Segment{number}_Layer", number), fields.get(f"Segment{number}_LabelValue", 1)
        yield (
            fields[f"Segment{number}_Name"].strip(),
            _Label(image, int(layer), int(label)).__call__,
        )  # known by its name alone
    if numbers:
        return
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(f"{path}: the mask has several values a voxel but names no segments; save it as .seg.nrrd")
    voxels = sitk.GetArrayViewFromImage(image)
    labels = np.unique(voxels[voxels != 0])
    if len(labels) > MAX_SEGMENTS or not np.array_equal(labels, np.abs(np.rint(labels))):
        raise InputError(
            f"{path}: the mask has {len(labels):,} values from {labels[0]:g} to {labels[-1]:g}; give a label map of "
            f"at most {MAX_SEGMENTS} whole numbers above 0 (were the image and the mask swapped?)"
        )
    if len(labels) <= 1:
        yield split_image_name(path)[0], _Label(image, 0, int(labels.max(initial=1)))
    else:
        yield from ((f"{label:.0f}", _Label(image, 0, int(label))) for label in labels)
