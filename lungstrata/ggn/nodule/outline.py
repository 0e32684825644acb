"""Trace a nodule's border along rays from a point inside it.

Neighbouring rays vote on where the nodule ends, so that a vessel or fissure, which few rays follow, is outvoted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungstrata.ggn.nodule import star

STEP_MM = 0.5
DENSE_HU = -350
"""Above this lie vessels, the chest wall and solid nodules."""

_FIRST_LENGTH_MM = 22.0
_LONGEST_MM = 32
_WALL_MM = 3
"""A ray that is dense for this long at its far end has entered the chest wall, the mediastinum or a large vessel."""
_PLEURA_MM = 1.5
"""How far the wall's blur reaches into the lung."""
_RISE_HU = 120
"""A ray that climbs again by this much, in the outer part of a nodule, has met something else."""
_FOREIGN = -0.4
"""The vote of a sample in the wall or such a neighbour. Clear nodule votes 1, and clear lung -1."""
_GAP_MM = 0.75
"""A ray bridges no more clear lung than this."""
_BUBBLE_MM = 4
"""From a point in a bubble, a ray looks this far for the nodule."""
_PASSES = 4


@dataclass(frozen=True, eq=False)
class Rays:
    """CT values along every ray from ``centre_mm``, indexed ``[ray, step]``."""

    centre_mm: np.ndarray
    hu: np.ndarray

    @classmethod
    def cast(cls, voxels: np.ndarray, spacing_mm: np.ndarray, centre_mm: np.ndarray, length_mm: float) -> Rays:
        steps = (star.DIRECTIONS / spacing_mm).T[:, :, None] * np.arange(0, length_mm, STEP_MM)
        indices = (centre_mm / spacing_mm)[:, None, None] + steps
        return cls(centre_mm, ndimage.map_coordinates(voxels, indices, order=1, mode="nearest"))

    @property
    def distance_mm(self) -> np.ndarray:
        return np.arange(self.hu.shape[1], dtype=np.float32) * STEP_MM

    def at(self, radii_mm: np.ndarray) -> np.ndarray:
        """Each ray's value at its own distance."""
        steps = np.rint(radii_mm / STEP_MM).astype(int).clip(0, self.hu.shape[1] - 1)
        return self.hu[np.arange(star.COUNT), steps]


@dataclass(frozen=True, eq=False)
class Outline:
    """A border.

    Attributes:
        rays: The rays on which it was traced.
        radii_mm: Where each leaves the nodule.
        free: Whether it leaves into lung. The others end at the wall, or at the convex hull of the free ones.
        expected_mm: The smooth shape that was expected, if any.
    """

    rays: Rays
    radii_mm: np.ndarray
    free: np.ndarray
    expected_mm: np.ndarray | None

    def inside_hu(self, depth_mm: float) -> np.ndarray:
        return self.rays.at(np.maximum(self.radii_mm - depth_mm, self.radii_mm / 2))

    def outside_hu(self, distance_mm: float = 2.5) -> np.ndarray:
        return self.rays.at(self.radii_mm + distance_mm)


def grow(
    voxels: np.ndarray, spacing_mm: np.ndarray, point_mm: np.ndarray, lung_hu: float, rise_hu: float
) -> Outline | None:
    """The outline, ``rise_hu`` above the lung, of what lies at the point; ``None`` if nothing does.

    Each pass starts from the centroid of the last, so the result depends little on the point.
    """
    centre, length, expected = point_mm, _FIRST_LENGTH_MM, None
    for _ in range(_PASSES):
        outline = _trace(Rays.cast(voxels, spacing_mm, centre, length + _WALL_MM), lung_hu, rise_hu, expected)
        if outline is None:
            break
        body = np.minimum(outline.radii_mm, 2 * np.percentile(outline.radii_mm, 75))
        shift, ellipsoid = star.fit_ellipsoid(body)
        radius = star.sphere_radius(body)
        centre, expected = centre + shift, np.sqrt(ellipsoid * radius) + STEP_MM
        length = min(1.5 * radius + 3 + float(np.linalg.norm(shift)), _LONGEST_MM)
    return outline


def settle(outline: Outline) -> Outline:
    """Move each stretch of the border to its own threshold, between the levels on either side of it."""
    for _ in range(2):
        lung_hu, rise_hu = border_levels(outline)
        outline = _trace(outline.rays, lung_hu[:, None], rise_hu[:, None], outline.expected_mm) or outline
    return outline


def border_levels(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """For each ray, the level outside the border and how far above it the border belongs.

    That is half-way up to solid tissue, but a third of the way up to faint ground glass, which fades out gradually.
    """
    outside = _local_level(np.minimum(outline.outside_hu(), outline.outside_hu(3.5)), outline.free)
    contrast = _local_level(outline.inside_hu(1.5), outline.free) - outside
    return outside, np.maximum(contrast * np.interp(contrast, (100, 800), (1 / 3, 1 / 2)), 25)


def _local_level(hu: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The mean over nearby free rays: a geometric one, from just below air, in which vessels count little."""
    weights = free + 1e-3
    return np.exp(star.blur(weights * np.log(hu + 1100), 25) / star.blur(weights, 25)) - 1100


def _trace(
    rays: Rays, lung_hu: np.ndarray | float, rise_hu: np.ndarray | float, expected_mm: np.ndarray | None
) -> Outline | None:
    """End each ray where it falls below ``lung_hu + rise_hu``, as far as its neighbours agree.

    The inner part of the expected shape counts as nodule whatever it holds, and to pass that shape costs ever more.
    Rays that find no lung end at the wall if they see it begin, and no sooner than the convex hull of the others.
    """
    distance = rays.distance_mm
    dense_mm = np.cumprod(rays.hu[:, ::-1] > DENSE_HU, axis=1).sum(axis=1) * STEP_MM
    wall_mm = np.where(dense_mm >= _WALL_MM, len(distance) * STEP_MM - dense_mm - _PLEURA_MM, np.inf)

    votes = np.clip((rays.hu - lung_hu - rise_hu) / (0.6 * rise_hu), -1, 1)
    votes[distance >= wall_mm[:, None]] = _FOREIGN
    if expected_mm is None:
        votes = star.blur(votes, 10)
        votes[(np.maximum.accumulate(votes, axis=1) <= 0) & (distance < _BUBBLE_MM)] = 0  # the point may be in a bubble
    else:
        part = distance / expected_mm[:, None]
        lowest = np.minimum.accumulate(np.where(part > 0.5, rays.hu, np.inf), axis=1)
        votes = np.where((part > 0.7) & (rays.hu - lowest > _RISE_HU), np.minimum(votes, _FOREIGN), votes)
        votes = star.blur(votes, np.clip(np.degrees(1.3 / expected_mm.mean()), 10, 30))
        votes = np.where(part < 0.6, np.maximum(votes, 0.01), votes - 1.2 * np.maximum(part - 1.1, 0))
    radii = _last_gain(votes)

    endless = radii > distance[-1] - _WALL_MM
    free = ~endless & (wall_mm > radii + 1)
    if free.mean() < 0.1 or np.percentile(radii[free], 85) < STEP_MM:
        return None
    hull = star.convex_hull(np.minimum(radii, 1.5 * np.median(radii[free]) + 2), free)
    at_wall = np.maximum(np.minimum(radii, wall_mm) + _PLEURA_MM / 2, hull)
    radii = np.where(free, radii, np.where(endless, hull, at_wall))
    return Outline(rays, radii.clip(0.2), free, expected_mm)


def _last_gain(votes: np.ndarray) -> np.ndarray:
    """The distance at which each ray's running total of votes peaks, before it has fallen by ``_GAP_MM``."""
    total = np.cumsum(votes, axis=1) * STEP_MM
    ended = np.maximum.accumulate(np.maximum.accumulate(total, axis=1) - total > _GAP_MM, axis=1)
    ray, step = np.arange(star.COUNT), np.where(ended, -np.inf, total).argmax(axis=1)
    here, beyond = votes[ray, step], votes[ray, np.minimum(step + 1, votes.shape[1] - 1)]
    return STEP_MM * (step + np.clip(here / np.maximum(here - beyond, 1e-6), 0, 1))
