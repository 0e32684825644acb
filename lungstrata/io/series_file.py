"""A ``.series`` file names the DICOM files of one series, wherever they lie, and stands for them as a path."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from lungstrata.errors import InputError
from lungstrata.io.dicom_headers import Header, read_headers, series_key

_FORMAT_VERSION = 1


def series_text(files: Sequence[str], key: str, home: Path) -> str:
    """The content of such a file in the folder ``home``. ``key`` is the ``series_key`` of the absolute ``files``."""
    folder = os.path.commonpath(list({file.rpartition(os.sep)[0] + os.sep for file in files}))
    try:
        relative = Path(os.path.relpath(folder, home)).as_posix()
    except ValueError:  # on another drive
        relative = None
    names = sorted(file[len(folder) :].lstrip(os.sep).replace(os.sep, "/") for file in files)
    content = {"format_version": _FORMAT_VERSION, "series": key, "folder": folder, "relative_folder": relative}
    return json.dumps(content | {"files": names}, indent=1) + "\n"


def listed_files(path: Path) -> list[Path]:
    """The files, which must all be there: where they were, or else where they are if both were moved together."""
    return _read(path)[1]


def listed_headers(path: Path) -> list[Header]:
    """Exports reuse names such as IM0001, so each file must still be of the series that was listed."""
    key, files = _read(path)
    headers = []
    for file in files:
        own = read_headers(str(file))
        if not own or own[0].fault:
            raise InputError(f"{file}: {own[0].fault if own else 'not a readable DICOM file'}; copy or export it again")
        if series_key(own[0].tags) != key:
            raise InputError(f"{path}: its files now hold another series; run `lungstrata inventory` again")
        headers += own
    return headers


def _read(path: Path) -> tuple[str, list[Path]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder; check the path")
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] != _FORMAT_VERSION or not content["files"]:
            raise ValueError
        key, folder = content["series"], Path(content["folder"])
        if not folder.is_dir() and content["relative_folder"]:
            folder = path.parent / content["relative_folder"]
        files = sorted(folder / name for name in content["files"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path}: not a series file of this version; run `lungstrata inventory` again") from None
    if gone := sum(not file.is_file() for file in files):
        raise InputError(
            f"{path}: {gone} of its {len(files)} files are gone; put them back, or run `lungstrata inventory` again"
        )
    return key, files
