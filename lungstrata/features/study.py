"""``lungstrata features``: from files to a result folder."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lungstrata.errors import InputError
from lungstrata.features.cases import Request, Row, extract_all
from lungstrata.features.recipe import Recipe
from lungstrata.io.csv_output import write_pairs, write_rows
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
        pairing: For each row, what tells its lesion from the others of its id, at any time and for any reader.
        previews: A title and a picture of each lesion that was found in its image.
    """

    rows: list[dict[str, Any]]
    names: list[str]
    excluded: list[tuple[str, str]]
    pairing: list[str]
    previews: list[tuple[str, Path]]

    @classmethod
    def of(cls, lesions: Sequence[Row], failed: Sequence[tuple[Request, str]]) -> "Study":
        excluded = sorted(
            (title({"id": each.id, "segment": "".join(each.segments), **each.labels}), why) for each, why in failed
        )
        if not lesions:
            name, reason = excluded[0]
            raise InputError(
                f"{name}: {reason}"
                if len(excluded) == 1
                else f"all {len(excluded)} cases failed; the first, {name}: {reason}"
            )
        names = list(dict.fromkeys(name for lesion in lesions for name in lesion.values))
        missing = dict.fromkeys(names, np.nan)
        rows = [{"id": row.request.id, **row.request.labels, **row.notes, **missing, **row.values} for row in lesions]
        for row in rows:
            row["extraction"] = row.pop("extraction")  # a long text, which belongs at the end
        titles = [title(row) for row in rows]
        if repeated := [name for name, count in Counter(map(str.casefold, titles)).items() if count > 1]:
            raise InputError(
                f"two lesions are both {repeated[0]!r}; give them their own ids or segment names, or add a column "
                "reader or timepoint"
            )
        previews = [(name, row.preview) for name, row in zip(titles, lesions, strict=True) if row.preview]
        return cls(rows, names, excluded, _pairing(lesions, [request for request, _ in failed]), previews)

    def write(self, results: Results) -> None:
        write_rows(self.rows, results.path("features.csv"))
        write_pairs(("id", "reason"), self.excluded, results.path("excluded.csv"))
        for name, picture in self.previews:
            shutil.copy(picture, results.path(f"previews/{safe_name(name.replace(' / ', '_'))}.jpg"))


def _pairing(lesions: Sequence[Row], failed: Sequence[Request]) -> list[str]:
    """Nothing, where an id has one lesion each time; else its label value if that tells them apart, or its name."""
    cells = defaultdict(list)
    for request, label in [*((row.request, row.label) for row in lesions), *((request, None) for request in failed)]:
        cells[request.id, request.labels.get("reader"), request.labels.get("timepoint")].append(label)
    several = {name for (name, *_), labels in cells.items() if len(labels) > 1}
    named = {row.request.id for row in lesions if row.label is None}
    named |= {
        name for (name, *_), labels in cells.items() if len(set(labels) - {None}) < len(labels) - labels.count(None)
    }
    return [
        ""
        if row.request.id not in several
        else row.notes["segment"].casefold()
        if row.request.id in named
        else str(row.label)
        for row in lesions
    ]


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
        study = Study.of(rows, failed)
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

    requests, unusable = read_requests(cohort, columns or {}, recipe.preset)
    requests = [replace(request, segments=request.segments or tuple(segments)) for request in requests]
    rows, failed = extract_all(requests, recipe, results.cache, jobs, progress)
    study = Study.of(rows, failed + unusable)
    study.write(results)
    return study
