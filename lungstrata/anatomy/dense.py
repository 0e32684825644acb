"""The parts of the lung that are as dense as the chest wall. Arrays are on the 2 mm working grid."""

import numpy as np

from lungstrata.anatomy.labels import components, count_by_label, largest, look_up
from lungstrata.anatomy.lungs import LEFT, RIGHT
from lungstrata.anatomy.morphology import closing, convex_hull, dilate, opening, shadow
from lungstrata.volume import bounding_box

_ORGAN_RADIUS = 10  # a ball of 20 mm follows heart, aorta and diaphragm, but does not enter a lesion


def fill_lungs(hu: np.ndarray, aerated: np.ndarray, airways: np.ndarray, trunk: np.ndarray) -> np.ndarray:
    """Add vessels, nodules and dense disease to the label map of the aerated lungs."""
    hilum = dilate(opening(airways, 1.5), 10)
    hull = convex_hull(aerated > 0)
    cage = shadow(hull)  # left open towards the abdomen
    # Consolidation keeps specks of air. The blurred rim of a lung, of the oesophagus or of the bowel is not that, nor
    # is the noise of a sharp kernel in the chest wall, which averages out to fat or more.
    specks = (hu < -250) & ~dilate((aerated > 0) | (hu < -750), 1.8) & ~hilum & trunk
    doubtful = np.argwhere(specks & ~hull)
    around = (doubtful[:, None] + np.indices((3, 3, 3)).reshape(3, -1).T - 1).clip(0, np.array(hu.shape) - 1)
    specks[tuple(doubtful.T)] = hu[tuple(around.T)].mean(axis=0) < -200
    filled = aerated.copy()
    for side in (RIGHT, LEFT):
        if not (aerated == side).any():
            continue
        box = bounding_box(aerated == side, _ORGAN_RADIUS + 2)
        lung = aerated[box] == side
        lung |= specks[box] & dilate(lung, 6)
        closed = closing(lung, 2.3) | (closing(lung, 4) & ~hilum[box])
        lung = closed | _lesions(
            hu[box], closed, opening(closed & ~lung & (hu[box] > -30), 1), cage[box], hilum[box], side
        )
        filled[box][lung & (filled[box] == 0)] = side
    return filled


def _lesions(
    hu: np.ndarray, lung: np.ndarray, nodules: np.ndarray, cage: np.ndarray, hilum: np.ndarray, side: int
) -> np.ndarray:
    """Bays in one lung that the lung and the chest wall enclose.

    A healthy lung is convex towards the ribs, and concave only towards the mediastinum and the diaphragm. A ball
    rolled over those two marks the normal concavities. Any other bay within the lung's convex hull is a lesion,
    unless it lies wide open to the ball (a fold of the mediastinum), is shallow (a rib, an effusion) or is mostly
    fat or bone. Closing has left a dimple over each of the small ``nodules``; those are filled as well.
    """
    columns = np.arange(lung.shape[2])
    offset = columns - np.average(columns, weights=lung.sum(axis=(0, 1)))
    medial = (offset if side == RIGHT else -offset) > 25  # the ball needs this way in when there is one lung
    organs = dilate(largest(~dilate(lung, _ORGAN_RADIUS) & (cage | medial)), _ORGAN_RADIUS) | (hilum & ~lung)
    hull = convex_hull(lung)
    bays = hull & ~lung & ~organs
    labels, sizes = components(opening(bays, 1.5))
    mouth, shore, lid = (count_by_label(labels, dilate(edge, 1.5), len(sizes)) for edge in (organs, lung, ~hull))
    foreign = count_by_label(labels, ((hu > -200) & (hu < -30)) | (hu > 130), len(sizes))
    lesions = look_up((mouth < 0.2 * shore) & (shore > 1.3 * lid) & (foreign < 0.5 * sizes), labels)
    dimples = dilate(nodules, 1.5) & (hu > -30) & ~dilate(organs, 2)
    return lesions | ((dilate(lesions, 2) | dimples) & bays & (hu < 200))
