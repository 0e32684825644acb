"""The work done on each image, in worker processes, and kept in the run's cache."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.batch import Failure, cached, fingerprint, run_all
from lungstrata.errors import InputError
from lungstrata.features.preview import draw_preview
from lungstrata.features.recipe import Recipe
from lungstrata.io.extraction import as_cell
from lungstrata.io.images import Scan, content_digest, read_scan
from lungstrata.io.paths import safe_name
from lungstrata.io.results import write_json
from lungstrata.io.segments import choose, label_of, read_segments
from lungstrata.progress import Progress
from lungstrata.radiomics.engine import compile_engine
from lungstrata.radiomics.lesion import Unmeasurable, locate
from lungstrata.volume import orientation

_UNITS = {"CT": "HU", "PT": "SUVbw"}


@dataclass(frozen=True)
class Request:
    """Some segments of a mask on an image; if none is named, all, of which there must be one if ``single``.

    ``labels`` go into their rows as they are.
    """

    id: str
    image: Path
    mask: Path
    segments: tuple[str, ...] = ()
    labels: Mapping[str, Any] = field(default_factory=dict)
    single: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    """One lesion: what was asked for, the notes on its extraction, its features, and a picture if it has one.

    ``label`` is its value in a label map.
    """

    request: Request
    notes: dict[str, Any]
    values: dict[str, float]
    preview: Path | None
    label: int | None


def extract_all(
    requests: Sequence[Request],
    recipe: Recipe,
    cache: Path,
    jobs: int | None,
    progress: Progress,
    stage: str = "Extracting features",
) -> tuple[list[Row], list[tuple[Request, str]]]:
    """The rows in the order of the requests, and each request or segment that failed, and why."""
    compile_engine(lambda words: progress(words, 0, 1))
    by_image: dict[str, list[Request]] = {}
    for request in requests:
        by_image.setdefault(str(request.image), []).append(request)
    work = functools.partial(_extract_image, recipe=recipe, cache=cache)
    done = run_all(work, by_image, stage=stage, jobs=jobs, progress=progress)
    rows, failed = [], []
    for request in requests:
        result = done[str(request.image)]
        own = result if isinstance(result, Failure) else result[by_image[str(request.image)].index(request)]
        if isinstance(own, Failure):
            failed.append((request, own.reason))
            continue
        rows += [row for row in own if "failure" not in row.notes]
        failed += [
            (replace(request, segments=(row.notes["segment"],)), row.notes["failure"])
            for row in own
            if "failure" in row.notes
        ]
    return rows, failed


def read_turned(path: Path, recipe: Recipe) -> Scan:
    """A scan that the recipe is meant for, with the axes that it asks for."""
    scan = read_scan(path)
    recipe.require_modality(scan.acquisition.get("modality"))
    return replace(scan, image=recipe.turned(scan.image))


def _extract_image(requests: list[Request], *, recipe: Recipe, cache: Path) -> list[list[Row] | Failure]:
    image_content = content_digest(requests[0].image)
    scan = functools.cache(lambda: read_turned(requests[0].image, recipe))

    def compute(request: Request, folder: Path) -> None:
        write_json(_measure(scan(), request, recipe, folder), folder / "rows.json")

    results: list[list[Row] | Failure] = []
    for request in requests:
        try:
            inputs = image_content, content_digest(request.mask), request.mask.name, request.segments, request.single
            lesion = request.id, request.image, request.mask, request.segments, request.labels.get("block")
            slot = cache / "features" / safe_name(repr(lesion))
            folder = cached(slot, fingerprint(*inputs, asdict(recipe)), functools.partial(compute, request))
        except InputError as error:
            results.append(Failure(str(error)))
            continue
        rows = json.loads((folder / "rows.json").read_bytes())
        results.append(
            [Row(request, notes, values, file and folder / file, label) for notes, values, file, label in rows]
        )
    return results


def _measure(scan: Scan, request: Request, recipe: Recipe, folder: Path) -> list[tuple]:
    modality = scan.acquisition.get("modality")
    segments = choose(
        read_segments(request.mask, scan), request.segments, request.mask, recipe.label, single=request.single
    )
    extract = recipe.extractor()
    rows: list[tuple] = []
    for number, (name, make) in enumerate(segments.items()):
        try:
            mask = make()
            features = extract(scan.image, mask)
        except InputError as error:
            rows.append(({"segment": name, "failure": str(error)}, {}, None, None))
            continue
        picture = f"{number}.jpg"
        caution, drawn = _inspect(scan.image, mask, folder / picture)
        notes = {
            "segment": name,
            "voxels": features.voxels,
            "image_unit": _UNITS.get(str(modality)),
            "mask_resampled": features.mask_resampled,
            "note": features.reason or caution,
            "extraction": as_cell(replace(recipe, axes=orientation(scan.image)).record),
        }
        rows.append((notes, features, picture if drawn else None, label_of(make)))
    return rows


def _inspect(image: sitk.Image, mask: sitk.Image, picture: Path) -> tuple[str | None, bool]:
    """Draw the lesion if it can be found, and say if it looks like a contour that skips slices."""
    try:
        lesion = locate(image, mask)
    except Unmeasurable:
        return None, False
    draw_preview(image, lesion).save(picture, quality=80)
    skipped = np.count_nonzero(~lesion.inside.any(axis=(1, 2)))
    return (f"the lesion is in parts, with {skipped} empty slice(s) between them" if skipped else None), True
