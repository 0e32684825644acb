"""A fitted prediction model's result folder, and the part of a panel that fits one from a table and shows it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import qt
import slicer

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Form import Form
from LungStrataLib.Nodes import addNode, removeNodes
from LungStrataLib.Plots import addChart, addSeries, resultNodes, showResult
from LungStrataLib.Tables import fillTable, readRows

_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")


class StudyResult:
    """A subclass names its ``COMMAND``, and the ``TABLES`` that ``load`` shows, by file.

    Attributes:
        folder: The folder, which also serves as the model.
        report: Its ``report.html``.
        metrics: Its ``metrics.json``, in which ``auc`` is the held-out AUC.
        excluded: Each excluded case's reason, by id.
    """

    COMMAND: str
    TABLES: ClassVar[Mapping[str, str]]

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.report, run = self.folder / "report.html", self.folder / "run.json"
        if not run.is_file() or json.loads(run.read_bytes()).get("command") != self.COMMAND:
            raise LungStrataError(f"{folder} holds no finished `{self.COMMAND}`.")
        self.metrics = json.loads((self.folder / "metrics.json").read_bytes())
        self.excluded = {row["id"]: row["reason"] for row in readRows(self.folder / "excluded.csv")}

    def summary(self) -> str:
        held = "Held-out AUC {:.2f} (95% CI {:.2f} to {:.2f}).".format(self.metrics["auc"], *self.metrics["auc_ci"])
        return f"{'Synthetic data. ' * self.metrics['synthetic']}{held} {len(self.excluded)} excluded."

    def load(self) -> dict[str, slicer.vtkMRMLNode]:
        """Put the ROC curves and the tables in the scene in place of any earlier ones, and return them by name."""
        removeNodes(self.COMMAND)
        chart, points = (
            addChart("ROC", "1 − specificity", "Sensitivity", self.COMMAND),
            readRows(self.folder / "roc.csv"),
        )
        for model, colour in zip(dict.fromkeys(row["model"] for row in points), _COLOURS, strict=False):
            curve = [row for row in points if row["model"] == model]
            addSeries(chart, model, curve, ("false_positive_rate", "sensitivity"), colour, line=True)
        for name, title in self.TABLES.items():
            if (self.folder / f"{name}.csv").is_file() and (rows := readRows(self.folder / f"{name}.csv")):
                fillTable(addNode("vtkMRMLTableNode", title, self.COMMAND), rows)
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
        form.path("out", "Results:", "The folder for the tables, the model and the report.")
        self.advanced = advanced = Form(self.panel, "Advanced", form, collapsed=True)
        advanced.choice(
            "column.id", "Id:", "The column that names each row.", lambda: {"": 'The one named "id"'} | self.header()
        )
        advanced.number("jobs", "Parallel cases:", "Lower it if memory runs out.", (0, 256), 0, "one a core")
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

    def fillIn(self, table: Path, outcome: str, out: Path) -> None:
        """From within a job."""
        self.settings["table"], self.settings["out"] = str(table), str(out)
        self._readHeader()
        self.settings["outcome"] = outcome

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
