"""Whose scan each one is, and which row of the clinical table belongs to it."""

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.parenchyma.regions_table import Regions
from lungstrata.parenchyma.strata.clinical_table import Clinical
from lungstrata.parenchyma.strata.visits import order_visits


def visits_of(regions: Regions, clinical: Clinical | None) -> pd.DataFrame:
    """The table of ``order_visits``. The clinical table fills in the patients and dates that the volumes lack."""
    scans = regions.scans
    if clinical is None:
        return order_visits(scans, regions.path)
    given = clinical.scans.rename(index=str.casefold).reindex(scans.index.str.casefold(), fill_value="")
    if (scans["patient"] == scans.index).all():  # which says nothing of who is who
        scans = scans.assign(patient="")
    given = given.set_axis(scans.index)
    ours, theirs = scans["patient"].str.casefold(), given["patient"].str.casefold()
    given.loc[(ours != "") & (theirs != "") & (ours != theirs), "date"] = ""  # the row is another patient's
    dated_by = regions.path if (scans["date"] != "").any() else clinical.path
    return order_visits(scans.mask(scans == "", given), dated_by)


def later_scans(visits: pd.DataFrame) -> list[str]:
    """What to say if some patients have several scans."""
    later = visits[visits["visit"] > 1]
    if later.empty:
        return []
    cautions = [
        "Some patients have several scans. Strata, figures and tests use each one's first: "
        f"{len(visits) - len(later)} of {len(visits)} scans. The others are placed by the saved model."
    ]
    undated = later["patient"][later["date"].isna()]
    if len(undated):
        order = visits["visit"][visits["patient"] == undated.iloc[0]].sort_values().index
        cautions.append(
            f"For want of dates, the scans of {undated.nunique()} patients were ordered by id, as in: {_some(order)}. "
            "If that is not their order in time, give every scan a date."
        )
    return cautions


def match(clinical: Clinical, visits: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The values of each patient's first scan, found by its id or else by its patient; and who is left over."""
    names = clinical.values.index
    row_named = pd.Series(names, names.str.casefold())
    ids, patients = visits.index.to_series().str.casefold(), visits["patient"].str.casefold()
    stated = clinical.scans["patient"].str.casefold()
    by_id, by_patient = ids.map(row_named), patients.map(row_named)

    # Where scans and patients are both numbered 1, 2, ..., row 2 may be scan 2's or patient 2's.
    twofold = by_id[(ids != patients) & ids.isin(patients)].dropna()
    if len(unsettled := twofold[twofold.map(stated) == ""]):
        raise InputError(
            f"{clinical.path}: the id {unsettled.iloc[0]!r} names both a patient and a scan of the patient "
            f"{visits['patient'][unsettled.index[0]]!r}; add a column `patient` that says whose each row is"
        )
    if len(twofold):
        by_id = by_id.where((by_id.map(stated) == "") | (by_id.map(stated) == patients))
    # A row that is some scan's own does not stand in for a patient who happens to bear that scan's id.
    by_patient = by_patient.mask(by_patient.isin(twofold) & (by_patient.map(stated) != patients))
    found, first = by_id.where(by_id.notna(), by_patient), visits["visit"] == 1
    if found[first].isna().all():
        raise InputError(
            f"{clinical.path}: none of its ids (such as {names.min()!r}) names a patient or a first scan (such as "
            f"{visits.index[first][0]!r}); use the same ids, or name their column with --column id=NAME"
        )
    cautions = []
    if len(lacking := visits.index[first & found.isna()]):
        cautions.append(
            f"{len(lacking)} of {first.sum()} patients have no row in the clinical table: {_some(lacking)}."
        )
    if len(spare := names[~names.isin(by_id) & ~names.isin(by_patient)].sort_values()):
        cautions.append(f"Rows of the clinical table without a usable scan ({len(spare)}): {_some(spare)}.")
    return clinical.values.reindex(found[first]).set_axis(visits.index[first]), cautions


def _some(names: pd.Index) -> str:
    return ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")
