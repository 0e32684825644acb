"""File names, and users' text in them."""

import hashlib
import re
from pathlib import Path

IMAGE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr")

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".csv.gz")
_PLAIN_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[A-Za-z0-9][A-Za-z0-9_.-]{0,59}(?<!\.)")


def split_image_name(path: Path) -> tuple[str, str]:
    """A file's name without its image suffix, and that suffix in lower case (empty if it is no image's)."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)], suffix


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(_TABLE_SUFFIXES) and not path.is_dir()


def safe_name(text: str) -> str:
    """``text`` itself if it is a harmless file name on every system; otherwise a harmless name unique to it."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', text)[:40]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def digest(path: Path) -> str:
    """A fingerprint of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
