"""A table to build or apply a model on: a row a lesion or patient, and up to thousands of columns."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.cohort import FILE_COLUMNS, PATIENT_COLUMNS, check_ids, parse_role, read_patients, read_rows
from lungstrata.io.extraction import LABEL_COLUMNS, NOTE_COLUMNS, describe_difference
from lungstrata.io.tables import Source, column_key

_PLAIN_NUMBERS = re.compile(r"[0-9eE+.-]*")
_NOT_DATA = {"id", *FILE_COLUMNS, *LABEL_COLUMNS, *NOTE_COLUMNS, *PATIENT_COLUMNS}


@dataclass(frozen=True, eq=False)
class DataTable:
    """A table that has been read.

    Attributes:
        path: The file.
        values: Floats, or text for categories, by sorted id. Ids, files and notes on the extraction are left out.
        patients: Each row's patient, if the table names patients or has several lesions of one scan.
        extraction: The radiomics settings, if LungStrata extracted the features.
        synthetic: Whether any row is marked as generated.
        contour_origins: How each row's contour was made, if ``ctc blocks`` wrote the table.
    """

    path: Path
    values: pd.DataFrame
    patients: pd.Series | None
    extraction: dict[str, Any] | None
    synthetic: bool
    contour_origins: pd.Series | None = None


def read_data_table(path: Path, columns: Mapping[str, str] | None = None) -> DataTable:
    """Read CSV or Excel with an ``id`` column. ``columns`` gives the table's own name for ``id`` or ``patient``.

    Where several segments of one scan have a row each, their ids become ``ID/SEGMENT``.
    """
    path = Path(path).absolute()
    table, source = read_rows(path, columns or {}, ["id"])
    patients = read_patients(path, table)
    if "segment" in table and table["id"].duplicated().any():
        patients = table["id"] if patients is None else patients
        table = table.assign(id=table["id"] + "/" + table["segment"])
    check_ids(path, table["id"])
    table = table.sort_values("id")
    ids = pd.Index(table["id"], name="id")
    data = [name for name in table if column_key(name) not in _NOT_DATA and not name.startswith("diagnostics_")]
    values = pd.DataFrame(_parse(table[data], source), index=ids)
    patients = None if patients is None else patients[table.index].set_axis(ids)
    synthetic = "synthetic" in table and bool(parse_role(table["synthetic"], source).any())
    origins = table["contour_origin"].set_axis(ids) if "contour_origin" in table else None
    return DataTable(path, values, patients, _extraction(path, table), synthetic, origins)


def require_same_extraction(saved: Mapping[str, Any] | None, table: DataTable) -> None:
    """Refuse features that are known to have been made with other settings than a model's."""
    if saved and table.extraction and (difference := describe_difference(saved, table.extraction)):
        raise InputError(f"{table.path}: {difference}; extract the features again with the model's settings")


def _parse(table: pd.DataFrame, source: Source) -> dict[str, np.ndarray]:
    """Columns of plain numbers, which are nearly all of them, skip the slow and careful reading."""
    parsed = {}
    for name, cells in zip(table.columns, table.to_numpy().T, strict=True):
        if not source.semicolons and name not in ("time", "event", "sex") and _PLAIN_NUMBERS.fullmatch("".join(cells)):
            with contextlib.suppress(ValueError):
                parsed[name] = np.where(cells == "", "nan", cells).astype(float)
                continue
        finite = table[name].mask(table[name].str.casefold().isin(["inf", "-inf"]), "")  # another tool's division by 0
        parsed[name] = parse_role(finite, source).to_numpy()
    return parsed


def _extraction(path: Path, table: pd.DataFrame) -> dict[str, Any] | None:
    if "extraction" not in table:
        return None
    try:
        first, *others = (dict(json.loads(cell)) for cell in sorted(set(table["extraction"])))
    except (ValueError, TypeError):
        raise InputError(
            f"{path}: the column 'extraction' is not as `lungstrata features` wrote it in every row; "
            "extract the features again, or delete the column"
        ) from None
    if len(axes := {each.get("axes") for each in (first, *others)} - {None}) > 1:
        raise InputError(
            f"{path}: its images were stored in different axis orders ({', '.join(sorted(map(str, axes)))}), which "
            "changes wavelet features; extract them again with --axes LPS"
        )
    for other in others:
        if describe_difference(first, other):
            raise InputError(f"{path}: its rows were extracted with different settings; extract them all with one")
    return first
