"""Between Slicer's RAS and ITK's LPS. Matrices are 4×4 numpy arrays."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from LungStrataLib.Errors import LungStrataError

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Turns either into the other."""


def toWorld(transformNode: slicer.vtkMRMLTransformNode | None) -> np.ndarray:
    """The matrix of a transform with all its parents; the identity for ``None``."""
    general, linear = vtk.vtkGeneralTransform(), vtk.vtkTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(transformNode, None, general)
    if transformNode and not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(general, linear):
        raise LungStrataError(f"The transform {transformNode.GetName()} is not linear; use a rigid one, or harden it.")
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix())


def ijkToRas(volume: slicer.vtkMRMLVolumeNode) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def ijkToWorld(volume: slicer.vtkMRMLVolumeNode) -> np.ndarray:
    """Where a volume's voxels are shown."""
    return toWorld(volume.GetParentTransformNode()) @ ijkToRas(volume)


def readTransform(path: Path) -> np.ndarray:
    """From an ITK affine file (fixed to moving, LPS) to Slicer's sense (moving to fixed, RAS)."""
    transform, matrix = sitk.AffineTransform(sitk.ReadTransform(str(path))), np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.TransformPoint((0, 0, 0))
    return RAS_LPS @ np.linalg.inv(matrix) @ RAS_LPS


def writeTransform(movingToFixed: np.ndarray, path: Path) -> None:
    """The reverse of ``readTransform``."""
    matrix = RAS_LPS @ np.linalg.pinv(movingToFixed) @ RAS_LPS
    sitk.WriteTransform(sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist()), str(path))


def boxOf(values: np.ndarray) -> tuple[slice, ...]:
    """The smallest box around the voxels that are not 0, of which there must be one, in ``[k, j, i]``."""
    used = (np.flatnonzero(values.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used)
