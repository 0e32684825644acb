"""A nodule's size, density and solid part, as the Fleischner Society measures them."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy import ndimage

from lungstrata.errors import InputError
from lungstrata.ggn.nodule import solid
from lungstrata.ggn.nodule.axes import Axis, largest_section_axes, longest_axis
from lungstrata.volume import Volume, bounding_box

SOLID_HU = -300.0
FOLLOW_UP_MM = 6
"""The rounded size, of a nodule and of its solid part, from which advice and the paper's type change."""
LARGEST_MM = 150


class Attenuation(StrEnum):
    PURE = "pure"
    PART_SOLID = "part-solid"
    SOLID = "solid"


def whole_mm(length_mm: float) -> int:
    """Rounded as the guideline asks: 5.5 mm counts as 6."""
    return math.floor(round(length_mm, 2) + 0.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class Measures:
    """One nodule in one scan.

    Attributes:
        long_axis: The longest line across the largest axial section.
        short_axis: The longest at right angles to it, on that section.
        solid: The solid part, on a crop of the CT's grid; empty in a pure ground-glass nodule.
        solid_axis: The longest axial line across the largest piece of the solid part, if there is one.
        solid_hu: The threshold of the solid part.
        dense_share: How much of the nodule reaches that threshold, vessels and specks included.
        contact_share: How much of the 2 mm or so round the mask reaches it.
        slice_mm: The distance between slices.
        pieces: How many separate pieces the mask has. The axes are those of the largest; all else is of the whole.
        cut_off: Whether the mask touches the edge of the CT.
    """

    long_axis: Axis
    short_axis: Axis
    volume_ml: float
    mean_hu: float
    attenuation: Attenuation
    solid: Volume
    solid_axis: Axis | None
    solid_hu: float
    dense_share: float
    contact_share: float
    slice_mm: float
    pieces: int
    cut_off: bool

    @property
    def diameter_mm(self) -> float:
        return (self.long_axis.length_mm + self.short_axis.length_mm) / 2

    @property
    def solid_volume_ml(self) -> float:
        return int(self.solid.array.sum()) * self.solid.voxel_ml

    @property
    def solid_diameter_mm(self) -> float:
        """The solid part's greatest diameter, not a mean, so it can exceed ``diameter_mm``."""
        return self.solid_axis.length_mm if self.solid_axis else 0.0

    @property
    def nodule_type(self) -> int | None:
        """The paper's: 1 under 6 mm, else 3 with a solid part of 6 mm, else 2. It has none for a solid nodule."""
        if self.attenuation is Attenuation.SOLID:
            return None
        if whole_mm(self.diameter_mm) < FOLLOW_UP_MM:
            return 1
        return 3 if whole_mm(self.solid_diameter_mm) >= FOLLOW_UP_MM else 2

    def row(self) -> dict[str, Any]:
        return {
            "long_axis_mm": round(self.long_axis.length_mm, 2),
            "short_axis_mm": round(self.short_axis.length_mm, 2),
            "diameter_mm": round(self.diameter_mm, 2),
            "volume_ml": round(self.volume_ml, 4),
            "mean_hu": round(self.mean_hu, 1),
            "solid_volume_ml": round(self.solid_volume_ml, 4),
            "solid_diameter_mm": round(self.solid_diameter_mm, 2),
            "attenuation": self.attenuation.value,
            "part_solid": None if self.attenuation is Attenuation.SOLID else self.attenuation is Attenuation.PART_SOLID,
            "nodule_type": self.nodule_type,
        }


def measure_nodule(ct: Volume, mask: Volume, *, solid_hu: float = SOLID_HU) -> Measures:
    """Measure the non-zero voxels of ``mask``, which lies on the CT's grid or a crop of it.

    Sections are the scan's own slices. Tissue from ``solid_hu`` up is solid, unless it is thin or a vessel.
    """
    if not -750 <= solid_hu <= 0:
        raise InputError(f"the threshold of the solid part is {solid_hu:g} HU; give one from -750 to 0 HU")
    ct, inside = _surroundings(ct, mask)
    if not np.isfinite(ct.array).all():
        raise InputError("the CT has voxels without a value (NaN or infinite) at the nodule; use the original scan")
    if (lowest := ct.array.min()) > -400:
        raise InputError(
            f"there is no lung round the mask: the lowest value is {lowest:g}. Check that the mask is of a lung nodule,"
            " and that the CT is in Hounsfield units"
        )
    spacing = ct.spacing_mm.round(4)
    dense = solid.dense_voxels(ct.array, spacing, solid_hu)
    tight = bounding_box(inside)
    if solid.is_solid(dense[tight], inside[tight], spacing):
        attenuation, core = Attenuation.SOLID, dense & inside
    else:
        core = solid.solid_part(dense, inside, spacing)
        attenuation = Attenuation.PART_SOLID if core.any() else Attenuation.PURE
    shell = ndimage.maximum_filter(inside, 2 * np.maximum(np.rint(2 / spacing).astype(int), 1) + 1) & ~inside
    main, pieces = _largest_piece(inside)
    long_axis, short_axis = largest_section_axes(ct.with_array(main))
    return Measures(
        long_axis=long_axis,
        short_axis=short_axis,
        volume_ml=int(inside.sum()) * ct.voxel_ml,
        mean_hu=float(ct.array[inside].mean(dtype=float)),
        attenuation=attenuation,
        solid=ct.with_array(core),
        solid_axis=longest_axis(ct.with_array(_largest_piece(core)[0])) if core.any() else None,
        solid_hu=solid_hu,
        dense_share=float(dense[inside].mean()),
        contact_share=float(dense[shell].mean()) if shell.any() else 0.0,
        slice_mm=float(spacing[0]),
        pieces=pieces,
        cut_off=any(axis.start == 0 or axis.stop == size for axis, size in zip(tight, inside.shape, strict=True)),
    )


def _surroundings(ct: Volume, mask: Volume) -> tuple[Volume, np.ndarray]:
    """The CT round the mask, and the mask on that same crop."""
    if not mask.array.any():
        raise InputError("the nodule's mask is empty; segment or draw the nodule first")
    mask = mask.crop(bounding_box(mask.array))
    shape = np.array(mask.array.shape)
    if (span := (shape * mask.spacing_mm).max()) > LARGEST_MM:
        raise InputError(
            f"the mask spans {span:.0f} mm, over the limit of {LARGEST_MM} mm; give the mask of one nodule"
        )
    corners = np.r_[np.zeros((1, 3)), np.diag(shape)]
    in_ct = ct.to_index(mask.to_world(corners))
    first = np.rint(in_ct[0]).astype(int)
    if np.abs(in_ct - first - corners).max() > 0.1:
        raise InputError("the mask's voxels are not the CT's; resample the mask to the CT that it was drawn on")
    if (first < 0).any() or (first + shape > ct.array.shape).any():
        raise InputError("the mask reaches outside the CT; check that the two belong together")
    margin = np.ceil(solid.SURROUNDINGS_MM / ct.spacing_mm.round(4)).astype(int)
    low, high = np.maximum(first - margin, 0), np.minimum(first + shape + margin, ct.array.shape)
    inside = np.pad(mask.array != 0, np.c_[first - low, high - first - shape])
    return ct.crop(tuple(map(slice, low, high))), inside


def _largest_piece(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """And the number of pieces."""
    labels, count = ndimage.label(mask, np.ones((3, 3, 3)))
    return labels == np.bincount(labels[mask]).argmax(), count
