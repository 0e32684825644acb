"""Tables as people save them."""

import csv
import gzip
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from lungstrata.errors import InputError

MAX_ROWS = 2_000_000
MISSING = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "missing", "unknown", ".", "-", "–", "—", "?"})

_HEAD_ROWS = 50
_YES_NO = {"1": 1.0, "yes": 1.0, "y": 1.0, "true": 1.0, "0": 0.0, "no": 0.0, "n": 0.0, "false": 0.0}
_PLAIN_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d+)?"


@dataclass(frozen=True)
class Source:
    """Where a table came from. Files with ``semicolons`` come from places where 1.234 may mean over a thousand."""

    path: Path
    semicolons: bool


def column_key(name: str) -> str:
    """What two spellings of a column's name share: ``Pack years`` and ``pack_years`` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_table(path: Path, expected: Collection[str]) -> tuple[pd.DataFrame, Source]:
    """Read CSV or Excel as text, indexed by the row numbers that a spreadsheet shows.

    The header is the first row that holds all the ``expected`` names, so titles above it do no harm. Empty rows and
    columns are dropped, and cells are stripped. Nothing is converted: ``007`` stays ``007``.
    """
    wanted = {column_key(name) for name in expected}
    heads = _heads(path)
    for name, head in heads.items():
        for number, row in enumerate(head, 1):
            if wanted <= {column_key(cell) for cell in row}:
                with _refusing_unreadable(path):
                    return _frame(path, _rows(path, name), number), Source(path, semicolons=name == ";")
    raise InputError(
        f"{path}: no row names the columns {', '.join(expected)} (it has: {', '.join(_header(heads)[:12])}); "
        "rename them, or map them with --column, as in --column id=PatientID"
    )


def column_names(path: Path) -> list[str]:
    """The likely header of a table whose columns are not known yet."""
    return _header(_heads(path))


def _header(heads: dict[str, list[list[str]]]) -> list[str]:
    """The first of the fullest rows near the top; of those with an ``id`` cell, if any has one."""
    rows = [[cell for cell in row if cell] for head in heads.values() for row in head]
    return max([row for row in rows if "id" in map(column_key, row)] or rows, key=len, default=[])


def _heads(path: Path) -> dict[str, list[list[str]]]:
    """The file's first rows: once for each sheet of a workbook, or for each separator of a text file."""
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder; check the path")
    heads = {}
    with _refusing_unreadable(path):
        if _is_workbook(path):
            sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, nrows=_HEAD_ROWS)
            heads = {name: sheet.to_numpy().tolist() for name, sheet in sheets.items()}
        else:
            for mark in ",;\t|":
                # With the wrong separator, a row of a wide table is a cell too long for the reader.
                with _open(path) as file, suppress(csv.Error):
                    heads[mark] = list(islice(csv.reader(file, delimiter=mark, skipinitialspace=True), _HEAD_ROWS))
    return {name: [list(map(_plain, row)) for row in rows] for name, rows in heads.items()}


def _rows(path: Path, name: str) -> Iterator[list[str]]:
    """Every row of the sheet, or with the separator, of this name."""
    if _is_workbook(path):  # whose sheets cannot reach MAX_ROWS
        yield from pd.read_excel(path, name, header=None, dtype=str, na_filter=False).to_numpy().tolist()
        return
    with _open(path) as file:
        lines = 0
        while block := file.read(1 << 20):
            lines += block.count("\n")
            if lines > MAX_ROWS + _HEAD_ROWS:
                raise InputError(f"{path}: the table has over {MAX_ROWS:,} rows, which is the limit; split it")
        file.seek(0)
        yield from csv.reader(file, delimiter=name, skipinitialspace=True)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _open(path: Path) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig")
    return path.open(encoding="utf-8-sig")


@contextmanager
def _refusing_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, csv.Error, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, KeyError):
        raise InputError(f"{path}: the table cannot be read; save it as 'CSV UTF-8' or as .xlsx") from None


def _plain(cell: str) -> str:
    """Without the apostrophe by which our own tables keep a spreadsheet from running it."""
    return cell[1:].strip() if cell.startswith(("'=", "'+", "'-", "'@")) else cell.strip()


def _frame(path: Path, rows: Iterator[list[str]], header_row: int) -> pd.DataFrame:
    plain = lru_cache(4096)(_plain)  # so that a long table holds each of its recurring words once
    header = list(map(plain, next(islice(rows, header_row - 1, None))))
    width, numbers, cells = len(header), [], []
    for number, given in enumerate(rows, header_row + 1):
        row = list(map(plain, given))
        if not any(row) or row == header:
            continue
        if any(row[width:]):
            raise InputError(f"{path}, row {number}: more cells than the header has; quote cells that hold a separator")
        numbers.append(number)
        cells += row if len(row) == width else (row + [""] * width)[:width]
    named = [index for index, name in enumerate(header) if name]
    repeated = [key for key, count in Counter(column_key(header[index]) for index in named).items() if count > 1]
    if repeated:
        raise InputError(f"{path}: the column {repeated[0]!r} appears twice; rename one")
    body = np.array(cells, object).reshape(len(numbers), width)[:, named]
    return pd.DataFrame(body, index=numbers, columns=[header[index] for index in named], dtype=object)


def is_missing(cells: pd.Series) -> pd.Series:
    """A dash is a blank, except in a column of plus and minus."""
    return cells.str.casefold().isin(MISSING - set("-–—") if (cells == "+").any() else MISSING)


def _as_numbers(given: pd.Series) -> list[pd.Series]:
    """The cells read with a decimal point, and read with a decimal comma; NaN where that does not work."""
    text = given.str.replace("−", "-").str.replace(r"(?<=\d)[\s'’](?=\d{3}\b)", "", regex=True)
    readings = []
    for decimal, thousands in (".,", ",."):
        grouped = text.str.fullmatch(_GROUPED.format(re.escape(thousands), re.escape(decimal)))
        plain = text.mask(grouped, text.str.replace(thousands, ""))
        plain = plain.str.translate({ord(decimal): ".", ord(thousands): "?"})
        readings.append(plain.where(plain.str.fullmatch(_PLAIN_NUMBER)).astype(float))
    return readings


def parse_numbers(cells: pd.Series, source: Source) -> pd.Series:
    """A column of text as floats, with a decimal point or a decimal comma. Missing cells become NaN."""
    text = cells[~is_missing(cells)]
    point, comma = _as_numbers(text)
    if point.notna().all():
        unsure = text.str.contains("[,.]" if source.semicolons else ",")
        if comma.notna().all() and unsure.any():
            raise InputError(
                f"{_cell(source, cells, unsure)} may have a decimal comma or a thousands separator; "
                "save the table as .xlsx, or show the column with two decimals"
            )
        return point.reindex(cells.index)
    if comma.notna().all():
        return comma.reindex(cells.index)
    unread = min(point.isna(), comma.isna(), key=pd.Series.sum)
    raise InputError(f"{_cell(source, cells, unread)} is not a number like the rest; correct it, or leave it empty")


def parse_yes_no(cells: pd.Series, source: Source) -> pd.Series:
    """A column of 1/0, yes/no or true/false as 1.0 and 0.0. Missing cells become NaN."""
    values = cells.str.casefold().str.replace(r"[.,]0+$", "", regex=True).map(_YES_NO).astype(float)
    unread = values.isna() & ~is_missing(cells)
    if unread.any():
        raise InputError(f"{_cell(source, cells, unread)} is not 1 or 0, yes or no, true or false; recode the column")
    return values


def parse_column(cells: pd.Series, source: Source) -> pd.Series:
    """A column of unknown kind: floats if it is mostly numbers or all yes and no, and otherwise categories.

    Spellings of a category that differ only in letter case are one category.
    """
    given = cells[~is_missing(cells)]
    if given.str.casefold().isin(_YES_NO).all():
        return parse_yes_no(cells, source)
    point, comma = _as_numbers(given)
    numeric = point.notna() | comma.notna()
    if numeric.all() or (numeric.mean() > 0.5 and given[numeric].nunique() > 6):
        return parse_numbers(cells, source)
    return given.groupby(given.str.casefold()).transform("min").reindex(cells.index)


def _cell(source: Source, cells: pd.Series, flagged: pd.Series) -> str:
    row = flagged.idxmax()
    return f"{source.path}, row {row}, column {cells.name!r}: {cells[row]!r}"
