"""A command's result folder, and the part of a panel that fits a prediction model from a table and shows it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Form import Form
from LungStrataLib.Nodes import addNode, removeNodes
from LungStrataLib.Plots import COLOURS, addChart, addSeries, resultNodes, showResult
from LungStrataLib.Tables import fillTable, readRows


class ResultFolder:
    """What a finished command wrote. A subclass names its ``COMMAND``.

    Attributes:
        folder: The folder, which also serves as the model.
        report: Its ``report.html``.
        excluded: Each excluded case's reason, by id.
    """

    COMMAND: str

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.report, run = self.folder / "report.html", self.folder / "run.json"
        if not run.is_file() or json.loads(run.read_bytes()).get("command") != self.COMMAND:
            raise LungStrataError(f"{folder} holds no finished `{self.COMMAND}`.")
        self.excluded = {row["id"]: row["reason"] for row in self.rows("excluded")}

    @property
    def metrics(self) -> dict[str, Any]:
        return json.loads((self.folder / "metrics.json").read_bytes())

    def rows(self, name: str) -> list[dict[str, str]]:
        """Of a table, given without ``.csv``; none if it was not written."""
        path = self.folder / f"{name}.csv"
        return readRows(path) if path.is_file() else []

    def addTables(self, titles: Mapping[str, str], role: str) -> None:
        for name, title in titles.items():
            if rows := self.rows(name):
                fillTable(addNode("vtkMRMLTableNode", title, role), rows)


class StudyResult(ResultFolder):
    """A prediction model, in whose ``metrics`` ``auc`` is held out. A subclass names the ``TABLES`` to show."""

    TABLES: ClassVar[Mapping[str, str]]

    def summary(self) -> str:
        held = "Held-out AUC {:.2f} (95% CI {:.2f} to {:.2f}).".format(self.metrics["auc"], *self.metrics["auc_ci"])
        return f"{'Synthetic data. ' * self.metrics['synthetic']}{held} {len(self.excluded)} excluded."

    def load(self) -> dict[str, slicer.vtkMRMLNode]:
        """Put the ROC curves and the tables in the scene in place of any earlier ones, and return them by name."""
        removeNodes(self.COMMAND)
        chart, points = addChart("ROC", "1 − specificity", "Sensitivity", self.COMMAND), self.rows("roc")
        for model, colour in zip(dict.fromkeys(row["model"] for row in points), COLOURS, strict=False):
            curve = [row for row in points if row["model"] == model]
            addSeries(chart, model, curve, ("false_positive_rate", "sensitivity"), colour, line=True)
        self.addTables(self.TABLES, self.COMMAND)
        return resultNodes(self.COMMAND)


class StudyForm:
    """The settings ``table``, ``outcome``, ``column.id``, ``out``, ``jobs`` and ``seed``, and a study's results.

    A section adds its own rows to ``form`` and ``advanced``, and then calls ``addResults``.
    """

    def __init__(self, form: Form, kind: type[StudyResult], tableTip: str, outcomeTip: str) -> None:
        self.form, self.panel, self.settings, self._kind = form, form.panel, form.settings, kind
        for key, default in (("header", []), ("studied", ""), ("studySummary", "")):
            self.settings.define(key, default)
        table = form.path("table", "Table:", tableTip, "Tables (*.csv *.xlsx *.tsv *.txt *.gz)")
        table.edit.connect("textChanged(QString)", lambda _: self._onTableChosen())
        form.choice("outcome", "Outcome:", outcomeTip, self.header)
        tip = "After you have added or renamed columns."
        form.button("reread", "Read the table again", tip, self._readHeader, lambda: self.needs("table"))
        for key in ("table", "outcome"):
            self.settings.onChange(key, self._withdraw)
        form.path("out", "Results:", "The folder for the tables, the model and the report.")
        self.advanced = advanced = Form(self.panel, "Advanced", form, collapsed=True)
        advanced.choice(
            "column.id", "Id:", "The column that names each row.", lambda: {"": 'The one named "id"'} | self.header()
        )
        advanced.number("jobs", "Parallel cases:", "Lower it if memory runs out.", (0, 256), 0, "automatic")
        advanced.number("seed", "Seed:", "For the folds and the resampling.", (0, 10**9), 0)

    def header(self) -> dict[str, str]:
        return {name: name for name in self.settings["header"]}

    def common(self) -> dict[str, object]:
        """The arguments that every command here takes."""
        return {"columns": {"id": self.settings["column.id"]}, "jobs": self.settings["jobs"] or None}

    def needs(self, *keys: str) -> str:
        wanting = {"table": "a table", "outcome": "an outcome", "out": "a results folder"}
        return next((f"choose {wanting[key]}" for key in keys or wanting if not self.settings[key]), "")

    def addResults(self) -> None:
        self.form.note("summary", lambda: self.settings["studySummary"])
        tip = "The chart or table to show in the views."
        show = self.form.choice("result", "Show:", tip, lambda: {name: name for name in self._nodes()})
        show.connect("activated(int)", lambda _: showResult(self._nodes()[self.settings["result"]]))
        report = self.form.button("report", "Open report", "Open report.html in your browser.", self._openReport)
        self.form.showWhen(show, self._nodes)
        self.form.showWhen(report, lambda: self.settings["studied"])

    def show(self, result: StudyResult) -> None:
        self.settings["studied"], self.settings["studySummary"] = str(result.folder), result.summary()
        self.settings["result"] = "ROC"
        showResult(result.load()["ROC"])

    def useTable(self, table: Path) -> None:
        """From within a job."""
        self.settings["table"] = str(table)
        self._readHeader()

    def fillIn(self, table: Path, outcome: str, out: Path) -> None:
        self.useTable(table)
        self.settings["outcome"], self.settings["out"] = outcome, str(out)

    def _withdraw(self) -> None:
        """Results must not stand beside inputs that they did not come from."""
        if self.settings["studied"]:
            self.settings["studied"] = self.settings["studySummary"] = ""
            removeNodes(self._kind.COMMAND)

    def _nodes(self) -> dict[str, slicer.vtkMRMLNode]:
        return resultNodes(self._kind.COMMAND)

    def _onTableChosen(self) -> None:
        if not self.settings.showing and Path(self.settings["table"]).is_file():
            self.panel.runJob(self._readHeader)

    def _readHeader(self) -> None:
        self.settings["header"] = []
        self.settings["header"] = header = self.panel.logic.worker.columns(self.settings["table"])
        for key in ("outcome", "column.id"):
            if self.settings[key] not in header:
                self.settings[key] = ""

    def _openReport(self) -> None:
        openFile(Path(self.settings["studied"], "report.html"))


def openFile(path: Path) -> None:
    if not path.is_file():
        raise LungStrataError(f"{path} is no longer there; run the study again.")
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
