"""The part of the module's logic that is about parenchymal patterns and strata."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import slicer

from LungPhenotypingLib.Cohort import Cohort, cohortPath, keptCohort
from LungPhenotypingLib.Examples import examplesOf, writeExamples
from LungPhenotypingLib.Masks import scanArguments
from LungPhenotypingLib.Patterns import Patterns, loadPatterns
from LungPhenotypingLib.Strata import StrataResult
from LungStrataLib.Contours import Contour, segmentNames, writeSegments
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Scans import loadScan
from LungStrataLib.Study import ResultFolder
from LungStrataLib.Worker import Worker, columnOptions, options

VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode
SegmentationNode: TypeAlias = slicer.vtkMRMLSegmentationNode


class PatternsResult(ResultFolder):
    """A classified cohort, whose ``folder`` is what ``stratify`` takes."""

    COMMAND = "parenchyma classify"

    @property
    def cases(self) -> dict[str, dict[str, str]]:
        """The rows of ``cases.csv``, by id."""
        return {row["id"]: row for row in self.rows("cases")}


class ParenchymaLogic:
    """A ``classifier`` is a result folder of ``train``; without one, the built-in exemplars are used."""

    worker: Worker

    def classify(
        self,
        volume: VolumeNode,
        classifier: str | Path | None = None,
        segmentation: SegmentationNode | None = None,
        lobes: SegmentationNode | None = None,
    ) -> Patterns:
        """The seven patterns as segments, with their regional table and glyph. Each segment of ``lobes`` gets a row."""
        with scratchFolder() as folder:
            arguments = [*scanArguments(volume, segmentation, folder, ("lungs",)), *_classifier(classifier)]
            if lobes:
                contours = [Contour(lobes, key) for key in segmentNames(lobes)]
                arguments += options(lobes=writeSegments(contours, volume, folder / "lobes.nrrd"))
            self.worker.run("Classifying patterns", "parenchyma", "classify", *arguments, "--no-report")
            return loadPatterns(volume, folder / "out", "ct")

    def patterns(self, volume: VolumeNode) -> Patterns | None:
        """What ``classify`` last gave, unless the volume has been segmented or measured since."""
        return Patterns.of(volume)

    def assignStratum(self, volume: VolumeNode, model: str | Path, earlier: VolumeNode | None = None) -> Patterns:
        """Fill in the ``stratum`` of a classified volume, and its ``changes`` since an ``earlier`` classified one."""
        model = Path(model).absolute()
        with scratchFolder() as folder:
            arguments = [model, Patterns(volume).write(folder / "scan"), "-o", folder / "out", "--no-report"]
            arguments += options(earlier=earlier and Patterns(earlier).write(folder / "earlier"))
            self.worker.run("Comparing with the strata", "parenchyma", "assign", *arguments)
            Patterns(volume).loadStratum(folder / "out", model, earlier)
        return Patterns(volume)

    def examples(self, volume: VolumeNode) -> SegmentationNode:
        """The segmentation in which to paint this volume's examples for ``train``: a segment a pattern."""
        return examplesOf(volume)

    def train(self, painted: Cohort, out: str | Path, *, seed: int | None = None) -> dict[str, Any]:
        """Make a classifier in ``out`` from volumes' ``examples``, or from a table, and return its ``metrics.json``."""
        out = Path(out).absolute()
        with self.worker.job(), scratchFolder() as folder:
            table = cohortPath(painted, folder, self.worker, writeExamples)
            self.worker.run("Starting", "parenchyma", "train", table, "-o", out, *options(seed=seed))
        return json.loads((out / "metrics.json").read_bytes())

    def classifyCohort(
        self,
        cohort: Cohort,
        out: str | Path,
        *,
        classifier: str | Path | None = None,
        columns: Mapping[str, str] | None = None,
        jobs: int | None = None,
    ) -> PatternsResult:
        out = Path(out).absolute()
        arguments = [*_classifier(classifier), *columnOptions(columns), *options(jobs=jobs)]
        with keptCohort(cohort, out, self.worker) as path:
            self.worker.run("Starting", "parenchyma", "classify", path, "-o", out, *arguments)
        return PatternsResult(out)

    def stratify(
        self,
        regions: str | Path,
        out: str | Path,
        *,
        clinical: str | Path | None = None,
        columns: Mapping[str, str] | None = None,
        jobs: int | None = None,
        seed: int | None = None,
    ) -> StrataResult:
        """From the folder of ``classifyCohort``, or another tool's table. ``.load()`` shows the result."""
        out = Path(out).absolute()
        arguments = options(clinical=clinical and Path(clinical).absolute(), jobs=jobs, seed=seed)
        arguments += columnOptions(columns)
        self.worker.run("Starting", "parenchyma", "stratify", Path(regions).absolute(), "-o", out, *arguments)
        for patterns in Patterns.all():
            if patterns.stratum and Path(patterns.stratum["model"]).is_relative_to(out):
                patterns.forgetStratum()  # the strata may have other numbers now
        return StrataResult(out)

    def loadClassified(self, result: PatternsResult, caseId: str) -> Patterns:
        """Load the CT of a classified case, with its patterns."""
        if caseId not in result.cases:
            raise LungStrataError(f"{caseId} has no patterns: {result.excluded.get(caseId, 'it is not in the study')}")
        volume = loadScan(self.worker, result.cases[caseId]["ct"], caseId, "case")
        return loadPatterns(volume, result.folder, caseId)


def _classifier(folder: str | Path | None) -> list[str]:
    return options(classifier=folder and Path(folder).absolute())
