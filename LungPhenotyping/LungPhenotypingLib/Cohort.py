"""A cohort on its way to the engine, and its results on their way into the scene."""

import csv
import hashlib
import json
from pathlib import Path
from typing import TypeAlias

import slicer

from LungPhenotypingLib.Masks import writeMasks
from LungStrataLib import Plots
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import stagingFolder
from LungStrataLib.Nodes import addNode, attached, removeNodes
from LungStrataLib.Plots import addChart, addSeries
from LungStrataLib.Tables import Rows, fillTable, readRows
from LungStrataLib.Volumes import loadCt, writeVolume
from LungStrataLib.Worker import Worker

Cohort: TypeAlias = str | Path | list[slicer.vtkMRMLScalarVolumeNode]
"""A table, a folder of scans, or volume nodes, whose names become the ids."""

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


def cohortPath(cohort: Cohort, folder: Path, worker: Worker) -> Path:
    """The path to give the engine. Volumes are written into ``folder``, with their segmentations if they have any."""
    if isinstance(cohort, (str, Path)):
        return Path(cohort).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with worker.job(), (folder / "cohort.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, ["id", "ct", "lungs", "body"])
        table.writeheader()
        for number, volume in enumerate(cohort):
            worker.onProgress("Writing volumes", number, len(cohort))
            worker.wait()
            files = _writeCase(volume, folder)
            table.writerow({"id": volume.GetName(), **files})
    return folder / "cohort.csv"


def _writeCase(volume: slicer.vtkMRMLScalarVolumeNode, folder: Path) -> dict[str, Path]:
    """Each file is named by its content, so that a path in an earlier run's results never leads to another scan."""
    with stagingFolder(folder) as work:
        files = {"ct": writeVolume(volume, work / "ct.nrrd"), **writeMasks(volume, attached(volume, "masks"), work)}
        return {role: file.replace(folder / f"{digest(file)}.nrrd") for role, file in files.items()}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def removeUnlisted(table: Path) -> None:
    """Remove the images beside a table from ``cohortPath`` that it no longer names."""
    listed = table.read_text("utf-8")
    for file in table.parent.glob("*.nrrd"):
        if file.name not in listed:
            file.unlink()


def resultNodes() -> dict[str, slicer.vtkMRMLNode]:
    """The charts, tables and mean volumes of the cohort results in the scene, by name."""
    return Plots.resultNodes(_RESULT)


class CohortResult:
    """A finished study's folder.

    Attributes:
        folder: The folder, which also serves as the model.
        report: Its ``report.html``.
        phenotypes: Each kept case's phenotype, by id.
        excluded: Each excluded case's reason, by id.
        cases: For each case that could be segmented, by id, its row of ``cases.csv``.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.report = self.folder / "report.html"
        run = self.folder / "run.json"
        if not run.is_file() or json.loads(run.read_bytes()).get("command") != "habitus fit":
            raise LungStrataError(f"{folder} holds no finished cohort study.")
        self.phenotypes = {row["id"]: int(row["phenotype"]) for row in self._rows("phenotypes")}
        self.excluded = {row["id"]: row["reason"] for row in self._rows("excluded")}
        self.cases = {row["id"]: row for row in self._rows("cases")}

    def _rows(self, name: str) -> Rows:
        path = self.folder / f"{name}.csv"
        return readRows(path) if path.is_file() else []

    def load(self) -> dict[str, slicer.vtkMRMLNode]:
        """Put the results in the scene in place of any earlier ones, and return ``resultNodes()``."""
        removeNodes(_RESULT)
        self._addCharts()
        for name, title in _TABLES.items():
            if rows := self._rows(name):
                fillTable(addNode("vtkMRMLTableNode", title, _RESULT), rows)
        for number in sorted(set(self.phenotypes.values())):
            loadCt(self.folder / "model" / f"phenotype_{number}_mean.nii.gz", f"Phenotype {number} mean", _RESULT)
        return resultNodes()

    def _addCharts(self) -> None:
        points, curves = self._rows("embedding"), self._rows("kaplan_meier")
        embedding = addChart("Embedding", "UMAP 1", "UMAP 2", _RESULT)
        elbow = addChart("Elbow", "Number of clusters", "Residual dissimilarity (HU²)", _RESULT)
        survival = addChart("Kaplan-Meier", "Time", "Share free of the event", _RESULT) if curves else None

        colours = dict(sorted({(int(row["phenotype"]), row["colour"]) for row in points}))
        residual, columns = self._rows("residual_dissimilarity"), ("clusters", "residual_dissimilarity_hu2")
        addSeries(elbow, "Residual dissimilarity", residual, columns, "#555555", line=True, markers=True)
        addSeries(elbow, "Used", [residual[len(colours) - 1]], columns, "#D55E00", markers=True)
        for number, colour in colours.items():
            name = f"Phenotype {number}"
            own, curve = ([row for row in rows if int(row["phenotype"]) == number] for rows in (points, curves))
            addSeries(embedding, name, own, ("umap_1", "umap_2"), colour, markers=True)
            if curve:
                levels = zip([{"survival": "1"}, *curve], curve, strict=False)
                steps = [
                    {"time": now["time"], "survival": at["survival"]} for last, now in levels for at in (last, now)
                ]
                addSeries(survival, name, steps, ("time", "survival"), colour, line=True)
