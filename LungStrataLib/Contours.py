"""One segment as a small array with its place: to files, from files, and whether it has changed."""

import functools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import boxOf, ijkToWorld, toWorld
from LungStrataLib.Segments import addMask, segmentMask
from LungStrataLib.Volumes import readImage, writeImage


@dataclass(frozen=True)
class Contour:
    """A segment of a segmentation."""

    node: slicer.vtkMRMLSegmentationNode
    id: str

    @classmethod
    def of(cls, node: slicer.vtkMRMLSegmentationNode, nameOrId: str | None = None) -> "Contour":
        """The segment so named, or the only one."""
        names = segmentNames(node)
        found = [key for key, name in names.items() if nameOrId in (None, key, name)]
        if len(found) != 1:
            raise LungStrataError(
                f"Choose one of the segments of {node.GetName()}: {', '.join(names.values()) or 'none'}."
            )
        return cls(node, found[0])

    @property
    def name(self) -> str:
        return self.node.GetSegmentation().GetSegment(self.id).GetName()

    def crop(self) -> tuple[np.ndarray, np.ndarray]:
        """The smallest box around it, as ``[k, j, i]``, and that box's IJK-to-RAS matrix as it is shown."""
        kind = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()
        if not self.node.GetSegmentation().ContainsRepresentation(kind):
            self.node.CreateBinaryLabelmapRepresentation()
        segment = self.node.GetSegmentation().GetSegment(self.id)
        labelmap = segment.GetRepresentation(kind)
        mask, toLocal = (
            _crop(self.node.GetID(), self.id, labelmap.GetMTime(), segment.GetLabelValue()) if labelmap else _EMPTY
        )
        return mask, toWorld(self.node.GetParentTransformNode()) @ toLocal

    def write(self, path: Path, moved: np.ndarray | None = None) -> Path:
        """``moved`` is a rigid matrix to apply first."""
        mask, ijkToRas = self.crop()
        if not mask.any():
            raise LungStrataError(f"The segment {self.name} is empty; draw it, or remove it.")
        return writeImage(mask, ijkToRas if moved is None else moved @ ijkToRas, path, self.name)

    def signature(self, volume: slicer.vtkMRMLScalarVolumeNode) -> list[float]:
        """Numbers that change with the segment, the volume or their places on each other, and that survive saving."""
        (mask, ijkToRas), grid = self.crop(), ijkToWorld(volume)
        if not mask.any() or volume.GetImageData() is None:
            return []
        toVolume = np.linalg.inv(grid) @ ijkToRas
        indices = np.argwhere(mask)[:, ::-1] @ toVolume[:3, :3].T + toVolume[:3, 3]
        low, high = (np.rint(ends).clip(0) for ends in (indices.min(0) - 2.01, indices.max(0) + 3.01))
        voxels, ofVolume = slicer.util.arrayFromVolume(volume), [*np.linalg.norm(grid[:3, :3], axis=0)]
        around = voxels[tuple(slice(int(start), int(end)) for start, end in zip(low[::-1], high[::-1], strict=True))]
        for sample in (np.nan_to_num(part).astype(float) for part in (voxels[::5, ::11, ::11], around)):
            ofVolume += [sample.mean(), sample.std()] if sample.size else []
        return np.r_[len(indices), indices.mean(axis=0), indices.std(axis=0), ofVolume].tolist()

    def contains(self, pointRas: Sequence[float]) -> bool:
        mask, ijkToRas = self.crop()
        index = np.rint(np.linalg.solve(ijkToRas, [*pointRas, 1])[2::-1]).astype(int)
        return bool((index >= 0).all() and (index < mask.shape).all() and mask[tuple(index)])


def sameSignature(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=0, atol=2e-4)


_EMPTY = np.zeros((1, 1, 1), np.uint8), np.eye(4)


@functools.lru_cache(maxsize=64)
def _crop(nodeId: str, segmentId: str, modified: int, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Kept while the labelmap is unchanged, since one that was loaded from a file may be as large as the scan."""
    labelmap = slicer.mrmlScene.GetNodeByID(nodeId).GetBinaryLabelmapInternalRepresentation(segmentId)
    if labelmap.IsEmpty() or labelmap.GetPointData().GetScalars() is None:
        return _EMPTY
    inside = vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(labelmap.GetDimensions()[::-1]) == label
    if not inside.any():
        return _EMPTY
    box, matrix = boxOf(inside), vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    ijkToRas = slicer.util.arrayFromVTKMatrix(matrix)
    ijkToRas[:, 3] = ijkToRas @ [*np.add(labelmap.GetExtent()[::2], [along.start for along in box[::-1]]), 1]
    return inside[box].astype(np.uint8), ijkToRas


def segmentNames(node: slicer.vtkMRMLSegmentationNode | None) -> dict[str, str]:
    """By id."""
    if node is None:
        return {}
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}


def writeSegments(contours: Sequence[Contour], volume: slicer.vtkMRMLScalarVolumeNode, path: Path) -> Path:
    """With their names, on a volume's voxels as it is shown. A voxel that is in two of them is written in neither."""
    if not 0 < len(contours) < 256:
        raise LungStrataError(f"Give a segmentation with 1 to 255 segments, not {len(contours)}.")
    labels, times = np.zeros((2, *slicer.util.arrayFromVolume(volume).shape), np.uint8)
    fields: dict[str, str] = {}
    for number, contour in enumerate(contours):
        mask = segmentMask(contour.node, contour.id, volume)
        labels[mask] = number + 1
        times += mask
        fields |= {f"Segment{number}_Name": contour.name, f"Segment{number}_LabelValue": str(number + 1)}
    labels[times > 1] = 0
    return writeImage(labels, ijkToWorld(volume), path, volume.GetName(), fields)


def loadContour(
    node: slicer.vtkMRMLSegmentationNode,
    volume: slicer.vtkMRMLScalarVolumeNode,
    path: Path,
    name: str,
    colour: tuple[float, float, float],
    labels: tuple[int, ...] | None = None,
) -> Contour:
    """Add a file's voxels, or those with these ``labels``, to a segmentation from ``newSegmentation(volume)``.

    The file is a crop of the volume as it was shown, with its axes in any order.
    """
    values, ijkToRas = readImage(path)
    inside = values > 0 if labels is None else np.isin(values, labels)
    toVolume = np.linalg.inv(ijkToWorld(volume)) @ ijkToRas
    indices = np.rint(np.argwhere(inside)[:, ::-1] @ toVolume[:3, :3].T + toVolume[:3, 3]).astype(int)
    first = indices.min(axis=0) if len(indices) else np.zeros(3, int)
    mask = np.zeros((indices - first).max(axis=0, initial=0)[::-1] + 1, np.uint8)
    mask[tuple((indices - first)[:, ::-1].T)] = 1
    contour = Contour(node, uuid.uuid4().hex)  # never that of a deleted segment, to which something may still refer
    addMask(node, volume, mask, name, colour, first.tolist(), contour.id)
    return contour
