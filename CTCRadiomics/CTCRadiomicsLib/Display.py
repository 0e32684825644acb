"""SUV, contours and filtered images over the CT."""

from pathlib import Path

import numpy as np
import slicer

from CTCRadiomicsLib.Patient import Examination, VolumeNode
from LungStrataLib.BrainsFit import middleOf
from LungStrataLib.Contours import segmentNames
from LungStrataLib.Geometry import toWorld
from LungStrataLib.Nodes import ROLE, attached, resultNode
from LungStrataLib.Volumes import fillVolume, jumpTo, readImage, showInColour

TUMOUR, ON_PET, FILTERED = "tumour", "tumour on PET", "filtered image"

_HEAT, _RAINBOW = "vtkMRMLPETProceduralColorNodePET-Heat", "vtkMRMLPETProceduralColorNodePET-Rainbow2"
_USUAL_SUV = 5.0


def showExamination(examination: Examination, overlay: VolumeNode | None, others: list[Examination]) -> None:
    """The CT with an overlay and its contours, at the tumour. The ``others``' contours are hidden."""
    slicer.util.setSliceViewerLayers(examination.ct, overlay, foregroundOpacity=0.5, fit=True)
    shown = {examination.tumour.node, attached(examination.pet, ON_PET)}
    ours = (
        node
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        if node.GetAttribute(ROLE) in (TUMOUR, ON_PET)
    )
    for node in {*ours, examination.tumour.node, *(other.tumour.node for other in others)}:
        node.CreateDefaultDisplayNodes()
        node.SetDisplayVisibility(node in shown)
    if (contours := examination.tumour.node).GetAttribute(ROLE) == TUMOUR:
        for key in segmentNames(contours):
            contours.GetDisplayNode().SetSegmentVisibility(key, key == examination.tumour.id)
    mask, ijkToRas = examination.tumour.crop()
    if mask.any():
        jumpTo(middleOf(mask, ijkToRas))


def colourSuv(pet: VolumeNode, suvMax: float | None) -> VolumeNode:
    """From black to white at the tumour's maximum, and clear below a tenth of that."""
    top = suvMax or _USUAL_SUV
    showInColour(pet, 0, top, _HEAT, top / 10)
    return pet


def loadFiltered(path: Path, owner: VolumeNode, name: str) -> VolumeNode:
    """From ``lungstrata filter``: coloured within the tumour, and clear outside it."""
    values, ijkToRas = readImage(path)
    low, high = np.nanpercentile(values, (1, 99))
    span = float(np.nanmax(values) - np.nanmin(values)) or 1.0
    clear = float(np.nanmin(values)) - 0.01 * span
    node = resultNode(owner, FILTERED, "vtkMRMLScalarVolumeNode")
    node.SetName(f"{owner.GetName()} {name}")
    fillVolume(
        node, np.nan_to_num(values, nan=clear - span), np.linalg.inv(toWorld(owner.GetParentTransformNode())) @ ijkToRas
    )
    node.SetAndObserveTransformNodeID(owner.GetTransformNodeID())
    showInColour(node, low, max(high, low + 1e-6), _RAINBOW, clear)
    node.GetDisplayNode().InterpolateOff()
    return node
