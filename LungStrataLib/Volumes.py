"""Volume nodes to files and back. Nodes get no storage node, so saving a scene never writes into a result folder."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import RAS_LPS, ijkToWorld
from LungStrataLib.Nodes import ROLE, addNode, attach, attached


def readImage(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A file's voxels as ``[k, j, i]``, and its IJK-to-RAS matrix."""
    try:
        image = sitk.ReadImage(str(path))
    except RuntimeError:
        raise LungStrataError(f"{path} cannot be read; it may have been moved or deleted.") from None
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), image.GetOrigin()
    return sitk.GetArrayFromImage(image), RAS_LPS @ matrix


def writeVolume(volume: slicer.vtkMRMLScalarVolumeNode, path: Path, array: np.ndarray | None = None) -> Path:
    """Write a volume where it is shown, parent transforms included; or another ``array`` on its grid."""
    if volume is None or volume.GetImageData() is None or volume.GetImageData().GetNumberOfScalarComponents() != 1:
        raise LungStrataError("Give a scalar volume that holds a scan.")
    return writeImage(
        slicer.util.arrayFromVolume(volume) if array is None else array, ijkToWorld(volume), path, volume.GetName()
    )


def writeImage(
    array: np.ndarray, ijkToRas: np.ndarray, path: Path, name: str, fields: Mapping[str, str] | None = None
) -> Path:
    """The reverse of ``readImage``. ``name`` is what a message calls the image, and ``fields`` go in its header."""
    matrix = RAS_LPS @ ijkToRas
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    direction = matrix[:3, :3] / spacing
    if not np.allclose(direction.T @ direction, np.eye(3), atol=1e-3):
        raise LungStrataError(f"The axes of {name} are sheared; resample it with Crop Volume first.")
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing.tolist())
    image.SetDirection(direction.ravel().tolist())
    image.SetOrigin(matrix[:3, 3].tolist())
    for key, value in (fields or {}).items():
        image.SetMetaData(key, value)
    try:
        sitk.WriteImage(image, str(path))
    except RuntimeError:
        raise LungStrataError(f"{path} cannot be written; check the free space on its disk.") from None
    return path


def fillVolume(volume: slicer.vtkMRMLVolumeNode, array: np.ndarray, ijkToRas: np.ndarray) -> None:
    slicer.util.updateVolumeFromArray(volume, array)
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ijkToRas))


def loadCt(path: Path, name: str, role: str) -> slicer.vtkMRMLScalarVolumeNode:
    array, ijkToRas = readImage(path)
    volume = addNode("vtkMRMLScalarVolumeNode", name, role)
    fillVolume(volume, array, ijkToRas)
    setWindow(volume, -1000, 400)
    return volume


def setWindow(volume: slicer.vtkMRMLScalarVolumeNode, low: float, high: float) -> None:
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().AutoWindowLevelOff()
    volume.GetDisplayNode().SetWindowLevelMinMax(low, high)


def showAsDifference(volume: slicer.vtkMRMLScalarVolumeNode, limit: float) -> None:
    """Blue below zero and red above it, paler towards zero. Slice views lack partial opacity, so near it is clear."""
    setWindow(volume, -limit, limit)
    colours = attached(volume, "colours") or addNode("vtkMRMLColorTableNode", "LungStrata difference", "colours")
    colours.SetTypeToUser()
    colours.SetNumberOfColors(256)
    for index, signed in enumerate(np.linspace(-1, 1, 256)):
        colour = 1 + abs(signed) * (np.array((0.85, 0.1, 0.05) if signed > 0 else (0.0, 0.3, 1.0)) - 1)
        colours.SetColor(index, f"{signed * limit:.0f} HU", *colour, float(abs(signed) > 1 / 6))
    attach(volume, "colours", colours)
    volume.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())


def showInColour(
    volume: slicer.vtkMRMLScalarVolumeNode, low: float, high: float, colours: str, clearBelow: float
) -> None:
    """For the foreground of the slice views. ``colours`` is the ID of one of Slicer's colour nodes."""
    setWindow(volume, low, high)
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(colours)
    display.SetThreshold(clearBelow, 1e30)
    display.ApplyThresholdOn()


def jumpTo(ras: np.ndarray) -> None:
    """Bring every slice view to a point."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*ras)


def usersVolumes() -> list[slicer.vtkMRMLScalarVolumeNode]:
    """The scene's grey-value volumes, less those that LungStrata derived."""
    return [
        node
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if node.GetClassName() == "vtkMRMLScalarVolumeNode"
        and not (node.GetAttribute(ROLE) or node.GetHideFromEditors())
    ]
