"""Which scans are of one patient, and in what order they were made."""

from pathlib import Path

import pandas as pd

from lungstrata.errors import InputError

# Each reading is tried on the whole column. Day-first and month-first readings that disagree are refused.
_READINGS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y")


def order_visits(scans: pd.DataFrame, path: Path) -> pd.DataFrame:
    """From the text columns ``patient`` and ``date``: ``patient``, ``date`` and ``visit``, which counts from 1.

    A scan without a patient is its own. Visits follow the dates, and then the ids, with m6 before m12. Dates are only
    read for patients with several scans; if one of those lacks a date, it is NaT for all of that patient's.
    """
    named = scans["patient"].where(scans["patient"] != "", scans.index.to_series())
    patients = named.groupby(named.str.casefold()).transform("min")
    dated = patients.duplicated(keep=False) & (scans["date"] != "").groupby(patients).transform("all")
    dates = parse_dates(scans["date"].where(dated, ""), path)
    visits = pd.DataFrame({"patient": patients, "date": dates})
    padded = scans.index.str.casefold().str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    ordered = visits.assign(padded=padded).sort_values(["date", "padded", "id"])
    return visits.assign(visit=ordered.groupby("patient").cumcount() + 1)


def parse_dates(cells: pd.Series, path: Path) -> pd.Series:
    """Text by id as days. Empty cells become NaT."""
    given = (cells != "").to_numpy()
    days = cells.astype(str).str.replace(r"[ T]\d{1,2}:\d\d.*$", "", regex=True)
    days = days.where(days.str.len() >= 8, "").str.replace(r"[/., ]+", "-", regex=True)
    readings = [pd.to_datetime(days, format=reading, errors="coerce") for reading in _READINGS]
    most = max(dates.count() for dates in readings)
    first, *others = (dates for dates in readings if dates.count() == most)
    for unclear in (first.isna(), *(first != other for other in others)):
        if (unclear & given).any():
            name, cell = next(cells[unclear & given].items())
            raise InputError(f"{path}: the date {cell!r} of {name} is not clear; write dates like 2024-03-31")
    return first
