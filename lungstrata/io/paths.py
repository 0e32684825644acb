"""File names, and users' text in them."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lungstrata.errors import InputError

IMAGE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr")
SERIES_SUFFIX = ".series"

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".csv.gz")
_PLAIN_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9][A-Za-z0-9_.-]{0,59}(?<!\.)")


def split_image_name(path: Path) -> tuple[str, str]:
    """A file's name without its image suffix, and that suffix in lower case (empty if it is no image's)."""
    if path.suffix.lower() == SERIES_SUFFIX:
        return path.stem, ""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)], suffix


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(_TABLE_SUFFIXES) and not path.is_dir()


def is_series_file(path: Path) -> bool:
    return path.suffix.lower() == SERIES_SUFFIX and not path.is_dir()


def files_in(folder: Path, unreadable: Callable[[OSError], None] | None = None) -> Iterator[str]:
    """The files in a folder and below it, by name, without our caches and the ``._`` companions that macOS adds.

    Links are followed, each folder once. A folder that cannot be listed is an error, unless ``unreadable`` takes it.
    """
    seen = set()

    def walk(parent: str) -> Iterator[str]:
        if (real := os.path.realpath(parent)) in seen:
            return
        seen.add(real)
        try:
            with os.scandir(parent) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if unreadable is None:
                raise InputError(f"{parent}: {error.strerror}") from None
            unreadable(error)
            return
        for entry in entries:
            if entry.is_dir() and entry.name != ".lungstrata":
                yield from walk(entry.path)
            elif entry.is_file() and not entry.name.startswith("._"):
                yield entry.path

    return walk(str(folder))


def safe_name(text: str) -> str:
    """``text`` itself if it is a harmless file name on every system; otherwise a harmless name unique to it."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', text)[:40]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def digest(path: Path) -> str:
    """A fingerprint of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
