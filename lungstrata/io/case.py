"""One scan of a study, as files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Case:
    """``files`` maps ``ct``, and any of the cohort's other file columns, to a path."""

    id: str
    files: Mapping[str, Path]
