"""Rigid registration by Slicer's General Registration (BRAINSFit)."""

import time
from pathlib import Path

import numpy as np
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import ijkToWorld, toWorld
from LungStrataLib.Nodes import temporaryNode
from LungStrataLib.Volumes import fillVolume, readImage
from LungStrataLib.Worker import Worker

_LUNG_PART = 3
"""The lungs' value in a model's ``reference_parts`` image."""


def registerWithBrainsFit(
    volume: slicer.vtkMRMLScalarVolumeNode, masks: dict[str, np.ndarray], model: Path, worker: Worker
) -> np.ndarray:
    """The matrix that takes the volume, as shown, to the model's reference.

    BRAINSFit gets copies of both with their lungs centred on the origin. It then starts from the lungs and turns
    about them, however far apart the scanners' origins lie.
    """
    if not hasattr(slicer.modules, "brainsfit"):
        raise LungStrataError("General Registration (BRAINS) is not loaded in this Slicer; use the built-in method.")
    reference, referenceToRas = readImage(model / "reference_ct.nii.gz")
    centreReference = _centring(readImage(model / "reference_parts.nii.gz")[0] == _LUNG_PART, referenceToRas)
    centreScan = _centring(masks["lungs"] > 0, ijkToWorld(volume))
    scan = np.where(masks.get("body", True), slicer.util.arrayFromVolume(volume).clip(-1024), -1000)
    with (
        temporaryNode("vtkMRMLScalarVolumeNode") as fixed,
        temporaryNode("vtkMRMLScalarVolumeNode") as moving,
        temporaryNode("vtkMRMLLinearTransformNode") as result,
    ):
        fillVolume(fixed, reference, centreReference @ referenceToRas)
        fillVolume(moving, scan, centreScan @ ijkToWorld(volume))
        parameters = {
            "fixedVolume": fixed,
            "movingVolume": moving,
            "linearTransform": result,
            "useRigid": True,
            "initializeTransformMode": "Off",
            "samplingPercentage": 0.02,
        }
        _run(parameters, worker)
        return np.linalg.inv(centreReference) @ toWorld(result) @ centreScan


def _centring(lungs: np.ndarray, ijkToRas: np.ndarray) -> np.ndarray:
    """The shift that brings the middle of the lungs' box to the origin."""
    middle = [np.flatnonzero(lungs.any(axis=others))[[0, -1]].mean() for others in ((0, 1), (0, 2), (1, 2))]
    shift = np.eye(4)
    shift[:3, 3] = -(ijkToRas @ [*middle, 1])[:3]
    return shift


def _run(parameters: dict[str, object], worker: Worker) -> None:
    worker.onProgress("Registering with BRAINSFit", 0, 0)
    run = slicer.cli.run(slicer.modules.brainsfit, None, parameters, wait_for_completion=False, update_display=False)
    try:
        with worker.job():
            while run.IsBusy():
                worker.wait()
                time.sleep(0.03)
        if run.GetStatus() != run.Completed:
            raise LungStrataError(f"BRAINSFit failed: {run.GetErrorText() or run.GetStatusString()}")
    finally:
        if run.IsBusy():
            run.Cancel()
        while run.IsBusy():  # it still reads its input nodes
            slicer.app.processEvents()
            time.sleep(0.03)
        slicer.mrmlScene.RemoveNode(run)
