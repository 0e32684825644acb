"""One scan's results as nodes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import readTransform, toWorld
from LungStrataLib.Nodes import addNode, attach, attached, removeNode, resultNode
from LungStrataLib.Tables import fillTable, readRows
from LungStrataLib.Volumes import fillVolume, readImage, setWindow, showAsDifference

_MODEL = "LungStrata.Model"
SUMMARY = "LungStrata.Summary"
"""The attribute of a result node that says in words what it shows, or what to beware of."""


@dataclass(frozen=True)
class Assignment:
    """A scan's place in a model.

    Attributes:
        phenotype: ``None`` if the scan resembles none.
        nearest: The nearest phenotype, which the overlays show.
        distanceHu: To that phenotype's nearest exemplar.
        limitHu: Beyond this, a scan resembles no phenotype.
        transform: From the scan to the model's reference.
        mean: The nearest phenotype's mean image, placed on the scan.
        difference: The scan minus that image, inside the body.
    """

    phenotype: int | None
    nearest: int
    distanceHu: float
    limitHu: float
    transform: slicer.vtkMRMLTransformNode
    mean: slicer.vtkMRMLScalarVolumeNode
    difference: slicer.vtkMRMLScalarVolumeNode


def modelFolder(model: str | Path) -> Path:
    """The folder with ``model.json``, given that or the study's folder around it."""
    for folder in (Path(model).absolute(), Path(model).absolute() / "model"):
        if (folder / "model.json").is_file():
            return folder
    raise LungStrataError(f"{model} holds no model; choose the result folder of a cohort study.")


def loadMeasures(folder: Path, volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLTableNode:
    row = readRows(folder / "measures.csv")[0]
    table = resultNode(volume, "measures", "vtkMRMLTableNode")
    fillTable(
        table, [{"measure": name, "value": _short(value)} for name, value in row.items() if name != "id" and value]
    )
    table.SetAttribute(SUMMARY, " ".join(row["caution"] for row in readRows(folder / "cautions.csv")))
    return table


def _short(value: str) -> str:
    try:
        return f"{float(value):.6g}"
    except ValueError:
        return value


def _ancestors(node: slicer.vtkMRMLTransformableNode) -> list[slicer.vtkMRMLTransformNode]:
    parent = node.GetParentTransformNode()
    return [parent, *_ancestors(parent)] if parent else []


def scanToReference(volume: slicer.vtkMRMLScalarVolumeNode, transform: slicer.vtkMRMLTransformNode) -> np.ndarray:
    """What a transform does to a volume as it is shown: nothing more, if the volume is already under it."""
    return np.eye(4) if transform in _ancestors(volume) else toWorld(transform)


def storeTransform(volume: slicer.vtkMRMLScalarVolumeNode, matrix: np.ndarray) -> slicer.vtkMRMLTransformNode:
    """Put a registration in the volume's transform node, or in a new one if that would move the volume."""
    if attached(volume, "registration") in _ancestors(volume):
        name = slicer.mrmlScene.GenerateUniqueName(f"{volume.GetName()} registration")
        attach(volume, "registration", addNode("vtkMRMLLinearTransformNode", name, "registration"))
    node = resultNode(volume, "registration", "vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return node


def forgetAssignment(volume: slicer.vtkMRMLScalarVolumeNode, model: Path | None = None) -> None:
    """Remove a volume's phenotype and overlays, which are out of date; with ``model``, only if they came from that."""
    mean, difference = attached(volume, "phenotype mean"), attached(volume, "difference")
    if mean and (model is None or mean.GetAttribute(_MODEL) == str(model)):
        for node in filter(None, (attached(difference, "colours"), difference, mean)):
            removeNode(node)


def loadAssignment(
    folder: Path, model: Path, volume: slicer.vtkMRMLScalarVolumeNode, given: slicer.vtkMRMLTransformNode | None
) -> Assignment:
    """The scan stays where it is. The overlays come to it, and join it under its parent transform."""
    row, matrix = readRows(folder / "phenotypes.csv")[0], readTransform(folder / "cases/ct/transform.tfm")
    nearest, distance, limit = int(row["nearest_phenotype"]), float(row["distance_hu"]), float(row["limit_hu"])
    referenceToLocal = np.linalg.inv(matrix @ toWorld(volume.GetParentTransformNode()))

    def overlay(role: str, path: Path) -> slicer.vtkMRMLScalarVolumeNode:
        node, (array, ijkToReference) = resultNode(volume, role, "vtkMRMLScalarVolumeNode"), readImage(path)
        fillVolume(node, array, referenceToLocal @ ijkToReference)
        node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        return node

    mean = overlay("phenotype mean", model / f"phenotype_{nearest}_mean.nii.gz")
    difference = overlay("difference", folder / "cases/ct/difference.nii.gz")
    setWindow(mean, -1000, 400)
    showAsDifference(difference, 600)
    verdict = f"Phenotype {nearest}" if row["phenotype"] else f"Resembles no phenotype. The nearest is {nearest}"
    mean.SetAttribute(
        SUMMARY, f"{verdict}, at {distance:.0f} HU (limit {limit:.0f} HU), in the study “{model.parent.name}”."
    )
    mean.SetAttribute(_MODEL, str(model))
    transform = given or storeTransform(volume, matrix)
    return Assignment(nearest if row["phenotype"] else None, nearest, distance, limit, transform, mean, difference)
