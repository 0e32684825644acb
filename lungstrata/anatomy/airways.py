"""The trachea and large bronchi. Arrays are on the 2 mm working grid."""

import numpy as np
from numba import vectorize

from lungstrata.anatomy.labels import components, count_by_label, flood, largest, look_up
from lungstrata.volume import bounding_box

_LUMEN_HU = -750
_STEP_HU = 10
_WIDEST_TRACHEA = 250  # voxels in a slice: 10 cm²
VOXELS_PER_ML = 125


@vectorize(cache=True)
def flood_levels(hu: float) -> np.uint8:
    """HU as heights for flooding, in steps of 10 from −1000."""
    return np.uint8(min(max((hu + 1000) / _STEP_HU, 0), 254))


def find_airways(hu: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The airway lumen, grown from the trachea up to the last threshold before it spills into the lung.

    ``air`` is the air inside the body. The result is empty if the scan shows no trachea.
    """
    trachea = _find_trachea(hu, air)
    if not trachea.any():
        return trachea
    _, reached = flood(flood_levels(hu), trachea, air & (hu < _LUMEN_HU))
    gained_ml = np.bincount(reached[(reached < 255) & ~trachea], minlength=1) / VOXELS_PER_ML
    # Main bronchi may join in one step, at a level near that of pure air. Later on, so large a gain is a leak.
    leaks = (gained_ml.cumsum() > 50) | ((gained_ml > 6) & (np.arange(len(gained_ml)) * _STEP_HU > 60))
    return trachea | (reached < (leaks.argmax() if leaks.any() else 255))


def _find_trachea(hu: np.ndarray, air: np.ndarray) -> np.ndarray:
    """The largest stack of small, dark cross-sections near the midline that reaches the upper chest."""
    chest = largest(air)
    if not chest.any():
        return chest
    per_slice = chest.sum(axis=(1, 2)).cumsum()
    upper = np.arange(len(hu)) >= np.searchsorted(per_slice, 0.7 * per_slice[-1])
    tissue_columns = (hu[upper] > -200).sum(axis=(0, 1))
    columns = np.arange(hu.shape[2])
    central = np.abs(columns - np.average(columns, weights=tissue_columns + 1e-9)) < 30

    labels, sizes = components(air & (hu < _LUMEN_HU), in_plane=True)
    dark = count_by_label(labels, (hu < -880) & central, len(sizes))
    labels, sizes = components(look_up((sizes >= 5) & (sizes <= _WIDEST_TRACHEA) & (dark > 0.25 * sizes), labels))
    # The trachea is walled in, unlike the tip of a lung, whose stack of small sections ends in a large one.
    score = count_by_label(labels, upper[:, None, None] & (hu < -880), len(sizes))
    return (labels == int(score.argmax())) & (score.max() >= VOXELS_PER_ML)


def find_carina(airways: np.ndarray, lungs: np.ndarray) -> np.ndarray | None:
    """Index of the point below which the airways are a left and a right tree; ``None`` if they never part."""
    airways = airways[: max(bounding_box(lungs)[0].stop - 12, 0)]  # the larynx has branches too
    if not airways.any():
        return None
    box = bounding_box(airways)
    tree = airways[box]
    for level in range(len(tree) - 1, 0, -1):
        labels, sizes = components(tree[:level])
        branches = np.argsort(sizes)[-2:]
        if len(sizes) < 3 or sizes[branches[0]] < 0.5 * VOXELS_PER_ML:
            continue
        sections = [np.argwhere(labels[level - 1] == branch) for branch in branches]
        if all(len(section) for section in sections):
            one, other = (section.mean(axis=0) for section in sections)
            if abs(one[1] - other[1]) > abs(one[0] - other[0]):  # side by side, unlike trachea and oesophagus
                return np.r_[level - 1, (one + other) / 2] + [axis.start for axis in box]
    return None
