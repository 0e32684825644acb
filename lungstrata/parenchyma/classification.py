"""``lungstrata parenchyma classify``: from scans to pattern label maps and regional volumes."""

import functools
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.batch import Failure, run_all
from lungstrata.io.csv_output import write_pairs, write_rows
from lungstrata.io.paths import safe_name
from lungstrata.io.results import result_folder
from lungstrata.parenchyma.cases import CASE_FILES, NO_LOBE, Classified, Scans, classify_case
from lungstrata.parenchyma.patterns import PATTERNS, REGIONS
from lungstrata.parenchyma.saved_classifier import Classifier
from lungstrata.parenchyma.scan_cautions import cautions, contrast
from lungstrata.progress import Progress, silent

_MOST_UNASSIGNED = 0.1


@dataclass(frozen=True, eq=False)
class Classification:
    """What was classified.

    Attributes:
        cases: The rows of ``cases.csv``.
        volumes_ml: (cases, 6 regions, 7 patterns), in the order of those rows, ``REGIONS`` and ``PATTERNS``.
        excluded: The id and the reason of each case that has no row.
    """

    cases: list[dict[str, Any]]
    volumes_ml: np.ndarray
    excluded: list[tuple[str, str]]


def classify(
    ct_or_cohort: str | Path,
    out: str | Path,
    *,
    lungs: str | Path | None = None,
    lobes: str | Path | None = None,
    classifier: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    report: bool = True,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Classification:
    """Give every lung voxel one of the seven patterns, and write their label maps and volumes into ``out``.

    A scan that cuts through the lungs is excluded from a cohort; on its own it is classified, with a caution.

    Args:
        ct_or_cohort: An image file or DICOM series; a folder of them; or a table with ``id`` and ``ct``.
        out: The result folder.
        lungs: For one CT, a mask of its lungs or lobes to use instead of the built-in one. A table has a column.
        lobes: Likewise, the segments for which ``lobes.csv`` gives the volumes.
        classifier: The result of ``train``, instead of the built-in exemplars.
        columns: The table's own names, as in ``{"id": "PatientID"}``.
        report: Whether to write ``report.html``.
        jobs: Cases worked on at once.
        progress: Told of each finished case.
    """
    chosen = Classifier.read(classifier)
    scans = Scans.read(Path(ct_or_cohort), columns, lungs=lungs, lobes=lobes)
    given = {"source": ct_or_cohort, "lungs": lungs, "lobes": lobes, "classifier": classifier}
    settings = {name: path and Path(path).resolve() for name, path in given.items()}
    expected = ["regions.csv", "cases.csv", "excluded.csv", *["report.html"] * report]
    recorded = {**settings, "fingerprint": chosen.exemplars.fingerprint, "columns": columns}
    with result_folder(Path(out), "parenchyma classify", recorded, expected) as results:
        work = functools.partial(classify_case, exemplars=chosen.exemplars, cache=results.cache)
        cases = {case.id: case for case in scans.cases}
        outcomes = run_all(work, cases, stage="Classifying patterns", jobs=jobs, progress=progress)
        for name, outcome in outcomes.items():
            if isinstance(outcome, Classified) and outcome.cut_off and not scans.single:
                outcomes[name] = Failure(outcome.cut_off)
        excluded = scans.require_any(outcomes)
        done = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Classified)}

        rows, regions, lobar = [], [], []
        for name, case in done.items():
            stated = scans.stated[name]
            carried: dict[str, Any] = {key: stated[key] for key in ("patient", "date") if key in stated}
            carried |= {"synthetic": "yes"} if scans.synthetic else {}
            rows.append({"id": name, **carried, **_row(case, stated), "classifier": chosen.exemplars.fingerprint})
            rows[-1] |= {"folder": f"cases/{safe_name(name)}", "ct": str(cases[name].files["ct"].resolve())}
            regions += _long(name, "region", dict(zip(REGIONS, case.regions_ml, strict=True)), carried)
            lobar += _long(name, "lobe", case.lobes_ml, carried)
            for file in CASE_FILES:
                shutil.copyfile(case.folder / file, results.path(f"{rows[-1]['folder']}/{file}"))
        write_rows(rows, results.path("cases.csv"))
        write_rows(regions, results.path("regions.csv"))
        if lobar:
            write_rows(lobar, results.path("lobes.csv"))
        write_pairs(("id", "reason"), excluded, results.path("excluded.csv"))
        found = Classification(rows, np.array([case.regions_ml for case in done.values()]), excluded)
        if report:
            from lungstrata.parenchyma.pattern_report import report_patterns

            report_patterns(results, rows, found.volumes_ml, excluded, chosen, synthetic=scans.synthetic)
    return found


def _long(
    name: str, part: str, volumes_ml: Mapping[str, Sequence[float]], carried: Mapping[str, Any]
) -> list[dict[str, Any]]:
    return [
        {"id": name, part: where, "pattern": pattern, "volume_ml": round(volume_ml, 3), **carried}
        for where, own in volumes_ml.items()
        for pattern, volume_ml in zip(PATTERNS, own, strict=True)
    ]


def _row(case: Classified, stated: Mapping[str, Any]) -> dict[str, Any]:
    regions_ml = np.array(case.regions_ml)
    total_ml = float(regions_ml.sum())
    percents = (100 * regions_ml.sum(axis=0) / total_ml).tolist()
    row: dict[str, Any] = {f"{name}_percent": value for name, value in zip(PATTERNS, percents, strict=True)}
    row |= {"classified_ml": total_ml, **case.measures}
    row |= {key: stated[key] for key in case.measures if stated.get(key) is not None}
    row["contrast"] = contrast(row["contrast"], row["vessel_hu"])
    notes = [f"The volumes are of part of the lungs only, as {case.cut_off}."] if case.cut_off else []
    sides = zip(("left", "right"), regions_ml.reshape(2, -1), strict=True)
    notes += [f"No {side} lung was found." for side, own in sides if not own.any()]
    if (unassigned := sum(case.lobes_ml.get(NO_LOBE, ())) / total_ml) > _MOST_UNASSIGNED:
        notes.append(f"{unassigned:.0%} of the lung lies in none of the given lobes.")
    return row | {"cautions": " ".join([*notes, *cautions(row)])}
