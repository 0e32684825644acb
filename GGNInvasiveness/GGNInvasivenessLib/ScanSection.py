"""The panel's "This scan" section."""

from pathlib import Path

import qt
import slicer

from GGNInvasivenessLib.Display import SCORES, labelPlace, showOnly
from GGNInvasivenessLib.Nodules import NODULES, Nodule, Record
from GGNInvasivenessLib.NomogramPicture import drawNomogram
from GGNInvasivenessLib.Picker import Picker
from lungstrata.ggn.model import PARTS
from lungstrata.ggn.nomogram import build_nomogram
from lungstrata.ggn.signs import sign_label, sign_levels
from lungstrata.ggn.summary import MEANING, describe, headline_part, in_words, reasons
from LungStrataLib.Contours import segmentNames
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Fields import Field, Fields
from LungStrataLib.Form import Form
from LungStrataLib.Nodes import attached
from LungStrataLib.Panel import Panel
from LungStrataLib.SegmentEditor import addSegmentEditor
from LungStrataLib.Study import openFile
from LungStrataLib.Volumes import jumpTo, usersVolumes

_NOMOGRAMS = {"": "Of the fullest model that can answer"} | {part: f"Of the {part} model" for part in PARTS}
_DATES = {"earlier": "Its date (YYYY-MM-DD)", "later": "This scan's date"}


class ScanSection:
    """All that is shown belongs to the chosen volume, and most of it to its chosen nodule."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        self.picker = Picker(lambda point: panel.runJob(lambda: self._add(point)))
        self._nodules: list[Nodule] = []
        self._shown: tuple = (None, None)
        self._modelFault = ""
        form = Form(panel, "This scan")
        form.node("volume", "CT:", "vtkMRMLScalarVolumeNode", "A thin-slice CT without contrast.", subclasses=False)
        panel.preparations.append(self._follow)
        panel.watch(self._watched)
        tip = "Then click inside a nodule in a slice view. It is segmented, measured and scored."
        form.button("click", "Click a nodule", tip, self.picker.start, self._needsVolume)
        form.table("nodules", "A row a nodule. It is saved with the scene.", self._table, 110)
        self._addNoduleChoice(form)
        addSegmentEditor(Form(panel, "Refine or draw a nodule", form, collapsed=True), self._edited, addAndRemove=True)
        tip = "Measure this scan's nodules again, as their segments are now."
        form.button("update", "Update", tip, lambda: self.logic.update(self._volume), self._needsNodule)
        self._addScore(form)
        self._addEarlier(Form(panel, "Growth", form, collapsed=True))
        self._addModel(Form(panel, "Model", form, collapsed=True))
        tip = "Save a PDF with a page for each nodule of this scan, and open it."
        form.button("sheets", "Save a printable report", tip, self._writeSheets, self._needsNodule)
        tip = "Remove the chosen nodule with its segment and its answers."
        form.button("remove", "Remove this nodule", tip, self._remove, self._needsNodule)

    def chooseFirstVolume(self) -> None:
        if self._volume is None and usersVolumes():
            self.settings["volume"] = usersVolumes()[0]

    def _addNoduleChoice(self, form: Form) -> None:
        tip = "The nodule whose signs and score are shown below."
        box = form.choice("nodule", "Nodule:", tip, lambda: segmentNames(attached(self._volume, NODULES)))
        box.connect("activated(int)", lambda _: self._jump())
        form.showWhen(box, lambda: self._nodules)

        def showChosen() -> None:  # the stored choice may be another scan's, or gone
            box.currentIndex = self._nodules.index(self._nodule) if self._nodule else -1

        self.panel.updates.append(showChosen)

    def _addScore(self, form: Form) -> None:
        form.note(
            "measures", lambda: " ".join(describe(self._nodule.measures)) if self._nodule and self._scored else ""
        )
        tip = "Your reading of this nodule. Until it is answered, the score is a range."
        Fields(form, "sign", tip, self._signs, self._answer)
        probability = form.note("probability", self._probability)
        probability.toolTip, probability.styleSheet = MEANING, "font-weight: bold"
        form.note("cautions", self._cautions)
        choice = form.choice("nomogram", "Nomogram:", "Which model's nomogram to show.", lambda: _NOMOGRAMS)
        self._picture = form.add("picture", "", qt.QLabel(), "The dots are this nodule. A band is an unanswered sign.")
        form.showWhen(choice, lambda: self._scored)
        self.panel.updates.append(self._drawNomogram)
        form.note("advice", self._advice)

    def _addEarlier(self, form: Form) -> None:
        tip = "Choose the earlier scan as the CT and click the nodule there first. Then press Update."
        Fields(form, "growth", tip, self._earlierFields, self._storeEarlier)
        form.note("growthHelp", lambda: tip)

    def _addModel(self, form: Form) -> None:
        tip = "The result folder of a cohort study. Leave it empty for the published coefficients."
        path = form.path("model", "Model:", tip)
        tip = "Only for a model fitted on another tool's table: the parameter file of its features, or the word ggn."
        params = form.path("params", "Its features:", tip, "Parameter files (*.yaml *.yml *.json)")
        for chooser in path, params:
            chooser.edit.connect("textChanged(QString)", lambda _: self._onModelChosen())
        form.note(
            "modelInUse", lambda: f"{self._modelFault}In use: {self.logic.model.origin}." if self.settings.node else ""
        )

    @property
    def _volume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.settings["volume"]

    @property
    def _nodule(self) -> Nodule | None:
        return next(
            (each for each in self._nodules if each.id == self.settings["nodule"]), next(iter(self._nodules), None)
        )

    @property
    def _scored(self) -> bool:
        return bool(self._nodule and self._nodule.score)

    def _watched(self) -> list:
        volumes = [self._volume, Record(self._volume).earlierVolume]
        return [*volumes, *(attached(volume, NODULES) for volume in volumes)]

    def _needsVolume(self) -> str:
        return "" if self._volume else "choose a CT"

    def _needsNodule(self) -> str:
        return self._needsVolume() or ("" if self._nodules else "click a nodule")

    def _table(self) -> slicer.vtkMRMLTableNode | None:
        return attached(self._volume, SCORES) if self._nodules else None

    def _edited(self) -> tuple:
        return attached(self._volume, NODULES), self._volume, self._nodule and self._nodule.id

    def _follow(self) -> None:
        """Read the chosen scan's nodules, and bring the views to that scan if the choice has changed."""
        volume = self._volume
        self._nodules = self.logic.nodules(volume) if volume else []
        state = [(each.name, each.headline) for each in self._nodules]
        if volume and self.panel.entered and volume is not self._shown[0]:
            slicer.util.setSliceViewerLayers(volume, None, fit=True)
            self.logic.segmentation(volume)
            showOnly(volume)
        if self.panel.entered and self._shown != (volume, state):
            self._shown = volume, state
            self.logic.show(volume)

    def _add(self, point: list[float]) -> None:
        self.settings["nodule"] = self.logic.addNodule(self._volume, point).id
        self._jump()

    def _jump(self) -> None:
        key, record = self.settings["nodule"], Record(self._volume)
        if key in record.entries and (place := labelPlace(record, key)) is not None:
            jumpTo(place)

    def _remove(self) -> None:
        if self._nodule and slicer.util.confirmOkCancelDisplay(
            f"Remove {self._nodule.name}?", textFormat=qt.Qt.PlainText
        ):
            self.logic.removeNodule(self._volume, self._nodule.id)

    def _signs(self) -> dict[str, Field]:
        used = self.logic.model.signs if self._nodule else ()
        return {
            name: Field(
                sign_label(name) + " (not in the model)" * (name not in used),
                "" if sign is None else str(sign),
                {"": "as measured" if name == "part_solid" else "unanswered"}
                | dict(zip("01", sign_levels(name), strict=True)),
            )
            for name, sign in (self._nodule.signs.items() if self._nodule else ())
        }

    def _answer(self, name: str, value: str) -> None:
        if self._nodule:
            self.logic.setSigns(self._volume, self._nodule.id, **{name: value})
        self.panel.refresh()

    def _probability(self) -> str:
        nodule = self._nodule
        if nodule is None:
            return ""
        return (
            f"Probability of invasiveness: {nodule.headline}"
            if nodule.score
            else f"No score: {nodule.outdated}. Press Update."
        )

    def _cautions(self) -> str:
        if not (self._nodule and (score := self._nodule.score)):
            return ""
        each = ", ".join(f"{part} {in_words(score.of(part))}" for part in PARTS)
        notes = [*reasons(score), *score.notes]
        if self.logic.model.unscaled:
            notes = [note for note in notes if note != score.texture.reason]
            notes.append("for the texture and combined models, scale the published one or fit your own under Cohort")
        return " ".join(
            [*(f"{text[0].upper()}{text[1:]}." for text in (each, *notes)), self._nodule.measures["cautions"]]
        )

    def _advice(self) -> str:
        measures = self._nodule.measures if self._nodule else {}
        return f"Fleischner 2017: {measures['scan_advice'] or measures['advice']}" if measures else ""

    def _drawNomogram(self) -> None:
        nodule, nomogram = self._nodule, None
        if nodule and nodule.score:
            nomogram = build_nomogram(
                self.logic.model, self.settings["nomogram"] or headline_part(nodule.score), nodule.values
            )
        self._picture.visible = nomogram is not None
        if nomogram:
            self._picture.setPixmap(drawNomogram(nomogram))

    def _earlierFields(self) -> dict[str, Field]:
        if self._nodule is None:
            return {}
        record = Record(self._volume)
        others = [node for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") if node is not self._volume]
        scans = {node.GetID(): node.GetName() for node in others if segmentNames(attached(node, NODULES))}
        same = segmentNames(attached(record.earlierVolume, NODULES))
        return {
            "scan": Field(
                "Earlier scan", record.earlierVolume.GetID() if record.earlierVolume else "", {"": "None"} | scans
            ),
            "same": Field(
                "This nodule there", record.entries[self._nodule.id].get("earlier") or "", {"": "None"} | same
            ),
        } | {name: Field(label, date) for (name, label), date in zip(_DATES.items(), record.dates, strict=True)}

    def _storeEarlier(self, name: str, value: str) -> None:
        values = {key: field.value for key, field in self._earlierFields().items()} | {name: value}
        same = {self._nodule.id: value or None} if self._nodule and name == "same" else {}
        earlier = slicer.mrmlScene.GetNodeByID(values["scan"]) if values["scan"] else None
        self.logic.setEarlier(self._volume, earlier, [values[key] for key in _DATES], same)
        self.panel.refresh()

    def _onModelChosen(self) -> None:
        if not self.settings.showing:
            self.useModel()

    def useModel(self) -> None:
        """Put the model that the settings name to use, or say why not."""
        try:
            self._modelFault = ""
            self.logic.setModel(self.settings["model"].strip(), self.settings["params"].strip())
        except LungStrataError:
            self._modelFault = "There is no nodule model at that path. "
        self.panel.refresh()

    def _writeSheets(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(self._picture, "Save the report", "nodules.pdf", "PDF (*.pdf)"):
            openFile(self.logic.writeSheets(self._volume, Path(path)))
