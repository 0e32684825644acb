"""Rigid registration by Slicer's General Registration (BRAINSFit)."""

import time

import numpy as np
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Geometry import boxOf, toWorld
from LungStrataLib.Nodes import temporaryNode
from LungStrataLib.Volumes import fillVolume
from LungStrataLib.Worker import Worker

Placed = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Voxels, their IJK-to-RAS matrix, and a RAS point that roughly matches the other image's."""


def registerRigidly(fixed: Placed, moving: Placed, worker: Worker) -> np.ndarray:
    """The matrix that takes ``moving`` to ``fixed``.

    BRAINSFit gets copies of both with their points on the origin. It then starts from there and turns about them,
    however far apart the scanners' origins lie.
    """
    if not hasattr(slicer.modules, "brainsfit"):
        raise LungStrataError("General Registration (BRAINS) is not loaded in this Slicer; use the built-in method.")
    centreFixed, centreMoving = np.eye(4), np.eye(4)
    centreFixed[:3, 3], centreMoving[:3, 3] = -fixed[2], -moving[2]
    with (
        temporaryNode("vtkMRMLScalarVolumeNode") as fixedNode,
        temporaryNode("vtkMRMLScalarVolumeNode") as movingNode,
        temporaryNode("vtkMRMLLinearTransformNode") as result,
    ):
        fillVolume(fixedNode, fixed[0], centreFixed @ fixed[1])
        fillVolume(movingNode, moving[0], centreMoving @ moving[1])
        parameters = {
            "fixedVolume": fixedNode,
            "movingVolume": movingNode,
            "linearTransform": result,
            "useRigid": True,
            "initializeTransformMode": "Off",
            "samplingPercentage": float(np.clip(20_000 / fixed[0].size, 0.02, 1)),
        }
        _run(parameters, worker)
        return np.linalg.inv(centreFixed) @ toWorld(result) @ centreMoving


def middleOf(mask: np.ndarray, ijkToRas: np.ndarray) -> np.ndarray:
    """The RAS middle of a mask's box."""
    middle = [(along.start + along.stop - 1) / 2 for along in boxOf(mask)[::-1]]
    return (ijkToRas @ [*middle, 1])[:3]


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
