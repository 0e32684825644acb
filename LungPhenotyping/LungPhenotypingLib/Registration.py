"""A scan's rigid registration to a model's reference by BRAINSFit."""

from pathlib import Path

import numpy as np
import slicer

from LungStrataLib.BrainsFit import middleOf, registerRigidly
from LungStrataLib.Geometry import ijkToWorld
from LungStrataLib.Volumes import readImage
from LungStrataLib.Worker import Worker

_LUNG_PART = 3
"""The lungs' value in a model's ``reference_parts`` image."""


def registerWithBrainsFit(
    volume: slicer.vtkMRMLScalarVolumeNode, masks: dict[str, np.ndarray], model: Path, worker: Worker
) -> np.ndarray:
    """The matrix that takes the volume, as shown, to the model's reference. It starts from the lungs' middles."""
    reference, referenceToRas = readImage(model / "reference_ct.nii.gz")
    referenceLungs = readImage(model / "reference_parts.nii.gz")[0] == _LUNG_PART
    scan = np.where(masks.get("body", True), slicer.util.arrayFromVolume(volume).clip(-1024), -1000)
    return registerRigidly(
        (reference, referenceToRas, middleOf(referenceLungs, referenceToRas)),
        (scan, ijkToWorld(volume), middleOf(masks["lungs"] > 0, ijkToWorld(volume))),
        worker,
    )
