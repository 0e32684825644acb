"""The nodules of a table that have an outcome, with their columns sorted by role."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn.columns import choose_features, find_column, is_radiomic, require_numbers, words
from lungstrata.ggn.settings import Settings
from lungstrata.ggn.signs import SIGNS, read_sign
from lungstrata.io.data_table import DataTable
from lungstrata.io.tables import column_key

COPY = "a copy of the outcome"

_HISTOLOGY = dict.fromkeys(("iac", "ia", "invasive", "invasive_adenocarcinoma"), 1.0)
_HISTOLOGY |= dict.fromkeys(("aah", "ais", "mia", "non_invasive", "noninvasive", "pre_invasive", "preinvasive"), 0.0)
_YES_NO = {"yes": "1", "true": "1", "no": "0", "false": "0"}
"""A column of these words has been read as numbers."""
_DIAMETERS = ("diameter_mm", "diameter", "original_shape_Maximum2DDiameterSlice")
_PRIVATE = {"id", "mrn", "accession", "unnamed", "name", "birth", "dob", "date"}
_MOST_CLINICAL = 40


@dataclass(frozen=True, eq=False)
class Sample:
    """Nodules in the order of their ids.

    Attributes:
        table: All rows of the table.
        outcome: The outcome's column.
        y: 1 for invasive, 0 for not.
        patients: Each nodule's patient; its own id if the table names none.
        signs: 1, 0 or NaN.
        features: The texture candidates.
        unused: Why each column that is neither of those is no candidate.
        guessed: The candidates were told from the other columns by their values, not their names.
        excluded: Why each other row is left out, by id.
    """

    table: DataTable
    outcome: str
    y: pd.Series
    patients: pd.Series
    signs: pd.DataFrame
    features: pd.DataFrame
    unused: Mapping[str, str]
    guessed: bool
    excluded: Mapping[str, str]

    def without(self, reasons: Mapping[str, str]) -> Sample:
        """Exclude nodules, given the reason for each id."""
        kept = ~self.y.index.isin(reasons)
        rows = {name: getattr(self, name)[kept] for name in ("y", "patients", "signs", "features")}
        return replace(self, **rows, excluded={**self.excluded, **reasons})

    def column(self, name: str) -> pd.Series | None:
        """A column for these nodules, if the table has any value in it."""
        values = self.table.values[name][self.y.index] if name in self.table.values else None
        return values if values is not None and values.notna().any() else None

    def diameter(self) -> pd.Series | None:
        """The mean diameter; or failing that PyRadiomics' longest axial one. Its name says which."""
        found = (self.column(name) for name in _DIAMETERS)
        return next((values for values in found if values is not None and values.dtype.kind == "f"), None)

    def types(self) -> pd.Series | None:
        types = self.column("nodule_type")
        if types is None or types.dtype.kind != "f":
            return types
        return types.map(lambda number: f"type {number:g}", na_action="ignore")

    def described(self) -> pd.DataFrame:
        """The variables of the cohort table: clinical columns, measures and signs."""
        values = self.table.values.loc[self.y.index]
        apart = {*self.features, *self.signs, self.outcome, self.patients.name, "nodule_type"}
        names = [name for name in values if not (name in apart or is_radiomic(name) or _PRIVATE & set(words(name)))]
        # Text that few nodules share is names or notes.
        names = [name for name in names if values[name].dtype.kind == "f" or values[name].nunique() <= len(values) / 3]
        clinical = values[names[:_MOST_CLINICAL]]
        return pd.concat([clinical, self.types(), self.signs], axis=1)

    def exclusions(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self.excluded.items()), columns=["id", "reason"])

    def patients_by_outcome(self) -> tuple[int, int]:
        """How many patients have an invasive nodule, and how many have another."""
        return self.patients[self.y == 1].nunique(), self.patients[self.y == 0].nunique()


def read_sample(table: DataTable, outcome: str, settings: Settings) -> Sample:
    """``table`` has been through ``with_our_names``."""
    outcome = find_column(table, outcome)
    y = _read_outcome(table, outcome, settings.positive)
    named = [*(name for name in SIGNS if name in table.values), *(find_column(table, name) for name in settings.signs)]
    signs = pd.DataFrame({name: _read_signs(table, name) for name in named if name != outcome}, index=y.index)
    require_numbers(table, ["diameter_mm"])
    patients = y.index.to_series() if table.patients is None else table.patients
    names, unused, guessed = choose_features(table, settings.features, (outcome, *signs))
    sample = Sample(table, outcome, y, patients, signs, table.values[names], unused, guessed, {})
    return sample.without(dict.fromkeys(y.index[y.isna()], f"no value for {outcome}"))


def _read_outcome(table: DataTable, column: str, positive: Sequence[str]) -> pd.Series:
    values = table.values[column]
    keys = values.map(lambda cell: column_key(cell) if isinstance(cell, str) else f"{cell:g}", na_action="ignore")
    found = sorted(keys.dropna().unique())
    where = f"{table.path}, column {column!r}"
    listed = ", ".join(found[:12]) + ", ..." * (len(found) > 12) or "nothing"
    if positive:
        wanted = {key if key in found else _YES_NO.get(key, key) for key in map(column_key, positive)}
        if absent := wanted - set(found):
            raise InputError(f"{where}: no nodule has --positive {min(absent)}; the column holds {listed}")
        meaning = {key: float(key in wanted) for key in found}
    else:
        meaning = _HISTOLOGY | {"0": 0.0, "1": 1.0}
        if not set(found) <= set(meaning):
            raise InputError(f"{where}: it holds {listed}; say with --positive which of these mean invasive")
    y = keys.map(meaning).astype(float)
    if y.nunique() < 2:
        raise InputError(f"{where}: it holds {listed}; both invasive and other nodules are needed")
    return y


def _read_signs(table: DataTable, name: str) -> pd.Series:
    signs = []
    for nodule, cell in table.values[name].items():
        try:
            signs.append(read_sign(name, cell))
        except InputError as error:
            raise InputError(f"{table.path}, id {nodule}: {error}") from None
    return pd.Series(np.array(signs, float), table.values.index)
