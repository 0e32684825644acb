"""All that the module does, for the panel, the Python console and headless scripts."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from CTCRadiomicsLib.Display import ON_PET, TUMOUR, loadFiltered
from CTCRadiomicsLib.Patient import (
    Analysis,
    Examination,
    Patient,
    VolumeNode,
    clinicalColumns,
    inWords,
    readModel,
    storeAnalysis,
)
from LungStrataLib.BrainsFit import middleOf, registerRigidly
from LungStrataLib.Contours import Contour, loadContour
from LungStrataLib.Errors import Cancelled, LungStrataError
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Geometry import ijkToWorld
from LungStrataLib.Nodes import attach, attached, removeNode
from LungStrataLib.Scans import loadScan
from LungStrataLib.Segments import newSegmentation
from LungStrataLib.Study import StudyResult
from LungStrataLib.Tables import readRows, writeRows
from LungStrataLib.Volumes import writeVolume
from LungStrataLib.Worker import Worker, columnOptions, options

_CARRIED = "LungStrata.CarriedVoxels"
_COLOURS = {TUMOUR: (0.2, 1.0, 0.4), ON_PET: (0.3, 0.8, 1.0)}


class FitResult(StudyResult):
    COMMAND = "ctc fit"
    TABLES: ClassVar = {
        "comparison": "Models compared",
        "selected_features": "Features in the model",
        "stability": "Selection stability",
        "missing": "Missing from blocks",
        "excluded": "Excluded patients",
    }

    def summary(self) -> str:
        metrics = self.metrics
        p = "No permutation test." if metrics["p_value"] is None else f"Permutation p = {metrics['p_value']:.2g}."
        return " ".join([super().summary(), f"Blocks: {', '.join(metrics['blocks'])}.", p, *metrics["cautions"]])


class CTCRadiomicsLogic(ScriptedLoadableModuleLogic):
    """Each method runs the engine in a child process and returns when it is done. Faults raise ``LungStrataError``.

    Volumes and contours are taken as they are shown, under their linear parent transforms.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.worker = Worker()

    def loadScan(self, path: str | Path, name: str) -> VolumeNode:
        """Load an image file or a DICOM folder. PET from DICOM becomes SUV, which Slicer's own loader does not do."""
        return loadScan(self.worker, path, slicer.mrmlScene.GenerateUniqueName(name), "scan")

    def loadContours(self, path: str | Path, ct: VolumeNode) -> slicer.vtkMRMLSegmentationNode:
        """Load an RTSTRUCT, a DICOM SEG or any other mask onto a CT's voxels. Segments that miss it are left out."""
        with scratchFolder() as folder:
            return self._place(ct, Path(path).absolute(), folder, TUMOUR)

    def newContour(self, ct: VolumeNode) -> Contour:
        """An empty segment on a CT, to draw in."""
        node = self._segmentation(ct, TUMOUR)
        return Contour(node, node.GetSegmentation().AddEmptySegment("", "Tumour", _COLOURS[TUMOUR]))

    def carry(self, examination: Examination, later: VolumeNode, method: str = "builtin") -> Contour:
        """The tumour's contour on a later CT, by rigid registration: ``"builtin"`` or ``"brainsfit"``.

        It keeps its form. Correct it where the tumour has changed.
        """
        if method not in ("builtin", "brainsfit"):
            raise LungStrataError(f'There is no registration method {method!r}; give "builtin" or "brainsfit".')
        with self.worker.job(), scratchFolder() as folder:
            mask = self._carried(examination, later, method, folder)
            node = self._place(later, mask, folder, TUMOUR, examination.tumour.name)
        node.SetAttribute(_CARRIED, str(Contour.of(node).crop()[0].sum()))
        return Contour.of(node)

    def analyse(self, patient: Patient, model: str | Path | None = None) -> Analysis:
        """Features, their changes and SUVmax; and with the result folder of ``fit``, its prediction."""
        model = Path(model).absolute() if model else None
        inputs = patient.inputs(model)
        with self.worker.job(), scratchFolder() as folder:
            row: dict[str, object] = {"id": "this patient"}
            for time, each in patient.examinations():
                row[f"ct_{time}"] = writeVolume(each.ct, folder / f"ct_{time}.nrrd")
                row[f"mask_{time}"] = each.tumour.write(folder / f"tumour_{time}.nrrd")
                if each.pet:
                    row[f"pet_{time}"] = writeVolume(each.pet, folder / f"pet_{time}.nrrd")
                    if onPet := self._alignToPet(each, patient.petAlignment, folder / time):
                        row[f"pet_mask_{time}"] = onPet
            if patient.post:  # a carried contour that has been corrected since counts as drawn
                tumour = patient.post.tumour
                row["carried_post"] = tumour.node.GetAttribute(_CARRIED) == str(tumour.crop()[0].sum())
            blocks, table = folder / "built", writeRows(folder / "patient.csv", [row])
            self.worker.run(
                "Extracting features", "ctc", "blocks", table, "-o", blocks, "--no-report", *options(model=model)
            )
            verdict = self._predict(patient, model, blocks, folder / "predicted") if model else ""
            predicted = folder / "predicted" if (folder / "predicted/predictions.csv").is_file() else None
            return storeAnalysis(patient.pre.ct, blocks, predicted, verdict, inputs)

    def filteredImage(
        self, examination: Examination, kind: str, feature: str, model: str | Path | None = None
    ) -> VolumeNode:
        """The image behind a feature of the ``"ct"`` or the ``"pet"``, as the model would filter it."""
        scan = examination.pet if kind == "pet" else examination.ct
        if scan is None:
            raise LungStrataError("That examination has no PET.")
        moved = attached(scan, ON_PET) if kind == "pet" else None
        blocks = readModel(model)["blocks"] if model else {}
        record = next((block["extraction"] for name, block in blocks.items() if name.startswith(f"{kind}_")), None)
        with scratchFolder() as folder:
            (folder / "params.json").write_text(json.dumps(record))
            settings = options(params=folder / "params.json") if record else options(preset=f"ctc-{kind}", axes="LPS")
            mask = (Contour.of(moved) if moved else examination.tumour).write(folder / "tumour.nrrd")
            files = [
                writeVolume(scan, folder / "scan.nrrd"),
                "-o",
                folder / "out",
                *options(mask=mask, feature=feature),
            ]
            self.worker.run("Filtering", "filter", *files, *settings)
            return loadFiltered(folder / "out/filtered.nrrd", scan, feature.partition("_")[0])

    def buildBlocks(
        self,
        cohort: str | Path,
        out: str | Path,
        *,
        segment: str | None = None,
        carry: bool = False,
        columns: Mapping[str, str] | None = None,
        jobs: int | None = None,
    ) -> dict[str, Path]:
        """As ``lungstrata ctc blocks``. Returns each block's table."""
        arguments = options(segment=segment, jobs=jobs) + columnOptions(columns) + ["--carry"] * carry
        self.worker.run("Starting", "ctc", "blocks", Path(cohort).absolute(), "-o", Path(out).absolute(), *arguments)
        return {file.stem: file for file in sorted(Path(out).absolute().glob("blocks/*.csv"))}

    def fit(
        self,
        cohort: str | Path,
        out: str | Path,
        outcome: str,
        *,
        blocks: Mapping[str, str | Path] | None = None,
        segment: str | None = None,
        carry: bool = False,
        exclude: Sequence[str] = (),
        threshold: float | None = None,
        permutations: int | None = None,
        repeats: int | None = None,
        columns: Mapping[str, str] | None = None,
        jobs: int | None = None,
        seed: int | None = None,
    ) -> FitResult:
        """As ``lungstrata ctc fit``. The cohort names the scans, or with ready ``blocks`` only the outcome."""
        tables = [f"{name}={Path(table).absolute()}" for name, table in (blocks or {}).items()]
        source = options(outcomes=Path(cohort).absolute(), block=tables) if tables else [str(Path(cohort).absolute())]
        arguments = options(
            outcome=outcome, segment=segment, exclude=exclude, threshold=threshold, jobs=jobs, seed=seed
        )
        arguments += options(permutations=permutations, repeats=repeats) + columnOptions(columns) + ["--carry"] * carry
        self.worker.run("Starting", "ctc", "fit", *source, "-o", Path(out).absolute(), *arguments)
        return FitResult(out)

    def makeDemo(self, out: str | Path, cases: int = 30) -> Path:
        """Write a synthetic cohort into a folder, and return the path of its table."""
        return self.worker.makeDemo("ctc", out, cases)

    def _segmentation(self, volume: VolumeNode, role: str) -> slicer.vtkMRMLSegmentationNode:
        node = newSegmentation(volume, role)
        node.GetDisplayNode().SetVisibility2DFill(False)
        return node

    def _place(
        self, volume: VolumeNode, mask: Path, folder: Path, role: str, name: str | None = None
    ) -> slicer.vtkMRMLSegmentationNode:
        """A mask file's segments on a volume's voxels, as the engine would take them."""
        grid = writeVolume(volume, folder / "grid.nrrd")
        self.worker.run("Placing contours", "masks", grid, "-o", folder / "placed", *options(mask=mask))
        rows = readRows(folder / "placed/segments.csv")
        if not any(row["file"] for row in rows):
            raise LungStrataError(f"No contour lies on {volume.GetName()}: {rows[0]['note']}.")
        node = self._segmentation(volume, role)
        for row in (row for row in rows if row["file"]):
            loadContour(node, volume, folder / "placed" / row["file"], name or row["segment"], _COLOURS[role])
        return node

    def _carried(self, examination: Examination, target: VolumeNode, method: str, folder: Path) -> Path:
        """A file with the tumour's contour at its place on the target."""
        ct, tumour = examination.ct, examination.tumour
        if method != "brainsfit":
            files = [writeVolume(ct, folder / "ct.nrrd"), *options(mask=tumour.write(folder / "tumour.nrrd"))]
            files += [*options(to=writeVolume(target, folder / "target.nrrd")), "-o", folder / "carried"]
            self.worker.run("Registering", "ctc", "carry", *files, *["--uptake"] * (method == "uptake"))
            return folder / "carried/mask.nrrd"
        arrays = [slicer.util.arrayFromVolume(volume).clip(-1024) for volume in (ct, target)]
        # A PET shares its CT's coordinates. Of a later CT, all that is known is that it shows much the same.
        starts = [
            middleOf(np.broadcast_to(True, array.shape), ijkToWorld(v))
            for array, v in zip(arrays, (ct, target), strict=True)
        ]
        starts = starts[:1] * 2 if target is examination.pet else starts
        fixed, moving = zip(arrays, (ijkToWorld(ct), ijkToWorld(target)), starts, strict=True)
        return tumour.write(folder / "moved.nrrd", np.linalg.inv(registerRigidly(fixed, moving, self.worker)))

    def _alignToPet(self, examination: Examination, method: str, folder: Path) -> Path | None:
        """The contour's file if it is moved for the PET, where it is then shown too."""
        if method not in ("position", "uptake", "brainsfit"):
            raise LungStrataError(f'There is no PET alignment {method!r}; give "position", "uptake" or "brainsfit".')
        if earlier := attached(examination.pet, ON_PET):
            removeNode(earlier)
        if method == "position":
            return None
        folder.mkdir()
        mask = self._carried(examination, examination.pet, method, folder)
        attach(examination.pet, ON_PET, self._place(examination.pet, mask, folder, ON_PET, examination.tumour.name))
        return mask

    def _predict(self, patient: Patient, model: Path, built: Path, out: Path) -> str:
        """The prediction in words. A patient who lacks what the model needs still gets the features."""
        content, tables = readModel(model), {file.stem: file for file in (built / "blocks").iterdir()}
        if foreign := [
            name for name, block in content["blocks"].items() if not block["extraction"] and name != "clinical"
        ]:
            return f"No prediction: the model's block {foreign[0]} came from another tool."
        clinical = {name: patient.clinical.get(name) for name in clinicalColumns(content)}
        if unanswered := [name for name, value in clinical.items() if value in (None, "")]:
            return f"No prediction: the model needs {', '.join(unanswered)}."
        tables["clinical"] = writeRows(built / "clinical.csv", [{"id": "this patient", **clinical}])
        if absent := [name for name in content["blocks"] if name not in tables]:
            return f"No prediction: the model needs the block {absent[0]}."
        try:
            blocks = options(block=[f"{name}={tables[name]}" for name in content["blocks"]])
            self.worker.run("Predicting", "ctc", "predict", model, "-o", out, *blocks)
        except Cancelled:
            raise
        except LungStrataError as error:
            return f"No prediction: {str(error).replace(str(tables['clinical']), 'the clinical values')}."
        return inWords(readRows(out / "predictions.csv")[0], content)
