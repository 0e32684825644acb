"""Folders that last for one job."""

import contextlib
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from LungStrataLib.Errors import LungStrataError

STAGING_PREFIX = "lungstrata-partial-"


@contextlib.contextmanager
def scratchFolder() -> Iterator[Path]:
    """A folder for one job's files, which may hold a patient's images and so is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="LungStrata-", ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        except LungStrataError as error:  # the name of a file in here means nothing to the user
            error.args = (re.sub(rf"^.*?{re.escape(Path(folder).name)}[^:]*: ", "", str(error)),)
            raise


@contextlib.contextmanager
def stagingFolder(parent: Path) -> Iterator[Path]:
    """A folder for files that are moved into place once whole. Unlike tempfile's, it gives them the usual rights."""
    folder = parent / f"{STAGING_PREFIX}{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
