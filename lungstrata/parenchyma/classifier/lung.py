"""From a CT and its lung mask to a label map of the patterns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import ndimage

from lungstrata.anatomy.labels import flood
from lungstrata.anatomy.morphology import dilate, erode
from lungstrata.anatomy.resample import refine
from lungstrata.anatomy.segment import Chest
from lungstrata.errors import InputError
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.harmonise import coarsen, measure_noise, needed_blur_mm, smooth
from lungstrata.parenchyma.classifier.texture import Texture
from lungstrata.parenchyma.classifier.vessels import DENSE_HU, find_vessels
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.volume import Box, Volume, bounding_box

_LATTICE_MM = 2.0
_MARGIN_MM = 12
_LUMEN_HU = -750
_VOTING_REACH_MM = 3.2


@dataclass(frozen=True, eq=False)
class Parenchyma:
    """The lungs of one scan, ready to be described.

    Attributes:
        box: Where the lungs are in the CT.
        tissue: Within that box, the voxels that get a pattern: the lungs less their airways and large vessels.
        texture: The harmonised CT, without those and without the pleural edge.
        lattice: The points that are described, about 2 mm apart in each slice of ``texture``: true in the lung.
        stride: From an index of the lattice to one of ``texture``.
        noise_hu: SD of the scan's noise, or NaN.
        blur_mm: Sigma of the blur that harmonised it.
        vessel_hu: The blood in the largest vessels after that blur, or NaN.
    """

    box: Box
    tissue: Volume
    texture: Texture
    lattice: Volume
    stride: np.ndarray
    noise_hu: float
    blur_mm: float
    vessel_hu: float

    @classmethod
    def of(cls, ct: Volume, lungs: np.ndarray, chest: Chest) -> Parenchyma:
        """``lungs`` is on the CT's grid, and ``chest`` is the same scan's segmentation."""
        box = bounding_box(lungs, int(_MARGIN_MM / ct.spacing_mm[1:].min()))
        box = bounding_box(lungs, 2)[0], *box[1:]
        ct, lung = ct.crop(box), lungs[box] > 0
        near = bounding_box(chest.lungs, 6)
        coarse, coarse_lung, airways = chest.ct.crop(near), chest.lungs[near] > 0, chest.airways[near]
        vessels = find_vessels(coarse, coarse_lung)
        removed = refine(ct, coarse.with_array(vessels), np.zeros_like(vessels), (DENSE_HU, np.inf)).array
        removed |= refine(ct, coarse.with_array(dilate(airways, 1)), airways, (-np.inf, _LUMEN_HU)).array

        work = coarsen(ct)
        inside = carry(coarse.with_array(coarse_lung), work)
        blur_mm = needed_blur_mm(work, inside)
        # The pleura, the diaphragm and a bronchial wall blur into the lung beside them, which would pass for fibrosis.
        usable = carry(coarse.with_array(erode(coarse_lung, 1.5) & ~vessels & ~dilate(airways, 2)), work)
        usable &= ndimage.minimum_filter1d(inside, 3, axis=0)
        stride = np.r_[1, np.maximum(np.rint(_LATTICE_MM / work.spacing_mm[1:] - 1e-3), 1)].astype(int)
        lattice = Volume(inside[:, :: stride[1], :: stride[2]], work.affine @ np.diag([*stride, 1]))
        texture = Texture.of(smooth(work, blur_mm), usable)
        noise_hu = float(measure_noise(ct, lung)[0])
        blood = smooth(coarse, blur_mm).array[vessels]  # a sharp kernel overshoots in a vessel, as if it had contrast
        vessel_hu = float(np.quantile(blood, 0.98)) if blood.size else np.nan
        return cls(box, ct.with_array(lung & (removed == 0)), texture, lattice, stride, noise_hu, blur_mm, vessel_hu)

    def describe(self, points: np.ndarray) -> np.ndarray:
        """``Texture.describe`` at indices of the lattice."""
        return self.texture.describe(points * self.stride)

    def label(self, exemplars: Exemplars) -> Volume:
        """The patterns within ``box``, on the CT's voxels.

        Each point of the lattice takes the pattern that most of its neighbours' nearest exemplars have. A point with
        too little parenchyma around it, as in a recess, takes that of the nearest point with enough.
        """
        points = np.argwhere(self.lattice.array)
        labels = np.zeros(self.lattice.array.shape, np.uint8)
        labels[self.lattice.array] = exemplars.predict(self.describe(points))
        if not labels.any():
            raise InputError("the lungs are nowhere thick enough to show a pattern; check the lung mask")
        labels = _vote(labels, points, round(_VOTING_REACH_MM / self.lattice.spacing_mm[0]), len(PATTERNS))
        everywhere = flood(np.zeros_like(labels), labels, labels == 0)[0].astype(np.uint8)
        return self.tissue.with_array(nearest(self.lattice.with_array(everywhere), self.tissue) * self.tissue.array)


def carry(mask: Volume, grid: Volume) -> np.ndarray:
    """A mask on another grid along the same axes, with its border interpolated."""
    return refine(grid, mask.with_array(np.ones_like(mask.array)), mask.array, (np.inf, np.inf)).array > 0


def nearest(source: Volume, grid: Volume) -> np.ndarray:
    """The nearest voxel of ``source`` for each of a grid along the same axes."""
    matrix, array = np.linalg.inv(source.affine) @ grid.affine, source.array
    for axis in (2, 1, 0):
        position = np.round(matrix[axis, axis] * np.arange(grid.array.shape[axis]) + matrix[axis, 3], 4)
        array = array.take(np.floor(position + 0.5).astype(int), axis, mode="clip")
    return array


@njit(cache=True, nogil=True)
def _vote(labels: np.ndarray, points: np.ndarray, z_reach: int, classes: int) -> np.ndarray:
    """At each point, the commonest label above 0 among it and its neighbours. Its own label wins a tie."""
    out = np.zeros(labels.shape, np.uint8)
    votes = np.empty(classes + 1, np.int64)
    depth, height, width = labels.shape
    for n in range(len(points)):
        z, y, x = points[n, 0], points[n, 1], points[n, 2]
        votes[:] = 0
        for k in range(max(z - z_reach, 0), min(z + z_reach + 1, depth)):
            for j in range(max(y - 1, 0), min(y + 2, height)):
                for i in range(max(x - 1, 0), min(x + 2, width)):
                    votes[labels[k, j, i]] += 1
        votes[0], best = 0, np.int64(labels[z, y, x])
        for label in range(1, classes + 1):
            if votes[label] > votes[best]:
                best = np.int64(label)
        out[z, y, x] = best
    return out
