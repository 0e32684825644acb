"""Segment a chest CT without model weights."""

from dataclasses import dataclass

import numpy as np

from lungstrata.anatomy.airways import find_airways, find_carina
from lungstrata.anatomy.body import TISSUE_HU, find_body, find_inner_air, find_trunk
from lungstrata.anatomy.dense import fill_lungs
from lungstrata.anatomy.lungs import LEFT, RIGHT, find_aerated_lungs, split_sides
from lungstrata.anatomy.morphology import dilate, erode
from lungstrata.anatomy.resample import isotropic, refine
from lungstrata.anatomy.validity import field_of_view, require_hounsfield
from lungstrata.errors import InputError
from lungstrata.volume import Volume, bounding_box

WORKING_MM = 2.0
_WALL_HU = 40
_LEAST_LUNG_ML = 100
_MOST_LUNG_LABELS = 6


@dataclass(frozen=True, eq=False)
class Chest:
    """A segmented CT on the working grid: cubic 2 mm voxels along the scan's axes, cropped to the body.

    Attributes:
        ct: HU, as float32.
        in_view: (y, x) mask of what the scanner reconstructed, less its outermost voxels.
        body: The filled body.
        lungs: 1 in the right lung, 2 in the left.
        airways: Lumen of the trachea and large bronchi.
        carina: Index of the carina, if the scan shows it.
    """

    ct: Volume
    in_view: np.ndarray
    body: np.ndarray
    lungs: np.ndarray
    airways: np.ndarray
    carina: np.ndarray | None


def segment_chest(ct: Volume, lungs: Volume | None = None, body: Volume | None = None) -> Chest:
    """Find the body, lungs and airways in a CT in HU.

    ``lungs`` (1 right, 2 left) and ``body``, both on the CT's grid, replace the built-in masks.

    Raises:
        InputError: The image is not in HU, or shows no body or no lungs.
    """
    require_hounsfield(ct.array)
    work = isotropic(ct, WORKING_MM)
    in_view = field_of_view(ct, work)
    trunk = find_trunk(work.array) if body is None else _coarse(body, body.array > 0)
    if not trunk.any():
        raise InputError("no body was found in the image; give a CT of the chest")
    box = bounding_box(trunk, 3)
    work, trunk, in_view = work.crop(box), trunk[box], in_view[box[1:]]
    hu = work.array

    air = find_inner_air(hu, trunk, in_view)
    airways = find_airways(hu, air) if air.any() else air
    sides = np.zeros(hu.shape, np.uint8)
    if lungs is not None:
        sides[_coarse(lungs, lungs.array > 0)[box]] = LEFT
        sides[_coarse(lungs, lungs.array == RIGHT)[box]] = RIGHT
    elif air.any():
        box = bounding_box(air, 12)
        midline = np.average(np.arange(hu.shape[2]), weights=(trunk | air).sum(axis=(0, 1))) - box[2].start
        aerated = find_aerated_lungs(hu[box], air[box], airways[box], midline)
        sides[box] = fill_lungs(hu[box], aerated, airways[box], (trunk | air)[box]) * ~airways[box]
    if np.count_nonzero(sides) * work.voxel_ml < _LEAST_LUNG_ML:
        raise InputError("no lungs were found; give a CT of the chest, or a lung mask that lies on it")
    filled = find_body(hu, air, (sides > 0) | (dilate(airways, 2) & air)) if body is None else trunk | (sides > 0)
    return Chest(work, in_view, filled, sides, airways, find_carina(airways, sides))


def _coarse(grid: Volume, mask: np.ndarray) -> np.ndarray:
    return isotropic(grid.with_array(mask), WORKING_MM).array > 0.5


def label_sides(ct: Volume, mask: Volume) -> Volume:
    """Turn another tool's lung mask on the CT's grid into 1 right and 2 left, whatever its own numbers mean.

    Lungs or lobes with labels of their own go whole to the side they lie on. A single label is split in two.
    """
    lung = mask.array > 0
    values = np.unique(mask.array[lung])
    if not 0 < len(values) <= _MOST_LUNG_LABELS or np.median(ct.array[lung]) > -200:
        raise InputError(
            "the lung mask does not lie on the lungs of this CT, or holds other organs too; "
            "give a mask of this scan's lungs or lobes alone"
        )
    columns = np.arange(lung.shape[2])
    middle = np.flatnonzero(lung.any(axis=(0, 1)))[[0, -1]].mean()
    share_left = [np.average(columns > middle, weights=(mask.array == value).sum(axis=(0, 1))) for value in values]
    if len(values) > 1 and min(share_left) < 0.3 and max(share_left) > 0.7:
        sides = np.zeros(lung.shape, np.uint8)
        for value, share in zip(values, share_left, strict=True):
            sides[mask.array == value] = LEFT if share > 0.5 else RIGHT
        return ct.with_array(sides)
    work = isotropic(ct, WORKING_MM)
    near = isotropic(ct.with_array(lung), WORKING_MM).array > 0
    trunk = find_trunk(work.array)
    coarse = split_sides(
        work.array, near, np.average(np.arange(near.shape[2]), weights=(trunk | near).sum(axis=(0, 1)))
    )
    return ct.with_array(refine(ct, work.with_array(coarse), near, (-np.inf, np.inf)).array * lung)


def native_lungs(ct: Volume, chest: Chest) -> Volume:
    """The lungs on the CT's own voxels, with the pleural border placed by those voxels."""
    lung = chest.lungs > 0
    possible = chest.lungs.copy()
    rim = ~lung & ~dilate(chest.airways, 1.5) & chest.body
    for side in (RIGHT, LEFT):
        possible[rim & dilate(chest.lungs == side, 1.5)] = side
    # A voxel on the pleura is half lung when its value is halfway between this lung's and the wall's.
    half_hu = (chest.ct.array[lung].clip(None, TISSUE_HU).mean(dtype=float) + _WALL_HU) / 2
    certain = erode(lung, 1) | (lung & (chest.ct.array > TISSUE_HU))
    return refine(ct, chest.ct.with_array(possible), certain, (-np.inf, half_hu))


def native_body(ct: Volume, chest: Chest) -> Volume:
    """The body on the CT's own voxels."""
    possible = chest.ct.with_array(dilate(chest.body, 1, in_plane=True))
    return refine(ct, possible, erode(chest.body, 1, in_plane=True), (-500, np.inf))
