"""Segment a nodule from one point inside it."""

import numpy as np
from scipy import ndimage

from lungstrata.errors import InputError
from lungstrata.ggn.nodule import star
from lungstrata.ggn.nodule.outline import DENSE_HU, STEP_MM, Outline, Rays, border_levels, grow, settle
from lungstrata.volume import Box, Volume, bounding_box

REACH_MM = 45.0
"""Only voxels whose centres lie this near the point, along each of the image's axes, are looked at."""

_RISES_HU = (45, 70, 105, 160, 240, 350, 480)
"""The thresholds tried, above the lung's level: from the border of faint ground glass to that of solid tissue."""
_BLUR_MM = 0.42
"""Against noise, as a standard deviation."""


def reach_box(ct: Volume, point_mm: np.typing.ArrayLike) -> Box:
    """The part of the CT that ``segment_nodule`` looks at for this LPS point."""
    point = np.asarray(point_mm, float)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise InputError(f"the point must be three numbers in millimetres, not {point.tolist()}")
    index, shape = ct.to_index(point), np.array(ct.array.shape)
    if (index < -0.5).any() or (index > shape - 0.5).any():
        raise InputError(
            "the point lies outside the image. Check that it belongs to this scan, and that its first two"
            " coordinates have the right signs: they differ between RAS and LPS"
        )
    reach = np.maximum(REACH_MM / ct.spacing_mm - 1e-3, 1)
    low, high = np.ceil(index - reach).clip(0), np.minimum(np.floor(index + reach) + 1, shape)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def segment_nodule(ct: Volume, point_mm: np.typing.ArrayLike) -> Volume:
    """The nodule of about 3 to 40 mm at an LPS point, as a boolean mask on a crop of the CT's grid.

    Outlines are grown at several thresholds, and the one that best follows an edge against lung is kept.
    """
    ct = ct.crop(reach_box(ct, point_mm))
    if not np.isfinite(ct.array).all():
        raise InputError("the CT has voxels without a value (NaN or infinite) near the point; use the original scan")
    spacing = ct.spacing_mm.round(4)
    point = ct.to_index(point_mm).round(3) * spacing
    blur = np.sqrt(np.maximum(_BLUR_MM**2 - spacing**2 / 12, 0)) / spacing  # less what a voxel averages by itself
    voxels = ndimage.gaussian_filter(ct.array.astype(np.float32).clip(-1024, 200), blur, truncate=2.5)

    around = Rays.cast(voxels, spacing, point, 40)
    lung_hu = _lung_level(around)
    grown = (grow(voxels, spacing, point, lung_hu, rise) for rise in _RISES_HU)
    for outline in map(settle, sorted(filter(None, grown), key=lambda outline: -_merit(outline, lung_hu))):
        if _holds(outline, point) and _is_nodule(outline):
            return _fill(ct, voxels, spacing, outline)
    raise _no_nodule(around)


def _lung_level(rays: Rays) -> float:
    """The level of the lung that can be seen from the point, which leaves out air that lies behind a further wall."""
    dense = rays.hu > DENSE_HU
    crossed_mm = (np.cumsum(dense, axis=1) - np.cumprod(dense, axis=1).sum(axis=1, keepdims=True)) * STEP_MM
    lung = rays.hu[(crossed_mm < 4) & (rays.hu < -500) & (rays.distance_mm > 10)]
    if not lung.size:
        raise InputError(
            "there is no lung within 40 mm of the point. Click inside a lung nodule, on a CT in Hounsfield units"
        )
    return float(np.percentile(lung, 40))


def _no_nodule(rays: Rays) -> InputError:
    level = float(np.median(rays.hu[:, rays.distance_mm <= 1]))
    place = (
        "the chest wall, the mediastinum, a vessel or a mass over 40 mm" if level > DENSE_HU else "plain lung or air"
    )
    return InputError(
        f"no nodule was found at the point, which seems to lie in {place} ({level:.0f} HU)."
        " Click nearer the middle of the nodule, or draw its mask"
    )


def _holds(outline: Outline, point_mm: np.ndarray) -> bool:
    """Whether it is what was pointed at.

    Some speck of a vessel lies near any point in the lung, so the smaller the find, the better it must be hit.
    """
    offset = point_mm - outline.rays.centre_mm
    slack_mm = np.interp(star.sphere_radius(outline.radii_mm), (2.5, 6, 12), (-0.3, 1.5, 4))
    return np.linalg.norm(offset) <= outline.radii_mm[(star.DIRECTIONS @ offset).argmax()] + slack_mm


def _merit(outline: Outline, lung_hu: float) -> float:
    """High for a large, smooth outline that has an edge nearly all round, and plain lung beyond it.

    Haze beyond it weighs most, so that the faint edge of ground glass wins over the strong one of a core within.
    """
    inside, outside = (
        np.log(np.maximum(hu[outline.free] - lung_hu, 0) + 100) for hu in (outline.inside_hu(1), outline.outside_hu())
    )
    edge, haze = max(np.percentile(inside - outside, 25), 1e-3), np.percentile(outside, 25)
    radius = star.sphere_radius(outline.radii_mm)
    roughness = np.abs(outline.radii_mm - star.blur(outline.radii_mm, 25)).mean() / radius
    return float(np.log(edge) - 3 * haze + 0.6 * np.log(radius) - 4 * roughness + outline.free.mean())


def _is_nodule(outline: Outline) -> bool:
    """Whether it stands out from the lung (a small one by more), and is no mere piece of the wall."""
    radius, inside, outside = star.sphere_radius(outline.radii_mm), outline.inside_hu(np.inf), outline.outside_hu()
    least, contrast = np.percentile((inside - outside)[outline.free], [25, 50])
    stands_out = radius >= 1.2 and least >= 15 and contrast >= max(50, 175 / radius)
    against_lung = np.average(outside < DENSE_HU, weights=outline.radii_mm**2)
    in_wall = np.median(inside) > DENSE_HU and against_lung < 0.6
    return stands_out and not in_wall


def _fill(ct: Volume, voxels: np.ndarray, spacing_mm: np.ndarray, outline: Outline) -> Volume:
    """The voxels inside the outline. Close to its free parts, their own values have a say."""
    centre, reach = outline.rays.centre_mm / spacing_mm, (outline.radii_mm.max() + 1) / spacing_mm
    low, high = np.floor(centre - reach).clip(0), np.minimum(np.ceil(centre + reach) + 1, voxels.shape)
    box = tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))
    z, y, x = ((index - at) * size for index, at, size in zip(np.ogrid[box], centre, spacing_mm, strict=True))
    lung_hu, rise_hu = border_levels(outline)
    on_rays = np.c_[outline.radii_mm, outline.free, lung_hu + rise_hu, rise_hu]
    radius, free, threshold, rise = np.moveaxis(star.towards(on_rays, z, y, x), -1, 0)
    depth = radius - np.sqrt(z**2 + y**2 + x**2) + 0.6 * free * np.clip((voxels[box] - threshold) / rise, -1, 1)
    parts, _ = ndimage.label(depth >= min(0, depth.max()))
    mask = ndimage.binary_fill_holes(parts == parts.flat[depth.argmax()])
    return ct.crop(box).with_array(mask).crop(bounding_box(mask, 1))
