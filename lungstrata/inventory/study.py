"""Take the inventory of a tree, and write its tables."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from lungstrata.errors import InputError
from lungstrata.inventory import tables
from lungstrata.inventory.choice import choose
from lungstrata.inventory.patients import Patient, gather
from lungstrata.inventory.settings import Settings
from lungstrata.inventory.tables import ROLES, TIMES, Row
from lungstrata.inventory.walk import read_tree
from lungstrata.io.csv_output import write_column, write_pairs, write_rows
from lungstrata.io.dicom_headers import Header, series_key
from lungstrata.io.results import Results, result_folder
from lungstrata.io.series_file import series_text
from lungstrata.progress import Progress, silent

_TABLES = ("cohort.csv", "pre_post.csv", "timepoints.csv", "series.csv", "excluded.csv", "unreadable.csv")


@dataclass(frozen=True, eq=False)
class Inventory:
    """The rows of ``cohort.csv`` and ``series.csv``; the id and reason of each exclusion; each bad file and why."""

    cohort: list[Row]
    series: list[Row]
    excluded: list[tuple[str, str]]
    unreadable: list[tuple[str, str]]


def take_inventory(
    folder: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Inventory:
    """Find every DICOM series in a folder or below it, choose each examination's, and write the cohort into ``out``."""
    folder, settings = Path(folder).resolve(), settings or Settings()
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give the top folder of the DICOM files, unpacked")
    with result_folder(Path(out), "inventory", {"folder": folder, **asdict(settings)}, _TABLES) as results:
        headers = read_tree(folder, jobs, progress)
        damaged = [header for header in headers if header.fault]
        headers = [header for header in headers if not header.fault or header.tags.get("SeriesInstanceUID")]
        if not headers:
            cause = f" ({damaged[0].file}: {damaged[0].fault})" if damaged else ""
            raise InputError(f"{folder}: it holds no readable DICOM file{cause}; give the top folder of an export")
        patients = gather(headers, folder, settings, progress)
        for patient in patients:
            choose(patient, settings)
        _note_losses(patients, damaged)
        _require_unique_ids(patients)
        unreadable = [(os.path.relpath(header.file, folder), str(header.fault)) for header in damaged]
        return _write(results, patients, unreadable, settings)


def _note_losses(patients: list[Patient], damaged: list[Header]) -> None:
    """A file too damaged to name its series leaves no gap if it was the first slice or the last."""
    folders = {header.file.rpartition(os.sep)[0] for header in damaged if not header.tags.get("SeriesInstanceUID")}
    for entry in (entry for patient in patients for entry in patient.entries if entry.usable and folders):
        if entry.stack.is_volume and any(file.rpartition(os.sep)[0] in folders for file in entry.stack.files):
            entry.notes.append("an unreadable file lies beside its own, and may be its first or last slice")


def _require_unique_ids(patients: list[Patient]) -> None:
    seen = set()
    for name in (name for patient in patients for name in tables.visit_ids(patient).values()):
        if name.casefold() in seen:
            raise InputError(f"{name} would name both a patient and another's later visit; use --id folder")
        seen.add(name.casefold())


def _write(
    results: Results, patients: list[Patient], unreadable: list[tuple[str, str]], settings: Settings
) -> Inventory:
    def rows(of: Callable[[Patient], Iterator[Row]]) -> list[Row]:
        return [row for patient in patients for row in of(patient)]

    for patient in patients:
        for entry in filter(tables.has_file, patient.entries):
            text = series_text(entry.stack.files, series_key(entry.stack.tags), results.folder.resolve() / "series")
            results.path(tables.series_name(patient, entry)).write_text(text, "utf-8")
    repeats = ["patient"] if any(len(patient.visits) > 1 for patient in patients) else []
    columns = ["id", *repeats, *["date"] * settings.dates, *ROLES]
    cohort = _write_table(rows(tables.cohort_rows), columns, {"id", "ct", "mask"}, results.path("cohort.csv"))
    columns = ["id", *(f"{role}_{time}" for time in TIMES for role in ROLES)]
    _write_table(rows(tables.pre_post_rows), columns, {"id", "ct_pre", "mask_pre"}, results.path("pre_post.csv"))
    if pairs := rows(tables.timepoint_rows):
        _write_table(pairs, ["id", "timepoint", *ROLES], {"mask"}, results.path("timepoints.csv"))
    series = rows(tables.series_rows)
    write_rows(series, results.path("series.csv"))
    excluded = [(row["id"], row["reason"]) for row in rows(tables.excluded_rows)]
    write_pairs(("id", "reason"), excluded, results.path("excluded.csv"))
    if unreadable:  # a name that is not valid text is shown by its bytes
        shown = ((file.encode(errors="backslashreplace").decode(), why) for file, why in unreadable)
        write_pairs(("file", "reason"), shown, results.path("unreadable.csv"))
    return Inventory(cohort, series, excluded, unreadable)


def _write_table(rows: Iterable[Row], columns: Sequence[str], always: Collection[str], path: Path) -> list[Row]:
    """With those of the columns that some row fills, or that are ``always`` there for a user to fill."""
    rows = list(rows)
    kept = [column for column in columns if column in always or any(column in row for row in rows)]
    rows = [{column: row.get(column) for column in kept} for row in rows]
    if rows:
        write_rows(rows, path)
    else:
        write_column("id", [], path)
    return rows
