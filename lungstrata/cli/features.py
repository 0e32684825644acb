"""``lungstrata features``"""

from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import list_excluded, show_progress
from lungstrata.cli.options import Columns, Jobs, Out, parse_columns


def features(
    source: Annotated[
        Path,
        typer.Argument(metavar="COHORT-or-IMAGE", help="A table with id, ct and mask; or an image or DICOM folder."),
    ],
    out: Out,
    mask: Annotated[
        list[Path] | None, typer.Option(help="The image's label map, .seg.nrrd, RTSTRUCT or DICOM SEG. Repeatable.")
    ] = None,
    segment: Annotated[
        list[str] | None, typer.Option(help="A segment's name, or a label's value. Repeatable. Default: all.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="ctc-ct (the default), ctc-pet or ggn.")] = None,
    params: Annotated[Path | None, typer.Option(help="A PyRadiomics parameter file, instead of a preset.")] = None,
    engine: Annotated[str, typer.Option(help="lungstrata, or pyradiomics where it is installed.")] = "lungstrata",
    column: Columns = None,
    jobs: Jobs = None,
) -> None:
    """Extract radiomic features, a row a lesion."""
    from lungstrata.features import Recipe, extract_cohort, extract_image
    from lungstrata.features.study import title

    recipe, segments = Recipe.of(preset, params, engine), segment or ()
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
    list_excluded(out, study.excluded)
    print(f"{len(study.names):,} features of {len(study.rows):,} lesion(s): {(out / 'features.csv').resolve()}")
    if not mask:
        print(f"Report: {(out / 'report.html').resolve()}")
