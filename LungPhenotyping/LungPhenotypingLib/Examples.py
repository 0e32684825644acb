"""The examples of each pattern that a user paints, to train a classifier."""

from pathlib import Path

import slicer

from LungPhenotypingLib.Patterns import SEGMENTS
from LungStrataLib.Contours import Contour, segmentNames, writeSegments
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Nodes import attach, attached
from LungStrataLib.Segments import liesOn, newSegmentation

EXAMPLES = "examples"


def examplesOf(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode:
    """The volume's segmentation of examples. A new one has an empty segment for each pattern."""
    if not attached(volume, EXAMPLES):
        node = newSegmentation(volume, EXAMPLES)
        for name, colour in SEGMENTS.items():
            node.GetSegmentation().AddEmptySegment(name, name, colour)
        attach(volume, EXAMPLES, node)
    return attached(volume, EXAMPLES)


def paintedSegments(volume: slicer.vtkMRMLScalarVolumeNode) -> list[Contour]:
    node = attached(volume, EXAMPLES)
    return [contour for key in segmentNames(node) if (contour := Contour(node, key)).crop()[0].any()]


def paintedVolumes() -> list[slicer.vtkMRMLScalarVolumeNode]:
    return list(filter(paintedSegments, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")))


def writeExamples(volume: slicer.vtkMRMLScalarVolumeNode, folder: Path) -> dict[str, Path]:
    contours = paintedSegments(volume)
    if not contours:
        raise LungStrataError(f"No examples are painted on {volume.GetName()}.")
    if not liesOn(contours[0].node, volume):
        raise LungStrataError(f"{volume.GetName()} has been moved apart from its examples; give both one transform.")
    return {"mask": writeSegments(contours, volume, folder / "examples.nrrd")}
