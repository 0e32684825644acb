"""The common space in which scans are compared."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lungstrata.anatomy.registration import BODY, UNSEEN, Torso
from lungstrata.anatomy.resample import isotropic, warp
from lungstrata.anatomy.segment import WORKING_MM
from lungstrata.habitus.distance import ROOM_HU, UNSEEN_HU
from lungstrata.io.images import read_volume, write_image
from lungstrata.volume import Volume

_WIDTH_MM, _DEPTH_MM = 500, 400
_BEYOND_LUNGS_MM = 20


def write_torso(torso: Torso, folder: Path, name: str) -> None:
    """Write a torso as two images. ``name`` has ``{}`` where ``ct`` or ``parts`` goes."""
    write_image(torso.ct.to_image(), folder / name.format("ct"))
    write_image(torso.ct.with_array(torso.parts).to_image(), folder / name.format("parts"))


def read_torso(folder: Path, name: str) -> Torso:
    return Torso(read_volume(folder / name.format("ct")), read_volume(folder / name.format("parts")).array)


@dataclass(frozen=True, eq=False)
class Space:
    """An upright grid around a reference scan's lungs, in that scan's own LPS coordinates.

    It ends just above and below those lungs, so that a scan that also holds the neck or abdomen is compared over the
    same region as the others.
    """

    reference: Torso
    spacing_mm: float

    @cached_property
    def grid(self) -> Volume:
        lowest, highest = self.reference.lung_slices
        height_mm = (highest - lowest + 1) * WORKING_MM + 2 * _BEYOND_LUNGS_MM
        counts = np.ceil(np.array([_WIDTH_MM, _DEPTH_MM, height_mm]) / self.spacing_mm).astype(int)
        origin_mm = self.reference.centre_mm - (counts - 1) * self.spacing_mm / 2
        return Volume.upright(np.broadcast_to(np.int16(0), counts[::-1]), self.spacing_mm, origin_mm)

    def resample(self, scan: Torso, transform: np.ndarray) -> np.ndarray:
        """A scan's int16 HU on the grid, with ``ROOM_HU`` outside its body and ``UNSEEN_HU`` where it is unknown."""

        def placed(volume: Volume) -> np.ndarray:
            return warp(volume, self.grid, transform).array

        hu = np.rint(placed(isotropic(scan.ct, WORKING_MM, blur_mm=self.spacing_mm))).astype(np.int16)
        hu[placed(scan.ct.with_array(scan.parts >= BODY)) < 0.5] = ROOM_HU
        hu[placed(scan.ct.with_array(scan.parts != UNSEEN)) < 0.9] = UNSEEN_HU
        return hu
