"""From a folder of DICOM files to a cohort table."""

from collections.abc import Callable
from pathlib import Path

import qt

from LungStrataLib.Form import Form
from LungStrataLib.Study import ResultFolder
from LungStrataLib.Worker import Worker


class Inventory(ResultFolder):
    COMMAND = "inventory"

    @classmethod
    def take(cls, worker: Worker, folder: str | Path, out: str | Path) -> "Inventory":
        """As ``lungstrata inventory``."""
        worker.run("Listing the files", "inventory", Path(folder).absolute(), "-o", Path(out).absolute())
        return cls(out)

    def summary(self, table: str) -> str:
        series = self.rows("series")
        return (
            f"Chose {sum(bool(row['chosen_as']) for row in series)} of {len(series)} series. Rows in "
            f"the table: {len(self.rows(table))}. Patients with a gap: {len(self.excluded)}. Unreadable files: "
            f"{len(self.rows('unreadable'))}. Check series.csv beside the table, and add your own columns to the table."
        )


def addImport(form: Form, outKey: str, use: Callable[[Path], None], table: str = "cohort") -> None:
    """A button that takes an inventory into the results folder, and hands one of its tables to ``use``."""
    settings, key = form.settings, f"{outKey}.import"
    settings.define(f"{key}.summary", "")

    def run() -> None:
        if folder := qt.QFileDialog.getExistingDirectory(form.section, "Choose the top folder of the DICOM files", ""):
            settings[f"{key}.summary"] = ""
            inventory = Inventory.take(form.panel.logic.worker, folder, Path(settings[outKey], "inventory"))
            settings[f"{key}.summary"] = inventory.summary(table)
            if inventory.rows(table):
                use(inventory.folder / f"{table}.csv")

    tip = "Find each patient's chest scans and contours in an export, however it is nested, and make a table of them."
    form.button(key, "Import a DICOM folder", tip, run, lambda: "" if settings[outKey] else "choose a results folder")
    form.note(f"{key}.summary", lambda: settings[f"{key}.summary"])
