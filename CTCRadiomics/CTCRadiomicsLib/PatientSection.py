"""The panel's "This patient" section."""

import json
from pathlib import Path
from typing import Any

from CTCRadiomicsLib.Display import colourSuv, showExamination
from CTCRadiomicsLib.ExaminationForm import ExaminationForm
from CTCRadiomicsLib.Patient import TIMES, Analysis, Patient, clinicalColumns, readModel
from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Fields import Field, Fields
from LungStrataLib.Form import Form
from LungStrataLib.Panel import Panel
from LungStrataLib.Plots import showResult
from LungStrataLib.SegmentEditor import addSegmentEditor

_METHODS = {"builtin": "Built-in", "brainsfit": "General Registration (BRAINSFit)"}
_ALIGNMENTS = {
    "position": "By position",
    "uptake": "Built-in: shifted to the uptake",
    "brainsfit": _METHODS["brainsfit"],
}
_CLINICAL = "LungStrata.Clinical"


class PatientSection:
    """The clinical values and the results belong to the CT from before treatment, and change with it."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        self._shown: tuple = ()
        self._analysis: Analysis | None = None
        form = Form(panel, "This patient")
        self.forms = {time: ExaminationForm(form, time) for time in TIMES}
        panel.watch(lambda: [each[kind] for each in self.forms.values() for kind in ("ct", "pet", "contours")])
        later = self.forms["post"].form
        later.choice("method", "Registration:", "How the earlier contour is carried here.", lambda: _METHODS, "builtin")
        tip = "Register the two CTs rigidly, and copy the contour. Correct it where the tumour has changed."
        later.button(
            "carry",
            "Carry the contour here",
            tip,
            self._carry,
            lambda: self.forms["pre"].needs() or self.forms["post"].needsCt(),
        )
        views = {time: f"{word.capitalize()} treatment" for time, word in TIMES.items()}
        form.choice("view", "Show and edit:", "The CT with its SUV and its contour.", lambda: views, "pre")
        addSegmentEditor(Form(panel, "Edit the contour", form, collapsed=True), self._edited)
        tip = "By position suits a PET/CT. Shift the contour only where breathing has moved a small, avid tumour."
        form.choice("alignment", "Contour on PET:", tip, lambda: _ALIGNMENTS, "position")
        form.path("model", "Model:", "The result folder of a cohort study. Without one, you get the features alone.")
        Fields(
            form, "clinical", "What the model needs to know of this patient.", self._clinicalFields, self._storeClinical
        )
        tip = "Extract the features and their changes, and apply the model."
        form.button("analyse", "Analyse", tip, self._analyse, self._needs)
        self._addResults(form)

    def _addResults(self, form: Form) -> None:
        self.panel.preparations.append(self._follow)
        form.note("lesions", self._summary)
        form.note(
            "prediction", lambda: self._analysis.verdict if self._analysis else ""
        ).styleSheet = "font-weight: bold"
        tip = "What each feature adds to the score. The sum is the score less the threshold."
        form.table("contributions", tip, lambda: self._analysis and self._analysis.contributions, 130)
        tip = "Every feature before and after treatment, and its change as (post − pre) / |pre|."
        table = form.button(
            "features", "Show all features and changes", tip, lambda: showResult(self._current().features)
        )
        feature = form.choice("feature", "Feature:", "The model's features come first.", self._featureChoices)
        tip = "Colour the tumour with the filtered image that this feature is computed on."
        overlay = form.button(
            "overlay",
            "Show its image",
            tip,
            self._overlay,
            lambda: "" if self.settings["feature"] in self._featureChoices() else "choose a feature",
        )
        for widget in table, feature, overlay:
            form.showWhen(widget, lambda: self._analysis)

    def _current(self) -> Analysis:
        if self._analysis is None:
            raise LungStrataError("Press Analyse first.")
        return self._analysis

    def _model(self) -> dict[str, Any] | None:
        try:
            return readModel(self.settings["model"]) if self.settings["model"] else None
        except LungStrataError:
            return None

    def _modelPath(self) -> Path | None:
        return Path(self.settings["model"]) if self._model() else None

    def _needs(self) -> str:
        post = self.forms["post"]
        begun = post["ct"] or post["pet"] or post["contours"]
        noModel = "no model is at that path" * bool(self.settings["model"] and not self._model())
        return self.forms["pre"].needs() or (post.needs() if begun else "") or noModel

    def _patient(self) -> Patient:
        pre, post = (each.examination() for each in self.forms.values())
        if pre is None:
            raise LungStrataError("Choose the CT and the tumour from before treatment.")
        clinical = {name: field.value for name, field in self._clinicalFields().items()}
        return Patient(pre, post, clinical, self.settings["alignment"])

    def _edited(self) -> tuple:
        form = self.forms[self.settings["view"]]
        tumour = form.tumour()
        return form["contours"], form["ct"], tumour and tumour.id

    def _clinicalFields(self) -> dict[str, Field]:
        ct, model = self.forms["pre"]["ct"], self._model()
        if not (ct and model):
            return {}
        values = json.loads(ct.GetAttribute(_CLINICAL) or "{}")
        return {
            name: Field(name, values.get(name, ""), {"": "", **{level: level for level in levels}} if levels else None)
            for name, levels in clinicalColumns(model).items()
        }

    def _storeClinical(self, name: str, value: str) -> None:
        ct = self.forms["pre"]["ct"]
        ct.SetAttribute(_CLINICAL, json.dumps(json.loads(ct.GetAttribute(_CLINICAL) or "{}") | {name: value}))
        self.panel.refresh()

    def _carry(self) -> None:
        self.forms["post"].choose(
            self.logic.carry(self._patient().pre, self.forms["post"]["ct"], self.settings["method"])
        )
        self.settings["view"] = "post"

    def _analyse(self) -> None:
        self.logic.analyse(self._patient(), self._modelPath())
        self._shown = ()

    def _follow(self) -> None:
        """Keep the last analysis only while it holds, and bring the views to a newly chosen examination."""
        analysis = Analysis.of(self.forms["pre"]["ct"])
        try:
            holds = analysis and not self._needs() and analysis.holdsFor(self._patient().inputs(self._modelPath()))
        except LungStrataError:  # a scan has been put under a transform that is not linear
            holds = False
        self._analysis = analysis if holds else None
        time = self.settings["view"]
        shown = self.forms[time].examination()
        if shown and self.panel.entered and self._shown != (time, shown):
            self._shown = time, shown
            self._show(
                time, shown.pet and colourSuv(shown.pet, (self._analysis and self._analysis.suvMax(time)) or None)
            )

    def _show(self, time: str, overlay: Any) -> None:
        examinations = {key: each for key, form in self.forms.items() if (each := form.examination())}
        showExamination(examinations.pop(time), overlay, list(examinations.values()))

    def _summary(self) -> str:
        if self._analysis:
            return self._analysis.summary()
        return "Something has changed since the last analysis." * (Analysis.of(self.forms["pre"]["ct"]) is not None)

    def _featureChoices(self) -> dict[str, str]:
        """By "ct FEATURE" or "pet FEATURE": the model's features, and then each image once."""
        if self._analysis is None:
            return {}
        blocks, table = (self._model() or {"blocks": {}})["blocks"], self._analysis.features
        kinds = [kind for kind in ("ct", "pet") if f"{kind}_pre" in self._analysis.lesions]
        used = [
            (name.split("_")[0], term["feature"]["column"]) for name, block in blocks.items() for term in block["terms"]
        ]
        images = dict.fromkeys(table.GetCellText(row, 0).partition("_")[0] for row in range(table.GetNumberOfRows()))
        pairs = [*(pair for pair in used if pair[0] in kinds), *((kind, image) for kind in kinds for image in images)]
        return {f"{kind} {name}": f"{kind.upper()} {name}" for kind, name in pairs}

    def _overlay(self) -> None:
        time = self.settings["view"] if self.forms[self.settings["view"]].examination() else "pre"
        kind, feature = self.settings["feature"].split(" ", 1)
        self._show(time, self.logic.filteredImage(self.forms[time].examination(), kind, feature, self._modelPath()))
