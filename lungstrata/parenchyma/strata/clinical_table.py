"""The clinical table: lung function, symptoms, visual scores and follow-up, checked for their units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.cohort import FILE_COLUMNS, PATIENT_COLUMNS, check_ids, parse_role, read_rows
from lungstrata.io.tables import Source, column_key, is_missing, parse_numbers
from lungstrata.parenchyma.strata.spellings import squeeze

LUNG_FUNCTION = {
    "fev1_fvc": "FEV1/FVC",
    "dlco_percent": "DLCO, % predicted",
    "tlc_percent": "TLC, % predicted",
    "fev1_percent": "FEV1, % predicted",
    "fvc_percent": "FVC, % predicted",
}
VISUAL = {
    "visual_ground_glass": "Ground glass",
    "visual_reticular": "Reticular",
    "visual_honeycomb": "Honeycomb",
    "visual_emphysema": "Emphysema",
}
SGRQ = {"sgrq": "SGRQ total"} | {f"sgrq_{part}": f"SGRQ {part}" for part in ("symptoms", "activity", "impacts")}

_PREDICTED = "percent of predicted, not litres or a fraction"
_RANGES = {
    "age": (1, 115, "years"),
    "fev1_fvc": (0.1, 1, "the measured ratio, all as fractions or all as percent, not percent of predicted"),
    "dlco_percent": (3, 200, "percent of predicted"),
    "tlc_percent": (15, 250, _PREDICTED),
    "fev1_percent": (7, 200, _PREDICTED),
    "fvc_percent": (9, 200, _PREDICTED),
    "walk_m": (0, 1000, "metres; for feet, name the column walk_ft"),
    "walk_ft": (0, 3300, "feet"),
    "mmrc": (0, 4, "the modified MRC grade, a whole number from 0 to 4 (the MRC grade less 1)"),
    "bmi": (9, 90, "kg/m²"),
    **dict.fromkeys(SGRQ, (0, 100, "the SGRQ score")),
    **dict.fromkeys(VISUAL, (0, 100, "the score of the whole lung")),
}
ROLES = ("id", "patient", "date", "sex", *_RANGES, "time", "event")

_USUAL_NAMES = {
    "sex": ("gender",),
    "sgrq": ("sgrqtotal",),
    "walk_m": ("6mwdm",),
    "age": ("ageyears",),
    "fev1_fvc": ("fev1fvc%", "fev1fvcratio"),
} | {
    role: tuple(role.split("_")[0] + ending for ending in ("%", "%pred", "%predicted", "pp", "pct", "percentpredicted"))
    for role in LUNG_FUNCTION
    if role.endswith("_percent")
}
_OTHER_UNITS = {"walk_m": {"ft", "feet", "yd", "yards"}} | {
    role: {"l", "ml", "litres", "liters", "mmol", "mmhg", "kpa"} for role in LUNG_FUNCTION if role.endswith("_percent")
}
_UNABLE = ("cannotperform", "couldnotperform", "unable", "unabletoperform")
_METRES_PER_FOOT = 0.3048
_ENOUGH_TO_TELL = 10


@dataclass(frozen=True, eq=False)
class Clinical:
    """A clinical table that has been read.

    Attributes:
        path: The file.
        values: By id, those of ``ROLES`` that it has, with ``fev1_fvc`` as a fraction and the walk in metres; and
            ``dlco_unable``.
        scans: By id, as text: ``patient`` and ``date``, empty where they are unknown.
        unused: The columns that have no role.
        synthetic: Whether any row is marked as generated.
        cautions: What a report should say of the table.
    """

    path: Path
    values: pd.DataFrame
    scans: pd.DataFrame
    unused: tuple[str, ...]
    synthetic: bool
    cautions: tuple[str, ...]


def read_clinical(path: Path, columns: Mapping[str, str]) -> Clinical:
    """Read a table with an ``id`` column. ``columns`` gives its own name for any of ``ROLES``."""
    for role, name in columns.items():
        if _OTHER_UNITS.get(role, set()) & set(re.findall("[a-z]+", name.casefold())):
            raise InputError(f"{path}: the column {name!r} names another unit; {role} holds {_RANGES[role][2]}")
    table, source = read_rows(path, columns, ["id"], ROLES)
    check_ids(path, table["id"])
    usual = {squeeze(name): role for role in ROLES for name in (role, *_USUAL_NAMES.get(role, ()))}
    usual |= {squeeze(name): "patient" for name in PATIENT_COLUMNS}
    for name in table.columns.difference(ROLES):
        if usual.get(squeeze(name), "id") not in table:
            table = table.rename(columns={name: usual[squeeze(name)]})

    values = pd.DataFrame({"dlco_unable": False}, table.index)
    if "dlco_percent" in table:
        values["dlco_unable"] = table["dlco_percent"].map(squeeze).isin(_UNABLE)
        table["dlco_percent"] = table["dlco_percent"].mask(values["dlco_unable"], "")
    for role in (role for role in ROLES[3:] if role in table):
        parsed = _measure(table[role], source) if role in _RANGES else parse_role(table[role], source)
        if parsed.notna().any():
            values[role] = parsed
    if "sex" in values:
        _refuse(table["sex"], values["sex"].notna() & ~values["sex"].isin(["M", "F"]), source, "M or F")
    if "walk_ft" in values:
        walk_m = values.pop("walk_ft") * _METRES_PER_FOOT
        values["walk_m"] = values.get("walk_m", walk_m).fillna(walk_m)

    ids, scans = pd.Index(table["id"], name="id"), table.reindex(columns=["patient", "date"], fill_value="")
    passed_over = (*ROLES, *FILE_COLUMNS, "synthetic")
    return Clinical(
        path=path,
        values=values.set_axis(ids),
        scans=scans.mask(scans.apply(is_missing), "").set_axis(ids),
        unused=tuple(name for name in table if column_key(name) not in passed_over),
        synthetic="synthetic" in table and bool(parse_role(table["synthetic"], source).any()),
        cautions=tuple(_doubts(values)),
    )


def _measure(cells: pd.Series, source: Source) -> pd.Series:
    role = str(cells.name)
    low, high, meaning = _RANGES[role]
    values = parse_numbers(cells.str.removesuffix("%").str.strip() if role in LUNG_FUNCTION else cells, source)
    if role == "fev1_fvc" and values.median() > 1:
        values = values / 100
    wrong = (values < low) | (values > high)
    if role == "mmrc":
        wrong |= values % 1 > 0
    elif (role == "dlco_percent" and values.max() < 14) or (role == "walk_m" and values.median() > 700):
        wrong |= values == values.max()
    _refuse(cells, wrong, source, meaning)
    return values


def _refuse(cells: pd.Series, wrong: pd.Series, source: Source, meaning: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        raise InputError(
            f"{source.path}, row {row}: {cells[row]!r} cannot be {cells.name}, which holds {meaning}; convert the "
            "column, or correct or empty the cell"
        )


def _doubts(values: pd.DataFrame) -> list[str]:
    """What is possible, but more often a wrong unit or scale."""
    known = {name: column.dropna() for name, column in values.items() if column.count() >= _ENOUGH_TO_TELL}
    doubts = []
    if "dlco_percent" in known and known["dlco_percent"].max() < 40:
        doubts.append("Every DLCO is under 40. If these are ml/min/mmHg and not percent of predicted, GAP is wrong.")
    if "mmrc" in known and known["mmrc"].min() > 0:
        doubts.append("No mMRC grade is 0. If these are MRC grades (1 to 5), BODE and the GOLD groups are too high.")
    if "walk_m" in known and known["walk_m"].median() > 600:
        doubts.append("Most walks exceed 600 m, which is far for lung disease. If these are feet, BODE is too low.")
    if "fev1_fvc" in known and known["fev1_fvc"].median() > 0.9:
        doubts.append("Most FEV1/FVC ratios exceed 0.9. If these are percent of predicted, GOLD misses obstruction.")
    if ("time" in values) != ("event" in values):
        doubts.append("There are no survival curves: they need both a time and an event column, with values.")
    return doubts
