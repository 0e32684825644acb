"""Runs ``lungstrata`` commands for a module's logic."""

import contextlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import qt
import slicer

from LungStrataLib import Launch
from LungStrataLib.Errors import Cancelled, LungStrataError
from LungStrataLib.Folders import scratchFolder
from LungStrataLib.Packages import ENGINE, Packages
from LungStrataLib.Process import runPython
from LungStrataLib.Tables import readRows

WHEELS_SETTING = "LungStrata/WheelFolder"


def printProgress(stage: str, done: int, total: int) -> None:
    if total == 0 or done in (0, total) or done % max(total // 10, 1) == 0:
        print(f"{stage} {done}/{total}" if total else stage, flush=True)


def options(**values: object) -> list[str]:
    """Command-line options. ``None`` and ``""`` give nothing; a list or tuple repeats its option."""
    return [
        f"--{name.replace('_', '-')}={item}"
        for name, value in values.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None and item != ""
    ]


def columnOptions(columns: Mapping[str, str] | None) -> list[str]:
    """From our name for a column to the table's own."""
    return options(column=[f"{ours}={yours}" for ours, yours in (columns or {}).items() if yours])


class Worker:
    """A call returns when its job is done, and the window stays responsive meanwhile.

    Attributes:
        onProgress: Gets a stage's name, the steps done and the steps in all (0 if unknown). By default it prints.
        packages: The private install.
    """

    def __init__(self) -> None:
        self.onProgress: Callable[[str, int, int], None] = printProgress
        self.packages = Packages()
        self._depth = 0
        self._cancelled = False

    @contextlib.contextmanager
    def job(self) -> Iterator[None]:
        """The span within which ``cancel`` holds. Jobs may nest."""
        if not self._depth:
            self._cancelled = False
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def cancel(self) -> None:
        """Make the running job end its processes and raise ``Cancelled``."""
        self._cancelled = True

    def wait(self) -> None:
        """Let the application handle events, and raise if one of them cancelled the job."""
        slicer.app.processEvents()
        if self._cancelled:
            raise Cancelled

    def install(self, wheels: str | Path | None = None) -> None:
        """Install the dependencies without asking, unless they are there.

        With ``wheels``, the variable ``LUNGSTRATA_WHEELS`` or the panel's wheel folder, no network is used.
        """
        if not self.packages.isInstalled():
            with self.job():
                self.onProgress("Installing packages", 0, 0)
                folder = Path(wheels) if wheels else self._wheelFolder()
                self.packages.install(folder, lambda step: self.onProgress(step, 0, 0), self.wait)

    def run(self, stage: str, *arguments: object) -> None:
        """Run ``lungstrata ARGUMENTS``, showing ``stage`` until it reports its own. Its error becomes ours."""
        with self.job():
            for _ in range(2):
                self._ensureInstalled()
                self.onProgress(stage, 0, 0)
                command = [Launch.__file__, self.packages.folder, ENGINE, *arguments]
                code, errors = runPython(command, self._onLine, self.wait)
                if code != Launch.BROKEN_INSTALL:
                    break
                self.packages.markBroken()
        if code:
            logging.info(errors)
            _, found, message = f"\n{errors}".rpartition("\nError: ")
            lastWords = "\n".join(errors.splitlines()[-5:]) or "It may have run out of memory."
            raise LungStrataError(message if found else f"LungStrata stopped with code {code}.\n{lastWords}")

    def columns(self, table: str | Path) -> list[str]:
        """The names of a table's columns."""
        with scratchFolder() as folder:
            self.run("Reading the table", "columns", Path(table).absolute(), "-o", folder)
            return [row["column"] for row in readRows(folder / "columns.csv")]

    def makeDemo(self, study: str, out: str | Path, cases: int | None) -> Path:
        """Write a study's synthetic cohort into a folder, and return the path of its table."""
        self.run("Drawing phantoms", "demo", study, "--data-only", "-o", Path(out).absolute(), *options(cases=cases))
        return Path(out).absolute() / "synthetic-cohort" / "cohort.csv"

    def _onLine(self, line: str) -> None:
        if line.startswith('{"stage"'):
            step = json.loads(line)
            self.onProgress(step["stage"], step["done"], step["total"])
        else:
            logging.info(line)

    def _wheelFolder(self) -> Path | None:
        folder = os.environ.get("LUNGSTRATA_WHEELS") or qt.QSettings().value(WHEELS_SETTING)
        return Path(folder) if folder else None

    def _ensureInstalled(self) -> None:
        if not self.packages.isInstalled() and slicer.util.mainWindow():
            question = (
                f"LungStrata needs its Python packages, about 1 GB, from {self._wheelFolder() or 'the internet'}. "
                f"They go into {self.packages.folder}, and Slicer's own packages stay as they are.\n\nInstall them now?"
            )
            if not slicer.util.confirmOkCancelDisplay(question):
                raise Cancelled
        self.install()
