"""All that the module does, for the panel, the Python console and headless scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from LungPhenotypingLib.Cases import loadCaseMasks, saveCaseMasks
from LungPhenotypingLib.Cohort import Cohort, CohortResult, cohortPath, keptCohort
from LungPhenotypingLib.Masks import loadMasks, maskArrays, scanArguments
from LungPhenotypingLib.ParenchymaLogic import ParenchymaLogic
from LungPhenotypingLib.Patterns import forgetPatterns
from LungPhenotypingLib.Registration import registerWithBrainsFit
from LungPhenotypingLib.Scan import (
    Assignment,
    forgetAssignment,
    loadAssignment,
    loadMeasures,
    modelFolder,
    scanToReference,
    storeTransform,
)
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Geometry import readTransform, writeTransform
from LungStrataLib.Nodes import attached
from LungStrataLib.Scans import loadScan
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import writeVolume
from LungStrataLib.Worker import Worker, columnOptions, options

VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode
SegmentationNode: TypeAlias = slicer.vtkMRMLSegmentationNode
TransformNode: TypeAlias = slicer.vtkMRMLTransformNode


class LungPhenotypingLogic(ScriptedLoadableModuleLogic, ParenchymaLogic):
    """Each method runs the engine in a child process and returns when it is done. Faults raise ``LungStrataError``.

    A volume is taken as it is shown, under its linear parent transforms. Once it has been segmented, its
    segmentation, with any corrections, is used wherever none is passed.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.worker = Worker()

    def segment(self, volume: VolumeNode) -> SegmentationNode:
        """A new segmentation with "Right lung", "Left lung" and "Body". The volume's measures are filled in too."""
        with scratchFolder() as folder:
            ct = writeVolume(volume, folder / "ct.nrrd")
            self.worker.run("Segmenting (slower the first time)", "lungs", ct, "-o", folder / "out")
            earlier = attached(volume, "masks")
            if earlier:
                earlier.SetDisplayVisibility(False)  # it may hold the user's corrections, so it stays in the scene
            forgetAssignment(volume)
            forgetPatterns(volume)
            loadMeasures(folder / "out", volume)
            return loadMasks(folder / "out", volume)

    def measure(self, volume: VolumeNode, segmentation: SegmentationNode | None = None) -> slicer.vtkMRMLTableNode:
        """A table of the volume's measures: a row each, with the columns ``measure`` and ``value``."""
        with scratchFolder() as folder:
            self.worker.run("Measuring", "lungs", *scanArguments(volume, segmentation, folder))
            forgetAssignment(volume)
            forgetPatterns(volume)
            return loadMeasures(folder / "out", volume)

    def register(
        self,
        volume: VolumeNode,
        model: str | Path,
        method: str = "builtin",
        segmentation: SegmentationNode | None = None,
    ) -> TransformNode:
        """The rigid transform that takes the volume to a model's reference, by ``"builtin"`` or ``"brainsfit"``."""
        if method == "builtin":
            with scratchFolder() as folder:
                scan = scanArguments(volume, segmentation, folder)
                self.worker.run("Registering", "habitus", "assign", modelFolder(model), *scan)
                matrix = readTransform(folder / "out/cases/ct/transform.tfm")
        elif method == "brainsfit":
            folder = modelFolder(model)
            masks = maskArrays(volume, segmentation or attached(volume, "masks") or self.segment(volume))
            matrix = registerWithBrainsFit(volume, masks, folder, self.worker)
        else:
            raise LungStrataError(f'There is no registration method {method!r}; give "builtin" or "brainsfit".')
        return storeTransform(volume, matrix)

    def assign(
        self,
        volume: VolumeNode,
        model: str | Path,
        transform: TransformNode | None = None,
        segmentation: SegmentationNode | None = None,
    ) -> Assignment:
        """The volume's phenotype in a saved model, with overlays. Without a ``transform`` it is registered first."""
        with scratchFolder() as folder:
            arguments = ["habitus", "assign", modelFolder(model), *scanArguments(volume, segmentation, folder)]
            if transform:
                writeTransform(scanToReference(volume, transform), folder / "given.tfm")
                arguments += options(transform=folder / "given.tfm")
            self.worker.run("Comparing with the phenotypes", *arguments, "--differences")
            return loadAssignment(folder / "out", modelFolder(model), volume, transform)

    def distanceMatrix(self, cohort: Cohort, *, reference: str | None = None) -> tuple[list[str], np.ndarray]:
        """The ids of the usable scans, and their distances in HU. Excluded scans are printed with their reasons."""
        with scratchFolder() as folder:
            path, out = cohortPath(cohort, folder / "volumes", self.worker), folder / "out"
            self.worker.run("Starting", "habitus", "distances", path, "-o", out, *options(reference=reference))
            for row in readRows(out / "excluded.csv"):
                print(f"Excluded {row['id']}: {row['reason']}")
            return [row["id"] for row in readRows(out / "measures.csv")], np.load(out / "distances.npy")

    def cluster(self, distances: np.ndarray, clusters: int | None = None) -> np.ndarray:
        """Each row's phenotype, from 1 for the largest. Without ``clusters``, their number is the elbow."""
        with scratchFolder() as folder:
            np.save(folder / "distances.npy", np.asarray(distances, float))
            arguments = [folder / "distances.npy", "-o", folder / "out", *options(clusters=clusters)]
            self.worker.run("Clustering", "habitus", "cluster", *arguments)
            return np.array([int(row["phenotype"]) for row in readRows(folder / "out/phenotypes.csv")])

    def fit(
        self,
        cohort: Cohort,
        out: str | Path,
        *,
        clusters: int | None = None,
        covariates: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        reference: str | None = None,
        spacing: float | None = None,
        jobs: int | None = None,
        seed: int | None = None,
    ) -> CohortResult:
        """Run the whole study into the folder ``out``, as ``lungstrata habitus fit``. ``.load()`` shows the result."""
        out = Path(out).absolute()
        arguments = options(clusters=clusters, covariate=covariates, reference=reference)
        arguments += options(spacing=spacing, jobs=jobs, seed=seed) + columnOptions(columns)
        with keptCohort(cohort, out, self.worker) as path:
            self.worker.run("Starting", "habitus", "fit", path, "-o", out, *arguments)
        for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            forgetAssignment(volume, out / "model")  # the phenotypes may have other numbers now
        return CohortResult(out)

    def loadCase(self, result: CohortResult, caseId: str) -> tuple[VolumeNode, SegmentationNode]:
        """Load a case of a finished study with its masks, as last corrected."""
        if caseId not in result.cases:
            raise LungStrataError(f"{caseId} has no masks: {result.excluded.get(caseId, 'it is not in the study')}")
        volume = loadScan(self.worker, result.cases[caseId]["ct"], caseId, "case")
        return volume, loadCaseMasks(volume, result, caseId)

    def saveCorrection(self, volume: VolumeNode) -> None:
        """Save the masks of a volume from ``loadCase``. The next ``fit`` into that folder redoes only this case."""
        saveCaseMasks(volume)

    def makeDemo(self, out: str | Path, cases: int = 24) -> Path:
        """Write a synthetic cohort into a folder, and return the path of its table."""
        return self.worker.makeDemo("habitus", out, cases)
