"""The folder that a command writes. Its files appear together at the end, and never replace someone else's."""

import errno
import json
import os
import platform
import secrets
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
from lungstrata.io.whole import require_whole

_PRIVATE, _MARK = ".lungstrata", "running-"
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "SimpleITK", "pydicom", "scikit-learn", "lifelines", "umap-learn")


@dataclass(frozen=True)
class Results:
    """A result folder while its command runs."""

    folder: Path
    written: Mapping[str, list[str]]
    """Digests of what earlier runs wrote, by name."""

    @property
    def cache(self) -> Path:
        return self.folder / _PRIVATE / "cache"

    @property
    def staging(self) -> Path:
        return self.folder / _PRIVATE / "staging"

    def path(self, name: str) -> Path:
        """Where to write the result that will be called ``name``, which may have folders in it."""
        path = self.staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def require_free(self, name: str) -> None:
        parents = (self.folder / parent for parent in Path(name).parents)
        in_the_way = [path for path in parents if os.path.lexists(path) and not path.is_dir()]
        if os.path.lexists(self.folder / name) and not self.is_ours(name):
            in_the_way.append(self.folder / name)
        if in_the_way:
            raise InputError(
                f"{in_the_way[0]} was not written by LungStrata, or has been edited since, and would be "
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
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the results")
    with _explaining_a_full_disk(folder), _locked(folder / _PRIVATE):
        record = folder / _PRIVATE / "written.json"
        results = Results(folder, _written_earlier(folder, record, command))
        for name in ("run.json", *expected):
            results.require_free(name)
        results.cache.mkdir(exist_ok=True)
        shutil.rmtree(results.staging, ignore_errors=True)
        try:
            yield results
            used = versions()
            if settings.get("engine") == "pyradiomics":
                used["pyradiomics"] = metadata.version("pyradiomics")
            write_json({"command": command, "settings": settings, "versions": used}, results.path("run.json"))
            _publish(results, command, record)
        finally:
            shutil.rmtree(results.staging, ignore_errors=True)


def versions() -> dict[str, str]:
    """Of all that a result depends on."""
    own = {"lungstrata": lungstrata.__version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


def run_marks(folder: Path) -> list[Path]:
    """If a run's cache lies directly in ``folder``, a file that only this run has. An older copy lacks it."""
    return list(folder.glob(f"{_MARK}*")) if folder.name == _PRIVATE else []


@contextmanager
def _locked(private: Path) -> Iterator[None]:
    private.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(private / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{private.parent}: another run is writing to this folder; wait for it, or choose another"
        ) from None
    with lock:
        for of_a_killed_run in private.glob(f"{_MARK}*"):
            of_a_killed_run.unlink()
        mark = private / f"{_MARK}{secrets.token_hex(4)}"
        mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Image and array writers give no error number; they say what was or cannot be written.
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or (not error.errno and "written" in str(error)):
            raise OSError(
                f"{folder}: writing failed, most likely because the disk or your quota is full ({error}); "
                "make room and run again, and finished cases will be reused"
            ) from error
        raise


def _written_earlier(folder: Path, record: Path, command: str) -> dict[str, list[str]]:
    if not record.exists():
        return {}
    try:
        earlier = json.loads(record.read_bytes())
        theirs, files = earlier["command"], dict(earlier["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{record} is damaged; delete it and the old results, or choose another folder") from None
    if theirs != command:
        raise InputError(f"{folder} holds the results of `{theirs}`; choose another output folder")
    return files


def _publish(results: Results, command: str, record: Path) -> None:
    def remember(files: Mapping[str, list[str]]) -> None:
        write_json({"command": command, "files": files}, record.with_suffix(".new"))
        record.with_suffix(".new").replace(record)

    require_whole(results.staging)
    staged = (path for path in sorted(results.staging.rglob("*")) if path.is_file())
    new = {path.relative_to(results.staging).as_posix(): [digest(path)] for path in staged}
    for name in new:
        results.require_free(name)
    # Until the last file has moved, either run's version of a file is ours: the run may be killed in between.
    remember({name: [*results.written.get(name, ()), *new.get(name, ())] for name in {*results.written, *new}})
    for name in results.written.keys() - new.keys():
        if ".." not in Path(name).parts and not Path(name).anchor and results.is_ours(name):
            (results.folder / name).unlink()
    for parent in {(results.folder / name).parent for name in new}:
        parent.mkdir(parents=True, exist_ok=True)  # this takes room, so it comes before any file has moved
    for name in sorted(new, key="run.json".__eq__):
        (results.staging / name).replace(results.folder / name)
    remember(new)
