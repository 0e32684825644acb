"""What the scan shows of its nodules: their parts, their axes, a label with the score, and a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from GGNInvasivenessLib.Nodules import Nodule, Record
from LungStrataLib.Contours import Contour, loadContour, segmentNames
from LungStrataLib.Geometry import RAS_LPS, toWorld
from LungStrataLib.Nodes import addNode, attach, attached, removeNode, resultNode
from LungStrataLib.Segments import newSegmentation
from LungStrataLib.Tables import fillTable

OUTLINE = (1.0, 1.0, 0.6)
PARTS, LABELS, SCORES = "nodule parts", "nodule scores", "nodule table"

_PARTS = {"ground glass": (1, (0.34, 0.71, 0.91)), "solid": (2, (0.9, 0.5, 0.0))}
_AXES = ("long", "short")
_NODULE = "LungStrata.Nodule"


def showMeasured(record: Record, measured: Mapping[str, Mapping[str, Any]], folder: Path) -> None:
    """Replace the parts and axes with those of ``nodules.json``, given here by segment ID."""
    volume = record.volume
    for node in filter(None, (attached(volume, PARTS), *_axes(volume))):
        removeNode(node)
    parts = newSegmentation(volume, PARTS)
    attach(volume, PARTS, parts)
    parts.GetDisplayNode().SetOpacity2DFill(0.25)
    parts.GetDisplayNode().SetVisibility2DOutline(False)
    toLocal = np.linalg.inv(toWorld(volume.GetParentTransformNode())) @ RAS_LPS
    for key, found in measured.items():
        name = Contour(record.segmentation, key).name
        for part, (label, colour) in _PARTS.items():
            if part == "ground glass" or found["measures"]["solid_volume_ml"]:
                added = loadContour(parts, volume, folder / found["parts"], f"{name} {part}", colour, (label,))
                parts.GetSegmentation().GetSegment(added.id).SetTag(_NODULE, key)
        for axis in _AXES:
            line = _markup("vtkMRMLMarkupsLineNode", f"{name} {axis} axis", "nodule axis", volume)
            line.SetAttribute(_NODULE, key)
            line.SetNodeReferenceID("LungStrata.owner", volume.GetID())
            line.GetDisplayNode().SetPropertiesLabelVisibility(False)
            for end in found["axes_lps_mm"][axis]:
                line.AddControlPoint((toLocal @ [*end, 1])[:3].tolist())


def showScores(record: Record, nodules: Sequence[Nodule]) -> None:
    """Bring the labels and the table in line, and hide the parts and axes of nodules that have changed."""
    volume, current = record.volume, {nodule.id for nodule in nodules if not nodule.outdated}
    if parts := attached(volume, PARTS):
        for key in segmentNames(parts):
            owner = vtk.reference("")
            parts.GetSegmentation().GetSegment(key).GetTag(_NODULE, owner)
            parts.GetDisplayNode().SetSegmentVisibility(key, owner.get() in current)
    for line in _axes(volume):
        line.GetDisplayNode().SetVisibility(
            line.GetAttribute(_NODULE) in current and record.segmentation.GetDisplayVisibility()
        )

    labels = attached(volume, LABELS) or _markup(
        "vtkMRMLMarkupsFiducialNode", f"{volume.GetName()} scores", LABELS, volume
    )
    attach(volume, LABELS, labels)
    labels.RemoveAllControlPoints()
    for nodule in nodules:
        if (place := labelPlace(record, nodule.id)) is not None:
            labels.AddControlPointWorld(
                place.tolist(), f"{nodule.name}: {nodule.headline if nodule.score else 'update'}"
            )
    rows = [nodule.row() for nodule in nodules]
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    fillTable(
        resultNode(volume, SCORES, "vtkMRMLTableNode"),
        [{name: _cell(row.get(name)) for name in columns} for row in rows],
    )


def showOnly(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Hide what belongs to other scans, which may lie at the same place."""
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        if node.GetAttribute("LungStrata.Role") in ("nodules", PARTS, LABELS, "nodule axis"):
            node.SetDisplayVisibility(node.GetNodeReference("LungStrata.owner") is volume)


def labelPlace(record: Record, key: str) -> np.ndarray | None:
    """In RAS, at a corner of the nodule's box on its largest slice, so that the label covers none of it."""
    mask, ijkToRas = Contour(record.segmentation, key).crop()
    if not mask.any():
        return None
    areas = mask.sum(axis=(1, 2))
    largest = np.flatnonzero(areas == areas.max())
    return (ijkToRas @ [mask.shape[2], 0, largest[len(largest) // 2], 1])[:3]


def _axes(volume: slicer.vtkMRMLScalarVolumeNode) -> list[slicer.vtkMRMLMarkupsLineNode]:
    lines = slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
    return [
        line for line in lines if line.GetAttribute(_NODULE) and line.GetNodeReference("LungStrata.owner") is volume
    ]


def _markup(className: str, name: str, role: str, volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLMarkupsNode:
    node = addNode(className, name, role)
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    node.SetLocked(True)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSelectedColor(*OUTLINE)
    node.GetDisplayNode().SetGlyphScale(0.8)
    return node


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
