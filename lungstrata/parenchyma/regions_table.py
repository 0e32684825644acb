"""Regional volumes of the seven patterns: our ``regions.csv``, or another tool's table, long or wide."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.cohort import PATIENT_COLUMNS, check_ids, read_rows
from lungstrata.io.tables import Source, column_names, is_missing, parse_numbers, parse_yes_no, read_table
from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.strata import spellings

ROLES = ("id", "patient", "date", "region", "pattern", "volume_ml")
NOTES = ("patient", "date", "classifier", "synthetic")

_USUAL_NAMES = {
    "id": ("id", "scanid", "scan", "caseid", "case", "studyid", *map(spellings.squeeze, PATIENT_COLUMNS)),
    "patient": tuple(map(spellings.squeeze, PATIENT_COLUMNS)),
    "date": ("date", "scandate", "studydate", "ctdate"),
    "region": ("region", "zone", "lungregion", "lungzone", "lobe"),
    "pattern": ("pattern", "class", "tissue", "texture", "label"),
    "classifier": ("classifier",),
    "synthetic": ("synthetic",),
}
_CELLS = list(product(REGIONS, PATTERNS))
_SUMMARY_IDS = ("total", "totals", "grandtotal", "sum", "mean", "average", "median", "sd")
_USUAL_LUNG_ML = (500, 12_000)
_ZERO_ADVICE = "write 0 where there is none, or pass --absent-zero"


@dataclass(frozen=True, eq=False)
class Regions:
    """Scans in the order of their ids.

    Attributes:
        path: Where they were read from.
        scans: By id, as text: ``patient`` and ``date``, empty where they are unknown.
        volumes_ml: (scans, 6 regions, 7 patterns). No lung is empty.
        excluded: The reason for each scan that cannot be used, by id.
        classifier: The fingerprint of the classifier that made the volumes, if LungStrata did.
        synthetic: Whether any scan is marked as generated.
        cautions: What a report should say of the table.
    """

    path: Path
    scans: pd.DataFrame
    volumes_ml: np.ndarray
    excluded: Mapping[str, str]
    classifier: str | None
    synthetic: bool
    cautions: tuple[str, ...]


def read_regions(
    path: Path, columns: Mapping[str, str] | None = None, *, optional: Collection[str] = (), absent_zero: bool = False
) -> Regions:
    """Read a table, or the ``regions.csv`` in a folder. The rest of a result of ``classify`` adds to it.

    An absent row means 0 ml only where the table plainly leaves its zeros out: it holds none, and the scan has a row
    in every region. Any other scan with a gap is excluded, unless ``absent_zero``.

    Args:
        path: The table or folder.
        columns: The table's own name for any of ``ROLES``.
        optional: Roles whose name in ``columns`` is another table's. It only holds here for want of our own.
        absent_zero: Take every absent row or column as 0 ml. An empty cell is still unknown.
    """
    path = path / "regions.csv" if path.is_dir() else path
    table, source, ml_per_unit = _read(path, columns or {}, optional)
    table = _name_scans(path, table)
    cells = _long(table, source, ml_per_unit) if "volume_ml" in table else _wide(table, source, absent_zero)
    cases, unclassified = _classified(path)
    notes = _notes(path, table, cases)
    shape = len(notes), len(REGIONS), len(PATTERNS)
    volumes_ml, present = np.zeros(shape), np.zeros(shape, bool)
    axes = {"id": notes.index, "region": pd.Index(REGIONS), "pattern": pd.Index(PATTERNS)}
    places = tuple(names.get_indexer(cells[column]) for column, names in axes.items())
    volumes_ml[places], present[places] = cells["volume_ml"], True
    if absent_zero:
        present[:] = True
    sparse = not (cells["volume_ml"] == 0).any()
    faults = pd.Series([_fault(*scan, sparse) for scan in zip(volumes_ml, present, strict=True)], notes.index)
    summaries = notes.index.map(spellings.squeeze).isin(_SUMMARY_IDS)
    faults[summaries] = "this row sums up the table; if it is a scan, give it another id"
    usable = (faults == "").to_numpy()
    if not usable.any():
        raise InputError(f"{path}: no scan can be used. {faults.index[0]}: {faults.iloc[0]}")
    classifiers = sorted(set(notes["classifier"][usable]) - {""})
    if len(classifiers) > 1:
        raise InputError(
            f"{path}: its volumes come from different classifiers ({', '.join(classifiers[:5])}); classify all scans "
            "with one"
        )
    return Regions(
        path=path,
        scans=notes.loc[usable, ["patient", "date"]],
        volumes_ml=volumes_ml[usable],
        excluded=faults[~usable].to_dict()
        | {name: why for name, why in unclassified.items() if name not in notes.index},
        classifier=classifiers[0] if classifiers else None,
        synthetic=bool(parse_yes_no(notes["synthetic"], source).any()),
        cautions=(
            *_check_units(path, volumes_ml[usable]),
            *_check_gaps(present[usable]),
            *_stand_ins(notes["patient"], usable),
            *_flagged(cases, notes.index[usable]),
        ),
    )


def _read(path: Path, columns: Mapping[str, str], optional: Collection[str]) -> tuple[pd.DataFrame, Source, float]:
    """The table with its columns named after their roles, and the unit of a long table's volumes."""
    header = column_names(path)
    named = {spellings.squeeze(name): name for name in header}
    found = {role: next((named[n] for n in names if n in named), "") for role, names in _USUAL_NAMES.items()}
    volumes = [name for name in header if spellings.ml_per_unit(name)]
    found["volume_ml"] = min(volumes, key=lambda name: spellings.squeeze(name) != "volumeml", default="")
    for role, name in columns.items():
        if role not in ROLES:
            raise InputError(f"there is no column role {role!r}; choose from: {', '.join(ROLES)}")
        if role in optional and role in named:
            continue
        if spellings.squeeze(name) in named:
            found[role] = named[spellings.squeeze(name)]
        elif role not in optional:
            raise InputError(f"{path}: there is no column {name!r} (it has: {', '.join(header[:12])})")
    is_long = bool(found["region"] or found["pattern"]) or not any(map(spellings.wide_readings, header))
    for role in ("id", "region", "pattern", "volume_ml") if is_long else ("id",):
        if not found[role]:
            raise InputError(
                f"{path}: no column holds the {role} (it has: {', '.join(header[:12])}). Give the columns id, region, "
                f"pattern and volume_ml, or map yours as in --column {role}=NAME; or a row a scan, with columns named "
                "like left_upper_normal"
            )
    roles = {role: name for role, name in found.items() if name and (is_long or role != "volume_ml")}
    table, source = read_table(path, list(roles.values()))
    table = table.assign(**{role: table[name] for role, name in roles.items()})
    table = table if is_long else table.drop(columns="volume_ml", errors="ignore")
    return table, source, spellings.ml_per_unit(found["volume_ml"]) or 1


def _name_scans(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Where one id has several dates, it is a patient's, and the scans become ``ID/DATE``."""
    if (table["id"] == "").any():
        row = (table["id"] == "").idxmax()
        raise InputError(f"{path}, row {row}: the id is empty; give every row one, or delete the row")
    if "date" in table and (table["date"][table["date"] != ""].groupby(table["id"]).nunique() > 1).any():
        patients = (
            table["patient"].mask(is_missing(table["patient"]), table["id"]) if "patient" in table else table["id"]
        )
        table = table.assign(patient=patients, id=table["id"] + "/" + table["date"])
    check_ids(path, table["id"].drop_duplicates() if "volume_ml" in table else table["id"])
    return table


def _long(table: pd.DataFrame, source: Source, ml_per_unit: float) -> pd.DataFrame:
    def named(role: str, read: Callable[[str], str | None], choices: tuple[str, ...]) -> pd.Series:
        names = table[role].map({cell: read(cell) for cell in table[role].unique()})
        if names.isna().any():
            row = names.isna().idxmax()
            raise InputError(
                f"{source.path}, row {row}: {table[role][row]!r} does not name one {role}; use {', '.join(choices)}, "
                "or delete such rows if they are not lung tissue"
            )
        return names

    cells = table[["id"]].assign(
        region=named("region", spellings.region_named, REGIONS),
        pattern=named("pattern", spellings.pattern_named, PATTERNS),
    )
    cells = cells[(cells["region"] != spellings.TOTAL) & (cells["pattern"] != spellings.TOTAL)]
    if cells.duplicated().any():
        row = cells.duplicated().idxmax()
        name, region, pattern = cells.loc[row]
        raise InputError(
            f"{source.path}, row {row}: {name} has a second volume of {pattern} in {region}; give each scan its own id "
            "or date, and each region and pattern one row"
        )
    return cells.assign(volume_ml=ml_per_unit * _numbers(table["volume_ml"][cells.index], source))


def _wide(table: pd.DataFrame, source: Source, absent_zero: bool) -> pd.DataFrame:
    parts: dict[tuple[str, str], pd.Series] = {}
    for name in table:
        readings = spellings.wide_readings(name)
        if len(readings) > 1:
            raise InputError(f"{source.path}: the column {name!r} has several meanings; name it like left_upper_normal")
        for region, pattern, ml_per_unit in readings:
            if (region, pattern) in parts:
                raise InputError(
                    f"{source.path}: the columns {parts[region, pattern].name!r} and {name!r} both hold {pattern} in "
                    f"{region}; delete one"
                )
            if spellings.TOTAL not in (region, pattern):
                parts[region, pattern] = ml_per_unit * _numbers(table[name], source)
    absent = ["_".join(cell) for cell in _CELLS if cell not in parts]
    if absent and not (absent_zero and parts):
        raise InputError(
            f"{source.path}: {len(absent)} of the 42 columns of volumes are absent or named in an unknown way "
            f"({', '.join(absent[:7])}); add or rename them, or pass --absent-zero if they are all 0"
        )
    return pd.concat(
        table[["id"]].assign(region=region, pattern=pattern, volume_ml=values)
        for (region, pattern), values in parts.items()
    )


def _numbers(cells: pd.Series, source: Source) -> pd.Series:
    """Plain numbers, which nearly all tables hold, skip the slow and careful reading."""
    if not source.semicolons and not "".join(cells).strip("0123456789.eE+-"):
        with suppress(ValueError):
            return cells.astype(float)
    return parse_numbers(cells, source)


def _classified(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows of ``cases.csv`` and the scans that were excluded, if the table is in a result of ``classify``."""
    cases, excluded = path.with_name("cases.csv"), path.with_name("excluded.csv")
    if not (path.name == "regions.csv" and cases.is_file() and "classifier" in column_names(cases)):
        return pd.DataFrame(columns=["id"]), {}
    lost = read_table(excluded, ["id", "reason"])[0][["id", "reason"]].to_numpy() if excluded.is_file() else []
    return read_rows(cases, {}, ["id"])[0], {name: f"not classified: {reason}" for name, reason in lost}


def _notes(path: Path, table: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """``NOTES`` for each scan, by sorted id."""
    notes = pd.DataFrame("", pd.Index(sorted(set(table["id"])), name="id"), NOTES, object)
    for file, rows in ((path.with_name("cases.csv"), cases), (path, table)):
        for name in (name for name in NOTES if name in rows):
            given = rows[["id", name]].drop_duplicates()
            given = given[~is_missing(given[name]) & given["id"].isin(notes.index)]
            if given["id"].duplicated().any():
                row = given["id"].duplicated().idxmax()
                raise InputError(f"{file}, row {row}: {given['id'][row]} has a second {name}; give each scan one")
            notes.loc[given["id"], name] = given[name].to_numpy()
    return notes


def _fault(volumes_ml: np.ndarray, present: np.ndarray, sparse: bool) -> str:
    """Why a scan cannot be used, or nothing."""

    def first(flags: np.ndarray) -> str:
        return "{1} in {0}".format(*_CELLS[flags.argmax()])

    if not np.isfinite(volumes_ml).all():
        return f"the volume of {first(~np.isfinite(volumes_ml))} is missing; fill it in, with 0 if there is none"
    if (volumes_ml < 0).any():
        return f"the volume of {first(volumes_ml < 0)} is negative; correct it"
    if not present.any(axis=1).all():
        return f"it has no row for the region {REGIONS[present.any(axis=1).argmin()]}; {_ZERO_ADVICE}"
    if not (sparse or present.all()):
        return f"it has no row for {first(~present)}, though the table lists other zeros; {_ZERO_ADVICE}"
    return "" if volumes_ml.any() else "all its volumes are 0; check its lung mask"


def _check_units(path: Path, volumes_ml: np.ndarray) -> list[str]:
    regions_ml, lungs_ml = volumes_ml.sum(axis=2), volumes_ml.sum(axis=(1, 2))
    for whole, least in ((1, 0.97), (100, 85)):  # a tool may leave vessels out of its percentages
        if ((regions_ml == 0) | ((regions_ml >= least) & (regions_ml <= 1.03 * whole))).all():
            raise InputError(
                f"{path}: every region adds up to about {whole}, so these are shares, and the regions' sizes are lost; "
                "give volumes in ml"
            )
    low, high = _USUAL_LUNG_ML
    unusual = lungs_ml[(lungs_ml < low) | (lungs_ml > high)]
    if not len(unusual):
        return []
    return [
        f"{len(unusual)} of {len(lungs_ml)} lungs lie outside {low} to {high:,} ml (one has {unusual[0]:.6g}). Check "
        "the unit and the masks. The unit does not change a stratum, but it changes glyph sizes and reported volumes."
    ]


def _check_gaps(present: np.ndarray) -> list[str]:
    if present.all():
        return []
    never = [pattern for place, pattern in enumerate(PATTERNS) if not present[..., place].any()]
    unseen = f" No scan has a row for {', '.join(never)}: check that the tool measures it." if never else ""
    return [f"The table lists no zeros, so its {np.sum(~present)} absent rows were taken as 0 ml.{unseen}"]


def _stand_ins(patients: pd.Series, usable: np.ndarray) -> list[str]:
    named = patients.str.casefold()
    both = patients[~usable & (named != "") & named.isin(named[usable])].unique()
    caution = (
        f"Some patients have an excluded scan and a usable one ({len(both)}): {', '.join(both[:5])}. Where the "
        "excluded one came first, a later scan counts as the first; check that the clinical data are of that date."
    )
    return [caution] if len(both) else []


def _flagged(cases: pd.DataFrame, ids: pd.Index) -> list[str]:
    flagged = cases[cases["id"].isin(ids) & (cases.get("cautions", "") != "")]
    if flagged.empty:
        return []
    name, caution = flagged.iloc[0][["id", "cautions"]]
    return [f"The classifier has cautions on {len(flagged)} of {len(ids)} scans, in its cases.csv. {name}: {caution}"]
