"""The panel's "Cohort" section."""

from pathlib import Path
from typing import Any

import slicer

from GGNInvasivenessLib.Logic import FitResult
from LungStrataLib.Form import Form
from LungStrataLib.Inventory import addImport
from LungStrataLib.Study import StudyForm
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import loadCt, setWindow


class CohortSection:
    def __init__(self, panel: Any) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        form = Form(panel, "Cohort")
        tip = "Generate 60 synthetic nodules with outcomes, fill in this section, and load the first of them."
        form.button("demo", "Load demo data", tip, self._loadDemo)
        self.study = study = StudyForm(
            form,
            FitResult,
            "A row a nodule: its id, any signs, and either its features or the paths of its ct and mask.",
            "The column that says whether a nodule is invasive: 1 and 0, or its histology.",
        )
        addImport(form, "out", study.useTable)
        tip = "The outcome's values that mean invasive, with commas between them."
        study.advanced.text("positive", "Invasive is:", tip, "1, yes or IAC")
        tip = "Select features, fit the three models and cross-validate all of it. The model is then put to use."
        form.button("run", "Fit the models", tip, self._fit, study.needs)
        tip = "Keep the published coefficients, and take only the features' means and SDs from this cohort."
        form.button("scale", "Scale the published model", tip, self._scale, lambda: study.needs("table", "out"))
        study.addResults()

    def _fit(self) -> None:
        settings = self.settings
        positive = [value.strip() for value in settings["positive"].split(",")]
        result = self.logic.fit(
            settings["table"],
            settings["out"],
            settings["outcome"],
            positive=positive,
            seed=settings["seed"],
            **self.study.common(),
        )
        self.study.show(result)
        self._use(result.folder)

    def _scale(self) -> None:
        self._use(self.logic.scale(self.settings["table"], Path(self.settings["out"], "scaled"), **self.study.common()))

    def _use(self, model: Path) -> None:
        self.settings["model"] = str(model)
        self.panel.scanSection.useModel()

    def _loadDemo(self) -> None:
        folder = Path(slicer.app.temporaryPath, "LungStrata-demo-ggn")
        table = self.logic.makeDemo(folder)
        self.study.fillIn(table, "invasive", folder / "results")
        first = readRows(table)[0]
        self.settings["volume"] = volume = loadCt(table.parent / first["ct"], first["id"], "demo")
        setWindow(volume, -1350, 150)
