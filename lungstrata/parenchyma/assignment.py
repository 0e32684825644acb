"""``parenchyma assign``: new scans in a saved model's strata, and how a patient changes between scans."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.errors import InputError
from lungstrata.io.csv_output import write_column, write_table
from lungstrata.io.results import result_folder
from lungstrata.parenchyma.model import Model
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.parenchyma.regions_table import Regions, read_regions
from lungstrata.parenchyma.strata.distance import dissimilarities, pattern_shares
from lungstrata.parenchyma.strata.visits import order_visits, parse_dates

_CHANGE_COLUMNS = [
    *("patient", "earlier_id", "id", "earlier_date", "date", "days", "earlier_stratum", "stratum", "stratum_changed"),
    *("distance_between", "lung_change_ml"),
    *(f"{pattern}_change_points" for pattern in PATTERNS),
    *(f"{pattern}_change_ml" for pattern in PATTERNS),
]


@dataclass(frozen=True, eq=False)
class Assignment:
    """What ``assign`` found.

    Attributes:
        strata: A row a scan: ``id`` and the columns of ``Model.place``.
        changes: A row for each scan that follows another of its patient.
        excluded: ``id`` and ``reason``.
        cautions: What a reader should know.
    """

    strata: pd.DataFrame
    changes: pd.DataFrame
    excluded: pd.DataFrame
    cautions: tuple[str, ...]


def assign(
    model: str | Path,
    regions: str | Path,
    out: str | Path,
    *,
    earlier: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    absent_zero: bool = False,
    report: bool = True,
) -> Assignment:
    """Place scans in a saved model's strata, and write ``strata.csv``, ``changes.csv`` and a report into ``out``.

    Args:
        model: The result folder of ``stratify``, or its ``model.json``.
        regions: A table of regional volumes, or the result folder of ``parenchyma classify``. Scans with the same
            ``patient`` are compared in the order of their ``date``.
        out: The result folder.
        earlier: The volumes of earlier scans under the same ids, to compare with instead.
        columns: The tables' own name for any column.
        absent_zero: Take every region and pattern that a scan has no row or column for as 0 ml.
        report: Whether to write ``report.html``, which takes most of the time.
    """
    saved = Model.read(Path(model))
    tables = [read_regions(Path(path), columns, absent_zero=absent_zero) for path in (regions, earlier) if path]
    cautions = [*_check_classifiers(saved, tables), *(caution for table in tables for caution in table.cautions)]
    if saved.synthetic:
        cautions.append("The model was made from synthetic data, so its strata describe no real cohort.")
    placed = [saved.place(table.volumes_ml).set_axis(table.scans.index) for table in tables]
    volumes_ml = np.concatenate([table.volumes_ml for table in tables])
    history, unpaired = _paired(*tables) if earlier else _dated(tables[0])
    history = history.assign(stratum=pd.concat(placed)["stratum"].array[history["row"]])
    excluded = [*tables[0].excluded.items()]
    excluded += [(name, f"earlier scan: {reason}") for table in tables[1:] for name, reason in table.excluded.items()]
    result = Assignment(
        placed[0].reset_index(),
        _changes(history, volumes_ml),
        pd.DataFrame(excluded, columns=["id", "reason"]),
        tuple(dict.fromkeys([*cautions, *unpaired])),
    )

    paths = {"model": model, "regions": regions, "earlier": earlier}
    record = {name: path and Path(path).resolve() for name, path in paths.items()}
    settings = {**record, "columns": dict(columns or {}), "absent_zero": absent_zero}
    with result_folder(Path(out), "parenchyma assign", settings, ("strata.csv", "excluded.csv")) as results:
        write_table(result.strata, results.path("strata.csv"))
        write_table(result.excluded, results.path("excluded.csv"))
        write_column("caution", result.cautions, results.path("cautions.csv"))
        if len(result.changes):
            write_table(result.changes, results.path("changes.csv"))
        if report:
            from lungstrata.parenchyma.strata.assignment_report import write_report

            write_report(results, result, saved, volumes_ml, history, any(table.synthetic for table in tables))
    return result


def _check_classifiers(model: Model, tables: list[Regions]) -> list[str]:
    known = model.classifier
    for table in tables:
        if known and table.classifier and table.classifier != known:
            raise InputError(
                f"{table.path}: these volumes come from the classifier {table.classifier}, but "
                f"{'the model' if model.classifier else 'the later scans'} from {known}; classify all scans with one"
            )
        known = known or table.classifier
    if known and not (model.classifier and all(table.classifier for table in tables)):
        return [
            "Either the model or the volumes do not name their classifier. Strata only hold for volumes from the "
            "classifier that the model's cohort was measured with."
        ]
    return []


def _dated(regions: Regions) -> tuple[pd.DataFrame, list[str]]:
    """The history: a row for each scan of a patient with several, in order, with its ``row`` among the volumes."""
    visits = order_visits(regions.scans, regions.path).assign(row=range(len(regions.scans))).reset_index()
    visits = visits[visits["patient"].duplicated(keep=False)]
    unclear = visits["patient"][visits["date"].isna() | visits.duplicated(["patient", "date"])].unique()
    history = visits[~visits["patient"].isin(unclear)].sort_values(["patient", "visit"])
    caution = (
        f"Some patients' scans are not compared, because their order is unknown ({len(unclear)}): "
        f"{', '.join(unclear[:10])}. Give each scan a date of its own, or use --earlier."
    )
    return history, [caution] if len(unclear) else []


def _paired(later: Regions, earlier: Regions) -> tuple[pd.DataFrame, list[str]]:
    """The history from two tables with the same ids. The earlier volumes follow the later ones."""
    ids = later.scans.index.intersection(earlier.scans.index)
    if ids.empty:
        if len(later.scans) > 1 or len(earlier.scans) > 1:
            raise InputError(
                f"{earlier.path}: none of its ids (such as {earlier.scans.index[0]!r}) is among the later scans' (such "
                f"as {later.scans.index[0]!r}); give a patient the same id in both"
            )
        rows, names = [1, 0], [earlier.scans.index[0], later.scans.index[0]]
        patients, cautions = [names[1]] * 2, [f"{names[0]} was taken as an earlier scan of {names[1]}."]
    else:
        rows = (
            np.c_[len(later.scans) + earlier.scans.index.get_indexer(ids), later.scans.index.get_indexer(ids)]
            .ravel()
            .tolist()
        )
        patients = names = ids.repeat(2).tolist()
        alone = later.scans.index.symmetric_difference(earlier.scans.index)
        caution = f"Ids in only one of the two tables are not compared ({len(alone)}): {', '.join(alone[:10])}."
        cautions = [caution] if len(alone) else []
    dates = pd.concat([later.scans["date"], earlier.scans["date"]]).to_numpy()[rows]
    scans = pd.DataFrame({"patient": patients, "date": dates}, pd.Index(names, name="id"))
    history = scans.assign(
        date=parse_dates(scans["date"], earlier.path), visit=[1, 2] * (len(rows) // 2), row=rows
    ).reset_index()
    if (backwards := history.groupby("patient")["date"].diff().dt.days < 0).any():
        name = history["id"][backwards.idxmax()]
        raise InputError(f"{earlier.path}: the earlier scan of {name} has the later date; swap the tables")
    return history, cautions


def _changes(history: pd.DataFrame, volumes_ml: np.ndarray) -> pd.DataFrame:
    rows = []
    for before, after in pairwise(history.to_dict("records")):
        if after["visit"] > 1:
            pair_ml = volumes_ml[[before["row"], after["row"]]]
            dates, strata = ([scan[name] for scan in (before, after)] for name in ("date", "stratum"))
            placed = pd.notna(strata)
            change_ml = (pair_ml[1] - pair_ml[0]).sum(axis=0)
            rows.append(
                [
                    *(after["patient"], before["id"], after["id"]),
                    *(None if pd.isna(date) else date.date().isoformat() for date in dates),
                    (dates[1] - dates[0]).days,
                    *strata,
                    int(strata[0] != strata[1]) if placed.all() else 1 if placed.any() else None,
                    dissimilarities(pair_ml)[0, 1],
                    change_ml.sum(),
                    *100 * np.diff(pattern_shares(pair_ml), axis=0)[0],
                    *change_ml,
                ]
            )
    whole = dict.fromkeys(("days", "earlier_stratum", "stratum", "stratum_changed"), "Int64")
    return pd.DataFrame(rows, columns=_CHANGE_COLUMNS).astype(whole)
