"""The panel's section that classifies and stratifies a cohort."""

from pathlib import Path

import slicer

from LungPhenotypingLib.ParenchymaLogic import PatternsResult
from LungPhenotypingLib.Strata import StrataResult
from LungStrataLib.Form import Form
from LungStrataLib.Inventory import addImport
from LungStrataLib.Panel import Panel
from LungStrataLib.Plots import resultNodes, showResult
from LungStrataLib.Study import openFile
from LungStrataLib.Tables import readRows
from LungStrataLib.Volumes import loadCt, usersVolumes

_SOURCES = {
    "table": "A table of scans (CSV or Excel)",
    "folder": "A folder of scans",
    "volumes": "The loaded volumes",
    "regions": "Regional volumes from another tool",
}
_TABLES = "Tables (*.csv *.xlsx *.tsv *.txt)"


class StrataSection:
    """Its settings begin with ``strata.``. The results folder gets the folders ``patterns`` and ``strata``."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.logic, self.settings = panel, panel.logic, panel.settings
        for key, default in (("classified", ""), ("studied", ""), ("caseLabels", {}), ("summaryText", "")):
            self.settings.define(f"strata.{key}", default)
        self.form = form = Form(panel, "Strata of a cohort")
        tip = "Generate 32 synthetic chests with diffuse disease, fill in this section, and load the first of them."
        form.button("strata.demo", "Load demo data", tip, self._loadDemo)
        form.choice("strata.source", "From:", "Where the cohort comes from.", lambda: _SOURCES, "table")
        for source, label, tip, kind in (
            (
                "table",
                "Table:",
                "A row for each scan: its id and ct, and optionally lungs, lobes, patient, date.",
                _TABLES,
            ),
            ("folder", "Folder:", "Holds an image file or a DICOM folder for each case.", ""),
            ("regions", "Volumes:", "A table of each pattern's volume in each region of each scan.", _TABLES),
        ):
            path = form.path(f"strata.{source}", label, tip, kind)
            form.showWhen(path.widget, lambda source=source: self._get("source") == source)  # type: ignore[misc]
        tip = "Optional: lung function, symptoms and follow-up by id. It may be the table of scans."
        form.path("strata.clinical", "Clinical:", tip, _TABLES)
        form.path("strata.out", "Results:", "The folder for the patterns, the strata and their reports.")
        addImport(form, "strata.out", lambda table: self._set(source="table", table=str(table)))
        advanced = Form(panel, "More options", form, collapsed=True)
        advanced.text("strata.id", "Id column:", "The column that names each scan.", "id")
        advanced.number("strata.jobs", "Parallel cases:", "Lower it if memory runs out.", (0, 256), 0, "automatic")
        advanced.number("strata.seed", "Seed:", "For the stability. The strata do not depend on it.", (0, 10**9), 0)
        tip = "Classify each scan with the classifier chosen above, then stratify. Unchanged scans are reused."
        form.button("strata.run", "Classify and stratify", tip, self._run, self._needs)
        self._addResults(form)

    def _get(self, key: str) -> str:
        return self.settings[f"strata.{key}"]

    def _set(self, **values: object) -> None:
        for key, value in values.items():
            self.settings[f"strata.{key}"] = value

    def _addResults(self, form: Form) -> None:
        form.note("strata.summary", lambda: self._get("summaryText"))
        tip = "The chart or table to show in the views."
        show = form.choice("strata.result", "Show:", tip, lambda: {name: name for name in _nodes()})
        show.connect("activated(int)", lambda _: showResult(_nodes()[self._get("result")]))
        tip = "Load a case with its patterns and stratum."
        case = form.choice("strata.case", "Case:", tip, lambda: self.settings["strata.caseLabels"])
        case.connect("activated(int)", lambda _: self.panel.runJob(self._loadCase))
        form.showWhen(show, _nodes)
        form.showWhen(case, lambda: self._get("classified"))
        for key, name in (("classified", "patterns"), ("studied", "strata")):
            report = form.button(
                f"strata.report.{name}",
                f"Open the report of the {name}",
                "Open report.html in your browser.",
                lambda key=key: openFile(Path(self._get(key), "report.html")),  # type: ignore[misc]
            )
            form.showWhen(report, lambda key=key: self._get(key))  # type: ignore[misc]

    def _needs(self) -> str:
        source = self._get("source")
        if not (usersVolumes() if source == "volumes" else self._get(source)):
            return {"volumes": "load CTs", "regions": "choose a table"}.get(source, f"choose a {source}")
        return "" if self._get("out") else "choose a results folder"

    def _run(self) -> None:
        source, out, jobs = self._get("source"), Path(self._get("out")), self._get("jobs") or None
        columns = {"id": self._get("id").strip()}
        self._set(classified="", studied="", summaryText="", case="")
        regions, excluded = self._get("regions"), {}
        if source != "regions":
            cohort = usersVolumes() if source == "volumes" else self._get(source)
            patterns = self.logic.classifyCohort(
                cohort,
                out / "patterns",
                classifier=self.settings["classifier"],
                columns=columns if source == "table" else None,
                jobs=jobs,
            )
            regions, excluded = patterns.folder, patterns.excluded
            self._set(classified=str(regions), caseLabels={name: name for name in patterns.cases})
        result = self.logic.stratify(
            regions, out / "strata", clinical=self._get("clinical"), columns=columns, jobs=jobs, seed=self._get("seed")
        )
        self._set(
            studied=str(result.folder),
            summaryText=f"{result.summary()} Scans excluded: {len(excluded | result.excluded)}.",
            caseLabels={name: f"{name}: stratum {number or 'none'}" for name, number in result.strata.items()},
            result="Strata",
        )
        self.settings["strataModel"] = str(result.folder)
        showResult(result.load()["Strata"])

    def _loadCase(self) -> None:
        patterns = self.logic.loadClassified(PatternsResult(self._get("classified")), self._get("case"))
        self.settings["volume"], self.settings["layer"] = patterns.volume, "patterns"
        if self._get("studied"):
            self.logic.assignStratum(patterns.volume, self._get("studied"))

    def _loadDemo(self) -> None:
        folder = Path(slicer.app.temporaryPath, "LungStrata-demo-parenchyma")
        table = self.logic.worker.makeDemo("parenchyma", folder, None)
        self._set(source="table", table=str(table), clinical=str(table), out=str(folder / "results"), id="")
        first = readRows(table)[0]
        self.settings["volume"] = loadCt(table.parent / first["ct"], first["id"], "demo")


def _nodes() -> dict[str, slicer.vtkMRMLNode]:
    return resultNodes(StrataResult.COMMAND)
