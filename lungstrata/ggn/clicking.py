"""``ggn segment``: a nodule's mask from one point."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.ggn.nodule import REACH_MM, segment_nodule
from lungstrata.io.images import read_scan, write_image
from lungstrata.io.results import result_folder
from lungstrata.volume import Volume


def segment(ct: str | Path, point_ras_mm: Sequence[float], out: str | Path) -> Volume:
    """Write ``nodule.nii.gz`` on the CT's grid, and return the mask as a crop. The point is as Slicer shows it."""
    ct = Path(ct).resolve()
    with result_folder(
        Path(out), "ggn segment", {"ct": ct, "point_ras_mm": point_ras_mm}, ["nodule.nii.gz"]
    ) as results:
        image = read_scan(ct).image
        try:
            mask = grow_at(image, point_ras_mm)
        except InputError as error:
            raise InputError(f"{ct}: {error}") from None
        whole = sitk.Resample(mask.to_image(), image, interpolator=sitk.sitkNearestNeighbor)
        write_image(whole, results.path("nodule.nii.gz"))
    return mask


def grow_at(image: sitk.Image, point_ras_mm: Sequence[float] | None) -> Volume:
    point = np.asarray(point_ras_mm, float)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"the point is {point_ras_mm}; give its three RAS coordinates in mm")
    point = point * (-1, -1, 1)
    index = np.clip(image.TransformPhysicalPointToContinuousIndex(point.tolist()), 0, np.array(image.GetSize()) - 1)
    return segment_nodule(Volume.from_image(crop_around(image, index, index + 2, REACH_MM)[0]), point)


def crop_around(
    image: sitk.Image, first: np.ndarray, stop: np.ndarray, margin_mm: float
) -> tuple[sitk.Image, np.ndarray]:
    """A range of (x, y, z) indices with a margin, and the index at which that starts."""
    margin = np.ceil(margin_mm / np.array(image.GetSpacing()))
    start = np.maximum(first - margin, 0).astype(int)
    return image[tuple(map(slice, start.tolist(), (stop + margin).astype(int).tolist()))], start
