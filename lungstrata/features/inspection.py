"""Show a mask, or the image behind a feature, as the extraction has it."""

from collections.abc import Sequence
from pathlib import Path

import SimpleITK as sitk

from lungstrata.features.cases import read_turned
from lungstrata.features.recipe import Recipe
from lungstrata.io.csv_output import write_rows
from lungstrata.io.images import read_scan, write_image
from lungstrata.io.results import result_folder
from lungstrata.io.segments import choose, read_one_segment, read_segments
from lungstrata.radiomics import Settings
from lungstrata.radiomics.lesion import Unmeasurable, locate
from lungstrata.volume import Volume, affine_of


def export_masks(image: str | Path, mask: str | Path, out: str | Path, segments: Sequence[str] = ()) -> list[dict]:
    """Write each segment as a crop of the image's grid, and return the rows of ``segments.csv``, which lists them."""
    image, mask = Path(image).resolve(), Path(mask).resolve()
    with result_folder(Path(out), "masks", {"image": image, "mask": mask, "segments": segments}) as results:
        scan, rows = read_scan(image), []
        for number, (name, make) in enumerate(choose(read_segments(mask, scan), segments, mask).items(), 1):
            try:
                lesion = locate(scan.image, make())
            except Unmeasurable as reason:
                rows.append({"segment": name, "file": "", "note": str(reason)})
                continue
            crop = Volume(lesion.inside, affine_of(scan.image)).shifted([axis.start for axis in lesion.box])
            write_image(crop.to_image(), results.path(f"segment_{number}.nrrd"))
            rows.append({"segment": name, "file": f"segment_{number}.nrrd", "note": ""})
        write_rows(rows, results.path("segments.csv"))
    return rows


def export_filtered(
    image: str | Path, mask: str | Path, feature: str, out: str | Path, recipe: Recipe, segment: str | None = None
) -> sitk.Image:
    """Write ``filtered.nrrd``: the image that a feature comes from, in the lesion's box and NaN outside the lesion."""
    from lungstrata.radiomics import filtered_image

    image, mask = Path(image).resolve(), Path(mask).resolve()
    settings = {"image": image, "mask": mask, "segment": segment, "feature": feature, "parameters": recipe.parameters}
    with result_folder(Path(out), "filter", settings) as results:
        scan = read_turned(image, recipe)
        contour = read_one_segment(mask, scan, segment)[1]
        filtered = filtered_image(scan.image, contour, feature, Settings.parse(recipe.parameters))
        write_image(filtered, results.path("filtered.nrrd"))
    return filtered
