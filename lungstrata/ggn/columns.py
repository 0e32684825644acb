"""Which columns of a table are texture features, and whether they are still in their own units."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn.model import COMPACTNESS
from lungstrata.ggn.settings import Settings
from lungstrata.ggn.signs import SIGNS
from lungstrata.io.cohort import ROLES
from lungstrata.io.data_table import DataTable, read_data_table
from lungstrata.io.tables import column_key

MEASURES = (
    "diameter_mm",
    "solid_diameter_mm",
    "nodule_type",
    "long_axis_mm",
    "short_axis_mm",
    "volume_ml",
    "mean_hu",
    "solid_volume_ml",
)
SPHERICITY = "original_shape_Sphericity"

_RADIOMIC = re.compile(r".+_(firstorder|shape|shape2d|glcm|gldm|glrlm|glszm|ngtdm|moments)_.+", re.IGNORECASE)
_CLINICAL = re.compile(
    r"ids?|index|mrn|accession|patient|subject|unnamed|age|sex|gender|bmi|weight|height|smok.*|pack.*|cea|fev|fvc|dlco"
    r"|date|time|years?|months?|days?|event|survival|os|pfs|dfs|recurrence|stage|grade|ki|invasi.*|patholog.*|histolog.*"
    r"|diagnosis|outcome|label|target|probability|prediction|predicted|kvp|thickness|spacing|dose|scanner|site|diameter"
)
_MANY = 50


def read_features(path: str | Path, settings: Settings) -> DataTable:
    """Read a table. The settings' other column names are applied later, by ``with_our_names``."""
    return read_data_table(Path(path), {ours: theirs for ours, theirs in settings.columns.items() if ours in ROLES})


def with_our_names(table: DataTable, settings: Settings, features: Sequence[str] = ()) -> DataTable:
    """Without the ignored columns, and with signs, measures and a model's ``features`` spelt as we do."""
    values = table.values.drop(columns=matching(table, settings.ignore, "--ignore"))
    table = replace(table, values=values.replace([np.inf, -np.inf], np.nan))
    known = {column_key(name): name for name in (*settings.signs, *SIGNS, *MEASURES, *features)}
    mapped = {}
    for ours, theirs in settings.columns.items():
        if column_key(ours) in known:
            mapped[find_column(table, theirs)] = known[column_key(ours)]
        elif ours not in ROLES:
            raise InputError(
                f"--column {ours}={theirs}: {ours!r} is not one of id, patient, {', '.join(known.values())}"
            )
    names = {name: known.get(column_key(name), name) for name in table.values}
    names = {name: f"{name} (table)" if ours in mapped.values() else ours for name, ours in names.items()} | mapped
    return replace(table, values=table.values.rename(columns=names))


def find_column(table: DataTable, name: str) -> str:
    found = [column for column in table.values if column_key(column) == column_key(name)]
    if not found:
        others = [column for column in table.values if not is_radiomic(column)]
        listed = ", ".join(others if len(others) <= 20 else [*others[:10], "...", *others[-10:]]) or "none"
        raise InputError(
            f"{table.path}: there is no column {name!r}; besides ids and radiomic features it has: {listed}"
        )
    return found[0]


def matching(table: DataTable, patterns: Iterable[str], option: str) -> list[str]:
    """The columns that any pattern names. A pattern that names none is a mistake."""
    found: list[str] = []
    for pattern in patterns:
        key = column_key(pattern)
        hits = [name for name in table.values if column_key(name) == key or fnmatchcase(column_key(name), key)]
        if not hits:
            raise InputError(f"{table.path}: {option} {pattern} matches no column; give a name, or a pattern with *")
        found += hits
    return list(dict.fromkeys(found))


def choose_features(
    table: DataTable, patterns: Sequence[str], reserved: Collection[str]
) -> tuple[list[str], dict[str, str], bool]:
    """The texture candidates in the order of their names, why each other column is none, and whether that is a guess.

    Without ``patterns``, they are the columns named as PyRadiomics names them. In another tool's table they are the
    numbers that are not all whole and whose names do not speak of the patient, the scan or the outcome.
    """
    kinds = {name: kind for name, kind in table.values.dtypes.items() if name not in reserved}
    reasons = {name: "not numbers" for name, kind in kinds.items() if kind.kind != "f"}
    for name in filter(is_radiomic, reasons):
        cells = table.values[name].dropna()
        if len(odd := cells[pd.to_numeric(cells, errors="coerce").isna()]):
            raise InputError(
                f"{table.path}, id {odd.index[0]}, column {name!r}: {odd.iloc[0]!r} is not a number; correct it"
            )
    reasons |= {name: "a measure of the nodule, never a texture feature" for name in MEASURES if name in kinds}
    reasons |= dict.fromkeys(table.values.columns[table.values.isna().all()].intersection(kinds), "empty")
    numbers, guessed = [name for name in kinds if name not in reasons], False
    if patterns:
        asked = set(matching(table, patterns, "--feature"))
        reasons |= {name: "not named by --feature" for name in numbers if name not in asked}
    else:
        others = [name for name in numbers if not is_radiomic(name)]
        whole = ~(table.values[others].to_numpy(float) % 1 > 0).any(axis=0)
        doubts = {name: "whole numbers, like ids, ages and codes" for name, w in zip(others, whole, strict=True) if w}
        doubts |= {
            name: "named like a clinical column" for name in others if any(map(_CLINICAL.fullmatch, words(name)))
        }
        radiomic, plausible = len(numbers) - len(others), len(others) - len(doubts)
        guessed = plausible > (max(radiomic, _MANY) if radiomic else 0)
        reasons |= doubts if guessed else dict.fromkeys(others, "not named like a radiomic feature") | doubts
    return sorted(name for name in numbers if name not in reasons), reasons, guessed


def is_radiomic(name: str) -> bool:
    return bool(_RADIOMIC.fullmatch(name))


def words(name: str) -> list[str]:
    """``PatientID_2`` is patient and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def looks_standardised(features: pd.DataFrame) -> bool:
    """Whether three quarters of the columns lie about 0 with an SD near 1, as even a part of a z-scored table does."""
    mean, sd = features.mean(), features.std()
    return bool(
        (sd > 0).any() and ((mean.abs() < 0.6) & sd.between(0.4, 1.8) & (features.min() < 0))[sd > 0].mean() >= 0.75
    )


def with_compactness(values: pd.DataFrame) -> pd.DataFrame:
    """PyRadiomics leaves Compactness1 out by default. It is Sphericity^1.5 / 6π, if that is still in its own units."""
    if COMPACTNESS in values or SPHERICITY not in values or values[SPHERICITY].dtype.kind != "f":
        return values
    if not values[SPHERICITY].dropna().between(0, 1.1, inclusive="right").all():
        return values
    return pd.concat([values, (values[SPHERICITY] ** 1.5 / (6 * np.pi)).rename(COMPACTNESS)], axis=1)


def require_numbers(table: DataTable, names: Iterable[str]) -> None:
    for name in names:
        if name in table.values and table.values[name].dtype.kind != "f":
            raise InputError(f"{table.path}, column {name!r}: it holds text; give numbers, or use --ignore {name}")
