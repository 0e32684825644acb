"""An outcome column as two classes."""

from dataclasses import dataclass

import pandas as pd

from lungstrata.ctc.features import parse_level
from lungstrata.ctc.settings import THRESHOLDS_PER_ML, Settings, names_ctcs, timing_of
from lungstrata.errors import InputError
from lungstrata.io.data_table import DataTable
from lungstrata.io.tables import column_key

_POSITIVE_WORDS = {"+", "high", "pos", "positive", "present"}


@dataclass(frozen=True)
class Outcome:
    """What is predicted. ``positive`` and ``negative`` say in words what the classes are."""

    column: str
    positive: str
    negative: str
    threshold: float | None
    timing: str | None


def find_column(table: DataTable, name: str) -> pd.Series:
    for column in table.values:
        if column_key(column) == column_key(name):
            return table.values[column]
    known = ", ".join(table.values.columns[:12]) + ", ..." * (table.values.shape[1] > 12)
    raise InputError(f"{table.path}: there is no outcome column {name!r}; choose from: {known or 'nothing but ids'}")


def dichotomise(table: DataTable, name: str, settings: Settings) -> tuple[Outcome, pd.Series]:
    """The outcome, and by id whether it is positive. Rows without an outcome are left out."""
    values = find_column(table, name).dropna()
    column, where = str(values.name), f"{table.path}, column {values.name!r}"
    levels, numeric = sorted(set(values)), values.dtype == float
    if len(levels) < 2:
        raise InputError(f"{where} has {f'only the value {_word(levels[0])}' if levels else 'no values'}; give another")
    listed = ", ".join(map(_word, levels[:6])) + ", ..." * (len(levels) > 6)
    timing, threshold = settings.timing or timing_of(column), settings.threshold
    counts = numeric and names_ctcs(column) and settings.positive is None and levels != [0, 1]
    if counts and levels[0] < 0:
        raise InputError(f"{where}: {values.idxmin()} has a count of {levels[0]:g}; correct it, or leave it empty")
    if counts and threshold is None:
        if timing is None:
            raise InputError(f"{where} holds CTC counts; give --timing pre or --timing post, or a --threshold")
        threshold = THRESHOLDS_PER_ML[timing]

    if threshold is not None:
        if not numeric:
            raise InputError(f"{where} holds text ({listed}), which has no threshold; correct it, or use --positive")
        if not levels[0] < threshold <= levels[-1]:
            raise InputError(
                f"{where} runs from {levels[0]:g} to {levels[-1]:g}, all on one side of {threshold:g}; give another "
                "--threshold, or the --positive value"
            )
        return Outcome(column, f"≥ {threshold:g}", f"< {threshold:g}", threshold, timing), values >= threshold

    if settings.positive is not None:
        wanted = parse_level(settings.positive) if numeric else settings.positive.strip().casefold()
        positive = next((level for level in levels if (level if numeric else level.casefold()) == wanted), None)
        if positive is None:
            raise InputError(f"{where} has no value {settings.positive!r}; give --positive one of: {listed}")
    elif len(levels) == 2:
        positive = levels[0] if _word(levels[0]).casefold() in _POSITIVE_WORDS else levels[1]
    else:
        remedy = "a --threshold, or " * numeric + "the --positive one"
        raise InputError(f"{where} has {len(levels)} values ({listed}), and two classes are needed; give {remedy}")
    others = [level for level in levels if level != positive]
    negative = _word(others[0]) if len(others) == 1 else f"not {_word(positive)}"
    return Outcome(column, _word(positive), negative, None, timing), values == positive


def _word(level: float | str) -> str:
    return level if isinstance(level, str) else f"{level:g}"
