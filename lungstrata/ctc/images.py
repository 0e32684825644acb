"""The paper's seven blocks, from a table of scans and contours."""

import json
import math
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lungstrata.batch import Failure, cached, fingerprint, run_all
from lungstrata.ctc.contours import MASK, carry_into
from lungstrata.ctc.settings import PAPER_BLOCKS, names_ctcs
from lungstrata.errors import InputError
from lungstrata.features import Recipe
from lungstrata.features.cases import Request, Row, extract_all
from lungstrata.features.comparison import delta
from lungstrata.features.preview import LEGEND
from lungstrata.io.cohort import FILE_COLUMNS, PATIENT_COLUMNS, check_ids, read_patients, read_rows, resolve
from lungstrata.io.csv_output import write_table
from lungstrata.io.data_table import read_data_table
from lungstrata.io.extraction import as_cell, of_delta
from lungstrata.io.images import content_digest
from lungstrata.io.paths import safe_name
from lungstrata.io.results import Results
from lungstrata.io.tables import column_key, is_missing, parse_yes_no
from lungstrata.progress import Progress

if TYPE_CHECKING:
    from lungstrata.report import Report

_TIMES = ("pre", "post")
_FILES = [f"{kind}_{time}" for kind in ("ct", "pet", "mask", "pet_mask") for time in _TIMES]
_SEGMENTS = ["segment", *(f"{kind}_{time}" for kind in ("segment", "pet_segment") for time in _TIMES)]
_ROLES = [*_FILES, *_SEGMENTS, "carried_post"]
_SUMMARY = {"volume_mm3": "shape_VoxelVolume", "mean": "firstorder_Mean", "maximum": "firstorder_Maximum"}
_LESION_COLUMNS = ["segment", "voxels", "image_unit", "mask_resampled", "note", *_SUMMARY]
_LESION_COLUMNS += ["contour_origin", "carried_correlation"]
_ON_CT, _ON_PET, _CARRIED = "made on the CT", "made on the PET", "carried from before"

_Gap = tuple[str, str, str]
"""An id, the block that it is missing from, and why."""


@dataclass(frozen=True, kw_only=True)
class Imaging:
    """How scans become blocks.

    Attributes:
        recipes: For ``ct`` and ``pet``.
        segment: The tumour's name, for the rows that name none.
        carry: Where ``mask_post`` is wanting, carry ``mask_pre`` to the later CT by registration.
        without: Blocks to leave out.
    """

    recipes: Mapping[str, Recipe] = field(
        default_factory=lambda: {kind: Recipe.of(f"ctc-{kind}", axes="LPS") for kind in ("ct", "pet")}
    )
    segment: str | None = None
    carry: bool = False
    without: Collection[str] = ()

    def __post_init__(self) -> None:
        for name in set(self.without) - set(PAPER_BLOCKS):
            raise InputError(f"there is no block {name!r} to leave out; choose from: {', '.join(PAPER_BLOCKS)}")


@dataclass(frozen=True, eq=False)
class Blocks:
    """What was built.

    Attributes:
        paths: Each block's table, while the run lasts.
        lesions: A row for each contour on each scan.
        missing: The ``id``, ``block`` and ``reason`` of each gap.
        empty: The blocks that could be built for nobody, each with one patient's reason.
        withheld: The table's columns that are outcomes, and so are not in the clinical block.
    """

    paths: dict[str, Path]
    lesions: pd.DataFrame
    missing: pd.DataFrame
    empty: dict[str, str]
    withheld: list[str]
    previews: list[tuple[str, Path]]
    imaging: Imaging
    synthetic: bool

    @property
    def failed(self) -> dict[str, str]:
        """Why each id is missing from some block."""
        return (
            (self.missing["block"] + ": " + self.missing["reason"]).groupby(self.missing["id"]).agg("; ".join).to_dict()
        )

    def write_report(self, results: Results) -> None:
        from lungstrata.report import Report

        report = Report(results, "Blocks of PET/CT features", synthetic=self.synthetic)
        report.text(f"The folder blocks holds {', '.join(self.paths)}. Delta features are (post − pre) / |pre|.")
        self.add_to_report(report)
        report.write()

    def add_to_report(self, report: "Report") -> None:
        from lungstrata.features.reporting import describe

        report.heading("Contours")
        for kind in dict.fromkeys(name.split("_")[0] for name in self.lesions["block"]):
            suv = kind == "pet" and bool((self.lesions["image_unit"] == "SUVbw").any())
            report.text(f"{kind.upper()}: {describe(self.imaging.recipes[kind], suv=suv)}")
        if carried := self.lesions.loc[self.lesions["contour_origin"] == _CARRIED, "id"].nunique():
            report.text(
                f"For {carried} patients the later contour is the earlier one, carried by rigid registration. It "
                "keeps its form, so their shape features cannot show a response. Check each picture.",
                caution=True,
            )
        if len(self.missing):
            report.table("missing", self.missing, "Who is missing from which block.")
        report.gallery(self.previews, LEGEND)


def build_blocks(
    results: Results,
    cohort: Path,
    imaging: Imaging,
    *,
    wanted: Collection[str] = PAPER_BLOCKS,
    outcome: str = "",
    columns: Mapping[str, str],
    jobs: int | None,
    progress: Progress,
) -> Blocks:
    """Write ``blocks/NAME.csv`` for each of the ``wanted`` blocks that the table has columns for."""
    table, source = read_rows(cohort, columns, ["id"], more_roles=[role for role in _ROLES if role != "segment"])
    check_ids(cohort, table["id"])
    table = table.sort_values("id").set_index("id", drop=False).rename_axis(None)
    cells = table.reindex(columns=_FILES + _SEGMENTS, fill_value="").apply(
        lambda column: column.mask(is_missing(column), "")
    )
    _refuse_unknown_files(cohort, table)
    scans = [name for name in _FILES[:4] if cells[name].any()]
    wanted = set(wanted) - set(imaging.without)
    if not scans and wanted - {"clinical"}:
        raise InputError(
            f"{cohort}: it names no scan; give it columns {', '.join(_FILES[:6])}, or as many as you have. "
            "Of an inventory, take pre_post.csv"
        )
    scans = [name for name in scans if name in wanted or f"{name.split('_')[0]}_delta" in wanted]
    rows, missing, correlations = _extract(results, cohort, cells, scans, imaging, jobs, progress)

    carried = table.index.isin(list(correlations))
    if "carried_post" in table:
        carried |= parse_yes_no(table["carried_post"], source).eq(1).to_numpy()
    origins = {name: _origins(cells, name, carried) for name in scans}
    features = {name: _frame(rows, name) for name in scans}
    for kind in ("ct", "pet"):
        if {f"{kind}_pre", f"{kind}_post"} <= features.keys():
            missing += _add_delta(kind, features, origins)

    synthetic = "synthetic" in table and bool(parse_yes_no(table["synthetic"], source).any())
    labels = table.filter(["id", "synthetic"])
    if (patients := read_patients(cohort, table)) is not None:
        labels.insert(1, "patient", patients)
    paths, empty = {}, {}
    for name in (name for name in PAPER_BLOCKS if name in features and name in wanted):
        if features[name].empty:
            gaps = sorted((gap for gap in missing if gap[1][:2] == name[:2]), key=lambda gap: gap[1] != name)
            who, _, why = next(iter(gaps), ("nobody", "", "has both scans"))
            empty[name] = f"the block {name} has no patient ({who}: {why})"
            continue
        record = imaging.recipes[name.split("_")[0]].record
        block = pd.concat([labels.reindex(features[name].index), features[name]], axis=1)
        notes = {
            "contour_origin": origins[name],
            "extraction": as_cell(of_delta(record) if "delta" in name else record),
        }
        paths[name] = results.path(f"blocks/{name}.csv")
        write_table(block.assign(**notes), paths[name])
    if empty and not paths:
        raise InputError(f"{next(iter(empty.values()))}; correct that")
    clinical, withheld = _clinical(cohort, columns, outcome)
    if "clinical" in wanted and len(clinical.columns):
        paths["clinical"] = results.path("blocks/clinical.csv")
        write_table(labels.join(clinical), paths["clinical"])

    lesions = [_summary(row, origins, correlations) for row in rows]
    summary = pd.DataFrame(lesions, columns=["id", "block", *_LESION_COLUMNS])
    lacking = pd.DataFrame(sorted(missing), columns=["id", "block", "reason"])
    write_table(summary, results.path("lesions.csv"))
    write_table(lacking, results.path("missing.csv"))
    previews = [(f"{row.request.id} / {row.request.labels['block']}", row.preview) for row in rows if row.preview]
    return Blocks(paths, summary, lacking, empty, withheld, sorted(previews), imaging, synthetic)


def _refuse_unknown_files(cohort: Path, table: pd.DataFrame) -> None:
    """A misnamed column of scans would cost blocks, and put its paths among the predictors."""
    for name in table.columns.difference(["id", *PATIENT_COLUMNS, *FILE_COLUMNS, *_ROLES]):
        cell = next(iter(table[name][~is_missing(table[name])]), "")
        if re.search(r"[/\\.]", cell) and os.path.exists(resolve(cohort, cell)):  # noqa: PTH110 (never raises)
            raise InputError(
                f"{cohort}: the column {name!r} names files, but is none of {', '.join(_FILES)}; delete it, rename "
                f"it, or say what it is, as in --column pet_post={name}"
            )


def _origins(cells: pd.DataFrame, block: str, carried: np.ndarray) -> pd.Series:
    """How each row's contour on one kind of scan was made."""
    kind, time = block.split("_")
    origins = pd.Series(np.where(carried & (time == "post"), _CARRIED, _ON_CT), cells.index)
    return origins.mask(cells[f"pet_mask_{time}"].ne("") & (kind == "pet"), _ON_PET)


def _add_delta(kind: str, features: dict[str, pd.DataFrame], origins: dict[str, pd.Series]) -> list[_Gap]:
    """Add a kind of scan's delta block, and return the pairs that cannot show a change."""
    pre, post, change = (f"{kind}_{time}" for time in (*_TIMES, "delta"))
    both = features[pre].index.intersection(features[post].index)
    same = [name for name in both if features[pre].loc[name].equals(features[post].loc[name])]
    unlike = [name for name in both if (origins[pre][name] == _ON_PET) != (origins[post][name] == _ON_PET)]
    features[post] = features[post].drop(index=same)
    features[change] = delta(features[pre], features[post].drop(index=unlike, errors="ignore"))
    origins[change] = origins[post]
    return [(name, post, "the scan and contour are the same as before treatment") for name in same] + [
        (name, change, "only one of the two PETs has its own contour; give both or neither") for name in unlike
    ]


def _clinical(cohort: Path, columns: Mapping[str, str], outcome: str) -> tuple[pd.DataFrame, list[str]]:
    """The columns that name no file and no outcome, by id; and the names of the outcomes."""
    values = read_data_table(cohort, {role: name for role, name in columns.items() if role in ("id", "patient")}).values
    ours, outcomes = {*_ROLES, *map(column_key, columns.values())}, {"time", "event", column_key(outcome)}
    withheld = [name for name in values if column_key(name) in outcomes or (names_ctcs(name) and name not in _ROLES)]
    return values[[name for name in values if column_key(name) not in ours and name not in withheld]], withheld


def _extract(
    results: Results,
    cohort: Path,
    cells: pd.DataFrame,
    scans: list[str],
    imaging: Imaging,
    jobs: int | None,
    progress: Progress,
) -> tuple[list[Row], list[_Gap], dict[str, float]]:
    """The lesions; the id, block and reason of each that is wanting; and the correlation of each carried contour."""

    def contour(given: pd.Series, kind: str, time: str) -> tuple[Path, str | None] | None:
        """A PET's own, or else that of its CT."""
        own = "pet_" if kind == "pet" and given[f"pet_mask_{time}"] else ""
        named = given[f"{own}segment_{time}"] or given["segment"] or imaging.segment
        return (resolve(cohort, given[f"{own}mask_{time}"]), named) if given[f"{own}mask_{time}"] else None

    to_carry = {
        name: (name, resolve(cohort, given["ct_pre"]), *earlier, resolve(cohort, given["ct_post"]))
        for name, given in cells.iterrows()
        if imaging.carry and any(scan.endswith("post") for scan in scans) and not given["mask_post"]
        if given["ct_pre"] and given["ct_post"] and (earlier := contour(given, "ct", "pre"))
    }
    work = partial(_carry, cache=results.cache)
    carried = run_all(work, to_carry, stage="Carrying contours", jobs=jobs, progress=progress) if to_carry else {}

    rows, missing = [], []
    for kind, recipe in imaging.recipes.items():
        requests = []
        for block in (block for block in scans if block.startswith(kind)):
            time = block.split("_")[1]
            for name, given in cells.iterrows():
                found, folder = contour(given, kind, time), carried.get(name) if time == "post" else None
                found = found or ((folder / MASK, None) if isinstance(folder, Path) else None)
                if given[block] and found:
                    segments = (found[1],) if found[1] else ()
                    requests.append(
                        Request(name, resolve(cohort, given[block]), found[0], segments, {"block": block}, single=True)
                    )
                elif given[block] and isinstance(folder, Failure):
                    missing.append((name, block, folder.reason))
                else:
                    hint = "; draw it, or add --carry" * (time == "post" and not imaging.carry)
                    missing.append(
                        (name, block, f"mask_{time} is empty{hint}" if given[block] else f"{block} is empty")
                    )
        if requests:
            done, failed = extract_all(
                requests, recipe, results.cache, jobs, progress, f"Extracting {kind.upper()} features"
            )
            failed += [(row.request, row.notes["note"]) for row in done if not _measured(row)]
            missing += [(request.id, request.labels["block"], reason) for request, reason in failed]
            rows += done
    correlations = {
        name: json.loads((folder / "carried.json").read_bytes())["correlation"]
        for name, folder in carried.items()
        if isinstance(folder, Path)
    }
    return rows, missing, correlations


def _carry(job: tuple[str, Path, Path, str | None, Path], *, cache: Path) -> Path:
    name, ct, mask, segment, later = job
    key = fingerprint(*map(content_digest, (ct, mask, later)), segment)
    return cached(
        cache / "carried" / safe_name(name), key, partial(carry_into, ct=ct, mask=mask, target=later, segment=segment)
    )


def _measured(row: Row) -> bool:
    return not all(map(math.isnan, row.values.values()))


def _frame(rows: list[Row], block: str) -> pd.DataFrame:
    own = [row for row in rows if row.request.labels["block"] == block and _measured(row)]
    return pd.DataFrame([row.values for row in own], [row.request.id for row in own])


def _summary(row: Row, origins: Mapping[str, pd.Series], correlations: Mapping[str, float]) -> dict[str, Any]:
    name, block = row.request.id, row.request.labels["block"]
    values = {column: row.values.get(f"original_{feature}") for column, feature in _SUMMARY.items()}
    origin = origins[block][name]
    made = {"contour_origin": origin, "carried_correlation": correlations.get(name) if origin == _CARRIED else None}
    return {"id": name, "block": block, **row.notes, **values, **made}
