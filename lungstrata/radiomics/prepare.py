"""Resampling and resegmentation, on the grids and with the rounding that PyRadiomics has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.radiomics.lesion import Lesion, Unmeasurable, require_box
from lungstrata.radiomics.settings import INTERPOLATORS

_SPLINE_REACH = 32
"""Voxels over which a cubic spline's coefficient forgets a neighbour, to within rounding."""


def regrid(image: sitk.Image, lesion: Lesion, options: Mapping[str, Any]) -> tuple[sitk.Image, Lesion]:
    """The image that the filters see: itself, or the lesion's surroundings at ``resampledPixelSpacing``."""
    asked, pad = options["resampledPixelSpacing"], options["padDistance"]
    if asked is None and not options["preCrop"]:
        return image, lesion
    start, stop = (np.array([getattr(axis, end) for axis in lesion.box[::-1]]) for end in ("start", "stop"))
    size, old_mm = np.array(image.GetSize()), np.array(image.GetSpacing())
    new_mm = old_mm if asked is None else np.where((np.array(asked) == 0) | (stop - start == 1), old_mm, asked)
    if np.allclose(old_mm, new_mm):
        first = np.maximum(start - pad, 0)
        box = tuple(slice(int(a), int(b)) for a, b in zip(start - first, stop - first, strict=True))[::-1]
        return _crop(image, first, stop + pad), Lesion(box, lesion.inside, lesion.resampled)

    ratio = old_mm / new_mm
    first = np.maximum(np.floor((start - 0.5) * ratio - pad), 0)
    last = np.minimum(np.ceil((stop - 0.5) * ratio + pad), np.ceil(size * ratio) - 1)
    require_box(last - first + 1)
    grid = sitk.ResampleImageFilter()
    grid.SetSize((last - first + 1).astype(int).tolist())
    grid.SetOutputSpacing(new_mm.tolist())
    grid.SetOutputDirection(image.GetDirection())
    grid.SetOutputOrigin(
        image.TransformContinuousIndexToPhysicalPoint(0.5 * (new_mm - old_mm) / old_mm + first / ratio)
    )

    # New centres often fall midway between two old ones. Rounding decides which wins, so the mask keeps its origin.
    grid.SetInterpolator(sitk.sitkNearestNeighbor)
    inside = sitk.GetArrayFromImage(grid.Execute(lesion.mask(image, tuple(stop)))) > 0
    name = options["interpolator"]
    name = INTERPOLATORS[name - 1] if isinstance(name, int) else name
    grid.SetInterpolator(getattr(sitk, name))
    if name == "sitkBSpline":  # or the spline would be fitted to the whole scan
        image = _crop(image, first / ratio - _SPLINE_REACH, (last + 1) / ratio + _SPLINE_REACH)
    whole = tuple(slice(0, length) for length in inside.shape)
    return grid.Execute(image), Lesion.within(
        whole, inside, lesion.resampled, "resampling leaves no voxel of the lesion"
    )


def _crop(image: sitk.Image, start: np.ndarray, stop: np.ndarray) -> sitk.Image:
    return image[tuple(slice(max(int(a), 0), int(b)) for a, b in zip(start, stop, strict=True))]


def resegment(voxels: np.ndarray, lesion: Lesion, options: Mapping[str, Any]) -> Lesion:
    """The lesion without the voxels outside ``resegmentRange``."""
    if options["resegmentRange"] is None:
        return lesion
    values = voxels[lesion.box][lesion.inside]
    limits = sorted(options["resegmentRange"])
    if options["resegmentMode"] == "relative":
        limits = [values.max() * float(limit) for limit in limits]
    elif options["resegmentMode"] == "sigma":
        limits = [values.mean() + values.std() * limit for limit in limits]
    inside = lesion.inside.copy()
    inside[lesion.inside] = (values >= limits[0]) & (values <= [*limits, np.inf][1])
    return Lesion.within(lesion.box, inside, lesion.resampled, "no voxel of the lesion is within resegmentRange")


def outline_of(whole: Lesion, resegmented: Lesion) -> np.ndarray:
    """What PyRadiomics takes the shape of: the whole lesion, but only within the box of the resegmented one."""
    pairs = zip(resegmented.box, whole.box, strict=True)
    return whole.inside[tuple(slice(own.start - outer.start, own.stop - outer.start) for own, outer in pairs)]


def require_extent(lesion: Lesion, options: Mapping[str, Any]) -> None:
    dimensions = sum(size > 1 for size in lesion.inside.shape)
    if dimensions < options["minimumROIDimensions"]:
        raise Unmeasurable(f"the lesion is a single {('voxel', 'row of voxels', 'slice')[dimensions]}")
    if (count := np.count_nonzero(lesion.inside)) <= (options["minimumROISize"] or 0):
        raise Unmeasurable(f"the lesion has {count} voxels, which is not above minimumROISize")
