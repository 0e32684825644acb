"""One scan's parenchymal patterns as nodes. All that the engine found is kept in the scene."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

import slicer

from lungstrata.parenchyma.patterns import COLOURS, LABELS, PATTERNS
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Nodes import attach, attached, removeNode, resultNode
from LungStrataLib.Segments import addLabels, newSegmentation
from LungStrataLib.Tables import Rows, fillTable, readRows, writeRows
from LungStrataLib.Volumes import readImage

SEGMENTS = {LABELS[name]: tuple(channel / 255 for channel in bytes.fromhex(COLOURS[name][1:])) for name in PATTERNS}
"""Each pattern's segment name and colour, in the order of the label values."""

_RECORD, _EARLIER = "pattern record", "LungStrata.earlier"
_ROLES = ("patterns", "regional patterns", "lobar patterns", "pattern changes", _RECORD)


@dataclass(frozen=True)
class Patterns:
    """What the last classification of a volume found."""

    volume: slicer.vtkMRMLScalarVolumeNode

    @classmethod
    def of(cls, volume: slicer.vtkMRMLScalarVolumeNode | None) -> "Patterns | None":
        return cls(volume) if attached(volume, _RECORD) else None

    @classmethod
    def all(cls) -> "list[Patterns]":
        return list(filter(None, map(cls.of, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))))

    @property
    def earlier(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        """The scan that ``changes`` compares it with."""
        return self._record.GetNodeReference(_EARLIER)

    @property
    def segmentation(self) -> slicer.vtkMRMLSegmentationNode | None:
        return attached(self.volume, "patterns")

    @property
    def regions(self) -> slicer.vtkMRMLTableNode | None:
        """A row a region: its volume in ml, and each pattern in percent of it."""
        return attached(self.volume, "regional patterns")

    @property
    def lobes(self) -> slicer.vtkMRMLTableNode | None:
        return attached(self.volume, "lobar patterns")

    @property
    def changes(self) -> slicer.vtkMRMLTableNode | None:
        return attached(self.volume, "pattern changes")

    @property
    def case(self) -> dict[str, str]:
        """Its row of ``cases.csv``."""
        return self._recalled("case")

    @property
    def percents(self) -> dict[str, float]:
        return {name: float(self.case[f"{name}_percent"]) for name in PATTERNS}

    @property
    def glyph(self) -> bytes:
        """A PNG file's content."""
        return base64.b64decode(self._record.GetParameter("glyph"))

    @property
    def stratum(self) -> dict[str, str]:
        """Its row of ``strata.csv``, with the ``model`` and any ``cautions``; empty until it is assigned."""
        return self._recalled("stratum")

    def write(self, folder: Path) -> Path:
        """Write the tables that ``parenchyma assign`` reads."""
        folder.mkdir()
        for name, rows in (("cases", [self.case | {"cautions": ""}]), ("regions", self._recalled("regions")["rows"])):
            writeRows(folder / f"{name}.csv", [row | {"id": "scan"} for row in rows])
        return folder

    def loadStratum(self, folder: Path, model: Path, earlier: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """From the results of ``parenchyma assign``. ``earlier`` is the scan that it was compared with, if any."""
        self.forgetStratum()
        row = readRows(folder / "strata.csv")[0] | {"model": str(model)}
        row["cautions"] = " ".join(note["caution"] for note in readRows(folder / "cautions.csv"))
        if earlier:
            change = readRows(folder / "changes.csv")[0]
            self._record.SetNodeReferenceID(_EARLIER, earlier.GetID())
            row |= {"earlier": earlier.GetName(), "earlier_stratum": change["earlier_stratum"]}
            rows = [
                {
                    "pattern": LABELS[name],
                    "change, points": f"{float(change[f'{name}_change_points']):z.1f}",
                    "change, ml": f"{float(change[f'{name}_change_ml']):z.0f}",
                }
                for name in PATTERNS
            ]
            fillTable(resultNode(self.volume, "pattern changes", "vtkMRMLTableNode"), rows)
        self._record.SetParameter("stratum", json.dumps(row))

    def forgetStratum(self) -> None:
        self._record.UnsetParameter("stratum")
        self._record.SetNodeReferenceID(_EARLIER, None)
        if self.changes:
            removeNode(self.changes)

    def showIn3D(self) -> None:
        """Make the surfaces. They follow the voxels unsmoothed, since smoothing would melt the small patches."""
        if self.segmentation:
            self.segmentation.GetSegmentation().SetConversionParameter("Smoothing factor", "0.0")
            self.segmentation.CreateClosedSurfaceRepresentation()

    @property
    def _record(self) -> slicer.vtkMRMLScriptedModuleNode:
        if not (record := attached(self.volume, _RECORD)):
            raise LungStrataError(f"Classify the patterns of {self.volume.GetName()} first.")
        return record

    def _recalled(self, name: str) -> dict:
        return json.loads(self._record.GetParameter(name) or "{}")


def loadPatterns(volume: slicer.vtkMRMLScalarVolumeNode, folder: Path, caseId: str) -> Patterns:
    """Give a volume the results of one case of ``parenchyma classify``, in place of any earlier ones."""

    def own(name: str) -> Rows:
        path = folder / f"{name}.csv"
        return [row for row in readRows(path) if row["id"] == caseId] if path.is_file() else []

    (case,), regions = own("cases"), own("regions")
    labels = readImage(folder / case["folder"] / "patterns.nii.gz")[0]
    if labels.shape != slicer.util.arrayFromVolume(volume).shape:
        raise LungStrataError(f"{volume.GetName()} has changed since it was classified; run again.")
    forgetPatterns(volume)
    node = newSegmentation(volume, "patterns")
    addLabels(node, volume, labels, SEGMENTS)
    node.GetDisplayNode().SetOpacity2DFill(0.55)
    node.GetDisplayNode().SetVisibility2DOutline(False)
    node.GetDisplayNode().SetSegmentOpacity3D(LABELS["normal"], 0.08)
    attach(volume, "patterns", node)
    for role, part, rows in (("regional patterns", "region", regions), ("lobar patterns", "lobe", own("lobes"))):
        if rows:
            fillTable(resultNode(volume, role, "vtkMRMLTableNode"), _percents(rows, part))
    record = resultNode(volume, _RECORD, "vtkMRMLScriptedModuleNode")
    record.SetParameter("case", json.dumps({key: case[key] for key in case if key not in ("ct", "folder")}))
    record.SetParameter("regions", json.dumps({"rows": regions}))
    record.SetParameter("glyph", base64.b64encode((folder / case["folder"] / "glyph.png").read_bytes()).decode())
    return Patterns(volume)


def forgetPatterns(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    for later in Patterns.all():
        if later.earlier is volume:
            later.forgetStratum()
    for node in filter(None, [attached(volume, role) for role in _ROLES]):
        removeNode(node)


def _percents(rows: Rows, part: str) -> Rows:
    volumes: dict[str, dict[str, float]] = {}
    for row in rows:
        volumes.setdefault(row[part], {})[row["pattern"]] = float(row["volume_ml"])
    volumes["both lungs"] = {name: sum(own[name] for own in volumes.values()) for name in PATTERNS}
    return [
        {part: where.replace("_", " "), "ml": f"{total:.0f}"}
        | {f"{LABELS[name]} %": f"{100 * own[name] / total:.1f}" if total else "" for name in PATTERNS}
        for where, own in volumes.items()
        for total in [sum(own.values())]
    ]
