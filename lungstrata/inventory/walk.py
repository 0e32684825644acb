"""Read the header of every file in a tree."""

import itertools
from pathlib import Path

from lungstrata.batch import Failure, run_all
from lungstrata.errors import InputError
from lungstrata.io.dicom_headers import Header, read_headers
from lungstrata.io.paths import files_in
from lungstrata.progress import Progress

MAX_FILES = 5_000_000
"""The headers of so many take about 4 GB."""

_BATCH_FILES = 2000
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".iso")


def read_tree(folder: Path, jobs: int | None, progress: Progress) -> list[Header]:
    """The headers in the order of their paths. A folder that cannot be listed, or an archive, has one with a fault."""
    headers: list[Header] = []
    listing = files_in(folder, lambda error: headers.append(Header(error.filename, {}, error.strerror)))
    batches: dict[str, list[str]] = {}
    progress("Listing files", 0, 1)
    while batch := list(itertools.islice(listing, _BATCH_FILES)):
        batches[str(len(batches))] = batch
        if len(batches) * _BATCH_FILES > MAX_FILES:
            raise InputError(f"{folder}: it holds over {MAX_FILES:,} files, which is the limit; take it in parts")
    progress("Listing files", 1, 1)
    count = sum(map(len, batches.values()))

    def in_files(stage: str, done: int, total: int) -> None:
        progress(stage, min(done * _BATCH_FILES, count), count)

    for name, read in run_all(_read, batches, stage="Reading headers", jobs=jobs, progress=in_files).items():
        if isinstance(read, Failure):  # to go on would drop patients unseen
            raise InputError(f"{batches[name][0]}, or a file soon after it: {read.reason}")
        headers += read
    return headers


def _read(files: list[str]) -> list[Header]:
    headers = []
    for file in files:
        if file.lower().endswith(_ARCHIVES):
            headers.append(Header(file, {}, "an archive; unpack it, if it holds scans"))
        else:
            headers += read_headers(file)
    return headers
