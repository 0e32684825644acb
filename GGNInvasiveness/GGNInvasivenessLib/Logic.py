"""All that the module does, for the panel, the Python console and headless scripts."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from GGNInvasivenessLib.Display import OUTLINE, showMeasured, showScores
from GGNInvasivenessLib.Nodules import NODULES, Nodule, Record, nodulesOf
from lungstrata.errors import InputError
from lungstrata.ggn.model import PUBLISHED, Model
from lungstrata.ggn.signs import read_sign
from lungstrata.ggn.summary import sign_names
from LungStrataLib.Contours import Contour, loadContour, segmentNames
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Nodes import attach, attached
from LungStrataLib.Segments import newSegmentation
from LungStrataLib.Study import StudyResult
from LungStrataLib.Tables import readRows, writeRows
from LungStrataLib.Volumes import writeVolume
from LungStrataLib.Worker import Worker, columnOptions, options

VolumeNode: TypeAlias = slicer.vtkMRMLScalarVolumeNode

_MODEL = "LungStrata.Model"


class FitResult(StudyResult):
    COMMAND = "ggn fit"
    TABLES: ClassVar = {
        "auc": "AUCs",
        "coefficients": "Coefficients",
        "selection": "Selected features",
        "characteristics": "Cohort table",
        "excluded": "Excluded nodules",
    }


class GGNInvasivenessLogic(ScriptedLoadableModuleLogic):
    """Measuring runs the engine in a child process; answering a sign does not. Faults raise ``LungStrataError``.

    A nodule is named by its name or its ID. The nodules, their answers and the model are saved with the scene.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.worker = Worker()

    def addNodule(self, volume: VolumeNode, pointRas: Sequence[float]) -> Nodule:
        """Segment the nodule at a point, as it is shown in RAS, and measure and score it."""
        if len(pointRas) != 3:
            raise LungStrataError(f"The point is {pointRas}; give its three RAS coordinates.")
        for key, name in segmentNames(attached(volume, NODULES)).items():
            if Contour(attached(volume, NODULES), key).contains(pointRas):
                raise LungStrataError(f"That point is in {name} already; refine that nodule, or remove it first.")
        return self._add(volume, lambda folder: dict(zip("xyz", map(float, pointRas), strict=True)), None)

    def addSegment(
        self, volume: VolumeNode, segmentation: slicer.vtkMRMLSegmentationNode, segment: str | None = None
    ) -> Nodule:
        """Likewise for a copy of a segment that was drawn elsewhere."""
        contour = Contour.of(segmentation, segment)
        return self._add(volume, lambda folder: {"mask": contour.write(folder / "new.nrrd")}, contour.name)

    def segmentation(self, volume: VolumeNode) -> slicer.vtkMRMLSegmentationNode:
        """Has a segment for each nodule of the volume. Edit it as you like, and then ``update``."""
        if attached(volume, NODULES) is None:
            node = newSegmentation(volume, NODULES)
            node.GetDisplayNode().SetVisibility2DFill(False)
            attach(volume, NODULES, node)
        return attached(volume, NODULES)

    def update(self, volume: VolumeNode) -> list[Nodule]:
        """Measure all the volume's nodules again, as their segments are now."""
        with scratchFolder() as folder:
            self._store(Record(volume), folder, *self._run(Record(volume), folder, None, "--no-report"))
        return self.show(volume)

    def nodules(self, volume: VolumeNode | None) -> list[Nodule]:
        return nodulesOf(Record(volume), self.model, self._saved().get("params", ""))

    def show(self, volume: VolumeNode | None) -> list[Nodule]:
        """Bring the volume's labels and table in line with its nodules, which are returned."""
        record, nodules = Record(volume), self.nodules(volume)
        if record.segmentation:
            showScores(record, nodules)
        return nodules

    def setSigns(self, volume: VolumeNode, nodule: str, **signs: object) -> Nodule:
        """Answer signs, as in ``margin="spiculated", pleural_indentation=False``. ``None`` takes an answer back."""
        record, key, known = Record(volume), self._key(volume, nodule), sign_names(self.model)
        for name, value in signs.items():
            if name not in known:
                raise LungStrataError(f"There is no sign {name!r}; choose from: {', '.join(known)}.")
            with _ourErrors():
                record.entries[key]["signs"][name] = read_sign(name, value)
        record.save()
        return next(each for each in self.show(volume) if each.id == key)

    def setEarlier(
        self, volume: VolumeNode, earlier: VolumeNode | None, dates: Sequence[str], same: Mapping[str, str | None]
    ) -> None:
        """Name an earlier scan, its date and this one's, and each nodule's earlier self. Then ``update`` for growth."""
        if len(dates) != 2:
            raise LungStrataError("Give two dates: the earlier scan's and this one's.")
        self.segmentation(volume)
        record = Record(volume)
        record.setEarlierVolume(earlier)
        record.dates = [str(date).strip() for date in dates]
        for nodule, before in same.items():
            record.entries[self._key(volume, nodule)]["earlier"] = before and self._key(earlier, before)
        record.save()
        self.show(volume)

    def removeNodule(self, volume: VolumeNode, nodule: str) -> None:
        self.segmentation(volume).RemoveSegment(self._key(volume, nodule))
        Record(volume).save()
        self.show(volume)

    def writeSheets(self, volume: VolumeNode, path: str | Path) -> Path:
        """Write a PDF with a printable page for each nodule, as it is now."""
        with scratchFolder() as folder:
            self._store(Record(volume), folder, *self._run(Record(volume), folder, None, "--no-report", "--sheets"))
            self.show(volume)
            return Path(shutil.copyfile(folder / "out/sheets.pdf", path))

    @property
    def model(self) -> Model:
        saved = self._saved()
        with _ourErrors():
            return Model.from_json(saved["model"]) if saved else Model.read(PUBLISHED)

    def setModel(self, model: str | Path | None, params: str | Path = "") -> None:
        """Use the result of ``fit`` or ``scale``, or with ``None`` the published coefficients, for every scan.

        ``params`` is a preset's name or a parameter file, for a model that does not know its features' settings.
        """
        with _ourErrors():
            read = Model.read(model or PUBLISHED)
        saved = {"model": read.to_json(), "params": "" if read.extraction else str(params)}
        self.getParameterNode().SetParameter(_MODEL, json.dumps(saved))
        for volume in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            self.show(volume)

    def fit(
        self,
        table: str | Path,
        out: str | Path,
        outcome: str,
        *,
        positive: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        jobs: int | None = None,
        seed: int | None = None,
    ) -> FitResult:
        """As ``lungstrata ggn fit``, on a table of features or of scans and masks. ``.load()`` shows the result."""
        arguments = options(outcome=outcome, positive=positive, jobs=jobs, seed=seed) + columnOptions(columns)
        self.worker.run("Starting", "ggn", "fit", Path(table).absolute(), "-o", Path(out).absolute(), *arguments)
        return FitResult(out)

    def scale(
        self, table: str | Path, out: str | Path, *, columns: Mapping[str, str] | None = None, jobs: int | None = None
    ) -> Path:
        """As ``lungstrata ggn scale``: the published model with a cohort's means and SDs, for ``setModel``."""
        arguments = options(jobs=jobs) + columnOptions(columns)
        self.worker.run("Starting", "ggn", "scale", Path(table).absolute(), "-o", Path(out).absolute(), *arguments)
        return Path(out).absolute()

    def makeDemo(self, out: str | Path, cases: int = 60) -> Path:
        """Write a synthetic cohort into a folder, and return the path of its table."""
        return self.worker.makeDemo("ggn", out, cases)

    def _saved(self) -> dict[str, Any]:
        return json.loads(self.getParameterNode().GetParameter(_MODEL) or "{}")

    def _key(self, volume: VolumeNode, nodule: str) -> str:
        if attached(volume, NODULES) is None:
            raise LungStrataError(f"There is no nodule {nodule!r} in that scan; add it first.")
        return Contour.of(attached(volume, NODULES), nodule).id

    def _add(self, volume: VolumeNode, columns: Callable[[Path], dict], name: str | None) -> Nodule:
        taken = set(segmentNames(attached(volume, NODULES)).values())
        name = next(
            free for free in (name, *(f"Nodule {n + 1}" for n in range(len(taken) + 1))) if free and free not in taken
        )
        with scratchFolder() as folder:
            keys, found = self._run(Record(volume), folder, {"id": name, **columns(folder)}, "--no-report")
            if name not in found:
                reasons = {row["id"]: row["reason"] for row in readRows(folder / "out/excluded.csv")}
                raise LungStrataError(reasons[name])
            added = loadContour(self.segmentation(volume), volume, folder / "out" / found[name]["parts"], name, OUTLINE)
            self._store(Record(volume), folder, keys | {name: (added.id, Record(volume).inputs(added.id))}, found)
        return next(each for each in self.show(volume) if each.id == added.id)

    def _run(
        self, record: Record, folder: Path, new: Mapping[str, Any] | None, *flags: str
    ) -> tuple[dict[str, tuple], dict[str, Any]]:
        """Score the scan's nodules together, as the advice asks.

        Returns, by name, each one's segment ID and its inputs as they were sent; and ``nodules.json``.
        """
        drawn = {key: inputs for key in record.entries if (inputs := record.inputs(key))["mask"]}
        if not (drawn or new):
            raise LungStrataError("The scan has no nodule yet; click one.")
        ct, names = writeVolume(record.volume, folder / "ct.nrrd"), segmentNames(record.segmentation)
        if len({name.strip().casefold() for name in names.values()} - {""}) < len(names):
            raise LungStrataError("Two nodules have the same name, or one has none; rename it.")
        rows, keys = [{"ct": ct, **new}] if new else [], {}
        for number, (key, inputs) in enumerate(drawn.items()):
            mask = Contour(record.segmentation, key).write(folder / f"{number}.nrrd")
            rows.append({"id": names[key], "ct": ct, "mask": mask, **record.entries[key]["signs"]})
            keys[names[key].strip()] = key, inputs
            if earlier := record.earlier(key):
                if not (folder / "earlier.nrrd").exists():
                    writeVolume(record.earlierVolume, folder / "earlier.nrrd")
                rows[-1] |= {
                    "earlier_mask": earlier.write(folder / f"{number}-earlier.nrrd"),
                    "earlier_ct": "earlier.nrrd",
                }
                rows[-1] |= dict(zip(("earlier_date", "date"), record.dates, strict=True))
        (folder / "model.json").write_text(json.dumps(self.model.to_json()))
        params = self._saved().get("params", "")
        arguments = options(model=folder / "model.json", **{"params" if Path(params).suffix else "preset": params})
        table = writeRows(folder / "nodules.csv", rows)
        self.worker.run(
            "Measuring (slower the first time)", "ggn", "score", table, "-o", folder / "out", *arguments, *flags
        )
        return keys, json.loads((folder / "out/nodules.json").read_bytes())

    def _store(self, record: Record, folder: Path, keys: Mapping[str, tuple], found: Mapping[str, Any]) -> None:
        failures = {row["id"]: row["reason"] for row in readRows(folder / "out/excluded.csv")}
        tables = {row.pop("id"): row for row in readRows(folder / "out/features.csv")}
        kept = {name: sent for name, sent in keys.items() if sent[0] in record.entries}  # one may be deleted meanwhile
        for name, (key, inputs) in kept.items():
            measured = {"inputs": inputs, "params": self._saved().get("params", ""), "among": len(keys)}
            if name in found:
                measured |= {
                    "measures": found[name]["measures"],
                    "extraction": json.loads(tables[name].pop("extraction")),
                }
                features = tables[name].keys() - {"patient", *found[name]["measures"], *sign_names(self.model)}
                measured["features"] = {column: float(tables[name][column] or "nan") for column in sorted(features)}
            record.entries[key]["measured"] = measured if name in found else measured | {"failure": failures[name]}
        record.save()
        showMeasured(record, {key: found[name] for name, (key, _) in kept.items() if name in found}, folder / "out")


@contextlib.contextmanager
def _ourErrors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise LungStrataError(str(error)) from None
