"""From a CT and its nodules' masks or points to their measures and features. The work is kept in the run's cache."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.batch import Failure, cached, fingerprint, run_all
from lungstrata.errors import InputError
from lungstrata.features import Recipe
from lungstrata.features.cases import read_turned
from lungstrata.features.preview import draw_preview
from lungstrata.ggn import nodule
from lungstrata.ggn.clicking import crop_around, grow_at
from lungstrata.io.images import Scan, content_digest, read_image, read_scan, write_image
from lungstrata.io.paths import safe_name, split_image_name
from lungstrata.io.results import write_json
from lungstrata.io.segments import choose, read_one_segment, read_segments
from lungstrata.progress import Progress
from lungstrata.radiomics.engine import compile_engine
from lungstrata.radiomics.lesion import Lesion, Unmeasurable, locate
from lungstrata.volume import Volume

GROUND_GLASS, SOLID = 1, 2

_MARGIN_MM = 20.0


@dataclass(frozen=True, kw_only=True)
class Earlier:
    """The same nodule in an earlier scan. Without that ``ct``, the solid part's change is not known."""

    mask: Path
    earlier_date: date
    later_date: date
    ct: Path | None = None
    segment: str | None = None


def read_date(name: str, text: str) -> date:
    """Only with the year first, since 03/04 is March in one country and April in the next."""
    try:
        return datetime.fromisoformat(text).date()
    except ValueError:
        raise InputError(
            f"{name} is {text or 'empty'}; growth needs both scans' dates, written as 2024-03-31"
        ) from None


@dataclass(frozen=True, kw_only=True)
class Case:
    """A nodule, by its ``mask`` or by a point in it; or with ``every_segment``, each that the mask has."""

    id: str
    ct: Path
    mask: Path | None = None
    segment: str | None = None
    every_segment: bool = False
    point_ras_mm: tuple[float, ...] | None = None
    earlier: Earlier | None = None
    signs: Mapping[str, Any] = field(default_factory=dict)

    def content(self) -> list[Any]:
        """All that its measures depend on, besides the CT."""
        earlier = (self.earlier.mask, self.earlier.ct) if self.earlier else ()
        files = [self.mask, *(path for path in earlier if path and path.exists())]
        return [repr({**asdict(self), "signs": None}), *(path and content_digest(path) for path in files)]


@dataclass(frozen=True, eq=False)
class Found:
    """A measured nodule.

    Attributes:
        row: Its measures, growth, advice and cautions.
        axes: The two LPS ends of its ``long`` and its ``short`` axis.
        folder: Holds ``ct.nrrd`` and ``parts.nrrd``, which are crops, and ``preview.jpg``.
    """

    id: str
    case: Case
    row: dict[str, Any]
    features: dict[str, float]
    axes: dict[str, list[list[float]]]
    folder: Path


def measure_all(
    cases: Sequence[Case], recipe: Recipe, solid_hu: float, cache: Path, jobs: int | None, progress: Progress
) -> tuple[list[Found], list[tuple[str, str]]]:
    """The nodules in the order of the cases, and the id and reason of each that failed. A CT is read once."""
    compile_engine(lambda words: progress(words, 0, 1))
    by_scan: dict[str, list[Case]] = {}
    for case in cases:
        by_scan.setdefault(str(case.ct), []).append(case)
    work = partial(_measure_scan, recipe=recipe, solid_hu=solid_hu, cache=cache)
    found, failed = [], []
    for scan, result in run_all(work, by_scan, stage="Measuring nodules", jobs=jobs, progress=progress).items():
        if isinstance(result, Failure):
            failed += [(case.id, result.reason) for case in by_scan[scan]]
        else:
            found += result[0]
            failed += result[1]
    order = {case.id: number for number, case in enumerate(cases)}
    return sorted(found, key=lambda each: order[each.case.id]), sorted(failed)


def _measure_scan(
    cases: list[Case], *, recipe: Recipe, solid_hu: float, cache: Path
) -> tuple[list[Found], list[tuple[str, str]]]:
    contents, unread = {}, []
    for case in cases:
        try:
            contents[case.id] = case.content()
        except InputError as error:
            unread.append((case.id, str(error)))
    usable = {case.id: case for case in cases if case.id in contents}
    key = fingerprint(content_digest(cases[0].ct), contents, asdict(recipe), solid_hu)
    compute = partial(_compute, cases[0].ct, list(usable.values()), recipe, solid_hu)
    folder = cached(cache / "nodules" / safe_name(str(cases[0].ct)), key, compute)
    done, failed = json.loads((folder / "nodules.json").read_bytes())
    found = [
        Found(name, usable[case], row, features, axes, folder / safe_name(name))
        for name, case, row, features, axes in done
    ]
    return found, [*unread, *map(tuple, failed)]


def _compute(ct: Path, cases: list[Case], recipe: Recipe, solid_hu: float, folder: Path) -> None:
    scan, extract = read_turned(ct, recipe), recipe.extractor()
    done, failed = [], []
    distinct: dict[str, tuple[nodule.Measures, Lesion]] = {}
    for case in cases:
        try:
            masks = _masks(scan, case)
        except InputError as error:
            failed.append((case.id, str(error)))
            continue
        for name, make in masks.items():
            try:
                mask = make()
                lesion = locate(scan.image, mask)
                crop, inside = _cropped(scan.image, lesion)
                measures = nodule.measure_nodule(crop, inside, solid_hu=solid_hu)
                features = extract(scan.image, mask)
            except (InputError, Unmeasurable) as error:
                failed.append((name, str(error)))
                continue
            cautions = [f"Features are missing: {features.reason}."] * bool(features.reason)
            cautions += ["The mask had another grid than the CT, and was resampled."] * lesion.resampled
            if twins := [other for other, (_, theirs) in distinct.items() if _overlap(lesion, theirs) > 0.5]:
                cautions.append(f"It overlaps {twins[0]}, so the two count as one nodule in the advice.")
            else:
                distinct[name] = measures, lesion
            axes = {key: astuple(getattr(measures, f"{key}_axis")) for key in ("long", "short")}
            done.append((name, case.id, _row(measures, scan, case.earlier, cautions), features, axes))
            _write_pictures(folder / safe_name(name), scan.image, lesion, crop, inside, measures)
    for _, _, row, _, _ in done:
        row["scan_advice"] = nodule.advise_scan([each for each, _ in distinct.values()]) if len(distinct) > 1 else ""
    write_json([done, failed], folder / "nodules.json")


def _row(measures: nodule.Measures, scan: Scan, earlier: Earlier | None, more_cautions: list[str]) -> dict[str, Any]:
    thickness_mm, contrast = (
        float(scan.acquisition.get("slice_thickness_mm", 0)),
        bool(scan.acquisition.get("contrast")),
    )
    cautions = nodule.cautions(measures, slice_thickness_mm=thickness_mm, contrast=contrast) + more_cautions
    try:
        growth = _growth(earlier, measures) if earlier else {}
    except InputError as error:
        growth, cautions = {}, [*cautions, f"No growth: {error}."]
    return {**measures.row(), **growth, "advice": nodule.advise(measures), "cautions": " ".join(cautions)}


def _overlap(a: Lesion, b: Lesion) -> float:
    """As a share of the smaller."""
    shared = [(max(p.start, q.start), min(p.stop, q.stop)) for p, q in zip(a.box, b.box, strict=True)]
    if any(start >= stop for start, stop in shared):
        return 0.0
    first, second = (
        each.inside[
            tuple(
                slice(start - own.start, stop - own.start) for (start, stop), own in zip(shared, each.box, strict=True)
            )
        ]
        for each in (a, b)
    )
    return float((first & second).sum() / min(a.inside.sum(), b.inside.sum()))


def _masks(scan: Scan, case: Case) -> Mapping[str, Any]:
    """What makes each mask, by its nodule's id."""
    if case.mask is None:
        return {case.id: lambda: grow_at(scan.image, case.point_ras_mm).to_image()}
    names = [case.segment] if case.segment else []
    segments = choose(read_segments(case.mask, scan), names, case.mask, single=not case.every_segment)
    return {case.id if len(segments) == 1 else f"{case.id}/{name}": make for name, make in segments.items()}


def _cropped(image: sitk.Image, lesion: Lesion) -> tuple[Volume, Volume]:
    """The image around a lesion, and the lesion on that same crop."""
    first, last = (np.array([getattr(axis, end) for axis in lesion.box[::-1]]) for end in ("start", "stop"))
    crop, start = crop_around(image, first, last, _MARGIN_MM)
    inside = np.zeros(crop.GetSize()[::-1], np.uint8)
    inside[tuple(map(slice, (first - start)[::-1], (last - start)[::-1]))] = lesion.inside
    mask = sitk.GetImageFromArray(inside)
    mask.CopyInformation(crop)
    return Volume.from_image(crop), Volume.from_image(mask)


def _growth(earlier: Earlier, now: nodule.Measures) -> dict[str, Any]:
    if earlier.ct:
        scan = read_scan(earlier.ct)
    elif split_image_name(earlier.mask)[1]:  # sizes need no CT, so plain lung on the mask's grid stands in for it
        grid = read_image(earlier.mask, as_mask=True)
        lung = sitk.Image(grid.GetSize(), sitk.sitkInt16) - 850
        lung.CopyInformation(grid)
        scan = Scan(lung, {})
    else:
        raise InputError(f"{earlier.mask}: DICOM contours need their own scan; give the earlier CT too")
    try:
        lesion = locate(scan.image, read_one_segment(earlier.mask, scan, earlier.segment)[1])
    except Unmeasurable as reason:
        raise InputError(f"{earlier.mask}: {reason}") from None
    before = nodule.measure_nodule(*_cropped(scan.image, lesion), solid_hu=now.solid_hu)
    row = nodule.measure_growth(before, now, earlier.earlier_date, earlier.later_date).row()
    return {name: value if earlier.ct or not name.startswith("solid_") else None for name, value in row.items()}


def _write_pictures(
    folder: Path, image: sitk.Image, lesion: Lesion, crop: Volume, inside: Volume, measures: nodule.Measures
) -> None:
    folder.mkdir()
    solid = sitk.Resample(measures.solid.to_image(), inside.to_image(), interpolator=sitk.sitkNearestNeighbor)
    write_image(inside.to_image() + solid, folder / "parts.nrrd")
    write_image(crop.to_image(), folder / "ct.nrrd")
    draw_preview(image, lesion).save(folder / "preview.jpg", quality=80)
