"""The panel's "Cohort" section."""

from functools import partial
from pathlib import Path

import slicer

from LungPhenotypingLib.Cases import caseOf, loadedCase
from LungPhenotypingLib.Cohort import CohortResult, resultNodes
from LungStrataLib.Form import Form
from LungStrataLib.Inventory import addImport
from LungStrataLib.Panel import Panel
from LungStrataLib.Plots import showResult
from LungStrataLib.Study import openFile
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import loadCt, usersVolumes

_SOURCES = {"table": "A table (CSV or Excel)", "folder": "A folder of scans", "volumes": "The loaded volumes"}
_ROLES = {
    "id": ("Id", "names each scan"),
    "ct": ("CT", "holds each scan's path, relative to the table"),
    "time": ("Time", "holds the time to the event or to the end of follow-up"),
    "event": ("Event", "holds 1 if the event happened and 0 if not"),
    "patient": ("Patient", "tells which scans are of one person"),
    "lungs": ("Lung mask", "holds the path of a lung mask from another tool"),
}
_NO_COVARIATES = {"body", "mask", "segment", "synthetic", "transform", "vertebrae"}
_LEAST_VOLUMES = 4


class CohortSection:
    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        # What the last run found is kept in the scene too, so that the section works again after loading it.
        for key, default in (("header", []), ("studied", ""), ("caseLabels", {}), ("studySummary", "")):
            self.settings.define(key, default)
        self.form = form = Form(panel, "Cohort")
        tip = "Generate 24 synthetic chests with outcomes, fill in this section, and load the first of them."
        form.button("demo", "Load demo data", tip, self._loadDemo)
        self._addInputs(form)
        self._addAdvanced(Form(panel, "Advanced", form, collapsed=True))
        tip = "Segment, register, cluster and report. Cases that are unchanged since the last run are reused."
        form.button("run", "Run the study", tip, self._run, self._needs)
        self._addResults(form)

    def _addInputs(self, form: Form) -> None:
        form.choice("source", "Scans:", "Where the cohort comes from.", lambda: _SOURCES, "table")
        tip = "A row for each scan: its id, the path of its CT, and any outcome and clinical columns."
        table = form.path("table", "Table:", tip, "Tables (*.csv *.xlsx *.tsv *.txt)")
        table.edit.connect("textChanged(QString)", lambda _: self._onTableChosen())
        folder = form.path("folder", "Folder:", "Holds an image file or a DICOM folder for each case.")
        columns = Form(self.panel, "Columns", form, collapsed=True)
        for role, (label, meaning) in _ROLES.items():
            columns.choice(
                f"column.{role}",
                f"{label}:",
                f"The column that {meaning}.",
                partial(self._columnChoices, role),
            )
        columns.ticks("covariates", "Adjust for:", "Columns to adjust the hazard ratios for.", self._covariateChoices)
        for widget, source in ((table.widget, "table"), (columns.section, "table"), (folder.widget, "folder")):
            form.showWhen(widget, partial(self._sourceIs, source))
        form.path("out", "Results:", "The folder for the tables, the model and the report.")
        addImport(form, "out", self._useTable)
        tip = "How many phenotypes to form. Automatic takes the elbow of the residual dissimilarity."
        form.number("clusters", "Phenotypes:", tip, (1, 20), 1, "automatic")

    def _addAdvanced(self, form: Form) -> None:
        form.text(
            "reference", "Reference:", "Id or path of the scan that all others are registered to.", "a typical scan"
        )
        form.number("spacing", "Voxel size:", "Of the space in which scans are compared.", (2, 12), 3).suffix = " mm"
        form.number("jobs", "Parallel cases:", "Lower it if memory runs out.", (0, 256), 0, "automatic")
        form.number("seed", "Seed:", "For UMAP and resampling. The phenotypes do not depend on it.", (0, 10**9), 0)

    def _addResults(self, form: Form) -> None:
        form.note("summary", lambda: self.settings["studySummary"])
        tip = "The chart, table or mean image to show in the views."
        show = form.choice("result", "Show:", tip, lambda: {name: name for name in resultNodes()})
        show.connect("activated(int)", lambda _: showResult(resultNodes()[self.settings["result"]]))
        tip = "Load a case with its masks into This scan, to check or correct them."
        case = form.choice("case", "Case:", tip, lambda: self.settings["caseLabels"])
        case.connect("activated(int)", lambda _: self.panel.runJob(self._loadCase))
        save = form.button(
            "saveCorrection",
            "Save corrected masks",
            "Save the masks of the case in This scan into the results. The next run redoes only that case.",
            self._saveCorrection,
            lambda: "" if caseOf(self.settings["volume"], self.settings["studied"]) else "choose a case",
        )
        report = form.button("report", "Open report", "Open report.html in your browser.", self._openReport)
        for widget in (show, case, save, report):
            form.showWhen(widget, lambda: self.settings["studied"])

    def _sourceIs(self, source: str) -> bool:
        return self.settings["source"] == source

    def _columnChoices(self, role: str) -> dict[str, str]:
        return {"": f'The one named "{role}"{"" if role in ("id", "ct") else ", if any"}'} | {
            name: name for name in self.settings["header"]
        }

    def _covariateChoices(self) -> list[str]:
        taken = {(self.settings[f"column.{role}"] or role).casefold() for role in _ROLES} | _NO_COVARIATES
        return [name for name in self.settings["header"] if name.casefold() not in taken]

    def _onTableChosen(self) -> None:
        if not self.settings.showing and Path(self.settings["table"]).is_file():
            self.panel.runJob(self._readHeader)

    def _useTable(self, table: Path) -> None:
        self.settings["source"], self.settings["table"] = "table", str(table)
        self._readHeader()

    def _readHeader(self) -> None:
        self.settings["header"] = []
        self.settings["header"] = header = self.logic.worker.columns(self.settings["table"])
        for role in _ROLES:
            if self.settings[f"column.{role}"] not in header:
                self.settings[f"column.{role}"] = ""

    def _needs(self) -> str:
        source = self.settings["source"]
        if source == "volumes" and len(usersVolumes()) < _LEAST_VOLUMES:
            return f"load {_LEAST_VOLUMES} CTs or more"
        if source != "volumes" and not self.settings[source]:
            return f"choose a {source}"
        return "" if self.settings["out"] else "choose a results folder"

    def _run(self) -> None:
        settings, source = self.settings, self.settings["source"]
        fromTable = source == "table"
        result = self.logic.fit(
            usersVolumes() if source == "volumes" else settings[source],
            settings["out"],
            clusters=settings["clusters"] if settings["clusters"] > 1 else None,
            covariates=[name for name in self._covariateChoices() if fromTable and name in settings["covariates"]],
            columns={role: settings[f"column.{role}"] for role in _ROLES if fromTable},
            reference=settings["reference"].strip(),
            spacing=settings["spacing"],
            jobs=settings["jobs"] or None,
            seed=settings["seed"],
        )
        labels = {name: f"{name}: phenotype {number}" for name, number in result.phenotypes.items()}
        settings["caseLabels"] = labels | {name: f"{name}: excluded" for name in result.excluded}
        settings["studySummary"] = (
            f"{len(result.phenotypes)} scans form {max(result.phenotypes.values())} phenotypes, and "
            f"{len(result.excluded)} were excluded. The report says how far the phenotypes can be trusted."
        )
        settings["studied"] = settings["model"] = str(result.folder)
        settings["result"], settings["case"] = "Embedding", ""
        showResult(result.load()["Embedding"])

    def _loadCase(self) -> None:
        """A case that is still in the scene is shown again, so that corrections not yet saved are not lost."""
        result, name = CohortResult(self.settings["studied"]), self.settings["case"]
        self.settings["volume"] = loadedCase(result, name) or self.logic.loadCase(result, name)[0]

    def _saveCorrection(self) -> None:
        volume = self.settings["volume"]
        self.logic.saveCorrection(volume)
        self.settings["studySummary"] = (
            f"The masks of {volume.GetName()} are saved. Run again to bring the results in line."
        )

    def _openReport(self) -> None:
        openFile(CohortResult(self.settings["studied"]).report)

    def _loadDemo(self) -> None:
        folder = Path(slicer.app.temporaryPath, "LungStrata-demo")
        table = self.logic.makeDemo(folder)
        for key, value in {"out": str(folder / "results"), "covariates": ["age"], "reference": ""}.items():
            self.settings[key] = value
        self._useTable(table)
        first = readRows(table)[0]
        self.settings["volume"] = loadCt(table.parent / first["ct"], first["id"], "demo")
