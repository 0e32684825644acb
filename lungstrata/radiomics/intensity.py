"""All features of one lesion that depend on an image's values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lungstrata.radiomics.bins import assign_levels, bin_edges
from lungstrata.radiomics.emphasis import emphasis
from lungstrata.radiomics.firstorder import firstorder
from lungstrata.radiomics.glcm import glcm
from lungstrata.radiomics.lattice import Lattice
from lungstrata.radiomics.lesion import Unmeasurable
from lungstrata.radiomics.mcc import mcc
from lungstrata.radiomics.moments import moments
from lungstrata.radiomics.neighbourhood import ngtdm, survey
from lungstrata.radiomics.pairs import count_pairs_and_runs
from lungstrata.radiomics.settings import Settings
from lungstrata.radiomics.zones import count_zones

_ONE_MATRIX = np.ones(1, bool)


class Describer:
    """Describes one image after another within the same lesion."""

    def __init__(self, inside: np.ndarray, spacing_mm: np.ndarray, settings: Settings) -> None:
        self._inside, self._spacing_mm, self._settings = inside, spacing_mm, settings
        self._lattice = Lattice(inside)
        self._levels = np.zeros(self._lattice.size, np.int16)

    def describe(self, box: np.ndarray, options: Mapping[str, Any]) -> dict[str, list[float]]:
        """The features of at least the chosen classes, from the image's voxels in the lesion's box."""
        values = box[self._inside]
        ordered = np.sort(values)
        if not np.isfinite(ordered[[0, -1]]).all():
            raise Unmeasurable("the image has voxels that are not numbers (NaN) in or near the lesion")
        low, high, values = ordered[0], ordered[-1], values.astype(float, copy=False)
        counts, found = np.zeros(0), {}
        if self._settings.needs_bins:
            counts = assign_levels(values, bin_edges(low, high, options), self._lattice.places, self._levels)
            found = self._textures(counts, options["gldm_a"])
        if "firstorder" in self._settings.classes:
            shift, voxel_mm3 = options["voxelArrayShift"], self._spacing_mm.prod()
            found["firstorder"] = firstorder(ordered.astype(float, copy=False), counts, shift, voxel_mm3)
        if "moments" in self._settings.classes:
            found["moments"] = moments(values, float(low), float(high), self._lattice.indexed_rows, self._spacing_mm)
        return found

    def _textures(self, counts: np.ndarray, tolerance: int) -> dict[str, list[float]]:
        classes, lattice, levels, top = self._settings.classes, self._lattice, self._levels, len(counts) - 1
        found = {}
        if "glcm" in classes or "glrlm" in classes:
            pairs, starts, *runs = count_pairs_and_runs(levels, lattice.rows, lattice.steps, counts, lattice.longest)
            varied = "MCC" in classes.get("glcm", ()) and np.count_nonzero(counts) > 1
            found["glcm"] = [*glcm(pairs, starts, top).tolist(), mcc(pairs, starts, top) if varied else 1.0]
            found["glrlm"] = emphasis(*runs, lattice.has_lines).tolist()
        if "gldm" in classes or "ngtdm" in classes or "glszm" in classes:
            cells, distances, alike = survey(levels, lattice.places, lattice.steps, lattice.neighbours, top, tolerance)
            found["gldm"] = _emphasis_of_one(cells)
            found["ngtdm"] = list(ngtdm(counts, distances))
            found["glszm"] = _emphasis_of_one(count_zones(levels, lattice, alike))
        return found


def _emphasis_of_one(cells: np.ndarray) -> list[float]:
    return emphasis(cells, np.array([0, len(cells)]), _ONE_MATRIX).tolist()
