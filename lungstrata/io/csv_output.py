"""Tables as we write them. A command for one scan starts faster for not needing pandas here."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV, without its index."""
    _write([table.columns, *table.astype(object).where(table.notna(), None).to_numpy()], path)


def write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Write rows that have the same keys as CSV."""
    _write([rows[0], *(row.values() for row in rows)], path)


def write_pairs(header: tuple[str, str], pairs: Iterable[tuple[Any, Any]], path: Path) -> None:
    _write([header, *pairs], path)


def write_column(name: str, values: Iterable[Any], path: Path) -> None:
    _write(([value] for value in (name, *values)), path)


def _write(lines: Iterable[Iterable[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, line) for line in lines)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return (
            None
            if math.isnan(value)
            else f"{value:.0f}"
            if value.is_integer() and abs(value) < 1e15
            else f"{value:.8g}"
        )
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
