"""The folder that a command writes. Its files appear together at the end, and never replace someone else's."""

import json
import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import lungstrata
from lungstrata.errors import InputError
from lungstrata.io.paths import digest

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "SimpleITK", "pydicom", "scikit-learn", "lifelines", "umap-learn")


@dataclass(frozen=True)
class Results:
    """A result folder while its command runs."""

    folder: Path
    written: Mapping[str, list[str]]
    """Digests of what earlier runs wrote, by name."""

    @property
    def cache(self) -> Path:
        return self.folder / ".lungstrata" / "cache"

    @property
    def staging(self) -> Path:
        return self.folder / ".lungstrata" / "staging"

    def path(self, name: str) -> Path:
        """Where to write the result that will be called ``name``, which may have folders in it."""
        path = self.staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def require_free(self, name: str) -> None:
        if (self.folder / name).exists() and not self.is_ours(name):
            raise InputError(
                f"{self.folder / name} was not written by LungStrata, or has been edited since, and would be "
                "overwritten; move it, or choose another output folder"
            )

    def is_ours(self, name: str) -> bool:
        return (self.folder / name).is_file() and digest(self.folder / name) in self.written.get(name, ())


def write_json(content: object, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n", "utf-8")


@contextmanager
def result_folder(
    folder: Path, command: str, settings: Mapping[str, Any], expected: Sequence[str] = ()
) -> Iterator[Results]:
    """Lock a folder for one run. If the run succeeds, its files and ``run.json`` replace the last run's.

    ``settings`` is recorded as it stands at the end. If someone else's file has one of the ``expected`` names, the run
    is refused at once instead of at the end.
    """
    folder = folder.absolute()
    private = folder / ".lungstrata"
    private.mkdir(parents=True, exist_ok=True)
    record = private / "written.json"
    try:
        lock = FileLock(private / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another run is writing to this folder; wait for it, or choose another") from None
    with lock:
        earlier: dict[str, Any] = (
            json.loads(record.read_bytes()) if record.exists() else {"command": command, "files": {}}
        )
        if earlier["command"] != command:
            raise InputError(f"{folder} holds the results of `{earlier['command']}`; choose another output folder")
        results = Results(folder, earlier["files"])
        for name in ("run.json", *expected):
            results.require_free(name)
        shutil.rmtree(results.staging, ignore_errors=True)
        yield results

        versions = {"lungstrata": lungstrata.__version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in _LIBRARIES}
        if settings.get("engine") == "pyradiomics":
            versions["pyradiomics"] = metadata.version("pyradiomics")
        write_json({"command": command, "settings": settings, "versions": versions}, results.path("run.json"))
        _publish(results, command, record)


def _publish(results: Results, command: str, record: Path) -> None:
    def remember(files: Mapping[str, list[str]]) -> None:
        write_json({"command": command, "files": files}, record.with_suffix(".new"))
        record.with_suffix(".new").replace(record)

    staged = (path for path in sorted(results.staging.rglob("*")) if path.is_file())
    new = {path.relative_to(results.staging).as_posix(): [digest(path)] for path in staged}
    for name in new:
        results.require_free(name)
    # Until the last file has moved, either run's version of a file is ours: the run may be killed in between.
    remember({name: [*results.written.get(name, ()), *new.get(name, ())] for name in {*results.written, *new}})
    for name in results.written.keys() - new.keys():
        if ".." not in Path(name).parts and not Path(name).anchor and results.is_ours(name):
            (results.folder / name).unlink()
    for name in new:
        (results.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (results.staging / name).replace(results.folder / name)
    remember(new)
    shutil.rmtree(results.staging)
