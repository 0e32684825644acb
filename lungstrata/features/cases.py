"""The work done on each image, in worker processes, and kept in the run's cache."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.batch import Failure, cached, fingerprint, run_all
from lungstrata.errors import InputError
from lungstrata.features.preview import draw_preview
from lungstrata.features.recipe import Recipe
from lungstrata.io.images import Scan, content_digest, read_scan
from lungstrata.io.paths import safe_name
from lungstrata.io.results import write_json
from lungstrata.io.segments import choose, read_segments
from lungstrata.progress import Progress
from lungstrata.radiomics import Features
from lungstrata.radiomics.engine import compile_engine
from lungstrata.radiomics.lesion import Unmeasurable, locate

_UNITS = {"CT": "HU", "PT": "SUVbw"}


@dataclass(frozen=True)
class Request:
    """Some segments of a mask on an image; all of them if none is named. ``labels`` go into their rows as they are."""

    id: str
    image: Path
    mask: Path
    segments: tuple[str, ...] = ()
    labels: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Row:
    """One lesion: what was asked for, the notes on its extraction, its features, and a picture if it has one."""

    request: Request
    notes: dict[str, Any]
    values: dict[str, float]
    preview: Path | None


def extract_all(
    requests: Sequence[Request], recipe: Recipe, cache: Path, jobs: int | None, progress: Progress
) -> tuple[list[Row], list[tuple[Request, str]]]:
    """The rows in the order of the requests, and each request that failed with its reason. An image is read once."""
    compile_engine(lambda words: progress(words, 0, 1))
    by_image: dict[str, list[Request]] = {}
    for request in requests:
        by_image.setdefault(str(request.image), []).append(request)
    work = functools.partial(_extract_image, recipe=recipe, cache=cache)
    done = run_all(work, by_image, stage="Extracting features", jobs=jobs, progress=progress)
    rows, failed = [], []
    for request in requests:
        result = done[str(request.image)]
        own = result if isinstance(result, Failure) else result[by_image[str(request.image)].index(request)]
        if isinstance(own, Failure):
            failed.append((request, own.reason))
        else:
            rows += own
    return rows, failed


def _extract_image(requests: list[Request], *, recipe: Recipe, cache: Path) -> list[list[Row] | Failure]:
    image_content = content_digest(requests[0].image)
    scan = functools.cache(lambda: read_scan(requests[0].image))

    def compute(request: Request, folder: Path) -> None:
        write_json(_measure(scan(), request, recipe, folder), folder / "rows.json")

    results: list[list[Row] | Failure] = []
    for request in requests:
        try:
            inputs = image_content, content_digest(request.mask), request.mask.name, request.segments
            slot = cache / "features" / safe_name(repr((request.id, request.image, request.mask, request.segments)))
            folder = cached(
                slot, fingerprint(*inputs, recipe.parameters, recipe.engine), functools.partial(compute, request)
            )
        except InputError as error:
            results.append(Failure(str(error)))
            continue
        rows = json.loads((folder / "rows.json").read_bytes())
        results.append([Row(request, notes, values, picture and folder / picture) for notes, values, picture in rows])
    return results


def _measure(scan: Scan, request: Request, recipe: Recipe, folder: Path) -> list[tuple[dict, Features, str | None]]:
    modality = scan.acquisition.get("modality")
    recipe.require_modality(modality)
    segments = choose(read_segments(request.mask, scan), request.segments, request.mask, recipe.label)
    extract, rows = recipe.extractor(), []
    for number, (name, make) in enumerate(segments.items()):
        mask = make()
        try:
            features = extract(scan.image, mask)
        except InputError as error:
            raise InputError(f"segment {name!r}: {error}") from None
        picture = f"{number}.jpg"
        caution, drawn = _inspect(scan.image, mask, folder / picture)
        notes = {
            "segment": name,
            "voxels": features.voxels,
            "image_unit": _UNITS.get(str(modality)),
            "mask_resampled": features.mask_resampled,
            "note": features.reason or caution,
        }
        rows.append((notes, features, picture if drawn else None))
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
