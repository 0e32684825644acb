"""Scans as the engine reads them."""

from pathlib import Path

import slicer

from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Volumes import loadCt
from LungStrataLib.Worker import Worker


def loadScan(worker: Worker, path: str | Path, name: str, role: str) -> slicer.vtkMRMLScalarVolumeNode:
    """Load an image file or a DICOM series on the grid that the engine's masks of it have."""
    with scratchFolder() as folder:
        worker.run("Reading the scan", "convert", Path(path).absolute(), "-o", folder)
        return loadCt(folder / "ct.nrrd", name, role)
