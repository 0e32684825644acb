"""A table of nodules, each with its CT and its mask or a point in it."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from lungstrata.errors import InputError
from lungstrata.ggn.cases import Case, Earlier, read_date
from lungstrata.ggn.signs import read_sign
from lungstrata.io.cohort import PATIENT_COLUMNS, check_ids, parse_role, read_patients, read_rows, resolve
from lungstrata.io.tables import Source, column_key, is_missing, parse_numbers

_POINT = ("x", "y", "z")
_EARLIER = ("earlier_mask", "earlier_ct", "earlier_segment", "earlier_date", "date")
_PLACES = ("ct", "mask", "segment", *_POINT, *_EARLIER)


def read_nodules(
    path: Path, columns: Mapping[str, str], signs: Collection[str]
) -> tuple[list[Case], list[tuple[str, str]], pd.DataFrame]:
    """The cases by id; the id and fault of each unusable row; and the table's other columns, by id.

    The columns of a point, and ``date``, are ours only in a table that has all that they need.
    """
    table, source = read_rows(path, columns, ["id", "ct"], more_roles=[*_POINT, *_EARLIER, *map(column_key, signs)])
    if "mask" not in table and not set(_POINT) <= set(table):
        raise InputError(f"{path}: it has no column mask, nor x, y and z for a point; add one or the other")
    check_ids(path, table["id"])
    table = table.sort_values("id")
    places = {"ct", "mask", "segment", *_POINT * (set(_POINT) <= set(table)), *_EARLIER * ("earlier_mask" in table)}
    asked = {sign: column_key(sign) for sign in signs if column_key(sign) in table}
    cells = table[[name for name in table if name in places or name in asked.values()]]
    cells = cells.mask(cells.apply(is_missing), "").reindex(columns=[*_PLACES, *asked.values()], fill_value="")
    # No coordinate is in the thousands, so a comma in one is a decimal comma.
    points = cells[list(_POINT)].apply(lambda texts: parse_numbers(texts.str.replace(",", "."), Source(path, False)))
    cases, unusable = [], []
    for row, given in cells.iterrows():
        name = table["id"][row]
        try:
            own = {sign: read_sign(sign, given[key]) for sign, key in asked.items()}
            earlier = _earlier(path, given)
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from None
        point = tuple(points.loc[row].dropna())
        if not given["ct"] or not (given["mask"] or len(point) == len(_POINT)):
            unusable.append((name, "it has neither a mask nor a point" if given["ct"] else "the ct cell is empty"))
            continue
        mask = resolve(path, given["mask"]) if given["mask"] else None
        cases.append(
            Case(
                id=name,
                ct=resolve(path, given["ct"]).resolve(),
                mask=mask,
                segment=given["segment"] or None,
                point_ras_mm=None if mask else point,
                earlier=earlier,
                signs=own,
            )
        )
    ours = {"id", *places, *asked.values(), *PATIENT_COLUMNS}
    clinical = pd.DataFrame(
        {name: parse_role(table[name], source) for name in table if column_key(name) not in ours}, table.index
    )
    if (patients := read_patients(path, table)) is not None:
        clinical.insert(0, "patient", patients)
    return cases, unusable, clinical.set_axis(table["id"])


def _earlier(path: Path, given: pd.Series) -> Earlier | None:
    if not given["earlier_mask"]:
        return None
    return Earlier(
        mask=resolve(path, given["earlier_mask"]),
        ct=resolve(path, given["earlier_ct"]) if given["earlier_ct"] else None,
        segment=given["earlier_segment"] or None,
        earlier_date=read_date("earlier_date", given["earlier_date"]),
        later_date=read_date("date", given["date"]),
    )
