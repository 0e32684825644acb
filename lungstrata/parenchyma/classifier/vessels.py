"""The large vessels of the lung, by their shape."""

import numpy as np
from scipy import ndimage

from lungstrata.anatomy.labels import components, look_up
from lungstrata.anatomy.morphology import dilate
from lungstrata.volume import Volume

DENSE_HU = -600

_SCALES_MM = (2.0, 4.0)
_LEAST_CONTRAST_HU = 55
_LEAST_ROUNDNESS = 0.3
_MOST_SLOPE = 2.0
_LEAST_ML = 0.15


def find_vessels(ct: Volume, lung: np.ndarray) -> np.ndarray:
    """The vessels of about 3 mm and more, with the voxels that touch them, in a CT of cubic voxels.

    A vessel is dense, and its surroundings fall away in two directions (the Hessian's two lowest eigenvalues are
    both well below zero). A septum or a cyst's wall falls away in one, and an opacity in none. The rim of a mass
    curves too, but lies on a slope.
    """
    points = np.argwhere((lung & (ct.array > DENSE_HU))[1:-1, 1:-1, 1:-1]) + 1
    tube = np.zeros(len(points), bool)
    for sigma in np.divide(_SCALES_MM, ct.spacing_mm[0]):
        blurred = ndimage.gaussian_filter(ct.array.clip(max=100), sigma, truncate=3)
        gradients, hessians = _derivatives(blurred, points)
        steepest, second, _ = -(sigma**2) * np.linalg.eigvalsh(hessians).T
        slope = sigma * np.linalg.norm(gradients, axis=1)
        tube |= (second > _LEAST_CONTRAST_HU) & (second > _LEAST_ROUNDNESS * steepest) & (slope < _MOST_SLOPE * second)
    found = np.zeros(lung.shape, bool)
    found[tuple(points[tube].T)] = True
    grown = dilate(found, 1)
    labels, sizes = components(grown)
    return look_up(sizes * ct.voxel_ml > _LEAST_ML, labels)


def _derivatives(array: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat, steps = array.ravel(), np.array([array[0].size, array.shape[2], 1])
    at = points @ steps
    hessians = np.empty((len(points), 3, 3), np.float32)
    for i, a in enumerate(steps):
        hessians[:, i, i] = flat[at + a] - 2 * flat[at] + flat[at - a]
        for j, b in enumerate(steps[:i]):
            mixed = flat[at + a + b] - flat[at + a - b] - flat[at - a + b] + flat[at - a - b]
            hessians[:, i, j] = hessians[:, j, i] = mixed / 4
    return (flat[at[:, None] + steps] - flat[at[:, None] - steps]) / 2, hessians
