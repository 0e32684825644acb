"""Segment and measure one case."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from lungstrata.anatomy import checks, measures
from lungstrata.anatomy.composition import Wall, find_wall
from lungstrata.anatomy.resample import AIR_HU
from lungstrata.anatomy.segment import Chest, label_sides, native_body, native_lungs, segment_chest
from lungstrata.anatomy.spine import LEVELS, find_levels
from lungstrata.chest.preview import draw_preview
from lungstrata.chest.vertebrae import read_levels
from lungstrata.errors import InputError
from lungstrata.io.case import Case
from lungstrata.io.csv_output import write_column, write_rows
from lungstrata.io.images import Scan, read_labels, read_scan, write_image
from lungstrata.io.paths import split_image_name
from lungstrata.io.results import result_folder
from lungstrata.volume import Volume

CASE_FILES = ("lungs.nii.gz", "body.nii.gz", "preview.jpg")


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that is found in one scan.

    Attributes:
        chest: The segmentation on the working grid.
        lungs: 1 right, 2 left, on the CT's grid and in its axis order.
        body: Likewise, the body.
        outline_mm: LPS corners of the lungs' convex hull.
        walls: The chest wall at T5, T8 and T10, or ``None`` where it could not be measured.
        cut_off: Where the scan cuts through the lungs, if it does.
        row: The measures, by column name.
    """

    chest: Chest
    lungs: sitk.Image
    body: sitk.Image
    outline_mm: np.ndarray
    walls: dict[int, Wall | None]
    cut_off: str | None
    row: dict[str, Any]

    def cautions(self) -> list[str]:
        """What a reader of the measures must know."""
        found = [f"The measures are of part of the lungs only, as {self.cut_off}."] if self.cut_off else []
        found += [f"No {side} lung was found." for side in ("right", "left") if not self.row[f"{side}_lung_volume_ml"]]
        if self.row["levels_from"] == "proportions" and any(self.walls.values()):
            found.append("No clear spine was seen, so T5, T8 and T10 are placed by usual proportions.")
        for level, wall in self.walls.items():
            if wall is None:
                found.append(f"T{level} has no fat or muscle area: it is not in the scan, or a lung is airless there.")
            elif wall.cut:
                found.append(
                    f"At T{level} the body leaves the field of view, so its fat and muscle areas are too small."
                )
        return found

    def write(self, folder: Path) -> None:
        """Write the ``CASE_FILES``."""
        lungs, body, preview = (folder / name for name in CASE_FILES)
        write_image(self.lungs, lungs)
        write_image(self.body, body)
        draw_preview(self.chest, self.walls).save(preview, quality=70)


def read_ct(path: Path) -> tuple[Scan, Volume]:
    """A scan, and its HU on a grid whose steps are rounded to 0.00001 mm.

    File formats and Slicer disagree on the last digits of a spacing, and these must not decide a voxel's label. The
    rounding turns at ...55, because spacings such as 0.703125 mm lie exactly on ...50.
    """
    scan = read_scan(path)
    modality = scan.acquisition.get("modality", "CT")
    if modality != "CT":
        raise InputError(f"the image is not a CT in Hounsfield units: its DICOM modality is {modality}")
    ct = _as_hounsfield(Volume.from_image(scan.image))
    affine = ct.affine.copy()
    affine[:3, :3] = np.round(affine[:3, :3] - 5e-7, 5)
    return scan, Volume(ct.array, affine)


def analyse(
    case: Case, vertebra_labels: Sequence[int] | None = None, *, read: tuple[Scan, Volume] | None = None
) -> Analysis:
    """Read, segment and measure a case, using its ``lungs``, ``body`` and ``vertebrae`` files if it has them.

    ``read`` is what ``read_ct`` gave for its CT, if the caller has that already.
    """
    scan, ct = read or read_ct(case.files["ct"])
    given = {
        role: ct.with_array(Volume.from_image(read_labels(case.files[role], scan.image)).array)
        for role in ("lungs", "body")
        if role in case.files
    }
    lungs = label_sides(ct, given["lungs"]) if "lungs" in given else None
    chest = segment_chest(ct, lungs, given.get("body"))
    if fault := checks.misoriented(chest):
        raise InputError(fault)
    lungs = lungs or native_lungs(ct, chest)
    body = given.get("body") or native_body(ct, chest)
    body = body.with_array((body.array | lungs.array) > 0)

    if "vertebrae" in case.files:
        levels, levels_from = read_levels(case.files["vertebrae"], vertebra_labels), "given"
    else:
        levels, seen = find_levels(chest)
        levels_from = "spine" if seen else "proportions"
    walls = {level: find_wall(chest, levels[level]) if level in levels else None for level in LEVELS}
    outline_mm, cut_off = measures.lung_outline(lungs), checks.cut_off(chest)
    lungs_image = lungs.to_image(scan.image)
    row = {
        **measures.lung_volumes(Volume.from_image(lungs_image)),
        **measures.lung_dimensions(outline_mm),
        "lungs_cut_off": cut_off is not None,
        **measures.densitometry(ct, lungs, chest),
        "kernel": scan.acquisition.get("kernel"),
        "slice_thickness_mm": scan.acquisition.get("slice_thickness_mm"),
        "slice_spacing_mm": round(float(ct.spacing_mm[0]), 3),
        "pixel_spacing_mm": round(float(ct.spacing_mm[1:].mean()), 3),
        "scanner": scan.acquisition.get("scanner"),
        "sex": scan.acquisition.get("sex"),
        **measures.body_composition(walls),
        **{f"t{level}_z_mm": float(levels[level][2]) if level in levels else None for level in LEVELS},
        "levels_from": levels_from,
    }
    return Analysis(chest, lungs_image, body.to_image(scan.image), outline_mm, walls, cut_off, row)


def _as_hounsfield(ct: Volume) -> Volume:
    """int16 where that loses nothing, and otherwise float32, so that the kernels compile for two types only."""
    if ct.array.dtype == np.int16:
        return ct
    with np.errstate(invalid="ignore"):
        whole = ct.array.astype(np.int16)
    if np.array_equal(whole, ct.array):
        return ct.with_array(whole)
    return ct.with_array(np.nan_to_num(ct.array.astype(np.float32), nan=2 * AIR_HU, posinf=3071, neginf=2 * AIR_HU))


def measure_lungs(
    ct: str | Path,
    out: str | Path,
    *,
    lungs: str | Path | None = None,
    body: str | Path | None = None,
    vertebrae: str | Path | None = None,
    vertebra_labels: Sequence[int] | None = None,
) -> Analysis:
    """Write one CT's ``lungs.nii.gz``, ``body.nii.gz``, ``measures.csv``, cautions and preview into ``out``.

    Args:
        ct: An image file, or the folder of a DICOM series.
        out: The result folder.
        lungs: A mask of the lungs or lobes to measure instead of the built-in one.
        body: A mask of the body, likewise.
        vertebrae: Points or segments named T5, T8 and T10, or a label map.
        vertebra_labels: The values of T5, T8 and T10 in that label map.
    """
    named = {"ct": ct, "lungs": lungs, "body": body, "vertebrae": vertebrae}
    files = {role: Path(path).resolve() for role, path in named.items() if path is not None}
    case = Case(split_image_name(files["ct"])[0], files)
    with result_folder(Path(out), "lungs", {**files, "vertebra_labels": vertebra_labels}) as results:
        try:
            analysis = analyse(case, vertebra_labels)
        except InputError as error:
            names_a_file = any(str(path) in str(error) for path in files.values())
            raise error if names_a_file else InputError(f"{ct}: {error}") from None
        write_rows([{"id": case.id, **analysis.row}], results.path("measures.csv"))
        write_column("caution", analysis.cautions(), results.path("cautions.csv"))
        analysis.write(results.staging)
    return analysis
