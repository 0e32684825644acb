"""The work done on each scan, in worker processes, and kept in the run's cache."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.batch import Failure, cached, fingerprint
from lungstrata.chest.analysis import Analysis, analyse, read_ct
from lungstrata.errors import InputError
from lungstrata.io.case import Case
from lungstrata.io.cohort import read_cohort, read_patients, read_rows, resolve
from lungstrata.io.images import Scan, content_digest, write_image
from lungstrata.io.paths import is_table, safe_name
from lungstrata.io.results import write_json
from lungstrata.io.segments import Segments, read_segments
from lungstrata.io.tables import is_missing, parse_yes_no
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.lung import Parenchyma
from lungstrata.parenchyma.classifier.regions import regional_volumes
from lungstrata.parenchyma.glyph import glyph_image
from lungstrata.parenchyma.pattern_preview import draw_preview
from lungstrata.parenchyma.patterns import PATTERNS
from lungstrata.radiomics.lesion import Lesion, Unmeasurable, locate
from lungstrata.volume import Volume

CASE_FILES = ("patterns.nii.gz", "glyph.png", "preview.jpg")
NO_LOBE = "unassigned"

_MOST_LOBES = 40
_TEXT_ROLES = ("lobes", "date", "contrast")


@dataclass(frozen=True, eq=False)
class Scans:
    """What a command was given.

    Attributes:
        cases: In the order of their ids.
        stated: For each id, what the table says of its ``patient``, ``date``, ``kernel``, ``slice_thickness_mm`` and
            ``contrast``, if it has such columns. An empty cell is ``None``.
        synthetic: Whether the table marks any case as generated.
        single: Whether it is one CT, not a table or a folder of them.
    """

    cases: list[Case]
    stated: dict[str, dict[str, Any]]
    synthetic: bool
    single: bool

    @classmethod
    def read(cls, source: Path, columns: Mapping[str, str] | None, **masks: str | Path | None) -> "Scans":
        """``masks`` are those of a single CT, by their role."""
        columns = columns or {}
        cohort = read_cohort(source, {k: v for k, v in columns.items() if k not in _TEXT_ROLES}, single_scan=True)
        files = {case.id: dict(case.files) for case in cohort.cases}
        single = [own.get("ct") for own in files.values()] == [source.absolute()]
        for role, path in ((role, path) for role, path in masks.items() if path is not None):
            if not single:
                raise InputError(f"{source}: --{role} is for one CT; for a cohort, give a table with a {role} column")
            files[cohort.cases[0].id][role] = Path(path).absolute()
        stated = cohort.clinical.filter(["kernel", "slice_thickness_mm"])
        if is_table(source):
            table, origin = read_rows(source, columns, ["id", "ct"], _TEXT_ROLES)
            text = table.filter(_TEXT_ROLES).apply(lambda cells: cells.mask(is_missing(cells)))
            if "contrast" in table:
                text["contrast"] = parse_yes_no(table["contrast"], origin)
            if (patients := read_patients(source, table.drop(columns="ct"))) is not None:
                text["patient"] = patients
            stated = stated.join(text.set_axis(table["id"]))
            for name, cell in stated.pop("lobes").dropna().items() if "lobes" in stated else ():
                files[str(name)]["lobes"] = resolve(source.absolute(), cell)
        cells = stated.astype(object).where(stated.notna(), None)
        rows = {name: dict(cells.loc[name]) for name in files}
        return cls([Case(name, own) for name, own in files.items()], rows, cohort.synthetic, single)

    def require_any(self, done: Mapping[str, object]) -> list[tuple[str, str]]:
        """The id and reason of each case that failed, unless all did."""
        failed = [(name, result.reason) for name, result in done.items() if isinstance(result, Failure)]
        if len(failed) < len(done):
            return failed
        name, reason = failed[0]
        if len(done) > 1:
            raise InputError(f"all {len(done)} cases failed; the first, {name}: {reason}")
        names_a_file = any(str(path) in reason for path in self.cases[0].files.values())
        raise InputError(reason if names_a_file else f"{name}: {reason}")


@dataclass(frozen=True, eq=False)
class Opened:
    """A scan whose lungs are found. ``ct`` is as ``read_ct`` gives it; ``sides`` is 1 right and 2 left on its grid."""

    scan: Scan
    ct: Volume
    sides: np.ndarray
    analysis: Analysis
    parenchyma: Parenchyma

    @classmethod
    def of(cls, case: Case) -> "Opened":
        scan, ct = read_ct(case.files["ct"])
        files = {role: case.files[role] for role in ("ct", "lungs") if role in case.files}
        analysis = analyse(Case(case.id, files), read=(scan, ct))
        sides = Volume.from_image(analysis.lungs).array
        return cls(scan, ct, sides, analysis, Parenchyma.of(ct, sides, analysis.chest))


@dataclass(frozen=True, eq=False)
class Classified:
    """One scan's result.

    Attributes:
        folder: Where its ``CASE_FILES`` are.
        measures: What was measured or read from its header.
        regions_ml: (6 regions, 7 patterns).
        lobes_ml: The 7 volumes of each lobe.
        cut_off: Where the scan cuts through the lungs, if it does.
    """

    folder: Path
    measures: dict[str, Any]
    regions_ml: list[list[float]]
    lobes_ml: dict[str, list[float]]
    cut_off: str | None


def contents(case: Case, *roles: str) -> dict[str, tuple[str, str]]:
    """The name and digest of the case's ``ct``, ``lungs`` and these files. A lone segment is named after its file."""
    if "ct" not in case.files:
        raise InputError("the ct cell is empty")
    files = {role: case.files[role] for role in ("ct", "lungs", *roles) if role in case.files}
    return {role: (path.name, content_digest(path)) for role, path in files.items()}


def place(segments: Segments, name: str, scan: Scan, path: Path) -> Lesion | None:
    """A segment's voxels in the scan, or ``None`` if it is empty."""
    mask = segments[name]()
    try:
        return locate(scan.image, mask) if sitk.GetArrayViewFromImage(mask).any() else None
    except Unmeasurable as error:
        reason = str(error).replace("the lesion", f"segment {name!r}")
        raise InputError(f"{path}: {reason}; give a mask that was drawn on this CT") from None


def classify_case(case: Case, *, exemplars: Exemplars, cache: Path) -> Classified:
    """Classify a scan, unless that is done for files with this content and these exemplars."""
    key = fingerprint(contents(case, "lobes"), exemplars.fingerprint)
    folder = cached(cache / "patterns" / safe_name(case.id), key, lambda folder: _classify(case, exemplars, folder))
    return Classified(folder, **json.loads((folder / "case.json").read_bytes()))


def _classify(case: Case, exemplars: Exemplars, folder: Path) -> None:
    opened = Opened.of(case)
    ct, parenchyma, row = opened.ct, opened.parenchyma, opened.analysis.row
    patterns = parenchyma.label(exemplars)
    voxel_ml = float(np.prod(opened.scan.image.GetSpacing())) / 1000  # that of ``ct`` is rounded
    regions_ml = regional_volumes(patterns, opened.sides[parenchyma.box]) * (voxel_ml / ct.voxel_ml)
    whole = np.zeros(ct.array.shape, np.uint8)
    whole[parenchyma.box] = patterns.array
    image = ct.with_array(whole).to_image(opened.scan.image)
    lobes_ml = _lobar_volumes(case.files["lobes"], opened.scan, image, voxel_ml) if "lobes" in case.files else {}

    label_map, glyph, preview = (folder / name for name in CASE_FILES)
    write_image(image, label_map)
    glyph_image(regions_ml, 384, labels=True).save(glyph)
    draw_preview(ct.crop(parenchyma.box), patterns, regions_ml).save(preview, quality=75)
    copied = "lung_volume_ml", "mean_lung_hu", "slice_thickness_mm", "slice_spacing_mm", "pixel_spacing_mm", "kernel"
    measures = {name: row[name] for name in copied} | {
        "noise_hu": round(parenchyma.noise_hu, 1),
        "blur_mm": round(parenchyma.blur_mm, 2),
        "vessel_hu": round(parenchyma.vessel_hu, 0),
        "contrast": opened.scan.acquisition.get("contrast"),
    }
    result = {"measures": measures, "regions_ml": regions_ml.tolist(), "lobes_ml": lobes_ml}
    write_json(result | {"cut_off": opened.analysis.cut_off}, folder / "case.json")


def _lobar_volumes(path: Path, scan: Scan, patterns: sitk.Image, voxel_ml: float) -> dict[str, list[float]]:
    """For each segment that holds lung, and for the lung in none of them. Where two overlap, the first has it."""

    def volumes_ml(labels: np.ndarray) -> list[float]:
        return (np.bincount(labels[labels > 0], minlength=len(PATTERNS) + 1)[1:] * voxel_ml).tolist()

    segments, left = read_segments(path, scan), sitk.GetArrayFromImage(patterns)
    if len(segments) > _MOST_LOBES or NO_LOBE in segments:
        raise InputError(
            f"{path}: it has {len(segments)} segments; give the lobes alone, at most {_MOST_LOBES}, and none named "
            f"{NO_LOBE!r}"
        )
    lobes = {}
    for name in segments:
        if (lobe := place(segments, name, scan, path)) and (labels := left[lobe.box][lobe.inside]).any():
            lobes[name] = volumes_ml(labels)
            left[lobe.box][lobe.inside] = 0
    if not lobes:
        raise InputError(f"{path}: none of its segments lies in the lungs; give the lobes of this CT")
    return lobes | {NO_LOBE: volumes_ml(left)}
