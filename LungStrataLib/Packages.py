"""The private folder that holds the engine's dependencies. Slicer's own packages are never changed."""

import hashlib
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import qt

from LungStrataLib.Errors import LungStrataError
from LungStrataLib.Folders import STAGING_PREFIX, stagingFolder
from LungStrataLib.Process import runPython

ENGINE = Path(__file__).resolve().parent.parent
"""The folder that holds the ``lungstrata`` package, in a clone and in the installed extension alike."""

WHEELS_ONLY = ("--only-binary", ":all:", "--no-binary", "autograd-gamma")
"""So that nothing needs a compiler. The exception, which lifelines needs, is pure Python but has no wheel."""

_ABANDONED_AFTER_S = 6 * 3600


class Packages:
    """One install for each Python and each list of requirements. It has its final name only once it is whole."""

    def __init__(self, root: Path | None = None, requirements: Path = ENGINE / "lungstrata/requirements.txt") -> None:
        userData = qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation)
        base = root or Path(os.environ.get("LUNGSTRATA_PACKAGES") or Path(userData, "LungStrata"))
        self.requirements = requirements
        self._prefix = f"{sys.implementation.cache_tag}-{platform.machine()}-"
        self.folder = base.absolute() / (self._prefix + hashlib.sha256(requirements.read_bytes()).hexdigest()[:8])
        self._stamp = self.folder / "complete"

    def isInstalled(self) -> bool:
        return self._stamp.exists()

    def markBroken(self) -> None:
        self._stamp.unlink(missing_ok=True)

    def install(self, wheels: Path | None, onStep: Callable[[str], None], wait: Callable[[], None]) -> None:
        """Install from the package index, or with no network from a folder of ``wheels``."""
        if wheels and not any(wheels.glob("*.whl")):
            raise LungStrataError(f"{wheels} holds no .whl files; choose the folder that `pip wheel` filled.")
        source = ("--no-index", "--find-links", wheels.resolve().as_uri(), *WHEELS_ONLY[:2]) if wheels else WHEELS_ONLY

        def onLine(line: str) -> None:
            if line.lstrip().startswith(("Collecting", "Downloading", "Processing", "Installing collected")):
                onStep(line.strip().split(" (from")[0].split(": ")[0])

        with stagingFolder(self.folder.parent) as work:
            target = Path(work, "packages")
            pip = ["pip", "install", "--target", target, "--no-warn-conflicts", "--no-input", *source]
            code, errors = runPython([*pip, "-r", self.requirements], onLine, wait)
            if code:
                remedy = "Check that it has every wheel for this system" if wheels else "Check the internet connection"
                cause = "\n".join(errors.splitlines()[-4:])
                raise LungStrataError(f"LungStrata's packages could not be installed. {remedy}.\n\n{cause}")
            (target / self._stamp.name).touch()
            if not self.isInstalled():  # or another Slicer was quicker
                shutil.rmtree(self.folder, ignore_errors=True)
                target.rename(self.folder)
        self._removeLeftovers()

    def _removeLeftovers(self) -> None:
        for folder in self.folder.parent.iterdir():
            outdated = folder.name.startswith(self._prefix) and folder != self.folder
            partial = (
                folder.name.startswith(STAGING_PREFIX) and time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S
            )
            if outdated or partial:
                shutil.rmtree(folder, ignore_errors=True)
