"""The paper's seven blocks, from a table of scans and contours."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from lungstrata.batch import Failure, cached, fingerprint, run_all
from lungstrata.ctc.contours import MASK, carry_into
from lungstrata.ctc.settings import PAPER_BLOCKS, names_ctcs
from lungstrata.errors import InputError
from lungstrata.features import Recipe
from lungstrata.features.cases import Request, Row, extract_all
from lungstrata.features.comparison import delta
from lungstrata.features.preview import LEGEND
from lungstrata.io.cohort import check_ids, read_rows, resolve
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
_SUMMARY = {"volume_mm3": "shape_VoxelVolume", "mean": "firstorder_Mean", "maximum": "firstorder_Maximum"}
_LESION_COLUMNS = ["segment", "voxels", "image_unit", "mask_resampled", "note", *_SUMMARY, "carried_correlation"]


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
    """

    paths: dict[str, Path]
    lesions: pd.DataFrame
    missing: pd.DataFrame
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
        if carried := self.lesions.loc[self.lesions["carried_correlation"].notna(), "id"].nunique():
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
    table, source = read_rows(cohort, columns, ["id"], more_roles=_FILES + _SEGMENTS[1:])
    check_ids(cohort, table["id"])
    table = table.sort_values("id").set_index("id", drop=False).rename_axis(None)
    cells = table.reindex(columns=_FILES + _SEGMENTS, fill_value="").apply(
        lambda column: column.mask(is_missing(column), "")
    )
    scans = [name for name in _FILES[:4] if cells[name].any()]
    wanted = set(wanted) - set(imaging.without)
    if not scans and wanted - {"clinical"}:
        raise InputError(f"{cohort}: it names no scan; give it columns {', '.join(_FILES[:6])}, or as many as you have")
    scans = [name for name in scans if name in wanted or f"{name.split('_')[0]}_delta" in wanted]
    rows, missing, correlations = _extract(results, cohort, cells, scans, imaging, jobs, progress)

    features = {name: _frame(rows, name) for name in scans}
    for kind in ("ct", "pet"):
        if {f"{kind}_pre", f"{kind}_post"} <= features.keys():
            features[f"{kind}_delta"] = delta(features[f"{kind}_pre"], features[f"{kind}_post"])
    synthetic = "synthetic" in table and bool(parse_yes_no(table["synthetic"], source).any())
    paths = {}
    for name in (name for name in PAPER_BLOCKS if name in features and name in wanted):
        if features[name].empty:
            who, _, why = next((gap for gap in missing if gap[1][:2] == name[:2]), ("nobody", "", "has both scans"))
            raise InputError(f"the block {name} has no patient ({who}: {why}); correct that, or add --without {name}")
        labels = table.reindex(features[name].index)[[key for key in ("id", "patient", "synthetic") if key in table]]
        record = imaging.recipes[name.split("_")[0]].record
        extraction = as_cell(of_delta(record) if name.endswith("delta") else record)
        paths[name] = results.path(f"blocks/{name}.csv")
        write_table(pd.concat([labels, features[name]], axis=1).assign(extraction=extraction), paths[name])
    if "clinical" in wanted and len(clinical := _clinical(cohort, columns, outcome)):
        paths["clinical"] = results.path("blocks/clinical.csv")
        write_table(clinical, paths["clinical"])

    lesions = pd.DataFrame([_summary(row, correlations) for row in rows], columns=["id", "block", *_LESION_COLUMNS])
    gaps = pd.DataFrame(sorted(missing), columns=["id", "block", "reason"])
    write_table(lesions, results.path("lesions.csv"))
    write_table(gaps, results.path("missing.csv"))
    previews = [(f"{row.request.id} / {row.request.labels['block']}", row.preview) for row in rows if row.preview]
    return Blocks(paths, lesions, gaps, sorted(previews), imaging, synthetic)


def _clinical(cohort: Path, columns: Mapping[str, str], outcome: str) -> pd.DataFrame:
    """The columns that name no file and no outcome."""
    table = read_data_table(cohort, {role: name for role, name in columns.items() if role in ("id", "patient")})
    ours = {*_FILES, *_SEGMENTS, "time", "event", *map(column_key, [outcome, *columns.values()])}
    values = table.values[[name for name in table.values if column_key(name) not in ours and not names_ctcs(name)]]
    if values.columns.empty:
        return pd.DataFrame()
    labels = {"patient": table.patients} if table.patients is not None else {}
    return values.assign(**labels, **({"synthetic": 1} if table.synthetic else {})).reset_index()


def _extract(
    results: Results,
    cohort: Path,
    cells: pd.DataFrame,
    scans: list[str],
    imaging: Imaging,
    jobs: int | None,
    progress: Progress,
) -> tuple[list[Row], list[tuple[str, str, str]], dict[str, float]]:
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


def _summary(row: Row, correlations: Mapping[str, float]) -> dict[str, Any]:
    name, block = row.request.id, row.request.labels["block"]
    values = {column: row.values.get(f"original_{feature}") for column, feature in _SUMMARY.items()}
    carried = correlations.get(name) if block.endswith("post") else None
    return {"id": name, "block": block, **row.notes, **values, "carried_correlation": carried}
