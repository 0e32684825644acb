"""Fat and muscle of the chest wall in one axial slice of the working grid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lungstrata.anatomy.labels import components, flood, largest
from lungstrata.anatomy.lungs import LEFT, RIGHT
from lungstrata.anatomy.morphology import convex_hull, dilate, erode, opening
from lungstrata.anatomy.segment import WORKING_MM, Chest

FAT_HU = (-190, -30)
MUSCLE_HU = (-29, 150)

_PIXEL_CM2 = WORKING_MM**2 / 100
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)


@dataclass(frozen=True, eq=False)
class Wall:
    """The chest wall in slice ``z``. ``cut`` is true if the body's outline leaves the field of view there."""

    z: int
    fat: np.ndarray
    muscle: np.ndarray
    cut: bool

    @property
    def fat_cm2(self) -> float:
        return float(self.fat.sum() * _PIXEL_CM2)

    @property
    def muscle_cm2(self) -> float:
        return float(self.muscle.sum() * _PIXEL_CM2)


def find_wall(chest: Chest, vertebra_mm: np.ndarray) -> Wall | None:
    """Fat and muscle outside the rib cage's inner wall, level with a vertebral body.

    ``None`` if that level was not scanned, or if one side has too little aerated lung nearby to show that wall.
    """
    vertebra = chest.ct.to_index(vertebra_mm)
    z = round(vertebra[0])
    if not (0 <= z < len(chest.body) and chest.body[z].any()):
        return None
    nearby = chest.lungs[max(z - 20, 0) : z + 60]
    smaller, larger = sorted(np.count_nonzero((nearby == side).any(axis=0)) for side in (RIGHT, LEFT))
    if smaller <= 0.3 * larger:
        return None
    hu, body = np.rint(chest.ct.array[z]), chest.body[z : z + 1]
    trunk = _without_arms(body)
    bone = ndimage.binary_fill_holes(ndimage.binary_closing(hu > MUSCLE_HU[1]))  # with its marrow
    wall = trunk[0] & ~_cavity(chest, z, vertebra[1:]) & ~bone
    fat = wall & (hu >= FAT_HU[0]) & (hu <= FAT_HU[1]) & ~dilate(chest.lungs[z : z + 1] > 0, 1)[0]  # not its blur
    muscle = wall & (hu >= MUSCLE_HU[0]) & (hu <= MUSCLE_HU[1]) & erode(body, 1.5, in_plane=True)[0]  # less the skin
    return Wall(z, fat, muscle, cut=int((trunk[0] & ~chest.in_view).sum()) * WORKING_MM > 10)


def _without_arms(body: np.ndarray) -> np.ndarray:
    """Cut a slice's outline at its waists, and keep the largest part."""
    depth = ndimage.distance_transform_edt(body[0])[None]
    trunk = dilate(largest(opening(body, 10, in_plane=True)), 3, in_plane=True) & body
    for least in range(10, 26, 2):  # the half-width of the waist, up to an arm's own
        cores, sizes = components(trunk & (depth > least))
        if (sizes > 20).sum() > 1:
            parts, _ = flood((255 - 2 * depth).clip(0).astype(np.uint8), cores, trunk)
            trunk &= parts == sizes.argmax()
    return trunk


def _cavity(chest: Chest, z: int, vertebra: np.ndarray) -> np.ndarray:
    """What the ribs enclose. The lungs show the inner wall where they touch it, and the ribs show it elsewhere."""
    y, x = np.indices(chest.body.shape[1:])
    lung = chest.lungs[z] > 0
    spine = np.hypot(y - vertebra[0] - 4, x - vertebra[1]) < 11  # vertebral body and canal
    # Where heart or liver lie against the wall, the cage is at least as wide as the lung just above.
    above = chest.lungs[z : z + 40].any(axis=0) & (y < vertebra[0]) & erode(chest.body[z : z + 1], 5, in_plane=True)[0]
    known = _hull(lung | spine | above)

    centre = np.argwhere(known).mean(axis=0)
    radii = np.arange(0, 130, 0.5)
    rays = centre[:, None, None] + np.stack([np.outer(np.sin(_ANGLES), radii), np.outer(np.cos(_ANGLES), radii)])

    def along_rays(plane: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(plane, rays, order=0)

    edge = radii[along_rays(known).argmin(axis=1)]
    past_edge = radii - edge[:, None]
    on_lung = (along_rays(lung) & (past_edge > -3)).any(axis=1)
    rib = along_rays(chest.ct.array[max(z - 5, 0) : z + 6].max(axis=0) > 200) & (past_edge > -2) & (past_edge < 18)
    found = on_lung | rib.any(axis=1)
    gap = np.where(on_lung, 0, (radii[rib.argmax(axis=1)] - edge - 0.5).clip(0))
    if found.any():
        gap = np.interp(_ANGLES, _ANGLES[found], gap[found], period=2 * np.pi)
        edge = edge + ndimage.percentile_filter(gap, 30, 9, mode="wrap")
    angle = np.arctan2(y - centre[0], x - centre[1])
    inside = known | (np.hypot(y - centre[0], x - centre[1]) < np.interp(angle, _ANGLES, edge - 0.5, period=2 * np.pi))
    back_muscles = (y > vertebra[0] + 15) & (np.abs(x - vertebra[1]) < 15)
    return (inside & ~back_muscles) | lung


def _hull(plane: np.ndarray) -> np.ndarray:
    return convex_hull(np.stack([plane, plane]))[0]


def vertebral_body_centre(vertebra: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """Index of the middle of a whole vertebra's body, which is its thickest part."""
    depth = ndimage.distance_transform_edt(np.pad(vertebra, 1), sampling=spacing_mm)
    return np.argwhere(depth > 0.7 * depth.max()).mean(axis=0) - 1
