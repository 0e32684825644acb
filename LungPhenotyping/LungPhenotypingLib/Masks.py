"""A scan's lungs and body, between the engine's files and a segmentation."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import stagingFolder
from LungStrataLib.Nodes import attach, attached
from LungStrataLib.Segments import addMask, liesOn, newSegmentation, segmentMask
from LungStrataLib.Volumes import readImage, writeImage, writeVolume
from LungStrataLib.Worker import options

RIGHT, LEFT, BODY = "Right lung", "Left lung", "Body"


def loadMasks(folder: Path, volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode:
    """A new segmentation from the masks of this volume in a folder. It becomes the volume's own."""
    lungs, body = (readImage(folder / f"{name}.nii.gz")[0] for name in ("lungs", "body"))
    if lungs.shape != slicer.util.arrayFromVolume(volume).shape:
        raise LungStrataError(f"{volume.GetName()} has changed since its masks were made; run again.")
    node = newSegmentation(volume, "masks")
    addMask(node, volume, lungs == 1, RIGHT, (0.24, 0.59, 1.0))
    addMask(node, volume, lungs == 2, LEFT, (0.24, 0.86, 0.47))
    addMask(node, volume, body > 0, BODY, (0.95, 0.8, 0.55))
    node.GetDisplayNode().SetOpacity2DFill(0.25)
    node.GetDisplayNode().SetSegmentOpacity2DFill(BODY, 0)
    node.GetDisplayNode().SetSegmentOpacity3D(BODY, 0.15)
    attach(volume, "masks", node)
    return node


def maskArrays(volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode) -> dict[str, np.ndarray]:
    """``lungs``, and ``body`` if the segmentation has one, on the volume's voxels.

    In another tool's segmentation, each segment with "lung" in its name is lung, and one named "body" is the body.
    """
    ours = node is attached(volume, "masks")
    if ours and not liesOn(node, volume):
        raise LungStrataError(
            f"{volume.GetName()} has been moved apart from {node.GetName()}; give both the same transform, or segment "
            "again."
        )
    segments = node.GetSegmentation()
    names = {segmentId: segments.GetSegment(segmentId).GetName().lower() for segmentId in segments.GetSegmentIDs()}
    lungIds = [i for i in (RIGHT, LEFT) if i in names] or [i for i, name in names.items() if "lung" in name]
    if not lungIds:
        raise LungStrataError(f'{node.GetName()} has no segment with "lung" in its name.')
    arrays = {"lungs": np.zeros(slicer.util.arrayFromVolume(volume).shape, np.uint8)}
    for label, segmentId in enumerate(lungIds, 1):
        mask = segmentMask(node, segmentId, volume)
        if segmentId == LEFT and (both := np.count_nonzero(arrays["lungs"][mask])):
            raise LungStrataError(
                f"{both} voxels are in both lungs. In the Segment Editor, select the lung that they do not belong to, "
                "and subtract the other with Logical operators."
            )
        arrays["lungs"][mask] = label
    for segmentId, name in names.items():
        if segmentId == BODY or name == "body":
            arrays["body"] = segmentMask(node, segmentId, volume).view(np.uint8)
    return arrays


def writeMasks(
    volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode | None, folder: Path
) -> dict[str, Path]:
    """Write ``maskArrays`` into a folder, and return the files by role; none without a segmentation."""
    arrays = maskArrays(volume, node) if node else {}
    return {role: writeVolume(volume, folder / f"{role}.nrrd", array) for role, array in arrays.items()}


def scanArguments(
    volume: slicer.vtkMRMLScalarVolumeNode,
    node: slicer.vtkMRMLSegmentationNode | None,
    folder: Path,
    roles: Collection[str] = ("lungs", "body"),
) -> list[object]:
    """Write a volume and its masks, and return the arguments that name them and the output folder ``out``."""
    ct, masks = writeVolume(volume, folder / "ct.nrrd"), writeMasks(volume, node or attached(volume, "masks"), folder)
    return [ct, "-o", folder / "out", *options(**{role: masks.get(role) for role in roles})]


def saveMasks(volume: slicer.vtkMRMLScalarVolumeNode, original: Path, folder: Path) -> None:
    """Write a volume's masks on the grid of those in the ``original`` folder, wherever it has been moved since."""
    arrays, (lungs, ijkToRas) = maskArrays(volume, attached(volume, "masks")), readImage(original / "lungs.nii.gz")
    if lungs.shape != arrays["lungs"].shape:
        raise LungStrataError(f"{volume.GetName()} has been cropped or resampled; load the case again.")
    if len(arrays) < 2:
        raise LungStrataError(f'The segmentation of {volume.GetName()} has lost its "{BODY}" segment; segment again.')
    with stagingFolder(folder.parent) as work:
        files = [writeImage(array, ijkToRas, work / f"{role}.nii.gz", role) for role, array in arrays.items()]
        folder.mkdir(exist_ok=True)
        for file in files:
            file.replace(folder / file.name)
