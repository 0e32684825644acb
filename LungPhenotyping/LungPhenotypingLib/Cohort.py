"""A cohort on its way to the engine, and its results on their way into the scene."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import slicer

from LungPhenotypingLib.Masks import writeMasks
from LungStrataLib import Plots
from LungStrataLib.Folders import stagingFolder
from LungStrataLib.Nodes import attached, removeNodes
from LungStrataLib.Plots import addChart, addSeries, addSurvivalChart
from LungStrataLib.Study import ResultFolder
from LungStrataLib.Tables import writeRows
from LungStrataLib.Volumes import loadCt, writeVolume
from LungStrataLib.Worker import Worker

Cohort: TypeAlias = str | Path | list[slicer.vtkMRMLScalarVolumeNode]
"""A table, a folder of scans, or volume nodes, whose names become the ids."""

_Writer: TypeAlias = Callable[[slicer.vtkMRMLScalarVolumeNode, Path], dict[str, Path]]
_RESULT = "cohort result"
_TABLES = {
    "phenotypes": "Phenotypes",
    "characteristics": "Characteristics",
    "measures": "Measures",
    "hazard_ratios": "Hazard ratios",
    "hazard_ratios_adjusted": "Adjusted hazard ratios",
    "added_value": "Added value",
    "stability": "Stability",
    "confounding": "Confounding",
    "excluded": "Excluded scans",
}


def cohortPath(cohort: Cohort, folder: Path, worker: Worker, more: _Writer = lambda *_: {}) -> Path:
    """The path to give the engine. Volumes are written into ``folder``, with their masks if they have any.

    ``more`` writes further files of a volume into a folder, and returns them by column.
    """
    if isinstance(cohort, (str, Path)):
        return Path(cohort).absolute()
    rows = []
    folder.mkdir(parents=True, exist_ok=True)
    with worker.job():
        for number, volume in enumerate(cohort):
            worker.onProgress("Writing volumes", number, len(cohort))
            worker.wait()
            rows.append({"id": volume.GetName(), **_writeCase(volume, folder, more)})
    patients = [_patient(volume) for volume in cohort]
    for row, patient in zip(rows, patients, strict=True) if len(set(patients)) < len(patients) else ():
        row["patient"] = rows[patients.index(patient)]["id"]
    return writeRows(folder / "cohort.csv", rows or [{"id": "", "ct": ""}])


def _patient(volume: slicer.vtkMRMLScalarVolumeNode) -> int | str:
    """The patient under which a volume stands in the Data module, as one from DICOM does; or else the volume."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = tree.GetItemByDataNode(volume)
    return (item and tree.GetItemAncestorAtLevel(item, "Patient")) or volume.GetID()


@contextmanager
def keptCohort(cohort: Cohort, out: Path, worker: Worker) -> Iterator[Path]:
    """``cohortPath`` for a run whose results lead back to their scans. If it succeeds, unused copies are removed."""
    with worker.job():
        yield (table := cohortPath(cohort, out / ".lungstrata" / "volumes", worker))
    if not isinstance(cohort, (str, Path)):
        listed = table.read_text("utf-8")
        for file in table.parent.glob("*.nrrd"):
            if file.name not in listed:
                file.unlink()


def _writeCase(volume: slicer.vtkMRMLScalarVolumeNode, folder: Path, more: _Writer) -> dict[str, Path]:
    """Each file is named by its content, so that a path in an earlier run's results never leads to another scan."""
    with stagingFolder(folder) as work:
        files = {"ct": writeVolume(volume, work / "ct.nrrd"), **writeMasks(volume, attached(volume, "masks"), work)}
        files |= more(volume, work)
        return {role: file.replace(folder / f"{digest(file)}.nrrd") for role, file in files.items()}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def resultNodes() -> dict[str, slicer.vtkMRMLNode]:
    """The charts, tables and mean volumes of the cohort results in the scene, by name."""
    return Plots.resultNodes(_RESULT)


class CohortResult(ResultFolder):
    """A finished study of body habitus.

    Attributes:
        phenotypes: Each kept case's phenotype, by id.
        cases: For each case that could be segmented, by id, its row of ``cases.csv``.
    """

    COMMAND = "habitus fit"

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.phenotypes = {row["id"]: int(row["phenotype"]) for row in self.rows("phenotypes")}
        self.cases = {row["id"]: row for row in self.rows("cases")}

    def load(self) -> dict[str, slicer.vtkMRMLNode]:
        """Put the results in the scene in place of any earlier ones, and return ``resultNodes()``."""
        removeNodes(_RESULT)
        self._addCharts()
        self.addTables(_TABLES, _RESULT)
        for number in sorted(set(self.phenotypes.values())):
            loadCt(self.folder / "model" / f"phenotype_{number}_mean.nii.gz", f"Phenotype {number} mean", _RESULT)
        return resultNodes()

    def _addCharts(self) -> None:
        points = self.rows("embedding")
        embedding = addChart("Embedding", "UMAP 1", "UMAP 2", _RESULT)
        elbow = addChart("Elbow", "Number of clusters", "Residual dissimilarity (HU²)", _RESULT)

        colours = dict(sorted({(int(row["phenotype"]), row["colour"]) for row in points}))
        residual, columns = self.rows("residual_dissimilarity"), ("clusters", "residual_dissimilarity_hu2")
        addSeries(elbow, "Residual dissimilarity", residual, columns, "#555555", line=True, markers=True)
        addSeries(elbow, "Used", [residual[len(colours) - 1]], columns, "#D55E00", markers=True)
        for number, colour in colours.items():
            own = [row for row in points if int(row["phenotype"]) == number]
            addSeries(embedding, f"Phenotype {number}", own, ("umap_1", "umap_2"), colour, markers=True)
        addSurvivalChart("Kaplan-Meier", self.rows("kaplan_meier"), "phenotype", _RESULT, list(colours.values()))
