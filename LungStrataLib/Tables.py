"""The engine's CSV files as rows and as table nodes."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import slicer
import vtk

Rows = Sequence[Mapping[str, str]]


def readRows(path: Path) -> list[dict[str, str]]:
    """Rows of text, without the apostrophes that keep spreadsheets from running it."""
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {key: re.sub(r"^'(?=[=+\-@\t\r])", "", cell) for key, cell in row.items()} for row in csv.DictReader(file)
        ]


def writeRows(path: Path, rows: Sequence[Mapping[str, object]]) -> Path:
    """A table for the engine. A row need not have every column."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        table.writeheader()
        table.writerows(rows)
    return path


def fillTable(node: slicer.vtkMRMLTableNode, rows: Rows) -> slicer.vtkMRMLTableNode:
    """Columns of numbers become numeric, except ``id``: ``007`` stays ``007``."""
    table = vtk.vtkTable()
    for name in rows[0] if rows else ():
        cells = [row[name] for row in rows]
        numbers = None if name == "id" else _numbers(cells)
        column = vtk.vtkStringArray() if numbers is None else vtk.vtkDoubleArray()
        column.SetName(name)
        for value in numbers or cells:
            column.InsertNextValue(value)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def _numbers(cells: Sequence[str]) -> list[float] | None:
    try:
        return [float(cell) if cell else math.nan for cell in cells] if any(cells) else None
    except ValueError:
        return None
