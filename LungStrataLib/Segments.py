"""Segments to arrays and back, always on the voxels of the volume that they belong to."""

from collections.abc import Mapping, Sequence

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from LungStrataLib.Geometry import boxOf, ijkToRas, ijkToWorld, toWorld
from LungStrataLib.Nodes import addNode


def newSegmentation(volume: slicer.vtkMRMLScalarVolumeNode, role: str) -> slicer.vtkMRMLSegmentationNode:
    """An empty segmentation on a volume's grid and under its transform."""
    node = addNode("vtkMRMLSegmentationNode", slicer.mrmlScene.GenerateUniqueName(f"{volume.GetName()} {role}"), role)
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    node.CreateDefaultDisplayNodes()
    return node


def addMask(
    node: slicer.vtkMRMLSegmentationNode,
    volume: slicer.vtkMRMLScalarVolumeNode,
    mask: np.ndarray,
    name: str,
    colour: Sequence[float],
    first: Sequence[int] = (0, 0, 0),
    segmentId: str | None = None,
) -> None:
    """Add a segment in a layer of its own, so that it may overlap others. Its ID is by default its name.

    The mask covers the volume's voxels from the IJK index ``first`` on.
    """
    _addSegment(node, _labelmap(volume, mask, first), name, colour, 1, segmentId or name)


def addLabels(
    node: slicer.vtkMRMLSegmentationNode,
    volume: slicer.vtkMRMLScalarVolumeNode,
    labels: np.ndarray,
    colours: Mapping[str, Sequence[float]],
) -> None:
    """Add the values 1, 2, ... of a label map on a volume's voxels as segments so named, which share one layer."""
    box = boxOf(labels)
    image = _labelmap(volume, labels[box], [along.start for along in box[::-1]])
    for value, (name, colour) in enumerate(colours.items(), 1):
        _addSegment(node, image, name, colour, value, name)


def _labelmap(
    volume: slicer.vtkMRMLScalarVolumeNode, values: np.ndarray, first: Sequence[int]
) -> slicer.vtkOrientedImageData:
    image = slicer.vtkOrientedImageData()
    image.SetExtent(
        [end for start, size in zip(first, values.shape[::-1], strict=True) for end in (start, start + size - 1)]
    )
    image.GetPointData().SetScalars(numpy_to_vtk(values.astype(np.uint8).ravel(), deep=True))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(ijkToRas(volume)))
    return image


def _addSegment(
    node: slicer.vtkMRMLSegmentationNode,
    image: slicer.vtkOrientedImageData,
    name: str,
    colour: Sequence[float],
    value: int,
    segmentId: str,
) -> None:
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(*colour)
    segment.SetLabelValue(value)
    segment.AddRepresentation(slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName(), image)
    node.GetSegmentation().AddSegment(segment, segmentId)


def liesOn(node: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLScalarVolumeNode) -> bool:
    """Whether a segmentation from ``newSegmentation`` is still shown on its volume's voxels."""
    converter, grid = slicer.vtkSegmentationConverter, vtk.vtkMatrix4x4()
    stored = node.GetSegmentation().GetConversionParameter(converter.GetReferenceImageGeometryParameterName())
    converter.DeserializeImageGeometry(stored, grid, [0] * 6)
    shown = toWorld(node.GetParentTransformNode()) @ slicer.util.arrayFromVTKMatrix(grid)
    return np.allclose(shown, ijkToWorld(volume), atol=0.01)


def segmentMask(
    node: slicer.vtkMRMLSegmentationNode, segmentId: str, volume: slicer.vtkMRMLScalarVolumeNode
) -> np.ndarray:
    """A segment as it is shown on a volume, as booleans in that volume's ``[k, j, i]``."""
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentId, volume)
    return mask > 0
