"""An array that travels with its geometry."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels whose axes run, as nearly as the scan allows, towards the head, the back and the patient's left.

    Attributes:
        array: Voxels, indexed ``[z, y, x]``.
        affine: 4×4 matrix from an index ``(z, y, x, 1)`` to LPS millimetres ``(x, y, z, 1)``.
    """

    array: np.ndarray
    affine: np.ndarray

    @classmethod
    def from_image(cls, image: sitk.Image) -> Volume:
        """Take a 3D image stored in any axis order. Axes are swapped and flipped; nothing is interpolated."""
        if orientation(image) != "LPS":
            image = sitk.DICOMOrient(image, "LPS")
        return cls(sitk.GetArrayFromImage(image), affine_of(image))

    @classmethod
    def upright(cls, array: np.ndarray, spacing_mm: float, origin_mm: np.ndarray) -> Volume:
        """Cubic voxels along the patient's axes, the first at the LPS point ``origin_mm``."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * spacing_mm
        affine[:3, 3] = origin_mm
        return cls(array, affine)

    def to_image(self, like: sitk.Image | None = None) -> sitk.Image:
        """The volume as an image; with ``like``, the image it came from, in that image's axis order."""
        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        image.SetSpacing(self.spacing_mm[::-1].tolist())
        image.SetDirection((self.affine[:3, :3] / self.spacing_mm)[:, ::-1].ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        if like is not None:
            if orientation(like) != "LPS":
                image = sitk.DICOMOrient(image, orientation(like))
            image.CopyInformation(like)
        return image

    @property
    def spacing_mm(self) -> np.ndarray:
        """Voxel size along z, y and x."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing_mm)) / 1000

    def with_array(self, array: np.ndarray) -> Volume:
        """Other voxels on the same grid."""
        return Volume(array, self.affine)

    def crop(self, box: Box) -> Volume:
        return self.with_array(np.ascontiguousarray(self.array[box])).shifted([axis.start for axis in box])

    def shifted(self, first: np.typing.ArrayLike) -> Volume:
        """The same voxels, moved so that the first lies where the index ``first`` was."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(first)
        return Volume(self.array, affine)

    def to_world(self, indices: np.typing.ArrayLike) -> np.ndarray:
        """LPS millimetres of ``(..., 3)`` indices."""
        return apply_affine(self.affine, indices)

    def to_index(self, points_mm: np.typing.ArrayLike) -> np.ndarray:
        """Continuous indices of ``(..., 3)`` LPS points."""
        return apply_affine(np.linalg.inv(self.affine), points_mm)


def affine_of(image: sitk.Image) -> np.ndarray:
    """The 4×4 matrix from an index ``(z, y, x, 1)`` of the image's array, as it is stored, to LPS millimetres."""
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return affine


def apply_affine(matrix: np.ndarray, points: np.typing.ArrayLike) -> np.ndarray:
    """Map ``(..., 3)`` points through a 4×4 matrix."""
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The smallest box around a non-empty 3D mask, widened by ``margin`` voxels where the array allows."""
    plane = np.asarray(mask.any(axis=0))
    used = (np.flatnonzero(hits) for hits in (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)))
    return tuple(
        slice(max(int(hits[0]) - margin, 0), min(int(hits[-1]) + margin + 1, size))
        for hits, size in zip(used, mask.shape, strict=True)
    )


def orientation(image: sitk.Image) -> str:
    """Where the stored x, y and z axes point, as in ``LPS``."""
    return sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection())
