"""Find a mask's lesion, and place it on an image's grid."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk

from lungstrata.errors import InputError
from lungstrata.volume import Box, Volume, affine_of, apply_affine, bounding_box

MAX_BOX_VOXELS = 100_000_000
"""Both lungs in 0.6 mm slices fill a box of about 60 million."""

_SAME_PLACE_VOXELS = 0.01


class Unmeasurable(Exception):
    """A lesion whose features are missing. The message says why."""


@dataclass(frozen=True, eq=False)
class Lesion:
    """Voxels of an image, in that image's own axis order.

    Attributes:
        box: The smallest box around them, as ``[z, y, x]`` slices.
        inside: Which voxels of the box they are.
        resampled: Whether the mask had another grid.
    """

    box: Box
    inside: np.ndarray
    resampled: bool = False

    @classmethod
    def within(cls, box: Box, inside: np.ndarray, resampled: bool, if_empty: str) -> Lesion:
        """From a box that may be too large."""
        if not inside.any():
            raise Unmeasurable(if_empty)
        tight = bounding_box(inside)
        moved = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, tight, strict=True))
        return cls(moved, np.ascontiguousarray(inside[tight]), resampled)

    def mask(self, image: sitk.Image, size: tuple[int, ...] | None = None) -> sitk.Image:
        """As an image of 0 and 1 on the grid of ``image``, or on its first ``size`` voxels."""
        array = np.zeros((size or image.GetSize())[::-1], np.uint8)
        array[self.box] = self.inside
        mask = sitk.GetImageFromArray(array)
        mask.SetOrigin(image.GetOrigin())
        mask.SetSpacing(image.GetSpacing())
        mask.SetDirection(image.GetDirection())
        return mask


def require_box(shape: np.ndarray) -> None:
    if (count := shape.astype(float).prod()) > MAX_BOX_VOXELS:
        raise InputError(
            f"the box around the lesion has {count:,.0f} voxels, over the limit of {MAX_BOX_VOXELS:,}; "
            "choose a smaller segment or a coarser spacing"
        )


def locate(image: sitk.Image, mask: sitk.Image, label: int | None = None) -> Lesion:
    """The voxels of ``image`` whose centres lie in the mask: in its ``label``, or in the only one it has."""
    box, inside = _labelled(sitk.GetArrayViewFromImage(mask), label)
    source = Volume(inside, affine_of(mask)).shifted([axis.start for axis in box])
    to_image = np.linalg.solve(affine_of(image), source.affine)
    shape = np.array(image.GetSize()[::-1])
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in inside.shape))))
    reached, whole_steps = apply_affine(to_image, corners), np.rint(to_image)
    on_grid = np.abs(reached - apply_affine(whole_steps, corners)).max() < _SAME_PLACE_VOXELS
    on_grid &= np.abs(whole_steps[:3, :3]).sum() == 3

    unplaced = mask.GetSpacing() == (1, 1, 1) and not any(mask.GetOrigin()) and mask.GetSize() == image.GetSize()
    if unplaced and not np.allclose(affine_of(mask), affine_of(image), atol=1e-3):
        raise InputError(
            "the mask has the image's size, but 1 mm voxels at the origin, as if it had lost its header; "
            "save it with the image's geometry"
        )

    first, last = np.ceil(reached.min(axis=0)).astype(int), np.floor(reached.max(axis=0)).astype(int)
    if (first < 0).any() or (last >= shape).any():
        centres = apply_affine(to_image, np.argwhere(inside))
        outside = ((centres < -0.5) | (centres > shape - 0.5)).any(axis=1).mean()
        if outside:
            share = "the lesion" if outside == 1 else f"{max(outside, 0.01):.0%} of the lesion"
            raise Unmeasurable(f"{share} lies outside the image")
    first, last = np.maximum(first, 0), np.minimum(last, shape - 1)
    require_box(last + 1 - first)
    box = tuple(slice(int(a), int(b) + 1) for a, b in zip(first, last, strict=True))
    if on_grid and np.array_equal(whole_steps[:3, :3], np.eye(3)):
        return Lesion(box, inside)
    placed = np.zeros(last + 1 - first, np.uint8)
    if placed.size:
        grid = Volume(placed, affine_of(image)).shifted(first).to_image()
        nudged = source.shifted([-1e-6] * 3)  # a centre on the border of two voxels always goes to the later one
        placed = sitk.GetArrayFromImage(sitk.Resample(nudged.to_image(), grid, interpolator=sitk.sitkNearestNeighbor))
    return Lesion.within(box, placed > 0, not on_grid, "the lesion is so small that it holds no voxel of the image")


def _labelled(labels: np.ndarray, label: int | None) -> tuple[Box, np.ndarray]:
    """The one pass over the whole mask, which runs at the speed of memory, is the search for slices in use."""
    unsigned = labels.view(f"u{labels.itemsize}").reshape(len(labels), -1)
    used = np.flatnonzero(unsigned.max(axis=1))
    if not len(used) or not labels[used[0] : used[-1] + 1].any():
        raise Unmeasurable("the mask is empty")
    slab = slice(used[0], used[-1] + 1)
    box = slab, *bounding_box(np.bitwise_or.reduce(unsigned[slab]).reshape(1, *labels.shape[1:]))[1:]
    values = labels[box]
    inside = values != 0 if label is None else values == label
    if label is None and not np.array_equal(inside, values == values.max()):
        found = ", ".join(f"{value:g}" for value in np.unique(values[inside])[:8])
        raise InputError(f"the mask holds several values ({found}); choose one label")
    lesion = Lesion.within(box, inside, False, f"the mask has no voxel with the label {label}")
    return lesion.box, lesion.inside
