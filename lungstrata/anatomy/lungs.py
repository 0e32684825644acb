"""The aerated part of each lung, from the air inside the body. Arrays are on the 2 mm working grid."""

import numpy as np

from lungstrata.anatomy.airways import VOXELS_PER_ML, flood_levels
from lungstrata.anatomy.labels import components, count_by_label, flood, look_up
from lungstrata.anatomy.morphology import dilate, erode, shadow

RIGHT, LEFT = 1, 2

_GAS_HU = -940


def find_aerated_lungs(hu: np.ndarray, air: np.ndarray, airways: np.ndarray, midline: float) -> np.ndarray:
    """Label the aerated parts of the right and left lung. ``midline`` is the x index of the body's middle."""
    lung = _without_gas(hu, air & ~dilate(airways, 1.5), airways, midline)
    return split_sides(hu, lung, midline)


def _without_gas(hu: np.ndarray, air: np.ndarray, airways: np.ndarray, midline: float) -> np.ndarray:
    """Cut the air at its bright or narrow necks, and keep the parts that are lung.

    Thick slices blur the diaphragm away, so bowel gas cannot be dropped merely for being unconnected.
    """
    dark = erode(air & (hu < -700), 1.5)
    hazy, hazy_sizes = components(erode(air, 1.5))
    cores, core_sizes = components(
        dark | look_up((count_by_label(hazy, dark, len(hazy_sizes)) == 0) & (hazy_sizes > 0), hazy)
    )
    count = len(core_sizes)
    parts, _ = flood(flood_levels(hu), cores, air)
    sizes = count_by_label(parts, parts > 0, count)
    pure_gas = count_by_label(cores, hu < _GAS_HU, count) > 0.6 * core_sizes
    ventilated = count_by_label(parts, dilate(airways, 4), count) > 0
    large = sizes > max(50 * VOXELS_PER_ML, 0.05 * sizes.max())
    is_lung = large & (ventilated | ~pure_gas)
    if not is_lung.any():
        is_lung = large & (sizes == sizes.max())
    if not is_lung.any():
        return np.zeros_like(air)

    # A large part that lies wholly in the lower half of the chest, and has no bronchus, is stomach or colon.
    slices = np.flatnonzero((parts == int(np.where(is_lung, sizes, 0).argmax())).any(axis=(1, 2)))
    upper = (np.arange(len(hu)) > slices.mean())[:, None, None]
    reaches_up = count_by_label(parts, upper & air, count) > 0
    is_lung &= ventilated | reaches_up
    main = look_up(is_lung, parts)

    # Smaller parts are lung if they hang on it, unless they are gas or lie beneath it.
    beneath = shadow(main) & ~shadow(main[::-1])[::-1]
    mostly_beneath = count_by_label(parts, beneath, count) > 0.5 * sizes
    gassy = count_by_label(cores, hu < -880, count) > 0.4 * core_sizes
    bowel = ~is_lung & ~reaches_up & (pure_gas | (mostly_beneath & gassy))
    labels, sizes = components(look_up(~bowel & (sizes > 0), parts))
    attached = count_by_label(labels, main, len(sizes)) > 0

    # Scar can wall off a bulla or cavity at the apex. The oesophagus is as near, but lies in the midline.
    apical = (np.arange(len(hu)) > np.quantile(slices, 0.7))[:, None, None] & ~beneath
    apical &= np.abs(np.arange(hu.shape[2]) - midline) > 10
    walled_off = (count_by_label(labels, apical, len(sizes)) > 0.7 * sizes) & (sizes > 3 * VOXELS_PER_ML)
    walled_off &= count_by_label(labels, dilate(main, 7), len(sizes)) > 0
    return look_up(attached | walled_off, labels)


def split_sides(hu: np.ndarray, lung: np.ndarray, midline: float) -> np.ndarray:
    """Shrink the lungs until they part, then grow them back so that they meet on the junction line."""
    offset = np.arange(hu.shape[2]) - midline
    by_position = lung * np.where(offset > 0, LEFT, RIGHT).astype(np.uint8)
    seeds = by_position * (np.abs(offset) > 20)
    for threshold_hu, radius in ((0, 0), (-650, 1), (-750, 1), (-820, 1), (-820, 2), (-870, 1.5), (-870, 3)):
        labels, sizes = components(erode(lung & (hu < threshold_hu), radius))
        far_right, far_left = (count_by_label(labels, seeds == side, len(sizes)) for side in (RIGHT, LEFT))
        if (np.minimum(far_right, far_left) <= 0.08 * sizes).all():
            on_left = count_by_label(labels, by_position == LEFT, len(sizes)) > sizes / 2
            side = np.where(on_left, LEFT, RIGHT) * (sizes >= (20 * VOXELS_PER_ML if radius else 1))
            seeds = look_up(side.astype(np.uint8), labels)
            break
    sides = flood(flood_levels(hu), seeds, lung)[0].astype(np.uint8)
    return sides + by_position * (sides == 0)
