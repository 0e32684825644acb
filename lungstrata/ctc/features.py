"""Tables as blocks of numbers, the same way for fitting and for predicting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.data_table import DataTable, read_data_table
from lungstrata.io.tables import Source, column_key, column_names, parse_column

_LARGEST = 1e100


@dataclass(frozen=True)
class Feature:
    """A column of numbers; or the dummy that is 1 where a column of categories, with these ``levels``, is ``level``."""

    column: str
    level: str | None = None
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}: {self.level}"


def features_of(values: pd.Series) -> list[Feature]:
    """A dummy for each category; of two, the second alone says it all."""
    if values.dtype == float:
        return [Feature(str(values.name))]
    levels = tuple(sorted(set(values.dropna())))
    return [Feature(str(values.name), level, levels) for level in (levels[1:] if len(levels) == 2 else levels)]


def parse_level(text: str) -> float | str:
    """What a cell becomes in a column that has no other: ``"no"`` and ``"0"`` are 0.0, and other text stays text."""
    try:
        return parse_column(pd.Series([text.strip()]), Source(Path(), semicolons=False))[0]
    except InputError:
        return text


def encode(values: pd.DataFrame, features: Sequence[Feature], path: Path) -> np.ndarray:
    """(rows, features), with NaN for a missing value or for a category that the feature does not know."""
    columns = {column_key(name): name for name in values}
    result = np.empty((len(values), len(features)))
    for at, feature in enumerate(features):
        if column_key(feature.column) not in columns:
            raise InputError(
                f"{path}: the model needs the column {feature.column!r}; add it, or check the block's name"
            )
        cells = values[columns[column_key(feature.column)]]
        if feature.level is not None:
            # A table with only some of the categories, such as T stages 1 and 2 without 1a, is read as numbers.
            read = parse_level if cells.dtype == float else str.casefold
            known = {read(level): float(level == feature.level) for level in feature.levels}
            cells = cells.dropna()
            cells = (cells if cells.dtype == float else cells.map(read)).map(known).reindex(values.index)
        elif cells.dtype != float and cells.notna().any():
            text = [row for row, cell in cells.dropna().items() if isinstance(parse_level(cell), str)]
            row = text[0] if text else cells.first_valid_index()
            raise InputError(
                f"{path}, id {row}, column {cells.name!r}: {cells[row]!r} is no number; correct or empty it"
            )
        result[:, at] = cells
    for row, at in np.argwhere(np.abs(result) > _LARGEST):
        raise InputError(
            f"{path}, id {values.index[row]}, column {features[at].column!r}: {result[row, at]:g} is too large; "
            "correct or empty it"
        )
    return result


def read_tables(paths: Sequence[str | Path], columns: Mapping[str, str]) -> list[DataTable]:
    """Each of ``columns`` renames a column in those tables that have it."""
    files = dict.fromkeys(map(Path, paths))
    headers = {path: set(map(column_key, column_names(path))) if columns else set() for path in files}
    for ours, theirs in columns.items():
        if not any(column_key(theirs) in header for header in headers.values()):
            raise InputError(f"--column {ours}={theirs}: none of the tables has a column {theirs!r}; check its name")
    tables = {
        path: read_data_table(path, {ours: theirs for ours, theirs in columns.items() if column_key(theirs) in header})
        for path, header in headers.items()
    }
    return [tables[Path(path)] for path in paths]


def patients_of(tables: Sequence[DataTable]) -> dict[str, str]:
    """The patient of each id for which some table names one."""
    patients: dict[str, str] = {}
    for table in tables:
        for name, patient in () if table.patients is None else table.patients.items():
            if patients.setdefault(name, patient) != patient:
                raise InputError(
                    f"{table.path}: {name} belongs to patient {patient!r} here, and to {patients[name]!r} in another "
                    "table; correct one"
                )
    return patients


def by_lesion(values: pd.DataFrame, patients: Mapping[str, str]) -> pd.DataFrame:
    """A table with a row a patient, such as a clinical one, repeats that row for each of the patient's lesions."""
    lesions = {name: patient for name, patient in patients.items() if patient in values.index}
    if not lesions or values.index.isin(list(patients)).any():
        return values
    rows = {name: name for name in values.index.difference(list(lesions.values()))} | lesions
    return values.loc[list(rows.values())].set_axis(pd.Index(list(rows), name="id")).sort_index()
