"""A study's case in the scene: where it came from, and the way back for its corrected masks."""

from pathlib import Path
from typing import TypeAlias

import slicer

from LungPhenotypingLib.Cohort import CohortResult, digest
from LungPhenotypingLib.Masks import loadMasks, saveMasks
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Nodes import attached, resultNode

VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode


def loadCaseMasks(volume: VolumeNode, result: CohortResult, caseId: str) -> slicer.vtkMRMLSegmentationNode:
    """Give a case's volume its masks, as last corrected, and a record of its origin."""
    record = resultNode(volume, "case", "vtkMRMLScriptedModuleNode")
    record.SetParameter("study", str(result.folder))
    record.SetParameter("id", caseId)
    record.SetParameter("state", _state(result, caseId))
    return loadMasks(_currentMasks(result, caseId), volume)


def loadedCase(result: CohortResult, caseId: str) -> VolumeNode | None:
    """The volume that ``loadCase`` made for this case, if it still has masks and the study has no newer ones."""
    for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
        record = attached(volume, "case") if caseOf(volume, result.folder) == caseId else None
        if record and caseId in result.cases and record.GetParameter("state") == _state(result, caseId):
            return volume
    return None


def caseOf(volume: VolumeNode | None, study: str | Path) -> str | None:
    """The id under which a volume with masks was loaded from this study's folder, if it was."""
    record = attached(volume, "case")
    fits = record and attached(volume, "masks") and record.GetParameter("study") == str(study)
    return record.GetParameter("id") if record and fits else None


def saveCaseMasks(volume: VolumeNode) -> None:
    record = attached(volume, "case")
    if not (record and attached(volume, "masks")):
        raise LungStrataError("Only a case that was loaded from a study, with its masks, can be saved to it.")
    result, caseId = CohortResult(record.GetParameter("study")), record.GetParameter("id")
    case = result.cases.get(caseId)
    if not case or not record.GetParameter("state").startswith(case["correction_folder"]):
        raise LungStrataError(f"The study no longer has this CT as {caseId}; load the case again.")
    saveMasks(volume, result.folder / case["folder"], result.folder / case["correction_folder"])
    record.SetParameter("state", _state(result, caseId))


def _currentMasks(result: CohortResult, caseId: str) -> Path:
    corrected = result.folder / result.cases[caseId]["correction_folder"]
    return corrected if corrected.is_dir() else result.folder / result.cases[caseId]["folder"]


def _state(result: CohortResult, caseId: str) -> str:
    """Changes with the case's CT, which the correction folder is named after, and with its masks."""
    masks = (digest(file) for file in sorted(_currentMasks(result, caseId).glob("*.nii.gz")))
    return " ".join([result.cases[caseId]["correction_folder"], *masks])
