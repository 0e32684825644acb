"""``lungstrata features``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import list_excluded, show_progress
from lungstrata.cli.options import Columns, Jobs, Mask, Out, Scan, Scheduler, Segment, parse_columns

Segments = Annotated[list[str] | None, typer.Option(help="A segment's name or label value. Repeatable. Default: all.")]
Preset = Annotated[str | None, typer.Option(help="ctc-ct (the default), ctc-pet or ggn.")]
Params = Annotated[Path | None, typer.Option(help="A PyRadiomics parameter file, instead of a preset.")]
Axes = Annotated[str | None, typer.Option(help="Turn each image to this axis order, as in LPS. Default: as stored.")]


def features(
    source: Annotated[
        Path,
        typer.Argument(metavar="COHORT-or-IMAGE", help="A table with id, ct and mask; or an image or DICOM folder."),
    ],
    out: Out,
    mask: Annotated[
        list[Path] | None, typer.Option(help="The image's label map, .seg.nrrd, RTSTRUCT or DICOM SEG. Repeatable.")
    ] = None,
    segment: Segments = None,
    preset: Preset = None,
    params: Params = None,
    engine: Annotated[str, typer.Option(help="lungstrata, or pyradiomics where it is installed.")] = "lungstrata",
    axes: Axes = None,
    column: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Extract radiomic features, a row a lesion."""
    from lungstrata.features import Recipe, extract_cohort, extract_image
    from lungstrata.features.study import title

    recipe, segments = Recipe.of(preset, params, engine, axes), segment or ()
    with show_progress() as progress:
        if mask:
            study = extract_image(source, mask, out, recipe, segments=segments, progress=progress)
        else:
            columns = parse_columns(column)
            study = extract_cohort(
                source, out, recipe, segments=segments, columns=columns, jobs=jobs, progress=progress
            )
    noted = [row for row in study.rows if row["note"]]
    for row in noted[:10]:
        print(f"{title(row)}: {row['note']}")
    if len(noted) > 10:
        print(f"{len(noted) - 10} more lesions have a note.")
    if resampled := sum(row["mask_resampled"] for row in study.rows):
        print(f"{resampled} mask(s) had another grid than the image, and were resampled; check {out / 'previews'}.")
    list_excluded(out, study.excluded)
    print(f"{len(study.names):,} features of {len(study.rows):,} lesion(s): {(out / 'features.csv').resolve()}")
    if not mask:
        print(f"Report: {(out / 'report.html').resolve()}")


def masks(scan: Scan, mask: Mask, out: Out, segment: Segments = None) -> None:
    """Write the segments of any mask file as they fall on a scan's voxels."""
    from lungstrata.features.inspection import export_masks

    for row in export_masks(scan, mask, out, segment or ()):
        print(f"{row['segment']}: {row['note'] or out / row['file']}")


def filter_image(
    scan: Scan,
    mask: Mask,
    feature: Annotated[str, typer.Option(help="A feature's name, or its start, as in wavelet-LLH.")],
    out: Out,
    segment: Segment = None,
    preset: Preset = None,
    params: Params = None,
    axes: Axes = None,
) -> None:
    """Write the filtered image behind a feature as filtered.nrrd."""
    from lungstrata.features import Recipe
    from lungstrata.features.inspection import export_filtered

    export_filtered(scan, mask, feature, out, Recipe.of(preset, params, axes=axes), segment)
