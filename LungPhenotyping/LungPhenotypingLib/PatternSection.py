"""The panel's section for the parenchymal patterns of the scan that is chosen in "This scan"."""

from functools import partial
from pathlib import Path

import qt
import slicer

from LungPhenotypingLib.Examples import EXAMPLES, paintedVolumes
from LungPhenotypingLib.Patterns import Patterns
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Form import Form
from LungStrataLib.Nodes import attached
from LungStrataLib.Panel import Panel
from LungStrataLib.SegmentEditor import addSegmentEditor

_LAYERS = {"patterns": "Patterns", EXAMPLES: "Painted examples", "masks": "Lungs and body"}


class PatternSection:
    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        self.settings.define("trained", "")
        self.form = form = Form(panel, "Patterns of this scan")
        form.path("classifier", "Classifier:", "A folder from Train. Leave it empty for the built-in one.")
        tip = "A segmentation of the lobes, for a table by lobe. It is not needed otherwise."
        form.node("lobes", "Lobes:", "vtkMRMLSegmentationNode", tip)
        tip = "Give every lung voxel one of seven patterns, within the masks as they are now."
        form.button("classify", "Classify patterns", tip, self._classify, self._needsVolume)
        form.note("patternCautions", lambda: self._patterns.case["cautions"] if self._patterns else "")
        self._addResults(form)
        self._addStratum(form)
        self._addTraining(Form(panel, "Paint examples and retrain", form, collapsed=True))

        for key in ("lobes", "earlier"):  # they belong to the CT that they were chosen with
            self.settings.onChange("volume", partial(self.settings.__setitem__, key, None))

    @property
    def _patterns(self) -> Patterns | None:
        return Patterns.of(self.settings["volume"])

    def _addResults(self, form: Form) -> None:
        tip = "The patient's left is on the right. A sector is a region, and the radius follows the lung volume."
        self._picture, self._glyph = form.add("glyph", "", qt.QLabel(), tip), b""
        self._picture.setAlignment(qt.Qt.AlignHCenter)
        self.panel.updates.append(self._showGlyph)
        for key, height in (("regions", 240), ("lobes", 210)):
            tip = "As of the last classification."
            form.table(f"{key}.table", tip, lambda key=key: getattr(self._patterns, key, None), height)  # type: ignore[misc]
        layer = form.choice("layer", "Show:", "Which segments to show on the CT.", lambda: _LAYERS, "patterns")
        surfaces = form.button(
            "surfaces",
            "Show in 3D",
            "Make a surface of each pattern.",
            lambda: Patterns(self.settings["volume"]).showIn3D(),
        )
        form.showWhen(layer, lambda: self._patterns or attached(self.settings["volume"], EXAMPLES))
        form.showWhen(surfaces, lambda: self._patterns)

    def _addStratum(self, form: Form) -> None:
        form.path("strataModel", "Strata:", "The folder of a stratified cohort.")
        tip = "An earlier scan of this patient, which has been classified too, to show the change since."
        form.node("earlier", "Earlier CT:", "vtkMRMLScalarVolumeNode", tip, subclasses=False)
        tip = "Compare the regional patterns with the exemplars of the strata."
        form.button("assignStratum", "Find stratum", tip, self._assign, self._needsForAssigning)
        form.note("stratum", self._stratumText)
        form.table("changes.table", "Since the earlier CT.", lambda: self._patterns and self._patterns.changes, 240)

    def _addTraining(self, form: Form) -> None:
        tip = "Add an empty segment for each pattern. Paint only sure examples, in several places and scans."
        form.button("paint", "Paint on this scan", tip, self._paint, self._needsVolume)
        self._editor = Form(self.panel, "Examples", form, collapsed=True)

        def edited() -> tuple:
            shown = self.settings["study"] == "parenchyma" and not form.section.collapsed
            return self._examples() if shown else None, self.settings["volume"]

        addSegmentEditor(self._editor, edited, key="examplesEditor", exclusive=True)
        form.section.connect("contentsCollapsed(bool)", lambda _: self.panel.refresh())
        self.panel.watch(lambda: [self._examples()])
        form.path("trainingOut", "Save in:", "The folder for the classifier and its report.")
        tip = "Train on every scan in the scene that has examples. A pattern not painted keeps its built-in exemplars."
        form.button("train", "Train", tip, self._train, self._needsForTraining)
        form.note("agreement", lambda: self.settings["trained"])

    def _examples(self) -> slicer.vtkMRMLSegmentationNode | None:
        return attached(self.settings["volume"], EXAMPLES)

    def _needsVolume(self) -> str:
        return "" if self.settings["volume"] else "choose a CT"

    def _needsForAssigning(self) -> str:
        earlier = self.settings["earlier"]
        if not self._patterns:
            return "classify first"
        if earlier and (earlier is self.settings["volume"] or not Patterns.of(earlier)):
            return "choose an earlier, classified CT"
        return "" if self.settings["strataModel"] else "choose the strata"

    def _needsForTraining(self) -> str:
        return "paint examples" if not paintedVolumes() else "" if self.settings["trainingOut"] else "choose a folder"

    def _classify(self) -> None:
        self.logic.classify(self.settings["volume"], self.settings["classifier"], lobes=self.settings["lobes"])
        self.settings["layer"] = "patterns"

    def _assign(self) -> None:
        self.logic.assignStratum(*(self.settings[key] for key in ("volume", "strataModel", "earlier")))

    def _paint(self) -> None:
        self.logic.examples(self.settings["volume"])
        self.settings["layer"], self._editor.section.collapsed = EXAMPLES, False

    def _train(self) -> None:
        metrics = self.logic.train(paintedVolumes(), self.settings["trainingOut"])
        self.settings["trained"] = " ".join([metrics["summary"], *metrics["cautions"], "Classify again to use it."])
        self.settings["classifier"] = self.settings["trainingOut"]

    def _stratumText(self) -> str:
        if not (self._patterns and (row := self._patterns.stratum)):
            return ""
        text = f"Stratum {row['stratum']}, whose mean lung is: " * bool(row["stratum"]) + f"{row['description']}."
        text += (
            f" Distance {float(row['distance']):.2f} (limit {float(row['limit']):.2f}), in “{Path(row['model']).name}”."
        )
        if "earlier" in row:
            before = f"was in stratum {row['earlier_stratum']}" if row["earlier_stratum"] else "resembled none"
            text += f" {row['earlier']} {before}."
        return f"{text} {row['cautions']}".strip()

    def _showGlyph(self) -> None:
        glyph = self._patterns.glyph if self._patterns else b""
        if glyph and glyph != self._glyph:
            with scratchFolder() as folder:
                (folder / "glyph.png").write_bytes(glyph)
                self._picture.setPixmap(qt.QPixmap(str(folder / "glyph.png")))
        self._glyph, self._picture.visible = glyph, bool(glyph)
