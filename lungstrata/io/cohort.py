"""A cohort: the cases of a study, their files and their clinical data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.case import Case
from lungstrata.io.dicom_headers import read_headers
from lungstrata.io.paths import is_table, split_image_name
from lungstrata.io.tables import Source, column_key, is_missing, parse_column, parse_numbers, parse_yes_no, read_table

FILE_COLUMNS = ("ct", "mask", "lungs", "body", "transform", "vertebrae")
ROLES = (
    "id",
    *FILE_COLUMNS,
    "segment",
    "synthetic",
    "patient",
    "reader",
    "timepoint",
    "time",
    "event",
    "sex",
    "scanner",
    "kernel",
    "slice_thickness_mm",
)

PATIENT_COLUMNS = ("patient", "patient_id", "patientid", "subject", "subject_id", "subjectid", "mrn")

_PET_COLUMNS = ("pet", "pet_mask")
_SCAN_COLUMNS = ("ct", "ct_pre", "pet_pre", "ct_post", "pet_post")
_SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "woman": "F"}


@dataclass(frozen=True, eq=False)
class Cohort:
    """Cases in the order of their ids, so that nothing depends on the order of rows.

    Attributes:
        cases: The cases.
        clinical: Every column that is not a file's, indexed by id: floats, or text for categories.
    """

    cases: list[Case]
    clinical: pd.DataFrame

    @property
    def synthetic(self) -> bool:
        """Whether the table marks any case as generated, which a report must then say."""
        return "synthetic" in self.clinical and bool(self.clinical["synthetic"].any())


def read_cohort(path: Path, columns: Mapping[str, str] | None = None, *, single_scan: bool = False) -> Cohort:
    """Read a table, or a folder with an image file or a DICOM folder for each case.

    Args:
        path: The table or folder.
        columns: The table's own name for any of ``ROLES``, as in ``{"id": "PatientID"}``.
        single_scan: Also accept one image file or the folder of one DICOM series, as a cohort of one.
    """
    path = path.absolute()  # worker processes are reused, and keep the working folder that they began in
    if path.is_dir():
        scans = _scans_in(path)
        if single_scan and (not scans or any(map(_is_dicom, path.iterdir()))):
            scans = [(path.resolve().name, path)]
    elif is_table(path) or not path.exists():
        return _from_table(path, columns or {})
    elif single_scan:
        scans = [(split_image_name(path)[0], path)]
    else:
        raise InputError(f"{path}: a cohort is a CSV or Excel table, or a folder of scans")
    ids = pd.Series([name for name, _ in scans], dtype=object)
    check_ids(path, ids)
    cases = sorted((Case(name, {"ct": scan}) for name, scan in scans), key=lambda case: case.id)
    return Cohort(cases, pd.DataFrame(index=pd.Index([case.id for case in cases], name="id")))


def _is_dicom(path: Path) -> bool:
    return path.is_file() and any(not header.fault for header in read_headers(str(path)))


def _scans_in(folder: Path) -> list[tuple[str, Path]]:
    scans = []
    for entry in sorted(folder.iterdir()):
        stem, suffix = split_image_name(entry)
        if entry.name.startswith(".") or (entry / ".lungstrata").exists():
            continue
        if entry.is_dir():
            images = [file for file in sorted(entry.iterdir()) if split_image_name(file)[1]]
            named_ct = [file for file in images if split_image_name(file)[0].lower() == "ct"]
            lone = images if len(images) == 1 and not any(map(_is_dicom, entry.rglob("*"))) else []
            scans.append((entry.name, (named_ct or lone or [entry])[0]))
        elif suffix:
            scans.append((stem, entry))
    return scans


def read_rows(
    path: Path, columns: Mapping[str, str], required: Sequence[str], more_roles: Sequence[str] = ()
) -> tuple[pd.DataFrame, Source]:
    """A table as text, with every column that has one of the ``ROLES`` named after it, and an id in every row."""
    known = (*ROLES, *more_roles)
    unknown = set(columns) - set(known)
    if unknown:
        raise InputError(f"there is no column role {min(unknown)!r}; choose from: {', '.join(known)}")
    table, source = read_table(path, list(({role: role for role in required} | dict(columns)).values()))
    roles = {role: role for role in known if role not in columns} | {column_key(n): role for role, n in columns.items()}
    # A column that bears the name of a role given to another one is kept, under a name of its own.
    table = table.rename(columns=lambda n: roles.get(column_key(n), f"{n} (table)" if column_key(n) in known else n))
    unnamed = table.index[table["id"] == ""]
    if len(unnamed):
        raise InputError(f"{path}, row {unnamed[0]}: the id is empty; give every row one, or delete the row")
    return table, source


def _from_table(path: Path, columns: Mapping[str, str]) -> Cohort:
    table, source = read_rows(path, columns, ["id", "ct"])
    check_ids(path, table["id"])
    table = table.sort_values("id")

    files = {name: table[name].mask(is_missing(table[name])) for name in FILE_COLUMNS if name in table}
    cases = [
        Case(name, {role: resolve(path, cells[row]) for role, cells in files.items() if pd.notna(cells[row])})
        for row, name in table["id"].items()
    ]
    clinical = pd.DataFrame(
        {name: parse_role(table[name], source) for name in table if name not in ("id", *FILE_COLUMNS, *_PET_COLUMNS)},
        index=table.index,
    )
    return Cohort(cases, clinical.set_axis(pd.Index(table["id"], name="id")))


def read_patients(path: Path, table: pd.DataFrame) -> pd.Series | None:
    """Each row's patient, from a column that names one; or else, where rows share a scan, the first id of that scan."""
    columns = {column_key(name): table[name] for name in table}
    for cells in (columns[name] for name in PATIENT_COLUMNS if name in columns):
        unnamed = is_missing(cells)
        if not unnamed.any():
            return cells.groupby(cells.str.casefold()).transform("min")
        if not unnamed.all():
            raise InputError(f"{path}, row {unnamed.idxmax()}: {cells.name} is empty; give every row one")
    scans = table["id"]
    for cells in (columns[name] for name in reversed(_SCAN_COLUMNS) if name in columns):
        scans = scans.where(is_missing(cells), cells.map(lambda cell: str(resolve(path, cell))))
    shared = scans.duplicated().any() and any(name in columns for name in _SCAN_COLUMNS)
    return table["id"].groupby(scans.to_numpy()).transform("min") if shared else None


def parse_role(cells: pd.Series, source: Source) -> pd.Series:
    """A column of text as its name says that it is meant, or else as its cells suggest."""
    if cells.name in ("event", "synthetic"):
        return parse_yes_no(cells, source)
    if cells.name in ("patient", "reader", "timepoint", "segment", "scanner", "kernel"):
        return cells.mask(is_missing(cells))
    if cells.name == "sex":
        return cells.map(lambda cell: _SEXES.get(cell.casefold(), cell)).mask(is_missing(cells))
    if cells.name not in ("time", "slice_thickness_mm"):
        return parse_column(cells, source)
    values = parse_numbers(cells, source)
    if (values < 0).any():
        row = values.idxmin()
        raise InputError(
            f"{source.path}, row {row}, column {cells.name!r}: {cells[row]} is negative; correct or empty it"
        )
    return values


def check_ids(path: Path, ids: pd.Series) -> None:
    if ids.empty:
        raise InputError(f"{path}: there are no cases in it; give a table with rows, or a folder with scans")
    # Letter case does not part two ids: their files would be one on Windows and macOS.
    repeated = sorted(set(ids[ids.str.casefold().duplicated(keep=False)]))
    if repeated:
        raise InputError(f"{path}: these ids appear more than once: {', '.join(repeated[:20])}; give each scan its own")


def resolve(table: Path, cell: str) -> Path:
    """The file that a table's cell names."""
    return table.parent / Path(PureWindowsPath(cell.strip('"')).as_posix()).expanduser()
