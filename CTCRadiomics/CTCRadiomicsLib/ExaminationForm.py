"""The panel's rows for one examination: its CT, its PET and the tumour's contour."""

from pathlib import Path
from typing import Any

import qt

from CTCRadiomicsLib.Patient import TIMES, Examination
from LungStrataLib.Contours import Contour, segmentNames
from LungStrataLib.Form import Form
from LungStrataLib.Volumes import setWindow

_VOLUME = "vtkMRMLScalarVolumeNode"


class ExaminationForm:
    """Its settings are ``ct``, ``pet``, ``contours`` and ``tumour``, each followed by ``.pre`` or ``.post``."""

    def __init__(self, parent: Form, time: str) -> None:
        self.time, self.logic, self.settings = time, parent.panel.logic, parent.settings
        self.form = form = Form(parent.panel, f"{TIMES[time].capitalize()} treatment", parent)
        form.node(f"ct.{time}", "CT:", _VOLUME, "In Hounsfield units.", subclasses=False)
        form.node(f"pet.{time}", "PET:", _VOLUME, "In SUV, and from the same examination as the CT.", subclasses=False)
        form.node(f"contours.{time}", "Contours:", "vtkMRMLSegmentationNode", "The segmentation that has the tumour.")
        box = form.choice(f"tumour.{time}", "Tumour:", "The tumour's segment.", lambda: segmentNames(self["contours"]))
        form.showWhen(box, lambda: len(segmentNames(self["contours"])) > 1)
        self.settings.define(f"lastCt.{time}", None, isNode=True)
        self.settings.define(f"hadCt.{time}", False)
        self.settings.onChange(f"ct.{time}", self._onCtChanged)
        files = Form(parent.panel, f"Load or draw ({TIMES[time]})", form, collapsed=True)
        files.button(
            f"loadCt.{time}", "Load a CT's DICOM folder", "Choose the folder of one series.", lambda: self._load("ct")
        )
        tip = "Choose the folder of one series. It is converted to body-weight SUV."
        files.button(f"loadPet.{time}", "Load a PET's DICOM folder", tip, lambda: self._load("pet"))
        tip = "An RTSTRUCT, a DICOM SEG, a .seg.nrrd or a label map. Check that it fits the CT."
        files.button(f"loadContours.{time}", "Load contours", tip, self._loadContours, self.needsCt)
        files.button(
            f"draw.{time}",
            "New contour",
            "Add an empty segment, to draw in the editor below.",
            self._draw,
            self.needsCt,
        )

    def __getitem__(self, kind: str) -> Any:
        return self.settings[f"{kind}.{self.time}"]

    def tumour(self) -> Contour | None:
        """The chosen segment, or the only one."""
        names = segmentNames(self["contours"])
        key = next(iter(names)) if len(names) == 1 else self["tumour"]
        return Contour(self["contours"], key) if key in names else None

    def examination(self) -> Examination | None:
        tumour = self.tumour()
        return Examination(self["ct"], tumour, self["pet"]) if self["ct"] and tumour else None

    def needsCt(self) -> str:
        return "" if self["ct"] else f"choose the CT {TIMES[self.time]}"

    def needs(self) -> str:
        return self.needsCt() or ("" if self.tumour() else f"choose the tumour {TIMES[self.time]}")

    def choose(self, tumour: Contour) -> None:
        self.settings[f"contours.{self.time}"], self.settings[f"tumour.{self.time}"] = tumour.node, tumour.id

    def load(self, kind: str, path: Path) -> None:
        self.settings[f"{kind}.{self.time}"] = volume = self.logic.loadScan(path, f"{kind.upper()} {TIMES[self.time]}")
        if kind == "pet":
            setWindow(volume, 0, 5)

    def _onCtChanged(self) -> None:
        """What was chosen with another CT is not this one's. A new CT before treatment is a new patient."""
        if self["ct"] and self["ct"] is not self["lastCt"]:
            if self["hadCt"]:
                later = ["ct.post", "pet.post", "contours.post"] if self.time == "pre" else []
                for key in (f"pet.{self.time}", f"contours.{self.time}", *later):
                    self.settings[key] = None
                self.settings["hadCt.post"] = self.settings["hadCt.post"] and not later
            self.settings[f"lastCt.{self.time}"], self.settings[f"hadCt.{self.time}"] = self["ct"], True

    def _load(self, kind: str) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self.form.section, "Choose the folder of one series", ""):
            self.load(kind, Path(path))

    def _loadContours(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.form.section, "Choose the contours", "", "All files (*)"):
            self.settings[f"contours.{self.time}"] = self.logic.loadContours(path, self["ct"])

    def _draw(self) -> None:
        self.choose(self.logic.newContour(self["ct"]))
        self.settings["view"] = self.time
