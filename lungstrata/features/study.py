"""``lungstrata features``: from files to a result folder."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.errors import InputError
from lungstrata.features.cases import Request, Row, extract_all
from lungstrata.features.recipe import Recipe
from lungstrata.io.csv_output import write_pairs, write_rows
from lungstrata.io.extraction import as_cell
from lungstrata.io.paths import safe_name, split_image_name
from lungstrata.io.results import Results, result_folder
from lungstrata.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Study:
    """What was extracted.

    Attributes:
        rows: Those of ``features.csv``.
        names: Its columns that are features.
        excluded: The id and the reason of each case that has no row.
        previews: A title and a picture of each lesion that was found in its image.
    """

    rows: list[dict[str, Any]]
    names: list[str]
    excluded: list[tuple[str, str]]
    previews: list[tuple[str, Path]]

    @classmethod
    def of(cls, lesions: Sequence[Row], excluded: list[tuple[str, str]], recipe: Recipe) -> "Study":
        if not lesions:
            name, reason = excluded[0]
            raise InputError(
                reason if len(excluded) == 1 else f"all {len(excluded)} cases failed; the first, {name}: {reason}"
            )
        names = list(dict.fromkeys(name for lesion in lesions for name in lesion.values))
        missing, extraction = dict.fromkeys(names, np.nan), {"extraction": as_cell(recipe.record)}
        rows = [
            {"id": row.request.id, **row.request.labels, **row.notes, **missing, **row.values, **extraction}
            for row in lesions
        ]
        titles = [title(row) for row in rows]
        if repeated := [name for name, count in Counter(map(str.casefold, titles)).items() if count > 1]:
            raise InputError(
                f"two lesions are both {repeated[0]!r}; give them their own ids or segment names, or add a column "
                "reader or timepoint"
            )
        previews = [(name, row.preview) for name, row in zip(titles, lesions, strict=True) if row.preview]
        return cls(rows, names, excluded, previews)

    def write(self, results: Results) -> None:
        write_rows(self.rows, results.path("features.csv"))
        write_pairs(("id", "reason"), self.excluded, results.path("excluded.csv"))
        for name, picture in self.previews:
            shutil.copy(picture, results.path(f"previews/{safe_name(name.replace(' / ', '_'))}.jpg"))


def title(row: Mapping[str, Any]) -> str:
    return " / ".join(row[name] for name in ("id", "segment", "reader", "timepoint") if row.get(name))


def extract_image(
    image: str | Path,
    masks: str | Path | Sequence[str | Path],
    out: str | Path,
    recipe: Recipe | None = None,
    *,
    segments: Sequence[str] = (),
    progress: Progress = silent,
) -> Study:
    """Write ``features.csv`` with a row for each of the ``segments``, or for all, of each mask of one image."""
    image, recipe = Path(image).resolve(), recipe or Recipe.of()
    paths = [Path(mask).resolve() for mask in ([masks] if isinstance(masks, str | Path) else masks)]
    requests = [Request(split_image_name(image)[0], image, mask, tuple(segments)) for mask in paths]
    settings = {"image": image, "masks": paths, "segments": segments, **asdict(recipe)}
    with result_folder(Path(out), "features", settings, ["features.csv"]) as results:
        rows, failed = extract_all(requests, recipe, results.cache, 1, progress)
        for request, reason in failed:
            raise InputError(reason if str(image) in reason or str(request.mask) in reason else f"{image}: {reason}")
        study = Study.of(rows, [], recipe)
        study.write(results)
    return study


def extract_cohort(
    cohort: str | Path,
    out: str | Path,
    recipe: Recipe | None = None,
    *,
    segments: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Write ``features.csv`` and a report for a table with ``id``, ``ct`` and ``mask``.

    A ``timepoint`` column adds ``delta.csv``, and a ``reader`` column ``icc.csv``. ``segments`` are for the rows that
    name none of their own.
    """
    from lungstrata.features.reporting import write_report

    cohort, recipe = Path(cohort).resolve(), recipe or Recipe.of()
    settings = {"cohort": cohort, "segments": segments, "columns": columns}
    settings |= asdict(recipe)
    with result_folder(Path(out), "features", settings, ["features.csv", "report.html"]) as results:
        study = measure_cohort(
            cohort, results, recipe, segments=segments, columns=columns, jobs=jobs, progress=progress
        )
        write_report(results, study, recipe)
    return study


def measure_cohort(
    cohort: Path,
    results: Results,
    recipe: Recipe,
    *,
    segments: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    jobs: int | None,
    progress: Progress,
) -> Study:
    """The part of ``extract_cohort`` that other studies begin with: the features, without the report."""
    from lungstrata.features.requests import read_requests

    requests, excluded = read_requests(cohort, columns or {})
    requests = [replace(request, segments=request.segments or tuple(segments)) for request in requests]
    rows, failed = extract_all(requests, recipe, results.cache, jobs, progress)
    excluded += [(title({"id": request.id, **request.labels}), reason) for request, reason in failed]
    study = Study.of(rows, sorted(excluded), recipe)
    study.write(results)
    return study
