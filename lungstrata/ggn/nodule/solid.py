"""Tell the solid part of a nodule from its ground glass, and from the vessels that cross it."""

import numpy as np
from scipy import ndimage

from lungstrata.volume import bounding_box

SURROUNDINGS_MM = 8
"""How far beyond the mask the CT is needed, to see vessels arrive."""

_THINNEST_MM = 3
"""Dense parts no thicker than this are vessels, septa or noise, and too small for the Fleischner Society to measure."""
_THICKEST_VESSEL_MM = 5.5
"""Anything thicker counts as solid, since to miss a solid part of 6 mm is the worse fault."""
_FORK = 1.4
"""A vessel is up to this much thicker where it forks."""
_RIM_MM = 1.5
"""The rim of a solid nodule is blurred to the values of ground glass."""


def dense_voxels(hu: np.ndarray, spacing_mm: np.ndarray, threshold_hu: float) -> np.ndarray:
    """Those at or above the threshold, once noise has been smoothed. Calcium is capped, so that it does not spread."""
    return ndimage.gaussian_filter(hu.astype(np.float32).clip(-1024, 200), 0.4 / spacing_mm) >= threshold_hu


def is_solid(dense: np.ndarray, mask: np.ndarray, spacing_mm: np.ndarray) -> bool:
    """Whether nearly all is dense, but for the rim and any cavities. A rim is at least one slice thick."""
    depth = ndimage.distance_transform_edt(np.pad(mask, 1), np.minimum(spacing_mm, _RIM_MM))[1:-1, 1:-1, 1:-1]
    inner = depth > min(_RIM_MM, 0.7 * depth.max())
    filled = ndimage.binary_fill_holes(dense & mask)
    return bool(filled[inner].mean() >= 0.85 and dense[mask].mean() >= 0.3)


def solid_part(dense: np.ndarray, mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The dense parts of a subsolid nodule that are thicker than ``_THINNEST_MM`` and than the vessels they join.

    Vessels do not fill a third of a nodule, so one that is this dense always has a solid part.
    """
    inside = dense & mask
    if not inside.any():
        return inside
    crowded = inside.sum() >= mask.sum() / 3
    depth, depth_inside = (ndimage.distance_transform_edt(part, spacing_mm) for part in (dense, inside))
    beyond = ndimage.distance_transform_edt(~mask, spacing_mm)
    # The axis of a vessel is a ridge of depth. The chest wall, which only gets deeper, has none.
    ridge = ndimage.maximum_filter(depth, 3) - depth < spacing_mm.min() / 2
    vessels = ridge & (beyond > 2) & (beyond < SURROUNDINGS_MM - 2) & (depth < SURROUNDINGS_MM / 2) & ~crowded

    solid = np.zeros_like(mask)
    parts, _ = ndimage.label(depth > 1.2, np.ones((3, 3, 3)))
    for label in np.unique(parts[depth_inside > _THINNEST_MM / 2]):
        part = parts == label
        radius = np.clip(2 * _FORK * depth[part & vessels].max(initial=0), _THINNEST_MM, _THICKEST_VESSEL_MM) / 2
        centres = part & (depth_inside > radius)
        if centres.any():
            reach = radius + 0.7  # a little over the opening's radius, to restore the corners it cut
            box = bounding_box(centres, int(reach / spacing_mm.min()) + 1)
            solid[box] |= inside[box] & (ndimage.distance_transform_edt(~centres[box], spacing_mm) <= reach)
    return inside if crowded and not solid.any() else solid
